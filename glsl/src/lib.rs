//! Internal to mmap, with no stable API: GLSL ES 1.00 shaders to the typed program of M.
//!
//! | Step | Module | Result |
//! |---|---|---|
//! | Split the text, and expand macros | `tokens`, `preprocess` | Tokens |
//! | Parse | `syntax` | A syntax tree |
//! | Resolve names and check types | `check` | The tree of `checked` |
//! | Inline calls, and turn control flow into selections and loops | `lower` | Values of the `graph`, which writes the typed program |
//! | Bind uniforms, varyings and the colour to a run | `link` | Inputs, parameters and the output |
//!
//! ```
//! use mlang::{Data, Run, SourceFile, interpret};
//! use mmap_glsl::{Shaders, compile};
//!
//! let fragment = SourceFile::new("red.frag", "void main() { gl_FragColor = vec4(1, 0, 0.2, 1); }");
//! let program = compile(Shaders { fragment, vertex: None, macros: vec![] })?;
//! let run = Run { width: 1, height: 1, inputs: vec![], params: vec![], deadline: None };
//! let [Data::Int(colour)] = &interpret(&program, run)?[..] else { unreachable!() };
//! assert_eq!(colour.as_slice().unwrap(), [255, 0, 51, 255]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builtins;
mod check;
mod checked;
mod graph;
mod limits;
mod link;
mod lower;
mod preprocess;
mod syntax;
mod tokens;
mod types;
mod value;

use mlang::{Builder, Checked, Diagnostic, Fault, Program, SourceFile, Sources, Span};

use crate::checked::Shader;
use crate::graph::Graph;
use crate::types::Stage;

/// What one draw runs.
#[derive(Clone, Debug)]
pub struct Shaders {
    pub fragment: SourceFile,
    /// Without one, each `varying vec2` is the pixel's texture coordinate.
    pub vertex: Option<SourceFile>,
    /// Names and values of macros. Each takes the place of any `#define` of its name.
    pub macros: Vec<(String, String)>,
}

/// Checks the shaders, and gives the program that draws them over a whole image.
pub fn compile(Shaders { fragment, vertex, macros }: Shaders) -> Result<Program, Diagnostic> {
    let stages = 1 + u32::from(vertex.is_some());
    let values = macros.iter().map(|(name, value)| SourceFile::new(format!("-D {name}"), value));
    let files = [fragment].into_iter().chain(vertex).chain(values).collect();
    mlang::build(files, |sources, builder| {
        let mut graph = Graph::new(builder);
        let macros = Vec::from_iter(macros.iter().map(|(name, _)| name.as_str()).zip(stages..));
        let mut read = |file, stage| read(sources, file, stage, &macros, &mut graph);
        let fragment = read(0, Stage::Fragment)?;
        let vertex = (stages == 2).then(|| read(1, Stage::Vertex)).transpose()?;
        link::draw(&mut graph, &fragment, vertex.as_ref())?;
        graph.finish()
    })
}

/// Checks a fragment shader, or a vertex shader, against the language alone. A valid one may still need what no run gives.
pub fn validate(file: SourceFile, is_vertex: bool) -> Result<(), Diagnostic> {
    let stage = if is_vertex { Stage::Vertex } else { Stage::Fragment };
    let check = |sources: &Sources, builder: Builder<'_>| {
        read(sources, 0, stage, &[], &mut Graph::new(builder)).map(|_| Program::default())
    };
    mlang::build(vec![file], check).map(drop)
}

/// Each of `macros` is a name, and the file that holds its value.
fn read(
    sources: &Sources,
    file: u32,
    stage: Stage,
    macros: &[(&str, u32)],
    graph: &mut Graph,
) -> Checked<Shader> {
    if sources.file(file).text.len() > mlang::limits::SOURCE_BYTES {
        let message = format!("the shader is past the limit of {} MiB", mlang::limits::SOURCE_BYTES >> 20);
        return Err(Fault::new(Span { file, start: 0, end: 0 }, message));
    }
    let text = preprocess::run(sources, file, macros)?;
    let items = syntax::parse(&text.tokens)?;
    check::shader(&items, stage, &text, graph)
}
