//! The planner: one walk over the image IR, in program order, that decides which nest computes what.
//!
//! An image or a table is not computed where it is defined. It becomes a *pending* stage, and each nest that needs it
//! computes it again, until something has stored it. So fusion is the default, and these are the reasons to store:
//!
//! | Reason | Module |
//! |---|---|
//! | It is an output, or is needed in another layout | `buffers` |
//! | Its neighbours are read and the target cannot fuse that, or a nest of another size reads it | `stages` |
//! | A nest computes it anyway, and later code would take longer to recompute it than to load it | `fusion` |
//! | It passes out of a branch or round a loop, or a loop would recompute it in every iteration | `control` |
//!
//! The other modules plan `scalars` and tables, `states`, `sinks` that need a whole image, `layers`,
//! `pixel_loops` and their `idle_lanes`.
//! `bit_planes` chooses the layout of bool images beforehand, and afterwards `dead_stores` and `lifetimes` remove and
//! free what nothing reads.

mod bit_planes;
mod buffers;
mod control;
mod dead_stores;
mod fusion;
mod idle_lanes;
mod layers;
mod lifetimes;
mod pixel_loops;
mod scalars;
mod sinks;
mod stages;
mod states;

use std::cell::OnceCell;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use ir::{Block, Definitions, InstKind, Kind, Note, Op, Origin, Pass, Passes, Scoped, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use self::buffers::Outputs;
pub(crate) use self::dead_stores::remove_dead_stores;
use self::fusion::Batch;
pub(crate) use self::lifetimes::release_dead_buffers;
use self::scalars::Tables;
use self::stages::{Halos, Pending};
use self::states::States;
use crate::access::Accesses;
use crate::facts::Facts;
use crate::nest::{Buffer, Direction, Domain, Expr};
use crate::program::{Layout, Program, Step};
use crate::target::{Capabilities, FusionCosts, Target};

struct Planner<'a> {
    facts: &'a Facts<'a>,
    accesses: Accesses<'a>,
    target: &'a dyn Target,
    capabilities: Capabilities,
    costs: FusionCosts,
    passes: Passes,
    program: Program,
    /// The innermost open block so far.
    steps: Vec<Step>,
    at: Position,

    bit_planes: FxHashSet<Value>,
    halos: Halos,
    outputs: Outputs,
    states: States,
    tables: Tables,
    defaults: OnceCell<ir::Defaults>,

    defined: EntitySet<Value>,
    pending: SecondaryMap<Value, Option<Pending>>,
    /// The pending stages that read each value, and the values that some nest has computed.
    readers: SecondaryMap<Value, Vec<Value>>,
    computed: EntitySet<Value>,
    /// What is sure to be in memory here, and the values that stand for others in another layout.
    stored: Scoped<Value, Buffer>,
    conversions: Scoped<(Value, Layout), Value>,
    /// The stores that wait for a nest: of tables, and of images.
    batches: [Batch; 2],
    /// The last batch of images that must have run before a nest can compute each value.
    awaited: SecondaryMap<Value, u32>,
    /// The scans that run with the one that reads them, and their sources.
    deferred_scans: FxHashMap<Value, (Direction, Value)>,
    /// Each open loop, and the buffers of its carried values.
    loops: Vec<(&'a ir::Loop, Vec<Buffer>)>,
}

/// Where the walk is, in the points that [`Facts`] counts.
#[derive(Clone, Copy)]
struct Position {
    now: u32,
    /// Whether the operands of the current instruction have been handed to their stage or nest.
    has_read_operands: bool,
    /// Uses after this point gain nothing from what is stored here.
    scope_end: u32,
    origin: Origin,
}

pub(crate) fn plan(facts: &Facts, target: &dyn Target, passes: &Passes) -> Program {
    let (module, capabilities) = (facts.module, target.capabilities());
    let mut program = Program {
        module: module.declarations(),
        ranges: facts.ranges.table().clone(),
        constants: SecondaryMap::new(),
        buffers: PrimaryMap::new(),
        body: Vec::new(),
        notes: Vec::new(),
        samples: Default::default(),
    };
    let accesses = Accesses { facts, target, passes: *passes };
    let origin = Origin::from_u32(0);
    let states =
        if capabilities.updates_in_place { States::declare(&mut program, module) } else { States::default() };
    let mut planner = Planner {
        facts,
        target,
        capabilities,
        costs: target.costs(),
        passes: *passes,
        steps: Vec::new(),
        at: Position { now: 0, has_read_operands: false, scope_end: facts.last_point() - 1, origin },
        bit_planes: if passes.enabled(Pass::BitPlanes) {
            bit_planes::choose(facts, target)
        } else {
            FxHashSet::default()
        },
        halos: Halos::of(&accesses),
        outputs: Outputs::declare(&mut program, module, module.outputs.len() - states.count()),
        states,
        accesses,
        program,
        tables: Default::default(),
        defaults: Default::default(),
        defined: Default::default(),
        pending: Default::default(),
        readers: Default::default(),
        computed: Default::default(),
        stored: Default::default(),
        conversions: Default::default(),
        batches: Default::default(),
        awaited: Default::default(),
        deferred_scans: Default::default(),
        loops: Default::default(),
    };
    planner.block(&module.body);
    planner.keep_states();
    planner.flush();
    Program { body: planner.steps, ..planner.program }
}

impl<'a> Planner<'a> {
    fn block(&mut self, block: &'a Block) {
        for inst in &block.insts {
            self.advance();
            self.at.origin = inst.origin;
            match &inst.kind {
                InstKind::Eval { dest, op } => self.eval(*dest, op),
                InstKind::If { condition, then, otherwise, results } => {
                    self.branch(*condition, [then, otherwise], results)
                }
                InstKind::Loop(looped) if looped.is_recurrence() => self.recur(looped),
                InstKind::Loop(looped) => match self.placement_on_registers(looped) {
                    Some(placement) => self.repeat_on_registers(looped, placement),
                    None => self.repeat(looped),
                },
                InstKind::Break { condition, values } => self.leave(inst, *condition, values),
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        self.advance();
    }

    fn advance(&mut self) {
        (self.at.now, self.at.has_read_operands) = (self.at.now + 1, false);
    }

    fn eval(&mut self, dest: Value, op: &Op) {
        let facts = self.facts;
        if !self.defined.contains(dest)
            && (matches!(op, Op::Reduce { .. }) || self.accesses.routine(dest, op).is_some())
        {
            self.set_finished_states();
        }
        match *op {
            // A routine has given it already, or only such results need it.
            _ if self.defined.contains(dest) || self.is_only_counted(dest, op) => return,
            Op::Input { .. } | Op::Param { .. } => self.read_port(dest, op),
            Op::Layer { ref layer, ref operands } => return self.layer(dest, layer, operands),
            Op::Channel { .. } => {}
            Op::Reduce { combine, source } => self.reduce(dest, combine, source),
            _ if let Some(routine) = self.accesses.routine(dest, op) => self.call(dest, op, routine),
            Op::Coordinate(axis) => self.add_stage(dest, Expr::Coordinate(axis)),
            Op::Splat(source) if !facts.module.values[dest].ty.is_single() => {
                self.add_stage(dest, Expr::Splat(source))
            }
            Op::Elem(elem, ref operands) if !facts.module.values[dest].ty.is_single() => {
                self.add_stage(dest, Expr::Elem(elem, operands.clone()))
            }
            Op::Index { array, index } if facts.is_image(dest) => {
                self.add_stage(dest, Expr::Lookup { table: array, index })
            }
            _ if let Some(read) = self.accesses.read(op) => self.add_stage(dest, read),
            _ => self.scalar_or_table(dest, op),
        }
        self.finish(dest);
    }

    /// Ends the definition of a value, and sends it to the outputs that it is.
    fn finish(&mut self, value: Value) {
        self.defined.insert(value);
        self.at.has_read_operands = true;
        self.track_table(value);
        self.deliver(value);
        if self.is_costed(value) && !self.passes.enabled(Pass::Fuse) && self.facts.leaves_its_line(value) {
            self.store(value);
        }
        self.note_width(value);
    }

    fn note_width(&mut self, value: Value) {
        let info = &self.facts.module.values[value];
        let Some(name) = info.name.as_ref() else { return };
        let width = match (info.ty.kind, self.facts.ranges[value]) {
            (Kind::Bool, _) if self.bit_planes.contains(&value) => "a bit plane".to_string(),
            (Kind::Int, range) => format!("{} bits, in {range}", range.bits()),
            (kind, _) => kind.to_string(),
        };
        self.program.notes.push(Note { origin: self.at.origin, text: format!("`{name}`: {width}") });
    }

    fn domain(&self, value: Value) -> Domain {
        Domain::of(&self.program.module.values[value].ty)
    }
}
