//! Collects operations into words at a movable cursor, and resolves labels once all are placed.

use rustc_hash::FxHashMap;

use super::scope::{LabelScope, Scopes};
use super::{AssemblyError, Checked, JumpTarget, LoopEnd, Operand, Operation, Origin, Word};
use crate::suggestion;

const MAX_OPERATIONS: usize = 1 << 22;
/// Up to this length a listing is expanded even if its machine is too small, so that an override can still lift that.
const ALWAYS_ALLOWED_WORDS: usize = 1 << 18;

/// A label's name, and the scope in which it is defined or from which it is looked for.
pub type Label = (String, LabelScope);

/// A position between two words. `order` separates the labels and markers that share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    word: usize,
    order: usize,
}

struct Jump {
    word: usize,
    operation: usize,
    label: Label,
}

/// The words from `start` that an overlay has filled so far.
#[derive(Clone, Copy, Default)]
pub struct Overlay {
    start: usize,
    end: usize,
}

#[derive(Default)]
pub struct WordLayout {
    /// The word that the next line fills.
    pub cursor: usize,
    /// The words that the header's machine holds.
    pub instruction_words: usize,
    words: Vec<Word>,
    operations: usize,
    overlay: Option<Overlay>,
    labels: FxHashMap<Label, Mark>,
    loop_ends: Vec<(Mark, Origin)>,
    jumps: Vec<Jump>,
}

impl WordLayout {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The cursor, counted from the start of the innermost overlay.
    pub fn here(&self) -> i64 {
        self.cursor as i64 - self.overlay.unwrap_or_default().start as i64
    }

    /// Makes sure that the word at the cursor exists, and moves past it.
    pub fn fill_word(&mut self) -> Checked<&mut Word> {
        self.reach(self.cursor + 1)?;
        self.cursor += 1;
        Ok(&mut self.words[self.cursor - 1])
    }

    /// Adds an operation at the cursor. A `label` becomes its last operand.
    pub fn place(&mut self, operation: Operation, label: Option<Label>) -> Checked<()> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS {
            return Err(format!("the listing expands to more than {MAX_OPERATIONS} operations"));
        }
        let word = self.cursor;
        let operations = &mut self.fill_word()?.operations;
        let jump = label.map(|label| Jump { word, operation: operations.len(), label });
        operations.push(operation);
        self.jumps.extend(jump);
        Ok(())
    }

    pub fn define_label(&mut self, label: Label) -> Checked<()> {
        if self.labels.contains_key(&label) {
            return Err(format!("the label `{}` is already defined", label.0));
        }
        let mark = self.mark()?;
        self.labels.insert(label, mark);
        Ok(())
    }

    pub fn end_loop(&mut self, origin: Origin) -> Checked<()> {
        let mark = self.mark()?;
        self.loop_ends.push((mark, origin));
        Ok(())
    }

    /// Returns what `close_overlay` needs to go back to the enclosing overlay.
    pub fn open_overlay(&mut self) -> Option<Overlay> {
        self.overlay.replace(Overlay { start: self.cursor, end: self.cursor })
    }

    pub fn close_overlay(&mut self, outer: Option<Overlay>) {
        self.cursor = self.overlay.unwrap_or_default().end;
        self.overlay = outer.map(|outer| Overlay { end: outer.end.max(self.cursor), ..outer });
    }

    pub fn move_to(&mut self, word: i64) -> Checked<()> {
        let overlay = self.overlay.ok_or("`.at` is only allowed between `.overlay` and `.end`")?;
        let word = u32::try_from(word).map_err(|_| format!("`.at` needs a word number, not {word}"))?;
        self.cursor = overlay.start + word as usize;
        Ok(())
    }

    pub fn finish(mut self, scopes: &Scopes, file: &str) -> Result<(Vec<Word>, Vec<LoopEnd>), AssemblyError> {
        self.loop_ends.sort_by_key(|(mark, _)| *mark);
        for Jump { word, operation, label: (name, scope) } in self.jumps {
            let operation = &mut self.words[word].operations[operation];
            let found = scopes.outwards_from(scope).find_map(|scope| self.labels.get(&(name.clone(), scope)));
            let mark = found.ok_or_else(|| {
                AssemblyError::new(file, operation.origin, unknown_label(&name, &self.labels))
            })?;
            let loop_ends_before = self.loop_ends.partition_point(|(end, _)| end < mark);
            operation.operands.push(Operand::Target(JumpTarget { word: mark.word, loop_ends_before }));
        }
        let loop_ends = self.loop_ends.iter().map(|&(mark, origin)| LoopEnd { word: mark.word, origin });
        Ok((self.words, loop_ends.collect()))
    }

    fn mark(&mut self) -> Checked<Mark> {
        self.reach(self.cursor)?;
        Ok(Mark { word: self.cursor, order: self.labels.len() + self.loop_ends.len() })
    }

    fn reach(&mut self, end: usize) -> Checked<()> {
        let limit = self.instruction_words.max(ALWAYS_ALLOWED_WORDS);
        if end > limit {
            return Err(format!(
                "the listing expands to more than {limit} words, and the machine's `instruction_words` is {}; \
                 a line `.set instruction_words=N` in its header lifts the limit",
                self.instruction_words
            ));
        }
        self.words.resize(end.max(self.words.len()), Word::default());
        if let Some(overlay) = &mut self.overlay {
            overlay.end = overlay.end.max(end);
        }
        Ok(())
    }
}

fn unknown_label(name: &str, labels: &FxHashMap<Label, Mark>) -> String {
    let names = || labels.keys().map(|(name, _)| name.as_str());
    if names().any(|defined| defined == name) {
        format!("the label `{name}` is local to a macro or repeat that this line is not in")
    } else {
        format!("unknown label `{name}`{}", suggestion(name, names()))
    }
}
