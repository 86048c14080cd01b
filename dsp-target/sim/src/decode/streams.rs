//! Finds the words between `fork` and `join` that each unit follows on its own.

use machine::assembly::{AssemblyError, Listing};

use super::Checked;
use crate::isa::Unit;

/// The words that one unit follows while the units are loosely coupled.
#[derive(Clone, Copy, PartialEq, Eq)]
struct StreamId {
    unit: Unit,
    /// The word that holds its `fork`.
    fork: usize,
}

pub struct Streams {
    /// For each word, and for the end of the program. A `join` belongs to the stream that it ends.
    of_word: Vec<Option<StreamId>>,
}

impl Streams {
    pub fn find(listing: &Listing) -> Result<Streams, AssemblyError> {
        let error = |origin, message: &str| AssemblyError::new(&listing.file, origin, message);
        let mut of_word = Vec::with_capacity(listing.words.len() + 1);
        let mut current: Option<StreamId> = None;
        for (index, word) in listing.words.iter().enumerate() {
            of_word.push(current);
            let mut operations = word.operations.iter();
            let Some(switch) = operations.find(|operation| matches!(&*operation.mnemonic, "fork" | "join"))
            else {
                continue;
            };
            if word.operations.len() > 1 || switch.guard.is_some() {
                let message = format!("`{}` stands alone in its word, without a guard", switch.mnemonic);
                return Err(error(switch.origin, &message));
            }
            current = match (switch.mnemonic == "fork", current) {
                (true, None) => Some(StreamId { unit: Unit::Scalar, fork: index }),
                (true, Some(_)) => return Err(error(switch.origin, "the units are loosely coupled already")),
                (false, None) => return Err(error(switch.origin, "`join` has no `fork`")),
                (false, Some(StreamId { unit: Unit::Scalar, fork })) => {
                    Some(StreamId { unit: Unit::Vector, fork })
                }
                (false, Some(_)) => None,
            };
        }
        if let Some(StreamId { fork, .. }) = current {
            let message = "`fork` needs two `join`s: one after the SU's stream, and one after the VU's";
            return Err(error(listing.words[fork].operations[0].origin, message));
        }
        of_word.push(None);
        Ok(Streams { of_word })
    }

    /// The unit that runs a word alone, if it is not run by both.
    pub fn unit(&self, word: usize) -> Option<Unit> {
        self.of_word[word].map(|stream| stream.unit)
    }

    /// The `fork` of the stream that a word is in.
    pub fn fork(&self, word: usize) -> Option<usize> {
        self.of_word[word].map(|stream| stream.fork)
    }

    /// The first word of the VU's stream.
    pub fn vector_stream(&self, fork: usize) -> usize {
        (fork..).find(|&word| self.unit(word) == Some(Unit::Vector)).expect("every `fork` has both streams")
    }

    pub fn check_same(&self, from: usize, to: usize) -> Checked<()> {
        match self.of_word[from] == self.of_word[to] {
            true => Ok(()),
            false => Err("no jump or loop may cross the start or end of a unit's stream".into()),
        }
    }
}
