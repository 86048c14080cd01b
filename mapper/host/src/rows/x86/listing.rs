//! A kernel's x86-64 as text.

use iced_x86::{Formatter, IntelFormatter};

use super::assembler::{AsmLine, label_of};
use crate::rows::native::{ListedLine, listed_constant};

pub fn of(lines: &[AsmLine], constants: &[u8], register_bytes: usize) -> Vec<ListedLine> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    let line = |line: &AsmLine| match line {
        AsmLine::Label(label) => (None, format!(".L{label}:")),
        AsmLine::Instruction(instruction, origin) => {
            let mut text = String::new();
            match label_of(instruction) {
                Some(label) => {
                    formatter.format_mnemonic(instruction, &mut text);
                    text += &format!(" .L{label}");
                }
                None => formatter.format(instruction, &mut text),
            }
            (*origin, text)
        }
    };
    let constant =
        |(position, bytes)| listed_constant(&format!("[rsi+{:#x}]", position * register_bytes), bytes);
    lines.iter().map(line).chain(constants.chunks(register_bytes).enumerate().map(constant)).collect()
}
