//! Generated code to look at. Every run is also compared with the interpreter.

use crate::scratch::Scratch;

pub struct Mapped {
    pub cycles: u64,
    pub listing: String,
    /// Each innermost loop's initiation interval, and the bound on it.
    pub loops: Vec<[u64; 2]>,
}

impl Mapped {
    /// The operations with this mnemonic. A `?` before it counts the guarded ones.
    pub fn count(&self, mnemonic: &str) -> usize {
        let words = self.listing.lines().filter(|line| !line.trim_start().starts_with([';', '.']));
        let name = |operation: &str| match operation.split_whitespace().collect::<Vec<_>>()[..] {
            [guard, name, ..] if guard.starts_with('(') => format!("?{name}"),
            [name, ..] => name.to_string(),
            [] => String::new(),
        };
        let names = words.flat_map(|word| word.split('|')).map(name);
        names.filter(|name| name.split('.').next() == Some(mnemonic)).count()
    }

    /// The bytes that each PE uses.
    pub fn memory(&self) -> u64 {
        self.listing.lines().find_map(|line| line.strip_prefix(".memory ")).unwrap().parse().unwrap()
    }

    pub fn guarded_moves(&self) -> usize {
        self.count("?ld") + self.count("?get")
    }
}

/// The code for a program on `img` without a pass and with it, on 8 x 8 PEs with blocks of this side.
pub fn without_and_with(pass: &str, program: &str, side: u32, flags: &str) -> [Mapped; 2] {
    [format!("--disable {pass}"), String::new()]
        .map(|pass| on_noise(program, [8 * side; 2], &format!("--target mesh8 {flags} {pass}")))
}

/// The code for a program on an `img` of this size.
pub fn on_dsp(program: &str, size: [u32; 2], flags: &str) -> Mapped {
    on_noise(program, size, &format!("--target ddmp {flags}"))
}

fn on_noise(program: &str, [width, height]: [u32; 2], flags: &str) -> Mapped {
    let scratch = Scratch::new();
    scratch.write("p.m", format!("input img: image<u8>; {program}"));
    let noise = |x: u32, y: u32| image::Luma([((x * 131 + y * 977).pow(2) / 7 % 256) as u8]);
    scratch.save("noise.png", image::GrayImage::from_fn(width, height, |x, y| noise(x % 59, y % 53)));
    let report = scratch.succeeds(&format!("p.m -i noise.png --asm p.s --json {flags}")).json();
    assert_eq!(report["validated"], true);
    let listing = String::from_utf8(scratch.read("p.s")).unwrap();
    let interval = |each: &serde_json::Value| ["ii", "min_ii"].map(|key| each[key].as_u64().unwrap());
    let loops = report["loops"].as_array().unwrap().iter().map(interval).collect();
    Mapped { cycles: report["cycles"].as_u64().unwrap(), listing, loops }
}
