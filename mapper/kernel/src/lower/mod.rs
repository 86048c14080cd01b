//! Lowers the legalised image IR to loop nests and scalar code. What needs the whole image at once is left
//! to the target's [`Mapping`].

mod bit_planes;
mod control;
mod gathers;
mod idle_lanes;
mod neighbours;
mod packing;
mod permutations;
mod pointwise;
mod ports;
mod quads;
mod regions;
mod tables;
mod time_loops;
mod uses;
mod wide_halos;

use std::cell::OnceCell;

use cranelift_entity::SecondaryMap;
use ir::{Axis, Block, Combine, Definitions, Elem, InstKind, Kind, Module, Op, Pass, Range, Ranges, Value};
pub use packing::{pack, unpack};
pub use ports::Ports;
pub use regions::{count_in_reading_order, with_neighbours};
use rustc_hash::{FxHashMap, FxHashSet};
pub use tables::bytes_of;

use crate::lir::Unit;
use crate::lir::Val;
use crate::nest::{Grid, Nests, Node, PerAxis, Plane, Point, Reach, storage_for};

/// A prefix scan over an image.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    pub combine: Combine,
    pub axis: Axis,
    pub backward: bool,
}

/// A histogram, and the table that it goes to.
#[derive(Clone, Copy, Debug)]
pub struct Histogram {
    pub source: Node,
    pub weight: Option<Node>,
    pub bins: u32,
    pub table: Plane,
}

/// How a target lays an image out, and computes what no single block can.
///
/// A bool operand is a bit plane wherever a grid is passed beside it and that grid is packed.
pub trait Mapping: Sync {
    fn pixels(&self) -> Grid;
    /// The grid of a bit plane, if the block can be packed.
    fn words(&self) -> Option<Grid>;
    fn coordinate(&self, nests: &mut Nests, axis: Axis) -> Node;
    fn reduce(&self, nests: &mut Nests, grid: Grid, combine: Combine, source: Node) -> Val;
    fn scan(&self, nests: &mut Nests, scan: Scan, source: Node) -> Node;
    /// Scans along both axes that combine alike. The result may be left in `home`.
    fn scan_both_ways(&self, nests: &mut Nests, scans: [Scan; 2], source: Node, home: Plane) -> Node;
    fn histogram(&self, nests: &mut Nests, histogram: Histogram);
    /// One pixel, at coordinates inside the image.
    fn pixel(&self, nests: &mut Nests, source: Node, at: PerAxis<Val>) -> Val;
    /// For each pixel, the pixel at coordinates inside the image.
    fn gather(&self, nests: &mut Nests, source: Node, at: PerAxis<Node>) -> Node;
    fn grow(&self, nests: &mut Nests, grid: Grid, seed: Node, allowed: Node, diagonal: bool) -> Node;
    fn label(&self, nests: &mut Nests, mask: Node, diagonal: bool) -> Node;
}

/// Builds the whole program in `nests`, and gives the objects that hold its inputs and outputs.
pub fn lower(module: &Module, ranges: &Ranges, mapping: &dyn Mapping, nests: &mut Nests) -> Ports {
    let uses = uses::Uses::of(module);
    let words = mapping.words().filter(|_| nests.passes.enabled(Pass::BitPlanes));
    let (ports, planes) = ports::declare(module, mapping.pixels(), nests);
    let mut lowering = Lowering {
        module,
        ranges,
        mapping,
        packed: words.map_or_else(FxHashSet::default, |_| bit_planes::packed_values(module, &uses)),
        words,
        reaches: FxHashMap::default(),
        deferred_scans: FxHashMap::default(),
        nests,
        uses,
        ports: planes,
        nodes: SecondaryMap::new(),
        now: 0,
        loops: Vec::new(),
        skipped: Vec::new(),
        tables: tables::Tables::default(),
        defaults: OnceCell::new(),
    };
    lowering.find_reaches();
    lowering.block(&module.body);
    lowering.deliver_results();
    ports
}

struct Lowering<'m, 'a> {
    module: &'m Module,
    ranges: &'m Ranges,
    mapping: &'m dyn Mapping,
    nests: &'m mut Nests<'a>,
    uses: uses::Uses<'m>,
    ports: ports::Planes,
    words: Option<Grid>,
    /// The bool images that are bit planes.
    packed: FxHashSet<Value>,
    /// How far each image is read under each border rule, so that its halo is exchanged once.
    reaches: FxHashMap<(Value, ir::Border), Reach>,
    /// The scans that run with the one that reads them. Until then, their nodes are those of their sources.
    deferred_scans: FxHashMap<Value, Scan>,
    /// Every value is a node; a scalar is a uniform one.
    nodes: SecondaryMap<Value, Option<Node>>,
    /// The point of the program, as `uses` counts them.
    now: u32,
    /// Where each enclosing loop keeps its carried values.
    loops: Vec<(&'m ir::Loop, Vec<control::Slot>)>,
    /// The points of the branches that cannot follow the current one.
    skipped: Vec<std::ops::Range<u32>>,
    tables: tables::Tables,
    defaults: OnceCell<ir::Defaults>,
}

impl Definitions for Lowering<'_, '_> {
    fn module(&self) -> &Module {
        self.module
    }

    fn operation(&self, value: Value) -> Option<&Op> {
        self.uses.op(value)
    }

    fn use_count(&self, value: Value) -> usize {
        self.uses.points(value).len()
    }
}

impl<'m> Lowering<'m, '_> {
    fn block(&mut self, block: &'m Block) {
        for inst in &block.insts {
            self.step();
            self.nests.lir.set_origin(inst.origin);
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    let node = self.eval(*dest, op);
                    self.define(*dest, node);
                }
                InstKind::If { condition, then, otherwise, results } => {
                    self.branch(*condition, [then, otherwise], results);
                }
                InstKind::Loop(body) if self.runs_on_registers(body) => self.repeat_on_registers(body),
                InstKind::Loop(body) => self.repeat(body),
                InstKind::Break { condition, values } => self.leave(inst, *condition, values),
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        self.step();
    }

    fn step(&mut self) {
        self.now += 1;
        self.nests.advance(self.now);
    }

    fn eval(&mut self, dest: Value, op: &Op) -> Node {
        let grid = self.grid(dest);
        match *op {
            Op::Const(ref elements) => self.constant(dest, elements),
            Op::Input { index, element } => {
                self.read_port(dest, self.ports.inputs[index][element.unwrap_or(0) as usize])
            }
            Op::Param { index } => self.read_port(dest, self.ports.params[index]),
            Op::Coordinate(axis) => self.mapping.coordinate(self.nests, axis),
            Op::Elem(elem, ref operands) if grid.is_packed() => self.packed_logic(elem, operands),
            Op::Elem(Elem::Add, ref operands) if let Some(magnitude) = self.magnitude(dest, operands) => {
                magnitude
            }
            Op::Elem(elem, ref operands) => {
                let operands: Vec<Node> = operands.iter().map(|&operand| self.node(operand)).collect();
                self.nests.elem(elem, &operands)
            }
            Op::Splat(source) => self.node_on(source, grid),
            Op::Array(ref items) => self.table_of(dest, items),
            Op::Index { array, index } => self.index(dest, array, index),
            Op::Insert { array, index, item } => self.insert(dest, array, index, item),
            Op::Slice { table, start } => self.slice(dest, table, start),
            Op::Shift { dx, dy, .. } => self.shift(dest, op, PerAxis::new(dx, dy)),
            Op::Template { filter, source, ref taps, border } => {
                let padded = self.padded(source, grid, border);
                self.nests.template(filter, taps, padded)
            }
            Op::At { x, y, .. } => self.at(dest, op, PerAxis::new(x, y)),
            Op::Reduce { combine, source } => self.reduce(combine, source),
            Op::Scan { combine, source, axis, backward } => {
                self.scan(dest, Scan { combine, axis, backward }, source)
            }
            Op::Histogram { source, bins, weight } => {
                let (source, weight) = (self.node(source), weight.map(|weight| self.node(weight)));
                let table = self.home(dest, self.range(dest));
                self.mapping.histogram(self.nests, Histogram { source, weight, bins, table });
                self.nests.load(grid, table, self.range(dest))
            }
            Op::Grow { seed, allowed, diagonal } => {
                let operands = self.nodes_on(&[seed, allowed], grid);
                self.mapping.grow(self.nests, grid, operands[0], operands[1], diagonal)
            }
            Op::Label { mask, diagonal } => {
                let mask = self.node(mask);
                self.mapping.label(self.nests, mask, diagonal)
            }
            _ => unreachable!("legalisation splits vectors and matrices"),
        }
    }

    fn reduce(&mut self, combine: Combine, source: Value) -> Node {
        let source = self.counted_bits(combine, source).unwrap_or(source);
        let grid = self.grid(source);
        let node = self.node_on(source, grid);
        let value = match self.module.values[source].ty.is_image() {
            true => self.mapping.reduce(self.nests, grid, combine, node),
            false => self.nests.fold(grid, combine, node),
        };
        self.nests.uniform(value)
    }

    fn scan(&mut self, dest: Value, scan: Scan, source: Value) -> Node {
        let node = self.node(source);
        if !self.module.values[dest].ty.is_image() {
            return self.scan_table(dest, scan, node);
        }
        if let Some(first) = self.deferred_scans.remove(&source) {
            let home = self.home(dest, self.range(dest));
            return self.mapping.scan_both_ways(self.nests, [first, scan], node, home);
        }
        if !self.is_scanned_across(dest, scan) {
            return self.mapping.scan(self.nests, scan, node);
        }
        self.deferred_scans.insert(dest, scan);
        node
    }

    /// Whether the one use of a scan's result is the same scan along the other axis.
    fn is_scanned_across(&self, result: Value, scan: Scan) -> bool {
        let &[point] = self.uses.points(result) else { return false };
        let goes_across = |op: &Op| matches!(*op, Op::Scan { combine, axis, .. } if combine == scan.combine && axis != scan.axis);
        self.nests.passes.enabled(Pass::Fuse)
            && self.uses.between(point, point + 1).iter().any(|&(_, _, op)| goes_across(op))
    }

    /// Binds a value to its node, and sends it to the outputs that it is.
    fn define(&mut self, value: Value, node: Node) {
        let (grid, is_table) = (self.grid(value), self.is_table(value));
        let is_deferred = self.deferred_scans.contains_key(&value);
        let narrows = !(grid.is_packed() || is_deferred || is_table && self.nests.graph[node].depth == 0);
        let mut node = if narrows { self.nests.crop(node, self.range(value)) } else { node };
        self.nodes[value] = Some(node);
        self.write_outputs(value);
        let is_lazy = self.nests.graph[node].grid.is_some();
        if is_lazy && !self.nests.passes.enabled(Pass::Fuse) && self.uses.leaves_its_line(value) {
            node = self.nests.store(grid, node);
        }
        self.nodes[value] = Some(self.nests.hold(node, self.uses.last(value)));
        if is_table {
            self.tables.defined(value);
        }
        self.note_width(value);
    }

    fn note_width(&mut self, value: Value) {
        let info = &self.module.values[value];
        let Some(name) = info.name.as_ref() else { return };
        let width = match (info.ty.kind, self.range(value)) {
            (Kind::Bool, _) if self.grid(value).is_packed() => "a bit plane".to_string(),
            (Kind::Bool, _) => "bool".to_string(),
            (Kind::Float, _) => "f32".to_string(),
            (Kind::Int, range) => format!("{} bits, in {range}", range.bits()),
        };
        self.nests.note(format!("`{name}`: {width}"));
    }

    /// A value's node, with one pixel in each cell.
    fn node(&mut self, value: Value) -> Node {
        self.node_on(value, self.mapping.pixels())
    }

    /// A value's node, as a bit plane if `grid` is packed.
    fn node_on(&mut self, value: Value, grid: Grid) -> Node {
        let node = self.nodes[value].expect("a value is defined before it is used");
        let (pixels, own) = (self.mapping.pixels(), self.grid(value));
        match (own.is_packed(), grid.is_packed()) {
            (false, true) => pack(self.nests, pixels, grid, node),
            (true, false) => unpack(self.nests, pixels, own, node, None),
            _ => node,
        }
    }

    fn scalar(&mut self, value: Value) -> Val {
        let node = self.node(value);
        self.as_scalar(node).expect("a scalar is uniform")
    }

    /// The value of a node that is the same in all blocks. One that is only uniform may differ between them.
    fn as_scalar(&self, node: Node) -> Option<Val> {
        self.nests.as_uniform(node).filter(|&value| self.nests.lir.unit(value) == Unit::Scalar)
    }

    /// The grid of an image or a table. A scalar has that of a table of one.
    fn grid(&self, value: Value) -> Grid {
        let ty = &self.module.values[value].ty;
        match self.words.filter(|_| self.packed.contains(&value)) {
            Some(words) => words,
            None if ty.is_image() => self.mapping.pixels(),
            None => Grid::table(ty.elements()),
        }
    }

    fn kind(&self, value: Value) -> Kind {
        self.module.values[value].ty.kind
    }

    fn range(&self, value: Value) -> Range {
        self.ranges[value]
    }

    fn size(&self) -> Point {
        Point::new(self.module.size[0] as i32, self.module.size[1] as i32)
    }

    /// A plane for `value` that holds `range`: that of its output if it can, so that no copy is needed.
    fn home(&mut self, value: Value, range: Range) -> Plane {
        let (grid, kind) = (self.grid(value), self.kind(value));
        let output =
            self.ports.outputs_of(value).iter().find(|&&plane| self.nests.planes[plane].holds(kind, range));
        output.copied().unwrap_or_else(|| self.nests.plane(grid, storage_for(kind, range)))
    }
}
