//! Any text is refused, or is a shader that the interpreter runs and whose IR is well formed. What follows a line
//! `//vertex` is the vertex shader.

#![no_main]

use std::time::{Duration, Instant};

use glsl::Shaders;
use ir::{Costs, Passes};
use mlang::{Array, Data, Run, RunError, SourceFile};

/// Longer programs find no more faults, and slow the search.
const MOST_VALUES: usize = 5000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (fragment, vertex) = text.split_once("\n//vertex\n").map_or((text, None), |(it, vertex)| (it, Some(vertex)));
    let (fragment, vertex) = (SourceFile::new("fuzz.frag", fragment), vertex.map(|it| SourceFile::new("fuzz.vert", it)));
    let program = match glsl::compile(Shaders { fragment, vertex, macros: Vec::new() }) {
        Err(mistake) => return assert!(mistake.to_string().starts_with("fuzz.")),
        Ok(program) if program.values.len() > MOST_VALUES => return,
        Ok(program) => program,
    };
    let inputs = vec![Data::Int(Array::from_elem(&[2, 3, 4][..], 99)); program.inputs.len()];
    let params = program.params.iter().map(|param| param.default.clone()).collect();
    let deadline = Some(Instant::now() + Duration::from_millis(5));
    let ran = mlang::interpret(&program, Run { width: 3, height: 2, inputs, params, deadline });
    assert!(matches!(ran, Ok(_) | Err(RunError::Timeout)), "{ran:?}");

    let sizes = program.resolve_sizes([3, 2], &vec![[3, 2]; program.inputs.len()]).unwrap();
    let mut module = ir::lower_for(&program, &sizes, Costs { approximates: text.len() % 2 == 0, ..Costs::default() });
    assert_eq!(ir::verify(&module), Ok(()));
    ir::optimise(&mut module, &Passes::all());
    assert_eq!(ir::verify(&module), Ok(()));
});
