//! Loops that filter some images again and again, as time tiles and run-time versions need them.

use super::filters::BYTES;
use super::generator::Generator;
use super::script::{Script, Statement};

/// The next value of an image. `A` is one that the loop carries, `B` is any, and `E` is the border rule.
const STEPS: [&str; 16] = [
    "(correlate(A, [[1, 2, 1], [2, 4, 2], [1, 2, 1]]E) + 8) >> 4",
    "(correlate(A, [[0, 1, 0], [1, -4, 1], [0, 1, 0]]E) >> 2) + 2 * A - B",
    "min(dilate(A, box(3, 3)E), B)",
    "erode(dilate(A, disk(1)E) ^ B, box(2, 3)E)",
    "median(A, [1, 1, 1]E) + 1 & 255",
    "(A@(1, 0E) + B@(0, -1E) + 1) / 2",
    "A@(-2, 1E) ^ B",
    "A@(0, 3E) + 5 * B & 255",
    "A@(3, 0E) - A + B@(-1, 0E) & 127",
    "A + 0.2 * correlate(A, [[0, 1, 0], [1, -4, 1], [0, 1, 0]]E)",
    "select(correlate(A & 1, box(3, 3)E) - (A & 1) == 3, 255, B >> 1)",
    "select((X + Y + step) % 2 == 0, A@(0, 1E) + B & 255, A)",
    "A@(step % 3 - 1, 1 - step % 2E) + count & 255",
    "(A@(1, 1E) * gain + B) >> 5 & 255",
    "[3, 1, 4, 1, 5, 9, 2, 6][A@(-1, -1E) & 7] + B & 255",
    "B",
];

impl Generator {
    pub fn time_loops(&mut self) -> Script {
        let mut script = self.byte_inputs();
        for (name, defaults) in
            [("steps", &[0, 1, 2, 3, 4, 5, 7, 8, 9, 17][..]), ("gain", &[3, 200, -90, 3000, 70_000])]
        {
            let (storage, default) =
                (self.dice.pick(&["i32", "i32", "u32", "i16"]), self.dice.pick(defaults));
            script.push(Statement::Fixed(format!("param {name}: {storage} = {storage}({default});")));
        }
        script.push(Statement::Fixed("output count: u8;".into()));
        script.extend(self.dice.percent(20).then(|| self.stage()));
        let looped = self.time_loop(&mut script);
        if self.dice.percent(10) {
            let arms = vec![("for again in 0..level % 3 {".into(), Script(vec![looped]))];
            script.push(Statement::Block { arms, close: "}".into() });
        } else {
            script.push(looped);
        }
        script.extend(self.dice.percent(20).then(|| self.stage()));
        self.with_outputs(script)
    }

    /// Adds the variables to `script`, and gives the loop.
    fn time_loop(&mut self, script: &mut Vec<Statement>) -> Statement {
        let mut carried = Vec::new();
        for _ in 0..self.dice.pick(&[1, 1, 1, 2, 2, 3]) {
            let (first, storage) = (self.bytes(), self.dice.pick(&["u8", "u8", "u8", "i16", "i32"]));
            carried.push(self.declare("v", BYTES, true));
            script.push(Statement::Fixed(format!(
                "var {}: image<{storage}> = {first};",
                carried[carried.len() - 1]
            )));
        }
        let edge = if self.dice.percent(25) { ", wrap".into() } else { self.edge(&["0", "300", "level"]) };
        let mut body: Vec<Statement> = carried.iter().map(|name| self.step(name, &carried, &edge)).collect();
        body.extend(
            self.dice.percent(20).then(|| Statement::Fixed("count = count * 5 + step & 255;".into())),
        );
        if self.dice.percent(20) {
            let open = format!("if {} {{", self.dice.pick(&["level > 128", "gain % 2 == 0", "step == 2"]));
            let arms = [open, "} else {".into()]
                .map(|open| (open, Script(vec![self.step(&carried[0], &carried, &edge)])));
            body.push(Statement::Block { arms: arms.into(), close: "}".into() });
        }
        self.names.iter_mut().for_each(|named| named.is_used &= !carried.contains(&named.name));
        let range =
            self.dice.pick(&["0..steps", "0..steps", "0..steps", "-1..=steps", "2..9", "0..level % 13"]);
        Statement::Block { arms: vec![(format!("for step in {range} {{"), Script(body))], close: "}".into() }
    }

    fn step(&mut self, name: &str, carried: &[String], edge: &str) -> Statement {
        let edge = if self.dice.percent(15) { self.edge(&["7"]) } else { edge.into() };
        let (image, other) = (&carried[self.dice.below(carried.len())], self.bytes());
        let value = match self.dice.below(10) {
            0 => self.byte_filter(),
            _ => self.dice.pick(&STEPS).replace('E', &edge).replace('A', image).replace('B', &other),
        };
        Statement::Valued { start: format!("{name} ="), value }
    }
}
