//! Internal to mmap, with no stable API: logic minimisation, for circuits of a few inputs.

mod netlist;
mod search;
mod table;

pub use self::netlist::{Circuit, Gate, Logic};
use self::table::Table;

pub const MOST_INPUTS: usize = 10;
/// The truth table of a circuit with up to so many inputs is one word.
pub const QUICK_INPUTS: usize = 7;

/// A circuit, and what it may read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub inputs: usize,
    /// Functions that cost nothing. Each is given the inputs, and then true.
    pub helpers: Vec<Circuit>,
    /// It is given the inputs, the helpers, and then true.
    pub circuit: Circuit,
}

impl Problem {
    /// The smallest circuit that a search finds with this much work. The same problem always gives the same one.
    pub fn solve(&self, moves: usize) -> Circuit {
        const WORDS: usize = 1 << (MOST_INPUTS - QUICK_INPUTS);
        assert!(self.inputs <= MOST_INPUTS, "the truth tables are too short");
        if self.inputs <= QUICK_INPUTS { self.anneal::<1>(moves) } else { self.anneal::<WORDS>(moves / 3) }
    }

    fn anneal<const N: usize>(&self, moves: usize) -> Circuit {
        let inputs = || (0..self.inputs).map(Table::<N>::input);
        let mut tables = Vec::from_iter(inputs().chain([Table::TRUE]));
        let helpers = self.helpers.iter().map(|helper| {
            search::simulate(helper, &mut tables);
            tables[helper.result]
        });
        search::anneal(&self.circuit, inputs().chain(helpers).chain([Table::TRUE]).collect(), moves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A function as a sum of its minterms.
    fn by_minterms(inputs: usize, holds: fn(u32) -> bool) -> Circuit {
        let (mut circuit, mut any) = (Circuit::new(inputs + 1), None);
        for row in (0..1 << inputs).filter(|&row| holds(row)) {
            let logic = |input: usize| if row >> input & 1 == 1 { Logic::And } else { Logic::AndNot };
            let term = (0..inputs).fold(inputs, |all, input| circuit.add(logic(input), [all, input]));
            any = Some(any.map_or(term, |any| circuit.add(Logic::Or, [any, term])));
        }
        Circuit { result: any.expect("the function holds somewhere"), ..circuit }
    }

    fn evaluate(circuit: &Circuit, row: u32) -> bool {
        let mut signals =
            Vec::from_iter((0..circuit.given - 1).map(|input| row >> input & 1 == 1).chain([true]));
        for &Gate(logic, operands) in &circuit.gates {
            let [a, b] = operands.map(|signal| signals[signal]);
            signals.push(match logic {
                Logic::And => a && b,
                Logic::Or => a || b,
                Logic::Xor => a != b,
                Logic::AndNot => a && !b,
            });
        }
        signals[circuit.result]
    }

    #[test]
    fn known_functions_reach_their_least_size_and_keep_their_values() {
        let check = |inputs: usize, least: usize, holds: fn(u32) -> bool| {
            let circuit =
                Problem { inputs, helpers: Vec::new(), circuit: by_minterms(inputs, holds) }.solve(6000);
            assert_eq!(circuit.gates.len(), least);
            assert!((0..1 << inputs).all(|row| evaluate(&circuit, row) == holds(row)));
        };
        check(3, 4, |row| row.count_ones() >= 2);
        check(4, 3, |row| row.count_ones() % 2 == 1);
        check(3, 3, |row| row >> (1 + (row & 1)) & 1 == 1);
        check(9, 7, |row| row | 256 == 0b1_0110_0101);
    }
}
