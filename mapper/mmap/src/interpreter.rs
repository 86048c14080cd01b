//! The bridge to the reference interpreter.

use crate::{Arguments, Array, Element, Error, ErrorKind, Size};

/// Runs `program` on arguments that have been checked against its interface.
pub fn run(program: &mlang::Program, size: Size, arguments: &Arguments) -> Result<Vec<Array>, Error> {
    narrow_outputs(program, observe(program, size, arguments, &mut ())?)
}

/// As [`run`], with `observer` looking on. The outputs are as the interpreter holds them.
pub fn observe(
    program: &mlang::Program,
    size: Size,
    arguments: &Arguments,
    observer: &mut dyn mlang::Observer,
) -> Result<Vec<mlang::Data>, Error> {
    let given = |name: &str| arguments.get(name).map(Array::widen);
    let params =
        program.params.iter().map(|param| given(&param.name).unwrap_or_else(|| param.default.clone()));
    let run = mlang::Run {
        width: size.width(),
        height: size.height(),
        inputs: program.inputs.iter().filter_map(|input| given(&input.name)).collect(),
        params: params.collect(),
        deadline: arguments.deadline,
    };
    machine::ieee::strictly(|| mlang::observe(program, run, &mut Vec::new(), observer)).map_err(|error| {
        match error {
            mlang::RunError::Timeout => Error::new(ErrorKind::Timeout, error),
            mlang::RunError::OutOfMemory { .. } => Error::new(ErrorKind::TooBig, error),
            mlang::RunError::BadArguments(_) | mlang::RunError::Sizes(_) => Error::input(error),
        }
    })
}

pub fn narrow_outputs(program: &mlang::Program, results: Vec<mlang::Data>) -> Result<Vec<Array>, Error> {
    let elements = program.outputs.iter().map(|output| Element::named(output.ty.storage.name()));
    results.into_iter().zip(elements).map(|(value, element)| Array::narrow(&value, element)).collect()
}
