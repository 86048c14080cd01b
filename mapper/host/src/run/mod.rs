//! Carries out a plan.
//!
//! | Step | Module |
//! |---|---|
//! | Control, and who holds which buffer | this one |
//! | Scalars and tables | `tables` |
//! | A pass: its memory and its threads | `pass` |
//! | One strip of it, and the ends of its rows | `strip`, `calls`, `borders` |
//! | What needs the whole image | `whole` |

mod borders;
mod calls;
mod pass;
mod strip;
mod tables;
mod whole;

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use cranelift_entity::SecondaryMap;
use ir::{Literal, Value};

use self::pass::{Bound, View};
use self::tables::Cells;
use crate::memory::Buffer;
use crate::plan::{Home, Image, Slot, Step};
use crate::{Error, Input, Output, Program};

pub struct Run<'a> {
    program: &'a Program,
    inputs: &'a [Input<'a>],
    params: &'a [Option<Input<'a>>],
    outputs: &'a [Output<'a>],
    stop: &'a AtomicBool,
    scalars: SecondaryMap<Value, Option<Cells>>,
    buffers: SecondaryMap<Image, Option<Rc<Buffer<'a>>>>,
}

enum Flow {
    Next,
    Break,
}

pub fn run(
    program: &Program,
    inputs: &[Input],
    params: &[Option<Input>],
    outputs: &[Output],
    stop: &AtomicBool,
) -> Result<(), Error> {
    let mut run = Run {
        program,
        inputs,
        params,
        outputs,
        stop,
        scalars: SecondaryMap::new(),
        buffers: SecondaryMap::new(),
    };
    run.steps(&program.plan.steps)?;
    for &(position, value) in &program.plan.scalar_outputs {
        outputs[position].fill(run.cells(value));
    }
    run.check_time()
}

impl<'a> Run<'a> {
    fn steps(&mut self, steps: &[Step]) -> Result<Flow, Error> {
        for step in steps {
            self.check_time()?;
            match step {
                Step::Scalar { dest, op, consumes } => {
                    self.scalars[*dest] = Some(self.scalar(*dest, op, *consumes))
                }
                &Step::FromCounts { dest, combine, counts } => {
                    self.scalars[dest] = Some(self.reduce_counted(dest, combine, counts).into())
                }
                Step::Pass { pass, targets } => {
                    let targets: Vec<View> =
                        targets.iter().map(|&image| self.allocate(image)).collect::<Result<_, _>>()?;
                    Bound::new(self, pass).run(&targets)?;
                }
                Step::Whole { routine, source, scalar, image, .. } => {
                    self.whole(*routine, source, *scalar, *image)?
                }
                Step::Move(moves) => self.hand_over(moves),
                Step::If { condition, then, otherwise } => {
                    if let Flow::Break =
                        self.steps(if self.integer(*condition) != 0 { then } else { otherwise })?
                    {
                        return Ok(Flow::Break);
                    }
                }
                Step::Loop { counted, body } => {
                    for trip in
                        counted.map_or(0..i64::MAX, |[_, start, end]| self.integer(start)..self.integer(end))
                    {
                        if let Some([index, ..]) = *counted {
                            self.scalars[index] = Some(Literal::Int(trip).into());
                        }
                        if let Flow::Break = self.steps(body)? {
                            break;
                        }
                    }
                }
                Step::Break => return Ok(Flow::Break),
                Step::Release(slots) => slots.iter().for_each(|slot| match *slot {
                    Slot::Scalar(value) => self.scalars[value] = None,
                    Slot::Image(image) => self.buffers[image] = None,
                }),
            }
        }
        Ok(Flow::Next)
    }

    fn check_time(&self) -> Result<(), Error> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Timeout) } else { Ok(()) }
    }

    fn hand_over(&mut self, moves: &[(Slot, Slot)]) {
        let held = |&(_, source): &(Slot, Slot)| match source {
            Slot::Scalar(value) => (self.scalars[value].clone(), None),
            Slot::Image(image) => (None, self.buffers[image].clone()),
        };
        for (&(dest, _), (cells, buffer)) in moves.iter().zip(moves.iter().map(held).collect::<Vec<_>>()) {
            match dest {
                Slot::Scalar(value) => self.scalars[value] = cells,
                Slot::Image(image) => self.buffers[image] = buffer,
            }
        }
    }

    fn size(&self) -> [usize; 2] {
        self.program.module.size.map(|side| side as usize)
    }

    /// The memory of an image that is about to be written.
    fn allocate(&mut self, image: Image) -> Result<View, Error> {
        let (info, [width, height]) = (self.program.plan.images[image], self.size());
        if info.home == Home::Temporary {
            self.buffers[image] = None;
            self.buffers[image] =
                Some(Rc::new(self.program.pool.take(width * height * info.layout.pixel_bytes())?));
        }
        Ok(self.view(image))
    }

    fn view(&self, image: Image) -> View {
        let info = self.program.plan.images[image];
        let start = match info.home {
            Home::Input(position) => self.inputs[position].bytes.as_ptr().cast_mut(),
            Home::Output(position) => self.outputs[position].start,
            Home::Temporary => {
                self.buffers[image].as_ref().expect("an image is written before it is read").start()
            }
        };
        View { start, pitch: self.size()[0] * info.layout.pixel_bytes() }
    }
}
