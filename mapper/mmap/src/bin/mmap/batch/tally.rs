//! Reports each file of a batch as it ends, and the whole batch at last.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::console;
use crate::failure::Failure;
use crate::outcome::Outcome;
use crate::progress::Bar;

/// What became of one file.
pub struct Finished {
    pub lines: Vec<String>,
    pub json: Map<String, Value>,
    pub mismatches: Vec<String>,
}

pub struct Tally {
    as_json: bool,
    bar: Bar,
    total: usize,
    done: usize,
    failed: usize,
    differing: usize,
    gravest: Option<Failure>,
}

impl Tally {
    pub fn new(as_json: bool, total: usize) -> Tally {
        Tally { as_json, bar: Bar::new(), total, done: 0, failed: 0, differing: 0, gravest: None }
    }

    pub fn is_clean(&self) -> bool {
        self.failed + self.differing == 0
    }

    pub fn add(&mut self, path: &Path, result: Result<Finished, Failure>) -> Result<(), Failure> {
        let (name, mut object) =
            (path.display(), Map::from_iter([("file".into(), json!(path.to_string_lossy()))]));
        let (stdout, stderr) = match result {
            Ok(Finished { lines, json, mismatches }) => {
                object.extend(json);
                self.differing += usize::from(!mismatches.is_empty());
                (
                    lines.iter().map(|line| format!("{name}: {line}\n")).collect(),
                    mismatches.iter().map(|text| format!("mismatch: {name}: {text}\n")).collect(),
                )
            }
            Err(failure) => {
                object.extend(failure.json_item());
                self.failed += 1;
                let stderr = format!("error: {name}: {}\n", failure.cause());
                self.gravest = self.gravest.take().into_iter().chain([failure]).max_by_key(Failure::status);
                (String::new(), stderr)
            }
        };
        self.done += 1;
        self.bar.show("files", self.done, self.total);
        self.bar.aside(|| {
            console::eprint(stderr);
            if self.as_json { console::print_json_item("files", object) } else { console::print(&stdout) }
        })
    }

    /// `consequence` is what a file that failed or differed has cost the others.
    pub fn close(self, mappings: usize, consequence: &str) -> Result<Outcome, Failure> {
        let Tally { as_json, total, done, failed, differing, gravest, bar } = self;
        drop(bar);
        if !as_json {
            console::print(&format!(
                "{} of {total} files done; sizes mapped: {mappings}\n",
                done - failed - differing
            ))?;
        }
        if let Some(failure) = gravest {
            let failure = failure.reworded(format!("{failed} of {total} files failed{consequence}"));
            return Err(failure.with("failed", failed).with("mappings", mappings));
        }
        let mismatches = (differing > 0)
            .then(|| format!("the outputs differ for {differing} of {total} files{consequence}"));
        let json = as_json
            .then(|| Map::from_iter([("failed".into(), json!(0)), ("mappings".into(), json!(mappings))]));
        Ok(Outcome { json, mismatches: mismatches.into_iter().collect(), ..Outcome::default() })
    }
}
