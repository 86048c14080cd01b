//! Random element-wise and array expressions. Each has exactly the type asked for, and needs no
//! brackets around it.

use super::generator::{Generator, Kind, Type, list};

/// Values at the edges of the storage types and of the 32-bit words that hold them.
const INTEGER_CORNERS: [i64; 16] = [
    127,
    128,
    255,
    256,
    -128,
    -129,
    32_767,
    -32_768,
    65_535,
    65_536,
    (1 << 31) - 1,
    -(1 << 31),
    (1 << 32) - 1,
    1 << 32,
    i64::MAX,
    -i64::MAX,
];

const F32_CORNERS: [&str; 12] = [
    "0.0",
    "(-0.0)",
    "0.5",
    "2.5",
    "1e-40",
    "1e-7",
    "16777216.0",
    "2147483648.0",
    "3e38",
    "(1.0 / 0.0)",
    "(-1.0 / 0.0)",
    "(0.0 / 0.0)",
];

const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

fn integer_literal(number: i64) -> String {
    if number < 0 { format!("({number})") } else { number.to_string() }
}

impl Generator {
    pub fn constant(&mut self, ty: Type) -> String {
        match (ty.length, ty.kind) {
            (Some(length @ ..=7), _) => format!("[{}]", list(length, |_| self.constant(ty.element()))),
            (Some(length), kind) => {
                let entry =
                    format!("(k * k + k * {}) % 251 - {}", self.dice.below(99), self.dice.pick(&[0, 100]));
                format!("[{} for k in 0..{length}]", self.recast(format!("({entry})"), Kind::Int, kind))
            }
            (None, Kind::Bool) => self.dice.percent(50).to_string(),
            (None, Kind::Int) => integer_literal(match self.dice.below(20) {
                0..=11 => self.dice.between(-3..=9),
                12..=16 => self.dice.between(0..=300),
                17..=18 => self.dice.pick(&INTEGER_CORNERS),
                _ => (self.dice.bits() >> self.dice.below(50)).max(-i64::MAX),
            }),
            (None, Kind::F32) if self.dice.percent(15) => self.dice.pick(&F32_CORNERS).into(),
            (None, Kind::F32) => format!("({:?})", self.dice.between(-400..=900) as f32 / 100.0),
        }
    }

    /// `value` as another kind, in a way that keeps it varied.
    pub fn recast(&mut self, value: String, from: Kind, to: Kind) -> String {
        match (from, to) {
            _ if from == to => value,
            (Kind::Int, Kind::Bool) => {
                format!("({value} % {} < {})", self.dice.between(3..=7), self.dice.between(1..=2))
            }
            (_, Kind::Bool) => format!("(floor({value}) {} round({value}))", self.dice.pick(&["<", "=="])),
            (Kind::Int, _) => format!("({value} * {})", self.dice.pick(&["1.0", "0.5", "0.013", "-0.37"])),
            _ => format!("{}({value})", self.storage(to)),
        }
    }

    /// A name, if need be converted or indexed, or else a value from nothing.
    fn leaf(&mut self, ty: Type) -> String {
        if ty.is_image || self.dice.percent(65) {
            let is_loose = self.dice.percent(25);
            let exact = if is_loose { None } else { self.use_name(|found| found == ty) };
            let reshapes = |found: Type| found.length == ty.length || ty.length.is_none();
            if let Some((name, found)) =
                exact.or_else(|| self.use_name(|found| found.is_image == ty.is_image && reshapes(found)))
            {
                let value = match found.length {
                    Some(length) if ty.length.is_none() => format!("{name}[{}]", self.dice.below(length)),
                    _ => name,
                };
                return self.recast(value, found.kind, ty.kind);
            }
        }
        match (ty.is_image, ty.length) {
            (true, Some(_)) => self.array_literal(ty, 0),
            (true, None) => self.geometry(&["X", "Y", "(X + Y)", "(X * 7 ^ Y * 13)"], ty.kind),
            (false, None) if self.dice.percent(15) => self.geometry(&["WIDTH", "HEIGHT"], ty.kind),
            (false, _) => self.constant(ty),
        }
    }

    fn geometry(&mut self, choices: &[&str], kind: Kind) -> String {
        let value = self.dice.pick(choices).into();
        self.recast(value, Kind::Int, kind)
    }

    pub fn expression(&mut self, ty: Type, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        if let Some(call) = self.call(ty, depth) {
            return call;
        }
        match self.dice.below(20) {
            0 => self.leaf(ty),
            1..=9 if self.in_step => self.element_wise(ty, depth),
            1..=7 if ty.is_image => self.across_pixels(ty, depth),
            1..=9 if !ty.is_image => self.over_the_image(ty, depth),
            10..=11 if ty.length.is_none() => self.element_of_array(ty, depth),
            10..=15 if ty.length.is_some_and(|length| length <= 4) => self.small_array(ty, depth),
            _ => self.element_wise(ty, depth),
        }
    }

    /// Something that broadcasts to `ty`.
    pub fn partner(&mut self, ty: Type, depth: usize) -> String {
        let ty = if self.dice.percent(40) { ty.element() } else { ty };
        match self.dice.below(10) {
            0..=2 => self.constant(ty.with_spread(false)),
            3 => self.expression(ty.with_spread(false), depth),
            4 if ty.is_image && ty.kind == Kind::Int && !self.in_step => {
                self.geometry(&["X", "Y"], Kind::Int)
            }
            _ => self.expression(ty, depth),
        }
    }

    /// Two operands, in either order, that together have type `ty`.
    fn pair(&mut self, ty: Type, depth: usize) -> (String, String) {
        let (main, partner) = (self.expression(ty, depth), self.partner(ty, depth));
        if self.dice.percent(75) { (main, partner) } else { (partner, main) }
    }

    fn infix(&mut self, operators: &[&str], ty: Type, depth: usize) -> String {
        let (left, right) = self.pair(ty, depth);
        format!("({left} {} {right})", self.dice.pick(operators))
    }

    fn applied(&mut self, functions: &[&str], ty: Type, depth: usize) -> String {
        format!("{}({})", self.dice.pick(functions), self.expression(ty, depth))
    }

    fn applied_to_pair(&mut self, functions: &[&str], ty: Type, depth: usize) -> String {
        let (left, right) = self.pair(ty, depth);
        format!("{}({left}, {right})", self.dice.pick(functions))
    }

    fn element_wise(&mut self, ty: Type, depth: usize) -> String {
        match (self.dice.below(12), ty.kind) {
            (0, _) => {
                let (then, otherwise) = self.pair(ty, depth);
                format!("select({}, {then}, {otherwise})", self.partner(ty.of(Kind::Bool), depth))
            }
            (1, _) => self.applied_to_pair(&["min", "max"], ty, depth),
            (2, kind) => {
                let from = self.any_kind();
                let value = self.expression(ty.of(from), depth);
                self.recast(value, from, kind)
            }
            (_, Kind::Bool) => self.truth(ty, depth),
            (_, Kind::Int) => self.integer(ty, depth),
            (_, Kind::F32) => self.float(ty, depth),
        }
    }

    fn truth(&mut self, ty: Type, depth: usize) -> String {
        let numbers = ty.of(self.number_kind());
        match self.dice.below(10) {
            0..=4 => self.infix(&COMPARISONS, numbers, depth),
            5..=7 => self.infix(&["&&", "||", "&", "|", "^", "==", "!="], ty, depth),
            8 => self.applied(&["bool"], numbers, depth),
            _ => format!("(!{})", self.expression(ty, depth)),
        }
    }

    fn integer(&mut self, ty: Type, depth: usize) -> String {
        let by_constant = |this: &mut Self, operators: &[&str], constants: &[i64]| {
            format!(
                "({} {} {})",
                this.expression(ty, depth),
                this.dice.pick(operators),
                this.dice.pick(constants)
            )
        };
        match self.dice.below(20) {
            0..=6 => self.infix(&["+", "+", "-", "-", "*"], ty, depth),
            7..=8 => self.infix(&["&", "|", "^"], ty, depth),
            9 => self.infix(&["/", "%", "/", "%", "<<", ">>"], ty, depth),
            10..=11 => by_constant(self, &["/", "%"], &[2, 3, 7, 16, 49, 255, 1000, -4, -5, 100_003]),
            12..=13 => by_constant(self, &["<<", ">>", ">>"], &[1, 1, 2, 3, 4, 7, 8, 15, 16, 24, 31, 32, 33]),
            14 => by_constant(self, &["&"], &[1, 15, 255, 0xFFFF, 0xFFFF_FFFF, -8]),
            15 => {
                let count = self.partner(ty, depth);
                format!("({} {} {count} % 40)", self.expression(ty, depth), self.dice.pick(&["<<", ">>"]))
            }
            16 => {
                let (low, high) = (self.dice.between(-50..=50), self.partner(ty, 0));
                format!("clamp({}, {low}, {high})", self.expression(ty, depth))
            }
            17 => self.applied(&["u8", "i8", "u16", "i16", "u32", "i32"], ty, depth),
            _ => format!("({})", self.applied(&["abs", "abs", "-", "~"], ty, depth)),
        }
    }

    fn float(&mut self, ty: Type, depth: usize) -> String {
        match self.dice.below(16) {
            0..=8 => self.infix(&["+", "-", "*", "/"], ty, depth),
            9 => self.applied(&["f32"], ty.of(Kind::Int), depth),
            10 if ty.length.is_none() => self.applied(&["exp", "log", "sin", "cos"], ty, depth),
            11 if ty.length.is_none() => self.applied_to_pair(&["pow", "atan2"], ty, depth),
            // Sizes far apart make large angles, and sums that need several words.
            12 if self.dice.percent(60) => {
                let (value, scale) =
                    (self.expression(ty, depth), self.dice.pick(&["1e3", "7e11", "1e30", "1e-40"]));
                let function = if ty.length.is_none() { self.dice.pick(&["sin", "cos", ""]) } else { "" };
                format!("{function}({value} * {scale})")
            }
            _ => format!("({})", self.applied(&["abs", "-", "sqrt", "floor", "ceil", "round"], ty, depth)),
        }
    }

    fn array_literal(&mut self, ty: Type, depth: usize) -> String {
        let item = |position| {
            if position == 0 { self.expression(ty.element(), depth) } else { self.partner(ty.element(), 0) }
        };
        format!("[{}]", list(ty.length.unwrap_or(1), item))
    }

    /// An index that is mostly, but not always, within `0..length`.
    pub fn index(&mut self, length: usize, is_image: bool, depth: usize) -> String {
        let index = self.expression(Type::scalar(Kind::Int).with_spread(is_image), depth);
        if self.dice.percent(25) { index } else { format!("{index} % {} - 1", length + 2) }
    }

    fn element_of_array(&mut self, ty: Type, depth: usize) -> String {
        let vector = ty.array(self.dice.pick(&[2, 3, 4]));
        match self.dice.below(5) {
            _ if ty.kind == Kind::Int && self.dice.percent(15) => self.first_extreme(vector, depth),
            0 if ty.kind != Kind::Bool => {
                let weights = vector.with_spread(ty.is_image && self.dice.percent(30));
                format!("dot({}, {})", self.expression(vector, depth), self.expression(weights, 0))
            }
            1 => format!("{}.{}", self.expression(vector, depth), self.dice.pick(&["x", "y", "r", "g"])),
            2 => {
                let index_is_image = ty.is_image && self.dice.percent(50);
                format!("{}[{}]", self.expression(vector, depth), self.index(3, index_is_image, 0))
            }
            _ => {
                let (table, length) = self.table(ty.kind, depth);
                format!("{table}[{}]", self.index(length, ty.is_image, depth))
            }
        }
    }

    /// `argmin` or `argmax` of a value like `operand`, of any kind.
    pub fn first_extreme(&mut self, operand: Type, depth: usize) -> String {
        let operand = operand.of(self.any_kind());
        self.applied(&["argmin", "argmax"], operand, depth)
    }

    /// A scalar array, and its length.
    pub fn table(&mut self, kind: Kind, depth: usize) -> (String, usize) {
        if let Some((name, Type { length: Some(length), .. })) =
            self.use_name(|found| found.kind == kind && !found.is_image && found.length.is_some())
        {
            return (name, length);
        }
        let length = self.dice.pick(&[2, 5, 16, 37, 256]);
        (self.expression(Type::scalar(kind).array(length), depth), length)
    }

    fn small_array(&mut self, ty: Type, depth: usize) -> String {
        let (length, other_length) = (ty.length.unwrap_or(1), self.dice.pick(&[2, 3, 4]));
        let other = ty.array(other_length);
        match self.dice.below(7) {
            0 if length > 1 => {
                let letters = self.dice.pick(&[b"rgba", b"xyzw"]);
                let swizzle: String =
                    (0..length).map(|_| char::from(self.dice.pick(&letters[..other_length]))).collect();
                format!("{}.{swizzle}", self.expression(other, depth))
            }
            1 if ty.kind != Kind::Bool => {
                let column = ty.with_spread(ty.is_image && self.dice.percent(20));
                let columns = list(other_length, |_| self.expression(column, 0));
                format!("matmul(transpose([{columns}]), {})", self.expression(other, depth))
            }
            2 => {
                let (table, entries) = self.table(ty.kind, depth);
                format!("{table}[{} % {} - 1]", self.expression(ty.of(Kind::Int), depth), entries + 2)
            }
            3 => {
                let rows = list(other_length, |_| self.expression(ty, 0));
                let row_is_image = ty.is_image && self.dice.percent(50);
                format!("[{rows}][{}]", self.index(other_length, row_is_image, 0))
            }
            4 if ty.kind != Kind::Bool => {
                let left = list(2, |_| self.expression(other, 0));
                let right = list(other_length, |_| self.expression(ty.with_spread(false), 0));
                format!("matmul([{left}], [{right}])[{}]", self.dice.below(2))
            }
            _ => self.array_literal(ty, depth),
        }
    }

    fn call(&mut self, ty: Type, depth: usize) -> Option<String> {
        let function = self
            .functions
            .iter()
            .rfind(|function| function.result == ty)
            .filter(|_| self.dice.percent(35))?;
        let (name, parameters) = (function.name.clone(), function.parameters.clone());
        Some(format!(
            "{name}({})",
            list(parameters.len(), |position| self.expression(parameters[position], depth))
        ))
    }
}
