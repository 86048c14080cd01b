//! The directives that open a generated listing.

use cranelift_entity::PrimaryMap;
use ir::Module;
use machine::Machine;
use machine::assembly::{Data, Header, Location, Port, Role, Storage, Type};

use crate::code::Code;
use crate::mir::{Object, ObjectInfo, Role as Use, Unit};
use kernel::lower::Ports;

pub fn header(
    module: &Module,
    machine: Machine,
    ports: &Ports,
    objects: &PrimaryMap<Object, ObjectInfo>,
    code: &Code,
) -> Header {
    let address = |object: Object| code.addresses[object] as u32;
    let port = |(port, &object): (&ir::Port, &Object), role: Role| {
        let image = port.ty.is_image();
        let storage = Storage::from_name(&port.storage.to_string()).expect("M's types have one set of names");
        let shape = port.ty.shape.iter().map(|&length| length as usize).collect();
        let place = match objects[object].unit {
            Unit::Scalar => Location::Controller(address(object)),
            Unit::Vector => Location::Pe(address(object)),
            Unit::External => Location::External(address(object)),
        };
        let size = port.ty.size().map_or([1, 1], ir::Size::greatest);
        Port {
            role,
            name: port.name.clone(),
            ty: Type { storage, shape, image },
            size,
            place,
            planes: Vec::new(),
        }
    };
    let inputs = module.inputs.iter().zip(&ports.inputs).map(|input| port(input, Role::Input));
    let params = module.params.iter().zip(&ports.params).enumerate().map(|(index, param)| {
        match !module.states().is_empty() && index + 1 == module.params.len() {
            true => port(param, Role::FirstFrame),
            false => port(param, Role::Param { default: param.0.storage.encoded(&param.0.default) }),
        }
    });
    let outputs = module.outputs.iter().zip(&ports.outputs).map(|output| port(output, Role::Output));
    let states = module.states().iter().zip(&ports.states).map(|(state, planes)| Port {
        planes: planes[1..].iter().map(|&plane| address(plane)).collect(),
        ..port((state, &planes[0]), Role::State)
    });
    let data = objects.iter().filter_map(|(object, info)| match &info.role {
        Use::Data(bytes) => {
            Some(Data { address: address(object), storage: Storage::U8, bytes: bytes.clone() })
        }
        _ => None,
    });
    Header {
        machine,
        width: module.size.greatest()[0],
        height: module.size.greatest()[1],
        memory: code.vector_memory as u32,
        controller_memory: code.scalar_memory as u32,
        external_memory: code.external_memory,
        ports: inputs.chain(params).chain(outputs).chain(states).collect(),
        data: data.collect(),
    }
}
