//! Gives each buffer its memory or its registers, and loads and stores it.

use ir::{Port, Range, Value};
use lir::{Object, Role, Unit, Var};
use plan::{Buffer, Domain, Home, Layout, Point};

use super::ProgramLowering;
use super::mapping::Mapping;
use crate::graph::{Addressing, Grid, KernelBuilder, Node, Variable, View};

/// The object of each input, parameter and output, in the order declared.
#[derive(Clone, Debug, Default)]
pub struct Ports {
    pub inputs: Vec<Object>,
    pub params: Vec<Object>,
    pub outputs: Vec<Object>,
    /// One for each channel of an image. States are not among the inputs and the outputs.
    pub states: Vec<Vec<Object>>,
    /// The states as the code reaches them, before any have moved to another memory.
    pub working_states: Vec<Object>,
}

/// The storage of one buffer.
#[derive(Clone, Default)]
pub(super) struct Slot {
    /// A port's memory.
    pub port: Option<View>,
    /// The contents of a buffer that is written once. A routine may leave some operations for its readers to do.
    pub contents: Option<Node>,
    pub cells: Option<Variable>,
    pub scalar: Option<Var>,
}

impl ProgramLowering<'_> {
    pub(super) fn declare_ports(&mut self) -> Ports {
        let program = self.program;
        let ir::Module { inputs, params, outputs, .. } = &program.module;
        let states = program.module.states();
        let mut object = |port: &Port, elements: usize, role: Role| {
            let pixels = port.ty.size().map(|size| self.mapping.pixels(Point::of(size)));
            let unit = self.grid_of(Domain::of(&port.ty), false).unit;
            let cells = pixels.map_or(1, |grid| grid.extent.area());
            self.builder.lir.object(
                unit,
                cells as u64 * elements as u64 * u64::from(port.storage.bytes()),
                role,
            )
        };
        let mut declare = |ports: &[Port], role: Role| -> Vec<Object> {
            ports.iter().map(|port| object(port, port.ty.elements(), role.clone())).collect()
        };
        let mut ports = Ports {
            inputs: declare(&inputs[..inputs.len() - states.len()], Role::Input),
            params: declare(params, Role::Input),
            outputs: declare(&outputs[..outputs.len() - states.len()], Role::Output),
            ..Ports::default()
        };
        for state in states {
            let planes = if state.ty.is_image() { state.ty.elements() } else { 1 };
            ports.states.push(
                (0..planes).map(|_| object(state, state.ty.elements() / planes, Role::State)).collect(),
            );
        }
        ports.working_states = ports.states.concat();
        for (buffer, info) in &program.buffers {
            let object = match info.home {
                Home::Input(position) => ports.inputs[position],
                Home::Param(position) => ports.params[position],
                Home::Output(position) => ports.outputs[position],
                Home::State(plane) => ports.working_states[plane],
                Home::Temporary => continue,
            };
            // An image lies row by row, with the elements of each pixel side by side.
            let ((channel, channels), bytes) = (info.layout.channel(), info.storage.bytes());
            let pixels = Addressing::dense(object, self.grid(buffer).extent.x, (channels * bytes) as i32);
            let addressing = Addressing { offset: (channel * bytes) as i32, ..pixels };
            self.slots[buffer].port = Some(self.builder.view_of(addressing, info.storage));
        }
        let given = ports.inputs.iter_mut().chain(&mut ports.params).chain(ports.states.iter_mut().flatten());
        self.rename_scalar_ports(given, Mapping::fetch_scalars);
        ports
    }

    pub(super) fn deliver_results(&mut self, ports: &mut Ports) {
        if let Some(port) = self.program.module.outputs.iter().find(|port| !port.ty.is_image()) {
            self.builder.lir.set_origin(port.origin);
        }
        self.rename_scalar_ports(
            ports.outputs.iter_mut().chain(&mut ports.working_states),
            Mapping::send_scalars,
        );
    }

    fn rename_scalar_ports<'p>(
        &mut self,
        ports: impl IntoIterator<Item = &'p mut Object>,
        transfer: impl FnOnce(&'p (dyn Mapping + 'p), &mut KernelBuilder, Vec<Object>) -> Vec<Object>,
    ) where
        Self: 'p,
    {
        let objects = &self.builder.lir.function().objects;
        let ports: Vec<_> = ports.into_iter().filter(|port| objects[**port].unit == Unit::Scalar).collect();
        let named = transfer(self.mapping, &mut self.builder, ports.iter().map(|port| **port).collect());
        ports.into_iter().zip(named).for_each(|(port, named)| *port = named);
    }

    pub(super) fn grid(&self, buffer: Buffer) -> Grid {
        let info = &self.program.buffers[buffer];
        self.grid_of(info.domain, info.layout == Layout::Bits)
    }

    pub(super) fn grid_of(&self, domain: Domain, is_bitwise: bool) -> Grid {
        match domain {
            Domain::Image(size) if is_bitwise => {
                self.mapping.words(Point::of(size), self.builder.style).expect("the target has bit planes")
            }
            Domain::Image(size) => self.mapping.pixels(Point::of(size)).with_channels(size.channels() as i32),
            _ => {
                let unit = if self.external_tables.contains(&domain) { Unit::External } else { Unit::Scalar };
                Grid { unit, ..Grid::table(self.program.extent(domain).x as usize) }
            }
        }
    }

    /// The current contents of a buffer, as the node of `value`.
    pub(super) fn load(&mut self, buffer: Buffer, value: Value) -> Node {
        let (info, grid) = (self.program.buffers[buffer], self.grid(buffer));
        let range =
            if grid.is_packed() { Range::new(0, grid.all_lanes()) } else { self.program.ranges[value] };
        let forwarded = self.forwarded.as_ref().and_then(|forwarded| forwarded.contents.get(&buffer));
        if let Some(&node) = forwarded.or(self.loads.get(&value).filter(|_| info.is_variable)) {
            return node;
        }
        if info.is_variable {
            let variable = self.variable(buffer);
            let node = self.builder.get_within(&variable, range);
            self.loads.insert(value, node);
            return node;
        }
        let Slot { port, contents, .. } = &mut self.slots[buffer];
        *contents.get_or_insert_with(|| {
            self.builder.load(grid, port.expect("only a port is read unwritten"), range)
        })
    }

    /// Queues the one store into a buffer.
    pub(super) fn store(&mut self, buffer: Buffer, node: Node) {
        let (info, grid, builder) = (self.program.buffers[buffer], self.grid(buffer), &mut self.builder);
        let margins =
            info.margins.filter(|&margins| !grid.is_packed() && self.mapping.wants_margins(grid, margins));
        let contents = match (self.slots[buffer].port, margins) {
            (Some(output), _) if builder.is_load_of(node, output) => node,
            (Some(output), _) if grid.fits_registers() => {
                let kept = builder.store(grid, node);
                builder.copy(grid, node, output);
                kept
            }
            (Some(output), _) => builder.store_in(grid, node, output),
            (None, Some(margins)) if builder.stored(node).is_none() => {
                let view = builder.allocate_with_room(grid, info.storage, grid.in_cells(margins.reach));
                builder.store_in(grid, node, view)
            }
            (None, _) => builder.store(grid, node),
        };
        self.slots[buffer].contents = Some(contents);
    }

    /// The cells of a variable buffer, which get their memory when they are first needed.
    pub(super) fn variable(&mut self, buffer: Buffer) -> Variable {
        let (info, grid) = (self.program.buffers[buffer], self.grid(buffer));
        let Slot { port, cells, .. } = &mut self.slots[buffer];
        let declare = || match *port {
            Some(output) => Variable::in_view(grid, output, info.range),
            None if grid.is_packed() => {
                self.builder.variable(grid, ir::Kind::Int, Range::new(0, grid.all_lanes()))
            }
            None => self.builder.variable(grid, info.storage.kind(), info.range),
        };
        cells.get_or_insert_with(declare).clone()
    }

    /// The register of a scalar buffer that is no port.
    pub(super) fn scalar_variable(&mut self, buffer: Buffer) -> Var {
        let (info, lir) = (self.program.buffers[buffer], &mut self.builder.lir);
        *self.slots[buffer]
            .scalar
            .get_or_insert_with(|| lir.variable(info.storage.kind(), Unit::Scalar, info.range))
    }
}
