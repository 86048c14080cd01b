//! Executes the commands of a program.
//!
//! | Step | Module |
//! |---|---|
//! | Control, and who holds which memory | This one |
//! | Scalars and tables | `tables` |
//! | A pass: its memory and its threads | `pass` |
//! | One strip of it, and the ends of its rows | `strip`, `calls`, `borders` |
//! | The rows that a strip resamples | `cache` |
//! | What needs the whole image | `whole`, `recurrence` |

mod borders;
mod cache;
mod calls;
mod pass;
mod recurrence;
mod strip;
mod tables;
mod whole;

use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use cranelift_entity::SecondaryMap;
use ir::{Literal, Value};
use plan::{Buffer, Domain, Home};

use self::pass::{Bound, Raster};
use crate::lower::{Command, RowPass, sides};
use crate::memory::Lease;
use crate::rows::Channel;
use crate::{Error, Input, Output, Program};

pub struct Run<'a> {
    program: &'a Program,
    inputs: &'a [Input<'a>],
    outputs: &'a [Output<'a>],
    stop: &'a AtomicBool,
    scalars: SecondaryMap<Value, Option<Literal>>,
    /// The elements of each buffer that is no image, and the memory of each temporary that is one.
    tables: SecondaryMap<Buffer, Option<Rc<[Literal]>>>,
    images: SecondaryMap<Buffer, Option<Rc<Lease<'a>>>>,
}

pub fn run(
    program: &Program,
    inputs: &[Input],
    params: &[Option<Input>],
    outputs: &[Output],
    stop: &AtomicBool,
) -> Result<(), Error> {
    let (plan, (tables, images)) = (&program.plan, Default::default());
    let mut run = Run { program, inputs, outputs, stop, scalars: plan.constants.clone(), tables, images };
    let tables = || plan.buffers.iter().filter(|(_, info)| !matches!(info.domain, Domain::Image(_)));
    for (buffer, info) in tables() {
        run.tables[buffer] = match info.home {
            Home::Input(position) => Some(inputs[position].literals().collect()),
            Home::Param(position) if let Some(given) = &params[position] => Some(given.literals().collect()),
            Home::Param(position) => Some(plan.module.params[position].default[..].into()),
            Home::Output(_) | Home::State(_) | Home::Temporary => None,
        };
    }
    _ = run.commands(&program.commands)?;
    for (buffer, info) in tables() {
        if let Home::Output(position) = info.home {
            outputs[position].fill(run.table(buffer));
        }
    }
    run.check_time()
}

impl<'a> Run<'a> {
    fn commands(&mut self, commands: &[Command]) -> Result<ControlFlow<()>, Error> {
        for command in commands {
            self.check_time()?;
            match command {
                Command::Scalar(step) => self.scalar_step(step),
                Command::Tables(nest) => self.table_nest(nest)?,
                Command::Stores { pass, targets, shares } => self.stores(pass.as_ref(), targets, shares)?,
                Command::Call { sink, feed, size, kept, .. } => {
                    self.whole(sink, feed, *size, kept.as_deref())?
                }
                Command::Recurrence(recurrence) => self.recurrence(recurrence)?,
                Command::If { condition, then, otherwise } => {
                    if self.commands(if self.integer(*condition) != 0 { then } else { otherwise })?.is_break()
                    {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                Command::Loop { counter, body } => {
                    for trip in counter.map_or(0..i64::MAX, |it| self.integer(it.start)..self.integer(it.end))
                    {
                        counter
                            .iter()
                            .for_each(|counter| self.scalars[counter.index] = Some(Literal::Int(trip)));
                        self.check_time()?;
                        if self.commands(body)?.is_break() {
                            break;
                        }
                    }
                }
                Command::Break(condition) if self.integer(*condition) != 0 => {
                    return Ok(ControlFlow::Break(()));
                }
                Command::Break(_) => {}
                Command::Release(buffers) => {
                    buffers
                        .iter()
                        .for_each(|&buffer| (self.tables[buffer], self.images[buffer]) = (None, None));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn check_time(&self) -> Result<(), Error> {
        if self.stop.load(Ordering::Relaxed) { Err(Error::Timeout) } else { Ok(()) }
    }

    /// The buffers get their new memory only after the pass, which may read their old contents.
    fn stores(
        &mut self,
        pass: Option<&RowPass>,
        targets: &[Buffer],
        shares: &[(Buffer, Buffer)],
    ) -> Result<(), Error> {
        let mut written: Vec<_> = shares.iter().map(|&(to, from)| (to, self.images[from].clone())).collect();
        let mut rasters = Vec::new();
        for &target in targets {
            let (raster, memory) = self.allocate(target)?;
            rasters.push(raster);
            written.push((target, memory));
        }
        pass.map_or(Ok(()), |pass| Bound::new(self, pass).run(&rasters))?;
        written.into_iter().for_each(|(buffer, memory)| self.images[buffer] = memory);
        Ok(())
    }

    fn size(&self, image: Buffer) -> [usize; 2] {
        sides(&self.program.plan, self.program.plan.buffers[image].domain)
    }

    fn pitch(&self, image: Buffer) -> usize {
        self.size(image)[0] * Channel::of(&self.program.plan.buffers[image]).pixel_bytes()
    }

    /// The memory that an image is about to be written to, with its new lease if it is a temporary.
    fn allocate(&self, image: Buffer) -> Result<(Raster, Option<Rc<Lease<'a>>>), Error> {
        if !self.program.plan.buffers[image].is_temporary() {
            return Ok((self.raster(image), None));
        }
        let memory = self.program.pool.take(self.pitch(image) * self.size(image)[1])?;
        Ok((Raster { start: memory.start(), pitch: self.pitch(image) }, Some(Rc::new(memory))))
    }

    fn raster(&self, image: Buffer) -> Raster {
        let start = match self.program.plan.buffers[image].home {
            Home::Input(position) => self.inputs[position].bytes.as_ptr().cast_mut(),
            Home::Output(position) => self.outputs[position].start,
            _ => self.images[image].as_ref().expect("an image is written before it is read").start(),
        };
        Raster { start, pitch: self.pitch(image) }
    }
}
