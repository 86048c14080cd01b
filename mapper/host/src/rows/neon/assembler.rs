//! Collects instructions, labels and constants, and lays them out.

use ir::Origin;
use rustc_hash::FxHashMap;

use super::forms::{self, Form};
use super::instruction::{Address, Condition, Datum, Direction, Inst, Size, V, X};
use super::{CONSTANTS, FAR};
use crate::rows::native::{ListedLine, listed_constant};

/// A conditional branch reaches this many instructions either way.
const BRANCH_REACH: usize = 1 << 18;

pub fn whole(vector: V) -> Datum {
    Datum::Vector(vector, 4)
}

#[derive(Clone, Copy)]
pub enum Line {
    Inst(Inst, Option<Origin>),
    Label(i32),
}

#[derive(Default)]
pub struct Assembler {
    pub origin: Option<Origin>,
    pub lines: Vec<Line>,
    /// Each fills a register.
    pub constants: Vec<u32>,
}

impl Assembler {
    pub fn push(&mut self, inst: Inst) {
        self.lines.push(Line::Inst(inst, self.origin));
    }

    pub fn op<const N: usize>(&mut self, form: Form, size: Size, registers: [V; N]) {
        self.on_half(form, size, false, registers, 0);
    }

    /// `count` is for a shift, and otherwise 0.
    pub fn on_half<const N: usize>(
        &mut self,
        form: Form,
        size: Size,
        is_upper: bool,
        registers: [V; N],
        count: u8,
    ) {
        let operands = std::array::from_fn(|at| registers.get(at).map_or(count, |register| register.0));
        self.push(Inst::Compute { form, size, is_upper, operands });
    }

    pub fn shift(&mut self, form: Form, size: Size, registers: [V; 2], count: u8) {
        self.on_half(form, size, false, registers, count);
    }

    pub fn copy(&mut self, dest: V, source: V) {
        if dest != source {
            self.op(forms::ORR, 0, [dest, source, source]);
        }
    }

    pub fn fill(&mut self, dest: V, word: u32) {
        if word == word.rotate_left(8) {
            return self.push(Inst::Fill(dest, word as u8));
        }
        let known = self.constants.iter().position(|&constant| constant == word);
        let number = known.unwrap_or(self.constants.len());
        self.constants.extend(known.is_none().then_some(word));
        self.access(Direction::Load, whole(dest), CONSTANTS, 16 * number as i32);
    }

    pub fn access(&mut self, direction: Direction, datum: Datum, base: X, offset: i32) {
        let near = if datum.reaches(offset) { offset } else { 0 };
        let base = self.exact_address(base, offset - near);
        self.push(Inst::Access(direction, datum, Address::Offset(base, near)));
    }

    /// A register that holds the sum, until the next such address is made.
    pub fn exact_address(&mut self, base: X, offset: i32) -> X {
        if offset == 0 {
            return base;
        }
        self.add(FAR, base, offset, false);
        FAR
    }

    pub fn add(&mut self, dest: X, mut source: X, mut constant: i32, is_word: bool) {
        while constant != 0 || source != dest {
            let magnitude = constant.unsigned_abs();
            let part = if magnitude < 4096 { magnitude } else { (magnitude & !0xFFF).min(0xFFF << 12) };
            let part = constant.signum() * part as i32;
            self.push(Inst::AddConstant { dest, source, constant: part, is_word });
            (source, constant) = (dest, constant - part);
        }
    }

    /// In code that is too long for conditional branches, has each skip a plain one.
    pub fn lengthen_branches(&mut self, mut free_label: i32) {
        if self.lines.len() < BRANCH_REACH {
            return;
        }
        for line in std::mem::take(&mut self.lines) {
            let (opposite, label) = match line {
                Line::Inst(Inst::Branch(Condition::Counted { is_zero }, label), _) => {
                    (Condition::Counted { is_zero: !is_zero }, label)
                }
                Line::Inst(Inst::Branch(Condition::Word { tested, is_zero }, label), _) => {
                    (Condition::Word { tested, is_zero: !is_zero }, label)
                }
                _ => {
                    self.lines.push(line);
                    continue;
                }
            };
            self.push(Inst::Branch(opposite, free_label));
            self.push(Inst::Branch(Condition::Always, label));
            self.lines.push(Line::Label(free_label));
            free_label += 1;
        }
    }

    pub fn words(&self) -> Vec<u32> {
        let (mut instructions, mut labels) = (Vec::new(), FxHashMap::default());
        for line in &self.lines {
            match *line {
                Line::Inst(inst, _) => instructions.push(inst),
                Line::Label(label) => _ = labels.insert(label, instructions.len() as i32),
            }
        }
        let word = |(inst, position)| match inst {
            Inst::Branch(condition, label) => Inst::Branch(condition, labels[&label] - position).word(),
            _ => inst.word(),
        };
        instructions.into_iter().zip(0_i32..).map(word).collect()
    }

    pub fn constant_bytes(&self) -> Vec<u8> {
        self.constants.iter().flat_map(|word| word.to_le_bytes().repeat(4)).collect()
    }

    /// Each instruction follows its word, so that another assembler can check it.
    pub fn listing(&self) -> Vec<ListedLine> {
        let mut words = self.words().into_iter();
        let line = |line: &Line| match line {
            Line::Label(label) => (None, format!(".L{label}:")),
            Line::Inst(inst, origin) => {
                (*origin, format!("{:08x}  {inst}", words.next().expect("it has one")))
            }
        };
        let constant = |(word, offset): (&u32, i32)| {
            listed_constant(&Address::Offset(CONSTANTS, offset).to_string(), &word.to_le_bytes())
        };
        self.lines
            .iter()
            .map(line)
            .chain(self.constants.iter().zip((0..).step_by(16)).map(constant))
            .collect()
    }
}
