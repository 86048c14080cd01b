//! What a batch of groups did, for the clock to replay.

use machine::assembly::Register;
use machine::simulation::State;

/// The groups of a batch. A set of them is the bits of a word.
pub const GROUPS: usize = 64;
pub const PIXELS: usize = 4 * GROUPS;

/// One component of a register, for each pixel of a batch.
pub type Plane = [u32; PIXELS];

#[derive(Default)]
pub struct Trace {
    pub groups: usize,
    pub steps: Vec<Step>,
    /// One for each operation in the texture slot, in the order of the steps.
    pub accesses: Vec<Access>,
    /// For each pixel of each access, the first byte that it touches in each row, or [`NOWHERE`].
    pub addresses: Vec<u32>,
    /// For each group, the bytes that it writes to the targets.
    pub written: Vec<u32>,
    /// For an observer: for each step, the registers that its word names, before it and after it.
    pub snapshots: Vec<[Snapshot; 2]>,
}

pub const NOWHERE: u32 = u32::MAX;

/// A word, and the groups that issued it.
pub struct Step {
    pub word: u32,
    pub first_access: u32,
    pub groups: u64,
}

pub struct Access {
    /// Its place in [`Trace::addresses`].
    pub first_address: usize,
    /// 2 for a filtered read, and else 1.
    pub rows: usize,
    /// How many it touches from each address.
    pub bytes: u32,
}

pub type Snapshot = Vec<(Register, [Plane; 4])>;

impl Trace {
    /// The first step from `from` on that a group takes part in.
    #[inline]
    pub fn next_step(&self, group: usize, from: usize) -> Option<usize> {
        (from..self.steps.len()).find(|&step| self.steps[step].groups >> group & 1 == 1)
    }

    pub fn addresses_of(&self, access: &Access, group: usize) -> &[u32] {
        &self.addresses[access.first_address + 4 * group * access.rows..][..4 * access.rows]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.steps[..])
            + size_of_val(&self.addresses[..])
            + self.snapshots.len() * 8 * size_of::<[Plane; 4]>()
    }
}

/// One group as an observer sees it. Its elements count the components of its first pixel, then those of the second,
/// and so on.
pub struct GroupView<'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub group: usize,
}

impl State for GroupView<'_> {
    fn read(&mut self, register: Register, element: usize, _: usize) -> Option<u64> {
        let (_, planes) = self.snapshot?.iter().find(|(known, _)| *known == register)?;
        planes[element % 4][4 * self.group..][..4].get(element / 4).map(|&bits| bits.into())
    }
}
