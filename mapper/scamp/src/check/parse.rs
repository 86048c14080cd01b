//! The chip's macros, and the restrictions on their operands.

use super::{Listing, Statement};

/// Each macro's operands, and those that must be different registers.
///
/// `y` is the result, `a` is added, `s` is subtracted, `d` is a direction and `t` is lost. `Y` is both the result
/// and added, and `T` is both added and lost.
const MACROS: &[(&str, &str, &str)] = &[
    ("res", "y", ""),
    ("mov", "ya", ""),
    ("movx", "yad", ""),
    ("mov2x", "yadd", ""),
    ("add", "yaa", "a"),
    ("add", "yaaa", "a"),
    ("addx", "yaad", "a"),
    ("add2x", "yaadd", "a"),
    ("sub", "yas", "ys"),
    ("subx", "yads", "ys"),
    ("sub2x", "yadds", "ys"),
    ("neg", "ys", "ys"),
    ("diva", "Ytt", "Yt"),
    ("div", "ytT", "ytT"),
    ("div", "ytta", "yta"),
];

const DIRECTIONS: [(&str, [i32; 2]); 4] =
    [("north", [0, -1]), ("east", [1, 0]), ("south", [0, 1]), ("west", [-1, 0])];

impl Listing {
    /// Reads a kernel with one macro on each line, for a chip with this many registers.
    pub fn parse(text: &str, registers: usize) -> Result<Listing, String> {
        let lines: Vec<_> = text.lines().map(str::trim).collect();
        let ["scamp5_kernel_begin();", lines @ .., "scamp5_kernel_end();"] = &lines[..] else {
            return Err("the kernel does not begin and end".into());
        };
        let statement = |line: &&str| statement(line, registers).map_err(|cause| format!("{line}: {cause}"));
        Ok(Listing { statements: lines.iter().map(statement).collect::<Result<_, _>>()?, registers })
    }
}

fn statement(text: &str, registers: usize) -> Result<Statement, &'static str> {
    let (name, operands) =
        text.strip_suffix(");").and_then(|call| call.split_once('(')).ok_or("it is no call")?;
    let operands: Vec<_> = operands.split(',').map(str::trim).collect();
    let form = MACROS.iter().find(|(known, roles, _)| *known == name && roles.len() == operands.len());
    let (_, roles, distinct) = form.ok_or("there is no such macro")?;
    let (mut named, mut hops) = (Vec::new(), Vec::new());
    for (role, operand) in roles.chars().zip(operands) {
        if role == 'd' {
            hops.push(
                DIRECTIONS.iter().find(|(name, _)| *name == operand).ok_or("there is no such direction")?.1,
            );
        } else {
            let register = ('A'..='Z').take(registers).position(|letter| operand.chars().eq([letter]));
            named.push((role, register.ok_or("there is no such register")?));
        }
    }
    let with = |roles: &str| -> Vec<usize> {
        named.iter().filter(|(role, _)| roles.contains(*role)).map(|&(_, register)| register).collect()
    };
    let apart = with(distinct);
    if (1..apart.len()).any(|index| apart[..index].contains(&apart[index])) {
        return Err("it names a register twice");
    }
    Ok(Statement {
        text: text.into(),
        result: named[0].1,
        added: with("aYT"),
        hops,
        subtracted: with("s").pop(),
        halves: name.starts_with("div"),
        lost: with("tT"),
    })
}
