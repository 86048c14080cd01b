//! Compiles a recurrence as two kernels: one for the first pixel of each line, and one for a step along it.
//!
//! The kernels read their *sources* and the results one step earlier, and nothing else that varies. They also do the
//! element-wise work before the recurrence, if that leaves less to read. Any other stage is computed by a pass.
//!
//! ```text
//! g = gain * blur(a); r = recur(g + before)    =>    pass { here = blur(a) }; step { r = gain * here + before }
//! ```

use std::sync::Arc;

use ir::{Axis, LoopKind, Note, Size, Value};
use kernel::lower::stages::Stages;
use plan::{Buffer, Direction, Domain, Expr, Nest, PixelLoop, Stage};
use routines::Transposition;
use rustc_hash::FxHashSet;

use super::caches::picks;
use super::commands::{Body, Feed, Phase, RowPass};
use super::runs::Extended;
use super::{pass, sides};
use crate::Error;
use crate::rows::{Channel, KernelSpec, Place, RowCompiler, RowSet};

/// The transposed blocks of one thread take about this much, so that they stay in the second-level cache.
const BLOCK_BYTES: usize = 128 << 10;
/// Each step waits for the one before, so it needs this many registers' worth of lines to keep a core busy.
const REGISTERS_IN_FLIGHT: usize = 4;

pub struct Recurrence {
    pub size: [usize; 2],
    pub direction: Direction,
    pub feed: Feed,
    /// How the feed's images lie.
    pub sources: Vec<Channel>,
    /// For the first pixel of a line, and for each later one. Their targets are the carried values.
    pub kernels: [RowPass; 2],
    /// A carried value has no buffer if only the next step reads it. The channels of an output come first, in order.
    pub targets: Vec<Option<Buffer>>,
    /// Given if the lines are rows.
    pub blocks: Option<Blocks>,
}

/// The blocks in which rows are transposed.
pub struct Blocks {
    pub rows: usize,
    pub columns: usize,
    /// For each source, in the order of the steps, and for each carried value.
    pub inward: Vec<Transposition>,
    pub outward: Vec<Transposition>,
}

pub fn compile(
    stages: &Stages,
    extended: &Extended,
    looped: &Arc<PixelLoop>,
    compiler: &mut RowCompiler,
) -> Result<Recurrence, Error> {
    let (program, nest, mut carried) = (stages.program, stages.nest, looped.body.carried.clone());
    let LoopKind::Recurrence { axis, backward } = looped.body.kind else {
        unreachable!("it is a recurrence")
    };
    let (size, values) = (sides(program, nest.domain), choose_sources(stages, looped, axis));
    let (feed, sources) = feed(stages, extended, &values, compiler)?;
    let stored = |result| nest.stores().find(|&(_, value)| value == result).map(|(buffer, _)| buffer);
    let layout = |result| {
        stored(result)
            .map_or(Channel::planar(program.storage(result)), |it| Channel::of(&program.buffers[it]))
    };
    carried.sort_by_key(|it| (layout(it.result).channels == 1, layout(it.result).channel));
    let targets: Vec<_> = carried.iter().map(|it| stored(it.result)).collect();
    // A block holds one channel.
    let in_kernel = |layout: Channel| if axis == Axis::X { Channel::planar(layout.storage) } else { layout };
    let results: Vec<_> = carried.iter().map(|it| in_kernel(layout(it.result))).collect();
    let blocks = (axis == Axis::X)
        .then(|| Blocks::new(size[0], backward, &sources, &results, compiler.register_bytes()));

    let domain = blocks.as_ref().map_or(nest.domain, |it| Domain::Image(Size::known([it.rows as u32, 1])));
    let mut inner = cone(stages, looped, &values);
    let origin = stages.get(nest.sinks[0].values()[0]).expect("a result is stored").origin;
    inner.extend(carried.iter().map(|it| Stage {
        value: it.result,
        expr: Expr::Loop(looped.clone()),
        origin,
    }));
    let step = Nest { domain, stages: inner, sinks: Vec::new(), is_bitwise: false, origin };
    let find = |value: Value, _| {
        let before = carried.iter().position(|it| it.current == value);
        let here = values.iter().position(|&it| it == value);
        let here = here.map(|at| Place::local(RowSet::Here(at), in_kernel(sources[at])));
        before.map(|at| Place::local(RowSet::Before(at), results[at])).or(here)
    };
    let mut kernel = |is_first: bool| {
        let stores = carried.iter().zip(&results).enumerate().map(|(at, (it, &layout))| {
            (
                if is_first { it.init } else { it.result },
                Place::local(RowSet::Target(at - layout.channel), layout),
            )
        });
        let task = KernelSpec {
            stages: &Stages::of(program, &step),
            stores: stores.collect(),
            find: &find,
            written_bytes: 0,
            prefetches: false,
            most_lanes: blocks.as_ref().map(|it| it.rows as u32),
        };
        let phases = vec![Phase::new(Body::Kernel(compiler.compile(&task)?))];
        let (size, targets) = (sides(program, domain), results.clone());
        Ok::<_, Error>(RowPass { size, cells: 1, phases, targets, ..RowPass::default() })
    };
    let kernels = [kernel(true)?, kernel(false)?];
    let text = blocks.as_ref().map_or("a recurrence, on a band of columns for each thread".into(), |it| {
        format!("a recurrence, on transposed blocks of {} x {} pixels", it.columns, it.rows)
    });
    compiler.notes.push(Note { origin, text });
    Ok(Recurrence { size, direction: Direction { axis, backward }, feed, sources, kernels, targets, blocks })
}

/// The loop's own inputs, or else what they follow from element by element.
fn choose_sources(stages: &Stages, looped: &PixelLoop, axis: Axis) -> Vec<Value> {
    let is_image = |value: &Value| stages.program.module.values[*value].ty.is_image();
    let inputs: Vec<Value> = looped.inputs.iter().copied().filter(is_image).collect();
    let (mut needed, mut roots) = (FxHashSet::from_iter(inputs.iter().copied()), Vec::new());
    for Stage { value, expr, .. } in stages.nest.stages.iter().rev() {
        match expr {
            _ if !needed.contains(value) => {}
            Expr::Elem(..) | Expr::Splat(_) | Expr::Lookup { .. } => {
                needed.extend(expr.operands().into_iter().filter(is_image))
            }
            _ => roots.push(*value),
        }
    }
    roots.reverse();
    let bytes = |values: &[Value]| values.iter().map(|&it| stages.program.storage(it).bytes()).sum::<u32>();
    let are_read_in_place = axis == Axis::Y && roots.iter().all(|&root| stages.buffer(root).is_some());
    if are_read_in_place || bytes(&roots) <= bytes(&inputs) { roots } else { inputs }
}

/// The stages between the sources and the loop.
fn cone(stages: &Stages, looped: &PixelLoop, sources: &[Value]) -> Vec<Stage> {
    let (mut needed, mut cone) = (FxHashSet::from_iter(looped.inputs.iter().copied()), Vec::new());
    for stage in stages.nest.stages.iter().rev() {
        if needed.contains(&stage.value) && !sources.contains(&stage.value) {
            needed.extend(stage.expr.operands());
            cone.push(stage.clone());
        }
    }
    cone.reverse();
    cone
}

fn feed(
    stages: &Stages,
    extended: &Extended,
    sources: &[Value],
    compiler: &mut RowCompiler,
) -> Result<(Feed, Vec<Channel>), Error> {
    let program = stages.program;
    if let Some(buffers) = sources.iter().map(|&it| stages.buffer(it)).collect::<Option<Vec<_>>>() {
        let layouts = buffers.iter().map(|&buffer| Channel::of(&program.buffers[buffer])).collect();
        return Ok((Feed::Stored(buffers), layouts));
    }
    let mut nest = Nest { sinks: Vec::new(), ..stages.nest.clone() };
    nest.stages.retain(|stage| !matches!(&stage.expr, Expr::Loop(looped) if looped.body.is_recurrence()));
    let targets: Vec<_> = sources.iter().map(|&it| (it, Channel::planar(program.storage(it)))).collect();
    let pass = pass::compile(&Stages::of(program, &nest), extended, &targets, 0, compiler)?;
    let layouts = pass.targets.clone();
    Ok((Feed::Computed(pass.into()), layouts))
}

impl Blocks {
    fn new(
        width: usize,
        backward: bool,
        sources: &[Channel],
        results: &[Channel],
        register_bytes: usize,
    ) -> Self {
        let bytes = |layouts: &[Channel]| layouts.iter().map(|it| it.element_bytes()).sum::<usize>();
        let narrowest = sources.iter().chain(results).map(|it| it.element_bytes()).min().unwrap_or(1);
        let in_flight = (REGISTERS_IN_FLIGHT * register_bytes / bytes(results)).min(32);
        let rows = in_flight.max(register_bytes / narrowest).next_power_of_two().clamp(16, 128);
        let columns = (BLOCK_BYTES / (rows * (bytes(sources) + bytes(results)))).next_multiple_of(64).max(64);
        let inward = |layout: &Channel| {
            let column = |step: usize| if backward { width - 1 - step } else { step };
            Transposition::new(picks(*layout, (0..width).map(column), width))
        };
        let outward = |layout: &Channel| Transposition::new(picks(*layout, 0..rows, rows));
        Self {
            rows,
            columns: columns.min(width),
            inward: sources.iter().map(inward).collect(),
            outward: results.iter().map(outward).collect(),
        }
    }
}
