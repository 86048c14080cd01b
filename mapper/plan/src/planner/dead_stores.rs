//! Dead-store elimination. The planner stores a stage when later code may need it, and that code may then find all that
//! it needs elsewhere.
//!
//! ```text
//! nest { v1 = f(v0); v2 = g(v0); store b1, v1; store out, v2 }  →  nest { v2 = g(v0); store out, v2 }
//! ```

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use ir::Value;
use rustc_hash::FxHashSet;

use crate::nest::{Buffer, Expr, Nest, Sink};
use crate::program::{BufferInfo, Program, Step};

pub(crate) fn remove_dead_stores(program: &mut Program) {
    sweep(&mut program.body, &program.buffers, &mut FxHashSet::default());
}

/// One backward walk is enough, since a buffer that is no variable is read only after its one store.
fn sweep(steps: &mut Vec<Step>, buffers: &PrimaryMap<Buffer, BufferInfo>, read: &mut FxHashSet<Buffer>) {
    for step in steps.iter_mut().rev() {
        match step {
            Step::If { then, otherwise, .. } => {
                [otherwise, then].into_iter().for_each(|arm| sweep(arm, buffers, read));
            }
            Step::Loop(looped) => {
                [&mut looped.body, &mut looped.entry].into_iter().for_each(|part| sweep(part, buffers, read));
            }
            Step::Nest(nest) => {
                let is_dead = |buffer: Buffer| {
                    buffers[buffer].is_temporary() && !buffers[buffer].is_variable && !read.contains(&buffer)
                };
                let sinks = nest.sinks.len();
                nest.sinks.retain(|sink| !matches!(*sink, Sink::Store { buffer, .. } if is_dead(buffer)));
                if nest.sinks.len() < sinks {
                    remove_dead_stages(nest);
                }
            }
            _ => {}
        }
        read.extend(step.accesses().0);
    }
    steps.retain(|step| !matches!(step, Step::Nest(nest) if nest.sinks.is_empty()));
}

fn remove_dead_stages(nest: &mut Nest) {
    let mut needed: FxHashSet<Value> = nest.sinks.iter().flat_map(Sink::values).copied().collect();
    // The results of one loop stay or go together.
    let mut loops = FxHashSet::default();
    for stage in nest.stages.iter().rev() {
        if needed.contains(&stage.value) {
            needed.extend(stage.expr.operands());
            loops.extend(loop_of(&stage.expr));
        }
    }
    nest.stages
        .retain(|it| needed.contains(&it.value) || loop_of(&it.expr).is_some_and(|it| loops.contains(&it)));
}

fn loop_of(expr: &Expr) -> Option<usize> {
    if let Expr::Loop(looped) = expr { Some(Arc::as_ptr(looped).addr()) } else { None }
}
