//! Finds the parts of a kernel that can run in loops of their own and compute nothing twice.

use rustc_hash::FxHashSet;

use crate::graph::{Action, Kernel, KernelBuilder, Node, NodeExpr};

/// Groups the actions so that no two groups share a computed node. `None` if the order of the stores matters.
pub fn unrelated_parts(builder: &KernelBuilder, kernel: &Kernel) -> Option<Vec<Kernel>> {
    let written: Vec<_> = kernel.actions.iter().filter_map(Action::view).collect();
    let mut groups: Vec<(Vec<Action>, FxHashSet<Node>)> = Vec::new();
    for &action in &kernel.actions {
        let cone = builder.cone(action.reads().iter().map(|read| read.node), |_| true);
        let mut read = cone.iter().filter_map(|&node| builder.graph[node].expr.view());
        let writers = written.iter().filter(|&&view| action.view() == Some(view)).count();
        if writers > 1 || read.any(|view| written.contains(&view)) {
            return None;
        }
        let mut nodes: FxHashSet<Node> = cone.into_iter().filter(|&node| is_costly(builder, node)).collect();
        let related: Vec<_> = groups.extract_if(.., |group| !group.1.is_disjoint(&nodes)).collect();
        let mut actions = Vec::new();
        for (their_actions, their_nodes) in related {
            actions.extend(their_actions);
            nodes.extend(their_nodes);
        }
        actions.push(action);
        groups.push((actions, nodes));
    }
    Some(groups.into_iter().map(|(actions, _)| Kernel { actions, ..*kernel }).collect())
}

/// Whether computing a node again takes more than loading it.
fn is_costly(builder: &KernelBuilder, node: Node) -> bool {
    let (mut pending, mut operations) = (vec![node], 0);
    while let Some(node) = pending.pop() {
        let info = &builder.graph[builder.resolve(node)];
        if info.varies.x && info.varies.y {
            operations += match info.expr {
                NodeExpr::Load(_) | NodeExpr::Crop(..) => 0,
                NodeExpr::Elem(..) | NodeExpr::Confine(..) => 1,
                _ => 2,
            };
            if operations > 1 {
                return true;
            }
            pending.extend(info.expr.operands().iter().map(|&(operand, _)| operand));
        }
    }
    false
}
