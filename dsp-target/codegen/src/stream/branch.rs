//! Finds the branch of a pass that is worth computing only for the pixels that take it.
//!
//! ```text
//! select(rare, costly(a), b)  →  expand(costly(compress(a, rare)), rare, b)
//! ```

use ir::{Elem, Pass};
use kernel::graph::{Action, Kernel, KernelBuilder, Node, NodeExpr};
use plan::Point;
use rustc_hash::FxHashSet;

use super::stage;

/// A branch must cost this many times its regrouping. It then pays if at most 4 in 5 pixels take it.
const LEAST_RATIO: f64 = 5.0;
/// An estimate of the accesses and shuffles that regrouping takes for each register of an operand or a result.
pub(super) const ACCESSES: f64 = 5.0;
/// Bounds the work of the search.
const MOST_CONDITIONS: usize = 16;
/// Up to this many of a branch's first operations may be computed for every pixel, if fewer operands then move.
const MOST_LEFT_OUT: usize = 8;

/// Operations whose results matter only where a condition has one value.
#[derive(Clone, Debug)]
pub(super) struct Branch {
    pub condition: Node,
    pub is_taken_if: bool,
    pub operands: Vec<Node>,
    pub results: Vec<Node>,
    /// The cycles for each pixel, of the operations and of regrouping.
    pub cost: f64,
    pub overhead: f64,
}

impl Branch {
    pub fn pays(&self) -> bool {
        self.cost >= LEAST_RATIO * self.overhead
    }

    pub fn describe(&self) -> String {
        let verdict =
            if self.pays() { "only the pixels that take it are computed" } else { "every pixel is computed" };
        format!(
            "a branch takes {:.1} times as long as regrouping its lanes, so {verdict}",
            self.cost / self.overhead
        )
    }
}

/// The branch of a kernel's last stage that gains most. Earlier stages compute `staged` for every pixel.
pub(super) fn costliest_branch(
    builder: &KernelBuilder,
    kernel: &Kernel,
    staged: impl Iterator<Item = Node>,
) -> Option<Branch> {
    if !builder.passes.enabled(Pass::BranchRegroup) {
        return None;
    }
    let roots: Vec<Node> = kernel
        .actions
        .iter()
        .flat_map(Action::reads)
        .map(|read| builder.resolve(read.node))
        .chain(staged)
        .collect();
    let is_earlier = |node: Node| {
        builder.graph[node].padded
            || matches!(builder.graph[node].expr, NodeExpr::Outcome(..) | NodeExpr::Slid(..))
    };
    let nodes = builder.cone(roots.iter().copied(), |node| !is_earlier(node));
    let mut seen = FxHashSet::default();
    let conditions = nodes.iter().filter_map(|&node| Some(choice_of(builder, node)?[0]));
    let conditions =
        conditions.filter(|&condition| builder.graph[condition].varies.x && seen.insert(condition));
    let sides =
        conditions.take(MOST_CONDITIONS).flat_map(|condition| [(condition, true), (condition, false)]);
    let branches =
        sides.filter_map(|(condition, is_taken_if)| find(builder, &roots, &nodes, condition, is_taken_if));
    branches.max_by(|a, b| (a.cost / a.overhead).total_cmp(&(b.cost / b.overhead)))
}

/// The condition and the two values of a selection.
fn choice_of(builder: &KernelBuilder, node: Node) -> Option<[Node; 3]> {
    match &builder.graph[node].expr {
        NodeExpr::Elem(Elem::Select, reads) if !builder.graph[node].padded => {
            Some([0, 1, 2].map(|place| builder.resolve(reads[place].node)))
        }
        _ => None,
    }
}

fn find(
    builder: &KernelBuilder,
    roots: &[Node],
    nodes: &[Node],
    condition: Node,
    is_taken_if: bool,
) -> Option<Branch> {
    let arm = if is_taken_if { 1 } else { 2 };
    let mut needed_elsewhere: FxHashSet<Node> = roots.iter().copied().collect();
    let (mut chosen, mut inside) = (FxHashSet::default(), Vec::new());
    for &node in nodes {
        let operands =
            builder.graph[node].expr.operands().into_iter().map(|(operand, _)| builder.resolve(operand));
        if !needed_elsewhere.contains(&node) && is_pointwise(builder, node) {
            inside.push(node);
        } else if let Some(choice) = choice_of(builder, node).filter(|choice| choice[0] == condition) {
            chosen.insert(choice[arm]);
            needed_elsewhere.extend([choice[0], choice[3 - arm]]);
        } else {
            needed_elsewhere.extend(operands);
        }
    }
    let is_inner = |node: &&Node| !chosen.contains(*node);
    let movable = inside.iter().rev().take_while(is_inner).count().min(MOST_LEFT_OUT);
    let cuts = (0..=movable).map(|left_out| {
        let (members, early) = inside.split_at(inside.len() - left_out);
        let branch = branch_of(builder, members, &chosen, condition, is_taken_if);
        (
            branch.overhead + early.iter().map(|&node| stage::cycles_per_pixel(builder, node)).sum::<f64>(),
            branch,
            members,
        )
    });
    let (_, mut branch, members) = cuts.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let members: FxHashSet<&Node> = members.iter().collect();
    let needs_itself =
        builder.cone(branch.operands.iter().copied(), |_| true).iter().any(|node| members.contains(node));
    branch.overhead += repeated_work(builder, roots, &branch);
    (!branch.results.is_empty() && !needs_itself).then_some(branch)
}

/// The work that is duplicated because the condition and each operand become stages of their own.
fn repeated_work(builder: &KernelBuilder, roots: &[Node], branch: &Branch) -> f64 {
    let staged: Vec<Node> = branch.operands.iter().copied().chain([branch.condition]).collect();
    let cycles = |roots: &[Node], is_stored: &dyn Fn(Node) -> bool| -> f64 {
        let cone = builder.cone(roots.iter().copied(), |node| !is_stored(node));
        cone.into_iter()
            .filter(|&node| !is_stored(node))
            .map(|node| stage::cycles_per_pixel(builder, node))
            .sum()
    };
    let stages: f64 = staged.iter().map(|&node| cycles(&[node], &|_| false)).sum();
    (stages + cycles(roots, &|node| staged.contains(&node)) - cycles(roots, &|_| false)).max(0.0)
}

/// The branch that computes `members`, which come before their operands.
fn branch_of(
    builder: &KernelBuilder,
    members: &[Node],
    chosen: &FxHashSet<Node>,
    condition: Node,
    is_taken_if: bool,
) -> Branch {
    let read = members.iter().flat_map(|&node| builder.graph[node].expr.operands());
    let is_outside = |node: &Node| members.binary_search_by(|member| node.cmp(member)).is_err();
    let mut operands: Vec<Node> = read.map(|(node, _)| builder.resolve(node)).filter(is_outside).collect();
    operands.retain(|&node| builder.as_uniform(node).is_none());
    operands.sort_unstable();
    operands.dedup();
    let results: Vec<Node> = members.iter().copied().filter(|node| chosen.contains(node)).collect();
    let lanes = builder.costs.lanes();
    let registers = |&node: &Node| {
        let (kind, range) = (builder.graph[node].kind, builder.graph[node].range);
        builder.costs.words(kind, range) * builder.costs.registers_per_word(kind, range, lanes)
    };
    let moved: f64 = operands.iter().chain(&results).chain([&condition]).map(registers).sum();
    let overhead = ACCESSES * moved / builder.costs.slots.memory / f64::from(lanes);
    let cost = members.iter().map(|&node| stage::cycles_per_pixel(builder, node)).sum();
    Branch { condition, is_taken_if, operands, results, cost, overhead }
}

/// Whether a node can be computed for any pixels, once it has their operands.
fn is_pointwise(builder: &KernelBuilder, node: Node) -> bool {
    let info = &builder.graph[node];
    let is_local = match &info.expr {
        NodeExpr::Elem(..) | NodeExpr::Confine(..) | NodeExpr::Lookup { .. } => true,
        NodeExpr::Crop(source, _) => source.offset == Point::ZERO && !builder.graph[source.node].padded,
        _ => false,
    };
    is_local && !info.padded && info.varies.x && info.varies.y
}
