//! The effects of a word's operations on registers and memory.

use super::memory::{Access, LocalMemory, Obstacle, copy_element};
use crate::code::{Code, Condition, Operation, Scalar, VectorId};
use crate::isa::{Effect, Element, Sources, Unit};
use crate::lanes::{Lane, VECTOR_BYTES, Vector, first_lanes, set_lanes};

/// An access that failed.
pub struct BadAccess {
    pub memory: Unit,
    pub access: Access,
    pub lane: Option<usize>,
    pub address: u32,
    pub bytes: usize,
    pub obstacle: Obstacle,
}

pub struct Datapath {
    scalars: Vec<u64>,
    vectors: Vec<Vector>,
    /// By [`Unit`].
    pub memories: [LocalMemory; 2],
    banks: u32,
    /// Results of the word in hand, held back until all its operations have read.
    scalar_results: Vec<(u32, u64)>,
    vector_destinations: Vec<u32>,
    /// Apart from their destinations, so that the host copies them aligned.
    vector_results: Vec<Vector>,
    /// The cycles that the indexed accesses of the word in hand take.
    pub bank_cycles: u64,
    /// The bytes of all lanes that guards and partial stores have left out.
    pub idle_lane_bytes: u64,
}

impl Datapath {
    pub fn new(code: &Code, memories: [LocalMemory; 2], banks: u32) -> Datapath {
        Datapath {
            scalars: code.scalars.clone(),
            vectors: code.vectors.clone(),
            memories,
            banks,
            scalar_results: Vec::new(),
            vector_destinations: Vec::new(),
            vector_results: vec![
                Vector::ZERO;
                code.words.iter().map(|word| word.operations.len()).max().unwrap_or(0)
            ],
            bank_cycles: 0,
            idle_lane_bytes: 0,
        }
    }

    pub fn word(&self, scalar: Scalar) -> u32 {
        self.bits(scalar) as u32
    }

    pub fn is_enabled(&self, guard: Option<Condition>) -> bool {
        guard.is_none_or(|guard| (self.bits(guard.on) != 0) != guard.negated)
    }

    pub fn write_results(&mut self) {
        self.scalar_results.drain(..).for_each(|(register, value)| self.scalars[register as usize] = value);
        for (register, value) in self.vector_destinations.drain(..).zip(&self.vector_results) {
            self.vectors[register as usize] = *value;
        }
    }

    #[inline(always)]
    pub fn operate(&mut self, operation: &Operation) -> Result<(), BadAccess> {
        if !self.is_enabled(operation.enable) {
            self.idle_lane_bytes += if operation.width > 0 { VECTOR_BYTES as u64 } else { 0 };
            self.bank_cycles += u64::from(matches!(operation.effect, Effect::Gather(_) | Effect::Scatter(_)));
            return Ok(());
        }
        let [a, b, c] = operation.scalars;
        match operation.effect {
            Effect::Scalar(function) => {
                let value = function(self.word(a), self.word(b), self.word(c));
                self.scalar_results.push((operation.destination, value.into()));
            }
            Effect::Mask(function) => self.give_bits(operation, function(self.bits(a), self.bits(b))),
            Effect::Summary(function) => self.give_bits(operation, self.apply(operation, function)),
            Effect::Vector(function) => self.give_vector(operation, self.apply(operation, function)),
            Effect::Load(element) => {
                let address = self.address(operation);
                let loaded = self.memories[Unit::Scalar as usize].load(address, element);
                let value =
                    loaded.map_err(|obstacle| bad(Access::Read, None, address, element.bytes, obstacle))?;
                self.scalar_results.push((operation.destination, value.into()));
            }
            Effect::Store(element) => {
                let (address, value) = (self.address(operation), self.word(c));
                let stored = self.memories[Unit::Scalar as usize].store(address, element, value);
                stored.map_err(|obstacle| bad(Access::Write, None, address, element.bytes, obstacle))?;
            }
            Effect::VectorLoad { stride } => self.load(operation, stride.into())?,
            Effect::VectorStore { stride, lanes } => self.store(operation, stride.into(), lanes.into())?,
            Effect::Gather(element) => {
                let gathered = self.gather(operation, element)?;
                self.give_vector(operation, gathered);
            }
            Effect::Scatter(element) => self.scatter(operation, element)?,
        }
        Ok(())
    }

    pub fn bits(&self, scalar: Scalar) -> u64 {
        self.scalars[scalar.0 as usize]
    }

    pub fn vector(&self, vector: VectorId) -> &Vector {
        &self.vectors[vector.0 as usize]
    }

    fn address(&self, operation: &Operation) -> u32 {
        self.word(operation.scalars[0]).wrapping_add(self.word(operation.scalars[1]))
    }

    /// The lanes of an operation that its mask, if any, enables.
    fn enabled_lanes(&self, operation: &Operation) -> u64 {
        let mask = |guard: Condition| if guard.negated { !self.bits(guard.on) } else { self.bits(guard.on) };
        operation.mask.map_or(u64::MAX, mask) & all_lanes(operation)
    }

    fn count_idle(&mut self, operation: &Operation, enabled: u64) {
        self.idle_lane_bytes +=
            u64::from((all_lanes(operation) & !enabled).count_ones() * u32::from(operation.width));
    }

    #[inline(always)]
    fn apply<R>(&self, operation: &Operation, function: fn(&Sources) -> R) -> R {
        let ([a, b, c], [k, l, _]) = (operation.vectors, operation.scalars);
        let (a, b, c) = (self.vector(a), self.vector(b), self.vector(c));
        let sources = Sources { a, b, c, k: self.bits(k), l: self.bits(l) };
        match operation.widen {
            [None, None] => function(&sources),
            [Some(widen), None] => function(&Sources { a: &widen(a), ..sources }),
            [None, Some(widen)] => function(&Sources { b: &widen(b), ..sources }),
            [Some(first), Some(second)] => function(&Sources { a: &first(a), b: &second(b), ..sources }),
        }
    }

    fn give_bits(&mut self, operation: &Operation, mut bits: u64) {
        if operation.mask.is_some() {
            let enabled = self.enabled_lanes(operation);
            bits =
                bits & enabled | self.bits(Scalar(operation.destination)) & !enabled & all_lanes(operation);
            self.count_idle(operation, enabled);
        }
        self.scalar_results.push((operation.destination, bits));
    }

    #[inline(always)]
    fn give_vector(&mut self, operation: &Operation, value: Vector) {
        let place = self.vector_destinations.len();
        self.vector_results[place] = value;
        self.vector_destinations.push(operation.destination);
        if operation.mask.is_some() {
            let (enabled, old) =
                (self.enabled_lanes(operation), self.vector(VectorId(operation.destination)));
            self.vector_results[place] =
                self.vector_results[place].merged(enabled, old, operation.width.into());
            self.count_idle(operation, enabled);
        }
    }

    /// Checks the `enabled` elements of a contiguous or modulo access.
    #[inline(always)]
    fn check_run(
        &self,
        operation: &Operation,
        stride: usize,
        enabled: u64,
        access: Access,
    ) -> Result<(), BadAccess> {
        let (memory, width) = (&self.memories[Unit::Vector as usize], usize::from(operation.width));
        let address = |lane: usize| self.address(operation).wrapping_add((lane * stride * width) as u32);
        let (lowest, highest) =
            (enabled.trailing_zeros() as usize, enabled.checked_ilog2().unwrap_or(0) as usize);
        if enabled == 0
            || memory.check(address(lowest), (highest - lowest) * stride * width + width, access).is_ok()
        {
            return Ok(());
        }
        set_lanes(enabled).try_for_each(|lane| match memory.check(address(lane), width, access) {
            Ok(_) => Ok(()),
            Err(obstacle) => Err(bad(access, Some(lane), address(lane), operation.width, obstacle)),
        })
    }

    #[inline(always)]
    fn load(&mut self, operation: &Operation, stride: usize) -> Result<(), BadAccess> {
        let (enabled, width) = (self.enabled_lanes(operation), usize::from(operation.width));
        self.check_run(operation, stride, enabled, Access::Read)?;
        let (first, bytes) = (self.address(operation), &self.memories[Unit::Vector as usize].bytes);
        match bytes.get(first as usize..).and_then(<[u8]>::first_chunk) {
            Some(&place) if stride == 1 => self.give_vector(operation, Vector(place)),
            _ => {
                let mut value = Vector::ZERO;
                for lane in set_lanes(enabled) {
                    let address = first.wrapping_add((lane * stride * width) as u32);
                    copy_element(&mut value.0[lane * width..], &bytes[address as usize..], width);
                }
                self.give_vector(operation, value);
            }
        }
        Ok(())
    }

    fn store(&mut self, operation: &Operation, stride: usize, lanes: usize) -> Result<(), BadAccess> {
        let (enabled, width) =
            (self.enabled_lanes(operation) & first_lanes(lanes), usize::from(operation.width));
        self.check_run(operation, stride, enabled, Access::Write)?;
        self.count_idle(operation, enabled);
        let (first, value) = (self.address(operation), &self.vectors[operation.vectors[0].0 as usize]);
        let bytes = &mut self.memories[Unit::Vector as usize].bytes;
        match bytes.get_mut(first as usize..).and_then(<[u8]>::first_chunk_mut).filter(|_| stride == 1) {
            Some(place) if enabled == all_lanes(operation) => *place = value.0,
            Some(place) => *place = value.merged(enabled, &Vector(*place), width).0,
            None => {
                for lane in set_lanes(enabled) {
                    let address = first.wrapping_add((lane * stride * width) as u32);
                    copy_element(&mut bytes[address as usize..], &value.0[lane * width..], width);
                }
            }
        }
        Ok(())
    }

    /// The enabled lanes of an indexed access with their addresses, lowest first. Counts its cycles.
    fn indexed(&mut self, operation: &Operation) -> impl Iterator<Item = (usize, u32)> + use<> {
        let (base, offsets) = (self.address(operation), self.vector(operation.vectors[0]));
        let addresses: [u32; u32::LANES] = std::array::from_fn(|lane| base.wrapping_add(offsets.lane(lane)));
        let enabled = self.enabled_lanes(operation);
        // For each bank, the lanes that were the first to ask for one of its words.
        let mut askers = [0u16; 64];
        for lane in set_lanes(enabled) {
            let word = addresses[lane] / 4;
            let askers = &mut askers[(word % self.banks) as usize];
            if set_lanes((*askers).into()).all(|earlier| addresses[earlier] / 4 != word) {
                *askers |= 1 << lane;
            }
        }
        let busiest =
            askers[..self.banks as usize].iter().fold(1, |most, askers| askers.count_ones().max(most));
        self.bank_cycles += u64::from(busiest);
        set_lanes(enabled).map(move |lane| (lane, addresses[lane]))
    }

    fn gather(&mut self, operation: &Operation, element: Element) -> Result<Vector, BadAccess> {
        let mut value = Vector::ZERO;
        for (lane, address) in self.indexed(operation) {
            let loaded = self.memories[Unit::Vector as usize].load(address, element);
            loaded
                .map_err(|obstacle| bad(Access::Read, Some(lane), address, element.bytes, obstacle))?
                .put(&mut value, lane);
        }
        Ok(value)
    }

    fn scatter(&mut self, operation: &Operation, element: Element) -> Result<(), BadAccess> {
        let values = *self.vector(operation.vectors[1]);
        for (lane, address) in self.indexed(operation) {
            let stored = self.memories[Unit::Vector as usize].store(address, element, values.lane(lane));
            stored.map_err(|obstacle| bad(Access::Write, Some(lane), address, element.bytes, obstacle))?;
        }
        self.count_idle(operation, self.enabled_lanes(operation));
        Ok(())
    }
}

/// An operation on masks has all 64.
fn all_lanes(operation: &Operation) -> u64 {
    first_lanes(VECTOR_BYTES >> (operation.width / 2))
}

/// Only the vector unit's accesses have a lane.
fn bad(access: Access, lane: Option<usize>, address: u32, bytes: u8, obstacle: Obstacle) -> BadAccess {
    let memory = if lane.is_some() { Unit::Vector } else { Unit::Scalar };
    BadAccess { memory, access, lane, address, bytes: bytes.into(), obstacle }
}
