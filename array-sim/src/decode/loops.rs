//! Pairs each `loop` with its `endloop`, and checks that no jump enters a loop.

use machine::assembly::{AssemblyError, Listing, Target};

use super::Checked;
use crate::code::{FlowAction, Position};

#[derive(Clone, Copy)]
struct Loop {
    /// The word that holds the `loop`.
    head: usize,
    /// Just after the `endloop`.
    exit: Position,
    /// Counts the loop itself.
    depth: usize,
}

#[derive(Default)]
pub struct Loops {
    /// In the order of their heads.
    loops: Vec<Loop>,
    /// The innermost loop around each word, and around the end of the program.
    around_word: Vec<Option<usize>>,
    /// The loop of each `endloop`.
    closed_by: Vec<usize>,
}

impl Loops {
    pub fn find(listing: &Listing) -> Result<Loops, AssemblyError> {
        let error = |origin, message: &str| AssemblyError::new(&listing.file, origin, message);
        let mut found = Loops::default();
        let mut open = Vec::new();
        let mut ends = listing.loop_ends.iter().peekable();
        for word in 0..=listing.words.len() {
            while let Some(end) = ends.next_if(|end| end.word == word) {
                let (index, _) = open.pop().ok_or_else(|| error(end.origin, "`endloop` has no `loop`"))?;
                found.closed_by.push(index);
                found.loops[index].exit = Position { word, loop_end: found.closed_by.len() };
            }
            found.around_word.push(open.last().map(|&(index, _)| index));
            let mut operations = listing.words.get(word).into_iter().flat_map(|word| &word.operations);
            if let Some(operation) = operations.find(|operation| operation.mnemonic == "loop") {
                open.push((found.loops.len(), operation.origin));
                found.loops.push(Loop { head: word, exit: Position::default(), depth: open.len() });
            }
        }
        open.pop().map_or(Ok(found), |(_, origin)| Err(error(origin, "`loop` has no `endloop`")))
    }

    /// Where the loop that starts in a word ends.
    pub fn exit(&self, head: usize) -> Position {
        self.loops[self.loops.partition_point(|earlier| earlier.head < head)].exit
    }

    pub fn jump(&self, from: usize, to: Target) -> Checked<FlowAction> {
        let about_to_end = self.closed_by.get(to.loop_ends_before).copied();
        let about_to_end = about_to_end.filter(|&index| self.loops[index].exit.word == to.word);
        let depth = match about_to_end.or(self.around_word[to.word]).map(|index| self.loops[index]) {
            None => 0,
            Some(around) if around.head < from && from < around.exit.word => around.depth,
            Some(_) => return Err("a jump cannot enter a loop".into()),
        };
        Ok(FlowAction::Jump { target: Position { word: to.word, loop_end: to.loop_ends_before }, depth })
    }
}
