//! Illegal words and bad addresses name their line and their cause.

use crate::harness::{error, run_listing};

#[test]
fn illegal_words_are_refused() {
    let cases = [
        ("ad r0, r1, r2", "did you mean `add`?"),
        ("add r0, r1", "expected 3 operands"),
        ("add r0, r1, total", "unknown name `total`"),
        ("add r0, s1, 1", "at most one broadcast"),
        ("sel r0, s1, r1, 0", "at most one broadcast"),
        ("add s0, 1, 2", "at most one immediate"),
        ("add s0, s1, r1", "found `r1`"),
        ("mov s0, row", "found `row`"),
        ("mov row, 1", "found `row`"),
        ("add p0, r0, r1", "found `p0`"),
        ("and p0, p1, r1", "expected a predicate"),
        ("and r0, p1, p2", "found `p1`"),
        ("mov p0, 2", "expected a predicate"),
        ("addco r0, r1, r2, r3", "expected a predicate"),
        ("addci r0, r1, r2, s3", "expected a predicate"),
        ("get.east r0, s1", "expected an r register"),
        ("get.east r0, col", "expected an r register"),
        ("gor r0, r1", "expected an s register"),
        ("ld.32 s0, [r1]", "found `r1`"),
        ("ld.32 r0, 4", "expected an address"),
        ("st.8 [0], 5", "expected an r or s register"),
        ("(p0) add s0, s0, 1", "cannot guard the controller"),
        ("here: (p0) jump here", "cannot guard the controller"),
        ("(r0) mov r1, 1", "a guard is"),
        ("mov r32, 0", "`--set registers=33`"),
        ("(p8) mov r0, 0", "`--set predicates=9`"),
        ("mov s40, 0", "`--set controller.registers=41`"),
        ("mov r0, 0 | mov p1, 1", "2 operations for the `alu` slot"),
        ("gor s0, r0 | get.east r1, r0", "`net` slot"),
        ("ld.u8 r0, [0] | st.8 [1], r1", "`mem` slot"),
        ("ld.u8 s0, [0] | mov s1, 0", "`control` slot"),
        ("(p0) mov r0, 0 | (!p0) get.east r0, r1", "`r0` is written twice"),
        ("addco s0, s0, s1, s2", "`s0` is written twice"),
        ("loop 2", "`loop` has no `endloop`"),
        ("endloop", "`endloop` has no `loop`"),
        ("jump in\nloop 2\nin: nop\nendloop", "cannot enter a loop"),
        ("jump in\nloop 2\nnop\nin:\nendloop", "cannot enter a loop"),
    ];
    for (word, cause) in cases {
        let (line, message) = error((3, 2), "", &format!("nop\n{word}"));
        assert!(line == 2 && message.contains(cause), "{word}: line {line}: {message}");
    }
    assert!(error((3, 2), "slots.alu=2", "div r0, r1, r2 | fsqrt r1, r2").1.contains("divider"));
    assert!(error((3, 2), "slots.control=2", "a: jump a | jump a").1.contains("at most one `jump`"));
}

#[test]
fn bad_addresses_fault() {
    let cases = [
        ("ld.u8 r0, [30]", "row 0, column 0 loads 8 bits at address 30, which is out of range"),
        ("ld.32 r0, [28]", "`.memory 30`"),
        ("st.16 [3], r0", "stores 16 bits at address 3, which is misaligned"),
        ("ld.u8 r0, [-1]", "address -1, which is out of range"),
        ("ld.u8 r0, [r1]", "row 30, column 0 loads 8 bits at address 30"),
        ("(p0) st.8 [99], r0", "row 0, column 5 stores"),
        ("ld.32 s0, [12]", "the controller loads 32 bits at address 12, which is out of range"),
        ("st.32 [2], s0", "misaligned"),
    ];
    for (word, cause) in cases {
        let (line, message) = error((64, 64), "", &format!("mov r1, row\neq p0, col, 5\n{word}"));
        assert!(line == 3 && message.contains(cause), "{word}: line {line}: {message}");
    }
}

#[test]
fn the_earliest_fault_is_the_one_reported() {
    let body = "eq r1, row, 63\nld.u16 r0, [r1]\nld.u8 r0, [99]\nld.u8 s0, [99]";
    let (line, message) = error((64, 64), "", body);
    assert!(line == 2 && message.contains("row 63, column 0"), "line {line}: {message}");
}

#[test]
fn a_listing_that_does_not_fit_says_what_lifts_the_limit() {
    let refusal = |rest: &str| {
        run_listing(&format!(".format 1\n.machine mesh4096\n.size 1x1\n{rest}"), &[]).unwrap_err()
    };
    assert!(refusal(".memory 65537").contains("`--set memory=65537`"));
    assert!(refusal(".controller_memory 1 << 21").contains("`--set controller.memory=2097152`"));
    assert!(refusal(".set instruction_words=1\nnop\nnop").contains("`--set instruction_words=2`"));
    assert!(refusal(".memory 65536").contains("needs 1025 GiB of host memory"));
}

#[test]
fn values_must_match_the_header() {
    let listing = ".format 1\n.machine mesh2\n.size 2x2\n.memory 1\n.input img: image<u8> at pe 0";
    let refusal = |values| run_listing(listing, values).unwrap_err();
    assert_eq!(refusal(&[]), "the input `img` has no value");
    assert_eq!(refusal(&[("img", &[0; 3])]), "`img` needs 4 bytes, but 3 were given");
    assert_eq!(refusal(&[("image", &[0; 4])]), "the listing has no input, parameter or state called `image`");
}
