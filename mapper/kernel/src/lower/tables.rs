//! Decides which tables lie in external memory, on a machine that has it. A nest has one grid, so all the tables of one
//! length lie in the same memory.

use plan::{Domain, Expr, Layout, Nest, Program, Routine, ScalarStep, Sink, Step};
use rustc_hash::FxHashMap;

/// The scalar memory that is left for parameters and spills.
pub const RESERVED_BYTES: u64 = 256;

/// How much tables need the scalar unit's memory.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// They are only moved, filled by routines and indexed by pixels.
    #[default]
    None,
    /// The scalar unit works on them, which is slower elsewhere.
    Speed,
    Always,
}

/// The domains of the tables that do not need the scalar memory of so many `bytes`, or do not fit it.
pub(super) fn external_domains(program: &Program, bytes: u64) -> Vec<Domain> {
    let mut needs = FxHashMap::<u32, Need>::default();
    let mut note = |domain: Domain, need: Need| {
        if let Domain::Table(length) = domain {
            needs.entry(length).and_modify(|most| *most = need.max(*most)).or_insert(need);
        }
    };
    let domain = |buffer| program.buffers[buffer].domain;
    let mut visit = |step: &Step| match *step {
        Step::Scalar(ScalarStep::Extract { buffer, .. } | ScalarStep::Insert { buffer, .. }, _) => {
            note(domain(buffer), Need::Speed)
        }
        Step::Scalar(ScalarStep::List { buffer, .. }, _) => note(domain(buffer), Need::Always),
        Step::Nest(ref nest) if matches!(nest.domain, Domain::Table(_)) => {
            note(nest.domain, need_of(program, nest));
            nest.loads().filter(|&it| domain(it) != nest.domain).for_each(|it| note(domain(it), Need::Speed));
        }
        Step::Nest(ref nest) => {
            let unindexed = nest.loads().filter(|&it| program.buffers[it].layout != Layout::Indexed);
            unindexed.for_each(|it| note(domain(it), Need::Always));
        }
        Step::Layer(ref layer) => {
            let need = |buffer| if buffer == layer.weights { Need::Speed } else { Need::Always };
            step.accesses().0.into_iter().for_each(|it| note(domain(it), need(it)));
        }
        _ => {}
    };
    program.body.iter().for_each(|step| step.walk(&mut visit));
    let is_external = |domain: Domain, cell_bytes: u32| {
        let Domain::Table(length) = domain else { return false };
        match needs.get(&length).copied().unwrap_or_default() {
            Need::None => true,
            Need::Speed => {
                u64::from(length) * u64::from(cell_bytes) + RESERVED_BYTES > bytes.max(2 * RESERVED_BYTES)
            }
            Need::Always => false,
        }
    };
    program
        .buffers
        .values()
        .filter(|it| is_external(it.domain, it.storage.bytes()))
        .map(|it| it.domain)
        .collect()
}

fn need_of(program: &Program, nest: &Nest) -> Need {
    let of_stages = nest.stages.iter().map(|stage| match stage.expr {
        Expr::Load(_) => Need::None,
        Expr::Slice { .. } => Need::Always,
        _ => Need::Speed,
    });
    let of_sinks = nest.sinks.iter().map(|sink| match *sink {
        Sink::Store { buffer, .. } if program.buffers[buffer].layout == Layout::Indexed => Need::None,
        Sink::Call { routine: Routine::Reshape, .. } => Need::None,
        Sink::Call { .. } => Need::Always,
        // The vector unit is the faster at a long copy.
        Sink::Store { .. } if program.extent(nest.domain).x >= 1024 => Need::None,
        _ => Need::Speed,
    });
    of_stages.chain(of_sinks).max().unwrap_or_default()
}
