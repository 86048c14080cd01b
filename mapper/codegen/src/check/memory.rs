//! The checker's model of memory: what each object holds, and whether another object has overwritten it.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{Symbol, symbol};
use crate::cfg::Cfg;
use crate::mir::{Object, Role, Unit};
use crate::target::Effect;

/// One object's contents. Stores from one base can be told apart by offset; those from another may hit anything.
#[derive(Default)]
pub struct SymbolicMemory {
    /// Stands for all the stores before those from `base`.
    earlier: u64,
    base: u64,
    bytes: FxHashMap<i64, u64>,
    /// Stands for all of `bytes`, in whatever order they came.
    digest: u64,
    is_unknown: bool,
    pub last_stored: Symbol,
}

impl SymbolicMemory {
    pub fn store(&mut self, base: Symbol, offset: i32, bytes: u32, value: Symbol, is_guarded: bool) {
        self.last_stored = value;
        let (Some(base), Some(value)) = (base, value) else {
            self.is_unknown = true;
            return;
        };
        if base != self.base {
            self.earlier = symbol((self.earlier, self.digest));
            (self.base, self.digest, self.bytes) = (base, 0, FxHashMap::default());
        }
        for place in (i64::from(offset)..).take(bytes as usize) {
            let byte = self.bytes.entry(place).or_default();
            let new = symbol((base, place, offset, value, is_guarded.then_some(*byte)));
            self.digest = self.digest.wrapping_sub(*byte).wrapping_add(new);
            *byte = new;
        }
    }

    pub fn load(&self, base: u64, offset: i32, bytes: u32) -> Symbol {
        let places = (i64::from(offset)..).take(bytes as usize);
        let seen = match base == self.base {
            true => (
                self.earlier,
                places.filter_map(|place| self.bytes.get(&place)).fold(0, |all, byte| all ^ byte),
            ),
            // As if a store from this base had come first, which it may if it is to another offset.
            false => (symbol((self.earlier, self.digest)), 0),
        };
        (!self.is_unknown).then(|| symbol((base, offset, seen)))
    }

    /// Stands for the whole contents.
    pub fn summary(&self) -> Symbol {
        (!self.is_unknown).then(|| symbol((self.earlier, self.digest)))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ObjectState {
    #[default]
    Unwritten,
    /// Read before any write, so the program accepts undefined contents.
    Undefined,
    Intact,
    Overwritten,
}

/// Follows which objects overwrite which.
pub struct OverwriteCheck<'a> {
    cfg: &'a Cfg<'a>,
    addresses: &'a SecondaryMap<Object, u64>,
    states: SecondaryMap<Object, ObjectState>,
    /// The objects that were written last at their addresses.
    owners: BTreeMap<(Unit, u64), Object>,
}

impl<'a> OverwriteCheck<'a> {
    pub fn new(cfg: &'a Cfg, addresses: &'a SecondaryMap<Object, u64>) -> Result<Self, String> {
        let mut overwrites = Self { cfg, addresses, states: SecondaryMap::new(), owners: BTreeMap::new() };
        let given = || {
            cfg.objects
                .iter()
                .filter(|(_, info)| matches!(info.role, Role::Input | Role::State | Role::Data(_)))
        };
        given().for_each(|(object, _)| overwrites.write(object));
        given().try_for_each(|(object, _)| overwrites.read(object))?;
        Ok(overwrites)
    }

    pub fn visit(&mut self, block: usize) -> Result<(), String> {
        let block = &self.cfg.blocks[block];
        for word in block.words().map(|word| &block.ops[word]) {
            let tables = self.cfg.tables;
            let objects = |stores| {
                let uses = word.iter().filter(|op| tables.effect(op) != Effect::Address);
                uses.filter(move |op| op.dests.is_empty() == stores).filter_map(|op| op.address)
            };
            objects(false).try_for_each(|address| self.read(address.object))?;
            objects(true).for_each(|address| self.write(address.object));
        }
        Ok(())
    }

    /// The walk leaves a loop before its first iteration, which a real run may never do. What the loop would have filled
    /// is then undefined, and not lost.
    pub fn skip(&mut self, block: usize) {
        let stores = self.cfg.blocks[block].ops.iter().filter(|op| op.dests.is_empty());
        for address in stores.filter_map(|op| op.address) {
            if self.states[address.object] == ObjectState::Overwritten {
                self.states[address.object] = ObjectState::Unwritten;
            }
        }
    }

    pub fn finish(&mut self) -> Result<(), String> {
        let mut outputs =
            self.cfg.objects.iter().filter(|(_, info)| matches!(info.role, Role::Output | Role::State));
        outputs.try_for_each(|(object, _)| self.read(object))
    }

    fn read(&mut self, object: Object) -> Result<(), String> {
        match self.states[object] {
            ObjectState::Overwritten => {
                return Err(format!("{object} is read after another object took its place"));
            }
            ObjectState::Unwritten if object.index() < self.cfg.first_spill_slot => {
                self.states[object] = ObjectState::Undefined
            }
            _ => {}
        }
        Ok(())
    }

    fn write(&mut self, object: Object) {
        let (info, start) = (&self.cfg.objects[object], self.addresses[object]);
        if self.states[object] == ObjectState::Intact || info.bytes == 0 {
            return;
        }
        while let Some((&key, &other)) =
            self.owners.range((info.unit, 0)..(info.unit, start + info.bytes)).next_back()
            && key.1 + self.cfg.objects[other].bytes > start
        {
            self.owners.remove(&key);
            if self.states[other] == ObjectState::Intact {
                self.states[other] = ObjectState::Overwritten;
            }
        }
        self.owners.insert((info.unit, start), object);
        if self.states[object] != ObjectState::Undefined {
            self.states[object] = ObjectState::Intact;
        }
    }
}
