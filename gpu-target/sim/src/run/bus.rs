//! The way to external memory: a texture cache for each core, and the one bus that they and all writes share.

use machine::GpuMachine;

/// It serves requests in order.
pub struct Bus {
    bytes_per_cycle: u64,
    /// When it is next free, counted in bytes.
    free: u64,
    pub bytes: u64,
}

impl Bus {
    pub fn new(machine: &GpuMachine) -> Bus {
        Bus { bytes_per_cycle: machine.bytes_per_cycle.into(), free: 0, bytes: 0 }
    }

    /// The cycle by which the bytes have moved.
    pub fn transfer(&mut self, now: u64, bytes: u64) -> u64 {
        self.free = self.free.max(now * self.bytes_per_cycle) + bytes;
        self.bytes += bytes;
        self.free.div_ceil(self.bytes_per_cycle)
    }
}

/// Set-associative, with a hashed index. The least recently used line of a set leaves first.
pub struct Cache {
    line_bytes: u32,
    /// Turns a division by `line_bytes` into a product.
    reciprocal: u64,
    ways: usize,
    sets: u64,
    /// The number of each line and the cycle in which it arrives. In each set, the latest used comes first.
    lines: Vec<(u32, u64)>,
    pub reads: u64,
    pub misses: u64,
}

impl Cache {
    /// It starts empty.
    pub fn new(machine: &GpuMachine) -> Cache {
        let machine::gpu::Cache { bytes, line_bytes, ways } = machine.cache;
        let ways = ways.min(bytes / line_bytes);
        let sets = (bytes / line_bytes).checked_div(ways).unwrap_or(0);
        Cache {
            line_bytes,
            reciprocal: u64::MAX / u64::from(line_bytes) + 1,
            ways: ways as usize,
            sets: sets.into(),
            lines: vec![(u32::MAX, 0); (sets * ways) as usize],
            reads: 0,
            misses: 0,
        }
    }

    /// The cycle by which it holds so many bytes from each address.
    #[inline]
    pub fn read(&mut self, addresses: impl Iterator<Item = u32>, bytes: u32, now: u64, bus: &mut Bus) -> u64 {
        let (mut seen, mut count, mut arrival) = ([0; 24], 0, now);
        // For each of the last two addresses, where its line starts.
        let (mut recent, room) = ([None::<u32>; 2], self.line_bytes.checked_sub(bytes));
        for address in addresses {
            let is_in_line = |start: Option<u32>| {
                start.zip(room).is_some_and(|(start, room)| address.wrapping_sub(start) <= room)
            };
            if is_in_line(recent[0]) | is_in_line(recent[1]) {
                continue;
            }
            let line_of = |byte: u32| ((u128::from(byte) * u128::from(self.reciprocal)) >> 64) as u32;
            let (first, last) = (line_of(address), line_of(address.saturating_add(bytes - 1)));
            recent = [Some(first * self.line_bytes), recent[0]];
            for line in first..last + 1 {
                if !seen[..count].contains(&line) {
                    (seen[count], count) = (line, count + 1);
                    arrival = arrival.max(self.line(line, now, bus));
                }
            }
        }
        arrival
    }

    fn line(&mut self, line: u32, now: u64, bus: &mut Bus) -> u64 {
        let set = ((u64::from(line.wrapping_mul(0x9E37_79B1)) * self.sets) >> 32) as usize;
        let set = &mut self.lines[set * self.ways..][..self.ways];
        let found = set.iter().position(|&(known, _)| known == line);
        self.reads += 1;
        self.misses += u64::from(found.is_none());
        let mut moved =
            found.map_or_else(|| (line, bus.transfer(now, self.line_bytes.into())), |way| set[way]);
        let arrival = moved.1;
        for held in &mut set[..found.map_or(self.ways, |way| way + 1)] {
            std::mem::swap(held, &mut moved);
        }
        arrival
    }
}
