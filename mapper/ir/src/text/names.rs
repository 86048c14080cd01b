//! How the small parts of the IR are spelled in its text form.

use std::fmt::{self, Debug, Display, Formatter};

use crate::{Axis, Border, Combine, Elem, Filter, Kind, Literal, Range, Storage, Type};

/// Writes the name of an enum's variant in snake case.
fn variant(value: impl Debug, f: &mut Formatter) -> fmt::Result {
    let mut name = String::new();
    for letter in format!("{value:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    f.pad(&name)
}

macro_rules! display_variants {
    ($($name:ty),*) => {$(
        impl Display for $name {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                variant(self, f)
            }
        }
    )*};
}
display_variants!(Axis, Combine, Filter, Storage);

impl Display for Elem {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::FloatToInt(storage) => f.pad(&format!("float_to_{storage}")),
            _ => variant(self, f),
        }
    }
}

impl Display for Border {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Constant(value) => write!(f, "{value}"),
            _ => variant(self, f),
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if *self == Self::Float { f.pad("f32") } else { variant(self, f) }
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(bits) => write!(f, "{:?}", f32::from_bits(bits)),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let pixel =
            self.shape.iter().rev().fold(self.kind.to_string(), |item, length| format!("[{item}; {length}]"));
        if self.is_image() { write!(f, "image<{pixel}>") } else { f.write_str(&pixel) }
    }
}

impl Display for Range {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if *self == Self::FULL { f.write_str("any") } else { write!(f, "{}..={}", self.min, self.max) }
    }
}
