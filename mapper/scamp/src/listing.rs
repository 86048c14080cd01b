//! The text of a kernel: C++ for the chip's own library.

use crate::Filters;
use crate::allocate::{Macro, Register};
use crate::check::{Counts, Proof};
use crate::offset::Offset;
use crate::plan::Operation;

fn letter(register: Register) -> String {
    char::from(b'A' + register as u8).into()
}

/// The comment that says how to use the kernel.
pub fn heading(filters: &Filters, counts: &Counts, proof: &Proof) -> String {
    let module = &filters.module;
    let mut lines = vec![format!("SCAMP-5 kernel from mmap: {counts}.")];
    lines.extend(module.inputs.iter().map(|input| format!("Input:  A = {}", input.name)));
    for (register, (output, rounding)) in module.outputs.iter().zip(&filters.rounding).enumerate() {
        let remark = if rounding.total > 0.0 { ", with rounded weights" } else { "" };
        lines.push(format!("Output: {} = {}{remark}", letter(register), output.name));
    }
    // Each macro passes its value through `NEWS`, and acts only where `FLAG` is set.
    let overwritten: Vec<_> = proof.scratch.iter().copied().map(letter).chain(["NEWS".into()]).collect();
    lines.push(format!("Overwritten: {}", overwritten.join(", ")));
    lines.push("Needs: FLAG set in every PE".into());
    lines.push(format!("Pixels spoilt at each edge: at most {}", proof.margin));
    lines.push(format!("Largest value in a register: {} times the largest input", proof.gain));
    let share = if proof.gain > 1.0 { format!(" / {}", proof.gain) } else { String::new() };
    lines.push(format!("Inputs that stay in range: 0 to 127{share}"));
    lines.iter().map(|line| format!("// {line}\n")).collect()
}

pub fn body(macros: &[Macro]) -> String {
    let lines: String = macros.iter().map(|call| format!("    {};\n", text(call))).collect();
    format!("scamp5_kernel_begin();\n{lines}scamp5_kernel_end();\n")
}

fn text(Macro { operation, result, operands, scratch, shift }: &Macro) -> String {
    let mut sources: Vec<_> = scratch.iter().chain(operands).copied().map(letter).collect();
    let name = match operation {
        Operation::Zero => "res",
        Operation::Move => "mov",
        Operation::Negate => "neg",
        Operation::Add => "add",
        Operation::Subtract => "sub",
        Operation::Halve if operands[0] == *result => {
            sources.pop();
            "diva"
        }
        Operation::Halve => "div",
    };
    // The directions follow what they shift.
    let shifted = sources.len() - usize::from(*operation == Operation::Subtract);
    sources.splice(shifted..shifted, directions(*shift).map(String::from));
    sources.insert(0, letter(*result));
    format!("{name}{}({})", ["", "x", "2x"][shift.hops() as usize], sources.join(", "))
}

fn directions(Offset { x, y }: Offset) -> impl Iterator<Item = &'static str> {
    let hops = |count: i16, forward, back| {
        std::iter::repeat_n(if count > 0 { forward } else { back }, count.unsigned_abs().into())
    };
    hops(x, "east", "west").chain(hops(y, "south", "north"))
}
