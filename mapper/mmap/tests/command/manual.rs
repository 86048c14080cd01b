//! Follows the manual's worked examples.
//!
//! A block whose first line is a comment with a file's name is that file, or with `, line N` one line of it. In a
//! `console` block, each command must print the lines under it, in their order. `…` stands for any text.

use std::os::unix::fs::symlink;

use crate::scratch::{Scratch, samples};

fn matches(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == line };
    let ends = |line: &str| {
        (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| matches(rest.trim_start(), end))
    };
    line.strip_prefix(start.trim_end()).is_some_and(ends)
}

fn save(scratch: &Scratch, block: &str) {
    let (comment, line) = block.split_once('\n').unwrap();
    let name = comment.trim_start_matches(['/', '#', ';', ' ']);
    let Some((name, number)) = name.split_once(", line ") else { return scratch.write(name, block) };
    let text = String::from_utf8(scratch.read(name)).unwrap();
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    lines[number.parse::<usize>().unwrap() - 1] = line;
    scratch.write(name, lines.concat());
}

fn run(scratch: &Scratch, example: &str) {
    let (command, shown) = example.split_once('\n').unwrap();
    let status = if shown.contains("error: ") { 2 } else { shown.contains("mismatch: ").into() };
    let finished = scratch.exits(status, command);
    let mut printed = finished.stdout.lines().chain(finished.stderr.lines());
    for pattern in shown.lines() {
        assert!(
            printed.any(|line| matches(pattern, line)),
            "mmap {command}\nwanted: {pattern}\n{finished:?}"
        );
    }
}

/// Gives the number of commands.
fn follow(page: &str) -> usize {
    let (scratch, root, mut commands) = (Scratch::new(), samples().join(".."), 0);
    for folder in ["samples", "docs"] {
        symlink(root.join(folder), scratch.path(folder)).unwrap();
    }
    let text = std::fs::read_to_string(root.join("docs").join(page)).unwrap();
    for (language, block) in text.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n')) {
        match language {
            "console" => {
                commands += block.split("$ mmap ").skip(1).map(|example| run(&scratch, example)).count()
            }
            _ => save(&scratch, block),
        }
    }
    commands
}

#[test]
fn the_tutorial() {
    assert_eq!(follow("tutorial.md"), 8);
}

#[test]
fn shaders() {
    assert_eq!(follow("glsl.md"), 3);
}

#[test]
fn describing_a_machine() {
    assert_eq!(follow("machines.md"), 3);
}

#[test]
fn double_buffering_on_the_dsp() {
    assert_eq!(follow("dsp.md"), 1);
}

#[test]
fn making_a_program_faster() {
    assert_eq!(follow("optimising.md"), 3);
    assert_eq!(follow("tasks.md"), 1);
}
