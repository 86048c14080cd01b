//! Past a limit a shader is refused by name, and below it nothing overflows the stack.

use crate::{link, reds};

fn in_main(before: &str, body: &str) -> String {
    format!("precision highp float;\n{before}\nvoid main() {{ float x = gl_FragCoord.x; {body} }}")
}

fn chain(count: usize, link: impl Fn(usize) -> String) -> String {
    (1..=count).map(link).collect()
}

#[test]
fn each_limit_is_named() {
    let doubling = chain(40, |n| format!("#define M{n} M{0} M{0}\n", n - 1));
    let calls = |count, body: &str| {
        let later =
            chain(count, |n| format!("void g{n}() {{ {} }}", body.replace('#', &(n - 1).to_string())));
        in_main(&format!("void g0() {{}} {later}"), &format!("g{count}();"))
    };
    for (source, wanted) in [
        (in_main("", &format!("x = {}x;", "(".repeat(100_000))), "limit of 1000"),
        (in_main("", &"{".repeat(100_000)), "limit of 1000"),
        (in_main("", &format!("x = x{};", " + x".repeat(100_000))), "limit of 1000"),
        (in_main(&format!("#if {}", "!".repeat(100_000)), ""), "limit of 1000"),
        (in_main("#define M(a) a", &format!("{}x{}", "M(".repeat(1100), ")".repeat(1100))), "past the limit"),
        (in_main(&doubling, "M40"), "limit of 2000000 tokens"),
        (in_main("float a[2000000000];", ""), "limit of 4096"),
        (in_main("", &format!("{}x--;{}", "do ".repeat(70), " while (x > 0.0);".repeat(70))), "limit of 64"),
        (calls(5000, "g#();"), "limit of 4000"),
        (calls(40, "g#(); g#();"), "limit on its size"),
    ] {
        let message = link(&source, None).unwrap_err().message;
        assert!(message.contains(wanted), "no `{wanted}` in {message}");
    }
}

#[test]
fn long_chains_below_the_limits_run() {
    let choices = chain(900, |n| format!("if (x < {n}.0) gl_FragColor.r = {n}.0 / 255.0; else "));
    assert_eq!(reds(&link(&in_main("", &format!("{choices};")), None).unwrap(), &[]), [1, 2, 3, 4]);
    let sum = format!("gl_FragColor.r = ({}0.0) / 900.0 / 255.0;", "2.0 * x + ".repeat(900));
    assert_eq!(reds(&link(&in_main("", &sum), None).unwrap(), &[]), [1, 3, 5, 7]);
    let loops = chain(12, |n| format!("for (float k{n} = 0.0; k{n} < 1.0; k{n} += x * 2.0) "));
    assert_eq!(
        reds(&link(&in_main("", &format!("{loops} gl_FragColor.r += 0.2;")), None).unwrap(), &[]),
        [51; 4]
    );
}
