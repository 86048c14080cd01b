//! Counted loops: pairs each `loop` with its `endloop`, checks that no jump enters one, and follows them in a run.

use super::{AssemblyError, JumpTarget, Listing};

/// A point in the program: the next word, and the next `endloop`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub word: usize,
    pub loop_end: usize,
}

#[derive(Clone, Copy)]
struct Loop {
    /// The word that holds the `loop`.
    head: usize,
    /// Just after the `endloop`.
    exit: Position,
    /// Counts the loop itself.
    depth: usize,
}

/// The counted loops of a listing.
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

    /// How many loops lie around a word.
    pub fn depth(&self, word: usize) -> usize {
        self.around_word[word].map_or(0, |index| self.loops[index].depth)
    }

    /// Where a jump lands, and how many loops lie around that place.
    pub fn jump(&self, from: usize, to: JumpTarget) -> Result<(Position, usize), String> {
        let about_to_end = self.closed_by.get(to.loop_ends_before).copied();
        let about_to_end = about_to_end.filter(|&index| self.loops[index].exit.word == to.word);
        let depth = match about_to_end.or(self.around_word[to.word]).map(|index| self.loops[index]) {
            None => 0,
            Some(around) if around.head < from && from < around.exit.word => around.depth,
            Some(_) => return Err("a jump cannot enter a loop".into()),
        };
        Ok((Position { word: to.word, loop_end: to.loop_ends_before }, depth))
    }
}

/// The loops that a running stream of words is in: where each one's body starts, and how often it has yet to run again.
#[derive(Default)]
pub struct OpenLoops(Vec<(Position, u32)>);

impl OpenLoops {
    #[inline]
    pub fn enter(&mut self, body: Position, iterations: u32) {
        self.0.push((body, iterations - 1));
    }

    /// Leaves all but the outermost `depth`, as a jump does.
    #[inline]
    pub fn keep(&mut self, depth: usize) {
        self.0.truncate(depth);
    }

    /// Follows the `endloop`s, if any, that stand at `position`. `ends` has the word after each of the listing's.
    #[inline(always)]
    pub fn pass_ends(&mut self, mut position: Position, ends: &[usize]) -> Position {
        while ends.get(position.loop_end) == Some(&position.word) {
            let (body, iterations_left) = self.0.last_mut().expect("no jump enters a loop");
            if *iterations_left > 0 {
                *iterations_left -= 1;
                return *body;
            }
            self.0.pop();
            position.loop_end += 1;
        }
        position
    }
}
