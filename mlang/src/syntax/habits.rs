//! Recognises the syntax of other languages where M's grammar fails.

use crate::remedies::CHOICE;

/// What to write in place of the token `found`, which stands between the blank `gap` and the text `after`.
pub fn habit(expected: &str, gap: &str, found: &str, after: &str) -> Option<&'static str> {
    let (wants_value, ends_argument) = (expected == "a value", expected == "`,` or `)`");
    let comment = gap.trim_start_matches([' ', '\t']).lines().next().filter(|line| line.starts_with("//"));
    Some(match found {
        _ if comment.is_some_and(|comment| comment.trim_end().ends_with(';')) => {
            "`//` starts a comment; `/` on integers already rounds down"
        }
        "=" if expected == "`{`" => "compare with `==`",
        "=" if ends_argument => "arguments have no names: give them in order",
        "if" | "where" if wants_value || !gap.contains('\n') => CHOICE,
        "?" => CHOICE,
        "#" => "a comment starts with `//`",
        "\u{201c}" | "\u{201d}" | "'" => "write a path in plain double quotes: \"file.m\"",
        "*" if wants_value && gap.is_empty() => "write a power as `a * a` or `pow(a, b)`",
        "+" | "-" if expected == "`=`" && after.starts_with(found) => "write `+= 1` or `-= 1`",
        "and" | "or" => "write `&&` for and, `||` for or, and `!` for not",
        "as" => "write a conversion as a call, such as `u8(a)` or `f32(a)`",
        "." if wants_value && after.starts_with(|next: char| next.is_ascii_digit()) => {
            "a number has digits on both sides of its point, as in `0.5`"
        }
        ":" if expected == "`{`" => "a block stands in braces",
        "-" if expected == "`{`" && after.starts_with('>') => "a function has no declared result type",
        "(" if expected == "a name" => {
            "write a loop as `for i in 0..n { }`, and name one value with each `let`"
        }
        "{" | ":" if expected == "`..` or `..=`" => {
            "write a loop as `for i in 0..n { }`; it needs none over pixels"
        }
        _ if expected == "`(dx, dy)`" => "`@` reads a neighbour; the product of matrices is `matmul(a, b)`",
        _ if expected == "a path in double quotes" => {
            "write `import \"file.m\";`; the library needs no import"
        }
        _ => return None,
    })
}
