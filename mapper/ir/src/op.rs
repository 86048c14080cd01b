//! The operations of the image IR.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Axis, Border, Combine, Elem, Layer, Literal, Range, Side, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    Linear,
    Min,
    Max,
    Median,
}

/// One non-zero entry of a template. Only a linear filter uses the weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tap {
    pub dx: i32,
    pub dy: i32,
    pub weight: Literal,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A scalar; an array's elements are in reading order.
    Const(Arc<[Literal]>),
    /// The input with this index, whole or one element of each pixel.
    Input {
        index: usize,
        element: Option<u32>,
    },
    Param {
        index: usize,
    },
    /// A width or a height that is only known at run time.
    Side(Side),
    /// Each pixel's column or row, in an image of the result's size.
    Coordinate(Axis),
    /// Scalars spread to images and single elements to arrays.
    Elem(Elem, SmallVec<[Value; 3]>),
    /// The operand, spread to the result's type.
    Splat(Value),
    /// An array of items of one shape.
    Array(Vec<Value>),
    /// An item of an array. The index is clamped, and may be an image.
    Index {
        array: Value,
        index: Value,
    },
    /// The array with one item replaced, or unchanged if the scalar index is out of range.
    Insert {
        array: Value,
        index: Value,
        item: Value,
    },
    /// As many elements as the result has, from a scalar `start` that keeps them inside a flat table.
    Slice {
        table: Value,
        start: Value,
    },
    /// The elements of an array or an image in reading order, as many as the result has. Where a table becomes an
    /// image, the pixels past its end are undefined.
    Reshape(Value),
    /// The items of an array at constant positions.
    Swizzle {
        array: Value,
        items: Arc<[u32]>,
    },
    /// A matrix product, added in index order. A vector is a row on the left and a column on the right, so
    /// that two vectors give their dot product.
    Matmul {
        left: Value,
        right: Value,
    },
    Transpose(Value),
    /// `source@(dx, dy)`, with scalar offsets.
    Shift {
        source: Value,
        dx: Value,
        dy: Value,
        border: Border,
    },
    /// Taps are in reading order. Those of an f32 sum are added in [`sum_order`](crate::taps::sum_order).
    Template {
        filter: Filter,
        source: Value,
        taps: Arc<[Tap]>,
        border: Border,
    },
    /// The pixel at some coordinates: a scalar if both are scalars, else a gather of their size.
    At {
        source: Value,
        x: Value,
        y: Value,
        border: Border,
    },
    /// An image of bytes, scaled to 0..=1, filtered bilinearly and clamped to its edge. `u` and `v` are images of f32,
    /// which go from 0 to 1 across it. Only a machine with [`Costs::approximates`](crate::Costs::approximates) is given it.
    Sample {
        source: Value,
        u: Value,
        v: Value,
    },
    /// Over an image's pixels, or a one-dimensional scalar array's elements.
    Reduce {
        combine: Combine,
        source: Value,
    },
    /// Inclusive, toward higher coordinates unless `backward`. A table is scanned along `Axis::X`.
    Scan {
        combine: Combine,
        source: Value,
        axis: Axis,
        backward: bool,
    },
    /// An image of the result's size. Each pixel combines the values that are sent to it, or is 0 if none is.
    Scatter {
        combine: Combine,
        value: Value,
        x: Value,
        y: Value,
    },
    /// The same into a scalar array. Without weights it counts.
    Histogram {
        combine: Combine,
        source: Value,
        bins: u32,
        weight: Option<Value>,
    },
    Grow {
        seed: Value,
        allowed: Value,
        diagonal: bool,
    },
    Label {
        mask: Value,
        diagonal: bool,
    },
    /// An image of all the layer's results, which only `Channel` reads. It is made for targets that have layers.
    Layer {
        layer: Arc<Layer>,
        operands: Vec<Value>,
    },
    /// One result of a layer, which lies in `range`.
    Channel {
        layer: Value,
        channel: u32,
        range: Range,
    },
}

impl Tap {
    /// A tap of weight 1.
    pub fn unit(dx: i32, dy: i32) -> Self {
        Self { dx, dy, weight: Literal::Int(1) }
    }

    pub fn offset(self, axis: Axis) -> i32 {
        if axis == Axis::X { self.dx } else { self.dy }
    }
}

impl Op {
    /// Whether each pixel of the result depends only on the same pixel of the operands.
    pub fn is_pointwise(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Elem(..)
                | Splat(_)
                | Array(_)
                | Index { .. }
                | Insert { .. }
                | Swizzle { .. }
                | Matmul { .. }
                | Transpose(_)
        )
    }

    /// Every value that the operation reads, a constant border included.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        let mut operands = SmallVec::new();
        match self {
            Self::Const(_) => {}
            Self::Elem(_, values) => operands.extend_from_slice(values),
            Self::Array(values) | Self::Layer { operands: values, .. } => operands.extend_from_slice(values),
            _ => self.clone().map_operands(|value| {
                operands.push(value);
                value
            }),
        }
        operands
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        let mut visit = |value: &mut Value| *value = map(*value);
        match self {
            Self::Const(_)
            | Self::Input { .. }
            | Self::Param { .. }
            | Self::Side(_)
            | Self::Coordinate(_) => {}
            Self::Elem(_, values) => values.iter_mut().for_each(visit),
            Self::Array(values) | Self::Layer { operands: values, .. } => values.iter_mut().for_each(visit),
            Self::Splat(source)
            | Self::Transpose(source)
            | Self::Reshape(source)
            | Self::Swizzle { array: source, .. }
            | Self::Reduce { source, .. }
            | Self::Scan { source, .. }
            | Self::Channel { layer: source, .. }
            | Self::Label { mask: source, .. } => visit(source),
            Self::Index { array: a, index: b }
            | Self::Matmul { left: a, right: b }
            | Self::Slice { table: a, start: b }
            | Self::Grow { seed: a, allowed: b, .. } => [a, b].into_iter().for_each(visit),
            Self::Insert { array: a, index: b, item: c }
            | Self::Sample { source: a, u: b, v: c }
            | Self::Scatter { value: a, x: b, y: c, .. } => {
                [a, b, c].into_iter().for_each(visit);
            }
            Self::Shift { source, dx: x, dy: y, border } | Self::At { source, x, y, border } => {
                [source, x, y].into_iter().chain(border.constant_mut()).for_each(visit);
            }
            Self::Template { source, border, .. } => {
                [source].into_iter().chain(border.constant_mut()).for_each(visit)
            }
            Self::Histogram { source, weight, .. } => [source].into_iter().chain(weight).for_each(visit),
        }
    }
}
