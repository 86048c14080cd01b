//! The values that parameters have when a run gives them none.

use machine::assembly::Role;

use crate::{Array, Data, Error, Executable, Program};

/// One for each parameter of `program` or, if there is none, of the listing.
pub fn defaults(program: Option<&Program>, executable: &Executable) -> Result<Vec<Array>, Error> {
    if let Some(program) = program {
        let params = program.typed.params.iter().zip(&program.interface().params);
        return params.map(|(param, port)| Array::narrow(&param.default, port.element)).collect();
    }
    let declared = executable.simulator().into_iter().flat_map(|simulator| &simulator.header().ports);
    let bytes = declared.filter_map(|port| match &port.role {
        Role::Param { default } => Some(default.clone()),
        _ => None,
    });
    let params = bytes.zip(&executable.interface().params);
    params
        .map(|(bytes, port)| Array::new(port.shape.clone(), Data::from_bytes(port.element, bytes)))
        .collect()
}
