//! The IR, tested from source text to the shape and the results of the module.

mod evaluate;
mod growth;
mod linear;
mod programs;
mod provenance;
mod random;
mod range_rules;
mod rules;
mod shapes;
mod verifier;

use mlang::program::Sizes;
use mlang::{Array, Data, NoImports, Program, Run, SourceFile, Storage, StorageType, compile, interpret};
use mmap_ir::{Literal, Module, Pass, Passes, legalise, literals, lower, lower_for_sizes, optimise, verify};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn program(source: &str) -> Program {
    compile(SourceFile::new("p.m", source), &mut NoImports)
        .unwrap_or_else(|fault| panic!("{fault}\n{source}"))
}

/// Every input has this size.
fn sizes(program: &Program, size: [u32; 2]) -> Sizes {
    program.resolve_sizes(size, &vec![size; program.inputs.len()]).unwrap_or_else(|fault| panic!("{fault}"))
}

fn optimised(program: &Program, size: [u32; 2], passes: &Passes) -> Module {
    let mut module = lower(program, &sizes(program, size));
    optimise(&mut module, passes);
    module
}

fn legalised(program: &Program, size: [u32; 2], passes: &Passes) -> Module {
    let mut module = optimised(program, size, passes);
    legalise(&mut module, passes);
    module
}

/// The passes that work on the IR.
fn own_passes() -> impl Iterator<Item = Pass> {
    Pass::ALL.iter().copied().take_while(|&pass| pass != Pass::LongRows)
}

/// All passes, none, and all but each one.
fn settings() -> impl Iterator<Item = Passes> {
    [Passes::all(), Passes::none()].into_iter().chain(own_passes().map(|pass| Passes::all().without(pass)))
}

/// Each sample's name and source.
fn samples() -> Vec<(String, String)> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let programs = paths.filter(|path| path.extension().is_some_and(|it| it == "m"));
    programs.map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Noise in which the ends of the type's range are common.
fn noise(ty: &StorageType, [width, height]: [usize; 2], random: &mut ChaCha8Rng) -> Data {
    let axes = ty.value_type().axes(width, height);
    match (ty.storage, ty.storage.range()) {
        (Storage::Bool, _) => Data::Bool(Array::from_shape_fn(axes, |_| random.random())),
        (_, None) => Data::F32(Array::from_shape_fn(axes, |_| random.random_range(-300.0..300.0))),
        (_, Some((low, high))) => {
            Data::Int(Array::from_shape_fn(axes, |_| match random.random_range(0..8) {
                0 => low,
                1 => high,
                _ => random.random_range(low..=high),
            }))
        }
    }
}

/// The module that its own text describes, which must print as that text.
fn read_back(module: &Module) -> Module {
    let text = module.to_string();
    let read: Module = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!((verify(&read), read.to_string()), (Ok(()), text));
    read
}

fn check_results(source: &str, sizes: &[[u32; 2]], settings: &[Passes]) {
    let (program, mut random) = (program(source), ChaCha8Rng::seed_from_u64(1));
    read_back(&optimised(&program, sizes[0], &settings[0]));
    for &size in sizes {
        let inputs =
            program.inputs.iter().map(|it| noise(&it.ty, size.map(|side| side as usize), &mut random));
        check_on(&program, size, inputs.collect(), settings, source);
    }
}

/// Checks the legalised module against the reference interpreter, and each of its values against its range.
/// The first setting is also tried with a size that is only known at run time, and its modules go through their text.
fn check_on(program: &Program, size: [u32; 2], inputs: Vec<Data>, settings: &[Passes], title: &str) {
    let flat = |data: &[Data]| data.iter().map(literals).collect::<Vec<_>>();
    let one_nan = |outputs: Vec<Vec<Literal>>| -> Vec<_> {
        outputs[..program.outputs.len()]
            .concat()
            .into_iter()
            .map(|it| (!it.real().is_nan()).then_some(it))
            .collect()
    };
    let [width, height] = size.map(|side| side as usize);
    let params: Vec<_> = program.params.iter().map(|param| param.default.clone()).collect();
    let (mut given_inputs, mut given_params) = (flat(&inputs), flat(&params));
    // This is the first frame, so what the states held must not matter.
    for state in &program.states {
        let own = program.variable(state.variable).size.map_or(size, |id| sizes(program, size)[id]);
        let held = noise(&state.ty, own.map(|side| side as usize), &mut ChaCha8Rng::seed_from_u64(2));
        given_inputs.push(literals(&held));
    }
    given_params.extend(program.states.first().map(|_| vec![Literal::Bool(true)]));
    let expected = interpret(program, Run { width, height, inputs, params, deadline: None }).unwrap();
    let expected = one_nan(flat(&expected));
    let mut open = lower_for_sizes(program, [1, 1], size.map(|side| side + 100));
    optimise(&mut open, &settings[0]);
    legalise(&mut open, &settings[0]);
    let modules = settings.iter().map(|passes| (legalised(program, size, passes), passes));
    for (index, (module, passes)) in [(open, &settings[0])].into_iter().chain(modules).enumerate() {
        let module = if index < 2 { read_back(&module) } else { module };
        let found =
            evaluate::run(&module, &sizes(program, size), passes, &given_inputs, &given_params).map(one_nan);
        if found.as_ref() != Ok(&expected) {
            let off: Vec<_> = own_passes().filter(|&pass| !passes.enabled(pass)).collect();
            let fault = found.err().unwrap_or("the results differ".into());
            panic!("{fault} without {off:?}\n{title}\n{module}");
        }
    }
}

#[test]
fn every_sample_keeps_its_results_with_each_pass_off() {
    let settings: Vec<_> = settings().collect();
    samples().iter().for_each(|(_, source)| check_results(source, &[[9, 7]], &settings));
}
