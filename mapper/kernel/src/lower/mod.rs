//! Lowers a program of nests to one function of the low-level IR, for a machine that runs all of it.
//!
//! The planner has made every choice about buffers, so this is one walk over the steps. What differs between machines
//! is left to their [`Mapping`].
//!
//! | Part | Module |
//! |---|---|
//! | Ports, temporaries and variables | `buffers` |
//! | Scalars, and single elements of tables | `scalars` |
//! | Which tables lie in external memory | `tables` |
//! | Nests and their sinks, and layers | `nests`, `layers` |
//! | One stage, also for a target that walks the program itself | `stages`, `logic` |
//! | Branches and loops, and loops whose steps a target may tile | `control`, `time_loops` |
//! | Steps that the targets' `grow` and `label` share | `regions` |

mod buffers;
mod control;
mod layers;
mod logic;
mod mapping;
mod nests;
mod regions;
mod scalars;
pub mod stages;
mod tables;
mod time_loops;

use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Note, Passes, Scoped, Value};
use lir::{Function, Val};
use plan::{Buffer, Domain, Program, Step};

pub use self::buffers::Ports;
use self::buffers::Slot;
pub use self::logic::word_logic;
pub use self::mapping::{Call, Conversion, Gather, Histogram, Mapping, Recurrence, Resampled, Scan, Tiled};
pub use self::regions::{count_in_reading_order, with_neighbours};
pub use self::tables::RESERVED_BYTES;
pub use self::time_loops::TimeLoop;
use crate::Style;
use crate::graph::{KernelBuilder, Node};

/// A program in the low-level IR.
#[derive(Clone)]
pub struct Lowered {
    pub function: Function,
    pub ports: Ports,
    pub notes: Vec<Note>,
}

pub fn lower(program: &Program, mapping: &dyn Mapping, style: Style, passes: &Passes) -> Lowered {
    let mut lowering = ProgramLowering {
        program,
        mapping,
        builder: KernelBuilder::new(mapping, mapping.cost_model(), style, passes),
        slots: SecondaryMap::new(),
        scalars: SecondaryMap::new(),
        in_range: EntitySet::new(),
        loads: Scoped::default(),
        forwarded: None,
        external_tables: mapping
            .scalar_memory()
            .map_or(Vec::new(), |bytes| tables::external_domains(program, bytes)),
    };
    mapping.start(&mut lowering.builder);
    let mut ports = lowering.declare_ports();
    lowering.steps(&program.body);
    lowering.deliver_results(&mut ports);
    let KernelBuilder { lir, notes, .. } = lowering.builder;
    Lowered { function: mapping.finish(lir.finish(), passes), ports, notes }
}

struct ProgramLowering<'a> {
    program: &'a Program,
    mapping: &'a dyn Mapping,
    builder: KernelBuilder<'a>,
    slots: SecondaryMap<Buffer, Slot>,
    scalars: SecondaryMap<Value, Option<Val>>,
    /// The scalars whose ranges hold under any mask: counters, and what variables hold.
    in_range: EntitySet<Value>,
    /// The node of each value that has been loaded from a variable, so that what is derived from it is shared.
    loads: Scoped<Value, Node>,
    forwarded: Option<time_loops::Forwarded>,
    external_tables: Vec<Domain>,
}

impl<'a> ProgramLowering<'a> {
    fn steps(&mut self, steps: &'a [Step]) {
        for step in steps {
            match step {
                Step::Scalar(step, origin) => {
                    self.builder.lir.set_origin(*origin);
                    self.scalar_step(step);
                }
                Step::Nest(nest) => self.nest(nest),
                Step::Layer(step) => self.layer(step),
                Step::Halo(buffer, source, origin) => {
                    self.builder.lir.set_origin(*origin);
                    let image = self.load(*buffer, source.value);
                    let padded = self.pad(self.grid(*buffer), image, *source);
                    self.mapping.fill_halo(&mut self.builder, padded);
                }
                Step::If { condition, then, otherwise, origin } => {
                    self.branch(*condition, [then, otherwise], *origin)
                }
                Step::Loop(looped) => self.repeat(looped),
                Step::Break(condition, origin) => {
                    self.builder.lir.set_origin(*origin);
                    let condition = self.scalar(*condition);
                    self.builder.lir.break_if(condition);
                }
                // Objects get their addresses after scheduling, which knows their lifetimes more exactly.
                Step::Release(_) => {}
            }
        }
    }
}
