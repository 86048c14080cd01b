//! A planned program: buffers, and nests and scalar steps in structured control flow.
//!
//! Scalars are SSA values. Whatever passes from one nest to another, out of a branch or round a loop is in a buffer.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::{Elem, Kind, Literal, Module, Note, Origin, Range, Side, Storage, Type, Value, ValueInfo};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::nest::{Buffer, Domain, Nest, Source};
use crate::samples::Samples;
use crate::space::{Point, Reach};

#[derive(Clone, Debug)]
pub struct Program {
    /// The ports, the source lines, and the types and names of the values. Its body is empty.
    pub module: Module,
    pub ranges: SecondaryMap<Value, Range>,
    /// No step defines these.
    pub constants: SecondaryMap<Value, Option<Literal>>,
    pub buffers: PrimaryMap<Buffer, BufferInfo>,
    pub body: Vec<Step>,
    pub notes: Vec<Note>,
    /// Of the images that are indices. The text leaves them out.
    pub samples: FxHashMap<Value, Samples>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferInfo {
    pub domain: Domain,
    pub storage: Storage,
    /// Holds all that is ever stored in it.
    pub range: Range,
    pub layout: Layout,
    pub home: Home,
    /// Whether more than one step may write it, or one step may change it.
    pub is_variable: bool,
    /// The room around it that would let neighbours be read where it lies.
    pub margins: Option<Margins>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Row by row.
    Planar,
    /// One of the elements of each pixel, which lie side by side.
    Interleaved { channel: u32, channels: u32 },
    /// One bit for each pixel.
    Bits,
    /// Where each pixel can read an element of its own choice.
    Indexed,
}

/// A port has its position among the module's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Input(usize),
    Param(usize),
    Output(usize),
    /// Filled before the run and read after it. It counts the channels of all states, in order.
    State(usize),
    Temporary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Margins {
    pub reach: Reach,
    /// Whether they come from the opposite edge, which a part of the image does not have at hand.
    pub wraps: bool,
}

#[derive(Clone, Debug)]
pub enum Step {
    Scalar(ScalarStep, Origin),
    Nest(Nest),
    Layer(LayerStep),
    /// Fills the halo of a buffer ahead of a loop that reads it at run-time offsets. The source's value has only the
    /// type and the range of the buffer's contents.
    Halo(Buffer, Source, Origin),
    If {
        condition: Value,
        then: Vec<Step>,
        otherwise: Vec<Step>,
        origin: Origin,
    },
    Loop(Loop),
    /// Leaves the innermost loop if the scalar holds.
    Break(Value, Origin),
    /// Nothing reads these buffers until they are written again.
    Release(Vec<Buffer>),
}

/// Computes all the results of a layer.
#[derive(Clone, Debug)]
pub struct LayerStep {
    pub layer: Arc<ir::Layer>,
    pub sources: Vec<Buffer>,
    pub weights: Buffer,
    pub parameters: Vec<Parameter>,
    /// Temporaries with one storage, or all the channels of an output in their order.
    pub results: Vec<Buffer>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Shared(Value),
    /// A table with an element for each channel.
    Each(Buffer),
}

/// Work on single values, and on the elements of tables one at a time.
#[derive(Clone, Debug)]
pub enum ScalarStep {
    Elem {
        dest: Value,
        elem: Elem,
        operands: SmallVec<[Value; 3]>,
    },
    /// A width or a height that is only known at run time.
    Side {
        dest: Value,
        side: Side,
    },
    /// Reads a scalar buffer.
    Get {
        dest: Value,
        buffer: Buffer,
    },
    Set {
        buffer: Buffer,
        value: Value,
    },
    /// Reads a table at a clamped index.
    Extract {
        dest: Value,
        buffer: Buffer,
        index: Value,
    },
    /// Changes a table in place, unless the index is out of range.
    Insert {
        buffer: Buffer,
        index: Value,
        item: Value,
    },
    /// Fills a table.
    List {
        buffer: Buffer,
        items: Vec<Value>,
    },
    Data {
        buffer: Buffer,
        elements: Arc<[Literal]>,
    },
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// Without one, only a `Break` ends it.
    pub counter: Option<Counter>,
    /// The buffers that each iteration hands to the next.
    pub carried: Vec<Buffer>,
    /// Runs once, and gives them their first values. A target that tiles the iterations may read those where they lie.
    pub entry: Vec<Step>,
    pub body: Vec<Step>,
    pub origin: Origin,
}

/// `index` runs over `start..end`.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub index: Value,
    pub start: Value,
    pub end: Value,
    /// The count if the parameters have their defaults, where they decide it.
    pub likely: Option<i64>,
}

impl Program {
    pub fn add_value(&mut self, ty: Type, range: Range) -> Value {
        let value = self.module.values.push(ValueInfo { ty, name: None });
        self.ranges[value] = range;
        value
    }

    pub fn add_constant(&mut self, literal: Literal) -> Value {
        let value = self.add_value(Type::scalar(literal.kind()), Range::of_literal(literal));
        self.constants[value] = Some(literal);
        value
    }

    pub fn kind(&self, value: Value) -> Kind {
        self.module.values[value].ty.kind
    }

    /// The narrowest storage for a value.
    pub fn storage(&self, value: Value) -> Storage {
        Storage::holding(self.kind(value), self.ranges[value])
    }

    /// Whether a value is a single scalar, and so no stage.
    pub fn is_scalar(&self, value: Value) -> bool {
        self.module.values[value].ty.is_single()
    }

    /// The width and the height of a domain, for a target that knows the size when it maps.
    pub fn extent(&self, domain: Domain) -> Point {
        match domain {
            Domain::Image(size) => Point::of(size),
            Domain::Table(length) => Point::new(length as i32, 1),
            Domain::Scalar => Point::ONE,
        }
    }
}

impl BufferInfo {
    pub(crate) fn temporary(domain: Domain, storage: Storage, range: Range, layout: Layout) -> Self {
        Self { domain, storage, range, layout, home: Home::Temporary, is_variable: false, margins: None }
    }

    pub fn is_temporary(&self) -> bool {
        self.home == Home::Temporary
    }
}

impl Layout {
    /// Which element of each pixel it is, and of how many.
    pub fn channel(self) -> (u32, u32) {
        if let Self::Interleaved { channel, channels } = self { (channel, channels) } else { (0, 1) }
    }
}

impl ScalarStep {
    /// The scalar that it defines.
    pub fn dest(&self) -> Option<Value> {
        match *self {
            Self::Elem { dest, .. }
            | Self::Side { dest, .. }
            | Self::Get { dest, .. }
            | Self::Extract { dest, .. } => Some(dest),
            _ => None,
        }
    }
}

impl Step {
    /// The steps that it holds.
    pub fn blocks(&self) -> [&[Step]; 2] {
        match self {
            Self::If { then, otherwise, .. } => [then, otherwise],
            Self::Loop(looped) => [&looped.entry, &looped.body],
            _ => [&[], &[]],
        }
    }

    /// Visits it, and then every step that it holds.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Step)) {
        visit(self);
        self.blocks().into_iter().flatten().for_each(|step| step.walk(visit));
    }

    /// The buffers that it reads and those that it writes, but for those of the steps that it holds.
    pub fn accesses(&self) -> (Vec<Buffer>, Vec<Buffer>) {
        use ScalarStep::*;
        match self {
            Self::Scalar(Get { buffer, .. } | Extract { buffer, .. }, _) | Self::Halo(buffer, ..) => {
                (vec![*buffer], vec![])
            }
            Self::Scalar(Set { buffer, .. } | List { buffer, .. } | Data { buffer, .. }, _) => {
                (vec![], vec![*buffer])
            }
            Self::Scalar(Insert { buffer, .. }, _) => (vec![*buffer], vec![*buffer]),
            Self::Nest(nest) => {
                (nest.loads().collect(), nest.sinks.iter().filter_map(|sink| sink.buffer()).collect())
            }
            Self::Layer(LayerStep { sources, weights, parameters, results, .. }) => {
                let tables = parameters.iter().filter_map(|parameter| match parameter {
                    Parameter::Shared(_) => None,
                    Parameter::Each(table) => Some(table),
                });
                (sources.iter().chain([weights]).chain(tables).copied().collect(), results.clone())
            }
            _ => (vec![], vec![]),
        }
    }
}
