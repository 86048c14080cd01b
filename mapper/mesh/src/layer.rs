//! Runs a layer on each PE's block. The sources get their margins in one loop over the channels, and the controller
//! broadcasts the weights.

use ir::Storage;
use kernel::graph::{Addressing, Counted, Grid, KernelBuilder, View};
use kernel::layer::{Blocking, LayerCall, Planes, Products};
use plan::Reach;

use crate::blocks::halo;

pub fn run(builder: &mut KernelBuilder, call: &LayerCall) -> Vec<View> {
    let (grid, layer) = (call.grid, call.layer);
    let sources = call.sources.iter().map(|&view| builder.layout(view));
    let factors = match Planes::runs(sources, builder.views[call.sources[0]].storage)[..] {
        [only] if call.reach() == Reach::default() && layer.before.0.is_empty() => only,
        ref runs => with_margins(builder, call, runs),
    };
    let (storage, count) = (call.storage, layer.results() as i32);
    let results = match call.output {
        Some(output) => {
            Planes { layout: builder.layout(output), storage, count, pitch: storage.bytes() as i32 }
        }
        None => allocate(builder, grid, storage, count, Reach::default()),
    };
    let blocking = Blocking::best(builder, call, grid.extent);
    let products = Products::new(&mut builder.lir, call, blocking, factors);
    builder.note(products.describe());
    products.emit(&mut builder.lir, results, grid.extent);
    (0..count).map(|channel| builder.view_of(results.channel(channel), storage)).collect()
}

fn with_margins(builder: &mut KernelBuilder, call: &LayerCall, runs: &[Planes]) -> Planes {
    let (grid, reach, storage) = (call.grid, call.reach(), call.factor_storage(builder));
    let factors = allocate(builder, grid, storage, call.layer.sources() as i32, reach);
    call.prepare(&mut builder.lir, runs, factors, grid.extent);
    let count = builder.lir.int(factors.count.into());
    Counted::new(count).from(0, factors.pitch).independent(true).each(builder, |builder, start| {
        let (scope, view) = (builder.enter_scope(), builder.view_of(factors.layout, storage));
        builder.views[view].base = Some(start);
        halo::fill_all_margins(builder, grid, view, call.layer.factors, call.border(), reach);
        builder.leave_scope(scope);
    });
    factors
}

fn allocate(builder: &mut KernelBuilder, grid: Grid, storage: Storage, count: i32, reach: Reach) -> Planes {
    let first = builder.allocate_in_memory(grid, storage, reach);
    let layout @ Addressing { object, .. } = builder.layout(first);
    let bytes = &mut builder.lir.function_mut().objects[object].bytes;
    let pitch = std::mem::replace(bytes, *bytes * count as u64) as i32;
    Planes { layout, storage, count, pitch }
}
