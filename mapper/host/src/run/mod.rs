//! Executes the commands of a program.
//!
//! | Step | Module |
//! |---|---|
//! | Control, and who holds which memory | This one |
//! | Scalars and tables | `tables` |
//! | Passes that run together, their tiles, and the regions that those read | `chain`, `tiling`, `region` |
//! | A pass: its scalars and its scratch memory | `pass` |
//! | One tile of it, and the ends of its rows | `tile`, `calls`, `borders` |
//! | The rows that a tile resamples, and those that it prefetches | `cache`, `stream` |
//! | What needs the whole image, and its operands | `whole`, `recurrence`, `producer` |

mod borders;
mod cache;
mod calls;
mod chain;
mod pass;
mod producer;
mod recurrence;
mod region;
mod stream;
mod tables;
mod tile;
mod tiling;
mod whole;

use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use cranelift_entity::SecondaryMap;
use ir::{Literal, Value};
use plan::{Buffer, Domain, Home};

use self::chain::{Deferred, Image};
use self::pass::{Bound, Raster};
use crate::lower::{Command, RowPass, sides};
use crate::rows::Channel;
use crate::{Error, Input, Output, Program};

/// Bounds the memory of the passes that wait, and the time that it takes to chain them.
const MOST_DEFERRED: usize = 1024;

pub struct Run<'a> {
    program: &'a Program,
    stop: &'a AtomicBool,
    scalars: SecondaryMap<Value, Option<Literal>>,
    /// The elements of each buffer that is no image, and the contents of each that is one.
    tables: SecondaryMap<Buffer, Option<Rc<[Literal]>>>,
    images: SecondaryMap<Buffer, Option<Rc<Image<'a>>>>,
    deferred: Vec<Deferred<'a>>,
}

pub fn run(
    program: &Program,
    inputs: &[Input],
    params: &[Option<Input>],
    outputs: &[Output],
    stop: &AtomicBool,
) -> Result<(), Error> {
    let (plan, (tables, images, deferred)) = (&program.plan, Default::default());
    let mut run = Run { program, stop, scalars: plan.constants.clone(), tables, images, deferred };
    for (buffer, info) in plan.buffers.iter().filter(|(_, info)| matches!(info.domain, Domain::Image(_))) {
        run.images[buffer] = match info.home {
            Home::Input(position) => Some(run.new_image(buffer, inputs[position].bytes.as_ptr().cast_mut())),
            Home::Output(position) => Some(run.new_image(buffer, outputs[position].start)),
            _ => None,
        };
    }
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
    run.catch_up()?;
    for (buffer, info) in tables() {
        if let Home::Output(position) = info.home {
            outputs[position].fill(run.table(buffer));
        }
    }
    run.check_time()
}

impl<'a> Run<'a> {
    fn commands(&mut self, commands: &'a [Command]) -> Result<ControlFlow<()>, Error> {
        for command in commands {
            self.check_time()?;
            match command {
                Command::Scalar(step) => self.scalar_step(step),
                Command::Tables(nest) => self.table_nest(nest)?,
                Command::Stores { pass, targets, shares } => self.stores(pass.as_deref(), targets, shares)?,
                Command::Call { sinks, feed, size, kept, .. } => {
                    self.catch_up()?;
                    self.whole(sinks, feed, *size, kept.as_deref())?
                }
                Command::Recurrence(recurrence) => {
                    self.catch_up()?;
                    self.recurrence(recurrence)?
                }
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

    /// Defers a pass. The buffers get their new contents only after it, since it may read the old ones.
    fn stores(
        &mut self,
        pass: Option<&'a RowPass>,
        targets: &[Buffer],
        shares: &[(Buffer, Buffer)],
    ) -> Result<(), Error> {
        let mut written = Vec::from_iter(shares.iter().map(|&(to, from)| (to, self.image(from).clone())));
        if let Some(pass) = pass {
            let sources = pass.sources.iter().map(|source| self.image(source.buffer).clone()).collect();
            let images = Vec::from_iter(targets.iter().map(|&target| self.next_image(target)));
            written.extend(targets.iter().copied().zip(images.iter().cloned()));
            self.deferred.push(Deferred { bound: Bound::new(self, pass), sources, targets: images });
        }
        written.into_iter().for_each(|(buffer, image)| self.images[buffer] = Some(image));
        if self.deferred.len() < MOST_DEFERRED { Ok(()) } else { self.catch_up() }
    }

    /// Runs the deferred passes.
    fn catch_up(&mut self) -> Result<(), Error> {
        chain::run(std::mem::take(&mut self.deferred), self.program.tiles)
    }

    fn size(&self, image: Buffer) -> [usize; 2] {
        sides(&self.program.plan, self.program.plan.buffers[image].domain)
    }

    fn new_image(&self, buffer: Buffer, start: *mut u8) -> Rc<Image<'a>> {
        let [width, height] = self.size(buffer);
        Image::new(start, width * Channel::of(&self.program.plan.buffers[buffer]).pixel_bytes(), height)
    }

    /// What the next store to a buffer writes: an output, or a new temporary.
    fn next_image(&self, buffer: Buffer) -> Rc<Image<'a>> {
        match self.program.plan.buffers[buffer].is_temporary() {
            true => self.new_image(buffer, std::ptr::null_mut()),
            false => self.image(buffer).clone(),
        }
    }

    /// The same with its memory, for a command that writes it at once.
    fn allocate(&self, buffer: Buffer) -> Result<(Raster, Rc<Image<'a>>), Error> {
        let image = self.next_image(buffer);
        Ok((image.allocate(&self.program.pool)?, image))
    }

    fn image(&self, buffer: Buffer) -> &Rc<Image<'a>> {
        self.images[buffer].as_ref().expect("an image is written before it is read")
    }

    /// No pass that writes it may be waiting.
    fn raster(&self, buffer: Buffer) -> Raster {
        self.image(buffer).raster.get()
    }
}
