//! Headers print, parse back, and are checked.

use mmap_machine::assembly::{Data, Header, Listing, Location, Port, Role, Storage, Type, comment};

#[test]
fn a_header_parses_back_to_itself() {
    let port = |role, name: &str, storage, shape: &[usize], place| {
        let ty = Type { storage, shape: shape.into(), image: matches!(place, Location::Pe(_)) };
        let size = if ty.image { [32 + shape.len() as u32, 17] } else { [1, 1] };
        Port { role, name: name.into(), ty, size, place, planes: Vec::new() }
    };
    let floats = [0.1, -0.0, 1e-45, f32::MAX, f32::NEG_INFINITY, f32::NAN].map(f32::to_le_bytes).concat();
    let extremes = [i64::MIN, i64::MAX].map(i64::to_le_bytes).concat();
    let header = Header {
        machine: crate::description::read(crate::description::FORMAT_1).unwrap(),
        width: 33,
        height: 17,
        memory: 16,
        controller_memory: 200,
        external_memory: 0,
        ports: vec![
            port(Role::Input, "छवि", Storage::U8, &[3], Location::Pe(1)),
            port(Role::Param { default: floats }, "r0", Storage::F32, &[2, 3], Location::Controller(0)),
            port(Role::Param { default: extremes }, "at", Storage::I64, &[2], Location::Controller(24)),
            port(Role::Param { default: vec![1] }, "image", Storage::Bool, &[], Location::Controller(40)),
            port(Role::Output, "输出", Storage::U32, &[], Location::Pe(0)),
            port(Role::State, "seen", Storage::I32, &[2], Location::Controller(48)),
            Port { planes: vec![9], ..port(Role::State, "apart", Storage::U8, &[2], Location::Pe(14)) },
            port(Role::FirstFrame, "first", Storage::Bool, &[], Location::Controller(41)),
        ],
        data: vec![Data { address: 44, storage: Storage::I16, bytes: vec![0, 0x80, 0xFF, 0x7F] }],
    };
    let text = format!("{header}{}", comment("one\nline\r.size 1x1"));
    assert!(text.contains(".param r0: [[f32; 3]; 2] at controller 0 = 0.1, -0.0, 1e-45,"), "{text}");
    for text in [format!("\u{FEFF}{}", text.replace('\n', "\t\r\n")), text] {
        assert_eq!(Listing::parse(&text, "test.s").unwrap().header, header);
    }
}

#[test]
fn a_dsp_header_prints_as_it_was_written_whatever_its_name() {
    let text = ".format 2\n.machine ddmp\n.set name=\"mesh4\"\n.size 5x3\n.memory 64\n.scalar_memory 8\n\
                .external_memory 47\n.input img: image<[u8; 3]> 3x5 at external 0\n.data 45, i16, -2\n";
    assert_eq!(Listing::parse(text, "test.s").unwrap().header.to_string(), text);
}

#[test]
fn bad_headers_name_their_line() {
    let opening = ".format 2\n.machine mesh2\n.size 4x4\n.memory 8\n.controller_memory 4\n";
    let after_opening = [
        (".external_memory 4", "test.s:6: a mesh has no `.external_memory`"),
        (".size 4x4", "test.s:6: `.size` appears twice"),
        (".set row=3", "test.s:6: unknown field `row`; did you mean `rows`?"),
        (".imput a: u8 at controller 0", "did you mean `.input`?"),
        (".input a: image<u7> at pe 0", "test.s:6: `a` needs a type"),
        (".input a: [u8; 0] at controller 0", "needs a type"),
        (".input a: image<u8> at controller 0", "test.s:6: `a` is in the wrong memory"),
        (".input a: image<u16> at pe 2", "test.s:6: `a` needs `.memory 10`"),
        (".input a: image<u8> at pe 0\n.input b: image<u8> at pe 3", "test.s:7: `b` overlaps `a`"),
        (".input a: image<u8> at pe 0\n.output a: image<u8> at pe 4", "test.s:7: `a` is declared twice"),
        (".input a: image<u8> 9x4 at pe 0", "test.s:6: `a` needs `.memory 10`"),
        (".input a: image<u8> 0x4 at pe 0", "test.s:6: expected WIDTHxHEIGHT"),
        (".input a: u8 2x2 at controller 0", "test.s:6: expected `.input NAME: TYPE at"),
        (".input a: image<u8> at pe 0\n.state b: image<u8> at pe 3", "test.s:7: `b` overlaps `a`"),
        (".output a: image<u8> at pe 0\n.state b: image<u8> at pe 3", "test.s:7: `b` overlaps `a`"),
        (".state a: image<[u8; 2]> at pe 0, 3", "test.s:6: `a` overlaps `a`"),
        (".state a: image<[u8; 3]> at pe 0, 4", "test.s:6: `a` needs one address, or"),
        (".first_frame a: u8 at controller 0", "test.s:6: `a` must be a `bool`"),
        (".param a: u8 at controller 0", "needs `= DEFAULT`"),
        (".param a: u8 at controller 0 = 256", "u8 cannot hold 256"),
        (".param a: [i8; 2] at controller 0 = 1", "has 1 values"),
        (".param a: i16 at controller 0 = 1\n.data 1, u8, 5", "test.s:7: the data at 1 overlaps `a`"),
        (".data 0, i8, -129", "i8 cannot hold -129"),
        ("nop\n.data 0, u8, 1", "test.s:7: `.data` belongs in the header"),
    ];
    let whole = [
        ("", "test.s: a listing starts with `.format 2`"),
        ("nop", "test.s:1: a listing starts with `.format 2`"),
        (".format 3\n.novelty", "test.s:1: the listing has format 3"),
        (".format 1\n.machine mesh2\n.state a: u8 at controller 0", "test.s:3: `.state` needs `.format 2`"),
        (".format 1\n.size 1x1", "test.s:2: `.machine` must follow"),
        (".format 1\n.machine mesh2", "no `.size"),
        (".format 1\n.machine mesh2\n.size 0x4", "test.s:3: expected WIDTHxHEIGHT"),
    ];
    let after_opening = after_opening.map(|(rest, cause)| (format!("{opening}{rest}"), cause));
    for (text, cause) in after_opening.into_iter().chain(whole.map(|(text, cause)| (text.into(), cause))) {
        let message = Listing::parse(&text, "test.s").unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}
