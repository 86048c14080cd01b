//! Images with many channels: layers in several spellings, filters that keep the channels apart, and work across them.

use super::generator::Generator;
use super::script::{Script, Statement};

/// `H` gets `M` channels from the `N` of `A`. `W` has `K` by `K` weights for each pair, and `E` is a border rule.
const LAYERS: [&str; 7] = [
    "let H = conv_layer(A, WE);",
    "var H: image<[T; M]> = 0; for o in 0..M { var total: image<T> = bias[o]; for c in 0..N { for j in 0..K { \
     for i in 0..K { total += W[o][c][j][i] * A[c]@(i - 1, 2 * j - 2E); } } } H[o] = total; }",
    "var H: image<[T; M]> = 0; for c in 0..N { for o in 0..M { H[o] += correlate(A[c], W[o][c]E); } }",
    "let H = matmul([[W[o][c][0][0] - 1 for c in 0..N] for o in 0..M], A@(1, 0E) - 3);",
    "var H: image<[T; M]> = 0; for o in 0..M { H[o] = correlate(A[o % N], W[o][0]E); }",
    "let H = [dot([W[o][c][K - 1][0] for c in 0..N], A) + A[o % N] for o in 0..M];",
    "let H = conv_layer(A, [[[[(o * 7 + c * 3 + j * i) % 5 - 2 for i in 0..K] for j in 0..3] for c in 0..N] for o in 0..M]E);",
];
/// What follows a layer, or stands by itself.
const STEPS: [&str; 11] = [
    "H",
    "max(H + bias, 0) / 64",
    "select(H > 0, H, H / 8)",
    "abs(H - H@(2, -1E))",
    "correlate(H, [[1, 2, 1], [2, 4, 2], [1, 2, 1]]E) / 16",
    "dilate(H, box(K, 2)E) - erode(H, disk(1)E)",
    "median(H, box(3, 1)E)",
    "correlate(H, box(K + 6, K)E)",
    "[H[M - 1 - o] - H[o / 2] for o in 0..M]",
    "[H[o]@(o % 3 - 1, 1E) + X for o in 0..M]",
    "H - dot(H, [o % 2 for o in 0..M])",
];

impl Generator {
    pub fn channels(&mut self) -> Script {
        let is_float = self.uses_f32;
        let sources = if is_float { ["f32", "f32", "u8", "i16"] } else { ["u8", "u8", "i8", "u16"] };
        let (source, total) = (self.dice.pick(&sources), if is_float { "f32" } else { "i64" });
        let weight = if is_float { "f32" } else { self.dice.pick(&["i8", "i8", "u8", "i16"]) };
        let result = self.dice.pick(&["u8", "i16", "i32", total]);
        let (outputs, side) = (self.dice.pick(&[2, 3, 4, 6, 8, 10, 16]), self.dice.pick(&[1, 2, 3, 3]));
        let layer = self.dice.percent(65).then(|| self.dice.pick(&LAYERS));
        let inputs = if layer.is_some() { self.dice.pick(&[1, 3, 4, 5, 8, 12]) } else { outputs };
        let mut lines = vec![
            format!("input a: image<[{source}; N]>;"),
            format!("input weights: [[[[{weight}; K]; K]; N]; M];"),
            format!("input bias: [{}; M];", if is_float { "f32" } else { self.dice.pick(&["i16", "i32"]) }),
            "param level: u8 = 9;".into(),
            format!("output out: image<[{result}; M]>;"),
            layer.unwrap_or("let H = A;").replace('H', "h0"),
        ];
        let steps = 1 + self.dice.below(2);
        for step in 0..steps {
            lines.push(format!(
                "let h{} = {};",
                step + 1,
                self.dice.pick(&STEPS).replace('H', &format!("h{step}"))
            ));
        }
        lines.push(format!("out = h{steps};"));
        let spelt = |line: String| {
            let edge = self.edge(&["0", "level"]);
            let numbers =
                [('N', inputs), ('M', outputs), ('K', side)].map(|(name, number)| (name, number.to_string()));
            let names = [('A', "a"), ('W', "weights"), ('T', total), ('E', &edge)]
                .map(|(name, text)| (name, text.into()));
            Statement::Fixed(
                numbers.into_iter().chain(names).fold(line, |line, (name, text)| line.replace(name, &text)),
            )
        };
        Script(lines.into_iter().map(spelt).collect())
    }
}
