//! Writes the loops that run for each pixel.
//!
//! Compilers only vectorise innermost loops. So a pixel's loop runs on a group of *lanes*, and each stretch of its body
//! is an inner loop over those. What passes from one stretch to another lies in an array. The step of a recurrence has
//! one pixel at a time, and needs neither.

use cranelift_entity::{EntityRef, SecondaryMap};
use ir::{Block, Carried, Inst, InstKind, Loop, LoopKind, Op, Range, Storage, Value};
use plan::{PixelLoop, Program};
use rustc_hash::FxHashMap;

use super::graph::Phase;
use super::row::Row;
use crate::arithmetic::{Operand, c_type, expression, storage_for};
use crate::names::local;
use crate::symbols::columns;

/// A mask for all of them fills the widest vector.
const LANES: u32 = 64;
/// The iterations between two questions whether to stop.
pub const PATIENCE: u32 = 4096;

pub struct Body<'r, 'a> {
    pub row: &'r mut Row<'a>,
    has_lanes: bool,
    /// Whether pixels that have left a loop go on computing, with values outside the ranges.
    has_idle_lanes: bool,
    /// The inputs, and whatever else the caller gives a meaning.
    pub bound: FxHashMap<Value, Operand>,
    arrays: FxHashMap<Value, Variable>,
    uses: SecondaryMap<Value, usize>,
    /// Those of each loop that is open.
    carried: Vec<Vec<Variable>>,
}

/// What can be assigned to. With lanes, that of an image is an array.
#[derive(Clone)]
struct Variable {
    place: String,
    storage: Storage,
    is_array: bool,
}

pub fn range_of_carried(program: &Program, carried: &Carried) -> Range {
    program.ranges[carried.current].union(program.ranges[carried.result])
}

pub fn in_lanes(row: &mut Row, phase: &Phase, looped: &PixelLoop, inputs: &[Value], results: &[Value]) {
    let (pass, names) = (row.pass, Vec::from_iter(phase.lines.iter().map(|&line| row.takes_line(line))));
    let mut body = Body::new(row, &looped.body, true, inputs, phase);
    results.iter().for_each(|&result| body.uses[result] += 1);
    let width = columns(pass.size);
    body.row.code.open(format!("for (int32_t left = 0; left < {width}; left += {LANES})"));
    body.row.code.constant(
        "int32_t",
        "count",
        format!("{width} - left < {LANES} ? {width} - left : {LANES}"),
    );
    body.repeat(&looped.body);
    body.stretch(&[], results, |body| {
        for ((name, &line), &result) in names.iter().zip(&phase.lines).zip(results) {
            let value = body.operand(result).to(pass.graph.lines[line].storage());
            body.row.code.line(format!("{name}[x] = {value};"));
        }
    });
    row.code.close();
}

impl<'r, 'a> Body<'r, 'a> {
    pub fn new(
        row: &'r mut Row<'a>,
        looped: &Loop,
        has_lanes: bool,
        inputs: &[Value],
        phase: &Phase,
    ) -> Self {
        let bound =
            inputs.iter().zip(&phase.roots).map(|(&input, &root)| (input, row.pass.operand(root))).collect();
        let is_per_pixel = |looped: &Loop| matches!(looped.kind, LoopKind::PerPixel { .. });
        let has_idle_lanes = is_per_pixel(looped)
            || looped.body.any(&|it| matches!(it, InstKind::Loop(inner) if is_per_pixel(inner)));
        let mut uses = SecondaryMap::new();
        looped.body.walk(&mut |inst| inst.kind.operands().into_iter().for_each(|value| uses[value] += 1));
        looped.body.yields.iter().for_each(|&value| uses[value] += 1);
        if has_lanes || looped.body.any(&|it| matches!(it, InstKind::Loop(_))) {
            row.may_stop = true;
            row.code.line("uint32_t iterations = 0;");
        }
        Self {
            row,
            has_lanes,
            has_idle_lanes,
            bound,
            arrays: FxHashMap::default(),
            uses,
            carried: Vec::new(),
        }
    }

    fn program(&self) -> &'a Program {
        self.row.pass.symbols.program
    }

    fn is_wide(&self, value: Value) -> bool {
        self.has_lanes && !self.program().is_scalar(value)
    }

    pub fn operand(&self, value: Value) -> Operand {
        let (program, symbols) = (self.program(), self.row.pass.symbols);
        let (storage, range) =
            (storage_for(program.kind(value), program.ranges[value]), program.ranges[value]);
        let range = if self.has_idle_lanes && !program.is_scalar(value) { Range::FULL } else { range };
        let own =
            || Operand::new(local(symbols.source_name(value), format!("u{}", value.index())), storage, range);
        self.bound.get(&value).cloned().unwrap_or_else(own)
    }

    pub fn define(&mut self, value: Value, definition: impl FnOnce(&Operand) -> String) {
        let own = self.operand(value);
        self.row.code.constant(c_type(own.storage), &own.text, definition(&own));
    }

    fn variable(&mut self, value: Value, range: Range) -> Variable {
        let (name, is_array) = (self.operand(value).text, self.is_wide(value));
        let storage = storage_for(self.program().kind(value), range);
        let (name, length, index) = match is_array {
            true => (format!("{name}_lanes"), format!("[{LANES}]"), "[lane]"),
            false => (format!("{name}_now"), String::new(), ""),
        };
        self.row.code.variable(c_type(storage), &name, length);
        let place = name + index;
        Variable { place, storage, is_array }
    }

    /// Defines a value as what a variable holds now. An array is read by each stretch that needs it.
    fn find_in(&mut self, value: Value, variable: &Variable) {
        match variable.is_array {
            true => _ = self.arrays.insert(value, variable.clone()),
            false => self.read(value, variable),
        }
    }

    fn read(&mut self, value: Value, variable: &Variable) {
        self.define(value, |own| {
            Operand::new(&variable.place, variable.storage, Range::FULL).to(own.storage)
        });
    }

    fn set(&mut self, variable: &Variable, value: Value) {
        self.row.code.line(format!("{} = {};", variable.place, self.operand(value).to(variable.storage)));
    }

    /// Ends a stretch by setting some variables.
    fn assign(&mut self, stretch: &[&Inst], variables: &[Variable], values: &[Value]) {
        let (arrays, others): (Vec<_>, Vec<_>) = variables.iter().zip(values).partition(|it| it.0.is_array);
        let read = Vec::from_iter(arrays.iter().map(|it| *it.1));
        self.stretch(stretch, &read, |body| arrays.iter().for_each(|it| body.set(it.0, *it.1)));
        others.into_iter().for_each(|it| self.set(it.0, *it.1));
    }

    /// Writes operations that follow one another, and an ending that reads some values.
    fn stretch(&mut self, insts: &[&Inst], read_at_end: &[Value], ending: impl FnOnce(&mut Self)) {
        let (wide, single): (Vec<&Inst>, Vec<&Inst>) =
            insts.iter().partition(|it| self.is_wide(it.kind.defined()[0]));
        single.into_iter().for_each(|inst| self.eval(inst));
        if !self.has_lanes || wide.is_empty() && read_at_end.is_empty() {
            return ending(self);
        }
        let mut read =
            Vec::from_iter(wide.iter().flat_map(|it| it.kind.operands()).chain(read_at_end.iter().copied()));
        read.sort_unstable();
        let reads =
            |value: Value| read.partition_point(|&it| it <= value) - read.partition_point(|&it| it < value);
        let mut kept = Vec::from_iter(wide.iter().map(|inst| inst.kind.defined()[0]));
        kept.retain(|&value| self.uses[value] > reads(value));
        let kept =
            Vec::from_iter(kept.into_iter().map(|it| (it, self.variable(it, self.program().ranges[it]))));
        read.dedup();

        self.row.code.open("for (int32_t lane = 0; lane < count; lane++)");
        self.row.code.constant("int32_t", "x", "left + lane");
        self.row.body();
        for value in read {
            self.arrays.get(&value).cloned().into_iter().for_each(|array| self.read(value, &array));
        }
        wide.into_iter().for_each(|inst| self.eval(inst));
        kept.iter().for_each(|(value, array)| self.set(array, *value));
        ending(self);
        self.row.code.close();
        self.arrays.extend(kept);
    }

    fn eval(&mut self, inst: &Inst) {
        let (InstKind::Eval { dest, op }, pass) = (&inst.kind, self.row.pass) else {
            unreachable!("it is no control")
        };
        self.row.code.quote(&self.program().module, inst.origin);
        let own = self.operand(*dest);
        let value = match *op {
            Op::Elem(elem, ref operands) => expression(
                elem,
                &Vec::from_iter(operands.iter().map(|&it| self.operand(it))),
                own.storage,
                own.range,
            ),
            Op::Splat(source) | Op::Reduce { source, .. } => self.operand(source).to(own.storage),
            Op::Index { array, index } => {
                let (table, symbols) = (pass.loaded[&array], pass.symbols);
                let index = self.operand(index).clamped(0, symbols.length(table) - 1);
                symbols.element(table, format!("{}[{index}]", symbols.variable(table))).to(own.storage)
            }
            _ => unreachable!("`{op}` is not pointwise"),
        };
        self.define(*dest, |_| value);
    }

    /// Writes a block up to its last stretch, which it gives back.
    pub fn instructions<'b>(&mut self, block: &'b Block) -> Vec<&'b Inst> {
        let mut open = Vec::new();
        for inst in &block.insts {
            match inst.kind {
                // It asks whether any pixel is still in the loop.
                InstKind::Eval { dest, op: Op::Reduce { source, .. } } if self.has_lanes => {
                    let any = self.operand(dest).text;
                    self.row.code.line(format!("uint8_t {any} = 0;"));
                    let ending = |body: &mut Self| {
                        body.row.code.line(format!("{any} |= {};", body.operand(source).text))
                    };
                    self.stretch(&std::mem::take(&mut open), &[source], ending);
                }
                InstKind::Eval { .. } if self.has_lanes => open.push(inst),
                InstKind::Eval { .. } => self.eval(inst),
                ref control => {
                    self.stretch(&std::mem::take(&mut open), &[], |_| ());
                    self.row.code.quote(&self.program().module, inst.origin);
                    self.control(control);
                }
            }
        }
        open
    }

    fn block(&mut self, block: &Block, variables: &[Variable]) {
        let last = self.instructions(block);
        self.assign(&last, variables, &block.yields);
    }

    fn control(&mut self, control: &InstKind) {
        match control {
            InstKind::If { condition, then, otherwise, results } => {
                let variables =
                    Vec::from_iter(results.iter().map(|&it| self.variable(it, self.program().ranges[it])));
                self.row.code.open(format!("if ({})", self.operand(*condition).text));
                self.block(then, &variables);
                self.row.code.otherwise();
                self.block(otherwise, &variables);
                self.row.code.close();
                results.iter().zip(&variables).for_each(|(&result, variable)| self.find_in(result, variable));
            }
            InstKind::Loop(looped) => self.repeat(looped),
            InstKind::Break { condition, values } => {
                let variables =
                    self.carried.last().expect("a break is in a loop").iter().cloned().zip(values);
                let is_changed = |(variable, value): &(Variable, &Value)| {
                    self.arrays.get(value).is_none_or(|array| array.place != variable.place)
                };
                let (variables, values): (Vec<_>, Vec<Value>) = variables.filter(is_changed).unzip();
                self.row.code.open(format!("if ({})", self.operand(*condition).text));
                self.assign(&[], &variables, &values);
                self.row.code.line("break;");
                self.row.code.close();
            }
            InstKind::Eval { .. } | InstKind::Where { .. } => unreachable!("it is legal control"),
        }
    }

    fn repeat(&mut self, Loop { kind, carried, body }: &Loop) {
        let declare = |it: &Carried| self.variable(it.current, range_of_carried(self.program(), it));
        let variables = Vec::from_iter(carried.iter().map(declare));
        self.assign(&[], &variables, &Vec::from_iter(carried.iter().map(|it| it.init)));
        if let LoopKind::Counted { index, start, end } = *kind {
            let [index_name, start, end] = [index, start, end].map(|it| self.operand(it).text);
            let counter = format!("{index_name}_count");
            self.row.code.open(format!("for (int64_t {counter} = {start}; {counter} < {end}; {counter}++)"));
            self.define(index, |own| format!("({}){counter}", c_type(own.storage)));
        } else {
            self.row.code.open("for (;;)");
        }
        self.row.code.line(format!("if (++iterations % {PATIENCE} == 0 && must_stop(&f->crew)) return 0;"));
        carried.iter().zip(&variables).for_each(|(it, variable)| self.find_in(it.current, variable));
        self.carried.push(variables.clone());
        self.block(body, &variables);
        self.carried.pop();
        self.row.code.close();
        carried.iter().zip(&variables).for_each(|(it, variable)| self.find_in(it.result, variable));
    }
}
