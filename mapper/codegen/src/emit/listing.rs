//! Prints a finished program: one word a line, with a column for each slot.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::{Origin, SourceLine, Task};
use machine::assembly::comment;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::kernels::served;
use crate::cfg::{BasicBlock, Cfg};
use crate::mir::{Address, Object, Op, Reg};
use crate::target::Effect;

/// A longer source line is cut in comments.
const LONGEST_QUOTE: usize = 100;
const DEEPEST_INDENT: usize = 4;

struct ListingPrinter<'a> {
    cfg: &'a Cfg<'a>,
    numbers: &'a SecondaryMap<Reg, u32>,
    addresses: &'a SecondaryMap<Object, u64>,
    origins: &'a PrimaryMap<Origin, SourceLine>,
    last_quoted: Option<(&'a str, u32)>,
    /// The kernel calls that the latest word serves.
    served: Vec<Task>,
    depth: usize,
    text: String,
}

pub fn listing(
    cfg: &Cfg,
    numbers: &SecondaryMap<Reg, u32>,
    addresses: &SecondaryMap<Object, u64>,
    origins: &PrimaryMap<Origin, SourceLine>,
) -> String {
    let mut printer = ListingPrinter {
        cfg,
        numbers,
        addresses,
        origins,
        last_quoted: None,
        served: Vec::new(),
        depth: 1,
        text: String::new(),
    };
    for (index, block) in cfg.blocks.iter().enumerate() {
        let around = block.within.map(|within| &cfg.loops[within]);
        printer.depth += usize::from(around.is_some_and(|around| around.first == index));
        if let Some(label) = block.label {
            printer.text += &format!("{label}:\n");
        }
        printer.block(block);
        if let Some(ending) = around.filter(|around| around.last == index) {
            printer.depth -= 1;
            if ending.facts.counted {
                printer.line("endloop");
            }
        }
    }
    printer.text
}

impl ListingPrinter<'_> {
    fn line(&mut self, line: &str) {
        self.text.extend(std::iter::repeat_n("    ", self.depth.min(DEEPEST_INDENT)));
        self.text += line;
        self.text.push('\n');
    }

    fn block(&mut self, block: &BasicBlock) {
        let slots = &self.cfg.tables.slots;
        let first_column = |slot: usize| slots[..slot].iter().map(|slot| slot.count as usize).sum::<usize>();
        let mut widths = vec![0; first_column(slots.len())];
        let mut cells: Vec<(usize, String)> = Vec::with_capacity(block.ops.len());
        for word in block.words() {
            for position in word.clone() {
                let slot = block.issues[position].slot;
                let before =
                    block.issues[word.start..position].iter().filter(|issue| issue.slot == slot).count();
                let alternative = self.cfg.target.in_slot(&block.ops[position], slot);
                let op = alternative.as_ref().unwrap_or(&block.ops[position]);
                let (column, text) = (first_column(slot) + before, self.op(op, block));
                widths[column] = widths[column].max(text.len() + " | ".len());
                cells.push((column, text));
            }
        }
        let mut quoted = FxHashSet::default();
        let mut line = String::new();
        for (word, served) in block.words().zip(served(self.cfg, block, self.origins)) {
            if served != self.served {
                let numbers: Vec<String> = served.iter().map(|task| task.as_u32().to_string()).collect();
                self.line(format!(".serves {}", numbers.join(", ")).trim_end());
                self.served = served;
            }
            for op in &block.ops[word.clone()] {
                let Some(source) = self.origins.get(op.origin) else { continue };
                let place = (&*source.file, source.line);
                if quoted.insert((source.line, source.file.as_ptr()))
                    && self.last_quoted.replace(place) != Some(place)
                {
                    self.line(&quote(source));
                }
            }
            line.clear();
            cells[word.clone()].sort_unstable();
            for (column, text) in &cells[word] {
                let separator = if line.is_empty() { "" } else { " | " };
                let start: usize = widths[..*column].iter().sum();
                line.extend(std::iter::repeat_n(' ', start - line.len() - separator.len()));
                line.extend([separator, text]);
            }
            self.line(&line);
        }
    }

    fn op(&self, op: &Op, block: &BasicBlock) -> String {
        let dests: SmallVec<[String; 2]> = op.dests.iter().map(|&dest| self.reg(dest)).collect();
        let mut sources: SmallVec<[String; 3]> =
            op.sources.iter().map(|&source| source.text(|reg| self.reg(reg))).collect();
        let is_last = self.cfg.tables.effect(op) == Effect::Control;
        sources.extend(block.jump.filter(|_| is_last).map(|label| label.to_string()));
        let address = op.address.map(|address| self.address(address));
        let text = self.cfg.target.print(op, &dests, &sources, address.as_deref());
        match op.guard {
            Some(guard) => guard.text(&self.reg(guard.reg)) + &text,
            None => text,
        }
    }

    fn reg(&self, reg: Reg) -> String {
        format!("{}{}", self.cfg.tables.files[self.cfg.regs[reg]].prefix, self.numbers[reg])
    }

    fn address(&self, Address { object, base, offset }: Address) -> String {
        let offset = self.addresses[object] as i64 + i64::from(offset);
        match (base.map(|base| self.reg(base)), offset) {
            (None, _) => format!("[{offset}]"),
            (Some(base), 0) => format!("[{base}]"),
            (Some(base), ..0) => format!("[{base} - {}]", -offset),
            (Some(base), 1..) => format!("[{base} + {offset}]"),
        }
    }
}

/// A source line as a comment.
pub fn quote(source: &SourceLine) -> String {
    let text = source.text.trim();
    let (text, more) =
        text.char_indices().nth(LONGEST_QUOTE).map_or((text, ""), |(end, _)| (&text[..end], "..."));
    comment(&format!("{}:{}: {text}{more}", source.file, source.line))
}
