//! One loop nest: stages that are computed at each point of a domain, and sinks that consume them.
//!
//! ```text
//! nest over WIDTH x HEIGHT {
//!     v0 img: image<int> in 0..=255 = load b0
//!     v1: image<int> in 0..=255 = read v0[x + 1, y] border nearest halo [0..=1, 0..=0]
//!     v2 step: image<int> in -255..=255 = sub v1, v0
//!     store b1, v2
//!     v3: int in -255..=255 = reduce.max v2
//! }
//! ```
//!
//! A nest reads all that it needs before it writes anything, so it may store into a buffer that it loads. The order
//! of its points is not fixed: that is for a target to choose.

use std::sync::Arc;

use cranelift_entity::entity_impl;
use ir::{Affine, Axis, Border, Combine, Elem, Filter, Origin, Size, Tap, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::space::{PerAxis, Reach, Span};

/// An image, a table or a scalar in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Buffer(u32);
entity_impl!(Buffer, "b");

/// The points of a nest or a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Image(Size),
    /// So many elements, which the scalar unit works through.
    Table(u32),
    /// One value. No nest has this domain.
    Scalar,
}

#[derive(Clone, Debug)]
pub struct Nest {
    pub domain: Domain,
    /// Whether its stages are bit planes, on which one operation does the logic of many pixels.
    pub is_bitwise: bool,
    /// Each comes after the stages that it reads. Their values mean nothing outside the nest.
    pub stages: Vec<Stage>,
    /// Only the last may be other than a store.
    pub sinks: Vec<Sink>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub value: Value,
    pub expr: Expr,
    pub origin: Origin,
}

/// How a stage follows from earlier stages and from scalars.
#[derive(Clone, Debug)]
pub enum Expr {
    /// All of a buffer. It may have another domain than the nest, if it is only indexed, gathered or resampled.
    Load(Buffer),
    Coordinate(Axis),
    /// A scalar at every point, or a copy of a stage.
    Splat(Value),
    Elem(Elem, SmallVec<[Value; 3]>),
    /// The element of a loaded table at a clamped index.
    Lookup {
        table: Value,
        index: Value,
    },
    /// The elements of a loaded table from a scalar `start` on.
    Slice {
        table: Value,
        start: Value,
    },
    /// The source at the position that a map of the point gives.
    Read(Source, PerAxis<Index>),
    /// A loaded source of any size, at the positions that affine maps give. One map follows each axis of the nest.
    Resample(Source, PerAxis<Affine>),
    /// A filter over the source at constant offsets.
    Stencil(Source, Filter, Arc<[Tap]>),
    /// One result of a loop. The stages for its other results share the loop. If it is a recurrence, the nest does
    /// nothing but store those results.
    Loop(Arc<PixelLoop>),
}

/// A stage that is read away from the current point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub value: Value,
    pub border: Border,
    /// How far the whole program reads it under this border rule, so that one exchange of a halo serves all readers.
    /// There is none if this read can go anywhere.
    pub halo: Option<Reach>,
}

/// One coordinate of a read, as a function of the point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Index {
    /// The point's own coordinate plus a short constant, in a source of the nest's size.
    Shifted(i32),
    /// Clamped into the source.
    Affine(Affine),
    /// The point's own coordinate plus a scalar, which lies in the span.
    Displaced(Value, Span),
    /// The point's own coordinate plus any scalar, in a loaded source of the nest's size. Both axes have this form.
    Moved(Value),
    /// A stage, which lies within the span of the point's own coordinate.
    Near(Value, Span),
    /// A stage or a scalar, clamped into the source.
    Computed(Value),
    Shuffled(Arc<Shuffle>),
    /// A stage of f32 that goes from 0 to 1 across the source, as in [`ir::Op::Sample`]. Both axes have this form.
    Sampled(Value),
}

/// A row that is cut into runs of one length, a power of two, which are all reordered alike.
#[derive(Debug, PartialEq, Eq)]
pub struct Shuffle {
    /// From where in its run each pixel comes.
    pub order: Vec<u8>,
    /// The same for the incomplete run at the end of the row.
    pub last: Vec<u8>,
}

/// A loop whose state can stay in registers: no pixel depends on another, or in a recurrence only on the one before.
///
/// It has element-wise operations, look-ups, scalar branches and other such loops. The one reduction in a per-pixel
/// loop is its test, which may ask any set of pixels, since a pixel that has left changes no more.
#[derive(Debug)]
pub struct PixelLoop {
    pub body: ir::Loop,
    /// The stages and scalars that it reads, in ascending order.
    pub inputs: Vec<Value>,
    /// An input outside which the first values will do as its results.
    pub gate: Option<Value>,
}

#[derive(Clone, Debug)]
pub enum Sink {
    /// Converts the value to the buffer's layout, if that is another than the nest's.
    Store { buffer: Buffer, value: Value },
    /// Combines all the points into the scalar `result`. The sum of a bit plane counts its set pixels.
    Reduce { combine: Combine, value: Value, result: Value },
    /// Hands stages to a routine of the target, which fills a buffer, gives a scalar, or does both.
    Call { routine: Routine, operands: SmallVec<[Value; 2]>, buffer: Option<Buffer>, result: Option<Value> },
}

/// Work in which any point may depend on any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    /// An inclusive scan, perhaps followed by a second one along the other axis.
    Scan(Combine, Direction, Option<Direction>),
    /// A forward scan of which only the last column or row is read. The rest of its buffer may stay undefined.
    Totals(Combine, Axis),
    /// Its operands are the bins and perhaps the weights. It adds integers, or takes the greatest of some that are not
    /// negative. Either way a bin starts from 0.
    Histogram(Combine),
    /// The same into an image. Its operands are the values, and an `x` and a `y` that lie inside that image.
    Scatter(Combine),
    /// Its operands are the seeds and the allowed pixels. It can give the area as its scalar.
    Grow { diagonal: bool },
    /// It can give the highest label as its scalar.
    Label { diagonal: bool },
    /// A table of an image's first pixels in reading order, or an image that starts with a table.
    Reshape,
    /// One pixel, at scalar coordinates that are clamped into the image.
    Pixel(PerAxis<Value>),
    /// A copy that is shifted by any scalar offsets.
    Shift(PerAxis<Value>, Border),
    /// The sum of integers, the minimum or the maximum, over all these offsets. With one offset it is a shift.
    Rectangle(Combine, Reach, Border),
}

/// The way that a scan or a fill travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Direction {
    pub axis: Axis,
    pub backward: bool,
}

impl Domain {
    pub fn of(ty: &Type) -> Self {
        let scalar = if ty.is_single() { Self::Scalar } else { Self::Table(ty.elements() as u32) };
        ty.size().map_or(scalar, Self::Image)
    }
}

impl Nest {
    /// The recurrence whose results it stores, if it has one.
    pub fn recurrence(&self) -> Option<&Arc<PixelLoop>> {
        self.stages.iter().find_map(|stage| match &stage.expr {
            Expr::Loop(looped) if looped.body.is_recurrence() => Some(looped),
            _ => None,
        })
    }

    pub fn stores(&self) -> impl Iterator<Item = (Buffer, Value)> {
        self.sinks.iter().filter_map(|sink| match *sink {
            Sink::Store { buffer, value } => Some((buffer, value)),
            _ => None,
        })
    }

    pub fn loads(&self) -> impl Iterator<Item = Buffer> {
        self.stages.iter().filter_map(|stage| match stage.expr {
            Expr::Load(buffer) => Some(buffer),
            _ => None,
        })
    }
}

impl Expr {
    /// Every stage and scalar that it reads.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        let read = |source: &Source| [source.value].into_iter().chain(source.border.constant());
        match self {
            Self::Load(_) | Self::Coordinate(_) => smallvec![],
            Self::Splat(source) => smallvec![*source],
            Self::Elem(_, operands) => operands[..].into(),
            Self::Lookup { table, index } | Self::Slice { table, start: index } => smallvec![*table, *index],
            Self::Read(source, at) => read(source).chain(at.x.value()).chain(at.y.value()).collect(),
            Self::Resample(source, _) | Self::Stencil(source, ..) => read(source).collect(),
            Self::Loop(looped) => looped.inputs[..].into(),
        }
    }

    /// About how many operations it takes for each point, given its operands.
    pub fn operations(&self) -> u32 {
        match self {
            Self::Load(_) | Self::Splat(_) | Self::Coordinate(_) => 0,
            // The divider is not pipelined, and the lanes of a look-up take turns at the memory.
            Self::Elem(Elem::Div | Elem::Rem | Elem::Sqrt, _) | Self::Lookup { .. } => 8,
            Self::Elem(..) | Self::Slice { .. } => 1,
            Self::Stencil(_, _, taps) => taps.len().max(2) as u32,
            // Each lane of a gather can miss the cache, or come from another block.
            Self::Read(..) if self.gathered().is_some() => 32,
            Self::Resample(..) => 4,
            Self::Read(..) => 2,
            Self::Loop(_) => u32::MAX,
        }
    }

    /// What it reads within a bounded distance of its own point, and at which offsets.
    pub fn neighbours(&self) -> Option<(Source, Reach)> {
        match self {
            Self::Stencil(source, _, taps) => Some((*source, Reach::of_taps(taps))),
            Self::Read(source, at) => Some((*source, Reach::new(at.x.span()?, at.y.span()?))),
            _ => None,
        }
    }

    /// The source of a read that can go anywhere.
    pub fn gathered(&self) -> Option<Value> {
        let Self::Read(source, at) = self else { return None };
        (self.neighbours().is_none() && !matches!(at.x, Index::Shuffled(_) | Index::Moved(_)))
            .then_some(source.value)
    }

    /// The source of a resampling, or of a shift that can go far.
    pub fn mapped(&self) -> Option<Value> {
        match self {
            Self::Resample(source, _) | Self::Read(source, PerAxis { x: Index::Moved(_), .. }) => {
                Some(source.value)
            }
            _ => None,
        }
    }

    /// The source of any read that no halo can serve. It may have any size.
    pub fn distant(&self) -> Option<Value> {
        self.mapped().or_else(|| self.gathered())
    }
}

impl Index {
    /// How far it lies from the point's own coordinate, if that is bounded.
    pub fn span(&self) -> Option<Span> {
        match *self {
            Self::Shifted(offset) => Some(Span::at(offset)),
            Self::Displaced(_, span) | Self::Near(_, span) => Some(span),
            _ => None,
        }
    }

    fn value(&self) -> Option<Value> {
        match *self {
            Self::Displaced(value, _)
            | Self::Moved(value)
            | Self::Near(value, _)
            | Self::Computed(value)
            | Self::Sampled(value) => Some(value),
            Self::Shifted(_) | Self::Affine(_) | Self::Shuffled(_) => None,
        }
    }
}

impl PixelLoop {
    /// The loop may not hold operations that have no operands: those are its inputs.
    pub fn new(body: ir::Loop, gate: Option<Value>) -> Self {
        let mut inputs = body.inputs();
        inputs.extend(gate.filter(|gate| !inputs.contains(gate)));
        inputs.sort_unstable();
        Self { body, inputs, gate }
    }
}

impl Sink {
    /// The stages that it consumes.
    pub fn values(&self) -> &[Value] {
        match self {
            Self::Store { value, .. } | Self::Reduce { value, .. } => std::slice::from_ref(value),
            Self::Call { operands, .. } => operands,
        }
    }

    pub fn buffer(&self) -> Option<Buffer> {
        match *self {
            Self::Store { buffer, .. } => Some(buffer),
            Self::Reduce { .. } => None,
            Self::Call { buffer, .. } => buffer,
        }
    }

    /// The scalar that it defines.
    pub fn result(&self) -> Option<Value> {
        match *self {
            Self::Store { .. } => None,
            Self::Reduce { result, .. } => Some(result),
            Self::Call { result, .. } => result,
        }
    }
}

impl Routine {
    /// The scalars that it reads.
    pub fn scalars(self) -> SmallVec<[Value; 3]> {
        match self {
            Self::Pixel(at) => smallvec![at.x, at.y],
            Self::Shift(by, border) => [by.x, by.y].into_iter().chain(border.constant()).collect(),
            Self::Rectangle(.., border) => border.constant().into_iter().collect(),
            _ => smallvec![],
        }
    }

    /// The reduction of its result that it may find on the way.
    pub fn by_product(self) -> Option<Combine> {
        match self {
            Self::Grow { .. } => Some(Combine::Sum),
            Self::Label { .. } => Some(Combine::Max),
            _ => None,
        }
    }
}
