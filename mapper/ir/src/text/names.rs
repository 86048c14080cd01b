//! How the small parts of the IR are spelled in its text form.

use std::fmt::{self, Debug, Display, Formatter};

use crate::{Affine, Axis, Border, Combine, Elem, Filter, Kind, Literal, Range, Side, Size, Storage, Type};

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

/// An open side is `LEAST~GREATEST#NUMBER`. A long row has `*CHANNELS` after its width.
impl Display for Side {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.length() {
            Some(length) => write!(f, "{length}"),
            None => write!(f, "{}~{}#{}", self.least, self.greatest, self.number),
        }?;
        if self.channels > 1 { write!(f, "*{}", self.channels) } else { Ok(()) }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}x{}", self[Axis::X], self[Axis::Y])
    }
}

impl Display for Affine {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { axis, scale, offset, divisor } = *self;
        let mut text = if scale == 1 { axis.to_string() } else { format!("{scale} * {axis}") };
        if offset != 0 {
            text += &format!(" {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
        }
        match (divisor, offset) {
            (1, _) => f.write_str(&text),
            (_, 0) => write!(f, "{text} / {divisor}"),
            _ => write!(f, "({text}) / {divisor}"),
        }
    }
}

impl Type {
    /// The size is left out if it is the `usual` one.
    pub(crate) fn text(&self, usual: Option<Size>) -> String {
        let pixel =
            self.shape.iter().rev().fold(self.kind.to_string(), |item, length| format!("[{item}; {length}]"));
        match self.size() {
            None => pixel,
            size if size == usual => format!("image<{pixel}>"),
            Some(size) => format!("image<{pixel}, {size}>"),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.text(None))
    }
}

impl Display for Range {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if *self == Self::FULL { f.write_str("any") } else { write!(f, "{}..={}", self.min, self.max) }
    }
}
