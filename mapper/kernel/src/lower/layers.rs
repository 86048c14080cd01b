//! Puts a layer's operands into memory, and hands it to the target.

use ir::{Range, Storage};
use plan::{Buffer, LayerStep};

use super::ProgramLowering;
use super::buffers::Slot;
use crate::graph::{Node, View};
use crate::layer::{LayerCall, Parameter, Table};

impl ProgramLowering<'_> {
    pub(super) fn layer(&mut self, step: &LayerStep) {
        self.builder.lir.set_origin(step.origin);
        let (grid, info) = (self.grid(step.results[0]), self.program.buffers[step.results[0]]);
        let parameter = |parameter: &plan::Parameter| match *parameter {
            plan::Parameter::Shared(value) => Parameter::Shared(self.scalar(value)),
            plan::Parameter::Each(buffer) => Parameter::Each(self.scalars_in(buffer)),
        };
        let call = LayerCall {
            layer: &step.layer,
            grid,
            parameters: step.parameters.iter().map(parameter).collect(),
            weights: self.scalars_in(step.weights),
            sources: self.alike_in_memory(&step.sources),
            storage: info.storage,
            output: self.slots[step.results[0]].port,
        };
        let views = self.mapping.layer(&mut self.builder, &call);
        for (&buffer, view) in step.results.iter().zip(views) {
            let view = self.slots[buffer].port.unwrap_or(view);
            self.slots[buffer].contents = Some(self.builder.load(grid, view, info.range));
        }
    }

    fn scalars_in(&mut self, buffer: Buffer) -> Table {
        let view = self.table(buffer);
        let (layout, storage) = (self.builder.layout(view), self.builder.views[view].storage);
        Table { layout, storage, range: self.program.buffers[buffer].range }
    }

    /// Views of some images, which have one storage. Those that have none are copied.
    fn alike_in_memory(&mut self, buffers: &[Buffer]) -> Vec<View> {
        let (grid, infos) = (self.grid(buffers[0]), || buffers.iter().map(|&it| self.program.buffers[it]));
        let first = self.program.buffers[buffers[0]].storage;
        let storage = match infos().all(|info| info.storage == first) {
            true => first,
            false => Storage::holding(
                first.kind(),
                infos().map(|it| it.range).fold(Range::exactly(0), Range::union),
            ),
        };
        let mut views = Vec::new();
        for batch in buffers.chunks(self.mapping.costs().stores_per_nest) {
            for &buffer in batch {
                let (node, builder) = (self.contents(buffer), &mut self.builder);
                let suits = |&view: &View| {
                    builder.views[view].storage == storage && builder.views[view].layout().is_some()
                };
                views.push(builder.stored_view(node).filter(suits).unwrap_or_else(|| {
                    let view = builder.allocate_in_memory(grid, storage, Default::default());
                    builder.copy(grid, node, view);
                    view
                }));
            }
            self.builder.flush();
        }
        views
    }

    fn contents(&mut self, buffer: Buffer) -> Node {
        let (grid, info) = (self.grid(buffer), self.program.buffers[buffer]);
        match self.slots[buffer] {
            _ if info.is_variable => {
                let variable = self.variable(buffer);
                self.builder.get(&variable)
            }
            Slot { contents: Some(contents), .. } => contents,
            Slot { port, .. } => {
                self.builder.load(grid, port.expect("only a port is read unwritten"), info.range)
            }
        }
    }
}
