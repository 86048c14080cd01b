//! Wide windows: long runs, rectangles, discs, and other convex and ragged shapes. Each program is short, since each
//! window is much work.

use super::generator::{Generator, Kind, Type, list};
use super::script::{Script, Statement};

/// Which entries of a template are used. `x` and `y` count from its centre, and `R` is its reach.
const SHAPES: [&str; 12] = [
    "abs(x) + abs(y) <= R",
    "abs(x) + abs(y) <= R + R / 2",
    "x * x + 4 * y * y <= R * R",
    "x * x + x * y + y * y <= R * R / 2",
    "x <= y",
    "x == 0 || y == 0",
    "x == y",
    "x != 0 || y != 0",
    "x > 0 && y < 0",
    "x * x + y * y <= R * R && x * x + y * y >= R * R / 3",
    "max(abs(x), abs(y)) == R",
    "abs(x + y * y % 5 - 2) <= (7 * y * y + 3 * y) % R",
];

impl Generator {
    pub fn wide_windows(&mut self) -> Script {
        let storage =
            self.dice.pick(&["u8", "u8", "u8", "u8", "i8", "u16", "i16", "i32", "f32", "f32", "bool"]);
        let kind = match storage {
            "f32" => Kind::F32,
            "bool" => Kind::Bool,
            _ => Kind::Int,
        };
        let length = self.dice.percent(15).then(|| self.dice.pick(&[2, 3, 3, 4]));
        let ty = Type { length, ..Type::image(kind) };
        let mut script = vec![
            Statement::Fixed(format!("input a: {};", ty.written(storage))),
            Statement::Fixed(format!("param level: u8 = {};", self.dice.below(256))),
        ];
        let operand = match kind {
            Kind::Bool => self.dice.pick(&["a", "a", "!a"]),
            _ => self.dice.pick(&["a", "a", "a", "a", "a * a", "a - a@(1, 0)", "max(a, level)"]),
        };
        let (mut value, mut result) = self.window(operand, kind);
        if length.is_none() && self.dice.percent(20) {
            script.push(Statement::Valued { start: "let first =".into(), value });
            (value, result) = self.window("first", result);
        }
        let (form, stored) = match result {
            Kind::Bool => (self.dice.pick(&["V", "V", "V != bool(a)"]), "bool"),
            Kind::F32 => (self.dice.pick(&["V", "V", "a - V"]), "f32"),
            Kind::Int => {
                (self.dice.pick(&["V", "V", "V", "a - V", "V / 81"]), self.dice.pick(&["i32", "i64"]))
            }
        };
        let start = format!("output out: {}; out =", ty.written(stored));
        script.push(Statement::Valued { start, value: form.replace('V', &value) });
        Script(script)
    }

    /// A filter of `image`, and the kind that it gives.
    fn window(&mut self, image: &str, kind: Kind) -> (String, Kind) {
        let function =
            self.dice.pick(&["correlate", "correlate", "correlate", "erode", "dilate", "dilate", "median"]);
        let edge = self.edge(if kind == Kind::Bool { &["false", "true"] } else { &["0", "255", "level"] });
        let reach = self.dice.pick(match function {
            "median" => &[3, 4, 4, 5, 7, 15],
            _ => &[4, 5, 7, 8, 11, 16, 20, 35, 63][..],
        });
        let mut template = self.footprint(reach);
        if function != "correlate" {
            return (format!("{function}({image}, {template}{edge})"), kind);
        }
        template += self.dice.pick(&["", "", "", "", " * 3", " * -1", " - 1 + 2", " * 0.25"]);
        let result = if kind == Kind::F32 || template.contains("0.25") { Kind::F32 } else { Kind::Int };
        (format!("correlate({image}, {template}{edge})"), result)
    }

    /// Ones and zeros, up to `reach` from the centre.
    fn footprint(&mut self, reach: i64) -> String {
        let [long, other] = [reach..=2 * reach + 1, 2..=2 * reach + 1].map(|range| self.dice.between(range));
        // Other shapes cost more than rectangles do.
        let radius = reach.min(self.dice.pick(&[5, 8, 8, 12, 12, 35]));
        match self.dice.below(20) {
            0..=1 => format!("box({long}, 1)"),
            2..=3 => format!("box(1, {long})"),
            4..=6 => format!("box({long}, {other})"),
            7..=9 => format!("box({other}, {long})"),
            10..=13 => format!("disk({radius})"),
            14 => format!(
                "[{}]",
                list(long as usize, |x| u8::from(x == 0 || self.dice.percent(85)).to_string())
            ),
            _ => format!("[[i64({}) for x in -R..=R] for y in -R..=R]", self.dice.pick(&SHAPES))
                .replace('R', &radius.to_string()),
        }
    }
}
