//! The reference interpreter, which is the definition of the language.

mod angles;
mod arrays;
mod elementwise;
mod exact_sum;
mod lifetimes;
mod medians;
mod neighbours;
mod operations;
mod recurrence;
mod regions;
mod scatter;
mod sizes;
mod sums;
mod templates;
mod tensor;

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use crate::program::{Block, Op, Program, SizeId, Sizes, Statement, StatementKind, ValueId, VariableId};
use crate::{Data, Diagnostic, Live, Observer, StorageType, limits};
use arrays::zeros;
use lifetimes::{Lifetimes, Slot};
pub(crate) use operations::evaluate;
use tensor::by_kind;
pub(crate) use tensor::{Grid, Tensor};

/// What one run of a program is given.
#[derive(Clone, Debug)]
pub struct Run {
    /// `WIDTH` and `HEIGHT`, which the first image among the inputs has.
    pub width: usize,
    pub height: usize,
    /// One for each of [`Program::inputs`], with its kind and shape, and within its range.
    pub inputs: Vec<Data>,
    /// One for each of [`Program::params`], likewise.
    pub params: Vec<Data>,
    pub deadline: Option<Instant>,
}

/// Why a run gave no results.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    #[error("the reference interpreter ran out of time")]
    Timeout,
    #[error(
        "this computer has no memory left for the reference interpreter's next image, of {mebibytes} MiB"
    )]
    OutOfMemory { mebibytes: usize },
    /// The size, the inputs or the parameters do not suit the program.
    #[error("{0}")]
    BadArguments(String),
    /// The sizes of the images do not suit the program.
    #[error("{0}")]
    Sizes(Diagnostic),
}

/// Runs the first frame of `program` on the reference interpreter, and gives one result for each of [`Program::outputs`].
pub fn interpret(program: &Program, run: Run) -> Result<Vec<Data>, RunError> {
    observe(program, run, &mut Vec::new(), &mut ())
}

/// Runs one frame, with `observer` looking on. `kept` is empty before the first frame, and after each it holds one
/// value for each of [`Program::states`].
pub fn observe(
    program: &Program,
    run: Run,
    kept: &mut Vec<Data>,
    observer: &mut dyn Observer,
) -> Result<Vec<Data>, RunError> {
    let Run { width, height, inputs, params, deadline } = run;
    if !limits::allows_image(width, height) {
        let message =
            format!("a size of {width}x{height} is past the limit of 1 to 65,535 a side and 2^30 pixels");
        return Err(RunError::BadArguments(message));
    }
    let inputs = admit(inputs, program.inputs.iter().map(|input| (&input.name, &input.ty)))?;
    let input_sizes: Vec<[u32; 2]> = inputs.iter().map(size_of_image).collect();
    let sizes =
        program.resolve_sizes([width as u32, height as u32], &input_sizes).map_err(RunError::Sizes)?;
    let params = admit(params, program.params.iter().map(|param| (&param.name, &param.ty)))?;
    let stop = observer.stop_flag();
    let mut interpreter = Interpreter {
        program,
        lifetimes: &Lifetimes::of(program),
        kept: &admit_kept(kept, program, &sizes)?,
        sizes,
        line: None,
        deadline,
        stop: stop.as_deref(),
        inputs: inputs.into_iter().map(Some).collect(),
        params: params.into_iter().map(Some).collect(),
        values: vec![None; program.values.len()],
        variables: vec![None; program.variables.len()],
        observer,
    };
    interpreter.block(&program.body, None)?;
    *kept = program.states.iter().map(|state| interpreter.variable(state.variable).clone()).collect();
    for (state, data) in program.states.iter().zip(kept) {
        interpreter.observer.ended(state.variable, data.clone());
    }
    Ok(program.outputs.iter().map(|output| interpreter.variable(output.variable).clone()).collect())
}

fn size_of_image(image: &Data) -> [u32; 2] {
    [1, 0].map(|axis| image.axes().get(axis).map_or(0, |&side| side.try_into().unwrap_or(u32::MAX)))
}

/// Checks what the caller gave against the declarations. An image may have any size.
fn admit<'a>(
    given: Vec<Data>,
    declared: impl ExactSizeIterator<Item = (&'a String, &'a StorageType)>,
) -> Result<Vec<Data>, RunError> {
    if given.len() != declared.len() {
        let message = format!("{} values were given for {} declared", given.len(), declared.len());
        return Err(RunError::BadArguments(message));
    }
    let admit_one = |(data, (name, ty)): (Data, (&String, &StorageType))| {
        let [width, height] = size_of_image(&data);
        let axes = ty.value_type().axes(width as usize, height as usize);
        if data.kind() == ty.storage.kind() && data.axes() == axes && data.fits(ty.storage) {
            Ok(tensor::in_reading_order(data))
        } else {
            Err(RunError::BadArguments(format!("the data for `{name}` is no {ty}")))
        }
    };
    given.into_iter().zip(declared).map(admit_one).collect()
}

fn admit_kept(kept: &[Data], program: &Program, sizes: &Sizes) -> Result<Vec<Data>, RunError> {
    if kept.is_empty() {
        return Ok(Vec::new());
    }
    for (state, data) in program.states.iter().zip(kept) {
        let (size, [old_width, old_height]) = (program.variable(state.variable).size, size_of_image(data));
        if let Some([width, height]) = size.map(|size| sizes[size])
            && [width, height] != [old_width, old_height]
        {
            return Err(RunError::BadArguments(format!(
                "the state `{}` is {old_width}x{old_height}, but this frame needs {width}x{height}",
                state.name
            )));
        }
    }
    admit(kept.to_vec(), program.states.iter().map(|state| (&state.name, &state.ty)))
}

/// The pixels that stores change, in reading order. `None` is all of them.
type Mask<'a> = Option<&'a [bool]>;

#[derive(PartialEq, Eq)]
enum Flow {
    Next,
    Break,
}

struct Interpreter<'a> {
    program: &'a Program,
    lifetimes: &'a Lifetimes,
    sizes: Sizes,
    /// Inside the step of a recurrence, the size of one line.
    line: Option<[u32; 2]>,
    deadline: Option<Instant>,
    stop: Option<&'a AtomicBool>,
    kept: &'a [Data],
    inputs: Vec<Option<Data>>,
    params: Vec<Option<Data>>,
    values: Vec<Option<Data>>,
    variables: Vec<Option<Data>>,
    observer: &'a mut dyn Observer,
}

impl<'a> Interpreter<'a> {
    fn value(&self, id: ValueId) -> Tensor<'_> {
        let data =
            self.values[id.index()].as_ref().expect("a value is live from its definition to its last use");
        Tensor { data, ty: &self.program.value(id).ty }
    }

    fn grid(&self, value: ValueId) -> Grid<'a> {
        self.grid_of(self.program.value(value).size)
    }

    fn grid_of(&self, size: Option<SizeId>) -> Grid<'a> {
        let [width, height] = size.map_or([1, 1], |size| self.line.unwrap_or(self.sizes[size]));
        Grid { width: width as usize, height: height as usize, deadline: self.deadline, stop: self.stop }
    }

    fn variable(&self, id: VariableId) -> &Data {
        self.variables[id.index()].as_ref().expect("a variable is live from its declaration to its last use")
    }

    fn block(&mut self, block: &Block, mask: Mask) -> Result<Flow, RunError> {
        self.grid_of(None).check_deadline()?;
        for statement in block {
            let flow = self.statement(statement, mask)?;
            self.observer.executed(statement, Live { values: &self.values, variables: &self.variables });
            for slot in self.lifetimes.ending_at(statement) {
                match slot {
                    Slot::Value(id) => self.values[id.index()] = None,
                    Slot::Variable(id) => {
                        if let Some(data) = self.variables[id.index()].take() {
                            self.observer.ended(*id, data);
                        }
                    }
                }
            }
            if flow == Flow::Break {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn round(&mut self, body: &Block, mask: Mask) -> Result<Flow, RunError> {
        self.observer.round(body, Live { values: &self.values, variables: &self.variables });
        self.block(body, mask)
    }

    fn statement(&mut self, statement: &Statement, mask: Mask) -> Result<Flow, RunError> {
        match &statement.kind {
            StatementKind::Define { result, op } => self.values[result.index()] = self.define(*result, op)?,
            StatementKind::Declare { variable, value } => {
                self.variables[variable.index()] = Some(self.value(*value).data.clone());
            }
            StatementKind::Store { variable, indices, value } => self.store(*variable, indices, *value, mask),
            StatementKind::If { condition, then, otherwise } => {
                return self.block(if self.value(*condition).single() { then } else { otherwise }, mask);
            }
            StatementKind::Where { condition, then, otherwise } => {
                let (taken, others) =
                    (self.narrow(mask, *condition, true), self.narrow(mask, *condition, false));
                self.block(then, Some(&taken))?;
                self.block(otherwise, Some(&others))?;
            }
            StatementKind::While { head, condition, body } => self.repeat(head, *condition, body, mask)?,
            StatementKind::For { index, start, end, inclusive, body } => {
                let (start, end): (i64, i64) = (self.value(*start).single(), self.value(*end).single());
                for round in (start..=end).take_while(|&round| *inclusive || round < end) {
                    self.values[index.index()] = Some(round.into());
                    if self.round(body, mask)? == Flow::Break {
                        break;
                    }
                }
            }
            StatementKind::Recurrence(recurrence) => self.recurrence(recurrence)?,
            StatementKind::Break => return Ok(Flow::Break),
            StatementKind::Call { body, .. } => return self.block(body, None),
        }
        Ok(Flow::Next)
    }

    fn define(&mut self, result: ValueId, op: &Op) -> Result<Option<Data>, RunError> {
        let (ty, grid) = (&self.program.value(result).ty, self.grid(result));
        grid.check_deadline()?;
        Ok(match op {
            // Each is read once, at the top level, so it can move into the value and die with it.
            Op::Input(index) => self.inputs[*index].take(),
            Op::Param(index) => self.params[*index].take(),
            Op::Read(variable) => Some(self.variable(*variable).clone()),
            Op::Side(size, axis) => Some(i64::from(self.sizes[*size][*axis as usize]).into()),
            Op::FirstFrame => Some(self.kept.is_empty().into()),
            Op::Kept(state) if !self.kept.is_empty() => Some(self.kept[*state].clone()),
            Op::Kept(_) => {
                grid.check_room(ty)?;
                Some(by_kind!(ty.kind, zeros(ty, grid)))
            }
            _ => {
                grid.check_room(ty)?;
                Some(evaluate(op, ty, &|id| self.value(id), grid)?)
            }
        })
    }

    /// The pixels of `mask` at which `condition` equals `wanted`.
    fn narrow(&self, mask: Mask, condition: ValueId, wanted: bool) -> Vec<bool> {
        let pixels = self.value(condition).elements::<bool>().iter().enumerate();
        pixels.map(|(pixel, &holds)| holds == wanted && mask.is_none_or(|mask| mask[pixel])).collect()
    }

    fn repeat(&mut self, head: &Block, condition: ValueId, body: &Block, mask: Mask) -> Result<(), RunError> {
        let mut active: Option<Vec<bool>> = None;
        loop {
            self.block(head, None)?;
            let goes_on = if self.value(condition).ty.is_image() {
                let remaining = self.narrow(active.as_deref().or(mask), condition, true);
                active.insert(remaining).contains(&true)
            } else {
                self.value(condition).single()
            };
            if !goes_on || self.round(body, active.as_deref().or(mask))? == Flow::Break {
                return Ok(());
            }
        }
    }

    fn store(&mut self, variable: VariableId, indices: &[ValueId], value: ValueId, mask: Mask) {
        let ty = self.program.variable(variable).ty.value_type();
        let mask = mask.filter(|_| ty.is_image());
        let part = self.value(value).data.clone();
        let indices: Vec<i64> = indices.iter().map(|&index| self.value(index).single()).collect();
        match &mut self.variables[variable.index()] {
            Some(whole) if mask.is_some() || !indices.is_empty() => {
                arrays::store(whole, &ty, &indices, &part, mask)
            }
            slot => *slot = Some(part),
        }
    }
}
