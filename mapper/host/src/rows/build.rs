//! Turns the stages of one phase into one loop of the low-level IR, along a few rows.

use ir::{Axis, Border, Elem, Kind, Note, Origin, Passes, Range, Storage, Value};
use kernel::graph::{
    Action, Addressing, Grid, Kernel, KernelBuilder, KernelTarget, Node, Shifted, TypedLoop, View,
};
use kernel::loops::{pointwise, tiling};
use kernel::lower::stages::{Operands, Stages, gathered_at, look_up, translate};
use kernel::{CostModel, Style, Work};
use lir::{self, Role, Unit, Val};
use plan::{Expr, PerAxis, PixelLoop, Point, Program, Reach, Resampling, Source, Span};
use rustc_hash::FxHashMap;

use super::{
    Channel, ROW_STRIDE, RowOperand, RowSet, Sampling, TABLE_PADDING, VectorUnit, cells, gathers, sides,
};

/// Where a kernel finds an image in memory.
#[derive(Clone, Copy)]
pub struct Place {
    pub rows: RowSet,
    pub layout: Channel,
    pub border: Border,
}

impl Place {
    /// One whose neighbours are not read.
    pub fn local(rows: RowSet, layout: Channel) -> Self {
        Self { rows, layout, border: Border::Nearest }
    }

    /// A cache of an image's rows. Its storage holds the border's constant too.
    pub fn cached(program: &Program, image: plan::Buffer, border: Border) -> Self {
        let storage = program.buffers[image].storage;
        let fill = border.constant().map(|fill| program.ranges[fill]).filter(|&fill| !storage.holds(fill));
        let wider = fill.map(|fill| Storage::holding(storage.kind(), Range::of(storage).union(fill)));
        Self { rows: RowSet::Cached(image), layout: Channel::planar(wider.unwrap_or(storage)), border }
    }
}

/// What a kernel is to compute.
pub struct KernelSpec<'a> {
    pub stages: &'a Stages<'a>,
    pub stores: Vec<(Value, Place)>,
    /// Finds a stage in memory. Given a border rule, it finds a copy whose neighbours can be read under that rule.
    pub find: &'a dyn Fn(Value, Option<Border>) -> Option<Place>,
    /// The bytes of all the images that it writes. Line buffers do not count.
    #[cfg_attr(not(all(feature = "jit", target_arch = "x86_64")), expect(dead_code))]
    pub written_bytes: u64,
    /// A power of two that its lanes must not exceed.
    pub most_lanes: Option<u32>,
    /// Whether it prefetches the rows that an earlier phase reads next, since memory would idle while it runs.
    pub prefetches: bool,
}

impl KernelSpec<'_> {
    pub fn origin(&self) -> Origin {
        self.stages.get(self.stores[0].0).map_or(self.stages.nest.origin, |stage| stage.origin)
    }

    pub fn has_loop(&self) -> bool {
        self.stages.nest.stages.iter().any(|stage| matches!(stage.expr, Expr::Loop(_)))
    }
}

/// The choices that decide a kernel's loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LoopShape {
    pub lanes: u32,
    pub rows: usize,
}

pub struct Built {
    pub function: lir::Function,
    pub operands: Vec<RowOperand>,
    pub notes: Vec<Note>,
}

/// The kernel builder's target. Rows are padded before a kernel runs, and no stores are queued.
struct PaddedRows;

impl KernelTarget for PaddedRows {
    fn run(&self, builder: &mut KernelBuilder, kernel: Kernel) -> Option<Val> {
        tiling::run_locally(builder, kernel)
    }
}

struct RowBuilder<'a> {
    builder: KernelBuilder<'static>,
    program: &'a Program,
    task: &'a KernelSpec<'a>,
    grid: Grid,
    operands: Vec<(RowOperand, View, Option<Node>)>,
    nodes: FxHashMap<Value, Node>,
    /// The image of each resampling, by its first read.
    resampled: FxHashMap<Value, Node>,
    /// For each gather that shares its load, the leftmost of those that do. For that one, its column and the two words there.
    leftmost: FxHashMap<Value, Value>,
    fetched: FxHashMap<Value, (Node, [Node; 2])>,
    /// The loop's byte offset along the row, for each size of pixel.
    walked: FxHashMap<usize, Val>,
}

pub fn build(task: &KernelSpec, shape: LoopShape, unit: &VectorUnit, passes: &Passes) -> Built {
    let (program, style) = (task.stages.program, Style { lanes: false, ..Style::DEFAULT });
    let grid = Grid::pixels(program.extent(task.stages.nest.domain).with(Axis::Y, shape.rows as i32));
    let (grid, leftmost) =
        (grid.with_channels(cells(task.stages.nest.domain) as i32), gathers::leftmost(task.stages));
    let (builder, (operands, nodes, resampled, fetched, walked)) =
        (KernelBuilder::new(&PaddedRows, costs(unit), style, passes), Default::default());
    let mut rows =
        RowBuilder { builder, program, task, grid, operands, nodes, resampled, leftmost, fetched, walked };
    let lir = &mut rows.builder.lir;
    lir.set_origin(task.origin());
    // The call supplies the real count. This one only makes hoisting loop invariants look worthwhile.
    let vectors = lir.int(u16::MAX.into());
    lir.begin_repeat(vectors, true);
    lir.set_lanes(shape.lanes);
    let store = |&(value, place): &(Value, Place)| {
        let (node, operand) = (rows.node(value), rows.operand(place, None, true));
        Action::store(rows.channel_of(operand, place.layout), node)
    };
    let stores = task.stores.iter().map(store).collect();
    tiling::run_rows(&mut rows.builder, grid, shape.rows as i32, stores);
    let KernelBuilder { mut lir, notes, .. } = rows.builder;
    lir.set_lanes(0);
    lir.end();
    let mut operands: Vec<RowOperand> = rows.operands.iter().map(|&(operand, ..)| operand).collect();
    operands.iter_mut().fold(0, |first_pointer, operand| {
        operand.first_pointer = first_pointer;
        operand.pointers(shape.rows).end
    });
    Built { function: lir.finish(), operands, notes }
}

fn costs(unit: &VectorUnit) -> CostModel {
    CostModel {
        slots: Work { arithmetic: 2.0, sums: 0.0, memory: 1.0, links: 1.0 },
        registers: unit.registers,
        multiply_add: false,
        loop_overhead: 0.0,
        memory: u64::MAX,
        instruction_words: u64::MAX,
        vector_bytes: Some(unit.register_bytes),
        division: 16.0,
    }
}

impl Operands<'static> for RowBuilder<'_> {
    fn builder(&mut self) -> &mut KernelBuilder<'static> {
        &mut self.builder
    }

    fn grid(&self) -> Grid {
        self.grid
    }

    fn node(&mut self, value: Value) -> Node {
        if let Some(&node) = self.nodes.get(&value) {
            return node;
        }
        let node = if let Some(literal) = self.program.constants[value] {
            self.builder.constant(literal)
        } else if self.program.is_scalar(value) {
            let view = self.view(RowSet::Uniform(value), Channel::planar(self.program.storage(value)));
            let loaded = self.builder.read_cell(view, Point::ZERO, None);
            self.builder.uniform(loaded)
        } else if let Some(place) = (self.task.find)(value, None) {
            self.load(value, place, None, Reach::default())
        } else {
            self.compute(value)
        };
        let node = self.builder.crop(node, self.program.ranges[value]);
        self.nodes.insert(value, node);
        node
    }

    fn coordinate(&mut self, axis: Axis) -> Node {
        self.ramp(axis, self.size()[axis] - 1)
    }

    fn padded(&mut self, source: Source, reach: Reach) -> Node {
        let place =
            (self.task.find)(source.value, Some(source.border)).expect("neighbours are read from memory");
        self.load(source.value, place, None, self.grid.in_cells(reach))
    }

    fn table(&mut self, table: Value) -> View {
        self.indexed(table, RowSet::Table)
    }

    fn resampled(
        &mut self,
        &Resampling { source: Source { value, border, .. }, map, reach, ref reads }: &Resampling,
    ) -> Node {
        if let Some(&node) = self.resampled.get(&reads[0].0) {
            return node;
        }
        let image = self.task.stages.buffer(value).expect("a resampled image is in memory");
        let (sampling, layout) =
            (Sampling::new(map, self.size_of(value)), Channel::of(&self.program.buffers[image]));
        let cached = Place::cached(self.program, image, border);
        let is_direct = sampling.keeps_rows() && cached.layout == layout;
        let place = if is_direct { Place { rows: RowSet::Image(image), ..cached } } else { cached };
        let node = self.load(value, place, Some(sampling), reach);
        self.resampled.insert(reads[0].0, node);
        node
    }

    /// Reads whose offsets differ only by short constants share their pointers.
    fn moved(&mut self, Source { value, border, .. }: Source, offsets: PerAxis<Value>) -> Node {
        let image = self.task.stages.buffer(value).expect("a moved image is in memory");
        let near = offsets.map(|it| Span::near(self.program.ranges[it]).filter(|span| span.growth() == 0));
        let moved = PerAxis::from_fn(|axis| near[axis].is_none().then_some(offsets[axis]));
        let (offset, sampling) =
            (near.map(|span| span.map_or(0, |it| it.low)), Sampling { moved, ..self.identity() });
        let place = match Channel::of(&self.program.buffers[image]) {
            // A channel is picked out once for all its readers, if their columns are known.
            layout if layout.channels > 1 && moved.x.is_none() => Place::cached(self.program, image, border),
            layout => Place { rows: RowSet::Image(image), layout, border },
        };
        let node = self.load(value, place, Some(sampling), Reach::at(offset));
        self.builder.crop(Shifted { node, offset }, Range::FULL)
    }

    fn gather(&mut self, source: Value, at: PerAxis<Node>) -> Node {
        let (view, index) = (self.indexed(source, RowSet::Whole), self.pixel_number(source, at));
        let length = self.size_of(source).area();
        look_up(&mut self.builder, self.grid, view, index, length, self.program.ranges[source])
    }
}

impl RowBuilder<'_> {
    fn size(&self) -> Point {
        self.program.extent(self.task.stages.nest.domain)
    }

    fn identity(&self) -> Sampling {
        Sampling::identity(sides(self.program, self.task.stages.nest.domain))
    }

    fn pixel_number(&mut self, source: Value, at: PerAxis<Node>) -> Node {
        let above = self.builder.mul(at.y, i64::from(self.size_of(source).x));
        self.builder.add(above, at.x)
    }

    /// The source of a gather, and its position inside that.
    fn position_of(&mut self, gather: Value) -> (Value, PerAxis<Node>) {
        let stages = self.task.stages;
        let Some(Expr::Read(source, at)) = stages.get(gather).map(|stage| &stage.expr) else {
            unreachable!("it is a gather")
        };
        (source.value, gathered_at(stages, self, source.value, at))
    }

    /// Takes a gather's pixel out of the words that start at the pixel of the `leftmost` one.
    fn beside(&mut self, gather: Value, leftmost: Value) -> Node {
        let ((source, own), grid) = (self.position_of(gather), self.grid);
        let view = self.indexed(source, RowSet::Whole);
        let storage = self.builder.views[view].storage;
        let bytes = i64::from(storage.bytes());
        if !self.fetched.contains_key(&leftmost) {
            let (_, first) = self.position_of(leftmost);
            let (index, last) = (self.pixel_number(source, first), self.size_of(source).area() - 1);
            let (builder, word) = (&mut self.builder, if bytes == 4 { storage } else { Storage::U32 });
            let index = builder.confine(index, last);
            let start = builder.mul(index, bytes);
            let words = [0, 4].map(|offset| {
                let view = builder.view_of(Addressing { offset, ..builder.layout(view) }, word);
                builder.lookup(grid, view, start, Range::of(word))
            });
            self.fetched.insert(leftmost, (first.x, words));
        }
        let ((first, [word, next]), builder) = (self.fetched[&leftmost], &mut self.builder);
        let further = if gather == leftmost { builder.term(0) } else { builder.sub(own.x, first) };
        if bytes == 4 {
            let is_first = builder.eq(further, 0);
            return if gather == leftmost { word } else { builder.select(is_first, word, next) };
        }
        let (further, sign) = (builder.crop(further, Range::new(0, 4 / bytes - 1)), -Range::of(storage).min);
        let shift = builder.mul(further, 8 * bytes);
        let shifted = builder.shr(word, shift);
        let bits = builder.and(shifted, (1 << (8 * bytes)) - 1);
        let raised = builder.xor(bits, sign);
        builder.sub(raised, sign)
    }

    /// The size of a loaded image.
    fn size_of(&self, load: Value) -> Point {
        self.program.extent(self.program.buffers[self.task.stages.buffer(load).expect("it is loaded")].domain)
    }

    fn compute(&mut self, value: Value) -> Node {
        let (stage, outer) = (self.task.stages.get(value).expect("it is a stage"), self.builder.lir.origin());
        self.builder.lir.set_origin(stage.origin);
        let node = match &stage.expr {
            Expr::Loop(looped) => {
                self.loop_on_registers(looped);
                self.nodes[&value]
            }
            _ if let Some(&leftmost) = self.leftmost.get(&value) => self.beside(value, leftmost),
            // Written as logic, a select between tests stays in masks. Instruction selection merges it again.
            Expr::Elem(Elem::Select, operands) if operands[1..].iter().all(|&arm| self.is_test(arm)) => {
                let [holds, then, otherwise] = [0, 1, 2].map(|at| self.node(operands[at]));
                let differ = self.builder.xor(then, otherwise);
                let changes = self.builder.and(holds, differ);
                self.builder.xor(otherwise, changes)
            }
            _ => translate(self.task.stages, self, stage),
        };
        self.builder.lir.set_origin(outer);
        node
    }

    /// Whether this kernel computes a bool from other values.
    fn is_test(&self, value: Value) -> bool {
        let is_computed =
            self.task.stages.get(value).is_some_and(|stage| matches!(stage.expr, Expr::Elem(..)));
        self.program.kind(value) == Kind::Bool && is_computed && (self.task.find)(value, None).is_none()
    }

    /// Runs a loop for one vector, and gives each result a node. The kernel has one row. The loop's scalars are vectors
    /// with equal lanes, so that a kernel needs no scalar arithmetic. Of a recurrence, it runs one step.
    fn loop_on_registers(&mut self, looped: &PixelLoop) {
        let looped = TypedLoop::new(self.program, looped, Unit::Vector, |table| self.table(table));
        let mut nodes: Vec<Node> = looped.inputs.iter().map(|&input| self.node(input)).collect();
        let before = looped.body.carried.iter().filter(|_| looped.body.is_recurrence());
        nodes.extend(before.map(|carried| self.node(carried.current)));
        let given = nodes.len();
        // The lanes past the end of a row must not keep a loop going.
        if !(self.size().x as u32).is_multiple_of(self.builder.lir.lanes()) {
            let column = self.ramp(Axis::X, u16::MAX.into());
            nodes.push(self.builder.lt(column, i64::from(self.size().x)));
        }
        let (builder, grid) = (&mut self.builder, self.grid);
        let in_registers = |&node: &Node| {
            let info = &builder.graph[node];
            builder.view_of_values(grid, Storage::holding(info.kind, info.range), vec![None])
        };
        let views: Vec<View> = nodes.iter().map(in_registers).collect();
        tiling::run_rows(
            builder,
            grid,
            1,
            views.iter().zip(nodes).map(|(&view, node)| Action::store(view, node)).collect(),
        );
        let loaded: Vec<Val> =
            views.into_iter().map(|view| builder.read_cell(view, Point::ZERO, None)).collect();
        let ((inputs, before), occupied) =
            (loaded[..given].split_at(looped.inputs.len()), loaded.get(given).copied());
        let results = if looped.body.is_recurrence() {
            let inputs = inputs.iter().map(|&input| pointwise::Vals::from_elem(input, 1)).collect();
            pointwise::LoopEmitter::new(builder, &looped, 1, inputs, occupied).iteration(before)
        } else {
            pointwise::loop_on_vector(builder, &looped, inputs, occupied)
        };
        for (carried, result) in looped.body.carried.iter().zip(results) {
            self.nodes.insert(carried.result, builder.uniform(result));
        }
    }

    /// The `X` or `Y` coordinate, which is at most `last`.
    fn ramp(&mut self, axis: Axis, last: i32) -> Node {
        let view =
            self.view(if axis == Axis::X { RowSet::X } else { RowSet::Y }, Channel::planar(Storage::U16));
        self.builder.load(self.grid, view, Range::new(0, last.into()))
    }

    /// The view of a loaded table or image, with a stride of zero between cells.
    fn indexed(&mut self, load: Value, rows: fn(plan::Buffer) -> RowSet) -> View {
        let buffer = self.task.stages.buffer(load).expect("it is loaded");
        self.view(rows(buffer), Channel::of(&self.program.buffers[buffer]))
    }

    /// The view of one channel of a written operand. All channels share its pointers.
    fn channel_of(&mut self, operand: usize, layout: Channel) -> View {
        let (first, offset) = (self.operands[operand].1, (layout.channel * layout.element_bytes()) as i32);
        let view = self.builder.view_of(Addressing { offset, ..self.builder.layout(first) }, layout.storage);
        self.builder.views[view].base = self.builder.views[first].base;
        view
    }

    fn view(&mut self, rows: RowSet, layout: Channel) -> View {
        let operand = self.operand(Place::local(rows, layout), None, false);
        self.operands[operand].1
    }

    fn load(&mut self, value: Value, place: Place, sampling: Option<Sampling>, reach: Reach) -> Node {
        let (position, ranges) = (self.operand(place, sampling, false), &self.program.ranges);
        let (operand, view, load) = &mut self.operands[position];
        operand.reach = operand.reach.union(reach);
        let range = ranges[value].union(ranges[place.border.constant().unwrap_or(value)]);
        *load.get_or_insert_with(|| self.builder.load(self.grid, *view, range))
    }

    /// The position of an operand, which is added if it is new.
    fn operand(
        &mut self,
        Place { rows, layout, border }: Place,
        sampling: Option<Sampling>,
        is_written: bool,
    ) -> usize {
        let sampling = sampling.unwrap_or(self.identity());
        let is_same =
            |(it, ..): &(RowOperand, _, _)| (it.rows, it.border, it.sampling) == (rows, border, sampling);
        if let Some(position) = self.operands.iter().position(is_same) {
            return position;
        }
        let table_bytes = match rows {
            RowSet::Table(table) => {
                let length = self.program.extent(self.program.buffers[table].domain).x as usize;
                (length * layout.element_bytes()).next_multiple_of(TABLE_PADDING)
            }
            RowSet::Uniform(_) => TABLE_PADDING,
            _ => 0,
        };
        // The size matters only for a table that fits in registers.
        let bytes = if table_bytes <= TABLE_PADDING { table_bytes } else { 0 };
        let role = if is_written { Role::Output } else { Role::Input };
        let object = self.builder.lir.object(Unit::Vector, bytes as u64, role);
        let pixel_bytes = layout.pixel_bytes() as i32;
        let strides = Point::new(
            if rows.is_walked() { pixel_bytes } else { 0 },
            if rows.moves() { ROW_STRIDE } else { 0 },
        );
        let offset = (layout.channel * layout.element_bytes()) as i32;
        let view = self.builder.view_of(Addressing { object, offset, strides }, layout.storage);
        if rows.is_walked() {
            let lir = &mut self.builder.lir;
            let walked = self.walked.entry(layout.pixel_bytes()).or_insert_with(|| {
                let zero = lir.int(0);
                lir.induction(zero, pixel_bytes * lir.lanes() as i32, Range::new(0, i32::MAX.into()))
            });
            self.builder.views[view].base = Some(*walked);
        }
        let operand = RowOperand {
            rows,
            layout,
            reach: Reach::default(),
            border,
            sampling,
            is_written,
            first_pointer: 0,
        };
        self.operands.push((operand, view, None));
        self.operands.len() - 1
    }
}
