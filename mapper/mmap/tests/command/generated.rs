//! Generated code to look at. Every run is also compared with the interpreter.

use crate::scratch::Scratch;

pub struct Mapped {
    pub cycles: u64,
    pub listing: String,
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
    let scratch = Scratch::new();
    scratch.write("p.m", format!("input img: image<u8>; {program}"));
    let noise = |x: u32, y: u32| image::Luma([((x * 131 + y * 977).pow(2) / 7 % 256) as u8]);
    scratch.save("noise.png", image::GrayImage::from_fn(8 * side, 8 * side, |x, y| noise(x % 59, y % 53)));
    [format!("--disable {pass}"), String::new()].map(|pass| {
        let line = format!("p.m --target mesh8 -i noise.png --asm p.s --json {flags} {pass}");
        let report = scratch.succeeds(&line).json();
        assert_eq!(report["validated"], true);
        let listing = String::from_utf8(scratch.read("p.s")).unwrap();
        Mapped { cycles: report["cycles"].as_u64().unwrap(), listing }
    })
}
