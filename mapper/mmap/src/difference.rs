//! How two values of one output differ.

use std::fmt;

use crate::{Array, Number, Port};

/// When two elements count as the same. All NaNs always count as one value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tolerance {
    /// What targets owe each other: even the signs of zeros agree.
    SameBits,
    /// They are at most this far apart.
    Within(f64),
    /// The same, but of a whole array, at most one element in `one_in` may be further off.
    Mostly { within: f64, one_in: usize },
}

impl Tolerance {
    pub fn accepts(self, found: Number, expected: Number) -> bool {
        let distance = found.distance(expected);
        match (self, found, expected) {
            (Tolerance::Within(limit) | Tolerance::Mostly { within: limit, .. }, ..) => distance <= limit,
            (_, Number::Float(a), Number::Float(b)) if !a.is_nan() => a.to_bits() == b.to_bits(),
            _ => distance == 0.0,
        }
    }
}

/// Displays as a sentence that says how much differs, and shows the first place.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    pub port: Port,
    /// The pixels of an image, or the elements of anything else, that differ.
    pub count: usize,
    /// How many there are in all.
    pub total: usize,
    /// The index of the first element that differs, along each axis of the array.
    pub first: Vec<usize>,
    pub found: Number,
    pub expected: Number,
}

impl Difference {
    /// Compares two values of `port`. They may differ in their element type.
    ///
    /// # Panics
    /// If their shapes differ.
    pub fn between(port: &Port, found: &Array, expected: &Array, tolerance: Tolerance) -> Option<Difference> {
        assert_eq!(found.shape(), expected.shape(), "the two values of `{port}` differ in shape");
        let unit = if port.is_image { port.shape.iter().product() } else { 1 };
        let pairs = found.numbers().zip(expected.numbers()).enumerate();
        let mut wrong = pairs.filter(|&(_, (found, expected))| !tolerance.accepts(found, expected));
        let (index, values) = wrong.next()?;
        let (elements, count, _) = wrong.fold((1, 1, index / unit), |(elements, count, last), (index, _)| {
            (elements + 1, count + usize::from(index / unit != last), index / unit)
        });
        if matches!(tolerance, Tolerance::Mostly { one_in, .. } if elements <= found.numbers().len() / one_in.max(1))
        {
            return None;
        }
        let shape = found.shape();
        let along = |axis: usize| index / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        Some(Difference {
            port: port.clone(),
            count,
            total: found.numbers().len() / unit,
            first: (0..shape.len()).map(along).collect(),
            found: values.0,
            expected: values.1,
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Difference { port, count, total, first, found, expected } = self;
        let indices =
            |indices: &[usize]| indices.iter().map(|index| format!("[{index}]")).collect::<String>();
        let (units, place) = match first.as_slice() {
            [] => return write!(formatter, "`{}` is {found}, expected {expected}", port.name),
            [y, x] if port.is_image => ("pixels", format!("x = {x}, y = {y}")),
            [y, x, rest @ ..] if port.is_image => {
                ("pixels", format!("x = {x}, y = {y}, element {}", indices(rest)))
            }
            all => ("elements", indices(all)),
        };
        write!(formatter, "`{}` differs in {count} of {total} {units}; ", port.name)?;
        write!(formatter, "the first, at {place}, is {found}, expected {expected}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Element;

    #[test]
    fn a_colour_pixel_counts_once() {
        let port = Port::new("out", Element::U8, &[2], true);
        let found = Array::new([2, 2, 2], vec![0_u8, 0, 0, 0, 0, 9, 7, 7]).unwrap();
        let expected = Array::new([2, 2, 2], vec![0_u8; 8]).unwrap();
        let between = |tolerance| Difference::between(&port, &found, &expected, tolerance);
        assert_eq!(
            between(Tolerance::SameBits).unwrap().to_string(),
            "`out` differs in 2 of 4 pixels; the first, at x = 0, y = 1, element [1], is 9, expected 0"
        );
        assert_eq!(between(Tolerance::Within(7.0)).unwrap().count, 1);
        assert_eq!(between(Tolerance::Within(9.0)), None);
        // Three of the eight elements are more than 2 apart, and one more than 7.
        assert_eq!(between(Tolerance::Mostly { within: 2.0, one_in: 4 }).unwrap().count, 2);
        assert_eq!(between(Tolerance::Mostly { within: 7.0, one_in: 8 }), None);
        assert_eq!(between(Tolerance::Mostly { within: 7.0, one_in: 9 }).unwrap().count, 1);
    }

    #[test]
    fn the_same_bits_tell_zeros_apart_but_not_nans() {
        let accepts = |tolerance: Tolerance, a, b| tolerance.accepts(Number::Float(a), Number::Float(b));
        assert!(!accepts(Tolerance::SameBits, 0.0, -0.0));
        assert!(accepts(Tolerance::Within(0.0), 0.0, -0.0));
        assert!(accepts(Tolerance::SameBits, f64::NAN, -f64::NAN));
        assert!(!accepts(Tolerance::SameBits, f64::NAN, 1.0));
    }
}
