//! The data that programs read and write: typed arrays in row-major order.

use std::borrow::Cow;
use std::fmt;

use bytemuck::Zeroable;

use crate::{Error, ErrorKind};

/// The storage type of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    I64,
    F32,
}

impl Element {
    /// The element that M and the assembly both call `name`.
    pub(crate) fn named(name: &str) -> Element {
        use Element::*;
        let all = [Bool, U8, I8, U16, I16, U32, I32, I64, F32];
        all.into_iter().find(|element| element.to_string() == name).expect("every storage type is an element")
    }
}

impl fmt::Display for Element {
    /// The type's name in M.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One element of any storage type, without loss.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Number {
    Bool(bool),
    Integer(i64),
    Float(f64),
}

impl Number {
    /// The nearest `f64`. A bool counts as 0 or 1.
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Float(value) => value,
            whole => whole.to_i64() as f64,
        }
    }

    /// M's `i64(…)`: rounds ties to even, saturates, and gives 0 for NaN.
    pub fn to_i64(self) -> i64 {
        match self {
            Number::Bool(value) => value.into(),
            Number::Integer(value) => value,
            Number::Float(value) => value.round_ties_even() as i64,
        }
    }

    /// How far apart two numbers are: 0 only for equal values or two NaNs, and infinite for one NaN.
    pub fn distance(self, other: Number) -> f64 {
        match (self, other) {
            (Number::Float(a), Number::Float(b)) if a == b || a.is_nan() && b.is_nan() => 0.0,
            (Number::Float(a), _) | (_, Number::Float(a)) if !a.is_finite() => f64::INFINITY,
            (_, Number::Float(b)) if !b.is_finite() => f64::INFINITY,
            (Number::Float(a), Number::Float(b)) => (a - b).abs(),
            // An f64 cannot hold every i64, so the whole parts are subtracted as integers.
            (Number::Float(float), whole) | (whole, Number::Float(float)) => {
                ((float as i128).saturating_sub(whole.to_i64().into()) as f64 + float.fract()).abs()
            }
            (a, b) => a.to_i64().abs_diff(b.to_i64()) as f64,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Number::Bool(value) => write!(formatter, "{value}"),
            Number::Integer(value) => write!(formatter, "{value}"),
            Number::Float(value) if f64::from(value as f32) == value => {
                write!(formatter, "{:?}", value as f32)
            }
            Number::Float(value) => write!(formatter, "{value:?}"),
        }
    }
}

/// An array's elements in row-major order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Data {
    Bool(Vec<bool>),
    U8(Vec<u8>),
    I8(Vec<i8>),
    U16(Vec<u16>),
    I16(Vec<i16>),
    U32(Vec<u32>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    F32(Vec<f32>),
}

trait Stored: Copy {
    fn to_number(self) -> Number;
    /// M's conversion to this type.
    fn from_number(number: Number) -> Self;
}

impl Stored for bool {
    fn to_number(self) -> Number {
        Number::Bool(self)
    }

    fn from_number(number: Number) -> bool {
        number.to_f64() != 0.0
    }
}

impl Stored for f32 {
    fn to_number(self) -> Number {
        Number::Float(self.into())
    }

    fn from_number(number: Number) -> f32 {
        match number {
            Number::Float(value) => value as f32,
            whole => whole.to_i64() as f32,
        }
    }
}

macro_rules! stored_integers {
    ($($integer:ty),*) => {$(
        impl Stored for $integer {
            fn to_number(self) -> Number {
                Number::Integer(self.into())
            }

            fn from_number(number: Number) -> Self {
                number.to_i64().clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )*};
}

stored_integers!(u8, i8, u16, i16, u32, i32, i64);

/// No page is touched, so none costs memory until it is written.
fn zeroed<T: Zeroable>(count: usize) -> Option<Vec<T>> {
    let values = bytemuck::allocation::try_zeroed_vec(count).ok()?;
    host::prefer_huge_pages(&values);
    Some(values)
}

macro_rules! data_methods {
    ($($variant:ident: $stored:ty),*) => {
        impl Data {
            /// Stores `numbers` as `element`, by M's conversion: it rounds and saturates.
            pub fn convert(element: Element, numbers: impl IntoIterator<Item = Number>) -> Data {
                let numbers = numbers.into_iter();
                match element {
                    $(Element::$variant => Data::$variant(numbers.map(Stored::from_number).collect()),)*
                }
            }

            fn zeroed(element: Element, count: usize) -> Option<Data> {
                match element {
                    $(Element::$variant => zeroed(count).map(Data::$variant),)*
                }
            }

            fn element(&self) -> Element {
                match self {
                    $(Data::$variant(_) => Element::$variant,)*
                }
            }

            fn count(&self) -> usize {
                match self {
                    $(Data::$variant(values) => values.len(),)*
                }
            }

            fn number(&self, index: usize) -> Number {
                match self {
                    $(Data::$variant(values) => values[index].to_number(),)*
                }
            }
        }

        $(impl From<Vec<$stored>> for Data {
            fn from(values: Vec<$stored>) -> Data {
                Data::$variant(values)
            }
        })*
    };
}

data_methods!(Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, I64: i64, F32: f32);

macro_rules! byte_conversions {
    ($($variant:ident: $stored:ty),*) => {
        impl Data {
            /// The elements as they lie in a machine's memory: little-endian, and a bool as one byte.
            pub(crate) fn to_bytes(&self) -> Cow<'_, [u8]> {
                match self {
                    Data::U8(values) => values.into(),
                    Data::Bool(values) => values.iter().map(|&value| u8::from(value)).collect(),
                    $(Data::$variant(values) => values.iter().flat_map(|value| value.to_le_bytes()).collect(),)*
                }
            }

            pub(crate) fn from_bytes(element: Element, bytes: Vec<u8>) -> Data {
                match element {
                    Element::U8 => Data::U8(bytes),
                    Element::Bool => Data::Bool(bytes.into_iter().map(|byte| byte != 0).collect()),
                    $(Element::$variant => {
                        Data::$variant(bytes.as_chunks().0.iter().copied().map(<$stored>::from_le_bytes).collect())
                    })*
                }
            }
        }
    };
}

byte_conversions!(I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, I64: i64, F32: f32);

/// A scalar, a table or an image, shaped as in NumPy.
///
/// A scalar's shape is `[]`, a grey image's `[height, width]`, and a colour image's `[height, width, 3]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    shape: Vec<usize>,
    data: Data,
}

impl Array {
    /// Fails unless `data` has exactly as many elements as `shape` calls for.
    pub fn new(shape: impl Into<Vec<usize>>, data: impl Into<Data>) -> Result<Array, Error> {
        let (shape, data) = (shape.into(), data.into());
        if count_of(&shape) != Some(data.count()) {
            return Err(Error::input(format!("{} elements do not fill the shape {shape:?}", data.count())));
        }
        Ok(Array { shape, data })
    }

    /// An array of zeros, in memory that suits the target `host`. Fails if there is not enough.
    pub fn zeroed(shape: impl Into<Vec<usize>>, element: Element) -> Result<Array, Error> {
        let shape = shape.into();
        match count_of(&shape).and_then(|count| Data::zeroed(element, count)) {
            Some(data) => Ok(Array { shape, data }),
            None => Err(Error::new(
                ErrorKind::TooBig,
                format!("out of memory for an array of {element} with the shape {shape:?}"),
            )),
        }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn element(&self) -> Element {
        self.data.element()
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    /// A value of the interpreter, which holds every integer in 64 bits, as an array of `element`.
    pub(crate) fn narrow(value: &mlang::Data, element: Element) -> Result<Array, Error> {
        let data = match value {
            mlang::Data::Bool(values) => Data::Bool(values.iter().copied().collect()),
            mlang::Data::F32(values) => Data::F32(values.iter().copied().collect()),
            mlang::Data::Int(values) => Data::convert(element, values.iter().copied().map(Number::Integer)),
        };
        Array::new(value.axes(), data)
    }

    /// As the interpreter holds it.
    pub(crate) fn widen(&self) -> mlang::Data {
        fn shaped<T>(array: &Array, values: Vec<T>) -> mlang::Array<T> {
            mlang::Array::from_shape_vec(array.shape(), values).expect("an array's data fills its shape")
        }
        match self.data() {
            Data::Bool(values) => mlang::Data::Bool(shaped(self, values.clone())),
            Data::F32(values) => mlang::Data::F32(shaped(self, values.clone())),
            _ => mlang::Data::Int(shaped(self, self.numbers().map(Number::to_i64).collect())),
        }
    }

    /// The elements, to be overwritten. Their number must not change.
    pub(crate) fn data_mut(&mut self) -> &mut Data {
        &mut self.data
    }

    pub fn into_data(self) -> Data {
        self.data
    }

    /// The element at `index` in row-major order.
    ///
    /// # Panics
    /// If there is none.
    pub fn number(&self, index: usize) -> Number {
        self.data.number(index)
    }

    /// The elements in row-major order.
    pub fn numbers(&self) -> impl ExactSizeIterator<Item = Number> + Clone + '_ {
        (0..self.data.count()).map(|index| self.data.number(index))
    }
}

fn count_of(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |count, &side| count.checked_mul(side))
}

#[cfg(test)]
mod tests {
    use super::Number::{Bool, Float, Integer};
    use super::*;

    #[test]
    fn conversion_rounds_to_even_and_saturates() {
        let numbers = [Float(0.5), Float(1.5), Float(f64::NAN), Float(1e30), Integer(-4), Bool(true)];
        assert_eq!(Data::convert(Element::U8, numbers), Data::U8(vec![0, 2, 0, 255, 0, 1]));
        assert_eq!(Data::convert(Element::Bool, [Float(0.25), Integer(0)]), Data::Bool(vec![true, false]));
    }

    #[test]
    fn distance_is_exact_where_f64_is_not() {
        assert_eq!(Integer(i64::MAX).distance(Integer(i64::MAX - 1)), 1.0);
        assert_eq!(Integer((1 << 60) + 1).distance(Float((1_u64 << 60) as f64)), 1.0);
        assert_eq!(Float(-1.25).distance(Integer(1)), 2.25);
        assert_eq!(Float(f64::NAN).distance(Float(f64::NAN)), 0.0);
        assert_eq!(Float(0.0).distance(Float(f64::NAN)), f64::INFINITY);
    }

    #[test]
    fn data_must_fill_the_shape() {
        assert!(Array::new([2, 3], vec![0_u8; 6]).is_ok());
        assert!(Array::new([2, 3], vec![0_u8; 5]).is_err());
        assert!(Array::new([usize::MAX, 2], vec![0_u8; 0]).is_err());
    }
}
