//! Lowers a program of nests: each nest becomes draws, and all else the controller's code.
//!
//! | Part | Module |
//! |---|---|
//! | Branches and loops | This one |
//! | Where buffers lie; scalars and the elements of tables | `buffers`, `scalars` |
//! | Compiling a shader and starting its draw | `draws` |
//! | Stores, recurrences and the simple routines | `nests`, `routines` |
//! | Scans; `grow` and `label` | `scans`, `regions` |
//! | Reductions, histograms and scatters | `accumulate` |
//! | The controller's code through the shared code generator, and the listing | `listing` |

mod accumulate;
mod buffers;
mod draws;
mod listing;
mod nests;
mod regions;
mod routines;
mod scalars;
mod scans;

use codegen::select::Selector;
use codegen::{DumpStage, Error, Mapped};
use cranelift_entity::SecondaryMap;
use ir::{Costs, Kind, Note, Passes, Value};
use lir::{Builder, Unit, Val};
use machine::GpuMachine;
use plan::{Counter, Loop, Program, Step};

use self::buffers::Buffers;
use self::draws::Command;
use crate::isa::Isa;
use crate::shader::{Compiler, Shader};

/// Maps a program of nests. The text of `stage` is kept. If it `is_approximate`, last bits of f32 may change.
pub fn map(
    program: &Program,
    machine: &GpuMachine,
    passes: &Passes,
    is_approximate: bool,
    stage: Option<DumpStage>,
) -> Result<Mapped, Error> {
    let (isa, mut lir) = (Isa::of_shaders(machine), Builder::new(passes));
    let compiler = Compiler {
        machine,
        isa: &isa,
        selector: Selector::new(&isa, passes),
        origins: &program.module.origins,
        keeps_scalar_code: stage == Some(DumpStage::Mir),
    };
    let mut lowering = Lowering {
        program,
        machine,
        passes,
        is_approximate,
        stage,
        compiler,
        buffers: Buffers::declare(program, &mut lir),
        lir,
        scalars: SecondaryMap::new(),
        commands: Vec::new(),
        shaders: Vec::new(),
        dumped: String::new(),
        notes: program.notes.clone(),
        prediction: Prediction { repeats: 1.0, draw_cycles: 0.0, depends_on_data: false },
    };
    lowering.steps(&program.body)?;
    lowering.listing()
}

struct Prediction {
    /// How often the step in hand is expected to run.
    repeats: f64,
    draw_cycles: f64,
    depends_on_data: bool,
}

struct Lowering<'a> {
    program: &'a Program,
    machine: &'a GpuMachine,
    passes: &'a Passes,
    is_approximate: bool,
    stage: Option<DumpStage>,
    compiler: Compiler<'a>,
    /// The controller's function.
    lir: Builder,
    buffers: Buffers,
    scalars: SecondaryMap<Value, Option<Val>>,
    /// What the numbers of the controller's effects stand for.
    commands: Vec<Command>,
    shaders: Vec<(Shader, ir::Origin)>,
    /// The shaders at the stage that was asked for.
    dumped: String,
    notes: Vec<Note>,
    prediction: Prediction,
}

impl Lowering<'_> {
    fn steps(&mut self, steps: &[Step]) -> Result<(), Error> {
        for step in steps {
            match step {
                Step::Scalar(step, origin) => {
                    self.lir.set_origin(*origin);
                    self.scalar_step(step);
                }
                Step::Nest(nest) => self.nest(nest)?,
                Step::If { condition, then, otherwise, origin } => {
                    self.lir.set_origin(*origin);
                    let condition = self.scalar(*condition);
                    self.lir.begin_if(condition);
                    self.prediction.depends_on_data = true;
                    self.repeated(0.5, |this| {
                        this.steps(then)?;
                        this.lir.begin_else();
                        this.steps(otherwise)
                    })?;
                    self.lir.end();
                }
                Step::Loop(looped) => self.repeat(looped)?,
                Step::Break(condition, origin) => {
                    self.lir.set_origin(*origin);
                    let condition = self.scalar(*condition);
                    self.lir.break_if(condition);
                    self.prediction.depends_on_data = true;
                }
                // The texture unit needs no halo, and objects get their addresses from their lifetimes in the code.
                Step::Halo(..) | Step::Release(_) => {}
                Step::Layer(_) => unreachable!("the target has no layers"),
            }
        }
        Ok(())
    }

    /// Lowers what is expected to run so many times.
    fn repeated(
        &mut self,
        times: f64,
        lower: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let outer = self.prediction.repeats;
        self.prediction.repeats *= times;
        lower(self)?;
        self.prediction.repeats = outer;
        Ok(())
    }

    fn repeat(&mut self, looped: &Loop) -> Result<(), Error> {
        self.steps(&looped.entry)?;
        self.lir.set_origin(looped.origin);
        match looped.counter {
            Some(Counter { index, start, end, .. }) => {
                let (start, end) = (self.scalar(start), self.scalar(end));
                let counter = self.open_counted(start, end);
                self.define(index, counter);
            }
            None => self.lir.begin_loop(),
        }
        let likely = looped.counter.and_then(|counter| counter.likely);
        self.prediction.depends_on_data |= likely.is_none();
        self.repeated(likely.map_or(Costs::ASSUMED_ITERATIONS, |count| count.max(0) as f64), |this| {
            this.steps(&looped.body)
        })?;
        self.lir.set_origin(looped.origin);
        self.lir.end();
        Ok(())
    }

    /// Opens a loop over `start..end`, and gives its index.
    fn open_counted(&mut self, start: Val, end: Val) -> Val {
        let lir = &mut self.lir;
        let bounds = lir.range(start).union(lir.range(end));
        if ir::Storage::I32.holds(bounds) {
            let distance = lir.sub(end, start);
            let count = lir.max(distance, 0);
            lir.begin_repeat(count, false);
            return lir.induction(start, 1, bounds);
        }
        // The count may not fit a word, so the loop tests its own index.
        let next = lir.variable(Kind::Int, Unit::Scalar, bounds);
        lir.set(next, start);
        lir.begin_loop();
        let index = lir.get(next);
        let is_over = lir.le(end, index);
        lir.break_if(is_over);
        let following = lir.add(index, 1);
        lir.set(next, following);
        index
    }

    fn note(&mut self, text: String) {
        self.notes.push(Note { origin: self.lir.origin(), text });
    }
}
