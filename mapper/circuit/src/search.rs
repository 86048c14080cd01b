//! Simulated annealing.
//!
//! A move takes one gate, finds the inputs for which the result depends on it (its *care set*), and spells it anew
//! with one or two gates on any other signals (resubstitution). Gates that nothing reads then go.

use smallvec::SmallVec;

use crate::netlist::{Circuit, Gate, Logic};
use crate::table::Table;

/// One move in this many is taken although it adds a gate.
const ODDS_OF_GROWTH: usize = 3;
/// For how many signals a move seeks a spelling of two gates.
const TRIES: usize = 4;

type Signals = SmallVec<[usize; 64]>;

/// A function that must hold for the inputs in `on`, and fail for those in `off`.
#[derive(Clone, Copy)]
struct Wanted<const N: usize> {
    on: Table<N>,
    off: Table<N>,
}

/// The smallest circuit of the same function that so many moves come by.
pub fn anneal<const N: usize>(circuit: &Circuit, given: Vec<Table<N>>, moves: usize) -> Circuit {
    let (mut search, mut best) = (Search { tables: given, flipped: Vec::new(), state: 1 }, circuit.swept());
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

/// Extends the tables of a circuit's given signals by those of its gates.
pub fn simulate<const N: usize>(circuit: &Circuit, tables: &mut Vec<Table<N>>) {
    tables.truncate(circuit.given);
    for &Gate(logic, [a, b]) in &circuit.gates {
        tables.push(tables[a].with(logic, tables[b]));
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
        simulate(circuit, &mut self.tables);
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
