//! What a run gives a shader: uniforms, varyings and macros.

use mlang::SourceFile;
use mmap_glsl::{Shaders, compile};

use crate::{link, reds};

const SHOWS_V: &str = "varying highp float v; void main() { gl_FragColor = vec4(v / 255.0); }";

fn through(vertex: &str, values: &[(&str, &str)]) -> Vec<i64> {
    let vertex = format!("attribute vec2 at; attribute vec4 corner; varying float v; {vertex}");
    reds(&link(SHOWS_V, Some(&vertex)).unwrap(), values)
}

#[test]
fn uniforms_become_inputs_and_parameters() {
    let program = link(
        "precision lowp float; struct Lamp { vec2 at; sampler2D mask; };
         uniform Lamp lamps[2]; uniform mat2 m; uniform int weights[3]; uniform samplerCube sky;
         void main() { gl_FragColor = vec4(lamps[1].at.y + m[1].x + float(weights[int(gl_FragCoord.x)])) / 255.0; }",
        None,
    )
    .unwrap();
    assert_eq!(Vec::from_iter(program.inputs.iter().map(|it| &it.name)), ["lamps.0.mask", "lamps.1.mask"]);
    let values = [("lamps.1.at", "[1, 100]"), ("m", "[[1, 2], [30, 4]]"), ("weights", "[5, 6, 7]")];
    assert_eq!(reds(&program, &values), [135, 136, 137, 137]);
}

#[test]
fn varyings_are_interpolated_between_the_corners() {
    assert_eq!(
        through("void main() { gl_Position = corner; v = at.x * 80.0 + 1.0; }", &[]),
        [11, 31, 51, 71]
    );
    // At each pixel this would be 1.25, 11.25, 31.25 and 61.25.
    assert_eq!(
        through("void main() { gl_Position = corner; v = at.x * at.x * 80.0; }", &[]),
        [10, 30, 50, 70]
    );
}

#[test]
fn the_rectangle_goes_where_the_vertex_shader_puts_it() {
    let vertex = "uniform mat4 m; void main() { gl_Position = m * corner; v = at.x * 80.0; }";
    let scaled = |x: f32| {
        through(vertex, &[("m", &format!("[[{x}, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]"))])
    };
    assert_eq!([scaled(-1.0), scaled(0.5), through(vertex, &[])], [[70, 50, 30, 10], [0, 20, 60, 0], [0; 4]]);
    // With w = 1 on the left and 3 on the right, a part t of the way across has v = 240 t / (3 - 2 t).
    let deep = "void main() { gl_Position = corner * (corner.x + 2.0); v = corner.x * 120.0 + 120.0; }";
    assert_eq!(through(deep, &[]), [11, 40, 86, 168]);
}

#[test]
fn what_a_run_cannot_give_is_named() {
    let main = "void main() { gl_Position = vec4(0); }";
    for (fragment, vertex, wanted) in [
        (
            "uniform samplerCube s; void main() { gl_FragColor = textureCube(s, vec3(1)); }",
            None,
            "`s` is a cube map",
        ),
        ("lowp vec2 g() { return gl_PointCoord; } void main() { g(); }", None, "note: in this call of `g`"),
        (SHOWS_V, None, "given with `--vertex`"),
        (SHOWS_V, Some(main.into()), "is not declared in the vertex shader"),
        (
            SHOWS_V,
            Some(format!("varying vec2 v; {main}")),
            "is `float` here, but `vec2` in the vertex shader",
        ),
        (
            "uniform int n; void main() {}",
            Some(format!("uniform bool n; {main}")),
            "p.vert:1:14: error: the uniform `n`",
        ),
        (
            "uniform sampler2D s[2]; uniform int n; void main() { texture2D(s[n], vec2(0)); }",
            None,
            "which sampler",
        ),
    ] {
        let report = link(fragment, vertex.as_deref()).unwrap_err().to_string();
        assert!(report.contains(wanted), "no `{wanted}` in {report}");
    }
}

#[test]
fn a_given_macro_takes_the_place_of_the_shader_s() {
    let fragment =
        SourceFile::new("p.frag", "#define N 1\nvoid main() { gl_FragColor = vec4(N + M) / 255.0; }");
    let macros = vec![("N".into(), "2 * 3".into()), ("M".into(), "10".into())];
    assert_eq!(reds(&compile(Shaders { fragment, vertex: None, macros }).unwrap(), &[]), [16; 4]);
}
