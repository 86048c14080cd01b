//! Plans a legalised module: which images are stored, and which are computed where they are needed.
//!
//! An image that a kernel can compute waits until an output, a routine or the control flow needs it. Then all that it
//! waits for becomes one pass.
//!
//! | Step | Module |
//! |---|---|
//! | Operations, and where images are stored | this one |
//! | Branches and loops | `control` |
//! | Calls of the routines | `whole` |
//! | The stages and line buffers of a pass | `stages`, `lines` |
//! | When memory is free again | `release` |

mod control;
mod facts;
mod lines;
mod release;
mod stages;
mod steps;
mod whole;

use std::cell::RefCell;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use ir::Note;
use ir::{Block, Border, Definitions, InstKind, Op, Origin, Passes, Scoped, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::facts::{Facts, loop_inputs, neighbours};
pub use self::steps::*;
use crate::Error;
use crate::routines::Scan;
use crate::rows::{Compiler, Layout};

/// A table's memory is a multiple of this, so that a short one can be loaded into registers whole.
pub const TABLE_PADDING: usize = 256;
/// A longer chain of operations is cut by a store, which bounds the recursion over a kernel.
const LONGEST_CHAIN: u32 = 250;
/// The most rows that a pass computes again above and below each strip.
const LONGEST_LEAD: u32 = 96;

/// Of an image that waits, counted back to those in memory.
#[derive(Clone, Copy, Default)]
struct Waiting {
    chain: u32,
    lead: u32,
}

struct Planner<'a, 'c> {
    facts: &'a Facts<'a>,
    compiler: RefCell<&'a mut Compiler<'c>>,
    passes: Passes,
    steps: Vec<Step>,
    images: PrimaryMap<Image, ImageInfo>,
    stored: Scoped<Value, Image>,
    waiting: SecondaryMap<Value, Waiting>,
    /// The outputs that values can be stored in for good, as long as the planner is outside all control flow.
    homes: FxHashMap<Value, Image>,
    filled: EntitySet<Image>,
    /// The slots of the carried values of each open loop, and nothing for an open branch.
    open: Vec<Option<Vec<Slot>>>,
    /// How many uses by routines and by the control flow are still to come.
    demands: SecondaryMap<Value, u32>,
    /// The values that some step has computed, whether or not it stored them.
    computed: EntitySet<Value>,
    /// The scans that run with the one that reads them, and their sources.
    deferred_scans: FxHashMap<Value, (Scan, Value)>,
    /// The histograms that have counted every pixel of an image.
    histograms: Scoped<Value, Value>,
}

pub fn plan(facts: &Facts, compiler: &mut Compiler, passes: Passes) -> Result<Plan, Error> {
    let mut planner = Planner {
        facts,
        compiler: RefCell::new(compiler),
        passes,
        steps: Default::default(),
        images: Default::default(),
        stored: Default::default(),
        waiting: Default::default(),
        homes: Default::default(),
        filled: Default::default(),
        open: Default::default(),
        demands: Default::default(),
        computed: Default::default(),
        deferred_scans: Default::default(),
        histograms: Default::default(),
    };
    let module = facts.module;
    module.body.walk(&mut |inst| {
        planner.demanded_by(&inst.kind).into_iter().for_each(|value| planner.demands[value] += 1)
    });
    let (mut yields, mut results, mut scalar_outputs) =
        (module.body.yields.iter().copied(), Vec::new(), Vec::new());
    for (position, port) in module.outputs.iter().enumerate() {
        let channels = if port.ty.is_image() { port.ty.elements() } else { 0 };
        scalar_outputs.extend(yields.by_ref().take((channels == 0).into()).map(|value| (position, value)));
        for (channel, value) in yields.by_ref().take(channels).enumerate() {
            let layout = Layout { storage: port.storage, channel, channels };
            let image = planner.images.push(ImageInfo { layout, home: Home::Output(position) });
            planner.demands[value] += 1;
            planner.homes.extend((channels == 1).then_some((value, image)));
            results.push((value, image));
        }
    }
    planner.block(&module.body)?;
    results.retain(|&(_, image)| !planner.filled.contains(image));
    planner.demands.clear();
    planner.write(results)?;
    let mut live = scalar_outputs.iter().map(|&(_, value)| Slot::Scalar(value)).collect();
    release::release_dead(&mut planner.steps, &mut live, &FxHashSet::default());
    Ok(Plan { steps: planner.steps, images: planner.images, scalar_outputs })
}

impl<'a> Planner<'a, '_> {
    /// What an instruction needs all of. One pixel of an image can be computed without the others.
    fn demanded_by(&self, inst: &InstKind) -> Vec<Value> {
        match inst {
            InstKind::Eval { dest, op }
                if self.facts.is_fusable(*dest, op) || matches!(op, Op::At { .. }) =>
            {
                Vec::new()
            }
            other => other.operands().into_vec(),
        }
    }

    fn block(&mut self, block: &'a Block) -> Result<(), Error> {
        for inst in &block.insts {
            self.demanded_by(&inst.kind).into_iter().for_each(|value| self.demands[value] -= 1);
            match &inst.kind {
                InstKind::Eval { dest, op } => self.eval(*dest, op)?,
                InstKind::If { condition, then, otherwise, results } => {
                    self.branch(*condition, [then, otherwise], results)?
                }
                InstKind::Loop(looped) => self.repeat(looped)?,
                InstKind::Break { condition, values } => self.leave(*condition, values)?,
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        Ok(())
    }

    fn eval(&mut self, dest: Value, op: &Op) -> Result<(), Error> {
        let facts = self.facts;
        match *op {
            _ if facts.is_fusable(dest, op) => self.wait(dest, op),
            _ if self.computed.contains(dest) => Ok(()),
            Op::Input { index, element } if facts.is_image(dest) => {
                let port = &facts.module.inputs[index];
                let layout = Layout {
                    storage: port.storage,
                    channel: element.unwrap_or(0) as usize,
                    channels: port.ty.elements(),
                };
                self.stored.insert(dest, self.images.push(ImageInfo { layout, home: Home::Input(index) }));
                Ok(())
            }
            Op::Reduce { combine, source } if facts.is_image(source) => self.reduce(dest, combine, source),
            Op::Scan { combine, source, axis, backward } if facts.is_image(source) => {
                self.scan(dest, combine, source, axis, backward)
            }
            Op::Histogram { source, bins, weight } => self.histogram(dest, source, bins as usize, weight),
            Op::Grow { seed, allowed, diagonal } => {
                self.whole(dest, Routine::Grow { diagonal }, &[seed, allowed])
            }
            Op::Label { mask, diagonal } => self.whole(dest, Routine::Label { diagonal }, &[mask]),
            Op::At { source, x, y } => self.whole(dest, Routine::Pixel { x, y }, &[source]),
            Op::Shift { source, dx, dy, border } => {
                self.whole(dest, Routine::Shift { dx, dy, border }, &[source])
            }
            _ => {
                self.steps.push(Step::Scalar { dest, op: op.clone(), consumes: false });
                Ok(())
            }
        }
    }

    /// Leaves an image to the pass that needs it, once its sources are where a pass can read them.
    fn wait(&mut self, dest: Value, op: &Op) -> Result<(), Error> {
        let mut rows = 0;
        if let Op::At { source, .. } = *op {
            self.make_gatherable(source)?;
        }
        if let Some((source, border, reach)) = neighbours(op, &self.facts.ranges) {
            rows = reach.y.low.unsigned_abs().max(reach.y.high.unsigned_abs());
            // No strip has the opposite edge at hand.
            if rows > 0 && (border == Border::Wrap || self.waiting[source].lead + rows > LONGEST_LEAD) {
                self.store(&[source])?;
            }
        }
        let mut waiting = Waiting::default();
        for source in self.facts.sources(dest).into_iter().filter(|source| !self.stored.contains_key(source))
        {
            let Waiting { chain, lead } = self.waiting[source];
            waiting = Waiting { chain: waiting.chain.max(chain + 1), lead: waiting.lead.max(lead + rows) };
        }
        self.waiting[dest] = waiting;
        let origin = |value: Value| &self.facts.module.origins[self.facts.origin(value)];
        let leaves_its_line = || self.facts.users[dest].iter().any(|&user| origin(user) != origin(dest));
        let is_cut = !self.passes.enabled(ir::Pass::Fuse) && self.facts.work(dest) > 0 && leaves_its_line();
        if is_cut || waiting.chain > LONGEST_CHAIN { self.store(&[dest]) } else { Ok(()) }
    }

    /// A gather reads whole words at offsets of 31 bits, so its source needs a buffer with room after it.
    fn make_gatherable(&mut self, source: Value) -> Result<(), Error> {
        let storage = self.facts.storage(source, Border::Nearest);
        let bytes =
            self.facts.module.size.map(u64::from).into_iter().product::<u64>() * u64::from(storage.bytes());
        if bytes > 1 << 31 {
            return Err(Error::GatherTooBig { bytes });
        }
        let image = self.in_temporaries(&[(source, Layout::planar(storage))])?[0];
        self.stored.insert(source, image);
        Ok(())
    }

    fn temporary(&mut self, layout: Layout) -> Image {
        self.images.push(ImageInfo { layout, home: Home::Temporary })
    }

    fn home(&self, value: Value) -> Option<Image> {
        self.homes.get(&value).copied().filter(|_| self.open.is_empty())
    }

    /// The image that a value is about to be written to: its output if it can be, so that no copy is needed.
    fn place_for(&mut self, value: Value) -> Image {
        let image = self
            .home(value)
            .unwrap_or_else(|| self.temporary(Layout::planar(self.facts.storage(value, Border::Nearest))));
        self.filled.insert(image);
        image
    }

    fn note(&mut self, origin: Origin, text: String) {
        self.compiler.get_mut().notes.push(Note { origin, text });
    }
}
