//! The rules of f32 on every target, against values that are worked out here by other means.

mod angles;
#[cfg(target_arch = "x86_64")]
mod modes;
mod sums;
mod templates;

use mmap_compiler::{Arguments, Array, Data, Options, Program, Size, Target};

/// Each of its PEs gets several pixels of a small image.
const SMALL_MESH: &str = "mesh4x3";

/// The interpreter first.
fn targets(mesh: &str) -> Vec<Target> {
    let host = |isa| {
        let mut target = Target::named("host").unwrap();
        target.set(&format!("isa={isa}")).unwrap();
        target
    };
    let others = ["ref", mesh, "ddmp"].map(|name| Target::named(name).unwrap());
    others.into_iter().chain(Target::host_isas().into_iter().map(host)).collect()
}

/// Runs `source` on each of `images` as its input `a`, and gives all the outputs of each run, one after another.
fn run(source: &str, target: &Target, width: usize, images: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let program = Program::parse("floats.m", &format!("input a: image<f32>;\n{source}")).unwrap();
    let height = images[0].len() / width;
    let executable =
        program.compile(&Options::new(target.clone(), Size::new(width, height).unwrap())).unwrap();
    let floats = |output: Array| match output.into_data() {
        Data::F32(values) => values,
        _ => panic!("the outputs are f32"),
    };
    let on_image = |pixels: &Vec<f32>| {
        let mut arguments = Arguments::default();
        arguments.set("a", Array::new([height, width], Data::F32(pixels.clone())).unwrap());
        executable.run(&arguments).unwrap().outputs.into_iter().flat_map(floats).collect()
    };
    images.iter().map(on_image).collect()
}

/// All NaNs count as one value.
fn bits(numbers: &[f32]) -> Vec<u32> {
    numbers.iter().map(|number| if number.is_nan() { f32::NAN } else { *number }.to_bits()).collect()
}

/// Each case is an image, and the outputs that it must give, bit for bit.
fn assert_gives(source: &str, width: usize, cases: impl IntoIterator<Item = (Vec<f32>, Vec<f32>)>) {
    let (images, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    for target in targets(SMALL_MESH) {
        for (case, (found, expected)) in
            run(source, &target, width, &images).iter().zip(&expected).enumerate()
        {
            assert_eq!(found.len(), expected.len());
            if let Some(at) = bits(found).into_iter().zip(bits(expected)).position(|(a, b)| a != b) {
                let (found, expected) = (found[at], expected[at]);
                panic!("result {at} of case {case} is {found:e}, not {expected:e}\n{source}\n{target:?}");
            }
        }
    }
}
