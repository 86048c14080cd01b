//! The iterations of loops and of `grow` in the reference interpreter, each from the first time that it runs.

use std::collections::VecDeque;

use mlang::program::{Block, Connectivity, Op, Statement, StatementKind, ValueId, VariableId};
use mlang::{Data, Holder, Live, Span};

use super::preview::{self, Preview, sampling_step};
use super::{Name, Place};
use crate::{Array, Element, Error, Port, Size};

const MOST_FILMS: usize = 6;
const MOST_GROWTHS: usize = 4;
/// When a film has so many, every second one goes.
const MOST_FRAMES: usize = 48;
const FRAME_ELEMENTS: usize = 1 << 16;
/// Bools and the steps of a growth compress well.
const SIMPLE_FRAME_ELEMENTS: usize = 1 << 18;

/// An image variable, through the iterations of a loop that stores to it.
pub struct Film {
    pub port: Port,
    /// Of the loop.
    pub place: Place,
    /// Each with the iterations that came before it. The first is the start, and the last the end.
    pub frames: Vec<(u64, Preview)>,
}

/// A `grow`, by its definition: in each step the region takes the allowed pixels that touch it.
pub struct Growth {
    pub place: Place,
    /// For each pixel [`Growth::BARRED`], [`Growth::UNREACHED`], or [`Growth::SEED`] plus the step that takes it.
    pub steps: Preview,
    /// The last step that takes a pixel.
    pub last: u32,
}

impl Growth {
    pub const BARRED: u32 = 0;
    pub const UNREACHED: u32 = 1;
    pub const SEED: u32 = 2;
}

struct Reel<'a> {
    statement: &'a Statement,
    body: &'a Block,
    variable: VariableId,
    name: &'a Name,
    step: usize,
    frames: Vec<(u64, Data)>,
    rounds: u64,
    rounds_between_frames: u64,
    is_finished: bool,
}

impl Reel<'_> {
    fn shoot(&mut self, live: Live) {
        let frame =
            live.variables[self.variable.index()].as_ref().map(|data| preview::sample(data, self.step));
        self.frames.extend(frame.map(|frame| (self.rounds, frame)));
    }
}

pub(super) struct Camera<'a> {
    program: &'a mlang::Program,
    reels: Vec<Reel<'a>>,
    growths: Vec<(ValueId, Result<Growth, Error>)>,
}

impl<'a> Camera<'a> {
    pub fn new(program: &'a mlang::Program, names: &'a [Name]) -> Camera<'a> {
        let images = program.names.iter().zip(names).filter_map(|(named, name)| match named.holder {
            Holder::Variable(variable) => Some((variable, name, name.size?)),
            _ => None,
        });
        let mut camera = Camera { program, reels: Vec::new(), growths: Vec::new() };
        camera.load(&program.body, &images.collect::<Vec<_>>());
        camera
    }

    /// Adds a reel for each of `images` in each loop that stores to it, outer loops first.
    fn load(&mut self, block: &'a Block, images: &[(VariableId, &'a Name, Size)]) {
        for statement in block {
            match &statement.kind {
                _ if self.reels.len() == MOST_FILMS => return,
                StatementKind::If { then, otherwise, .. } | StatementKind::Where { then, otherwise, .. } => {
                    self.load(then, images);
                    self.load(otherwise, images);
                }
                StatementKind::Call { body, .. } => self.load(body, images),
                StatementKind::While { body, .. } | StatementKind::For { body, .. } => {
                    let stored = ir::stored_in(&[body]);
                    let filmed =
                        images.iter().filter(|(variable, ..)| stored.binary_search(variable).is_ok());
                    for &(variable, name, size) in filmed.take(MOST_FILMS - self.reels.len()) {
                        let most = if name.port.element == Element::Bool {
                            SIMPLE_FRAME_ELEMENTS
                        } else {
                            FRAME_ELEMENTS
                        };
                        let (step, (frames, rounds, is_finished)) =
                            (sampling_step(&name.port, size, most), Default::default());
                        self.reels.push(Reel {
                            statement,
                            body,
                            variable,
                            name,
                            step,
                            frames,
                            rounds,
                            rounds_between_frames: 1,
                            is_finished,
                        });
                    }
                    self.load(body, images);
                }
                _ => {}
            }
        }
    }

    pub fn round(&mut self, body: &Block, live: Live) {
        for reel in self.reels.iter_mut().filter(|reel| std::ptr::eq(reel.body, body) && !reel.is_finished) {
            if reel.rounds.is_multiple_of(reel.rounds_between_frames) {
                if reel.frames.len() == MOST_FRAMES {
                    reel.frames = reel.frames.drain(..).step_by(2).collect();
                    reel.rounds_between_frames *= 2;
                }
                reel.shoot(live);
            }
            reel.rounds += 1;
        }
    }

    pub fn executed(&mut self, statement: &Statement, live: Live) {
        for reel in self.reels.iter_mut().filter(|reel| std::ptr::eq(reel.statement, statement)) {
            if reel.rounds > 0 && !std::mem::replace(&mut reel.is_finished, true) {
                reel.shoot(live);
            }
        }
        if let StatementKind::Define { result, op: Op::Grow { seed, allowed, connectivity } } = statement.kind
            && self.growths.len() < MOST_GROWTHS
            && self.growths.iter().all(|(known, _)| *known != result)
            && let [Some(Data::Bool(seed)), Some(Data::Bool(allowed))] =
                [seed, allowed].map(|id| &live.values[id.index()])
        {
            let size = Size::of([1, 0].map(|axis| seed.shape()[axis] as u32));
            let steps = steps_of_growth(seed.iter().zip(allowed), connectivity, size);
            self.growths.push((result, self.growth(&steps, size, statement.span)));
        }
    }

    fn growth(&self, steps: &[u32], size: Size, span: Span) -> Result<Growth, Error> {
        let (width, height) = (size.width(), size.height());
        let step = sampling_step(&Port::new("", Element::U32, &[], true), size, 4 * SIMPLE_FRAME_ELEMENTS);
        let sampled = steps.chunks(width).step_by(step).flat_map(|row| row.iter().copied().step_by(step));
        let array = Array::new([height.div_ceil(step), width.div_ceil(step)], sampled.collect::<Vec<_>>())?;
        let last = steps.iter().max().map_or(0, |most| most.saturating_sub(Growth::SEED));
        Ok(Growth {
            place: Place::of(self.program, span),
            steps: Preview { array, step, size: Some(size) },
            last,
        })
    }

    pub fn develop(self) -> Result<(Vec<Film>, Vec<Growth>), Error> {
        let film = |Reel { statement, name, step, frames, .. }: Reel| {
            let frames =
                frames.into_iter().map(|(rounds, data)| Ok((rounds, Preview::new(&data, name, step)?)));
            let place = Place::of(self.program, statement.span);
            Ok(Film { port: name.port.clone(), place, frames: frames.collect::<Result<_, Error>>()? })
        };
        let films =
            self.reels.into_iter().filter(|reel| reel.is_finished).map(film).collect::<Result<_, Error>>()?;
        Ok((films, self.growths.into_iter().map(|(_, growth)| growth).collect::<Result<_, _>>()?))
    }
}

/// A search breadth first from all seeds at once. `pixels` says of each whether it is a seed, and is allowed.
fn steps_of_growth<'p>(
    pixels: impl Iterator<Item = (&'p bool, &'p bool)>,
    connectivity: Connectivity,
    size: Size,
) -> Vec<u32> {
    let start = |(&is_seed, &is_allowed): (&bool, &bool)| match (is_allowed, is_seed) {
        (false, _) => Growth::BARRED,
        (true, false) => Growth::UNREACHED,
        (true, true) => Growth::SEED,
    };
    let (mut steps, width): (Vec<u32>, _) = (pixels.map(start).collect(), size.width());
    let mut front: VecDeque<u32> =
        (0..steps.len() as u32).filter(|&pixel| steps[pixel as usize] == Growth::SEED).collect();
    while let Some(pixel) = front.pop_front() {
        let (x, y, next) = (pixel as usize % width, pixel as usize / width, steps[pixel as usize] + 1);
        for row in y.saturating_sub(1)..size.height().min(y + 2) {
            for column in x.saturating_sub(1)..width.min(x + 2) {
                let (neighbour, touches) =
                    (row * width + column, connectivity == Connectivity::Eight || row == y || column == x);
                if touches && steps[neighbour] == Growth::UNREACHED {
                    steps[neighbour] = next;
                    front.push_back(neighbour as u32);
                }
            }
        }
    }
    steps
}
