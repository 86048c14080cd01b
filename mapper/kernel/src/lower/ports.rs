//! The memory of inputs, parameters and outputs.

use ir::{Definitions, Module, Port, Value};
use rustc_hash::FxHashMap;

use super::{Lowering, unpack};
use crate::lir::{Object, Role, Unit};
use crate::nest::{Grid, Layout, Nests, Node, Plane, Point};

/// The object of each input, parameter and output, in the order declared.
#[derive(Clone, Debug, Default)]
pub struct Ports {
    pub inputs: Vec<Object>,
    pub params: Vec<Object>,
    pub outputs: Vec<Object>,
}

#[derive(Default)]
pub(super) struct Planes {
    /// For an image, a plane for each element of a pixel.
    pub inputs: Vec<Vec<Plane>>,
    pub params: Vec<Plane>,
    outputs: FxHashMap<Value, Vec<Plane>>,
    /// Where ports lie in external memory: the scalar unit's copy of each output that is no image, and the port.
    results: Vec<[Object; 2]>,
}

impl Planes {
    /// The planes that `value` must end in.
    pub fn outputs_of(&self, value: Value) -> &[Plane] {
        self.outputs.get(&value).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn declare(module: &Module, pixels: Grid, nests: &mut Nests) -> (Ports, Planes) {
    let mut declare_all = |ports: &[Port], role: Role| -> (Vec<Object>, Vec<Vec<Plane>>) {
        ports.iter().map(|port| declare_port(port, role.clone(), pixels, nests)).unzip()
    };
    let (inputs, input_planes) = declare_all(&module.inputs, Role::Input);
    let (params, param_planes) = declare_all(&module.params, Role::Input);
    let (outputs, output_planes) = declare_all(&module.outputs, Role::Output);
    let mut planes = Planes { inputs: input_planes, params: param_planes.concat(), ..Planes::default() };
    for (&value, plane) in module.body.yields.iter().zip(output_planes.concat()) {
        planes.outputs.entry(value).or_default().push(plane);
    }
    let mut ports = Ports { inputs, params, outputs };
    if pixels.unit == Unit::External {
        let given: Vec<[Object; 2]> = [&mut ports.inputs, &mut ports.params]
            .into_iter()
            .flatten()
            .filter_map(|port| move_out(port, nests))
            .collect();
        nests.copy_objects(given.into_iter().map(|[copy, port]| [port, copy]));
        planes.results = ports.outputs.iter_mut().filter_map(|port| move_out(port, nests)).collect();
    }
    (ports, planes)
}

/// Moves a port of the scalar unit to external memory, and gives the copy that is left and the port.
fn move_out(port: &mut Object, nests: &mut Nests) -> Option<[Object; 2]> {
    let copy = Some(*port).filter(|&object| nests.lir.function().objects[object].unit == Unit::Scalar)?;
    *port = nests.lir.move_to_external_memory(copy);
    Some([copy, *port])
}

/// An image lies row by row, with the elements of each pixel side by side.
fn declare_port(port: &Port, role: Role, pixels: Grid, nests: &mut Nests) -> (Object, Vec<Plane>) {
    let (bytes, elements) = (port.storage.bytes() as i32, port.ty.elements());
    let (grid, channels) =
        if port.ty.is_image() { (pixels, elements as i32) } else { (Grid::table(elements), 1) };
    let object = nests.lir.object(grid.unit, grid.extent.area() as u64 * (channels * bytes) as u64, role);
    let layout = Layout::dense(object, grid.extent.x, channels * bytes);
    let channel = |channel| nests.view(Layout { offset: channel * bytes, ..layout }, port.storage);
    (object, (0..channels).map(channel).collect())
}

impl Lowering<'_, '_> {
    pub(super) fn read_port(&mut self, dest: Value, plane: Plane) -> Node {
        if self.is_single(dest) {
            let value = self.nests.read_cell(plane, Point::ZERO, None);
            return self.nests.uniform(value);
        }
        self.nests.load(self.grid(dest), plane, self.range(dest))
    }

    /// Outputs are written as soon as they are known, so that they share the nests of their other users.
    pub(super) fn write_outputs(&mut self, value: Value) {
        let (grid, node) = (self.grid(value), self.nodes[value].expect("the value is defined"));
        for plane in self.ports.outputs_of(value).to_vec() {
            if self.is_single(value) {
                let scalar = self.scalar(value);
                self.nests.write_cell(plane, Point::ZERO, None, scalar, None);
            } else if grid.is_packed() {
                unpack(self.nests, self.mapping.pixels(), grid, node, Some(plane));
            } else if !self.nests.is_load_of(node, plane) {
                self.nests.store_in(grid, node, plane);
            }
        }
    }

    pub(super) fn deliver_results(&mut self) {
        self.nests.flush();
        if let Some(port) = self.module.outputs.iter().find(|port| !port.ty.is_image()) {
            self.nests.lir.set_origin(port.origin);
        }
        self.nests.copy_objects(self.ports.results.clone());
    }

    pub(super) fn is_single(&self, value: Value) -> bool {
        !self.module.values[value].ty.is_image() && !self.is_table(value)
    }
}
