//! Generated code is at least as fast as each hand-written listing.

use std::fs;

use mmap_compiler::Size;

use crate::scratch::{Scratch, samples};

#[test]
fn generated_code_needs_no_more_cycles_than_hand_written() {
    let scratch = Scratch::new();
    let (mut compared, mut losses) = (0, Vec::new());
    for entry in samples().join("hand").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        let Some(stem) = name.strip_suffix(".s") else { continue };
        let [program, target, size] = stem.split('.').collect::<Vec<_>>()[..] else {
            panic!("{name} is not named <program>.<target>.<WxH>.s");
        };
        let size: Size = size.parse().unwrap();
        scratch.save_corner(size.width() as u32, size.height() as u32);
        scratch.copy_sample(&format!("{program}.m"));
        fs::copy(&path, scratch.path(name)).unwrap();

        let report = scratch
            .succeeds(&format!("compare {program}.m {name} --target {target} -i corner.png --json"))
            .json();
        assert_eq!(report["same_output"], true, "{name}");
        let [generated, hand] =
            ["generated", "hand_written"].map(|side| report[side]["cycles"].as_u64().unwrap());
        if generated > hand {
            losses.push(format!("{name}: {generated} cycles generated, {hand} hand-written"));
        }
        compared += 1;
    }
    losses.sort();
    assert!(losses.is_empty(), "\n{}", losses.join("\n"));
    assert!(compared >= 16, "only {compared} baselines");
}
