//! A kernel's x86-64 as text.

use iced_x86::{Formatter, IntelFormatter};
use ir::Origin;

use super::Native;
use super::assembler::{AsmLine, label_of};

impl Native {
    pub fn listing(&self) -> Vec<(Option<Origin>, String)> {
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
        let constant = |(position, bytes): (usize, &[u8])| {
            let words: Vec<_> =
                bytes.as_chunks().0.iter().map(|&word| format!("{:08x}", u32::from_le_bytes(word))).collect();
            let shown = if words.iter().all(|word| *word == words[0]) {
                format!("each word {}", words[0])
            } else {
                words.join(" ")
            };
            (None, format!("; [rsi+{:#x}] holds {shown}", position * bytes.len()))
        };
        self.lines
            .iter()
            .map(line)
            .chain(self.constants.chunks(self.register_bytes).enumerate().map(constant))
            .collect()
    }
}
