//! Calls that need a function of their own, which are scans and recursions, and calls of the library.

use super::generator::{Generator, Kind, Type};
use super::script::{Script, Statement};

/// Steps as people write them. `P` is the previous result, `A` the pixel, and `K` a scalar.
const INTEGER_STEPS: [&str; 6] =
    ["P + A", "min(P + 1, A)", "(3 * P + A + 2) >> 2", "(A & 1) * (P + 1)", "max(P - K, A)", "u8(P + A - K)"];
const F32_STEPS: [&str; 3] = ["P + (A - P) * K", "0.75 * P + 0.25 * A", "max(P * 0.9, A)"];
const BOOL_STEPS: [&str; 3] = ["P ^ A", "P && A || K", "!P && A"];

/// Each takes an image `A` of any size, and gives one of `WIDTH` by `HEIGHT`.
const RESIZING: [&str; 10] = [
    "resize_nearest(A, WIDTH, HEIGHT)",
    "crop(A, 2, -1, WIDTH, HEIGHT, reflect)",
    "crop(quarter_turns(A, 1), 0, 0, WIDTH, HEIGHT)",
    "crop(max_pool(pad(A, 1, 1, 2, 1, 0), 2), 0, 0, WIDTH, HEIGHT, wrap)",
    "crop(row_sums(A), 0, 0, WIDTH, HEIGHT)",
    "resize(A, WIDTH, HEIGHT)",
    "resize_area(A, WIDTH, HEIGHT)",
    "crop(pyramid_down(A), 0, 0, WIDTH, HEIGHT, wrap)",
    "crop(pyramid_up(A), 1, 0, WIDTH, HEIGHT)",
    "warp(A, [[0.8, 0.3, -2], [-0.2, 1.1, 1]], WIDTH, HEIGHT)",
];

/// Each keeps the size of `A`.
const FILTERING: [&str; 10] = [
    "flip_x(A)",
    "opening(A, box(3, 2))",
    "sobel(A, mirror).y",
    "fill_holes(A % 3 == 0)",
    "equalize(A)",
    "gaussian(A, 0.7)",
    "box_mean(A, 5, 3, 0)",
    "sample(A, X * 0.7, Y + A / 99.0, wrap)",
    "distance(A % 5 > 0)",
    "(A - mean(A))",
];

impl Generator {
    pub fn recurrence(&mut self, ty: Type, depth: usize) -> String {
        let (image, direction) = (self.expression(ty, depth), self.direction());
        if self.dice.percent(8) {
            return format!("scan({image}, {direction}, {})", self.dice.pick(&["min", "max"]));
        }
        let scalar = Type::scalar(ty.kind);
        format!("scan({image}, {direction}, {}, {})", self.step_function(ty), self.expression(scalar, 0))
    }

    /// A scan of bytes whose results stay narrow.
    pub fn recursive_filter(&mut self) -> String {
        let (name, step) = (self.fresh("step"), self.dice.pick(&INTEGER_STEPS).to_lowercase());
        self.helpers.push(Statement::Fixed(format!("fn {name}(p, a, k) {{ return {step}; }}")));
        format!("scan({}, {}, {name}, level)", self.bytes(), self.direction())
    }

    /// Defines a step for images of type `ty`, and gives its name.
    fn step_function(&mut self, ty: Type) -> String {
        let mut inner = self.for_step();
        let [k, here, previous] = [Type::scalar(ty.kind), ty, ty].map(|ty| inner.declare("a", ty, false));
        let mut body = Vec::new();
        let value = if inner.dice.percent(50) {
            let form = inner.dice.pick::<&str>(match ty.kind {
                Kind::Bool => &BOOL_STEPS,
                Kind::Int => &INTEGER_STEPS,
                Kind::F32 => &F32_STEPS,
            });
            form.replace('P', &previous).replace('A', &here).replace('K', &k)
        } else {
            body.extend((0..inner.dice.pick(&[0, 0, 1, 3])).map(|_| inner.statement(1)));
            let operator = if ty.kind == Kind::Bool { "^" } else { inner.dice.pick(&["+", "-"]) };
            format!("{} {operator} {}", inner.expression(ty, 2), inner.expression(ty, 0))
        };
        body.push(Statement::Valued { start: "return".into(), value });
        let name = self.fresh("step");
        let open = format!("fn {name}({previous}, {here}, {k}) {{");
        self.helpers.push(Statement::Block { arms: vec![(open, Script(body))], close: "}".into() });
        name
    }

    /// Goes down a pyramid and up again.
    pub fn recursion(&mut self, ty: Type, depth: usize) -> String {
        let name = self.fresh("level");
        let (smooth, combine) = match ty.kind {
            Kind::Bool => ("dilate(a, box(2, 2), border)", "^"),
            _ => (
                self.dice.pick(&["a", "erode(a, [1, 1], border)", "correlate(a, box(3, 3), border) / 8"]),
                "-",
            ),
        };
        self.helpers.push(Statement::Fixed(format!(
            "fn {name}(a, n, border = mirror) {{ if n == 0 {{ return a; }} \
             let p = grid((width(a) + 1) / 2, (height(a) + 1) / 2); let q = grid(a); \
             return a {combine} at({name}(at({smooth}, 2 * p.x, 2 * p.y), n - 1, border), q.x / 2, q.y / 2, border); }}"
        )));
        format!("{name}({}, {}{})", self.expression(ty, depth), self.dice.between(1..=3), self.border(ty))
    }

    /// Gives an image of single elements.
    pub fn library_call(&mut self, kind: Kind, depth: usize) -> String {
        let (forms, source) =
            if self.dice.percent(50) { (RESIZING, self.any_canvas()) } else { (FILTERING, self.canvas) };
        // The later half of each list computes in f32.
        let form = self.dice.pick(&forms[..if self.uses_f32 { 10 } else { 5 }]);
        let image = self.on(source, |this| this.expression(Type::image(Kind::Int), depth));
        let call = form.replace('A', &format!("u8({image} & 255)"));
        match kind {
            Kind::Bool => format!("(i32({call}) % 3 == 1)"),
            Kind::Int => format!("i32({call})"),
            Kind::F32 => format!("f32({call})"),
        }
    }
}
