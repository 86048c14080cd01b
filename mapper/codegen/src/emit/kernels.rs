//! The `.serves` directives: which kernel calls each word belongs to, so that a simulator can time them.
//!
//! Within a block, a call is served from its first operation to its last. So calls that are fused share their words.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};
use ir::{Module, Origin, SourceLine, Task};
use machine::assembly::{Kernel, KernelUnit};

use crate::cfg::{BasicBlock, Cfg};
use crate::code::Code;
use crate::mir::{Op, Unit};

type Origins = PrimaryMap<Origin, SourceLine>;

fn task(origins: &Origins, op: &Op) -> Option<Task> {
    origins.get(op.origin)?.task
}

/// The calls that each word of a block serves, in rising order. A switch serves none.
pub fn served(cfg: &Cfg, block: &BasicBlock, origins: &Origins) -> Vec<Vec<Task>> {
    let mut served: Vec<Vec<Task>> = block.words().map(|_| Vec::new()).collect();
    let mut spans = BTreeMap::new();
    for (index, word) in block.words().enumerate().take(served.len() - usize::from(cfg.switches(block))) {
        for task in block.ops[word].iter().filter_map(|op| task(origins, op)) {
            spans.entry(task).or_insert((index, index)).1 = index;
        }
    }
    for (task, (first, last)) in spans {
        served[first..=last].iter_mut().for_each(|tasks| tasks.push(task));
    }
    served
}

/// The calls that have an operation of their own on the vector unit.
pub fn on_vector_unit(cfg: &Cfg, origins: &Origins) -> EntitySet<Task> {
    let has_vectors = |op: &&Op| op.regs().any(|reg| cfg.unit(reg) == Unit::Vector);
    let ops = cfg.blocks.iter().flat_map(|block| &block.ops).filter(has_vectors);
    let mut tasks = EntitySet::new();
    tasks.extend(ops.filter_map(|op| task(origins, op)));
    tasks
}

impl Code {
    /// The listing's body, after the directives that declare the kernel calls that it names.
    pub fn with_kernels(&self, module: &Module) -> String {
        let mut on_vectors = self.vector_tasks.clone();
        for (task, call) in module.tasks.iter().rev() {
            on_vectors.extend(call.caller.filter(|_| on_vectors.contains(task)));
        }
        let declare = |(task, call): (Task, &ir::KernelCall)| {
            let unit = if on_vectors.contains(task) { KernelUnit::Vector } else { KernelUnit::Scalar };
            let kernel = Kernel {
                number: task.index(),
                name: call.name.to_string(),
                unit,
                caller: call.caller.map(Task::index),
            };
            format!("{kernel}\n")
        };
        module.tasks.iter().map(declare).chain(["\n".into(), self.text.clone()]).collect()
    }
}
