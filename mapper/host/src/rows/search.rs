//! Compiles a kernel in a few shapes, and keeps the one with the least work for a pixel.

use codegen::allocate;
use codegen::select::Selector;
use ir::{Note, Pass, Passes, Storage};
use lir::{Op, Packed, Unit, Width, Word};
use machine::host::Isa;
use routines::Vectors;

use super::build::{Built, KernelSpec, LoopShape, build};
use super::code::{RowCode, RowStep};
use super::isa::Instruction;
use super::{RowKernel, VectorUnit, neon};
use crate::Error;

/// No further shape is tried once the earlier ones have this many operations in total.
const WORK: usize = 2500;
/// A row must be at least one register of the narrowest kind, so that strided accesses move whole chunks.
const FEWEST_LANES: u32 = 16;
/// With more rows, their streams would evict one another from the first-level cache.
const MOST_ROWS: usize = 4;
/// A long run down the columns reads each row once, and so gains from many more.
const TALL_ROWS: usize = 16;
/// A loop of more operations than this gains nothing from further lanes.
const LONG_LOOP: usize = 400;
/// The same for lanes past one register of bytes, which only save the loop's counting.
const LONG_UNROLLED_LOOP: usize = 100;

/// The kernels' intermediate forms as text, if dumps are wanted.
#[derive(Default)]
pub struct Texts {
    pub lir: String,
    pub mir: String,
}

pub struct RowCompiler<'a> {
    unit: &'a VectorUnit,
    selector: Selector<'a>,
    pub vectors: Vectors,
    pub passes: Passes,
    pub notes: Vec<Note>,
    pub texts: Option<Texts>,
}

struct RowDraft {
    shape: LoopShape,
    built: Built,
    code: RowCode,
    cycles_per_pixel: f64,
}

impl<'a> RowCompiler<'a> {
    pub fn new(unit: &'a VectorUnit, vectors: Vectors, passes: Passes) -> Self {
        // An out-of-order processor balances and schedules the operations itself. Arm's small cores are in order.
        let passes = passes.without(Pass::BalanceSlots);
        let passes = if unit.isa == Isa::Neon { passes } else { passes.without(Pass::Schedule) };
        Self { unit, selector: Selector::new(unit, &passes), vectors, passes, notes: Vec::new(), texts: None }
    }

    pub fn register_bytes(&self) -> usize {
        self.unit.register_bytes as usize
    }

    pub fn compile(&mut self, task: &KernelSpec) -> Result<RowKernel, Error> {
        // A loop of the program runs until its last lane is done.
        let lanes = if task.has_loop() { self.unit.register_bytes } else { self.unit.most_lanes };
        let widest = LoopShape { lanes: lanes.min(task.most_lanes.unwrap_or(u32::MAX)), rows: 1 };
        let built = build(task, widest, self.unit, &self.passes);
        let first = LoopShape { lanes: self.enough_lanes(&built, widest.lanes), ..widest };
        let reach = built.operands.iter().map(|operand| operand.reach.y.growth() as usize).max().unwrap_or(0);
        let mut best = if first == widest { self.finish(built, first)? } else { self.draft(task, first)? };
        let (mut work, alone) = (best.code.steps.len(), best.cycles_per_pixel);
        // Beside gathers, the loads that rows could share count for little.
        let shares_rows =
            reach > 0 && !best.code.gathers() && !task.has_loop() && self.passes.enabled(Pass::Unroll);
        // Tries more rows first, and then fewer lanes for as long as values are spilled.
        for (rows, halvings) in [(MOST_ROWS, 0), (TALL_ROWS, 0), (1, 1), (1, 2)] {
            let shape = LoopShape { lanes: first.lanes >> halvings, rows: rows.max(best.shape.rows) };
            let (is_tried, growth) = match rows {
                MOST_ROWS => (shares_rows, 2.0),
                TALL_ROWS => (reach >= TALL_ROWS - MOST_ROWS && 2.0 * best.cycles_per_pixel < alone, 1.0),
                _ => (best.code.spill_bytes > 0 && shape.lanes >= FEWEST_LANES, 0.25),
            };
            if is_tried && work + (growth * best.code.steps.len() as f64) as usize <= WORK {
                let draft = self.draft(task, shape)?;
                work += draft.code.steps.len();
                if draft.cycles_per_pixel < best.cycles_per_pixel {
                    best = draft;
                }
            }
        }
        self.keep(task, best)
    }

    /// The most lanes with which the loop is short, or else those that fill one register with its widest values.
    fn enough_lanes(&self, built: &Built, widest: u32) -> u32 {
        let vectors = built
            .function
            .insts
            .values()
            .filter(|it| it.ty.unit == Unit::Vector && !matches!(it.op, Op::Assume(_)));
        let bytes =
            Vec::from_iter(vectors.map(|inst| Storage::holding(inst.ty.kind, inst.ty.range).bytes().min(4)));
        let operations = |lanes: u32| {
            bytes
                .iter()
                .map(|bytes| (lanes * bytes).div_ceil(self.unit.register_bytes) as usize)
                .sum::<usize>()
        };
        let is_enough = |&lanes: &u32| {
            let long = if lanes > self.unit.register_bytes { LONG_UNROLLED_LOOP } else { LONG_LOOP };
            lanes / 2 < FEWEST_LANES
                || operations(lanes) <= long
                || 3 * operations(lanes / 2) > 2 * operations(lanes)
        };
        [widest, widest / 2].into_iter().find(is_enough).unwrap_or(widest / 4)
    }

    fn draft(&self, task: &KernelSpec, shape: LoopShape) -> Result<RowDraft, Error> {
        self.finish(build(task, shape, self.unit, &self.passes), shape)
    }

    fn finish(&self, built: Built, shape: LoopShape) -> Result<RowDraft, Error> {
        let code = self.allocated(&built, shape, self.unit, self.passes.without(Pass::Schedule))?;
        let body = code.steps.iter().skip_while(|step| !matches!(step, RowStep::BeginRow));
        let cycles_per_pixel =
            body.map(|step| cycles(step, code.lanes as u32, self.unit.register_bytes)).sum::<f64>()
                / (code.lanes * shape.rows) as f64;
        Ok(RowDraft { shape, built, code, cycles_per_pixel })
    }

    fn allocated(
        &self,
        built: &Built,
        shape: LoopShape,
        unit: &VectorUnit,
        passes: Passes,
    ) -> Result<RowCode, Error> {
        let selected = self.selector.select(self.selector.legalise(&built.function))?;
        Ok(RowCode::new(&allocate(selected, unit, passes)?, &built.operands, shape.lanes as usize))
    }

    fn keep(
        &mut self,
        task: &KernelSpec,
        RowDraft { shape, built, mut code, cycles_per_pixel }: RowDraft,
    ) -> Result<RowKernel, Error> {
        if self.passes.enabled(Pass::Schedule) {
            let unit = self.unit.limited_to(neon::registers_for_schedule(&code, self.unit));
            code = self.allocated(&built, shape, &unit, self.passes)?;
        }
        if let Some(texts) = &mut self.texts {
            texts.lir += &built.function.to_string();
            texts.mir += &self
                .selector
                .select(self.selector.legalise(&built.function))?
                .display(self.unit)
                .to_string();
        }
        let operations = code.steps.iter().skip_while(|step| !matches!(step, RowStep::BeginRow)).count();
        let rows = if shape.rows > 1 { format!(" of {} rows", shape.rows) } else { String::new() };
        let text = format!("a loop along the row: {operations} operations for {} pixels{rows}", shape.lanes);
        self.notes.extend(built.notes);
        let pointers = built.operands.last().map_or(0, |last| last.pointers(shape.rows).end);
        code.prefetching = (task.prefetches && code.labels.is_empty() && !code.gathers()).then_some(pointers);
        self.notes.push(Note { origin: task.origin(), text });
        RowKernel::new(code, built.operands, (shape.rows, cycles_per_pixel), self.unit, task)
    }
}

/// Estimates a step's cycles, on a core that does two full-width operations a cycle.
fn cycles(step: &RowStep, lanes: u32, register_bytes: u32) -> f64 {
    let RowStep::Do(op) = step else { return 0.5 };
    match op.instruction {
        // Part of a register is split from interleaved pixels chunk by chunk.
        Instruction::Load(width) | Instruction::Store(width) if op.place.pitch > width.bytes() as usize => {
            let elements = (op.place.pitch / width.bytes() as usize) as f64;
            elements * if lanes * width.bytes() < register_bytes { 2.0 } else { 0.75 }
        }
        Instruction::Store(_) => 1.5,
        Instruction::Gather(_) | Instruction::LookUp | Instruction::Lanes(Word::Packed(Packed::Div, _)) => {
            16.0
        }
        Instruction::Lanes(Word::Packed(Packed::Mul, Width::W8)) => 3.0,
        Instruction::Load(_) | Instruction::LoadWidened(..) => 0.75,
        _ => 0.5,
    }
}
