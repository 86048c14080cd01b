//! The buffers of a pass, and how far past its tile each one reaches.

use std::rc::Rc;

use ir::{Axis, Combine, Kind, Literal, Storage};
use kernel::graph::{Action, Addressing, BorderRule, Kernel, KernelBuilder, Node, NodeExpr, View};
use lir::{Object, Unit, Val};
use plan::{Point, Reach};
use rustc_hash::FxHashMap;

use super::branch::Branch;
use super::dependence::Model;
use super::lines::Lines;
use super::resample::{self, Footprint};
use super::rounds::Rounds;
use super::runs::Run;
use super::shape::TileShape;
use super::{StripWork, branch, rounds, running, sliding};

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// Loads of one external image, or of its channels.
    Input(Vec<Node>),
    /// What a tile reads of a resampled image.
    Footprint(Rc<Footprint>),
    /// The pixels of one such read, if they are no view of its footprint.
    Resampled(Node),
    /// A stage's results.
    Computed(Node),
    /// The results of a sliding window.
    Slid(Node),
    /// A result of a loop.
    Outcome(Node),
    /// Some state of the pixels that are still in a loop.
    Waiting(Node),
    /// The results of a regrouped branch. They are undefined where it is not taken.
    Regrouped(Node),
    /// An operand or a result of that branch, for only the pixels that take it.
    Queue(Node),
    /// So many rows of partial results that a run down the columns keeps.
    Delays(Node, i32),
    /// Like `Input`, for views that are written. If they leave gaps, the old contents must be transferred in first.
    Output { views: Vec<View>, has_gaps: bool },
}

#[derive(Clone, Debug)]
pub(super) struct TileBuffer {
    pub content: Content,
    pub storage: Storage,
    pub pixel_bytes: i32,
    /// Whether each row holds its channels one after another while the tile is computed.
    pub is_split: bool,
    /// The same on both sides, so that what a border rule reflects is always there.
    pub halo: Point,
    /// How far outside the image it is read, other than through its border rule.
    pub outside: Reach,
    /// Set if the pass has line buffers. They take the place of the halo above and below.
    pub lines: Option<Lines>,
    /// The padded image that the buffer holds once the border rule is applied.
    pub padded: Option<Node>,
    /// A constant that can stand for the border rule at the sides, since it changes no result.
    pub neutral: Option<Literal>,
    /// Where the whole pixels of an input or an output lie, and the cells that exist around the image.
    pub external: Option<(Addressing, Reach)>,
    pub object: Option<Object>,
    /// How many bytes into the object it starts, if it is not in the tile's slot.
    pub start: Option<Val>,
}

impl TileBuffer {
    pub fn external(&self) -> Addressing {
        self.external.expect("the buffer is transferred").0
    }

    pub fn external_margins(&self) -> Reach {
        self.external.expect("the buffer is transferred").1
    }

    pub fn object(&self) -> Object {
        self.object.expect("the buffer has been given memory")
    }

    /// Whether the tile reads this node from it, with or without a border rule.
    pub fn holds(&self, node: Node) -> bool {
        self.padded == Some(node) || self.has_cells(node)
    }

    pub fn is_transferred(&self) -> bool {
        self.external.is_some()
    }

    pub fn comes_in(&self) -> bool {
        matches!(
            self.content,
            Content::Input(_) | Content::Footprint(_) | Content::Output { has_gaps: true, .. }
        )
    }

    fn has_cells(&self, node: Node) -> bool {
        match &self.content {
            Content::Input(loads) => loads.contains(&node),
            Content::Computed(own) | Content::Slid(own) => *own == node,
            _ => false,
        }
    }

    /// The rows that it gets in each tile of this height, counted from the tile's first.
    pub fn fresh_rows(&self, height: i32) -> std::ops::Range<i32> {
        self.lines.map_or(-self.halo.y..height + self.halo.y, |lines| lines.lead..lines.lead + height)
    }

    pub fn footprint(&self) -> Option<&Footprint> {
        if let Content::Footprint(footprint) = &self.content { Some(footprint) } else { None }
    }

    pub fn goes_out(&self) -> bool {
        matches!(self.content, Content::Output { .. })
    }
}

pub(super) struct TileBuffers {
    /// Each comes after those that it is computed from.
    pub all: Vec<TileBuffer>,
    /// The nodes that a target's own work reads.
    pub sources: Vec<Node>,
    /// Those, and the nodes that the kernel's actions read.
    pub roots: Vec<Node>,
    pub runs: Vec<Run>,
    pub branch: Option<Branch>,
    /// Every node of the pass, and the halo over which it is computed.
    pub nodes: Vec<(Node, Point)>,
    /// Those that running sums read.
    pub summed: Vec<Node>,
    /// The buffers of the pass before, if its last results may still be going out.
    pub draining: Vec<Object>,
    /// The bytes that the summaries of sliding windows take.
    pub summaries: u64,
}

impl TileBuffers {
    pub fn halo(&self) -> Point {
        self.all.iter().map(|buffer| buffer.halo).fold(Point::ZERO, Point::wider)
    }

    pub fn has_lines(&self) -> bool {
        self.all.iter().any(|buffer| buffer.lines.is_some())
    }

    /// Puts each stage before all those that could read it, so that none computes it again.
    pub fn share_stages(&mut self, builder: &KernelBuilder) {
        let halos: FxHashMap<Node, Point> = self.nodes.iter().copied().collect();
        for buffer in &mut self.all {
            if let Content::Computed(node) = buffer.content {
                buffer.halo = halos[&node];
            }
        }
        self.all.sort_by_key(|buffer| match buffer.content {
            Content::Input(_) => (0, None),
            Content::Computed(node) | Content::Slid(node) | Content::Outcome(node) => {
                (1 + builder.graph[node].depth.min(1), Some(node))
            }
            _ => (3, None),
        });
    }

    pub fn footprints(&self) -> impl Iterator<Item = &Footprint> {
        self.all.iter().filter_map(TileBuffer::footprint)
    }

    /// Finds a read whose pixels an earlier tile would have overwritten before it is transferred in.
    pub fn read_after_overwriting(&self, shape: TileShape) -> Option<Node> {
        let is_written =
            |object| self.all.iter().any(|out| out.goes_out() && out.external().object == object);
        self.all.iter().find_map(|buffer| {
            if let Some(footprint) = buffer.footprint().filter(|_| shape.tile != shape.image) {
                return is_written(footprint.source.object).then_some(footprint.reads[0].node);
            }
            let Content::Input(loads) = &buffer.content else { return None };
            let is_safe = || Model::streams_in_place(shape.image, buffer.halo, None, shape.tile.x);
            (is_written(buffer.external().object) && !is_safe()).then_some(loads[0])
        })
    }
}

pub(super) fn of(builder: &KernelBuilder, kernel: &Kernel, work: Option<&StripWork>) -> TileBuffers {
    let sources: Vec<Node> =
        work.iter().flat_map(|work| work.sources).map(|&node| builder.resolve(node)).collect();
    let read = kernel.actions.iter().flat_map(Action::reads).map(|read| read.node);
    let roots: Vec<Node> = read.chain(sources.iter().copied()).collect();
    let (nodes, reaches) = (builder.halos(roots.iter().copied()), builder.reaches(roots.iter().copied()));
    let (readers, mut runs) = (Readers::of(builder, &nodes, &roots), Vec::new());
    let halos: FxHashMap<Node, Point> = nodes.iter().copied().collect();
    let mut all = Vec::new();
    for footprint in resample::footprints(builder, kernel.grid.extent, &reaches) {
        add_footprint(builder, &mut all, footprint);
    }
    for &(node, halo) in nodes.iter().rev() {
        match builder.graph[node].expr {
            NodeExpr::Load(view) if is_external(builder, view) => {
                add_input(builder, &mut all, node, view, halo)
            }
            NodeExpr::Pad(padding, inner) if padding.axis == Axis::Y => {
                let source = builder.resolve(builder.graph[inner].expr.operands()[0].0);
                let run = Run::of(builder, source).filter(|run| readers.only_crop(builder, run.node));
                let source = run.map_or(source, |run| run.node);
                add_stage(builder, &mut all, source, halos[&source], Some(node));
            }
            NodeExpr::Slid(ref window, _) => {
                all.push(TileBuffer { halo, ..on_chip(builder, Content::Slid(node), node) });
                all.extend(kernel::sliding::carried_storage(window).map(|storage| TileBuffer {
                    storage,
                    pixel_bytes: storage.bytes() as i32,
                    ..on_chip(builder, Content::Delays(node, 1), node)
                }));
            }
            NodeExpr::Run(..) => {
                let run = Run::of(builder, node).expect("it is one");
                if !matches!(builder.graph[run.source].expr, NodeExpr::Pad(..) | NodeExpr::Load(_)) {
                    add_stage(builder, &mut all, run.source, halos[&run.source], None);
                }
                add_stage(builder, &mut all, node, halo, None);
                if run.window.axis == Axis::Y {
                    all.push(on_chip(builder, Content::Delays(node, run.blocks.held()), node));
                }
                if let Some(buffer) = all.iter_mut().find(|buffer| buffer.padded == Some(run.source)) {
                    buffer.neutral = readers.neutral(builder, run);
                }
                runs.push(run);
            }
            NodeExpr::Loop(..) => add_loop(builder, &mut all, node, &nodes),
            _ => {}
        }
    }
    let is_ready = |source: Node| {
        work.is_some_and(|work| !work.needs_planes) && matches!(builder.graph[source].expr, NodeExpr::Load(_))
    };
    for &source in sources.iter().filter(|&&source| !is_ready(source)) {
        add_stage(builder, &mut all, source, Point::ZERO, None);
    }
    let staged = all.iter().filter_map(|buffer| match buffer.content {
        Content::Computed(node) => Some(node),
        _ => None,
    });
    let branch = branch::costliest_branch(builder, kernel, staged);
    if let Some(branch) = branch.as_ref().filter(|branch| branch.pays()) {
        for &node in std::iter::once(&branch.condition).chain(&branch.operands) {
            add_stage(builder, &mut all, node, Point::ZERO, None);
        }
        all.extend(
            branch
                .operands
                .iter()
                .chain(&branch.results)
                .map(|&node| on_chip(builder, Content::Queue(node), node)),
        );
        all.extend(branch.results.iter().map(|&node| on_chip(builder, Content::Regrouped(node), node)));
    }
    if !branch.as_ref().is_some_and(Branch::pays) {
        fuse_runs(builder, kernel, &readers, &mut all, &runs);
    }
    let is_guarded = |view| {
        kernel
            .actions
            .iter()
            .any(|action| matches!(*action, Action::Store { view: to, guard: Some(_), .. } if to == view))
    };
    let written = kernel.actions.iter().filter_map(Action::view).filter(|&view| is_external(builder, view));
    for view in written.chain(work.iter().flat_map(|work| work.targets).copied()) {
        add_output(builder, &mut all, view, is_guarded(view));
    }
    TileBuffers {
        all,
        sources,
        roots,
        runs,
        branch,
        summed: running::under_running_sums(builder, &nodes),
        summaries: sliding::summary_bytes(builder, &nodes),
        nodes,
        draining: Vec::new(),
    }
}

/// The nodes that read each node of a pass. `None` stands for a reader outside the graph.
struct Readers(FxHashMap<Node, Vec<Option<Node>>>);

impl Readers {
    fn of(builder: &KernelBuilder, nodes: &[(Node, Point)], roots: &[Node]) -> Self {
        let mut readers = FxHashMap::<Node, Vec<Option<Node>>>::default();
        let operands = |&(node, _): &(Node, Point)| {
            builder.graph[node].expr.operands().into_iter().map(move |(operand, _)| (operand, Some(node)))
        };
        for (node, reader) in nodes.iter().flat_map(operands).chain(roots.iter().map(|&root| (root, None))) {
            readers.entry(builder.resolve(node)).or_default().push(reader);
        }
        Self(readers)
    }

    /// Whether a node is read only inside the image.
    fn only_crop(&self, builder: &KernelBuilder, node: Node) -> bool {
        let is_crop = |it: Node| matches!(builder.graph[it].expr, NodeExpr::Crop(read, _) if read.offset == Point::ZERO);
        self.0[&node].iter().all(|reader| reader.is_some_and(is_crop))
    }

    /// The identity of a minimum or a maximum along the rows, if the border rule only repeats cells of its window.
    fn neutral(&self, builder: &KernelBuilder, Run { node, window, source, .. }: Run) -> Option<Literal> {
        let repeats = match builder.graph.unpadded(source).1 {
            BorderRule::Nearest | BorderRule::Reflect => true,
            BorderRule::Mirror => window.length % 2 == 1,
            BorderRule::Wrap | BorderRule::Constant(_) => false,
        };
        let info = &builder.graph[source];
        let suits = repeats
            && window.axis == Axis::X
            && info.kind == Kind::Int
            && self.0[&source].len() == 1
            && self.only_crop(builder, node);
        window
            .combine()
            .filter(|&combine| suits && combine != Combine::Sum)
            .map(|it| it.identity(info.kind, info.range))
    }

    /// Whether only the stage that computes `root` reads a node, and all that lies between them.
    fn all_lead_to(
        &self,
        builder: &KernelBuilder,
        node: Node,
        root: Node,
        has_buffer: impl Fn(Node) -> bool,
    ) -> bool {
        let (inner, mut between) = (builder.cone([root], |it| it > node && !has_buffer(it)), vec![node]);
        for &next in inner.iter().rev().filter(|&&it| !has_buffer(it)) {
            if builder.graph[next]
                .expr
                .operands()
                .iter()
                .any(|&(it, _)| between.contains(&builder.resolve(it)))
            {
                between.push(next);
            }
        }
        let stays_between =
            |it: &Node| self.0[it].iter().all(|reader| reader.is_some_and(|it| between.contains(&it)));
        between.iter().filter(|&&it| it != builder.resolve(root)).all(stays_between)
    }
}

/// Takes away the buffer of each run that only one store reads, if the run's loop can do that store.
fn fuse_runs(
    builder: &KernelBuilder,
    kernel: &Kernel,
    readers: &Readers,
    all: &mut Vec<TileBuffer>,
    runs: &[Run],
) {
    for run in runs {
        let leads_to = |root: Node| {
            let has_buffer = |node: Node| node != run.node && all.iter().any(|buffer| buffer.holds(node));
            Run::behind(builder, root, has_buffer).is_some_and(|found| found.node == run.node)
                && readers.all_lead_to(builder, run.node, root, has_buffer)
        };
        let is_stored = |&action: &Action| {
            let Action::Store { view, value, guard: None, .. } = action else { return false };
            let is_planar = builder.layout(view).strides.x == builder.views[view].storage.bytes() as i32;
            let is_alone = readers.0[&builder.resolve(value.node)].len() == 1;
            (is_planar || run.window.axis == Axis::Y) && is_alone && leads_to(value.node)
        };
        if kernel.actions.iter().any(is_stored) {
            all.retain(|buffer| !buffer.has_cells(run.node));
        }
    }
}

fn is_external(builder: &KernelBuilder, view: View) -> bool {
    builder.lir.function().objects[builder.layout(view).object].unit == Unit::External
}

/// A buffer for all the channels of the image that `view` belongs to.
fn transferred(builder: &KernelBuilder, view: View, content: Content) -> TileBuffer {
    let (info, layout) = (&builder.views[view], builder.layout(view));
    let pixels = Addressing { offset: layout.offset - layout.offset % layout.strides.x, ..layout };
    let external = Some((pixels, info.margins.map_or_else(Reach::default, |(_, reach)| reach)));
    let (storage, pixel_bytes) = (info.storage, layout.strides.x);
    let (halo, outside, lines, padded, neutral, object, start) = Default::default();
    TileBuffer {
        content,
        storage,
        pixel_bytes,
        halo,
        outside,
        lines,
        padded,
        neutral,
        external,
        object,
        start,
        is_split: false,
    }
}

/// A buffer for the values of `node`.
fn on_chip(builder: &KernelBuilder, content: Content, node: Node) -> TileBuffer {
    let storage = Storage::holding(builder.graph[node].kind, builder.graph[node].range);
    let (halo, outside, lines, padded, neutral, external, object, start) = Default::default();
    TileBuffer {
        content,
        storage,
        pixel_bytes: storage.bytes() as i32,
        halo,
        outside,
        lines,
        padded,
        neutral,
        external,
        object,
        start,
        is_split: false,
    }
}

fn add_input(builder: &KernelBuilder, all: &mut Vec<TileBuffer>, load: Node, view: View, halo: Point) {
    let object = builder.layout(view).object;
    let holds = |it: &TileBuffer| matches!(it.content, Content::Input(_)) && it.external().object == object;
    let known = all.iter().position(holds);
    let place = known.unwrap_or_else(|| {
        all.push(transferred(builder, view, Content::Input(Vec::new())));
        all.len() - 1
    });
    all[place].halo = all[place].halo.wider(halo);
    if let Content::Input(loads) = &mut all[place].content {
        loads.push(load);
    }
}

fn add_footprint(builder: &KernelBuilder, all: &mut Vec<TileBuffer>, footprint: Footprint) {
    if let Some(halo) = footprint.halo() {
        let staged = |node: Node| TileBuffer { halo, ..on_chip(builder, Content::Resampled(node), node) };
        all.extend(footprint.reads.iter().map(|read| staged(read.node)));
    }
    let view = builder.graph[footprint.reads[0].node].expr.view().expect("it reads a view");
    all.push(transferred(builder, view, Content::Footprint(Rc::new(footprint))));
}

/// Makes sure that a buffer holds `source` by itself, with room for the border rule of `padded`.
fn add_stage(
    builder: &KernelBuilder,
    all: &mut Vec<TileBuffer>,
    source: Node,
    halo: Point,
    padded: Option<Node>,
) {
    let info = &builder.graph[padded.unwrap_or(source)];
    let storage = Storage::holding(info.kind, info.range);
    let suits = |buffer: &&mut TileBuffer| {
        let has_margins = buffer.external.is_some_and(|(_, margins)| margins != Reach::default());
        let holds = buffer.has_cells(source) && !has_margins;
        let fits = buffer.storage == storage || ir::Range::of(buffer.storage).contains(info.range);
        let is_free = padded.is_none() || buffer.padded.is_none();
        holds && fits && is_free && buffer.pixel_bytes == buffer.storage.bytes() as i32
    };
    match all.iter_mut().find(suits) {
        Some(buffer) => buffer.padded = buffer.padded.or(padded),
        None => all.push(TileBuffer {
            halo,
            padded,
            ..on_chip(builder, Content::Computed(source), padded.unwrap_or(source))
        }),
    }
}

/// Makes sure that buffers hold the inputs of a loop, and adds one for each outcome among `nodes`.
fn add_loop(builder: &KernelBuilder, all: &mut Vec<TileBuffer>, looped: Node, nodes: &[(Node, Point)]) {
    let halo_of = |node: Node| nodes.iter().find(|found| found.0 == node).expect("the pass has it").1;
    for (input, _) in builder.graph[looped].expr.operands() {
        let input = builder.resolve(input);
        if !matches!(
            builder.graph[input].expr,
            NodeExpr::Uniform(_) | NodeExpr::Load(_) | NodeExpr::Outcome(..) | NodeExpr::Slid(..)
        ) {
            add_stage(builder, all, input, halo_of(input), None);
        }
    }
    for &(node, _) in nodes {
        if matches!(builder.graph[node].expr, NodeExpr::Outcome(of, _) if of == looped) {
            all.push(TileBuffer { halo: halo_of(looped), ..on_chip(builder, Content::Outcome(node), node) });
        }
    }
    for storage in rounds::of(builder, looped).iter().filter(|rounds| rounds.pays()).flat_map(Rounds::queues)
    {
        let (pixel_bytes, halo) = (storage.bytes() as i32, halo_of(looped));
        all.push(TileBuffer {
            storage,
            pixel_bytes,
            halo,
            ..on_chip(builder, Content::Waiting(looped), looped)
        });
    }
}

fn add_output(builder: &KernelBuilder, all: &mut Vec<TileBuffer>, view: View, is_guarded: bool) {
    let object = builder.layout(view).object;
    let known = all.iter().position(|buffer| buffer.goes_out() && buffer.external().object == object);
    let place = known.unwrap_or_else(|| {
        all.push(transferred(builder, view, Content::Output { views: Vec::new(), has_gaps: false }));
        all.len() - 1
    });
    let TileBuffer { content: Content::Output { views, has_gaps }, storage, pixel_bytes, .. } =
        &mut all[place]
    else {
        return;
    };
    views.push(view);
    *has_gaps = is_guarded || (views.len() as i32 * storage.bytes() as i32) < *pixel_bytes;
}
