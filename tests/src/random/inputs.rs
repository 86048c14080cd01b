//! Random contents for a program's inputs.

use mmap_compiler::{Array, Data, Element, Error, Number, Port, Size};

use super::dice::Dice;

const F32_CORNERS: [f32; 10] =
    [0.0, -0.0, 0.5, -1.5, 1e-42, 2_147_483_648.0, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// An input whose name starts so has a size of its own.
pub const OWN_SIZE: &str = "own";

pub fn own_size(seed: u64, port: &Port) -> Option<Size> {
    let mut dice = Dice::new(seed, &format!("size of {}", port.name));
    let (width, height) = (dice.pick(&[1, 2, 5, 13, 16, 37, 64, 70]), dice.pick(&[1, 2, 3, 8, 9, 21]));
    port.name.starts_with(OWN_SIZE).then(|| Size::new(width, height).expect("the size is small"))
}

/// The contents depend only on the seed, the port and the size, so they survive cuts to the program.
pub fn contents(seed: u64, port: &Port, size: Size) -> Result<Array, Error> {
    let mut dice = Dice::new(seed, &port.name);
    let (shape, per_pixel) = (port.array_shape(size), port.shape.iter().product::<usize>());
    let (corners, repeats) = (dice.pick(&[0, 0, 3, 30]), dice.pick(&[0, 0, 50, 90]));
    let mut numbers: Vec<Number> = Vec::new();
    for position in 0..shape.iter().product() {
        // Copying the pixel to the left or above makes regions, and runs of equal values.
        let distance = per_pixel * dice.pick(&[1, size.width()]);
        let is_corner = dice.percent(corners);
        numbers.push(match usize::checked_sub(position, distance) {
            Some(earlier) if dice.percent(repeats) => numbers[earlier],
            _ => number(&mut dice, port.element, is_corner),
        });
    }
    Array::new(shape, Data::convert(port.element, numbers))
}

/// The conversion to `element` saturates, which turns the extremes of `i64` into its own.
fn number(dice: &mut Dice, element: Element, is_corner: bool) -> Number {
    let bits = dice.bits();
    Number::Integer(match element {
        Element::Bool => return Number::Bool(bits < 0),
        Element::F32 if is_corner => return Number::Float(dice.pick(&F32_CORNERS).into()),
        Element::F32 => return Number::Float(((bits >> 40) as f32 / 65_536.0).into()),
        _ if is_corner => dice.pick(&[i64::MIN, -1, 0, 1, i64::MAX]),
        Element::U8 => (bits as u8).into(),
        Element::I8 => (bits as i8).into(),
        Element::U16 => (bits as u16).into(),
        Element::I16 => (bits as i16).into(),
        Element::U32 => (bits as u32 >> dice.pick(&[0, 0, 20])).into(),
        Element::I32 => (bits as i32 >> dice.pick(&[0, 0, 20])).into(),
        _ => bits >> dice.pick(&[0, 20, 31, 52]),
    })
}
