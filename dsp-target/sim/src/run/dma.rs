//! The DMA engine. A transfer moves its bytes as it starts: until it is awaited, no unit may see the difference.

use std::collections::VecDeque;
use std::ops::Range;

use machine::assembly::Origin;

use super::memory::{Access, LocalMemory};
use crate::isa::{Direction, Unit};

/// Bounds the simulator's memory when a program never awaits its transfers.
const MOST_UNAWAITED: usize = 1 << 20;

/// One end of a transfer.
#[derive(Clone, Copy)]
struct StridedRows {
    first: i64,
    stride: i64,
    bytes: i64,
    count: i64,
}

impl StridedRows {
    fn iter(self) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..self.count).map(move |row| self.first + row * self.stride);
        starts.map(move |start| start as usize..(start + self.bytes) as usize)
    }

    /// From the lowest byte to the highest.
    fn hull(self) -> Range<i64> {
        let last = self.first.saturating_add((self.count - 1) * self.stride);
        self.first.min(last)..self.first.max(last).saturating_add(self.bytes)
    }

    fn check(self, size: usize, directive: &str) -> Result<(), String> {
        let Range { start, end } = self.hull();
        if self.count > 0 && (start < 0 || end > size as i64) {
            return Err(format!(
                "the transfer reaches bytes {start}..{end}, but `{directive}` declares {size}"
            ));
        }
        Ok(())
    }
}

pub struct Transfer {
    pub direction: Direction,
    memory: Unit,
    local: StridedRows,
    external: StridedRows,
    /// The unit that started it, while the units were loosely coupled.
    starter: Option<Unit>,
    finish: u64,
    pub origin: Origin,
}

impl Transfer {
    pub fn new(
        direction: Direction,
        memory: Unit,
        operands: [u32; 6],
        starter: Option<Unit>,
        origin: Origin,
    ) -> Transfer {
        let [to, from, bytes, count, to_stride, from_stride] = operands;
        let count = if bytes == 0 { 0 } else { count.into() };
        let rows = |first: u32, stride| StridedRows {
            first: first.into(),
            stride: (stride as i32).into(),
            bytes: bytes.into(),
            count,
        };
        let (local, external) = match direction {
            Direction::Get => (rows(to, to_stride), rows(from, from_stride)),
            Direction::Put => (rows(from, from_stride), rows(to, to_stride)),
        };
        Transfer { direction, memory, local, external, starter, finish: 0, origin }
    }

    fn copy(&self, local: &mut [u8], external: &mut [u8]) -> Result<(), String> {
        self.local.check(local.len(), super::directive(self.memory))?;
        self.external.check(external.len(), ".external_memory")?;
        let ((to, to_rows), (from, from_rows)) = match self.direction {
            Direction::Get => ((local, self.local), (external, self.external)),
            Direction::Put => ((external, self.external), (local, self.local)),
        };
        let StridedRows { stride, bytes, count, .. } = to_rows;
        if count > 1 && stride.abs() < bytes {
            return Err(format!(
                "the destination's rows overlap: they have {bytes} bytes and lie {stride} apart"
            ));
        }
        to_rows.iter().zip(from_rows.iter()).for_each(|(row, source)| to[row].copy_from_slice(&from[source]));
        Ok(())
    }

    fn lock(&self, memories: &mut [LocalMemory; 2]) {
        let memory = &mut memories[self.memory as usize];
        for row in self.local.iter() {
            memory.lock(row.clone(), Access::Write);
            if self.direction == Direction::Get {
                memory.lock(row, Access::Read);
            }
        }
    }
}

pub struct Dma {
    figures: machine::dsp::Dma,
    /// Oldest first.
    unawaited: VecDeque<Transfer>,
    /// When the latest transfers finish, as many as may be in flight.
    finishes: VecDeque<u64>,
    pub bytes_moved: u64,
    /// The cycles in which rows have moved.
    pub busy_cycles: u64,
}

impl Dma {
    pub fn new(figures: machine::dsp::Dma) -> Dma {
        let finishes = vec![0; figures.in_flight as usize].into();
        Dma { figures, unawaited: VecDeque::new(), finishes, bytes_moved: 0, busy_cycles: 0 }
    }

    /// The first cycle in which `count` more transfers, at least one, can start.
    pub fn room_for(&self, count: usize) -> u64 {
        self.finishes[count.min(self.finishes.len()) - 1]
    }

    /// The first cycle in which all transfers have finished.
    pub fn idle(&self) -> u64 {
        self.room_for(usize::MAX)
    }

    /// Gives the cycles in which its bytes move.
    pub fn start(
        &mut self,
        mut transfer: Transfer,
        cycle: u64,
        memories: &mut [LocalMemory; 2],
        external: &mut [u8],
    ) -> Result<Range<u64>, String> {
        if self.unawaited.len() == MOST_UNAWAITED {
            return Err(format!("more than {MOST_UNAWAITED} transfers have started without being awaited"));
        }
        transfer.copy(&mut memories[transfer.memory as usize].bytes, external)?;
        transfer.lock(memories);
        let bytes = (transfer.local.bytes * transfer.local.count) as u64;
        let latency = if bytes == 0 { 0 } else { self.figures.latency.into() };
        let first_byte = (cycle.max(self.room_for(1)) + latency).max(self.idle());
        let row_cycles = transfer.local.count as u64 * u64::from(self.figures.row_cycles);
        let duration = bytes.div_ceil(self.figures.bytes_per_cycle.into()).max(row_cycles);
        transfer.finish = first_byte + duration;
        self.bytes_moved += bytes;
        self.busy_cycles += duration;
        self.finishes.pop_front();
        self.finishes.push_back(transfer.finish);
        self.unawaited.push_back(transfer);
        Ok(first_byte..self.idle())
    }

    /// When all transfers have finished but the latest `spared` of those that `unit` counts.
    pub fn finish_of_all_but(&self, spared: usize, unit: Option<Unit>) -> u64 {
        self.latest_awaited(spared, unit).map_or(0, |latest| self.unawaited[latest].finish)
    }

    /// Gives the rows of those transfers back to the units.
    pub fn release_all_but(&mut self, spared: usize, unit: Option<Unit>, memories: &mut [LocalMemory; 2]) {
        let Some(latest) = self.latest_awaited(spared, unit) else { return };
        for transfer in self.unawaited.drain(..=latest) {
            transfer.local.iter().for_each(|row| memories[transfer.memory as usize].unlock(row));
        }
        // The others may share bytes with them.
        self.unawaited.iter().for_each(|transfer| transfer.lock(memories));
    }

    /// After a `join`, both units count every transfer.
    pub fn forget_starters(&mut self) {
        self.unawaited.iter_mut().rev().map_while(|transfer| transfer.starter.take()).for_each(drop);
    }

    /// The latest transfer that keeps a unit from a byte of its memory.
    pub fn holder(&self, memory: Unit, byte: usize, access: Access) -> &Transfer {
        let holds = |transfer: &&Transfer| {
            transfer.memory == memory
                && (access == Access::Write || transfer.direction == Direction::Get)
                && transfer.local.iter().any(|row| row.contains(&byte))
        };
        self.unawaited.iter().rfind(holds).expect("only transfers that have not been awaited lock bytes")
    }

    fn latest_awaited(&self, spared: usize, unit: Option<Unit>) -> Option<usize> {
        let counts =
            |&index: &usize| self.unawaited[index].starter.is_none_or(|starter| Some(starter) == unit);
        (0..self.unawaited.len()).rev().filter(counts).nth(spared)
    }
}
