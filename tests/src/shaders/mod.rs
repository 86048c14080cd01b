//! Shaders on every target. The front end's own tests are in `glsl/tests`.

#[path = "../../../glsl/tests/language/corpus.rs"]
mod corpus;
mod flow;

use mmap_compiler::{Arguments, Array, Data, Options, Program, Size, Target};
use rayon::prelude::*;

const TARGETS: [&str; 4] = ["ref", "host", "mesh2", "ddmp"];

/// The red channel of one row of pixels. Each input is `texture`, and each value an M constant.
fn reds(source: &str, target: &str, texture: &[u8], values: &[(&str, &str)]) -> Vec<u8> {
    let program = Program::parse("p.frag", source).unwrap_or_else(|mistake| panic!("{mistake}\n{source}"));
    let (mut arguments, interface) = (Arguments::default(), program.interface());
    for port in &interface.inputs {
        let texels = texture.iter().flat_map(|&red| [red; 4]).collect();
        arguments.set(&port.name, Array::new([1, texture.len(), 4], Data::U8(texels)).unwrap());
    }
    for port in &interface.params {
        let (_, text) = values.iter().find(|(name, _)| *name == port.name).unwrap();
        arguments.set(&port.name, port.parse_value(text).unwrap());
    }
    let options = Options::new(Target::named(target).unwrap(), Size::new(texture.len(), 1).unwrap());
    let run = program.compile(&options).and_then(|executable| executable.run(&arguments));
    let colour = &run.unwrap_or_else(|error| panic!("on {target}: {error}\n{source}")).outputs[0];
    colour.numbers().step_by(4).map(|red| red.to_i64() as u8).collect()
}

#[test]
fn the_cases_worked_out_by_hand_hold_on_every_target() {
    let cases = Vec::from_iter(corpus::cases(include_str!("../../../glsl/tests/language/results.txt")));
    cases.into_par_iter().for_each(|(title, source, expected)| {
        let expected = Vec::from_iter(expected.split(' ').map(|red| red.parse::<u8>().unwrap()));
        for target in TARGETS {
            let values = [("f", "2.5"), ("i", "3"), ("b", "true")];
            let found = reds(&corpus::whole(title, source), target, &[0, 40, 80, 200], &values);
            assert_eq!(found, expected, "{title}, on {target}");
        }
    });
}

/// `SHADER_SEEDS` asks for more.
#[test]
fn random_control_flow_is_followed_by_each_pixel() {
    let seeds = std::env::var("SHADER_SEEDS").map_or(300, |count| count.parse().unwrap());
    (0..seeds).into_par_iter().for_each(|seed| {
        let shader = flow::Shader::random(seed);
        let (source, expected) = (shader.to_string(), Vec::from_iter((0..8).map(|x| shader.red(x))));
        // Mapping takes far longer than interpreting.
        for target in ["ref"].iter().chain(TARGETS[1..].get(seed as usize % 20)) {
            let found = reds(&source, target, &[0; 8], &[("u", &flow::UNIFORM.to_string())]);
            assert_eq!(found, expected, "seed {seed}, on {target}\n{source}");
        }
    });
}
