//! Turns image operations into the shared back end's nests, and so into one loop of its low-level IR.

use codegen::mir::{Role, Unit};
use ir::Note;
use ir::{Axis, Border, Elem, Kind, Loop, Module, Op, Origin, Passes, Range, Ranges, Storage, Value};
use kernel::lir::{self, Val};
use kernel::nest::{self, Grid, Nests, Node, Plane, Point, Reach, Read, Sink, storage_for};
use kernel::{CostModel, Streaming, Style, Work};
use rustc_hash::FxHashMap;

use super::{Layout, Operand, ROW_STRIDE, Rows, VectorUnit};
use crate::plan::{Facts, TABLE_PADDING, neighbours};

/// How an image that is not in memory is computed.
#[derive(Clone, Copy)]
pub enum Definition<'m> {
    Op(&'m Op),
    /// It is a result of a loop in which no pixel depends on another.
    Loop(&'m Loop),
}

/// What a kernel is to compute.
pub struct Task<'a> {
    pub facts: &'a Facts<'a>,
    pub stores: Vec<(Value, Rows, Layout)>,
    /// Where an image lies, if it is in memory. With a border, it lies where its neighbours can be read under that.
    pub find: &'a dyn Fn(Value, Option<Border>) -> Option<(Rows, Layout, Border)>,
    /// The bytes of all the images that it writes. Line buffers do not count.
    #[cfg_attr(not(all(feature = "jit", target_arch = "x86_64")), expect(dead_code))]
    pub written_bytes: u64,
    pub has_loop: bool,
}

/// The choices that decide a kernel's loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub lanes: u32,
    pub rows: usize,
}

pub struct Built {
    pub function: lir::Function,
    pub operands: Vec<Operand>,
    pub notes: Vec<Note>,
    pub nests: String,
}

pub(super) struct Builder<'a> {
    pub nests: Nests<'static>,
    pub module: &'a Module,
    pub ranges: &'a Ranges,
    task: &'a Task<'a>,
    pub grid: Grid,
    operands: Vec<(Operand, Plane, Option<Node>)>,
    pub nodes: FxHashMap<Value, Node>,
    /// How many bytes along the row the loop has come, for each size of pixel.
    walked: FxHashMap<usize, Val>,
}

pub fn build(task: &Task, shape: Shape, unit: &VectorUnit, passes: &Passes, keeps_text: bool) -> Built {
    let Facts { module, ranges, .. } = task.facts;
    let style = Style { first_axis: Axis::X, lanes: false, ..Style::DEFAULT };
    let mut builder = Builder {
        nests: Nests::for_rows(costs(unit), style, passes),
        module,
        ranges,
        task,
        grid: Grid::pixels(Point::new(module.size[0] as i32, shape.rows as i32)),
        operands: Vec::new(),
        nodes: FxHashMap::default(),
        walked: FxHashMap::default(),
    };
    builder.nests.keeps_text = keeps_text;
    let lir = &mut builder.nests.lir;
    lir.set_origin(task.facts.origin(task.stores[0].0));
    // The call gives the true count. This one only says that the loop is worth moving invariants out of.
    let vectors = lir.int(u16::MAX.into());
    lir.begin_repeat(vectors, true);
    lir.set_lanes(shape.lanes);
    let store = |&(value, rows, layout): &(Value, Rows, Layout)| {
        let (node, operand) = (builder.node(value), builder.operand(rows, layout, Border::Nearest, true));
        Sink::store(builder.operands[operand].1, node)
    };
    let sinks = task.stores.iter().map(store).collect();
    builder.nests.run_rows(builder.grid, shape.rows as i32, sinks);
    builder.nests.lir.set_lanes(0);
    builder.nests.lir.end();
    let mut operands: Vec<Operand> = builder.operands.iter().map(|&(operand, ..)| operand).collect();
    operands.iter_mut().fold(0, |first_pointer, operand| {
        operand.first_pointer = first_pointer;
        operand.pointers(shape.rows).end
    });
    let (function, notes, nests) = builder.nests.finish();
    Built { function, operands, notes, nests }
}

fn costs(unit: &VectorUnit) -> CostModel {
    CostModel {
        slots: Work { arithmetic: 2.0, sums: 0.0, memory: 1.0, links: 1.0 },
        registers: unit.registers,
        multiply_add: false,
        loop_overhead: 0.0,
        memory: u64::MAX,
        instruction_words: u64::MAX,
        streaming: Some(Streaming {
            lanes: unit.register_bytes,
            bytes_per_cycle: 8.0,
            row_cycles: 0.0,
            latency: 0.0,
            in_flight: 0,
        }),
    }
}

impl Builder<'_> {
    pub fn node(&mut self, value: Value) -> Node {
        if let Some(&node) = self.nodes.get(&value) {
            return node;
        }
        let node = if let Some(literal) = self.task.facts.literal(value) {
            self.nests.constant(literal)
        } else if !self.module.values[value].ty.is_image() {
            let plane = self.uniform(value);
            let loaded = self.nests.read_cell(plane, Point::ZERO, None);
            self.nests.uniform(loaded)
        } else if let Some((rows, layout, border)) = (self.task.find)(value, None) {
            self.load(value, (rows, layout, border), Reach::default())
        } else {
            self.compute(value)
        };
        let node = self.nests.crop(node, self.ranges[value]);
        self.nodes.insert(value, node);
        node
    }

    fn compute(&mut self, value: Value) -> Node {
        let outer = self.nests.lir.origin();
        self.nests.lir.set_origin(self.origin(value));
        let node = match self.task.facts.definition(value) {
            Definition::Op(op) => self.eval(op),
            Definition::Loop(looped) => {
                self.loop_on_registers(looped);
                self.nodes[&value]
            }
        };
        self.nests.lir.set_origin(outer);
        node
    }

    fn origin(&self, value: Value) -> Origin {
        self.task.facts.origin(value)
    }

    fn eval(&mut self, op: &Op) -> Node {
        if let Some((source, border, reach)) = neighbours(op, self.ranges) {
            let place = (self.task.find)(source, Some(border)).expect("neighbours are read from memory");
            let load = self.load(source, place, reach);
            return match op {
                Op::Template { filter, taps, .. } => self.nests.template(*filter, taps, load),
                _ => self.nests.crop(Read { node: load, offset: reach.low() }, Range::FULL),
            };
        }
        match *op {
            Op::Coordinate(axis) => self.coordinate(axis, self.module.size[axis as usize] - 1),
            Op::Splat(source) => self.node(source),
            // As logic, a choice between tests stays in masks. Selection makes it one instruction again.
            Op::Elem(Elem::Select, ref operands) if operands[1..].iter().all(|&arm| self.is_test(arm)) => {
                let [holds, then, otherwise] = [0, 1, 2].map(|at| self.node(operands[at]));
                let differ = self.nests.elem(Elem::Xor, &[then, otherwise]);
                let changes = self.nests.elem(Elem::And, &[holds, differ]);
                self.nests.elem(Elem::Xor, &[otherwise, changes])
            }
            Op::Elem(elem, ref operands) => {
                let operands: Vec<Node> = operands.iter().map(|&operand| self.node(operand)).collect();
                self.nests.elem(elem, &operands)
            }
            Op::Index { array, index } => {
                let (plane, index) = (self.uniform(array), self.clamped(index, self.length(array)));
                self.look_up(plane, index, self.length(array), array)
            }
            Op::At { source, x, y } => {
                let (Rows::Image(image), layout, border) =
                    (self.task.find)(source, None).expect("it is stored")
                else {
                    unreachable!("a gather reads a whole image")
                };
                let operand = self.operand(Rows::Whole(image), layout, border, false);
                let [width, height] = self.module.size.map(i64::from);
                let (x, y) = (self.clamped(x, width), self.clamped(y, height));
                let above = self.nests.mul(y, width);
                let index = self.nests.add(above, x);
                self.look_up(self.operands[operand].1, index, width * height, source)
            }
            _ => unreachable!("`{op}` needs the whole image"),
        }
    }

    /// Whether this kernel computes a bool from other values.
    fn is_test(&self, value: Value) -> bool {
        self.module.values[value].ty.kind == Kind::Bool
            && matches!(self.task.facts.op(value), Some(Op::Elem(..)))
            && (self.task.find)(value, None).is_none()
    }

    /// `X` or `Y`, which goes up to `last`.
    pub fn coordinate(&mut self, axis: Axis, last: u32) -> Node {
        let rows = if axis == Axis::X { Rows::X } else { Rows::Y };
        let operand = self.operand(rows, Layout::planar(Storage::U16), Border::Nearest, false);
        self.nests.load(self.grid, self.operands[operand].1, Range::new(0, last.into()))
    }

    pub fn length(&self, table: Value) -> i64 {
        self.module.values[table].ty.elements() as i64
    }

    fn clamped(&mut self, index: Value, length: i64) -> Node {
        let (node, inside) = (self.node(index), Range::new(0, length - 1));
        if inside.contains(self.ranges[index]) { node } else { self.nests.clamp(node, inside) }
    }

    fn look_up(&mut self, plane: Plane, index: Node, length: i64, of: Value) -> Node {
        // No range holds in the lanes and rows that lie outside the image.
        let index = self.nests.confine(index, length - 1);
        let bytes = self.nests.mul(index, i64::from(self.nests.planes[plane].storage.bytes()));
        self.nests.lookup(self.grid, plane, bytes, self.ranges[of])
    }

    /// The plane of a scalar or a table.
    pub fn uniform(&mut self, value: Value) -> Plane {
        let layout = Layout::planar(storage_for(self.module.values[value].ty.kind, self.ranges[value]));
        let operand = self.operand(Rows::Uniform(value), layout, Border::Nearest, false);
        self.operands[operand].1
    }

    fn load(&mut self, value: Value, (rows, layout, border): (Rows, Layout, Border), reach: Reach) -> Node {
        let position = self.operand(rows, layout, border, false);
        let (operand, plane, load) = &mut self.operands[position];
        operand.reach = operand.reach.union(reach);
        let range = self.ranges[value].union(self.ranges[border.constant().unwrap_or(value)]);
        *load.get_or_insert_with(|| self.nests.load(self.grid, *plane, range))
    }

    /// The position of an operand, which is added if it is new.
    fn operand(&mut self, rows: Rows, layout: Layout, border: Border, is_written: bool) -> usize {
        let is_same = |(known, ..): &(Operand, _, _)| (known.rows, known.border) == (rows, border);
        if let Some(position) = self.operands.iter().position(is_same) {
            return position;
        }
        let table_bytes = match rows {
            Rows::Uniform(table) => {
                (self.length(table) as usize * layout.element_bytes()).next_multiple_of(TABLE_PADDING)
            }
            _ => 0,
        };
        // Only a table that fits registers needs its size known.
        let bytes = if table_bytes <= TABLE_PADDING { table_bytes } else { 0 };
        let role = if is_written { Role::Output } else { Role::Input };
        let object = self.nests.lir.object(Unit::Vector, bytes as u64, role);
        let pixel_bytes = layout.pixel_bytes() as i32;
        let strides = Point::new(
            if rows.is_walked() { pixel_bytes } else { 0 },
            if rows.moves() { ROW_STRIDE } else { 0 },
        );
        let offset = (layout.channel * layout.element_bytes()) as i32;
        let plane = self.nests.view(nest::Layout { object, offset, strides }, layout.storage);
        if rows.is_walked() {
            let lir = &mut self.nests.lir;
            let walked = self.walked.entry(layout.pixel_bytes()).or_insert_with(|| {
                let zero = lir.int(0);
                lir.induction(zero, pixel_bytes * lir.lanes() as i32, Range::new(0, i32::MAX.into()))
            });
            self.nests.planes[plane].base = Some(*walked);
        }
        let operand = Operand { rows, layout, reach: Reach::default(), border, is_written, first_pointer: 0 };
        self.operands.push((operand, plane, None));
        self.operands.len() - 1
    }
}
