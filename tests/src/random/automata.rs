//! Cellular automata with a few states, as bit slicing needs them, and loops over neighbours that spell a template.

use super::filters::{BYTES, REGION};
use super::generator::Generator;
use super::script::{Script, Statement};

/// A small integer. `S` is the state, `M` a mask from before the loop, and `E` a border rule.
const COUNTS: [&str; 12] = [
    "correlate(S == 1, [[1, 1, 1], [1, 0, 1], [1, 1, 1]]E)",
    "correlate(S > 0, box(3, 3)E)",
    "correlate(S != 0 && M, disk(2)E)",
    "correlate(S & 1, [[1, 2, 1], [0, 3, 0]]E)",
    "correlate(S, [1, 0, 1]E)",
    "(S@(1, 0E) + S@(0, -1E) - S@(-2, 1E))",
    "(3 * (S@(0, 1E) == 0) - 2 * M)",
    "(correlate(S < 1, box(1, 4)E) >> 1)",
    "min(correlate(S >= 1, box(5, 1)E), 3)",
    "(S@(-1, -1E) ^ S | 2 * M)",
    "max(S@(1, 1E) + 0, step & 3)",
    "-correlate(M != (S == 0), disk(1)E)",
];
/// The next state. `N` and `K` are such integers.
const RULES: [&str; 9] = [
    "N == 3 || S != 0 && N == 2",
    "N > 4",
    "N <= K",
    "N >= level - 125",
    "N + K != step",
    "select(N == 2, 1, (S + 1) * 2 & 3)",
    "select(M, S + 0, N < K)",
    "max(min(N, 2), 0)",
    "select(N - K < -1, 3, S >> 1)",
];
/// What a loop does with the neighbour `A@(i, jE)`.
const TAPS: [&str; 7] = [
    "V += A@(i, jE);",
    "V += A@(i, jE);",
    "V = max(V, A@(i, jE));",
    "V -= (i + 2) * A@(j, iE);",
    "V += A@(i, jE) > level;",
    "if i * i + j * j <= 9 { V += A@(i, jE) * A@(i, jE); }",
    "V = min(V + 0, A@(i, -jE) ^ 9);",
];

impl Generator {
    pub fn automaton(&mut self) -> Script {
        let mut script = self.byte_inputs();
        let (first, other) = (self.bytes(), self.bytes());
        let (mask, state) = (self.declare("v", REGION, false), self.declare("v", BYTES, true));
        let (storage, most) = self.dice.pick(&[("bool", 1), ("u8", 1), ("u8", 3), ("i32", 2)]);
        let of_kind = |value: String| if storage == "bool" { format!("bool({value})") } else { value };
        script.push(Statement::Fixed(format!("let {mask} = {other} > level;")));
        let start = of_kind(format!("({first} & 255) % {}", most + 1));
        script.push(Statement::Fixed(format!("var {state}: image<{storage}> = {start};")));
        let step = |_| {
            let mut value = self.dice.pick(&RULES).to_string();
            for count in ['N', 'K'] {
                value = value.replace(
                    count,
                    &self.dice.pick(&COUNTS).replace('E', &self.edge(&["0", "1", "level > 99"])),
                );
            }
            let value = value.replace('S', &format!("({state} + 0)")).replace('M', &mask);
            Statement::Valued { start: format!("{state} ="), value: of_kind(value) }
        };
        let mut body: Vec<Statement> = (0..1 + usize::from(most == 3)).map(step).collect();
        let exit = Statement::Fixed(format!("if all({state} + 0 == 0) {{ break; }}"));
        body.extend(self.dice.percent(20).then_some(exit));
        script.push(Statement::Block {
            arms: vec![("for step in 0..level % 7 {".into(), Script(body))],
            close: "}".into(),
        });
        self.with_outputs(script)
    }

    pub fn loops_over_neighbours(&mut self) -> Script {
        let mut script = self.byte_inputs();
        let (image, edge, storage) =
            (self.bytes(), self.edge(&["0", "level"]), self.dice.pick(&["i32", "i32", "u16"]));
        let total = self.declare("v", BYTES, true);
        let tap = self.dice.pick(&TAPS).replace('E', &edge).replace('A', &image).replace('V', &total);
        let rows = self.dice.pick(&["-1..=1", "-4..=5", "0..11"]);
        let columns = self.dice.pick(&["-2..3", "-12..=12", "-j..=j"]);
        script.push(Statement::Fixed(format!(
            "var {total}: image<{storage}> = {};",
            self.dice.pick(&["0", "200", &image])
        )));
        script.push(Statement::Fixed(format!("for j in {rows} {{ for i in {columns} {{ {tap} }} }}")));
        self.with_outputs(script)
    }
}
