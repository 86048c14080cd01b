//! Programs of `kernel` calls, some on images and some on scalars and tables, which may or may not depend on each
//! other. These are what a machine with two units can run side by side.

use super::filters::BYTES;
use super::generator::{Generator, Kind, Type};
use super::script::{Script, Statement};

const NUMBER: Type = Type::scalar(Kind::Int);
const TABLE: Type = NUMBER.array(64);

/// The result and the body of a kernel whose arguments are an image `a`, a number `n` and a table `t`.
const BODIES: [(Type, &str); 15] = [
    (NUMBER, "var s = n & 0xFFFF; for i in 0..ROUNDS { s = (s * 181 ^ s >> 7) + i & 0xFFFF; } return s;"),
    (NUMBER, "var s = 0; for i in 0..ROUNDS { s = (s * 3 + t[s + i & 63]) % 1009; } return s;"),
    (
        NUMBER,
        "var s: i32 = (n & 63) + 1; var k: u8 = 0; while s > 1 && k < 99 { if s % 2 == 0 { s /= 2; } else { s = 3 * s + 1; } k += 1; } return k;",
    ),
    (
        NUMBER,
        "var x = 0.5; for i in 0..ROUNDS { x = x * (1.0 - x) * 3.7 + (n & 1) * 0.001; } return i32(x * 1000.0);",
    ),
    (
        TABLE,
        "var u: [i32; 64] = t; for i in 1..64 { u[i] = (u[i - 1] * 3 + t[i] + n) >> 2 & 255; } return u;",
    ),
    (
        NUMBER,
        "var x: i32 = at(a, 0, 0); for y in 0..HEIGHT { x = clamp(x + (at(a, x, y) & 7) - 3, 0, WIDTH - 1); } return x;",
    ),
    (TABLE, "return prefix_sum(t & 3);"),
    (NUMBER, "return sum(a > (n & 255));"),
    (NUMBER, "return maximum(a - a@(1, 1));"),
    (TABLE, "return histogram(a >> 2, 64);"),
    (NUMBER, "var s = 0; for y in 0..HEIGHT { s = (s * 3 + at(a, n & 3, y)) >> 2; } return s;"),
    (
        NUMBER,
        "let rows = histogram(Y, 64, a); var s = 0; for y in 0..64 { s = (s * 7 + rows[y]) >> 3; } return s;",
    ),
    (BYTES, "return u8(t[a >> 2]);"),
    (BYTES, "return u8(a + (n & 31) - a@(0, 1));"),
    (BYTES, "var b: image<u8> = a; for i in 0..n & 3 { b = dilate(b, disk(1)) - 1; } return b;"),
];

/// Adds a long serial task, so that it pays to run whatever the script does on the vector unit alone.
fn beside_serial_work(mut script: Script) -> Script {
    let task =
        "output chain: i32; for link in 0..9000 { chain = (chain * 181 ^ chain >> 7) + link & 0xFFFF; }";
    script.0.push(Statement::Fixed(task.into()));
    script
}

impl Generator {
    pub fn kernels(&mut self) -> Script {
        match self.dice.below(8) {
            0 => beside_serial_work(self.program()),
            1 => beside_serial_work(self.filter_chain()),
            2 => beside_serial_work(self.time_loops()),
            _ => self.calls(),
        }
    }

    fn calls(&mut self) -> Script {
        let mut script = self.byte_inputs();
        script.push(Statement::Fixed("input table: [u8; 64];".into()));
        let (mut numbers, mut tables) = (vec!["level".to_string()], vec!["table".to_string()]);
        for _ in 0..self.dice.between(2..=5) {
            let (kernel, (ty, body)) = (self.fresh("task"), self.kernel_body());
            script.push(Statement::Fixed(format!("kernel {kernel}(a, n, t) {{ {body} }}")));
            for _ in 0..self.dice.pick(&[1, 1, 1, 1, 2]) {
                let [number, table] = [&numbers, &tables].map(|names| &names[self.dice.below(names.len())]);
                let value = format!("{kernel}({}, {number}, {table})", self.bytes());
                if ty == BYTES {
                    script.push(Statement::Valued {
                        start: format!("let {} =", self.declare("v", ty, false)),
                        value,
                    });
                    continue;
                }
                let name = self.fresh("out");
                script.push(Statement::Fixed(format!("output {name}: {};", ty.written("i32"))));
                let call = Statement::Valued { start: format!("{name} ="), value };
                script.push(
                    match self.dice.pick(&[
                        "if level > 99 {",
                        "for again in 0..level % 3 {",
                        "",
                        "",
                        "",
                        "",
                        "",
                        "",
                    ]) {
                        "" => call,
                        open => Statement::Block {
                            arms: vec![(open.into(), Script(vec![call]))],
                            close: "}".into(),
                        },
                    },
                );
                if ty == TABLE { &mut tables } else { &mut numbers }.push(name);
            }
            script.extend(self.dice.percent(15).then(|| self.stage()));
        }
        self.with_outputs(script)
    }

    fn kernel_body(&mut self) -> (Type, String) {
        if self.dice.percent(70) {
            let (ty, body) = self.dice.pick(&BODIES);
            return (ty, body.replace("ROUNDS", self.dice.pick(&["5", "70", "400", "3000", "(n & 255)"])));
        }
        let outer = std::mem::take(&mut self.names);
        let (image, value) = (self.declare("a", BYTES, false), self.byte_filter());
        self.names = outer;
        (BYTES, format!("let {image} = a; let level = u8(n); return u8({value});"))
    }
}
