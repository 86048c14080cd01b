//! Any text is refused, or is an M program whose IR is well formed and reads back from its own text.

#![no_main]

use ir::{Module, Passes};
use mlang::{NoImports, SourceFile};

fn check_text(module: &Module) {
    let text = module.to_string();
    let read: Module = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!((ir::verify(&read), read.to_string()), (Ok(()), text));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    match mlang::compile(SourceFile::new("fuzz.m", text), &mut NoImports) {
        Err(mistake) => assert!(mistake.to_string().starts_with("fuzz.m:")),
        Ok(program) => {
            let Ok(sizes) = program.resolve_sizes([5, 4], &vec![[5, 4]; program.inputs.len()]) else { return };
            let mut module = ir::lower(&program, &sizes);
            ir::optimise(&mut module, &Passes::all());
            check_text(&module);
            ir::legalise(&mut module, &Passes::all());
            check_text(&module);
        }
    }
});
