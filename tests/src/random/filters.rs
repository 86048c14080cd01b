//! Chains of filters on bytes and on bools, as people write them. Their values stay narrow, so they reach the
//! planned templates, packed lanes and bit planes that arbitrary expressions seldom do.

use super::generator::{Generator, Kind, Type, list};
use super::script::{Script, Statement};

pub const BYTES: Type = Type::image(Kind::Int);
pub const REGION: Type = Type::image(Kind::Bool);

const SMOOTHING_ROWS: [&[i64]; 8] =
    [&[1], &[1, 1], &[1, 2, 1], &[1, 2, 1], &[1, 1, 1], &[1, 3, 3, 1], &[1, 4, 6, 4, 1], &[3, 10, 3]];
const DIFFERENCE_ROWS: [&[i64]; 4] = [&[-1, 0, 1], &[1, -1], &[1, -2, 1], &[-1, -2, 0, 2, 1]];

impl Generator {
    pub fn filter_chain(&mut self) -> Script {
        let mut script = self.byte_inputs();
        for _ in 0..self.dice.pick(&[1, 1, 1, 2, 2, 3, 4, 6]) {
            script.push(self.stage());
        }
        self.with_outputs(script)
    }

    /// Filters that change size on the way, as pyramids and poolings do. A strided read of a chain of templates lets
    /// the planner skip pixels.
    pub fn resampling_chain(&mut self) -> Script {
        let (mut script, mut canvas) = (self.byte_inputs(), 0);
        for _ in 0..self.dice.pick(&[1, 1, 2, 2, 3]) {
            script.extend((0..self.dice.pick(&[0, 1, 1, 2])).map(|_| self.on(canvas, Self::stage)));
            let source = canvas;
            canvas = if self.dice.percent(35) { self.any_canvas() } else { self.canvases.len() };
            script.extend((canvas == self.canvases.len()).then(|| self.derived_canvas(source)));
            script.push(self.on(canvas, |this| this.change_of_size(source)));
        }
        script.extend(self.dice.percent(50).then(|| self.on(canvas, Self::stage)));
        self.with_outputs(script)
    }

    fn change_of_size(&mut self, source: usize) -> Statement {
        let target = self.canvas;
        let image =
            self.on(source, |this| if this.dice.percent(70) { this.byte_filter() } else { this.bytes() });
        let moved = if self.dice.percent(20) {
            let map = self.on(source, |this| this.affine_map(target));
            format!("scatter({image}, {map}, WIDTH, HEIGHT, {})", self.combination(Kind::Int))
        } else {
            format!("at({image}, {}{})", self.affine_map(source), self.edge(&["0", "255", "level"]))
        };
        let detail =
            self.use_name(|ty| ty == BYTES).map(|(fine, _)| format!("{fine} - ")).unwrap_or_default();
        Statement::Valued {
            start: format!("let {} =", self.declare("v", BYTES, false)),
            value: detail + &moved,
        }
    }

    /// One or two images, and the parameter `level`.
    pub fn byte_inputs(&mut self) -> Vec<Statement> {
        let mut script = Vec::new();
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            let storage = self.dice.pick(&["u8", "u8", "u8", "u8", "u8", "u8", "i8", "u16"]);
            script.push(Statement::Fixed(format!(
                "input {}: image<{storage}>;",
                self.declare("in", BYTES, false)
            )));
        }
        script.push(Statement::Fixed(format!("param level: u8 = {};", self.dice.below(256))));
        script
    }

    /// Ends a script with an output for each image that nothing has used.
    pub fn with_outputs(&mut self, mut script: Vec<Statement>) -> Script {
        for named in std::mem::take(&mut self.names).into_iter().filter(|named| !named.is_used) {
            let wide = self.dice.pick(&["u8", "u8", "u8", "u8", "i16", "i32"]);
            let (name, storage) = (self.fresh("out"), if named.ty == REGION { "bool" } else { wide });
            let start = format!("output {name}: image<{storage}>; {name} =");
            script.push(Statement::Valued { start, value: named.name });
        }
        script.append(&mut self.helpers);
        Script(script)
    }

    pub fn stage(&mut self) -> Statement {
        let (ty, value) = match self.dice.below(10) {
            0..=1 => (REGION, self.region_filter()),
            2 => return self.repeated_filter(),
            3 if self.dice.percent(60) => return self.costly_branch(),
            4 if self.dice.percent(30) => return self.running_average(),
            4 if self.dice.percent(50) => (BYTES, self.recursive_filter()),
            _ => (BYTES, self.byte_filter()),
        };
        let annotation = if ty == BYTES && self.dice.percent(30) { ": u8" } else { "" };
        Statement::Valued { start: format!("let {}{annotation} =", self.declare("v", ty, false)), value }
    }

    /// A variable that a loop filters again and again.
    fn repeated_filter(&mut self) -> Statement {
        let (ty, storage) = self.dice.pick(&[(BYTES, "u8"), (REGION, "bool")]);
        let first = if ty == REGION { self.region() } else { self.bytes() };
        let (name, end) = (self.declare("v", ty, true), self.dice.pick(&["2", "3", "11", "level % 4"]));
        let value = if ty == REGION { self.region_filter() } else { self.byte_filter() };
        let body = Script(vec![Statement::Valued { start: format!("{name} ="), value }]);
        self.names.last_mut().expect("the variable is declared").is_used = false;
        let open = format!("var {name}: image<{storage}> = {first}; for round in 0..{end} {{");
        Statement::Block { arms: vec![(open, body)], close: "}".into() }
    }

    /// A state that follows an image from frame to frame.
    fn running_average(&mut self) -> Statement {
        let (image, storage) = (self.bytes(), self.dice.pick(&["u8", "i16"]));
        let name = self.declare("s", BYTES, true);
        let (first, next) = (self.dice.pick(&[&image, "0"]), self.byte_filter());
        self.names.last_mut().expect("the state is declared").is_used = false;
        Statement::Fixed(format!(
            "state {name}: image<{storage}> = {first}; {name} = ({next} + 3 * {image}) / 4;"
        ))
    }

    /// Work on some of the pixels, so costly that it pays to gather those into full vectors.
    fn costly_branch(&mut self) -> Statement {
        let (region, image) = (self.region(), self.bytes());
        let form = self.dice.pick(&[
            "where R { V = 9.0 * pow(A + A@(1, 1) * 0.37, 0.6) + 20.0 * sin(A * 0.1 + A@(-1, 0)); }",
            "where R { for k in 0..20 + level % 9 { V = (V * 181 ^ V >> 3) + k & 255; } }",
            "var V_n = select(R, A & 31, 0); while V_n > 0 { V = (V * 77 + V_n) / (V_n % 5 + 1) & 255; V_n -= 1; }",
        ]);
        let name = self.declare("v", BYTES, true);
        let body = form.replace('V', &name).replace('A', &image).replace('R', &region);
        Statement::Fixed(format!("var {name}: image<u8> = {image}; {body}"))
    }

    pub fn bytes(&mut self) -> String {
        self.use_name(|ty| ty == BYTES).expect("there is an input").0
    }

    fn region(&mut self) -> String {
        let named = if self.dice.percent(80) { self.use_name(|ty| ty == REGION) } else { None };
        named.map_or_else(|| self.threshold(), |(name, _)| name)
    }

    fn threshold(&mut self) -> String {
        let level = self.dice.pick(&["level", "30", "127", "128", "220"]);
        format!("({} {} {level})", self.bytes(), self.dice.pick(&["<", "<=", ">", ">="]))
    }

    pub fn byte_filter(&mut self) -> String {
        let (image, edge) = (self.bytes(), self.edge(&["0", "255", "7", "level"]));
        match self.dice.below(20) {
            0..=3 => {
                let [row, column] = [(); 2].map(|()| self.dice.pick(&SMOOTHING_ROWS));
                let sum = self.separable(&image, row, column, &edge);
                self.mean(&sum, row.iter().sum::<i64>() * column.iter().sum::<i64>())
            }
            4..=5 => {
                let (smooth, slope) = (self.dice.pick(&SMOOTHING_ROWS), self.dice.pick(&DIFFERENCE_ROWS));
                let [x, y] =
                    [(slope, smooth), (smooth, slope)].map(|(a, b)| self.separable(&image, a, b, &edge));
                if self.dice.percent(70) { format!("(abs({x}) + abs({y}))") } else { format!("({x} + 128)") }
            }
            6..=7 => {
                let [width, height] = [(); 2].map(|()| self.side());
                self.mean(&format!("correlate({image}, box({width}, {height}){edge})"), width * height)
            }
            8..=10 => format!("{}({image}, {}{edge})", self.dice.pick(&["erode", "dilate"]), self.shape()),
            11 => {
                let shape = self.dice.pick(&[
                    "box(3, 3)",
                    "box(3, 3)",
                    "disk(1)",
                    "box(5, 1)",
                    "box(2, 3)",
                    "disk(2)",
                ]);
                format!("median({image}, {shape}{edge})")
            }
            12 => format!("{}({})", self.dice.pick(&["min", "max"]), self.shifts(&image, &edge).join(", ")),
            13 => format!("select({}, {image}, {})", self.region(), self.bytes()),
            14 => format!(
                "({})",
                self.shifts(&image, &edge).join(self.dice.pick(&[" + ", " + ", " - ", " ^ "]))
            ),
            15 => {
                let region = self.region();
                format!("correlate({region}, {}{})", self.shape(), self.edge(&["false", "true"]))
            }
            16 => self.tone_curve(&image),
            _ => self.blend(&image),
        }
    }

    /// A costly function of one image, which a table can replace.
    fn tone_curve(&mut self, image: &str) -> String {
        let curve = self.dice.pick(&[
            "u8(255.0 * pow(A / 255.0, 0.45))",
            "i16(100.0 * sin(A * 0.05) + level)",
            "u8(255.0 * exp(-(A - A@(1, 0)) * (A - A@(1, 0)) / 200.0))",
            "(A * 255 / (A % 7 + level))",
            "select(sqrt(A >> 4) > 2.5, A % 5, 999 / A)",
            "u8(log(A & 15) / log(level))",
        ]);
        curve.replace('A', image)
    }

    fn blend(&mut self, image: &str) -> String {
        let other =
            if self.dice.percent(60) { self.bytes() } else { self.dice.pick(&["level", "1", "100"]).into() };
        let form = self.dice.pick(&[
            "(A + B)",
            "(A - B)",
            "abs(A - B)",
            "min(A, B)",
            "max(A, B)",
            "((A + B + 1) >> 1)",
            "(255 - A)",
            "(A & B)",
            "(A | B >> 2)",
            "((3 * A + B) / 4)",
            "(A * B >> 8)",
            "((A + B) & 255)",
            "(A << 1)",
            "(A + X - Y)",
        ]);
        form.replace('A', image).replace('B', &other)
    }

    pub fn region_filter(&mut self) -> String {
        let (region, edge) = (self.region(), self.edge(&["false", "true"]));
        match self.dice.below(10) {
            0..=3 => format!("{}({region}, {}{edge})", self.dice.pick(&["erode", "dilate"]), self.shape()),
            4..=5 => {
                format!("({})", self.shifts(&region, &edge).join(self.dice.pick(&[" || ", " && ", " ^ "])))
            }
            6 => format!("({region} {} !{})", self.dice.pick(&["&&", "||", "=="]), self.region()),
            7 => format!("grow({} && X % 5 == Y % 3, {region}, {})", self.threshold(), self.connectivity()),
            _ => self.threshold(),
        }
    }

    /// One filter, written as a template, as two passes or as shifts.
    fn separable(&mut self, image: &str, row: &[i64], column: &[i64], edge: &str) -> String {
        match self.dice.below(4) {
            0 => format!("correlate(correlate({image}, {row:?}{edge}), transpose([{column:?}]){edge})"),
            1 if row.len() * column.len() <= 9 => {
                let tap = |position: usize| {
                    let (x, y) = (position % row.len(), position / row.len());
                    let [dx, dy] =
                        [(x, row), (y, column)].map(|(at, line)| at as i64 - line.len() as i64 / 2);
                    format!("{} * {image}@({dx}, {dy}{edge})", row[x] * column[y])
                };
                format!("({})", (0..row.len() * column.len()).map(tap).collect::<Vec<_>>().join(" + "))
            }
            _ => {
                let rows = list(column.len(), |y| {
                    format!("[{}]", list(row.len(), |x| (row[x] * column[y]).to_string()))
                });
                format!("correlate({image}, [{rows}]{edge})")
            }
        }
    }

    fn mean(&mut self, sum: &str, weight: i64) -> String {
        match self.dice.below(8) {
            0 => sum.into(),
            1 => format!("({sum} >> {})", weight.ilog2()),
            _ => format!("(({sum} + {}) / {weight})", weight / 2),
        }
    }

    fn shifts(&mut self, image: &str, edge: &str) -> Vec<String> {
        let (count, reach) = (self.dice.between(2..=5), self.dice.pick(&[1, 1, 2, 5]));
        let mut offset = || self.dice.between(-reach..=reach);
        (0..count).map(|_| format!("{image}@({}, {}{edge})", offset(), offset())).collect()
    }

    fn shape(&mut self) -> String {
        match self.dice.below(5) {
            0 => format!("disk({})", self.dice.pick(&[1, 1, 2, 3, 5])),
            1 => "box(3, 3)".into(),
            _ => format!("box({}, {})", self.side(), self.side()),
        }
    }

    /// Some sides are longer than a block, or than the image.
    fn side(&mut self) -> i64 {
        self.dice.pick(&[1, 1, 2, 3, 3, 3, 4, 5, 5, 6, 7, 9, 15, 23])
    }

    pub fn edge(&mut self, constants: &[&str]) -> String {
        match self.dice.below(10) {
            0..=3 => String::new(),
            4..=7 => format!(", {}", self.dice.pick(&["mirror", "reflect", "wrap"])),
            _ => format!(", {}", self.dice.pick(constants)),
        }
    }
}
