//! Layers: many sums of the same neighbours and channels, each with its own weights from one table.
//!
//! ```text
//! out[o] = after(Σ weights[term.weight + o * step] * before(in[term.input])@(term.dx, term.dy))
//! ```

use smallvec::SmallVec;

use crate::{Border, Elem, Range};

/// Its operands are the sources, the table of weights, and then its *parameters*. A parameter is a scalar, or a table
/// with an element for each source or for each result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layer {
    /// Each group of results reads its own sources. A depthwise layer has a group for each channel.
    pub groups: u32,
    /// The sources and the results of one group.
    pub inputs: u32,
    pub outputs: u32,
    /// Those of the first result, in the order in which they are added.
    pub terms: Vec<Product>,
    /// How far the weights lie from those of the result before, and from those of the group before.
    pub output_step: i32,
    pub group_step: i32,
    /// How the terms are bracketed, outermost first. A sum of integers has one level.
    pub levels: Vec<Level>,
    /// A constant is a parameter, and does not go through `before`.
    pub border: Border<u32>,
    pub before: Formula,
    pub after: Formula,
    /// The range of what the weights multiply.
    pub factors: Range,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub input: u32,
    pub dx: i32,
    pub dy: i32,
    pub weight: i32,
}

/// A sum from left to right of `count` terms, or of as many sums of the next level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Level {
    pub count: u32,
    /// The parameter that the first is added to.
    pub start: Option<u32>,
}

/// Element-wise steps that every channel goes through. The last gives the result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Formula(pub Vec<(Elem, SmallVec<[Operand; 3]>)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The channel after so many steps.
    After(u32),
    Parameter(u32),
}

impl Layer {
    pub fn sources(&self) -> usize {
        (self.groups * self.inputs) as usize
    }

    pub fn results(&self) -> usize {
        (self.groups * self.outputs) as usize
    }
}
