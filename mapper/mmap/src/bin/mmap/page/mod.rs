//! `--report`: one page that needs no network. `docs/reports.md` says what it shows.
//!
//! A page is the files in `assets` and one JSON object, from which their script builds everything. Users' text is
//! only ever in that object, and from there it only ever becomes text nodes.

mod code;
mod figures;
mod gallery;
mod machine;
mod picture;
mod run;
mod values;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

pub use self::figures::{figure, grouped};
pub use self::run::{Comparison, RunPage, Side};
use crate::failure::Failure;
use crate::files::NewFile;

const STYLE: &str = include_str!("assets/page.css");
const SCRIPT: &str = concat!(
    include_str!("assets/elements.js"),
    include_str!("assets/picture.js"),
    include_str!("assets/verdict.js"),
    include_str!("assets/viewer.js"),
    include_str!("assets/values.js"),
    include_str!("assets/code.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/players.js"),
    include_str!("assets/comparison.js"),
    include_str!("assets/sweep.js"),
    include_str!("assets/main.js"),
);

/// The page of `program` that shows `data`, an object.
pub fn file(path: &Path, program: &Path, mut data: Value) -> Result<NewFile, Failure> {
    data["title"] = program.to_string_lossy().into();
    data["version"] = env!("CARGO_PKG_VERSION").into();
    let page =
        format!(include_str!("assets/page.html"), style = STYLE, data = embedded(&data), script = SCRIPT);
    NewFile::of(path, page.as_bytes())
}

/// JSON with no `<`, so that nothing in it can end its element or open a comment.
fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// Of `count` items, those that fit in so many bytes of the page, by index. Those of the greatest weight come first.
fn heaviest(
    count: usize,
    mut bytes: usize,
    weight: impl Fn(usize) -> u64,
    item: impl Fn(usize) -> Value,
) -> BTreeMap<usize, Value> {
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&index| Reverse(weight(index)));
    let fitting = order.into_iter().map_while(|index| {
        let item = item(index);
        bytes = bytes.checked_sub(embedded(&item).len())?;
        Some((index, item))
    });
    fitting.collect()
}
