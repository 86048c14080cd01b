//! The sizes of images. A program is checked before it is mapped, so they are symbols, with rules that give each its
//! numbers once the inputs are known.

use std::ops::Index;

use super::{Op, Program, ValueId};
use crate::diagnostic::Site;

/// The size of an image. Images that meet have the same id. Different ids may still come to the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SizeId(pub u32);

impl SizeId {
    /// `WIDTH` by `HEIGHT`.
    pub const MAIN: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
}

/// Where a size gets its numbers. Of the sizes that meet, the values carry the first in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SizeSource {
    Main,
    /// An index into [`Program::inputs`](super::Program::inputs).
    Input(usize),
    /// Scalar integers that depend only on constants and on other sizes.
    Formula {
        width: ValueId,
        height: ValueId,
    },
}

/// How [`Program::resolve_sizes`](super::Program::resolve_sizes) finds the sizes, and what it checks.
#[derive(Clone, Debug, Default)]
pub struct SizeRules {
    /// By [`SizeId`].
    pub(crate) origins: Vec<Origin>,
    /// The scalars that formulas and requirements use, each after those that it needs.
    pub(crate) steps: Vec<(ValueId, Op)>,
    /// In the program's order, so that the first to fail is the cause of the others.
    pub(crate) requirements: Vec<Requirement>,
}

#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: SizeSource,
    /// The name of the input, or of the built-in that made the image.
    pub name: String,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub(crate) enum Requirement {
    WithinLimits(SizeId),
    Equal { sizes: [SizeId; 2], subject: &'static str, site: Site },
    Holds { condition: ValueId, message: String, remedy: Option<String>, site: Site },
}

/// What the sizes must satisfy, for code that checks them when it runs.
#[derive(Clone, Copy, Debug)]
pub enum SizeCheck {
    WithinLimits(SizeId),
    Equal([SizeId; 2]),
    /// A bool among the [steps](Program::size_steps).
    Holds(ValueId),
}

impl Program {
    pub fn size_ids(&self) -> impl Iterator<Item = SizeId> + use<> {
        (0..self.size_rules.origins.len() as u32).map(SizeId)
    }

    /// The scalars that the formulas and the checks of sizes use, each after those that it needs.
    pub fn size_steps(&self) -> &[(ValueId, Op)] {
        &self.size_rules.steps
    }

    /// Each comes with one line that says what is wrong if it fails. The first to fail is the cause of the others.
    pub fn size_checks(&self) -> impl Iterator<Item = (SizeCheck, String)> {
        let at = |site: &Site, message: String| {
            let mistake = site.fault(message, None).locate(&self.sources);
            format!("{}: {}", mistake.place, mistake.message)
        };
        self.size_rules.requirements.iter().map(move |requirement| match *requirement {
            Requirement::WithinLimits(id) => {
                let Origin { source, name, site } = &self.size_rules.origins[id.index()];
                let flaw = "must have 1 to 65,535 pixels a side, and at most 2^30 in all";
                let message = match source {
                    SizeSource::Main => format!("WIDTH x HEIGHT {flaw}"),
                    SizeSource::Input(_) => format!("the input `{name}` {flaw}"),
                    SizeSource::Formula { .. } => at(site, format!("this image {flaw}")),
                };
                (SizeCheck::WithinLimits(id), message)
            }
            Requirement::Equal { sizes, subject, ref site } => {
                (SizeCheck::Equal(sizes), at(site, format!("{subject} differ in size")))
            }
            Requirement::Holds { condition, ref message, ref site, .. } => {
                (SizeCheck::Holds(condition), at(site, message.clone()))
            }
        })
    }
}

/// The width and height for each [`SizeId`] of a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sizes(pub(crate) Vec<[u32; 2]>);

impl Index<SizeId> for Sizes {
    type Output = [u32; 2];

    fn index(&self, id: SizeId) -> &[u32; 2] {
        &self.0[id.index()]
    }
}
