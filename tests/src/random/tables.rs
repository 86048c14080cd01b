//! Tables of several axes and long ones: constant, read from a file, made from a parameter, or counted.

use mmap_compiler::Size;

use super::generator::Generator;
use super::script::{Script, Statement};

/// An entry, from the parameter `level` and from `K`, which mixes the indices.
const ENTRIES: [&str; 9] = [
    "K * K % 251",
    "u8(K * level >> 3)",
    "K % (level + 1) - 9",
    "u8(255 * pow(K / 900.0, level / 100.0))",
    "sqrt(K) * level",
    "K > level",
    "[3, level, -7, 300][K % 5]",
    "K * level * 99991 * 65537",
    "select(K % 3 == 0, level, K)",
];
/// An index into `N` items, which may lie outside them. `A` is an image.
const INDICES: [&str; 9] = [
    "A * N >> 8",
    "A * N >> 8",
    "A % N",
    "A % (N + 2) - 1",
    "A",
    "A@(1, 0) % N",
    "(X + Y) % N",
    "level % N",
    "1",
];

impl Generator {
    pub fn look_ups(&mut self, size: Size) -> Script {
        let mut script = self.byte_inputs();
        let (table, mut axes) = match self.dice.below(10) {
            0..=2 => self.counted_table(size),
            3..=4 => {
                let (axes, storage) = (self.axes(), self.dice.pick(&["u8", "i16", "i32", "f32", "bool"]));
                let ty = axes.iter().rfold(storage.to_string(), |item, length| format!("[{item}; {length}]"));
                (Statement::Fixed(format!("input t: {ty};")), axes)
            }
            _ => self.computed_table(),
        };
        script.push(table);
        if self.dice.percent(20) {
            let whole = axes.iter().rfold("f32".to_string(), |item, length| format!("[{item}; {length}]"));
            script
                .push(Statement::Valued { start: format!("output all: {whole}; all ="), value: "t".into() });
        }
        let channels = axes.pop_if(|last| *last <= 4 && self.dice.percent(70));
        let pixel = channels.map_or("f32".into(), |length| format!("[f32; {length}]"));
        let mut value = String::from("t");
        for length in axes {
            let index = self.dice.pick(&INDICES).replace('N', &length.to_string());
            value += &format!("[{}]", index.replace('A', &self.bytes()));
        }
        script.push(Statement::Valued { start: format!("output out: image<{pixel}>; out ="), value });
        Script(script)
    }

    fn axes(&mut self) -> Vec<usize> {
        let axes: [&[usize]; 9] = [
            &[300],
            &[1500],
            &[9, 7],
            &[33, 20],
            &[256, 3],
            &[2, 200],
            &[5, 6, 7],
            &[7, 7, 7, 3],
            &[3, 2, 17, 5],
        ];
        self.dice.pick(&axes).to_vec()
    }

    fn computed_table(&mut self) -> (Statement, Vec<usize>) {
        let axes = self.axes();
        let terms: Vec<String> =
            (0..axes.len()).map(|axis| format!("i{axis} * {}", self.dice.below(12))).collect();
        let entry = self.dice.pick(&ENTRIES).replace('K', &format!("({})", terms.join(" + ")));
        let value = axes.iter().enumerate().rfold(entry, |item, (axis, length)| {
            let start = self.dice.pick(&[0, 0, 0, 2]);
            format!("[{item} for i{axis} in {start}..{}]", start + length)
        });
        (Statement::Valued { start: "let t =".into(), value }, axes)
    }

    fn counted_table(&mut self, size: Size) -> (Statement, Vec<usize>) {
        // A generic histogram visits every pixel for each bin.
        let most = (20_000_000 / (size.width() * size.height())).min(65_536);
        let (image, bins) =
            (self.bytes(), self.dice.pick(&[300, 1000, 1000, 4096, 20_000, 65_536]).min(most));
        let key = format!("({image} * 251 + {}@(0, 1)) % {}", self.bytes(), bins + self.dice.below(2));
        let (value, axes) = match self.dice.below(5) {
            0 => (format!("histogram({key}, {bins})"), vec![bins]),
            1 => (format!("prefix_sum(histogram({key}, {bins}))"), vec![bins]),
            2 => (format!("histogram({key}, {bins}, {image} - 3, max)"), vec![bins]),
            3 => (format!("min(histogram({key}, {bins}) * level, 255)"), vec![bins]),
            _ => (format!("histogram({key}, {}, [X, Y, {image}])", bins / 3), vec![bins / 3, 3]),
        };
        (Statement::Valued { start: "let t =".into(), value }, axes)
    }
}
