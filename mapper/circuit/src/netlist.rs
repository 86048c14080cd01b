//! Circuits of gates.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Logic {
    And,
    Or,
    Xor,
    AndNot,
}

/// Signals are numbered: first those that are given, and then the gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gate(pub Logic, pub [usize; 2]);

/// Gates come after their operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Circuit {
    pub given: usize,
    pub gates: SmallVec<[Gate; 32]>,
    pub result: usize,
}

impl Circuit {
    pub fn new(given: usize) -> Self {
        Self { given, gates: SmallVec::new(), result: 0 }
    }

    /// Adds a gate, and returns its signal.
    pub fn add(&mut self, logic: Logic, operands: [usize; 2]) -> usize {
        self.gates.push(Gate(logic, operands));
        self.given + self.gates.len() - 1
    }

    /// Only the gates that the result needs, in order.
    pub(crate) fn swept(&self) -> Self {
        let mut swept = Self::new(self.given);
        swept.result = swept.copy(self, self.result, &mut SmallVec::from_elem(None, self.gates.len()));
        swept
    }

    fn copy(&mut self, from: &Self, signal: usize, copies: &mut SmallVec<[Option<usize>; 32]>) -> usize {
        let Some(place) = signal.checked_sub(self.given) else { return signal };
        copies[place].unwrap_or_else(|| {
            let Gate(logic, [a, b]) = from.gates[place];
            let operands = [self.copy(from, a, copies), self.copy(from, b, copies)];
            *copies[place].insert(self.add(logic, operands))
        })
    }
}
