//! GLSL ES shaders from the command line.

use crate::scratch::{Scratch, TARGETS, samples};

const RIGHT_NEIGHBOUR: &str =
    "attribute vec2 corner; uniform float step; varying vec3 right;
     void main() { gl_Position = vec4(corner, 0, 1); right = vec3(corner * 0.5 + vec2(0.5 + step, 0.5), 1); }";
const READS: &str = "uniform sampler2D img; varying highp vec3 right;
                     void main() { gl_FragColor = texture2DProj(img, right); }";

#[test]
fn a_vertex_shader_gives_the_varyings() {
    let scratch = Scratch::new();
    scratch.write("right.vert", RIGHT_NEIGHBOUR);
    scratch.write("read.frag", READS);
    for target in TARGETS {
        scratch.succeeds(&format!(
            "read.frag --vertex right.vert --target {target} -i in.png -p step=1.0/3 -o out.png"
        ));
        let picture = scratch.open("out.png").into_rgba8();
        assert_eq!(
            Vec::from_iter(picture.pixels().map(|it| it.0)),
            [10, 100, 100, 128, 255, 255].map(|it| [it, it, it, 255])
        );
    }
    scratch.succeeds("check read.frag right.vert");
    scratch.refuses("read.frag", "given with `--vertex`");
    scratch.refuses("right.vert", "is a vertex shader");
    scratch.refuses("add.m --vertex right.vert", "--vertex does not apply");
    scratch.refuses("add.s --vertex right.vert", "--vertex does not apply");
    scratch.refuses("read.frag --vertex right.vert --asm right.vert", "right.vert");
}

#[test]
fn the_samples_give_the_interpreter_s_picture() {
    let scratch = Scratch::new();
    scratch.save_corner(12, 8);
    let paths = std::fs::read_dir(samples().join("shaders")).unwrap().map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "frag")));
    assert!(paths.len() >= 10);
    for path in paths {
        scratch.write("p.frag", std::fs::read(&path).unwrap());
        let run = "p.frag -i corner.png -p texel=[0.1,0.15]";
        scratch.succeeds(&format!("{run} --target ref -o want.png"));
        // These have no approximations of their own, so even the last bits agree.
        for target in &TARGETS[1..] {
            scratch.succeeds(&format!("{run} --target {target} --expect want.png"));
        }
    }
}
