//! The source with its cycles and the mapper's notes, and the words or the listing that it became.

use std::collections::{BTreeMap, HashMap};

use mmap_compiler::inspection::{Cost, Inspector, Place, Profile};
use mmap_compiler::{Executable, SourceLine};
use serde_json::{Value, json};

use super::heaviest;
use crate::inspect::Sources;
use crate::report;
use crate::report::tidy;

/// For all the runs of a page together.
const SOURCE_BYTES: usize = 400_000;
const WORD_BYTES: usize = 800_000;
const MOST_REMARKS: usize = 16;

/// The lines of all files that matter, numbered in one sequence from 0.
pub struct Lines<'a> {
    /// Each line's file, its number there and its text.
    all: Vec<(&'a str, usize, &'a str)>,
    starts: HashMap<&'a str, (usize, usize)>,
}

impl<'a> Lines<'a> {
    /// The main file, and those that have cycles or remarks.
    pub fn new(sources: &Sources<'a>, executable: &Executable, profile: Option<&Profile>) -> Lines<'a> {
        let matters = |name: &str| {
            let costly = profile.into_iter().flat_map(|profile| &profile.lines).map(|(place, _)| &place.file);
            costly.chain(executable.notes().iter().map(|note| &note.line.file)).any(|file| **file == *name)
        };
        let mut found = Lines { all: Vec::new(), starts: HashMap::new() };
        for (_, (name, lines)) in
            sources.files.iter().enumerate().filter(|(index, (name, _))| *index == 0 || matters(name))
        {
            found.starts.insert(name, (found.all.len(), lines.len()));
            found.all.extend(lines.iter().enumerate().map(|(index, &text)| (*name, index + 1, text)));
        }
        found
    }

    pub fn id(&self, place: &Place) -> Option<usize> {
        self.id_in(&place.file, place.line)
    }

    fn id_in(&self, file: &str, line: usize) -> Option<usize> {
        let &(start, count) = self.starts.get(file)?;
        (1..=count).contains(&line).then(|| start + line - 1)
    }

    /// If not all fit in one of so many `shares` of the page, the most costly.
    pub fn json(&self, executable: &Executable, profile: Option<&Profile>, shares: usize) -> Value {
        let costs = profile.into_iter().flat_map(|profile| &profile.lines);
        let costs: HashMap<usize, Cost> =
            costs.filter_map(|(place, cost)| Some((self.id(place)?, *cost))).collect();
        let remarks = report::remarks(executable).into_iter();
        let remarks: HashMap<usize, Vec<String>> = remarks
            .filter_map(|(SourceLine { file, number, .. }, remarks)| {
                Some((self.id_in(file, *number)?, remarks))
            })
            .collect();
        let cost = |id| costs.get(&id).copied().unwrap_or_default();
        let line = |id: usize| {
            let ((file, number, text), Cost { cycles, stall_cycles }) = (self.all[id], cost(id));
            let remarks =
                remarks.get(&id).into_iter().flatten().take(MOST_REMARKS).map(|remark| tidy(remark));
            json!([
                id,
                self.starts[file].0,
                number,
                tidy(text),
                cycles,
                stall_cycles,
                remarks.collect::<Value>()
            ])
        };
        let kept = heaviest(self.all.len(), SOURCE_BYTES / shares, |id| cost(id).cycles, line);
        let files: BTreeMap<_, _> =
            self.starts.iter().map(|(name, (start, _))| (start.to_string(), tidy(name))).collect();
        json!({"files": files, "omitted": self.all.len() - kept.len(), "lines": kept.into_values().collect::<Value>()})
    }
}

/// The words, or the most costly, with their operations by slot.
pub fn words(
    inspector: &Inspector,
    profile: &Profile,
    slots: &[&str],
    lines: &Lines,
    shares: usize,
) -> Value {
    let word = |index: usize| {
        let operations = inspector.words[index].iter().map(|operation| {
            let (slot, line) =
                (slots.iter().position(|slot| *slot == operation.slot), operation.place.as_ref());
            json!([slot, line.and_then(|place| lines.id(place)), operation.text])
        });
        let (issues, Cost { cycles, stall_cycles }) = profile.words[index];
        json!([index, issues, cycles, stall_cycles, operations.collect::<Value>()])
    };
    let count = inspector.words.len();
    let kept = heaviest(count, WORD_BYTES / shares, |index| profile.words[index].1.cycles, word);
    json!({"slots": slots, "omitted": count - kept.len(), "words": kept.into_values().collect::<Value>()})
}

/// The start of a listing that is only for reading.
pub fn listing(text: &str) -> Value {
    let lines: Vec<&str> = text.lines().collect();
    let kept = heaviest(lines.len(), WORD_BYTES, |_| 0, |index| tidy(lines[index]).into());
    json!({"omitted": lines.len() - kept.len(), "lines": kept.into_values().collect::<Value>()})
}
