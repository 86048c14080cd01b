//! Binds the global variables of the shaders to a run: inputs, parameters, the pixel's position and the output.

mod uniforms;
mod vertices;

use mlang::program::BinaryOp;
use mlang::{Checked, Fault, Spread, Storage, StorageType};

use self::uniforms::Uniforms;
use self::vertices::Varyings;
use crate::checked::{Global, Shader, Source};
use crate::graph::{Graph, Tensor};
use crate::lower;
use crate::types::Type;
use crate::value::Value;

/// The type of a texture and of the output.
fn rgba() -> StorageType {
    StorageType { storage: Storage::U8, shape: vec![4], spread: Spread::Image }
}

pub fn draw(graph: &mut Graph, fragment: &Shader, vertex: Option<&Shader>) -> Checked<()> {
    let main = fragment.functions[fragment.main].span;
    let mut uniforms = Uniforms::default();
    let mut globals = first_values(graph, fragment, &mut uniforms)?;
    graph.builder.span = main;
    let ([x, y], centre) = graph.define_position();
    let varyings = vertex.map(|vertex| {
        let globals = first_values(graph, vertex, &mut uniforms)?;
        vertices::interpolate(graph, vertex, globals, centre)
    });
    let varyings = varyings.transpose()?;
    graph.builder.span = main;
    for (global, value) in fragment.globals.iter().zip(&mut globals) {
        match global.source {
            Source::FragCoord => {
                let [depth, w] = [0.5, 1.0].map(|it| graph.float(it));
                *value = Value::Tensor(graph.array(&[x, y, depth, w]));
            }
            Source::Varying => *value = varying(graph, global, varyings.as_ref(), centre)?,
            _ => {}
        }
    }
    if let Some(varyings) = varyings {
        globals[Shader::DISCARDED] = Value::Tensor(graph.not(varyings.is_covered));
    }

    let globals = lower::run(graph, fragment, globals)?;
    let data = fragment.globals.iter().position(|global| global.name == "gl_FragData" && global.is_used);
    let colour = globals[data.unwrap_or(Shader::RESULT)].members()[0];
    let (zero, full) = (graph.float(0.0), graph.float(255.0));
    let colour = graph.select(globals[Shader::DISCARDED].tensor(), zero, colour);
    let levels = graph.exact(BinaryOp::Multiply, colour, full);
    graph.builder.output("gl_FragColor", rgba(), &graph.operand(levels));
    graph.spend(0)
}

/// Varyings and attributes are zeros for now.
fn first_values(graph: &mut Graph, shader: &Shader, uniforms: &mut Uniforms) -> Checked<Vec<Value>> {
    let value = |global: &Global| {
        graph.builder.span = global.span;
        graph.spend(global.ty.contents().members)?;
        match &global.source {
            Source::Shader(Some(value)) => Ok(value.clone()),
            Source::Uniform => uniforms.bind(graph, global),
            _ => Ok(Value::zero(graph, &global.ty)),
        }
    };
    shader.globals.iter().map(value).collect()
}

fn varying(
    graph: &mut Graph,
    global: &Global,
    varyings: Option<&Varyings>,
    centre: [Tensor; 2],
) -> Checked<Value> {
    let Global { name, ty, span, .. } = global;
    let fault = |flaw: String| Err(Fault::new(*span, format!("the varying `{name}` {flaw}")));
    match varyings.map(|varyings| varyings.values.get(name.as_str())) {
        None if *ty == Type::vec(2) => Ok(Value::Tensor(graph.array(&centre))),
        None => Ok(Value::Missing(
            format!("only a `varying vec2` has a value by itself; `{name}` needs a vertex shader, given with `--vertex`").into(),
        )),
        Some(Some((written, value))) if *written == ty => Ok(value.clone()),
        Some(Some((written, _))) => fault(format!("is `{ty}` here, but `{written}` in the vertex shader")),
        Some(None) if global.is_used => fault("is not declared in the vertex shader".into()),
        Some(None) => Ok(Value::zero(graph, ty)),
    }
}
