//! Analyses a kernel: which cells of each node it reads, and which of its nodes are sums.

use ir::{Axis, Pass};
use plan::{Point, Reach, Span};
use rustc_hash::FxHashMap;

use super::affine;
use super::affine::LinearSum;
use crate::graph::{Action, Kernel, KernelBuilder, Node, NodeExpr, Shifted, Sweep, View};

/// How far a survey follows a node's operands.
#[derive(Clone, Copy)]
pub enum Outside<'a> {
    /// Cells outside the block come over the links.
    Linked,
    /// Pads, and the nodes listed, are loaded from views with margins.
    Loaded(&'a [Node]),
}

pub struct Survey {
    /// Users come before their operands.
    pub uses: Vec<Use>,
    places: FxHashMap<Node, usize>,
}

pub struct Use {
    pub node: Node,
    /// The offsets from an action's cell at which the node is read.
    pub reach: Reach,
    /// The part of `reach` at which it is computed.
    pub computed: Reach,
    /// When a kernel slides along an axis, how many earlier lines of the node its users still read.
    pub history: Point,
    /// How many places read it.
    pub readers: i32,
    pub loaded: bool,
    /// The node as a sum, if it is a stage of a linear template or follows one.
    pub sum: Option<LinearSum>,
    /// Whether that sum has been merged into its only reader's.
    pub merged: bool,
    /// Whether it is computed two cells at a time, in the halves of a word.
    pub paired: bool,
    /// Whether it is also read in the other form: unpacked if it is paired, and packed if not.
    pub converted: bool,
}

pub fn of(builder: &KernelBuilder, kernel: &Kernel, outside: Outside) -> Survey {
    let loaded = |node: Node| match (&builder.graph[node].expr, outside) {
        (NodeExpr::Load(_) | NodeExpr::Outcome(..) | NodeExpr::Slid(..) | NodeExpr::Run(..), _)
        | (NodeExpr::Pad(..), Outside::Loaded(_)) => true,
        (_, Outside::Loaded(cuts)) => cuts.contains(&node),
        (_, Outside::Linked) => false,
    };
    let reads = || kernel.actions.iter().flat_map(Action::reads);
    let mut demands = Demands::default();
    for read in reads() {
        demands.add(builder.resolve(read.node), Reach::default(), Reach::at(read.offset));
    }
    let cone = builder.cone(reads().map(|read| read.node), |node| !loaded(node));
    let uses = cone.into_iter().map(|node| {
        let Demand { reach, oldest, readers } = demands.0[&node];
        let info = &builder.graph[node];
        let computed = Reach::from_fn(|axis| match (outside, info.continues[axis]) {
            (Outside::Linked, Some(_)) => Span::default(),
            _ => reach[axis],
        });
        if !loaded(node) {
            for (operand, offsets) in info.expr.operands() {
                demands.add(builder.resolve(operand), computed, offsets);
            }
        }
        let history = Point::from_fn(|axis| reach[axis].high - oldest[axis]);
        let (loaded, (sum, merged, paired, converted)) = (loaded(node), Default::default());
        Use { node, reach, computed, history, readers, loaded, sum, merged, paired, converted }
    });
    let uses: Vec<Use> = uses.collect();
    let mut survey = Survey { places: uses.iter().map(|used| used.node).zip(0..).collect(), uses };
    find_sums(builder, &mut survey);
    survey
}

fn find_sums(builder: &KernelBuilder, survey: &mut Survey) {
    for index in (0..survey.uses.len()).rev() {
        let Use { node, loaded, .. } = survey.uses[index];
        let Some(mut sum) = affine::of(builder, node).filter(|_| !loaded) else { continue };
        let place = |read: Shifted| survey.places[&builder.resolve(read.node)];
        let is_stage =
            |node: Node| matches!(builder.graph[node].expr, NodeExpr::Sum(_) | NodeExpr::Window(..));
        if !is_stage(node) && sum.terms.iter().all(|&(_, read)| survey.uses[place(read)].sum.is_none()) {
            continue;
        }
        if let [(_, only)] = sum.terms[..]
            && builder.passes.enabled(Pass::PlanTemplates)
            && builder.costs.multiply_add
            && only.offset == Point::ZERO
        {
            let inner = &mut survey.uses[survey.places[&builder.resolve(only.node)]];
            let slides = slides(builder, inner.node);
            if let Some(inner_sum) = inner.sum.as_ref().filter(|_| inner.readers == 1 && !slides) {
                (sum, inner.merged) = (sum.after(inner_sum), true);
            }
        }
        survey.uses[index].sum = Some(sum);
    }
}

/// Whether a node is a window whose neighbouring cells share partial results.
pub fn slides(builder: &KernelBuilder, node: Node) -> bool {
    matches!(builder.graph[node].expr, NodeExpr::Window(window, _) if window.length > 2)
}

impl Survey {
    pub fn find(&self, node: Node) -> Option<&Use> {
        self.places.get(&node).map(|&place| &self.uses[place])
    }

    pub fn is_paired(&self, node: Node) -> bool {
        self.find(node).is_some_and(|used| used.paired)
    }

    pub fn has_pairs(&self) -> bool {
        self.uses.iter().any(|used| used.paired)
    }

    pub fn exprs<'a>(&'a self, builder: &'a KernelBuilder) -> impl Iterator<Item = &'a NodeExpr> {
        self.uses.iter().map(|used| &builder.graph[used.node].expr)
    }

    pub fn sweep(&self, builder: &KernelBuilder) -> Option<Sweep> {
        self.exprs(builder).find_map(|expr| match expr {
            NodeExpr::Sweep(sweep, _) => Some(*sweep),
            _ => None,
        })
    }

    /// The views that the kernel reads and writes.
    pub fn views<'a>(&'a self, builder: &'a KernelBuilder, kernel: &'a Kernel) -> impl Iterator<Item = View> {
        self.exprs(builder).filter_map(NodeExpr::view).chain(kernel.actions.iter().filter_map(Action::view))
    }

    /// The longest period along `axis` with which a window shares its partial results.
    pub fn period(&self, builder: &KernelBuilder, axis: Axis) -> i32 {
        let periods = self.uses.iter().filter(|used| !used.loaded).filter_map(|used| {
            match builder.graph[used.node].expr {
                NodeExpr::Window(window, _) if window.axis == axis => Some(window.period()),
                _ => None,
            }
        });
        periods.max().unwrap_or(1)
    }

    /// The first line that needs nothing from the previous block. Starting there keeps the block's last lines, which
    /// its neighbour needs, out of registers until the end. Sliding windows would have to start twice.
    pub fn first_line(&self, builder: &KernelBuilder, axis: Axis) -> i32 {
        let slides = |used: &Use| {
            slides(builder, used.node)
                && matches!(builder.graph[used.node].expr, NodeExpr::Window(window, _) if window.axis == axis)
        };
        let padded = self.uses.iter().filter(|used| builder.graph[used.node].continues[axis].is_some());
        let above = padded.map(|used| -used.reach[axis].low).max().unwrap_or(0).max(0);
        if self.uses.iter().any(slides) { 0 } else { above }
    }

    /// The period of the seeds of sums, where they lie close enough to be worth a longer step.
    pub fn seed_period(&self, axis: Axis) -> i32 {
        let steps =
            self.uses.iter().filter(|used| !used.merged).filter_map(|used| used.sum.as_ref()?.seed_step());
        steps.map(|step| 2 * step[axis]).filter(|period| (2..=4).contains(period)).max().unwrap_or(1)
    }
}

#[derive(Clone, Copy)]
struct Demand {
    reach: Reach,
    /// The lowest offset that a user reads when it computes its newest cell.
    oldest: Point,
    readers: i32,
}

#[derive(Default)]
struct Demands(FxHashMap<Node, Demand>);

impl Demands {
    /// A user whose cells are computed over `user` reads `node` at `offsets` from each.
    fn add(&mut self, node: Node, user: Reach, offsets: Reach) {
        let reach = user.then(offsets);
        let oldest = Point::from_fn(|axis| user[axis].high + offsets[axis].low);
        let demand = self.0.entry(node).or_insert(Demand { reach, oldest, readers: 0 });
        *demand = Demand {
            reach: demand.reach.union(reach),
            oldest: Point::from_fn(|axis| demand.oldest[axis].min(oldest[axis])),
            readers: demand.readers + if offsets.growth() == Point::ZERO { 1 } else { 2 },
        };
    }
}
