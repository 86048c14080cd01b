//! Tables and images as CSV, and tables as pictures.

use crate::reading::reads;
use crate::scratch::Scratch;

/// Writes `table.m`, which copies a table of this type.
fn copying(scratch: &Scratch, ty: &str) -> &'static str {
    scratch.write("table.m", format!("input t: {ty}; output out: {ty}; out = t;"));
    "table.m --target ref"
}

#[test]
fn an_image_is_read_as_people_save_it() {
    let scratch = Scratch::new();
    let utf16: Vec<u8> =
        "\u{feff}1.5\t-2\r\n0.125\t400\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (text, note) in [
        (&b"1.5,-2\n0.125,4e2"[..], ""),
        (b"\xef\xbb\xbf\"1.5\", \"-2\"\r\n0.125,400,,\r\n,,\r\n\r\n", ""),
        (b"1,5;-2\r0,125;400;\r", ""),
        (b"\"1,5\",-2\n\"0,125\",400\n", ""),
        (b"# from NumPy\n 1.5e+00  -2.0e+00\n1.25e-01 4.0e+02\n", ""),
        (b"sep=;\n1.5;-2\n\n0.125;400\n", "1 line between the rows"),
        (b"1.5,-2,ok\n0.125,400,ok\n", "1 column beside the numbers"),
        (b"Gr\xf6\xdfe in 2024\nP1;P2\n1,5;-2\n0,125;400\n", "2 lines of headings"),
        (b",0,1\n0,1.5,-2\n1,0.125,400\n", "1 line of headings"),
        (b"name,a,b\nup,1.5,-2\ndown,0.125,400\n", "1 line of headings"),
        (&utf16, ""),
    ] {
        scratch.write("a.CSV", text);
        reads(&scratch, "a.CSV", "f32", &[1.5_f32, -2.0, 0.125, 400.0], note);
        assert_eq!(scratch.open_npy::<f32>("out.npy").0, [2, 2]);
    }
    scratch.write("a.csv", "TRUE,false\n1,0.0\n");
    reads(&scratch, "a.csv", "bool", &[true, false, true, false], "");
}

#[test]
fn a_bad_cell_or_row_is_named() {
    let scratch = Scratch::new();
    for (text, cause) in [
        ("1,2\r\n\r\n3\r\n", "line 3: it has 1 cell, but line 1 has 2"),
        ("1,2\n3,x4\n", "line 2, column 2: `x4` is not a number"),
        ("1,2\n#N/A,4\n", "line 2, column 1: `#N/A` is not a number"),
        ("1,,2\n", "line 1, column 2: the cell is empty"),
        ("a,b\n1,256\n", "line 2, column 2: u8 does not hold 256"),
        ("1,2.5\n", "line 1, column 2: u8 does not hold 2.5"),
        ("1;1.000\n", "line 1, column 2: `1.000` is ambiguous"),
        ("1,\"1,000\"\n", "line 1, column 2: `1,000` is ambiguous"),
        ("a,b\n", "it has no numbers"),
    ] {
        scratch.write("a.csv", text);
        scratch.refuses("add.m --target ref -i a.csv", cause);
    }
}

#[test]
fn a_table_takes_its_own_shape() {
    let scratch = Scratch::new();
    let run = copying(&scratch, "[f32; 3]");
    for text in ["0.5,2,3", "weight\n0.5\n2\n3\n", "0,5\n2\n3\n", "0,1,2\n0.5,2,3\n"] {
        scratch.write("t.csv", text);
        scratch.succeeds(&format!("{run} -i t.csv -o out.csv"));
        assert_eq!(scratch.text("out.csv"), "0.5\n2.0\n3.0\n", "{text}");
    }
    let run = copying(&scratch, "[[i64; 3]; 2]");
    let text = "-9223372036854775808,9223372036854775807,3\n4,5,6\n";
    scratch.write("t.csv", text);
    scratch.succeeds(&format!("{run} -i t.csv -o out.csv"));
    assert_eq!(scratch.text("out.csv"), text);
    scratch.write("t.csv", "1,2\n3,4\n5,6\n");
    scratch.refuses(
        &format!("{run} -i t.csv"),
        "it has 3 rows of 2 numbers, but `t: [[i64; 3]; 2]` takes 2 rows of 3",
    );
}

#[test]
fn every_f32_comes_back_with_its_bits() {
    let scratch = Scratch::new();
    let special = [-0.0, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, 1e-45, 7.038_531e-26];
    let spread = (0..4090_u32).map(|index| f32::from_bits(index.wrapping_mul(2_654_435_761)));
    let values: Vec<f32> =
        special.into_iter().chain(spread).map(|it| if it.is_nan() { f32::NAN } else { it }).collect();
    scratch.save_npy("in.npy", &[64, 64], &values);
    scratch.write_copy("f32");
    scratch.succeeds("copy.m --target ref -i in.npy -o text.csv");
    assert_eq!(scratch.succeeds("copy.m --target ref -i text.csv -o back.npy").stderr, "");
    assert!(
        scratch.open_npy::<f32>("back.npy").1.iter().zip(values).all(|(a, b)| a.to_bits() == b.to_bits())
    );
}

#[test]
fn a_table_goes_to_a_picture_and_back() {
    let scratch = Scratch::new();
    for (ty, shape, sides) in [
        ("[u8; 5]", &[5][..], (5, 1)),
        ("[[u8; 3]; 2]", &[2, 3], (3, 2)),
        ("[[u8; 3]; 6]", &[6, 3], (6, 1)),
        ("[[[u8; 4]; 3]; 2]", &[2, 3, 4], (3, 2)),
    ] {
        let (run, values) = (copying(&scratch, ty), Vec::from_iter(0..shape.iter().product::<usize>() as u8));
        scratch.save_npy("t.npy", shape, &values);
        scratch.succeeds(&format!("{run} -i t.npy -o t.png"));
        let picture = scratch.open("t.png");
        assert_eq!(((picture.width(), picture.height()), picture.as_bytes()), (sides, &values[..]));
        scratch.succeeds(&format!("{run} -i t.png --expect t.npy"));
    }
    scratch.write_copy("[u8; 3]");
    scratch.refuses("copy.m -i in.png -o out.csv", "does not hold `out: image<[u8; 3]>`");
}
