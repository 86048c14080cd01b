//! What a program takes and gives.

use std::fmt;

use crate::{Array, Element, Error, Size, interpreter};

/// The inputs, parameters and outputs, each in the order declared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    pub inputs: Vec<Port>,
    pub params: Vec<Port>,
    pub outputs: Vec<Port>,
}

/// An input, a parameter or an output. It displays as it is declared: `rgb: image<[u8; 3]>`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    pub name: String,
    pub element: Element,
    /// Array lengths (of one pixel, in an image), outermost first. Empty for one element.
    pub shape: Vec<usize>,
    pub is_image: bool,
}

impl Port {
    pub fn new(name: impl Into<String>, element: Element, shape: &[usize], is_image: bool) -> Port {
        Port { name: name.into(), element, shape: shape.to_vec(), is_image }
    }

    /// The shape of this port's [`Array`] when images have `size`.
    pub fn array_shape(&self, size: Size) -> Vec<usize> {
        let pixels = [size.height(), size.width()];
        [if self.is_image { &pixels[..] } else { &[] }, &self.shape].concat()
    }

    /// Evaluates `text`, an M constant, as a value of this parameter.
    pub fn parse_value(&self, text: &str) -> Result<Array, Error> {
        machine::ieee::strictly(|| interpreter::evaluate_constant(self, text))
    }

    pub(crate) fn check(&self, value: &Array, size: Size) -> Result<(), Error> {
        let (element, shape) = (value.element(), self.array_shape(size));
        if element == self.element && value.shape() == shape {
            return Ok(());
        }
        let (wanted, found) = (self.element, value.shape());
        Err(Error::input(format!(
            "`{self}` needs {wanted} in the shape {shape:?}, not {element} in {found:?}"
        )))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.name, interpreter::declared_type(self))
    }
}
