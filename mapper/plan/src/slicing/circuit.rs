//! Shrinks a circuit of a few inputs by simulated annealing.
//!
//! A move takes one gate, finds the inputs for which the result depends on it (its *care set*), and spells it anew
//! with one or two gates on any other signals (resubstitution). Gates that nothing reads then go.

use smallvec::SmallVec;

/// One move in this many is taken although it adds a gate.
const ODDS_OF_GROWTH: usize = 20;
/// For how many signals a move seeks a spelling of two gates.
const TRIES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Logic {
    And,
    Or,
    Xor,
    AndNot,
}

/// Signals are numbered: first those that are given, and then the gates.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gate(pub Logic, pub [usize; 2]);

/// A function, as its value for each combination of the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Table<const N: usize>([u128; N]);

impl<const N: usize> Table<N> {
    pub const INPUTS: usize = 7 + N.ilog2() as usize;
    pub const TRUE: Self = Self([u128::MAX; N]);

    pub fn input(input: usize) -> Self {
        let bit = |row: usize| (row >> input & 1) as u128;
        Self(std::array::from_fn(|word| (0..128).map(|place| bit(128 * word + place) << place).sum()))
    }

    #[inline(always)]
    pub fn with(mut self, logic: Logic, other: Self) -> Self {
        for word in 0..N {
            let (a, b) = (self.0[word], other.0[word]);
            self.0[word] = match logic {
                Logic::And => a & b,
                Logic::Or => a | b,
                Logic::Xor => a ^ b,
                Logic::AndNot => a & !b,
            };
        }
        self
    }

    #[inline(always)]
    fn avoids(self, other: Self) -> bool {
        self.with(Logic::And, other).0 == [0; N]
    }

    #[inline(always)]
    fn covers(self, other: Self) -> bool {
        other.with(Logic::AndNot, self).0 == [0; N]
    }
}

/// A function that must hold for the inputs in `on`, and fail for those in `off`.
#[derive(Clone, Copy)]
struct Wanted<const N: usize> {
    on: Table<N>,
    off: Table<N>,
}

/// Gates come after their operands.
#[derive(Clone, Debug)]
pub(super) struct Circuit {
    pub given: usize,
    pub gates: SmallVec<[Gate; 32]>,
    pub result: usize,
}

type Signals = SmallVec<[usize; 64]>;

impl Circuit {
    /// The smallest circuit of the same function that so many moves come by.
    pub fn minimised<const N: usize>(&self, given: &[Table<N>], moves: usize) -> Self {
        let (mut search, mut best) =
            (Search { tables: given.to_vec(), flipped: Vec::new(), state: 1 }, self.swept());
        let mut current = best.clone();
        for _ in 0..moves {
            if current.gates.is_empty() {
                break;
            }
            let next = search.neighbour(&current).swept();
            if next.gates.len() <= current.gates.len() || search.below(ODDS_OF_GROWTH) == 0 {
                current = next;
            }
            if current.gates.len() < best.gates.len() {
                best = current.clone();
            }
        }
        best
    }

    /// Extends the tables of the given signals by those of the gates.
    pub fn simulate<const N: usize>(&self, tables: &mut Vec<Table<N>>) {
        tables.truncate(self.given);
        for &Gate(logic, [a, b]) in &self.gates {
            tables.push(tables[a].with(logic, tables[b]));
        }
    }

    /// Only the gates that the result needs, in order.
    fn swept(&self) -> Self {
        let mut swept = Self { gates: SmallVec::new(), ..*self };
        swept.result = swept.copy(self, self.result, &mut SmallVec::from_elem(None, self.gates.len()));
        swept
    }

    fn copy(&mut self, from: &Self, signal: usize, copies: &mut SmallVec<[Option<usize>; 32]>) -> usize {
        let Some(place) = signal.checked_sub(self.given) else { return signal };
        copies[place].unwrap_or_else(|| {
            let Gate(logic, [a, b]) = from.gates[place];
            let operands = [self.copy(from, a, copies), self.copy(from, b, copies)];
            self.gates.push(Gate(logic, operands));
            *copies[place].insert(self.given + self.gates.len() - 1)
        })
    }
}

struct Search<const N: usize> {
    tables: Vec<Table<N>>,
    /// The same, if the gate in hand gave the opposite.
    flipped: Vec<Table<N>>,
    /// Of a linear congruential generator, which gives the same moves on any computer.
    state: u64,
}

impl<const N: usize> Search<N> {
    fn below(&mut self, bound: usize) -> usize {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % bound
    }

    /// The circuit with one gate spelt anew. Its gates may be dead, or out of order.
    fn neighbour(&mut self, circuit: &Circuit) -> Circuit {
        let (place, mut next) = (self.below(circuit.gates.len()), circuit.clone());
        let (signal, added) = (circuit.given + place, circuit.given + circuit.gates.len());
        let (wanted, usable) = self.freedom(circuit, signal);
        if let Some(&same) =
            usable.iter().find(|&&it| self.tables[it].covers(wanted.on) && self.tables[it].avoids(wanted.off))
        {
            let readers = next.gates.iter_mut().flat_map(|gate| &mut gate.1).chain([&mut next.result]);
            readers.filter(|read| **read == signal).for_each(|read| *read = same);
            return next;
        }
        let mut spellings: SmallVec<[(Gate, Option<Gate>); 8]> =
            self.gates_for(wanted, &usable).into_iter().map(|gate| (gate, None)).collect();
        for _ in 0..TRIES {
            let operand = usable[self.below(usable.len())];
            let (outer, rest) = self.outer_gate(wanted, operand, added);
            let inner = self.gates_for(rest, &usable);
            if !inner.is_empty() {
                spellings.push((outer, Some(inner[self.below(inner.len())])));
            }
        }
        if !spellings.is_empty() {
            let (outer, inner) = spellings[self.below(spellings.len())];
            next.gates[place] = outer;
            next.gates.extend(inner);
        }
        next
    }

    /// What a gate must give, and the signals that do not depend on it.
    fn freedom(&mut self, circuit: &Circuit, signal: usize) -> (Wanted<N>, Signals) {
        circuit.simulate(&mut self.tables);
        let (own, mut usable) = (self.tables[signal], Signals::from_iter(0..signal));
        self.flipped.clone_from(&self.tables);
        self.flipped[signal] = own.with(Logic::Xor, Table::TRUE);
        let mut depends = SmallVec::<[bool; 64]>::from_elem(false, self.tables.len());
        depends[signal] = true;
        for later in signal + 1..self.tables.len() {
            let Gate(logic, [a, b]) = circuit.gates[later - circuit.given];
            depends[later] = depends[a] || depends[b];
            match depends[later] {
                true => self.flipped[later] = self.flipped[a].with(logic, self.flipped[b]),
                false => usable.push(later),
            }
        }
        let care = self.tables[circuit.result].with(Logic::Xor, self.flipped[circuit.result]);
        (Wanted { on: care.with(Logic::And, own), off: care.with(Logic::AndNot, own) }, usable)
    }

    /// A gate on `operand` and the signal `added`, and what that one must then be.
    fn outer_gate(
        &mut self,
        Wanted { on, off }: Wanted<N>,
        operand: usize,
        added: usize,
    ) -> (Gate, Wanted<N>) {
        let table = self.tables[operand];
        let (care, gate) = (on.with(Logic::Or, off), |logic| Gate(logic, [operand, added]));
        let differs = on.with(Logic::Xor, table).with(Logic::And, care);
        let mut ways = SmallVec::<[_; 5]>::new();
        ways.push((gate(Logic::Xor), differs, care.with(Logic::AndNot, differs)));
        if table.covers(on) {
            let off = off.with(Logic::And, table);
            ways.extend([(gate(Logic::And), on, off), (gate(Logic::AndNot), off, on)]);
        }
        if table.avoids(on) {
            ways.push((Gate(Logic::AndNot, [added, operand]), on, off.with(Logic::AndNot, table)));
        }
        if table.avoids(off) {
            ways.push((gate(Logic::Or), on.with(Logic::AndNot, table), off));
        }
        let (gate, on, off) = ways[self.below(ways.len())];
        (gate, Wanted { on, off })
    }

    /// Every single gate that gives a function.
    fn gates_for(&self, Wanted { on, off }: Wanted<N>, usable: &[usize]) -> SmallVec<[Gate; 8]> {
        let (tables, care, mut gates) = (&self.tables, on.with(Logic::Or, off), SmallVec::new());
        let (mut above, mut below, mut apart) = (Signals::new(), Signals::new(), Signals::new());
        // An exclusive or is found by its operand's hash, which is linear.
        let hash = |table: Table<N>| {
            (0..N).fold(0, |hash: u128, word| hash.rotate_left(7) ^ table.0[word] & care.0[word])
        };
        let mut hashes = SmallVec::<[u128; 64]>::new();
        let wanted = hash(on);
        for &signal in usable {
            let table = tables[signal];
            let own = hash(table);
            for (&other, &theirs) in usable.iter().zip(&hashes) {
                if theirs == own ^ wanted
                    && tables[other].with(Logic::Xor, table).with(Logic::And, care) == on
                {
                    gates.push(Gate(Logic::Xor, [other, signal]));
                }
            }
            hashes.push(own);
            if table.covers(on) {
                let excess = table.with(Logic::And, off);
                gates.extend(
                    above
                        .iter()
                        .filter(|&&it| tables[it].avoids(excess))
                        .map(|&it| Gate(Logic::And, [it, signal])),
                );
                above.push(signal);
            } else if table.avoids(on) {
                apart.push(signal);
            }
            if table.avoids(off) {
                let lack = on.with(Logic::AndNot, table);
                gates.extend(
                    below
                        .iter()
                        .filter(|&&it| tables[it].covers(lack))
                        .map(|&it| Gate(Logic::Or, [it, signal])),
                );
                below.push(signal);
            }
        }
        for &signal in &above {
            let excess = tables[signal].with(Logic::And, off);
            gates.extend(
                apart
                    .iter()
                    .filter(|&&it| tables[it].covers(excess))
                    .map(|&it| Gate(Logic::AndNot, [signal, it])),
            );
        }
        gates
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A function as a sum of its minterms.
    fn by_minterms(inputs: usize, holds: impl Fn(u32) -> bool) -> Circuit {
        let mut circuit = Circuit { given: inputs + 1, gates: SmallVec::new(), result: 0 };
        let mut add = |logic, a, b| {
            circuit.gates.push(Gate(logic, [a, b]));
            inputs + circuit.gates.len()
        };
        let mut any = None;
        for row in (0..1 << inputs).filter(|&row| holds(row)) {
            let logic = |input: usize| if row >> input & 1 == 1 { Logic::And } else { Logic::AndNot };
            let term = (0..inputs).fold(inputs, |all, input| add(logic(input), all, input));
            any = Some(any.map_or(term, |any| add(Logic::Or, any, term)));
        }
        Circuit { result: any.expect("the function holds somewhere"), ..circuit }
    }

    #[test]
    fn known_functions_reach_their_least_size_and_keep_their_values() {
        type Function = fn(u32) -> bool;
        let cases: [(usize, Function, usize); 3] = [
            (3, |row| row.count_ones() >= 2, 4),
            (4, |row| row.count_ones() % 2 == 1, 3),
            (3, |row| row >> (1 + (row & 1)) & 1 == 1, 3),
        ];
        for (inputs, holds, least) in cases {
            let mut tables = Vec::from_iter((0..inputs).map(Table::<1>::input).chain([Table::TRUE]));
            let circuit = by_minterms(inputs, holds).minimised(&tables, 3000);
            assert_eq!(circuit.gates.len(), least);
            circuit.simulate(&mut tables);
            assert!((0..1 << inputs).all(|row| (tables[circuit.result].0[0] >> row & 1 == 1) == holds(row)));
        }
    }
}
