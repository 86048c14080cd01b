//! The front end against the language: verdicts, messages and results.

mod cases;
mod corpus;
mod limits;
mod linking;

use mlang::{Array, Data, Diagnostic, Program, Run, SourceFile, evaluate_param, interpret};
use mmap_glsl::{Shaders, compile};

const REDS: [i64; 4] = [0, 40, 80, 200];

fn link(fragment: &str, vertex: Option<&str>) -> Result<Program, Diagnostic> {
    let (fragment, vertex) =
        (SourceFile::new("p.frag", fragment), vertex.map(|text| SourceFile::new("p.vert", text)));
    compile(Shaders { fragment, vertex, macros: Vec::new() })
}

/// The red channel at 4 x 1. Each input has [`REDS`] in every channel.
fn reds(program: &Program, values: &[(&str, &str)]) -> Vec<i64> {
    let texture = Data::Int(Array::from_shape_fn(&[1, 4, 4][..], |place| REDS[place[1]]));
    let params =
        program.params.iter().map(|param| match values.iter().find(|(name, _)| *name == param.name) {
            Some((_, text)) => evaluate_param(param, text).unwrap(),
            None => param.default.clone(),
        });
    let run = Run {
        width: 4,
        height: 1,
        inputs: vec![texture; program.inputs.len()],
        params: params.collect(),
        deadline: None,
    };
    let [Data::Int(colour)] = &interpret(program, run).unwrap()[..] else {
        panic!("there is one output, of bytes")
    };
    colour.iter().copied().step_by(4).collect()
}
