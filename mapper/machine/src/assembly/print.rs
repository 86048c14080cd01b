//! A listing as plain text, with no macro, repeat or name left. Parsing and printing that gives the same text.

use std::collections::BTreeSet;
use std::fmt;

use super::{Components, Guard, JumpTarget, Listing, Operand, Operation, Register, Word};

/// `text` as a comment that stays on one line, whatever it holds.
pub fn comment(text: &str) -> String {
    let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    format!("; {}", text.replace(breaks_line, " "))
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.header)?;
        self.kernels.declared.iter().try_for_each(|kernel| writeln!(f, "{kernel}"))?;
        let operands = self.words.iter().flat_map(|word| &word.operations).flat_map(|it| &it.operands);
        let targets: BTreeSet<JumpTarget> = operands
            .filter_map(|it| if let Operand::Target(target) = *it { Some(target) } else { None })
            .collect();
        let (mut served, mut loop_ends_before) = (self.kernels.served.iter().peekable(), 0);
        for word in 0..=self.words.len() {
            loop {
                if let Some(target) = targets.get(&JumpTarget { word, loop_ends_before }) {
                    writeln!(f, "{target}:")?;
                }
                if self.loop_ends.get(loop_ends_before).is_none_or(|end| end.word != word) {
                    break;
                }
                writeln!(f, "    endloop")?;
                loop_ends_before += 1;
            }
            while let Some((_, kernels)) = served.next_if(|(first, _)| *first == word) {
                let numbers: Vec<_> = kernels.iter().map(|kernel| format!(" {kernel}")).collect();
                writeln!(f, ".serves{}", numbers.join(","))?;
            }
            self.words.get(word).map_or(Ok(()), |word| writeln!(f, "    {word}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for JumpTarget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            JumpTarget { word, loop_ends_before: 0 } => write!(f, "word{word}"),
            JumpTarget { word, loop_ends_before } => write!(f, "word{word}_{loop_ends_before}"),
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some((first, rest)) = self.operations.split_first() else { return f.write_str("nop") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|operation| write!(f, " | {operation}"))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Guard { register, negated }) = self.guard {
            write!(f, "({}{register}) ", if negated { "!" } else { "" })?;
        }
        f.write_str(&self.mnemonic)?;
        for (position, operand) in self.operands.iter().enumerate() {
            write!(f, "{} {operand}", if position == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.file, self.index)
    }
}

impl fmt::Display for Components {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letters =
            String::from_iter(self.letters.iter().flatten().map(|&it| Self::LETTERS[usize::from(it)]));
        let (sign, dot) = (if self.negated { "-" } else { "" }, if letters.is_empty() { "" } else { "." });
        match self.absolute {
            true => write!(f, "{sign}abs({}{dot}{letters})", self.register),
            false => write!(f, "{sign}{}{dot}{letters}", self.register),
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Operand::Register(register) => write!(f, "{register}"),
            Operand::Components(components) => write!(f, "{components}"),
            Operand::Immediate(bits) if (bits as i32).unsigned_abs() > 0xFFFF => write!(f, "{bits:#x}"),
            Operand::Immediate(bits) => write!(f, "{}", bits as i32),
            Operand::Address { base: None, offset } => write!(f, "[{offset}]"),
            Operand::Address { base: Some(base), offset } => match offset as i32 {
                0 => write!(f, "[{base}]"),
                ..0 => write!(f, "[{base} - {}]", offset.wrapping_neg()),
                1.. => write!(f, "[{base} + {offset}]"),
            },
            Operand::Target(target) => write!(f, "{target}"),
            Operand::Name(ref name) => f.write_str(name),
        }
    }
}
