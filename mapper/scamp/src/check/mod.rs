//! Reads a listing's text by the chip's rules, proves what it computes, and runs it on images.
//!
//! Nothing here uses the rest of the crate, so that a fault in the search cannot confirm itself.

mod exact;
mod image;
mod parse;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;

pub use exact::Proof;

/// A sequence of legal macros.
pub struct Listing {
    statements: Vec<Statement>,
    registers: usize,
}

/// What every macro does: it adds some registers, shifts the sum, subtracts a register, and halves.
struct Statement {
    text: String,
    result: usize,
    added: Vec<usize>,
    /// Each is `[x, y]` of the neighbour that is read.
    hops: Vec<[i32; 2]>,
    subtracted: Option<usize>,
    halves: bool,
    lost: Vec<usize>,
}

/// What a listing costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub instructions: usize,
    pub bus_steps: usize,
    pub registers: usize,
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts =
            [(self.instructions, "instruction"), (self.bus_steps, "bus step"), (self.registers, "register")];
        f.write_str(
            &counts
                .map(|(count, noun)| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
                .join(", "),
        )
    }
}

/// What a register can hold.
trait Content: Sized {
    fn zero(&self) -> Self;
    fn plus(self, sign: i8, other: &Self) -> Result<Self, String>;
    fn of_neighbour(self, hop: [i32; 2]) -> Self;
    fn halved(self) -> Result<Self, String>;
}

impl Listing {
    pub fn counts(&self) -> Counts {
        let bus_steps = self.statements.iter().map(|statement| if statement.halves { 5 } else { 2 }).sum();
        let registers = 1 + self.written().range(1..).count();
        Counts { instructions: self.statements.len(), bus_steps, registers }
    }

    fn written(&self) -> BTreeSet<usize> {
        self.statements
            .iter()
            .flat_map(|statement| statement.lost.iter().chain([&statement.result]))
            .copied()
            .collect()
    }

    /// The first `outputs` registers at the end. `watch` sees each result, and may stop the run.
    fn execute<C: Content>(
        &self,
        input: C,
        outputs: usize,
        mut watch: impl FnMut(&C) -> Result<(), String>,
    ) -> Result<Vec<C>, String> {
        let zero = input.zero();
        let mut registers: Vec<Option<C>> = (0..self.registers).map(|_| None).collect();
        registers[0] = Some(input);
        for statement in &self.statements {
            let result = statement
                .evaluate(zero.zero(), &registers)
                .map_err(|cause| format!("{}: {cause}", statement.text))?;
            watch(&result)?;
            statement.lost.iter().for_each(|&register| registers[register] = None);
            registers[statement.result] = Some(result);
        }
        let output = |index| {
            registers.get_mut(index).and_then(Option::take).ok_or(format!("output {index} is never set"))
        };
        (0..outputs).map(output).collect()
    }
}

impl Statement {
    fn evaluate<C: Content>(&self, zero: C, registers: &[Option<C>]) -> Result<C, String> {
        let read =
            |register: usize| registers[register].as_ref().ok_or("it reads a register that holds nothing");
        let sum = self.added.iter().try_fold(zero, |sum, &register| sum.plus(1, read(register)?))?;
        let shifted = self.hops.iter().fold(sum, |content, &hop| content.of_neighbour(hop));
        let difference =
            self.subtracted.iter().try_fold(shifted, |sum, &register| sum.plus(-1, read(register)?))?;
        if self.halves { difference.halved() } else { Ok(difference) }
    }
}
