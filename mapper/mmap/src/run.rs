//! What goes into a run, and what comes out.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::{Array, Error, Interface, Size, Statistics};

/// The inputs and parameters of a run, by name. A parameter that is left out has its default.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    values: BTreeMap<String, Array>,
    /// When the run is to give up.
    pub deadline: Option<Instant>,
}

impl Arguments {
    /// `value` must have the declared element type and shape.
    pub fn set(&mut self, name: impl Into<String>, value: Array) {
        self.values.insert(name.into(), value);
    }

    pub fn get(&self, name: &str) -> Option<&Array> {
        self.values.get(name)
    }

    pub(crate) fn check(&self, interface: &Interface, size: Size) -> Result<(), Error> {
        for (name, value) in &self.values {
            let port = interface.inputs.iter().chain(&interface.params).find(|port| &port.name == name);
            port.ok_or_else(|| Error::input(format!("there is no input or parameter `{name}`")))?
                .check(value, size)?;
        }
        match interface.inputs.iter().find(|input| self.get(&input.name).is_none()) {
            Some(missing) => Err(Error::input(format!("the input `{missing}` has no value"))),
            None => Ok(()),
        }
    }
}

/// The results of a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Run {
    /// One for each of [`Interface::outputs`], with its declared element type.
    pub outputs: Vec<Array>,
    /// What a simulated machine counted.
    pub statistics: Option<Statistics>,
    pub(crate) names: Vec<String>,
}

impl Run {
    /// The output that the program declares as `name`.
    pub fn output(&self, name: &str) -> Result<&Array, Error> {
        let found = self.names.iter().zip(&self.outputs).find(|(declared, _)| *declared == name);
        found.map(|(_, array)| array).ok_or_else(|| Error::input(format!("there is no output `{name}`")))
    }
}
