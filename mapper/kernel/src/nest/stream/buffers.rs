//! The buffers of a pass, and how far past its tile each one reaches.

use ir::{Axis, Storage};
use rustc_hash::FxHashMap;

use super::StripWork;
use super::branch::Branch;
use super::rounds::Rounds;
use super::shape::Shape;
use crate::lir::Val;
use crate::lir::{Object, Unit};
use crate::nest::dependence::Model;
use crate::nest::{Expr, Layout, Nest, Nests, Node, Plane, Point, Reach, Sink, storage_for};

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// Loads of one external image, or of its channels.
    Input(Vec<Node>),
    /// A stage's results.
    Computed(Node),
    /// A result of a loop.
    Outcome(Node),
    /// Some state of the pixels that are still in a loop.
    Waiting(Node),
    /// The results of a regrouped branch, which are junk where it is not taken.
    Regrouped(Node),
    /// An operand or a result of that branch, for only the pixels that take it.
    Queue(Node),
    /// The same as `Input` for planes that are written. If they leave gaps, what lies there has to come in first.
    Output { planes: Vec<Plane>, has_gaps: bool },
}

#[derive(Clone, Debug)]
pub(super) struct Buffer {
    pub content: Content,
    pub storage: Storage,
    pub pixel_bytes: i32,
    /// The same on both sides, so that what a border rule reflects is always there.
    pub halo: Point,
    /// The padded image that the buffer holds once the border rule is applied.
    pub padded: Option<Node>,
    /// Where the whole pixels of an input or an output lie, and the cells that exist around the image.
    pub external: Option<(Layout, Reach)>,
    pub object: Option<Object>,
    /// How many bytes into the object it starts, if it is not in the tile's slot.
    pub start: Option<Val>,
}

impl Buffer {
    pub fn external(&self) -> Layout {
        self.external.expect("the buffer is transferred").0
    }

    pub fn external_margins(&self) -> Reach {
        self.external.expect("the buffer is transferred").1
    }

    pub fn object(&self) -> Object {
        self.object.expect("the buffer has been given memory")
    }

    pub fn is_transferred(&self) -> bool {
        self.external.is_some()
    }

    pub fn comes_in(&self) -> bool {
        matches!(self.content, Content::Input(_) | Content::Output { has_gaps: true, .. })
    }

    pub fn goes_out(&self) -> bool {
        matches!(self.content, Content::Output { .. })
    }
}

pub(super) struct Buffers {
    /// Each comes after those that it is computed from.
    pub all: Vec<Buffer>,
    /// The nodes that a target's own work reads.
    pub sources: Vec<Node>,
    pub branch: Option<Branch>,
    /// Every node of the pass, and the halo over which it is computed.
    pub nodes: Vec<(Node, Point)>,
    /// Those that running sums read.
    pub summed: Vec<Node>,
}

impl Buffers {
    pub fn halo(&self) -> Point {
        self.all.iter().map(|buffer| buffer.halo).fold(Point::ZERO, Point::wider)
    }

    /// A load whose halo lies in a band that has gone out by the time that it comes in.
    pub fn read_after_overwriting(&self, shape: Shape) -> Option<Node> {
        let is_written =
            |object| self.all.iter().any(|out| out.goes_out() && out.external().object == object);
        self.all.iter().find_map(|buffer| {
            let Content::Input(loads) = &buffer.content else { return None };
            let is_safe = || Model::streams_in_place(shape.image, buffer.halo, None, shape.tile.x);
            (is_written(buffer.external().object) && !is_safe()).then_some(loads[0])
        })
    }
}

impl Nests<'_> {
    pub(super) fn buffers(&self, nest: &Nest, work: Option<&StripWork>) -> Buffers {
        let sources: Vec<Node> =
            work.iter().flat_map(|work| work.sources).map(|&node| self.resolve(node)).collect();
        let roots =
            nest.sinks.iter().flat_map(Sink::reads).map(|read| read.node).chain(sources.iter().copied());
        let nodes = self.halos(roots);
        let halos: FxHashMap<Node, Point> = nodes.iter().copied().collect();
        let mut all = Vec::new();
        for &(node, halo) in nodes.iter().rev() {
            match self.graph[node].expr {
                Expr::Load(plane) if self.is_external(plane) => self.add_input(&mut all, node, plane, halo),
                Expr::Pad(padding, inner) if padding.axis == Axis::Y => {
                    let source = self.resolve(self.graph[inner].expr.operands()[0].0);
                    self.add_stage(&mut all, source, halos[&source], Some(node));
                }
                Expr::Loop(..) => self.add_loop(&mut all, node, &nodes),
                _ => {}
            }
        }
        for &source in &sources {
            self.add_stage(&mut all, source, Point::ZERO, None);
        }
        let staged = all.iter().filter_map(|buffer| match buffer.content {
            Content::Computed(node) => Some(node),
            _ => None,
        });
        let branch = self.costliest_branch(nest, staged);
        if let Some(branch) = branch.as_ref().filter(|branch| branch.pays()) {
            for &node in std::iter::once(&branch.condition).chain(&branch.operands) {
                self.add_stage(&mut all, node, Point::ZERO, None);
            }
            all.extend(
                branch
                    .operands
                    .iter()
                    .chain(&branch.results)
                    .map(|&node| self.on_chip(Content::Queue(node), node)),
            );
            all.extend(branch.results.iter().map(|&node| self.on_chip(Content::Regrouped(node), node)));
        }
        let is_guarded = |plane| {
            nest.sinks
                .iter()
                .any(|sink| matches!(*sink, Sink::Store { plane: to, guard: Some(_), .. } if to == plane))
        };
        let written = nest.sinks.iter().filter_map(Sink::plane).filter(|&plane| self.is_external(plane));
        for plane in written.chain(work.iter().flat_map(|work| work.targets).copied()) {
            self.add_output(&mut all, plane, is_guarded(plane));
        }
        Buffers { all, sources, branch, summed: self.under_running_sums(&nodes), nodes }
    }

    fn is_external(&self, plane: Plane) -> bool {
        self.lir.function().objects[self.layout(plane).object].unit == Unit::External
    }

    /// A buffer for all the channels of the image that `plane` belongs to.
    fn transferred(&self, plane: Plane, content: Content) -> Buffer {
        let (info, layout) = (&self.planes[plane], self.layout(plane));
        let pixels = Layout { offset: layout.offset - layout.offset % layout.strides.x, ..layout };
        let external = Some((pixels, info.margins.map_or_else(Reach::default, |(_, reach)| reach)));
        let (storage, pixel_bytes) = (info.storage, layout.strides.x);
        let (halo, padded, object, start) = Default::default();
        Buffer { content, storage, pixel_bytes, halo, padded, external, object, start }
    }

    /// A buffer for the values of `node`.
    fn on_chip(&self, content: Content, node: Node) -> Buffer {
        let storage = storage_for(self.graph[node].kind, self.graph[node].range);
        let (halo, padded, external, object, start) = Default::default();
        Buffer {
            content,
            storage,
            pixel_bytes: storage.bytes() as i32,
            halo,
            padded,
            external,
            object,
            start,
        }
    }

    fn add_input(&self, all: &mut Vec<Buffer>, load: Node, plane: Plane, halo: Point) {
        let object = self.layout(plane).object;
        let known =
            all.iter().position(|buffer| buffer.is_transferred() && buffer.external().object == object);
        let place = known.unwrap_or_else(|| {
            all.push(self.transferred(plane, Content::Input(Vec::new())));
            all.len() - 1
        });
        all[place].halo = all[place].halo.wider(halo);
        if let Content::Input(loads) = &mut all[place].content {
            loads.push(load);
        }
    }

    /// Makes sure that a buffer holds `source` by itself, with room for the border rule of `padded`.
    fn add_stage(&self, all: &mut Vec<Buffer>, source: Node, halo: Point, padded: Option<Node>) {
        let info = &self.graph[padded.unwrap_or(source)];
        let storage = storage_for(info.kind, info.range);
        let suits = |buffer: &&mut Buffer| {
            let holds = match &buffer.content {
                Content::Input(loads) => {
                    loads.contains(&source) && buffer.external_margins() == Reach::default()
                }
                Content::Computed(node) => *node == source,
                _ => false,
            };
            let fits = buffer.storage == storage || ir::Range::of(buffer.storage).contains(info.range);
            let is_free = padded.is_none() || buffer.padded.is_none();
            holds && fits && is_free && buffer.pixel_bytes == buffer.storage.bytes() as i32
        };
        match all.iter_mut().find(suits) {
            Some(buffer) => buffer.padded = buffer.padded.or(padded),
            None => all.push(Buffer {
                halo,
                padded,
                ..self.on_chip(Content::Computed(source), padded.unwrap_or(source))
            }),
        }
    }

    /// Makes sure that buffers hold the inputs of a loop, and adds one for each outcome among `nodes`.
    fn add_loop(&self, all: &mut Vec<Buffer>, looped: Node, nodes: &[(Node, Point)]) {
        let halo_of = |node: Node| nodes.iter().find(|found| found.0 == node).expect("the pass has it").1;
        for (input, _) in self.graph[looped].expr.operands() {
            let input = self.resolve(input);
            if !matches!(self.graph[input].expr, Expr::Uniform(_) | Expr::Load(_) | Expr::Outcome(..)) {
                self.add_stage(all, input, halo_of(input), None);
            }
        }
        for &(node, _) in nodes {
            if matches!(self.graph[node].expr, Expr::Outcome(of, _) if of == looped) {
                all.push(Buffer { halo: halo_of(looped), ..self.on_chip(Content::Outcome(node), node) });
            }
        }
        for storage in self.rounds(looped).iter().filter(|rounds| rounds.pays()).flat_map(Rounds::queues) {
            let (pixel_bytes, halo) = (storage.bytes() as i32, halo_of(looped));
            all.push(Buffer { storage, pixel_bytes, halo, ..self.on_chip(Content::Waiting(looped), looped) });
        }
    }

    fn add_output(&self, all: &mut Vec<Buffer>, plane: Plane, is_guarded: bool) {
        let object = self.layout(plane).object;
        let known = all.iter().position(|buffer| buffer.goes_out() && buffer.external().object == object);
        let place = known.unwrap_or_else(|| {
            all.push(self.transferred(plane, Content::Output { planes: Vec::new(), has_gaps: false }));
            all.len() - 1
        });
        let Buffer { content: Content::Output { planes, has_gaps }, storage, pixel_bytes, .. } =
            &mut all[place]
        else {
            return;
        };
        planes.push(plane);
        *has_gaps = is_guarded || (planes.len() as i32 * storage.bytes() as i32) < *pixel_bytes;
    }
}
