//! Removes what no output depends on.
//!
//! ```text
//! for … { a = f(a); b = g(b) }; yield a  →  for … { a = f(a) }; yield a
//! ```

use cranelift_entity::EntityRef;

use crate::{Block, InstKind, Loop, LoopKind, Module, Pass, Passes, Value};

/// Who needs whom. The first nodes are the values; the others stand for loops and branches.
struct Needs {
    /// For each node, its last edge.
    last_edge: Vec<Option<u32>>,
    /// A needed node, and the previous edge of the node that needs it.
    edges: Vec<(u32, Option<u32>)>,
    /// Whether a loop or a branch that is needed keeps all its results.
    keep_results: bool,
}

pub fn remove_dead_code(module: &mut Module, passes: &Passes) {
    let keep_results = !passes.enabled(Pass::DeadCode);
    let mut needs = Needs { last_edge: vec![None; module.values.len()], edges: Vec::new(), keep_results };
    needs.block(&module.body, None, None);
    let live = needs.reached_from(&module.body.yields);
    sweep(&mut module.body, &|value| live[value.index()], &[]);
}

impl Needs {
    fn node(&mut self) -> usize {
        self.last_edge.push(None);
        self.last_edge.len() - 1
    }

    fn edge(&mut self, from: usize, to: usize) {
        let previous = self.last_edge[from].replace(self.edges.len() as u32);
        self.edges.push((to as u32, previous));
    }

    fn values(&mut self, from: usize, to: impl IntoIterator<Item = Value>) {
        to.into_iter().for_each(|value| self.edge(from, value.index()));
    }

    fn result_of(&mut self, result: Value, node: usize) {
        self.edge(result.index(), node);
        if self.keep_results {
            self.edge(node, result.index());
        }
    }

    /// `holder` is the node of the `Where` or `If` around the block, and `exit` the innermost loop with its node.
    fn block(&mut self, block: &Block, holder: Option<usize>, exit: Option<(&Loop, usize)>) {
        let held_by = |needs: &mut Self, node| holder.into_iter().for_each(|holder| needs.edge(node, holder));
        for inst in &block.insts {
            let node = match &inst.kind {
                InstKind::Eval { dest, .. } => dest.index(),
                _ => self.node(),
            };
            held_by(self, node);
            match &inst.kind {
                InstKind::Eval { op, .. } => self.values(node, op.operands()),
                InstKind::Where { mask, body } => {
                    self.values(node, [*mask]);
                    self.block(body, Some(node), exit);
                }
                InstKind::If { condition, then, otherwise, results } => {
                    self.values(node, [*condition]);
                    for (position, &result) in results.iter().enumerate() {
                        self.values(result.index(), [then.yields[position], otherwise.yields[position]]);
                        self.result_of(result, node);
                    }
                    self.block(then, Some(node), exit);
                    self.block(otherwise, Some(node), exit);
                }
                InstKind::Loop(looped) => self.looped(looped, node),
                InstKind::Break { condition, values } => {
                    let (looped, loop_node) = exit.expect("`Break` stands in a loop");
                    self.edge(loop_node, node);
                    self.values(node, [*condition]);
                    for (carried, value) in looped.carried.iter().zip(values) {
                        self.edge(carried.result.index(), value.index());
                    }
                }
            }
        }
    }

    fn looped(&mut self, looped: &Loop, node: usize) {
        match looped.kind {
            LoopKind::Counted { start, end, .. } => self.values(node, [start, end]),
            LoopKind::PerPixel { active } => self.values(node, [active]),
            LoopKind::Open | LoopKind::Recurrence { .. } => {}
        }
        for (carried, &next) in looped.carried.iter().zip(&looped.body.yields) {
            self.values(carried.current.index(), [carried.result]);
            self.values(carried.result.index(), [carried.init, next]);
            self.result_of(carried.result, node);
        }
        self.block(&looped.body, None, Some((looped, node)));
    }

    fn reached_from(&self, roots: &[Value]) -> Vec<bool> {
        let mut live = vec![false; self.last_edge.len()];
        let mut pending: Vec<usize> = roots.iter().map(|root| root.index()).collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut live[node], true) {
                let edge = |position: Option<u32>| position.map(|position| self.edges[position as usize]);
                let edges =
                    std::iter::successors(edge(self.last_edge[node]), |&(_, previous)| edge(previous));
                pending.extend(edges.map(|(needed, _)| needed as usize));
            }
        }
        live
    }
}

fn retain<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}

/// `carried` says which of the innermost loop's values stay.
fn sweep(block: &mut Block, is_live: &impl Fn(Value) -> bool, carried: &[bool]) {
    block.insts.retain_mut(|inst| match &mut inst.kind {
        InstKind::Eval { dest, .. } => is_live(*dest),
        InstKind::Where { body, .. } => {
            sweep(body, is_live, carried);
            !body.insts.is_empty()
        }
        InstKind::If { then, otherwise, results, .. } => {
            let kept: Vec<_> = results.iter().map(|&result| is_live(result)).collect();
            retain(results, &kept);
            for arm in [&mut *then, &mut *otherwise] {
                retain(&mut arm.yields, &kept);
                sweep(arm, is_live, carried);
            }
            !(results.is_empty() && then.insts.is_empty() && otherwise.insts.is_empty())
        }
        InstKind::Loop(looped) => {
            let kept: Vec<_> = looped.carried.iter().map(|carried| is_live(carried.result)).collect();
            retain(&mut looped.carried, &kept);
            retain(&mut looped.body.yields, &kept);
            sweep(&mut looped.body, is_live, &kept);
            !looped.carried.is_empty()
        }
        InstKind::Break { values, .. } => {
            retain(values, carried);
            true
        }
    });
}
