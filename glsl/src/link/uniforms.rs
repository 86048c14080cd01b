//! Samplers become inputs, and other uniforms parameters. A structure gives one for each field, named `lamp.colour`, and
//! an array of structures or samplers one for each element, named `lamps.0.colour`.

use mlang::program::UnaryOp;
use mlang::{Array, Checked, Data, Fault, Spread, Storage, StorageType};
use rustc_hash::FxHashMap;

use super::rgba;
use crate::checked::Global;
use crate::graph::Graph;
use crate::types::{Component, Sampler, Type};
use crate::value::Value;

/// Those that have been bound, with how their types are spelt. Both shaders may declare one.
#[derive(Default)]
pub struct Uniforms(FxHashMap<String, (String, Value)>);

impl Uniforms {
    pub fn bind(&mut self, graph: &mut Graph, Global { name, ty, span, .. }: &Global) -> Checked<Value> {
        let (first, value) =
            self.0.entry(name.clone()).or_insert_with(|| (spelling(ty), ports(graph, name, ty)));
        if *first != spelling(ty) {
            let message = format!(
                "the uniform `{name}` is `{}` here, but `{first}` in the fragment shader",
                spelling(ty)
            );
            return Err(Fault::new(*span, message));
        }
        Ok(value.clone())
    }
}

/// Structures of two shaders are one type if their names and fields agree.
fn spelling(ty: &Type) -> String {
    let Type::Struct(structure) = ty.without_array() else { return ty.to_string() };
    let fields = structure.0.fields.iter().map(|(name, ty)| format!(" {} {name};", spelling(ty)));
    format!("{ty} {{{} }}", String::from_iter(fields))
}

fn ports(graph: &mut Graph, name: &str, ty: &Type) -> Value {
    match (ty, ty.without_array().component()) {
        (_, Some(component)) => parameter(graph, name, ty, component),
        (Type::Array(item, length), _) => Value::Parts(
            (0..*length).map(|position| ports(graph, &format!("{name}.{position}"), item)).collect(),
        ),
        (Type::Struct(structure), _) => Value::Parts(
            structure
                .0
                .fields
                .iter()
                .map(|(field, ty)| ports(graph, &format!("{name}.{field}"), ty))
                .collect(),
        ),
        (Type::Sampler(Sampler::Cube), _) => {
            Value::Missing(format!("`{name}` is a cube map, and a run can give only flat images").into())
        }
        _ => {
            let image = graph.builder.input(name, rgba());
            Value::Texture(graph.wrap(image))
        }
    }
}

fn parameter(graph: &mut Graph, name: &str, ty: &Type, component: Component) -> Value {
    let length = if let Type::Array(_, length) = *ty { Some(length) } else { None };
    let shape = Vec::from_iter(length.into_iter().chain(ty.without_array().shape()));
    let (storage, default) = match component {
        Component::Bool => (Storage::Bool, Data::Bool(Array::default(&shape[..]))),
        Component::Int => (Storage::I32, Data::Int(Array::default(&shape[..]))),
        Component::Float => (Storage::F32, Data::F32(Array::default(&shape[..]))),
    };
    let given = graph.builder.param(name, StorageType { storage, shape, spread: Spread::Scalar }, default);
    let given = graph.wrap(given);
    let whole = if component == Component::Int { graph.unary(UnaryOp::IntToF32, given) } else { given };
    match length {
        None => Value::Tensor(whole),
        Some(_) => Value::Parts(graph.items(whole).into_iter().map(Value::Tensor).collect()),
    }
}
