//! Tries one step of a loop, chooses time tiles for it, and finds where its images start.

use ir::Range;
use kernel::graph::{KernelBuilder, Node, View};
use kernel::lower::TimeLoop;

use super::Steps;
use super::tiles::Refusal;
use crate::dsp::Dsp;

impl Dsp {
    pub fn run_in_time_tiles(self, body: &mut TimeLoop) -> Result<(), Refusal> {
        let ([start, end], homes, firsts) = (body.bounds(), body.homes(), body.firsts());
        let (likely, scalars, builder) = (body.likely_count(), body.scalars(), body.builder());
        let end = builder.lir.max(end, start);
        let count = builder.lir.sub(end, start);
        let count = builder.lir.assume(count, Range::NATURAL);
        let Range { min, max } = builder.lir.range(count);
        let likely_count = likely.unwrap_or(ir::Costs::ASSUMED_ITERATIONS as i64).clamp(min, max);
        // The first trip reads an image where it lies, if it can, which saves copying it to its home.
        let in_place: Vec<Option<View>> =
            homes.iter().zip(&firsts).map(|(&home, &first)| stored_like(builder, first, home)).collect();
        let saved =
            in_place.iter().flatten().map(|&view| 2.0 * f64::from(builder.views[view].storage.bytes()));
        let steps =
            Steps { grid: self.grid(), count, likely_count, homes, scalars, bytes_saved: saved.sum() };

        let (tiles, note) = body.trial(|body| {
            let next = body.step(None, &[]);
            self.time_tiles(body.builder(), &steps, &next)
        })?;
        let builder = body.builder();
        builder.note(note);
        let start = |((in_place, &home), first): ((Option<View>, &View), Node)| {
            in_place.unwrap_or_else(|| {
                let view = builder.allocate(steps.grid, builder.views[home].storage);
                builder.copy(steps.grid, first, view);
                view
            })
        };
        let starts: Vec<View> = in_place.into_iter().zip(&steps.homes).zip(firsts).map(start).collect();
        builder.flush();
        tiles.run(&steps, &starts, body);
        Ok(())
    }
}

/// The view that holds an image with pixels like those of `home`.
fn stored_like(builder: &KernelBuilder, image: Node, home: View) -> Option<View> {
    let (view, storage) = (builder.stored_view(image)?, builder.views[home].storage);
    (builder.views[view].storage == storage && builder.layout(view).strides.x == storage.bytes() as i32)
        .then_some(view)
}
