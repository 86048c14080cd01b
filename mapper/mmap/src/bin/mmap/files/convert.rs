//! A file's samples as the declared element type. An input's values stay as they are, or the file is refused.

use mmap_compiler::{Array, Data, Element, Number, Port};

use super::Fallible;
use super::samples::{Encoding, Samples};

pub fn input(samples: Samples, port: &Port, notes: &mut Vec<String>) -> Fallible<Array> {
    let element = port.element;
    if element == Element::U8 && samples.encoding == Encoding::BYTE {
        return Ok(Array::new(samples.shape, samples.bytes)?);
    }
    let array = converted(&samples, element)?;
    if samples.encoding.spells(element) {
        return Ok(array);
    }
    let mut rounded = 0;
    for (before, after) in changes(&samples, &array) {
        let is_whole = before.to_f64().fract() == 0.0;
        match element {
            Element::Bool if is_whole => {}
            Element::F32 if after.to_f64().is_finite() => rounded += 1,
            _ => return Err(refusal(before, samples.encoding, port).into()),
        }
    }
    if rounded > 0 {
        notes.push(format!("{rounded} of its values were rounded to the nearest f32"));
    }
    Ok(array)
}

fn refusal(value: Number, encoding: Encoding, port: &Port) -> String {
    // The greatest values of u64 are beyond i64.
    let element = if matches!(value, Number::Float(_)) { Element::F32 } else { encoding.element() };
    let remedy = match element == port.element {
        true => "scale its values down".into(),
        false => format!("declare `{}`", Port::new(&port.name, element, &port.shape, port.is_image)),
    };
    format!("it has the value {value}, which {} does not hold; {remedy}", port.element)
}

/// What an output should be. Values that its type does not hold are kept, so that they differ.
pub fn reference(samples: &Samples, element: Element) -> Fallible<Array> {
    match element {
        Element::F32 => converted(samples, element),
        Element::Bool if is_mask(samples) => converted(samples, element),
        _ => {
            for element in [element, Element::I64] {
                let array = converted(samples, element)?;
                if changes(samples, &array).next().is_none() {
                    return Ok(array);
                }
            }
            converted(samples, Element::F32)
        }
    }
}

/// Whether the samples have one value beside 0, which then stands for true.
fn is_mask(samples: &Samples) -> bool {
    let mut others = samples.numbers().filter(|number| number.to_f64() != 0.0);
    others.next().is_none_or(|first| first.to_f64().fract() == 0.0 && others.all(|other| other == first))
}

/// Scales a picture of 16 bits, whose white is `maximum`, to 8.
pub fn to_bytes(samples: &Samples, maximum: u16) -> Samples {
    let maximum = i64::from(maximum);
    let bytes =
        samples.numbers().map(|number| ((255 * number.to_i64() + maximum / 2) / maximum) as u8).collect();
    Samples { shape: samples.shape.clone(), encoding: Encoding::BYTE, bytes }
}

fn converted(samples: &Samples, element: Element) -> Fallible<Array> {
    Ok(Array::new(samples.shape.as_slice(), Data::convert(element, samples.numbers()))?)
}

/// Each value that the conversion changed, before and after.
fn changes<'a>(samples: &'a Samples, array: &'a Array) -> impl Iterator<Item = (Number, Number)> + 'a {
    samples.numbers().zip(array.numbers()).filter(|&(before, after)| before.distance(after) != 0.0)
}
