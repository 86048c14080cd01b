//! Presets, files and overrides.

use mmap_machine::mesh::{Controller, ImageIo, Latency, Slots};
use mmap_machine::{Description, DescriptionError, Machine, MeshMachine};

pub const FORMAT_1: &str = include_str!("../fixtures/format1.toml");

pub fn read(text: &str) -> Result<Machine, DescriptionError> {
    let Description::Simulated(machine) = Description::from_toml(text)? else {
        panic!("it has no simulator")
    };
    Ok(machine)
}

#[test]
fn a_description_of_format_1_is_read() {
    let expected = Machine::Mesh(MeshMachine {
        name: "LS MPP; small {test}".into(),
        rows: 17,
        columns: 32,
        registers: 8,
        register_bits: 32,
        predicates: 2,
        memory: 4096,
        instruction_words: 1000,
        controller: Controller { registers: 16, memory: 65536, branch_penalty: 0 },
        slots: Slots { control: 2, alu: 3, net: 4, mem: 5 },
        latency: Latency { integer: 2, hop: 3, load: 4, multiply: 5, f32: 6, global_or: 7, divide: 8 },
        io: ImageIo { columns: 2, bits: 16 },
    });
    for text in [FORMAT_1.into(), format!("\u{FEFF}{}", FORMAT_1.replace('\n', "\r\n")), expected.to_toml()] {
        assert_eq!(read(&text).as_ref(), Ok(&expected));
    }
}

#[test]
fn a_dsp_has_its_own_fields() {
    let file = "format = 1\nfamily = \"dsp\"\nregisters = 24\n[dma]\nbytes_per_cycle = 4";
    let mut machine = read(file).unwrap();
    let Machine::Dsp(dsp) = &machine else { panic!("not a DSP") };
    assert_eq!(
        (dsp.registers, dsp.scalar.registers, dsp.dma.bytes_per_cycle, dsp.vector_bytes()),
        (24, 64, 4, 64)
    );
    assert_eq!(read(&machine.to_toml()).as_ref(), Ok(&machine));
    for (assignment, cause) in [
        ("rows=3", "unknown field `rows`"),
        ("in_flight=2", "did you mean `dma.in_flight`?"),
        ("elements=8", "`elements` must be 16"),
        ("dma.bytes_per_cycle=0", "from 1 to 65536"),
    ] {
        let message = machine.set(assignment).unwrap_err().to_string();
        assert!(message.contains(cause), "{assignment}: {message}");
    }
}

#[test]
fn presets_have_any_size() {
    let Machine::Mesh(mesh) = Machine::preset("mesh32x17").unwrap() else { panic!("not a mesh") };
    assert_eq!((mesh.name.as_str(), mesh.columns, mesh.rows, mesh.registers), ("mesh32x17", 32, 17, 32));
    assert_eq!(mesh.block_size(65, 17), (3, 1));
    for name in ["mesh", "mesh4x", "mesh-1", "mesh0", "mesh4097", "mesh99999999999999999999", "grid8"] {
        assert!(Machine::preset(name).is_err(), "{name}");
    }
}

#[test]
fn a_short_file_is_the_preset_with_overrides() {
    let mut machine = Machine::preset("mesh64").unwrap();
    for assignment in ["name=custom", "memory = 0x100", "latency.load=3"] {
        machine.set(assignment).unwrap();
    }
    let text = "format = 1\nfamily = \"mesh\"\nmemory = 256\nlatency.load = 3";
    assert_eq!(read(text), Ok(machine));
}

#[test]
fn bad_overrides_name_the_field() {
    let cases = [
        ("registers", "`registers` is not of the form KEY=VALUE"),
        ("regsiters=3", "unknown field `regsiters`; did you mean `registers`?"),
        ("latency.lod=3", "did you mean `latency.load`?"),
        ("load=3", "did you mean `latency.load`?"),
        ("latency=3", "unknown field `latency`"),
        ("zzz=3", "the fields are"),
        ("latency.hop=0", "`latency.hop` must be a whole number from 1 to 1024, not 0"),
        ("rows=1.5", "`rows` must be a whole number from 1 to 4096, not 1.5"),
        ("memory=64k", "not \"64k\""),
        ("register_bits=16", "`register_bits` must be 32, not 16"),
        ("family=dsp", "`family` must be \"mesh\""),
        ("name=\"a\\nb\"", "`name` must be one line"),
    ];
    for (assignment, cause) in cases {
        let mut machine = Machine::preset("mesh64").unwrap();
        let message = machine.set(assignment).unwrap_err().to_string();
        assert!(message.contains(cause), "{assignment}: {message}");
        assert_eq!(Ok(machine), Machine::preset("mesh64"));
    }
}

#[test]
fn bad_files_name_the_cause() {
    let cases = [
        ("rows = 3", "no `format`"),
        ("format = 2\nnovelty = 1", "has format 2"),
        ("format = 1", "no `family`"),
        ("format = 1\nfamily = \"fpga\"", "`family` must be"),
        ("format = 1\nfamily = \"mesh\"\n[slot]\nalu = 2", "did you mean `slots.alu`?"),
        ("format = 1\nrows = ", "line 2"),
    ];
    for (text, cause) in cases {
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn a_shortage_advises_only_what_a_description_allows() {
    let words = Machine::preset("ddmp").unwrap().limits().instruction_words;
    assert!(words.shortage(1 << 22).ends_with("; `--set instruction_words=4194304` lifts the limit"));
    assert!(words.shortage(1 << 23).ends_with("too few; `instruction_words` can be at most 4194304"));
}
