//! Rewrites the nests that no single pass down the image can do, and joins those that one can.

use ir::{Axis, LoopKind, Pass, Passes, Value};
use plan::{Buffer, BufferInfo, Domain, Expr, Home, Layout, Nest, Program, Routine, Sink, Span, Stage, Step};

pub fn prepare(program: &mut Program, passes: &Passes) {
    let steps = std::mem::take(&mut program.body);
    program.body = rewrite(program, steps, passes);
}

/// Whether a nest's rows must be taken from the bottom up.
pub fn runs_upwards(nest: &Nest) -> bool {
    let recurrence = nest.recurrence().map(|looped| looped.body.kind);
    matches!(recurrence, Some(LoopKind::Recurrence { axis: Axis::Y, backward: true }))
        || matches!(nest.sinks[0], Sink::Call { routine: Routine::Scan(_, way, _), .. } if way.axis == Axis::Y && way.backward)
}

/// Whether it calls a routine that takes its operands from memory, and so is no pass.
pub fn is_whole_routine(nest: &Nest) -> bool {
    matches!(
        nest.sinks[0],
        Sink::Call { routine: Routine::Grow { .. } | Routine::Label { .. } | Routine::Reshape, .. }
    )
}

fn rewrite(program: &mut Program, steps: Vec<Step>, passes: &Passes) -> Vec<Step> {
    let mut rewritten = Vec::new();
    for step in steps {
        if let (Step::Release(dead), true) = (&step, passes.enabled(Pass::ReuseMemory)) {
            split_moves(program, &mut rewritten, dead);
        }
        match step {
            // The workspace is shared out by where each buffer is mentioned.
            Step::Release(_) => {}
            Step::Nest(mut nest) if matches!(nest.domain, Domain::Image(_)) => {
                let reads_other_rows =
                    |stage: &Stage| stage.expr.neighbours().is_some_and(|(_, reach)| reach.y != Span::at(0));
                if is_whole_routine(&nest) || runs_upwards(&nest) && nest.stages.iter().any(reads_other_rows)
                {
                    rewritten.extend(store_operands(program, &mut nest).map(Step::Nest));
                }
                match rewritten.last_mut() {
                    Some(Step::Nest(first)) if passes.enabled(Pass::Fuse) && can_join(first, &nest) => {
                        nest.stages.retain(|stage| first.stages.iter().all(|it| it.value != stage.value));
                        first.stages.extend(nest.stages);
                        first.sinks.extend(nest.sinks);
                    }
                    _ => rewritten.push(Step::Nest(nest)),
                }
            }
            Step::If { condition, then, otherwise, origin } => {
                let [then, otherwise] = [then, otherwise].map(|arm| rewrite(program, arm, passes));
                rewritten.push(Step::If { condition, then, otherwise, origin });
            }
            Step::Loop(mut looped) => {
                rewritten.extend(rewrite(program, std::mem::take(&mut looped.entry), passes));
                looped.body = rewrite(program, looped.body, passes);
                rewritten.push(Step::Loop(looped));
            }
            other => rewritten.push(other),
        }
    }
    rewritten
}

/// The two buffers of a nest that only copies one to the other. If a release follows it, their slots can change places.
pub fn copied(nest: &Nest) -> Option<[Buffer; 2]> {
    match (&nest.stages[..], &nest.sinks[..]) {
        (&[Stage { expr: Expr::Load(from), .. }], &[Sink::Store { buffer, .. }]) => Some([from, buffer]),
        _ => None,
    }
}

/// Gives each copy of a `dead` image in the last step a nest of its own, and a release. No other release is kept.
fn split_moves(program: &Program, steps: &mut Vec<Step>, dead: &[Buffer]) {
    let Some(Step::Nest(nest @ Nest { domain: Domain::Image(_), .. })) = steps.last_mut() else { return };
    let (mut taken, mut moves) = (Vec::from_iter(nest.stores().map(|(buffer, _)| buffer)), Vec::new());
    nest.sinks.retain(|sink| {
        let &Sink::Store { buffer, value } = sink else { return true };
        let Some(load @ &Stage { expr: Expr::Load(source), .. }) =
            nest.stages.iter().find(|it| it.value == value)
        else {
            return true;
        };
        let [from, to] = [source, buffer].map(|it| program.buffers[it]);
        let is_moved = dead.contains(&source)
            && !taken.contains(&source)
            && to.is_temporary()
            && from.storage == to.storage;
        if is_moved {
            taken.push(source);
            let copy = Nest {
                stages: vec![load.clone()],
                sinks: vec![sink.clone()],
                domain: nest.domain,
                is_bitwise: false,
                origin: nest.origin,
            };
            moves.extend([Step::Nest(copy), Step::Release(vec![source])]);
        }
        !is_moved
    });
    if nest.sinks.is_empty() {
        steps.pop();
    }
    steps.extend(moves);
}

/// Whether both only reduce, and the second needs no result of the first.
fn can_join(first: &Nest, second: &Nest) -> bool {
    /// Each has accumulators of its own, and the search for shared stages is quadratic.
    const MOST_JOINED: usize = 16;
    let is_result = |value: Value| first.sinks.iter().any(|sink| sink.result() == Some(value));
    first.domain == second.domain
        && first.sinks.len() < MOST_JOINED
        && first.sinks.iter().chain(&second.sinks).all(|sink| matches!(sink, Sink::Reduce { .. }))
        && !second.stages.iter().flat_map(|stage| stage.expr.operands()).any(is_result)
}

/// Makes a nest load the operands of its routine or its recurrence, and gives the nest that stores them first.
fn store_operands(program: &mut Program, nest: &mut Nest) -> Option<Nest> {
    let operands = nest.recurrence().map_or(nest.sinks[0].values(), |looped| &looped.inputs).to_vec();
    let recurs = |stage: &Stage| matches!(&stage.expr, Expr::Loop(looped) if looped.body.is_recurrence());
    let stages = nest.stages.iter().filter(|stage| !recurs(stage)).cloned().collect();
    let mut first = Nest { stages, sinks: Vec::new(), ..*nest };
    nest.stages.retain(|stage| recurs(stage) || operands.contains(&stage.value));
    for stage in nest.stages.iter_mut().filter(|stage| !recurs(stage)) {
        if matches!(stage.expr, Expr::Load(buffer) if program.buffers[buffer].layout.channel().1 == 1) {
            continue;
        }
        let buffer = program.buffers.push(BufferInfo {
            domain: nest.domain,
            storage: program.storage(stage.value),
            range: program.ranges[stage.value],
            layout: Layout::Planar,
            home: Home::Temporary,
            is_variable: false,
            margins: None,
        });
        first.sinks.push(Sink::Store { buffer, value: stage.value });
        stage.expr = Expr::Load(buffer);
    }
    (!first.sinks.is_empty()).then_some(first)
}
