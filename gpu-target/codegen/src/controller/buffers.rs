//! Gives each buffer its place in external memory.
//!
//! A draw cannot read what it writes. So a variable that a nest updates has two halves, which take turns.

use ir::{Kind, Port, Range, Storage};
use kernel::lower::Ports;
use lir::{Builder, Role, Unit, Var};
use plan::{Buffer, Home, Point, Program, Step};
use rustc_hash::FxHashMap;

use crate::view::View;

pub struct Buffers {
    pub ports: Ports,
    views: FxHashMap<Buffer, View>,
    /// The offset of the half that is current, and the bytes of a half.
    halves: FxHashMap<Buffer, (Var, i64)>,
    /// The scalars that are no ports.
    pub variables: FxHashMap<Buffer, Var>,
}

/// A dense image of its own.
pub fn scratch(lir: &mut Builder, storage: Storage, extent: Point) -> View {
    let object = lir.object(Unit::Scalar, extent.area() as u64 * u64::from(storage.bytes()), Role::Scratch);
    View::dense(object, storage, extent, (0, 1)).split()
}

impl Buffers {
    pub fn declare(program: &Program, lir: &mut Builder) -> Self {
        let ports = declare_ports(&program.module, lir);
        let (views, halves, variables) = Default::default();
        let mut buffers = Self { ports, views, halves, variables };
        let planes = buffers.ports.states.concat();
        for (buffer, info) in &program.buffers {
            let (ports, extent) = (&buffers.ports, program.extent(info.domain));
            let object = match info.home {
                Home::Input(position) => ports.inputs[position],
                Home::Param(position) => ports.params[position],
                Home::Output(position) => ports.outputs[position],
                Home::State(plane) => planes[plane],
                Home::Temporary if info.domain == plan::Domain::Scalar => {
                    buffers
                        .variables
                        .insert(buffer, lir.variable(info.storage.kind(), Unit::Scalar, info.range));
                    continue;
                }
                Home::Temporary => {
                    buffers.views.insert(buffer, scratch(lir, info.storage, extent));
                    continue;
                }
            };
            buffers.views.insert(buffer, View::dense(object, info.storage, extent, info.layout.channel()));
        }
        program
            .body
            .iter()
            .for_each(|step| step.walk(&mut |step| buffers.double_updated(program, step, lir)));
        buffers
    }

    fn double_updated(&mut self, program: &Program, step: &Step, lir: &mut Builder) {
        let Step::Nest(nest) = step else { return };
        for (buffer, _) in nest.stores() {
            if program.buffers[buffer].is_temporary()
                && !self.halves.contains_key(&buffer)
                && nest.loads().any(|it| it == buffer)
            {
                let object = &mut lir.function_mut().objects[self.views[&buffer].object];
                let half = object.bytes as i64;
                object.bytes *= 2;
                let (offset, zero) = (lir.variable(Kind::Int, Unit::Scalar, Range::new(0, half)), lir.int(0));
                lir.set(offset, zero);
                self.halves.insert(buffer, (offset, half));
            }
        }
    }

    /// Where a buffer's contents lie now.
    pub fn view(&self, buffer: Buffer, lir: &mut Builder) -> View {
        View { base: self.halves.get(&buffer).map(|&(offset, _)| lir.get(offset)), ..self.views[&buffer] }
    }

    /// Makes the other half of a variable the current one. Fails if it has only one.
    pub fn swap_halves(&self, buffer: Buffer, lir: &mut Builder) -> bool {
        let Some(&(offset, half)) = self.halves.get(&buffer) else { return false };
        let current = lir.get(offset);
        let other = lir.sub(half, current);
        lir.set(offset, other);
        true
    }

    /// A buffer that is written once can be any memory that holds its contents and never changes.
    pub fn alias(&mut self, buffer: Buffer, view: View) {
        self.views.insert(buffer, view);
    }
}

fn declare_ports(module: &ir::Module, lir: &mut Builder) -> Ports {
    let states = module.states();
    let mut object = |port: &Port, planes: usize, role: Role| {
        let pixels = port.ty.size().map_or(1, |size| size.pixels());
        lir.object(
            Unit::Scalar,
            pixels * (port.ty.elements() / planes) as u64 * u64::from(port.storage.bytes()),
            role,
        )
    };
    let mut declare =
        |ports: &[Port], role: Role| ports.iter().map(|port| object(port, 1, role.clone())).collect();
    let mut ports = Ports {
        inputs: declare(&module.inputs[..module.inputs.len() - states.len()], Role::Input),
        params: declare(&module.params, Role::Input),
        outputs: declare(&module.outputs[..module.outputs.len() - states.len()], Role::Output),
        ..Ports::default()
    };
    for state in states {
        let planes = if state.ty.is_image() { state.ty.elements() } else { 1 };
        ports.states.push((0..planes).map(|_| object(state, planes, Role::State)).collect());
    }
    ports
}
