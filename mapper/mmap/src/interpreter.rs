//! The bridge to `mlang`: its types, its values and its interpreter.

use mlang::{Spread, Storage, StorageType};

use crate::{Arguments, Array, Data, Element, Error, ErrorKind, Interface, Number, Port, Size};

pub fn interface(program: &mlang::Program) -> Interface {
    let port = |name: &str, declared: &StorageType| {
        Port::new(
            name,
            Element::named(declared.storage.name()),
            &declared.shape,
            declared.spread == Spread::Image,
        )
    };
    Interface {
        inputs: program.inputs.iter().map(|input| port(&input.name, &input.ty)).collect(),
        params: program.params.iter().map(|param| port(&param.name, &param.ty)).collect(),
        outputs: program.outputs.iter().map(|output| port(&output.name, &output.ty)).collect(),
    }
}

pub fn declared_type(port: &Port) -> StorageType {
    StorageType {
        storage: Storage::from_name(&port.element.to_string()).expect("M has every element type"),
        shape: port.shape.clone(),
        spread: if port.is_image { Spread::Image } else { Spread::Scalar },
    }
}

pub fn evaluate_constant(port: &Port, text: &str) -> Result<Array, Error> {
    let (name, default) = (port.name.clone(), false.into());
    let param = mlang::program::Param { name, ty: declared_type(port), default, span: Default::default() };
    let value = mlang::evaluate_param(&param, text).map_err(|mistake| {
        let remedy = mistake.remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
        Error::input(format!("bad value `{text}` for the parameter `{port}`: {}{remedy}", mistake.message))
    })?;
    narrow(&value, port.element)
}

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
    let given = |name: &str| arguments.get(name).map(widen);
    let params =
        program.params.iter().map(|param| given(&param.name).unwrap_or_else(|| param.default.clone()));
    let run = mlang::Run {
        width: size.width(),
        height: size.height(),
        inputs: program.inputs.iter().filter_map(|input| given(&input.name)).collect(),
        params: params.collect(),
        deadline: arguments.deadline,
    };
    machine::ieee::strictly(|| mlang::observe(program, run, observer)).map_err(|error| match error {
        mlang::RunError::Timeout => Error::new(ErrorKind::Timeout, error),
        mlang::RunError::OutOfMemory { .. } => Error::new(ErrorKind::TooBig, error),
        mlang::RunError::BadArguments(_) => Error::input(error),
    })
}

pub fn narrow_outputs(program: &mlang::Program, results: Vec<mlang::Data>) -> Result<Vec<Array>, Error> {
    let elements = program.outputs.iter().map(|output| Element::named(output.ty.storage.name()));
    results.into_iter().zip(elements).map(|(value, element)| narrow(&value, element)).collect()
}

fn widen(array: &Array) -> mlang::Data {
    fn shaped<T>(array: &Array, values: Vec<T>) -> mlang::Array<T> {
        mlang::Array::from_shape_vec(array.shape(), values).expect("an array's data fills its shape")
    }
    match array.data() {
        Data::Bool(values) => mlang::Data::Bool(shaped(array, values.clone())),
        Data::F32(values) => mlang::Data::F32(shaped(array, values.clone())),
        _ => mlang::Data::Int(shaped(array, array.numbers().map(Number::to_i64).collect())),
    }
}

pub fn narrow(value: &mlang::Data, element: Element) -> Result<Array, Error> {
    let data = match value {
        mlang::Data::Bool(values) => Data::Bool(values.iter().copied().collect()),
        mlang::Data::F32(values) => Data::F32(values.iter().copied().collect()),
        mlang::Data::Int(values) => Data::convert(element, values.iter().copied().map(Number::Integer)),
    };
    Array::new(value.axes(), data)
}
