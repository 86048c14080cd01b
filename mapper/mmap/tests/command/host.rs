//! The target `host`, as the command shows it.

use mmap_compiler::Target;

use crate::scratch::Scratch;

#[test]
fn the_listing_quotes_each_source_line_above_its_instructions() {
    let scratch = Scratch::new();
    scratch.write(
        "two.m",
        "input img: image<u8>;\noutput out: image<u8>;\nlet low = min(img, 99);\nout = low ^ img;\n",
    );
    for isa in Target::host_isas() {
        scratch.succeeds(&format!("two.m --target host --set isa={isa} -i in.png --asm two.s --validate"));
        let listing = String::from_utf8(scratch.read("two.s")).unwrap();
        let after = |quote: &str| listing.rsplit_once(quote).unwrap_or_else(|| panic!("{listing}")).1;
        let [least, exclusive_or] =
            if isa == "portable" { ["min.unsigned.w8", "xor"] } else { ["vpminub", "vpxor"] };
        let (first, second) = (after("two.m:3: let low = min(img, 99);"), after("two.m:4: out = low ^ img;"));
        assert!(
            first.contains(least) && !second.contains(least) && second.contains(exclusive_or),
            "{listing}"
        );
    }
}

#[test]
fn the_timeout_ends_an_endless_loop() {
    let scratch = Scratch::new();
    scratch.write(
        "endless.m",
        "input img: image<u8>; output out: image<u8>; out = img; while out != 1 { out &= 254; }",
    );
    scratch.refuses("endless.m --target host -i in.png -o out.png --timeout 0.1", "out of time");
}

#[test]
fn an_unknown_instruction_set_is_refused() {
    Scratch::new().refuses("add.m --target host --set isa=sve", "auto, avx512, avx2, neon, portable or c");
}
