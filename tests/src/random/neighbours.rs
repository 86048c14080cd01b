//! Random expressions that read other pixels.

use super::generator::{Generator, Kind, Type, list};

const INTEGER: Type = Type::scalar(Kind::Int);
const PIXELS: Type = Type::image(Kind::Int);
const REGION: Type = Type::image(Kind::Bool);

/// Templates that the planner treats specially: separable, symmetric, flat or round.
const REGULAR_TEMPLATES: [&str; 8] = [
    "[[1, 2, 1], [2, 4, 2], [1, 2, 1]]",
    "[[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]",
    "[[0, 1, 0], [1, 1, 1], [0, 1, 0]]",
    "[1, 4, 6, 4, 1]",
    "transpose([[1, 4, 6, 4, 1]])",
    "box(3, 3)",
    "disk(1)",
    "disk(2)",
];

/// Templates whose long runs of equal weights or rows change the order of an f32 sum.
const TEMPLATES_WITH_RUNS: [&str; 6] = [
    "box(13, 1) * 0.3",
    "box(6, 11)",
    "disk(4) / 49.0",
    "[[0.5, -1.0, 0.0, 2.0] for y in 0..7]",
    "[[min(x, 2) + 0.1 * max(y, 5) for x in 0..9] for y in 0..8]",
    "[[max(x, 6) + 0.7 * y for x in 0..21] for y in 0..20]",
];

impl Generator {
    /// An image made by a shift, a template, a gather, a scatter, a scan or a region operation.
    pub fn across_pixels(&mut self, ty: Type, depth: usize) -> String {
        match self.dice.below(if self.canvases.len() > 1 { 32 } else { 28 }) {
            20..=21 => self.recurrence(ty, depth),
            22..=23 => self.scatter(ty, depth),
            24 if ty.length.is_none() && self.dice.percent(60) => self.library_call(ty.kind, depth),
            24 => self.recursion(ty, depth),
            25.. => {
                let source = self.any_canvas();
                self.read_from(source, ty, depth)
            }
            0..=1 if ty == REGION => {
                let seed = format!("{} && (X + 3 * Y) % 5 == 0", self.partner(REGION, 0));
                format!("grow({seed}, {}, {})", self.expression(REGION, depth), self.connectivity())
            }
            0 if ty == PIXELS => {
                format!("label({}, {})", self.expression(REGION, depth), self.connectivity())
            }
            2..=3 if ty.kind != Kind::Bool => self.spelled_out_template(ty),
            0..=6 => {
                let (dx, dy) = (self.offset(), self.offset());
                format!("{}@({dx}, {dy}{})", self.expression(ty, depth), self.border(ty))
            }
            7..=13 => self.under_template(ty, depth),
            14..=15 => {
                let (x, y) = (self.coordinate("X", "WIDTH"), self.coordinate("Y", "HEIGHT"));
                // Two scalar coordinates would give a scalar.
                let is_image =
                    |coordinate: &str| coordinate.contains(['X', 'Y']) && !coordinate.contains('%');
                let spread = if is_image(&x) || is_image(&y) { "" } else { " + 0 * X" };
                format!("at({}, ({x}){spread}, {y})", self.expression(ty, depth))
            }
            _ => {
                let direction = self.direction();
                format!("{}({}, {direction})", self.scan(ty.kind), self.expression(ty, depth))
            }
        }
    }

    /// A scalar made by a reduction, a histogram, a scan of a table or a read of one pixel.
    pub fn over_the_image(&mut self, ty: Type, depth: usize) -> String {
        let canvas = self.any_canvas();
        self.on(canvas, |this| this.over_the_canvas(ty, depth))
    }

    fn over_the_canvas(&mut self, ty: Type, depth: usize) -> String {
        let reduction = match ty.kind {
            Kind::Bool => self.dice.pick(&["any", "all"]),
            _ => self.dice.pick(&["sum", "sum", "minimum", "maximum"]),
        };
        let image = ty.with_spread(true);
        match (ty.length, self.dice.below(10)) {
            (Some(2), 0..=3) if ty.kind == Kind::Int => self.first_extreme(PIXELS, depth),
            (None, 2) if ty.kind == Kind::Int => {
                format!("{}.{}", self.first_extreme(PIXELS, depth), self.dice.pick(&["x", "y"]))
            }
            (Some(bins), 0..=5) if self.dice.percent(40) => self.weighted_histogram(bins, ty.kind, depth),
            (Some(bins), 0..=5) if ty.kind == Kind::Int => {
                let weights = if self.dice.percent(40) {
                    format!(", {}", self.partner(PIXELS, 0))
                } else {
                    String::new()
                };
                format!("histogram({}, {bins}{weights})", self.index(bins, true, depth))
            }
            (Some(length), choice) if length > 4 || choice == 6 => {
                format!("{}({})", self.scan(ty.kind), self.expression(ty, depth))
            }
            (None, 0) => format!("{reduction}({})", self.table(ty.kind, depth).0),
            (None, 1) if ty.kind == Kind::Int => format!("sum({})", self.expression(REGION, depth)),
            (_, 8..) => {
                let (x, y) = (
                    self.expression(INTEGER, 0),
                    self.dice.pick(&["0", "3", "HEIGHT / 2", "HEIGHT - 1", "999", "-1"]),
                );
                format!("at({}, {x}, {y}{})", self.expression(image, depth), self.border(ty.element()))
            }
            _ => format!("{reduction}({})", self.expression(image, depth)),
        }
    }

    fn weighted_histogram(&mut self, bins: usize, kind: Kind, depth: usize) -> String {
        let (index, combination) = (self.index(bins, true, depth), self.combination(kind));
        if self.dice.percent(70) {
            return format!(
                "histogram({index}, {bins}, {}, {combination})",
                self.expression(Type::image(kind), 0)
            );
        }
        let weights = self.expression(Type::image(kind).array(2), 0);
        format!("transpose(histogram({index}, {bins}, {weights}, {combination}))[{}]", self.dice.below(2))
    }

    pub fn direction(&mut self) -> &'static str {
        self.dice.pick(&["east", "west", "south", "north"])
    }

    pub fn connectivity(&mut self) -> usize {
        self.dice.pick(&[4, 8])
    }

    fn scan(&mut self, kind: Kind) -> &'static str {
        let has_sum = kind != Kind::Bool && self.dice.percent(55);
        if has_sum { "prefix_sum" } else { self.dice.pick(&["prefix_min", "prefix_max"]) }
    }

    fn offset(&mut self) -> String {
        match self.dice.below(20) {
            0..=3 => "0".into(),
            4..=14 => self.dice.between(-2..=2).to_string(),
            15..=16 => self.dice.between(-9..=9).to_string(),
            17 => self.dice.between(-300..=300).to_string(),
            18 => format!("{} % {} - 5", self.expression(INTEGER, 0), self.dice.pick(&[11, 11, 100])),
            _ => self.expression(INTEGER, 0),
        }
    }

    /// The optional last argument, with its comma.
    pub fn border(&mut self, ty: Type) -> String {
        match self.dice.below(10) {
            0..=1 => String::new(),
            2..=7 => format!(", {}", self.dice.pick(&["nearest", "mirror", "reflect", "wrap"])),
            _ => format!(", {}", self.partner(ty.with_spread(false), 0)),
        }
    }

    pub fn coordinate(&mut self, axis: &str, side: &str) -> String {
        match self.dice.below(11) {
            0..=1 => axis.into(),
            8 => format!("{} % {side}", self.expression(INTEGER, 0)),
            9 => self.dice.pick(&["0", "2", "SIDE - 1", "SIDE / 2"]).replace("SIDE", side),
            10 => self
                .dice
                .pick(&["_ / 3 * 3", "_ / 4 * 4 + 1", "_ & ~3", "(_ + 2) >> 1 << 1", "_ / 2 * 3"])
                .replace('_', axis),
            2 => format!("{side} - 1 - {axis}"),
            3 => {
                format!("{axis} {} {}", self.dice.pick(&["^", "/", "*", "+", "-"]), self.dice.between(1..=4))
            }
            4 => self.dice.pick(&["X", "Y"]).into(),
            5 => format!("{} % {side}", self.expression(PIXELS, 0)),
            _ => format!("{axis} + {} % 7 - 3", self.expression(PIXELS, 0)),
        }
    }

    fn under_template(&mut self, ty: Type, depth: usize) -> String {
        let function = match (ty.kind, self.dice.below(10)) {
            (Kind::Int | Kind::F32, 0..=5) => "correlate",
            (_, 6..=7) => "median",
            _ => self.dice.pick(&["erode", "dilate"]),
        };
        let sides: &[usize] = if function == "median" { &[1, 2, 3, 3] } else { &[1, 1, 2, 3, 3, 3, 4, 5, 9] };
        let (rows, columns) = (self.dice.pick(sides), self.dice.pick(sides));
        let template = match self.dice.below(10) {
            _ if function == "correlate" && self.dice.percent(12) => self.run_time_template(ty.kind),
            // So many taps are computed by loops.
            0 if self.dice.percent(25) && function == "median" => "box(7, 8)".into(),
            0 if self.dice.percent(25) && function != "median" => {
                "[[(x * x + 3 * y * y + x * y) % 5 for x in 0..25] for y in 0..21]".into()
            }
            1..=2 if function == "correlate" && ty.kind == Kind::F32 => {
                self.dice.pick(&TEMPLATES_WITH_RUNS).into()
            }
            0..=2 => self.dice.pick(&REGULAR_TEMPLATES).into(),
            3..=4 => format!("box({columns}, {rows})"),
            5 => format!("matmul({}, {})", self.weights(rows, 1, ty.kind), self.weights(1, columns, ty.kind)),
            _ => self.weights(rows, columns, ty.kind),
        };
        let counts_bools = function == "correlate" && ty.kind == Kind::Int && self.dice.percent(10);
        let operand = self.expression(if counts_bools { ty.of(Kind::Bool) } else { ty }, depth);
        format!("{function}({operand}, {template}{})", self.border(ty))
    }

    /// A template that is no constant: a row, a matrix, one so large that it takes loops, or an image.
    fn run_time_template(&mut self, kind: Kind) -> String {
        let [rows, columns] = [(); 2].map(|()| self.dice.pick(&[1, 2, 3, 3, 4]));
        let image = self.expression(Type::image(kind), 0);
        match self.dice.below(10) {
            0 => format!("({} * at({image}, 1, 0))", self.weights(10, 13, kind)),
            1..=3 => format!("at({image}, grid({columns}, {rows}).x, grid({columns}, {rows}).y)"),
            4..=5 => format!("[at({image}, k, 0) for k in 0..{columns}]"),
            _ => format!("({} + at({image}, 1, 0))", self.weights(rows, columns, kind)),
        }
    }

    /// A matrix with at least one entry that is not zero.
    fn weights(&mut self, rows: usize, columns: usize, kind: Kind) -> String {
        let (certain, zeros) = (self.dice.below(rows * columns), if rows * columns > 16 { 75 } else { 25 });
        let mut weight = |position| match self.dice.pick(&[1, 1, 1, -1, 2, 2, -2, 3, 4, 5, -7, 8, 19, 255]) {
            _ if position != certain && self.dice.percent(zeros) => "0".into(),
            weight if kind == Kind::F32 => format!("{:?}", weight as f32 / 10.0),
            weight => weight.to_string(),
        };
        format!(
            "[{}]",
            list(rows, |row| format!("[{}]", list(columns, |column| weight(row * columns + column))))
        )
    }

    /// A weighted sum of shifts of one image, in which the optimiser may find a template.
    fn spelled_out_template(&mut self, ty: Type) -> String {
        let (image, mut border) = (self.expression(ty, 0), self.border(ty));
        let mut taps = Vec::new();
        for _ in 0..self.dice.between(2..=5) {
            let [dx, dy, weight] = [-2..=2, -1..=1, -2..=4].map(|range| self.dice.between(range));
            taps.push(format!("{weight} * {image}@({dx}, {dy}{border})"));
            if self.dice.percent(10) {
                border = self.border(ty);
            }
        }
        format!("({})", taps.join(" + "))
    }
}
