//! Compiles a kernel in a few shapes, and keeps the one with the least work for a pixel.

use codegen::allocate;
use codegen::select::Selector;
use ir::{Note, Pass, Passes};
use lir::{Packed, Width, Word};

use super::build::{Built, KernelSpec, LoopShape, build};
use super::code::{RowCode, RowStep};
use super::isa::Instruction;
use super::{RowKernel, VectorUnit};
use crate::Error;

/// No further shape is tried once the earlier ones have this many operations in total.
const WORK: usize = 2500;
/// A row must be at least one register of the narrowest kind, so that strided accesses move whole chunks.
const FEWEST_LANES: u32 = 16;
/// With more rows, their streams would evict one another from the first-level cache.
const MOST_ROWS: usize = 4;

/// The kernels' intermediate forms as text, if dumps are wanted.
#[derive(Default)]
pub struct Texts {
    pub lir: String,
    pub mir: String,
}

pub struct RowCompiler<'a> {
    unit: &'a VectorUnit,
    selector: Selector<'a>,
    passes: Passes,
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
    pub fn new(unit: &'a VectorUnit, passes: Passes) -> Self {
        // An out-of-order processor balances and schedules the operations itself.
        let passes = passes.without(Pass::BalanceSlots).without(Pass::Schedule);
        Self { unit, selector: Selector::new(unit, &passes), passes, notes: Vec::new(), texts: None }
    }

    pub fn register_bytes(&self) -> usize {
        self.unit.register_bytes as usize
    }

    pub fn compile(&mut self, task: &KernelSpec) -> Result<RowKernel, Error> {
        let widest = self.unit.register_bytes.min(task.most_lanes.unwrap_or(u32::MAX));
        let mut best = self.draft(task, LoopShape { lanes: widest, rows: 1 })?;
        let reaches_down = best.built.operands.iter().any(|operand| operand.reach.y.growth() > 0);
        let shares_rows = reaches_down && !task.has_loop() && self.passes.enabled(Pass::Unroll);
        let mut work = best.code.steps.len();
        // Tries more rows first, and then fewer lanes for as long as values are spilled.
        for lanes in [widest, widest / 2, widest / 4].into_iter().filter(|&lanes| lanes >= FEWEST_LANES) {
            let is_tried = if lanes == widest { shares_rows } else { best.code.spill_bytes > 0 };
            let shape = LoopShape { lanes, rows: if lanes == widest { MOST_ROWS } else { best.shape.rows } };
            let expected =
                best.code.steps.len() * lanes as usize * shape.rows / (best.code.lanes * best.shape.rows);
            if !is_tried || work + expected / 2 > WORK {
                continue;
            }
            let draft = self.draft(task, shape)?;
            work += draft.code.steps.len();
            if draft.cycles_per_pixel < best.cycles_per_pixel {
                best = draft;
            }
        }
        self.keep(task, best)
    }

    fn draft(&self, task: &KernelSpec, shape: LoopShape) -> Result<RowDraft, Error> {
        let built = build(task, shape, self.unit, &self.passes);
        let selected = self.selector.select(self.selector.legalise(&built.function))?;
        let code =
            RowCode::new(&allocate(selected, self.unit, self.passes)?, &built.operands, shape.lanes as usize);
        let body = code.steps.iter().skip_while(|step| !matches!(step, RowStep::BeginRow));
        let cycles_per_pixel = body.map(cycles).sum::<f64>() / (code.lanes * shape.rows) as f64;
        Ok(RowDraft { shape, built, code, cycles_per_pixel })
    }

    fn keep(
        &mut self,
        task: &KernelSpec,
        RowDraft { shape, built, code, cycles_per_pixel }: RowDraft,
    ) -> Result<RowKernel, Error> {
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
        self.notes.push(Note { origin: task.origin(), text });
        RowKernel::new(code, built.operands, (shape.rows, cycles_per_pixel), self.unit, task)
    }
}

/// Estimates a step's cycles, on a core that does two full-width operations a cycle.
fn cycles(step: &RowStep) -> f64 {
    let RowStep::Do(op) = step else { return 0.5 };
    match op.instruction {
        Instruction::Store(_) => 1.5,
        Instruction::Gather(_) | Instruction::LookUp | Instruction::Lanes(Word::Packed(Packed::Div, _)) => {
            16.0
        }
        Instruction::Lanes(Word::Packed(Packed::Mul, Width::W8)) => 3.0,
        Instruction::Load(_) | Instruction::LoadWidened(..) => 0.75,
        _ => 0.5,
    }
}
