//! Names, expressions, repeats, macros and overlays, against the words that they should give.

use mmap_machine::assembly::{AssemblyError, Listing, Word};

const HEADER: &str = ".format 1\n.machine mesh4x2\n.size 9x8\n";

fn parse(body: &str) -> Result<Listing, AssemblyError> {
    Listing::parse(&format!("{HEADER}{body}"), "test.s")
}

/// The words, joined by ` / `.
fn expand(body: &str) -> String {
    let listing = parse(body).unwrap_or_else(|error| panic!("{error}"));
    listing.words.iter().map(Word::to_string).collect::<Vec<_>>().join(" / ")
}

#[test]
fn expressions() {
    let cases = [
        ("1 + 2 * 3 - -4", "11"),
        ("(1 << 4 | 3) ^ 0b1 & 0xF", "18"),
        ("-7 / 2, -7 % 2, 7 % -2, 1_000", "-4, 1, -1, 1000"),
        ("1 & 3 == 1, !5, ~0, 2 >= 3", "1, 0, -1, 0"),
        ("0 && 1 / 0, (1 || unknown), 0 ? 1 / 0 : 1 ? r2 : r3", "0, 1, r2"),
        ("min(3, 1, 2), max(3, 4), abs(-5), log2(9), pick(1, p0, s7)", "1, 4, 5, 3, s7"),
        ("WIDTH, HEIGHT, COLUMNS, ROWS, BLOCK_WIDTH, BLOCK_HEIGHT", "9, 8, 4, 2, 3, 4"),
        (
            "1.0, -1e+0, 1.0 / 4, -inf, 0xFFFFFFFF, 0x1e-1",
            "0x3f800000, 0xbf800000, 0x3e800000, 0xff800000, -1, 29",
        ),
        ("[4], [r1], [s1 + 2 * 3 - 10], [8 + r2], row", "[4], [r1], [s1 - 4], [r2 + 8], row"),
    ];
    for (operands, expected) in cases {
        assert_eq!(expand(&format!("op {operands} ; comment")), format!("op {expected}"));
    }
    assert_eq!(expand(&format!("op 0{}", " + 1".repeat(50_000))), "op 50000");
}

#[test]
fn repeats_count_in_either_direction() {
    let cases = [
        ("0..3", "0 1 2"),
        ("1..=3", "1 2 3"),
        ("0..5 step 2", "0 2 4"),
        ("2..=0 step -1", "2 1 0"),
        ("3..1", ""),
    ];
    for (range, expected) in cases {
        let words = expand(&format!(".repeat i in {range}\nop i\n.end"));
        assert_eq!(words.replace("op ", "").replace("/ ", ""), expected);
    }
    assert_eq!(expand(".repeat 1 + 1\nnop\n.end"), "nop / nop");
}

#[test]
fn names_last_as_long_as_their_scope() {
    let body = ".var t = 0\n.alias a = r9\n.repeat i in 0..2\n.const twice = 2 * i\n.alias tap{i} = r{twice + 1}\n\
                .var t = t + 5\n.alias a = tap{i}\n.end\n(!a) op tap0, tap1, t, twice";
    assert_eq!(expand(body), "(!r3) op r1, r3, 10, twice");
}

#[test]
fn conditionals_take_the_first_branch_that_holds() {
    assert_eq!(expand(".repeat i in 0..3\n.if i == 0\na\n.elif i < 2\nb\n.else\nc\n.end\n.end"), "a / b / c");
}

#[test]
fn macros_take_values_words_and_labels() {
    let body = ".macro step way, how, to, from, n\nget.{way} to, to\n{how} to, from, 2 * n\n.if way == east\nnop\n.end\n.end\n\
                step east, ld.u8, r{1 + 1}, [s0 + 1], 1 + 2";
    assert_eq!(expand(body), "get.east r2, r2 / ld.u8 r2, [s0 + 1], 6 / nop");
    // The caller's `top` is not captured by the macro's own.
    let body =
        ".macro spin exit\ntop: jump exit\n.repeat 1\njump top\n.end\n.end\ntop: nop\nspin top\nspin top";
    assert_eq!(expand(body), "nop / jump word0 / jump word1 / jump word0 / jump word3");
    assert_eq!(expand("jump case1\n.repeat i in 0..2\ncase{i}: nop\n.end"), "jump word2 / nop / nop");
    assert_eq!(expand(".macro down n\n.if n\nop n\ndown n - 1\n.end\n.end\ndown 2"), "op 2 / op 1");
}

#[test]
fn words_are_filled_from_several_places() {
    assert_eq!(expand("a\n.repeat i in 0..2\n| b i | c\n.end\nd"), "a | b 0 | c | b 1 | c / d");
    assert_eq!(expand(".macro two x\na x\nb x\n.end\ntwo 1 | c | two 2\nd"), "a 1 | c | a 2 / b 1 | b 2 / d");
    let body = "first\n.overlay\na\nb\n.at 4: c HERE\n.at 1\n.overlay\n.at 1 ? 1 : 0: d\n.at 0\ne\n.end\nf HERE\n.end\nlast";
    assert_eq!(expand(body), "first / a / b | e / d / f 3 / c 4 / last");
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let deep = format!("op {}1", "(".repeat(10_000));
    let nested = ".if 1\n".repeat(10_000);
    let cases = [
        ("op 1 +", 1, "a value is missing"),
        ("op 1 2", 1, "unexpected `2`"),
        ("op [r1", 1, "`]` is missing"),
        ("op 12ab", 1, "not a number"),
        ("op 1 << 32", 1, "does not fit 32 bits"),
        ("op size + 1", 1, "unknown name `size`"),
        ("op r1 + 1", 1, "is no operand"),
        ("op r{1", 1, "`{` has no `}`"),
        ("op &img", 1, "no input, parameter or output is called `img`"),
        ("op 1 / 0", 1, "division by zero"),
        ("a | | b", 1, "an operation is missing"),
        ("a\n|", 2, "an operation is missing"),
        ("| a", 1, "no word before"),
        ("a | endloop", 1, "a line of its own"),
        ("again: nop\njump agian", 2, "did you mean `again`?"),
        ("a:\na:", 2, "already defined"),
        (".repeat 1\nin: nop\n.end\njump in", 4, "local to a macro or repeat"),
        (".const a = 1\n.const a = 2", 2, "already defined"),
        (".const a = 1\n.var a = 2", 2, "already defined"),
        (".alias r1 = r2", 1, "is a register"),
        (".alias a = 3", 1, "expected a register"),
        (".assert WIDTH == 8", 1, "`WIDTH == 8` fails"),
        (".at 3", 1, "only allowed between"),
        (".overlay\n.at -1\n.end", 2, "needs a word number"),
        (".repeat 2\nnop", 1, "has no `.end`"),
        ("nop\n.end", 2, "no block to close"),
        (".repeat i in 0..2 step 0\n.end", 1, "cannot be 0"),
        (".macro m a\n.end\nm", 3, "takes 1 arguments, not 0"),
        (".macro m\n.end\n(p0) m", 3, "cannot take a guard"),
        (".macro m a\nop 1 / a\n.end\nm 1\nm 0", 2, "(in a macro called from line 8)"),
        (".macro m\nm\n.end\nm", 2, "nest more than 200"),
        (".macro m a\nm {a}{a}\n.end\nm x", 2, "longer than 256"),
        (".repeat 1 << 20\nnop\n.end", 2, "more than 262144 words"),
        (".repeat 1 << 60\n.end", 1, "64 MiB"),
        (&deep, 1, "nests more than 200"),
        (&nested, 201, "nest more than 200"),
    ];
    for (body, line, cause) in cases {
        let message = parse(body).expect_err(body).to_string();
        let place = format!("test.s:{}: ", HEADER.lines().count() + line);
        assert!(message.starts_with(&place) && message.contains(cause), "{body}: {message}");
    }
}
