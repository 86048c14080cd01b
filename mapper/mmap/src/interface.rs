//! What a program takes and gives.

use std::fmt;

use mlang::{Spread, Storage, StorageType};

use crate::{Array, Element, Error, Size};

/// The inputs, parameters, outputs and states, each in the order declared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    pub inputs: Vec<Port>,
    pub params: Vec<Port>,
    pub outputs: Vec<Port>,
    /// What is kept from one frame to the next.
    pub states: Vec<Port>,
}

impl Interface {
    pub(crate) fn of(program: &mlang::Program) -> Interface {
        let port = |name: &str, ty: &StorageType| {
            Port::new(name, Element::named(ty.storage.name()), &ty.shape, ty.spread == Spread::Image)
        };
        Interface {
            inputs: program.inputs.iter().map(|input| port(&input.name, &input.ty)).collect(),
            params: program.params.iter().map(|param| port(&param.name, &param.ty)).collect(),
            outputs: program.outputs.iter().map(|output| port(&output.name, &output.ty)).collect(),
            states: program.states.iter().map(|state| port(&state.name, &state.ty)).collect(),
        }
    }
}

/// An input, a parameter, an output or a state. It displays as it is declared: `rgb: image<[u8; 3]>`.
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

    /// The shape of this port's [`Array`] if, as an image, it has `size`.
    pub fn array_shape(&self, size: Size) -> Vec<usize> {
        let pixels = [size.height(), size.width()];
        [if self.is_image { &pixels[..] } else { &[] }, &self.shape].concat()
    }

    /// Evaluates `text`, an M constant, as a value of this parameter.
    pub fn parse_value(&self, text: &str) -> Result<Array, Error> {
        let (name, default) = (self.name.clone(), false.into());
        let param =
            mlang::program::Param { name, ty: self.declared_type(), default, span: Default::default() };
        let value = machine::ieee::strictly(|| mlang::evaluate_param(&param, text)).map_err(|mistake| {
            let remedy = mistake.remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
            Error::input(format!(
                "bad value `{text}` for the parameter `{self}`: {}{remedy}",
                mistake.message
            ))
        })?;
        Array::narrow(&value, self.element)
    }

    fn declared_type(&self) -> StorageType {
        StorageType {
            storage: Storage::from_name(&self.element.to_string()).expect("M has every element type"),
            shape: self.shape.clone(),
            spread: if self.is_image { Spread::Image } else { Spread::Scalar },
        }
    }

    pub(crate) fn check(&self, value: &Array, shape: &[usize]) -> Result<(), Error> {
        let element = value.element();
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
        write!(formatter, "{}: {}", self.name, self.declared_type())
    }
}
