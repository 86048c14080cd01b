//! M's operations as C expressions, in the narrowest types that the ranges allow, with no undefined behaviour.

use ir::{Elem, Kind, Literal, Range, Storage};

/// The integers that an f32 holds with a bit to spare.
const SMALL: Range = Range::new(-(1 << 22), 1 << 22);

/// A value that needs no brackets inside an expression.
#[derive(Clone, Debug)]
pub struct Operand {
    pub text: String,
    pub storage: Storage,
    pub range: Range,
    constant: Option<Literal>,
}

/// The types that C computes in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    I32,
    U32,
    I64,
    U64,
}

pub fn c_type(storage: Storage) -> &'static str {
    match storage {
        Storage::Bool | Storage::U8 => "uint8_t",
        Storage::I8 => "int8_t",
        Storage::U16 => "uint16_t",
        Storage::I16 => "int16_t",
        Storage::U32 => "uint32_t",
        Storage::I32 => "int32_t",
        Storage::I64 => "int64_t",
        Storage::F32 => "float",
    }
}

/// The type of a local. Vector units convert and compare signed words faster than unsigned ones.
pub fn storage_for(kind: Kind, range: Range) -> Storage {
    match Storage::holding(kind, range) {
        Storage::U32 if Storage::I32.holds(range) => Storage::I32,
        narrowest => narrowest,
    }
}

impl Width {
    fn of(storage: Storage) -> Self {
        match storage {
            Storage::U32 => Self::U32,
            Storage::I64 => Self::I64,
            _ => Self::I32,
        }
    }

    fn holding(range: Range) -> Self {
        Self::of(storage_for(Kind::Int, range))
    }

    fn name(self) -> &'static str {
        ["int32_t", "uint32_t", "int64_t", "uint64_t"][self as usize]
    }
}

impl Operand {
    pub fn new(text: impl Into<String>, storage: Storage, range: Range) -> Self {
        Self { text: text.into(), storage, range: range.intersect(Range::of(storage)), constant: None }
    }

    pub fn literal(literal: Literal) -> Self {
        let text = match (literal.integer(), literal.real() as f32) {
            (Some(i64::MIN), _) => "INT64_MIN".into(),
            (Some(number), _) if number == i32::MIN.into() => "INT32_MIN".into(),
            (Some(number), _) if i32::try_from(number).is_ok() => number.to_string(),
            (Some(number), _) if u32::try_from(number).is_ok() => format!("{number}u"),
            (Some(number), _) => format!("INT64_C({number})"),
            (None, real) if real.is_nan() => "NAN".into(),
            (None, real) if real.is_infinite() => if real < 0.0 { "-INFINITY" } else { "INFINITY" }.into(),
            (None, real) => format!("{real:?}f"),
        };
        let range = Range::of_literal(literal);
        Self { text, storage: storage_for(literal.kind(), range), range, constant: Some(literal) }
    }

    pub fn int(number: i64) -> Self {
        Self::literal(Literal::Int(number))
    }

    /// As another storage. An integer that does not fit wraps.
    pub fn to(&self, storage: Storage) -> String {
        let fits = if self.constant.is_some() {
            storage.holds(self.range)
        } else {
            storage.holds(Range::of(self.storage))
        };
        if fits { self.text.clone() } else { format!("({}){}", c_type(storage), self.text) }
    }

    /// As an integer in `low..=high`.
    pub fn clamped(&self, low: i64, high: i64) -> String {
        let Self { text, range, .. } = self;
        match (range.intersect(Range::new(low, high)).single(), range.min < low, range.max > high) {
            (Some(only), ..) => only.to_string(),
            (None, false, false) => text.clone(),
            (None, true, false) => format!("({text} < {low} ? {low} : {text})"),
            (None, false, true) => format!("({text} > {high} ? {high} : {text})"),
            (None, true, true) => format!("({text} < {low} ? {low} : {text} > {high} ? {high} : {text})"),
        }
    }

    fn at(&self, width: Width) -> String {
        match self.constant.and_then(Literal::integer) {
            _ if Width::of(self.storage) == width => self.text.clone(),
            Some(0..=0x7FFF_FFFF) if width == Width::U32 => format!("{}u", self.text),
            _ => format!("({}){}", width.name(), self.text),
        }
    }

    fn float(&self) -> Option<f32> {
        if let Some(Literal::Float(bits)) = self.constant { Some(f32::from_bits(bits)) } else { None }
    }
}

/// An expression that can be stored as `storage`. Its value lies in `range`.
pub fn expression(elem: Elem, operands: &[Operand], storage: Storage, range: Range) -> String {
    if let Some(constants) = operands.iter().map(|it| it.constant).collect::<Option<Vec<_>>>() {
        return Operand::literal(elem.fold(&constants)).to(storage);
    }
    let (a, b) = (&operands[0], &operands[operands.len() - 1]);
    match elem {
        Elem::Select => {
            let [then, otherwise] = [&operands[1], b].map(|it| match storage {
                Storage::F32 => it.text.clone(),
                _ => it.at(Width::of(storage)),
            });
            match a.constant {
                Some(truth) => operands[if truth.integer() == Some(0) { 2 } else { 1 }].to(storage),
                None => converted(format!("{} ? {then} : {otherwise}", a.text), Width::of(storage), storage),
            }
        }
        Elem::BoolToInt => a.to(storage),
        // GCC turns 0 or 1 into a one-bit type, and does not vectorise conversions of that.
        Elem::IntToFloat if Range::BOOL.contains(a.range) => format!("{} ? 1.0f : 0.0f", a.text),
        Elem::IntToFloat => format!("(float){}", a.at(Width::holding(a.range))),
        Elem::FromBits => format!("from_bits({})", a.at(Width::U32)),
        Elem::ToBits => converted(format!("to_bits({})", a.text), Width::U32, storage),
        Elem::FloatToInt(limits) => rounded(a, range.intersect(Range::of(limits)), storage),
        _ if a.storage == Storage::F32 => of_floats(elem, a, b),
        Elem::Not if a.storage == Storage::Bool => format!("{} ^ 1", a.text),
        _ if elem.is_comparison() => comparison(elem, a, b),
        _ => of_integers(elem, a, b, storage),
    }
}

fn converted(text: String, from: Width, to: Storage) -> String {
    match c_type(to) {
        name if name == from.name() || matches!(to, Storage::Bool | Storage::F32) => text,
        name if !text.contains(' ') => format!("({name}){text}"),
        name => format!("({name})({text})"),
    }
}

fn symbol(elem: Elem) -> &'static str {
    match elem {
        Elem::Add => "+",
        Elem::Sub => "-",
        Elem::Mul => "*",
        Elem::Div => "/",
        Elem::Rem => "%",
        Elem::And => "&",
        Elem::Or => "|",
        Elem::Xor => "^",
        Elem::Eq => "==",
        Elem::Ne => "!=",
        Elem::Lt | Elem::Min => "<",
        Elem::Max => ">",
        Elem::Le => "<=",
        _ => unreachable!("C has no operator for `{elem}`"),
    }
}

fn infix(elem: Elem, a: &Operand, b: &Operand, width: Width) -> String {
    // A short constant takes the type of the other operand.
    let spelt = |it: &Operand| {
        if it.constant.is_some() && width == Width::I64 && it.storage != Storage::U32 {
            it.text.clone()
        } else {
            it.at(width)
        }
    };
    match b.constant {
        Some(Literal::Int(term @ -0x7FFF_FFFF..0)) if elem == Elem::Add => {
            format!("{} - {}", spelt(a), spelt(&Operand::int(-term)))
        }
        _ => format!("{} {} {}", spelt(a), symbol(elem), spelt(b)),
    }
}

/// A comparison that the ranges decide is not written, since compilers warn of it.
fn comparison(elem: Elem, a: &Operand, b: &Operand) -> String {
    match elem.range(&[a.range, b.range]).single() {
        Some(truth) => truth.to_string(),
        None if elem == Elem::Ne && a.range == Range::BOOL && b.range == Range::exactly(0) => {
            a.to(Storage::Bool)
        }
        None if elem == Elem::Eq && a.range == Range::BOOL && b.range == Range::exactly(0) => {
            format!("{} ^ 1", a.to(Storage::Bool))
        }
        None if a.text == b.text => u8::from(matches!(elem, Elem::Eq | Elem::Le)).to_string(),
        None => infix(elem, a, b, Width::holding(a.range.union(b.range))),
    }
}

fn of_integers(elem: Elem, a: &Operand, b: &Operand, storage: Storage) -> String {
    let (both, exact) = (a.range.union(b.range), elem.range(&[a.range, b.range]));
    let common = Width::holding(both);
    // Where a signed result might overflow, or needs fewer bits than its operands, it is computed modulo a power of two.
    let modular = match Width::holding(both.union(exact)) {
        Width::I32 => Width::I32,
        _ if storage.bytes() <= 4 => Width::U32,
        _ if exact != Range::FULL => Width::I64,
        _ => Width::U64,
    };
    let (text, width) = match elem {
        Elem::Add | Elem::Sub | Elem::Mul => (infix(elem, a, b, modular), modular),
        Elem::Neg => (format!("0 - {}", a.at(modular)), modular),
        Elem::Abs if a.range.min >= 0 => return a.to(storage),
        Elem::Abs if modular == Width::I32 => (format!("{0} < 0 ? -{0} : {0}", a.at(modular)), modular),
        Elem::Abs => (format!("{} < 0 ? 0 - {1} : {1}", a.text, a.at(modular)), modular),
        Elem::Not => (format!("~{}", a.at(modular)), modular),
        Elem::And | Elem::Or | Elem::Xor if common == Width::I64 && storage.bytes() <= 4 => {
            (infix(elem, a, b, Width::U32), Width::U32)
        }
        Elem::And | Elem::Or | Elem::Xor => (infix(elem, a, b, common), common),
        Elem::Min | Elem::Max if a.range.max <= b.range.min || a.text == b.text => {
            return if elem == Elem::Min { a } else { b }.to(storage);
        }
        Elem::Min | Elem::Max if b.range.max <= a.range.min => {
            return if elem == Elem::Min { b } else { a }.to(storage);
        }
        Elem::Min | Elem::Max => {
            (format!("{} ? {} : {}", infix(elem, a, b, common), a.at(common), b.at(common)), common)
        }
        Elem::Shl => {
            let width = match modular {
                _ if b.range.max >= 32 || storage.bytes() > 4 => Width::U64,
                Width::I32 if a.range.min >= 0 => Width::I32,
                _ => Width::U32,
            };
            (format!("{} << {}", a.at(width), b.clamped(0, 63)), width)
        }
        Elem::Shr => {
            let width = match Width::holding(a.range) {
                Width::U32 if b.range.max >= 32 => Width::I64,
                width => width,
            };
            (format!("{} >> {}", a.at(width), b.clamped(0, if width == Width::I64 { 63 } else { 31 })), width)
        }
        Elem::Div | Elem::Rem => division(elem, a, b),
        _ => unreachable!("`{elem}` takes no integers"),
    };
    converted(text, width, storage)
}

/// Compilers vectorise a division by a constant. Any other goes through floating point where that is exact.
fn division(elem: Elem, a: &Operand, b: &Operand) -> (String, Width) {
    let both = a.range.union(b.range);
    let is_by_constant = b.constant.is_some() && b.range.min > 0;
    let is_word = Range::new(-i64::from(i32::MAX), i32::MAX.into()).contains(both);
    let (form, width) = match Width::holding(both) {
        width if is_by_constant && a.range.min >= 0 => return (infix(elem, a, b, width), width),
        Width::I32 if is_by_constant => ("word_by_positive", Width::I32),
        _ if is_by_constant => ("long_by_positive", Width::I64),
        _ if SMALL.contains(both) => ("small", Width::I32),
        _ if is_word => ("word", Width::I32),
        _ => ("long", Width::I64),
    };
    let operation = if elem == Elem::Div { "divide" } else { "modulo" };
    (format!("{operation}_{form}({}, {})", a.at(width), b.at(width)), width)
}

fn rounded(a: &Operand, range: Range, storage: Storage) -> String {
    let [low, high] = [range.min, range.max].map(|it| Operand::literal(Literal::float(it as f32)).text);
    let (text, width) = match Width::holding(range) {
        _ if SMALL.contains(range) && range.min == 0 => {
            (format!("round_up_to({}, {high})", a.text), Width::I32)
        }
        _ if SMALL.contains(range) => (format!("round_between({}, {low}, {high})", a.text), Width::I32),
        Width::I32 if range.min < 0 => (format!("round_to_word({})", a.text), Width::I32),
        _ => {
            let [low, high] = [range.min, range.max].map(|it| Operand::int(it).text);
            (format!("round_to_long({}, {low}, {high})", a.text), Width::I64)
        }
    };
    converted(text, width, storage)
}

fn of_floats(elem: Elem, a: &Operand, b: &Operand) -> String {
    let call = |function: &str| format!("{function}({})", a.text);
    match elem {
        Elem::Neg => format!("-{}", a.text),
        Elem::Abs => call("fabsf"),
        Elem::Sqrt => call("sqrtf"),
        Elem::Floor => call("floorf"),
        Elem::Ceil => call("ceilf"),
        Elem::Round => call("rintf"),
        Elem::Min | Elem::Max => {
            let (a, b) = if a.constant.is_some() { (b, a) } else { (a, b) };
            let Some(bound) = b.float().filter(|bound| !bound.is_nan()) else {
                return format!(
                    "{}({}, {})",
                    if elem == Elem::Min { "lesser" } else { "greater" },
                    a.text,
                    b.text
                );
            };
            // The other zero must win against this one.
            let yields = bound == 0.0 && bound.is_sign_positive() == (elem == Elem::Min);
            format!("{0} {2}{3} {1} ? {0} : {1}", a.text, b.text, symbol(elem), if yields { "=" } else { "" })
        }
        _ => format!("{} {} {}", a.text, symbol(elem), b.text),
    }
}
