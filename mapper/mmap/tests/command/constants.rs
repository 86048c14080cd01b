//! `-D`, and sweeps over constants and parameters.

use crate::scratch::Scratch;

fn with_program() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "p.m",
        "input img: image<u8>; param gain: i32 = 1; output n: i64;
         const TAPS = [1]; const rows = 0; n = gain * sum(correlate(img, TAPS, 0)) + rows;",
    );
    scratch
}

#[test]
fn a_constant_is_replaced() {
    let scratch = with_program();
    let report = scratch.succeeds("p.m -i in.png -D TAPS=[9] -DTAPS=[2] -D rows=1+2 --json").json();
    assert_eq!(report["outputs"]["n"], 2 * 620 + 3);
    scratch.refuses("p.m -D TAP=1", "no `const` named `TAP`");
    scratch.refuses("p.m -D TAPS", "NAME=VALUE");
    scratch.refuses("add.s -D TAPS=1", "-D does not apply");
}

#[test]
fn a_sweep_varies_constants_and_parameters_and_shows_the_outputs() {
    let scratch = with_program();
    let sweep = "sweep p.m --target mesh2 -i in.png";
    let table = scratch.succeeds(&format!("{sweep} --vary TAPS=[0,1,0],[3] --vary gain=1,-2 --csv")).stdout;
    let starts =
        ["TAPS,gain,n,", "\"[0,1,0]\",1,620,", "\"[0,1,0]\",-2,-1240,", "[3],1,1860,", "[3],-2,-3720,"];
    assert!(
        table.lines().count() == 5 && table.lines().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{table}"
    );
    scratch.refuses(&format!("{sweep} --vary gain=1,x"), "bad value `x`");
}

#[test]
fn a_field_of_the_machine_comes_before_a_constant_of_its_name() {
    let scratch = with_program();
    let n = |key: &str| {
        let finished = scratch.succeeds(&format!("sweep p.m --target mesh2 -i in.png --vary {key}=3 --json"));
        (finished.json()["points"][0]["outputs"]["n"].as_i64(), finished.stderr.contains("const.rows"))
    };
    assert_eq!([n("rows"), n("const.rows")], [(Some(620), true), (Some(623), false)]);
}
