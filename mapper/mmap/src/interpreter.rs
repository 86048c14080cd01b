//! The bridge to the reference interpreter.

use mlang::StorageType;

use crate::{Arguments, Array, Element, Error, ErrorKind, Run, Size};

/// Runs one frame of `program`, with `observer` looking on. The arguments have been checked against its interface.
pub fn run(
    program: &mlang::Program,
    size: Size,
    arguments: &Arguments,
    observer: &mut dyn mlang::Observer,
) -> Result<Run, Error> {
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
    let mut states = program.states.iter().filter_map(|state| given(&state.name)).collect();
    let outputs = machine::ieee::strictly(|| mlang::observe(program, run, &mut states, observer));
    let outputs = outputs.map_err(|error| match error {
        mlang::RunError::Timeout => Error::new(ErrorKind::Timeout, error),
        mlang::RunError::OutOfMemory { .. } => Error::new(ErrorKind::TooBig, error),
        mlang::RunError::BadArguments(_) => Error::input(error),
        mlang::RunError::Sizes(mistake) => Error::of_program(mistake),
    })?;
    for (output, data) in program.outputs.iter().zip(&outputs) {
        observer.ended(output.variable, data.clone());
    }
    Ok(Run {
        outputs: narrow(outputs, program.outputs.iter().map(|output| &output.ty))?,
        states: narrow(states, program.states.iter().map(|state| &state.ty))?,
        ..Run::default()
    })
}

fn narrow<'a>(
    values: Vec<mlang::Data>,
    types: impl Iterator<Item = &'a StorageType>,
) -> Result<Vec<Array>, Error> {
    values
        .into_iter()
        .zip(types)
        .map(|(value, ty)| Array::narrow(&value, Element::named(ty.storage.name())))
        .collect()
}
