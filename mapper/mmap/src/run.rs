//! What goes into a run, and what comes out.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::{Array, Cancellation, Error, Interface, Port, Sizes, Statistics};

/// The inputs and parameters of a run, by name. A parameter that is left out has its default.
///
/// After the first frame they also hold each state, under its name.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    values: BTreeMap<String, Array>,
    /// When the run is to give up.
    pub deadline: Option<Instant>,
    pub cancellation: Option<Cancellation>,
}

impl Arguments {
    /// `value` must have the declared element type and shape.
    pub fn set(&mut self, name: impl Into<String>, value: Array) {
        self.values.insert(name.into(), value);
    }

    pub fn get(&self, name: &str) -> Option<&Array> {
        self.values.get(name)
    }

    /// Takes a value out, so that its memory can go before the next one is read.
    pub fn remove(&mut self, name: &str) -> Option<Array> {
        self.values.remove(name)
    }

    /// Takes the states that `run` has left, so that the next run is the next frame. `run` gets the old ones, whose
    /// memory [`run_into`](crate::Executable::run_into) uses again.
    pub fn carry_states(&mut self, run: &mut Run) {
        let names = run.names.iter().skip(run.outputs.len());
        let states = names.zip(std::mem::take(&mut run.states));
        run.states = states.filter_map(|(name, state)| self.values.insert(name.clone(), state)).collect();
    }

    pub(crate) fn check(&self, interface: &Interface, sizes: &Sizes) -> Result<(), Error> {
        for (name, value) in &self.values {
            let port = readable_port(interface, name)?;
            port.check(value, &sizes.array_shape(port))?;
        }
        check_complete(interface, |name| self.get(name).is_some())
    }
}

/// The input, parameter or state called `name`.
pub fn readable_port<'a>(interface: &'a Interface, name: &str) -> Result<&'a Port, Error> {
    let mut ports = interface.inputs.iter().chain(&interface.params).chain(&interface.states);
    let port = ports.find(|port| port.name == name);
    port.ok_or_else(|| Error::input(format!("there is no input or parameter `{name}`")))
}

/// A run needs every input, and either all the states or none.
pub fn check_complete(interface: &Interface, is_given: impl Fn(&str) -> bool) -> Result<(), Error> {
    let state = |given: bool| interface.states.iter().find(|port| is_given(&port.name) == given);
    if let Some((given, missing)) = state(true).zip(state(false)) {
        return Err(Error::input(format!("the state `{given}` has a value, so `{missing}` needs one too")));
    }
    match interface.inputs.iter().find(|input| !is_given(&input.name)) {
        Some(missing) => Err(Error::input(format!("the input `{missing}` has no value"))),
        None => Ok(()),
    }
}

/// The results of a run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Run {
    /// One for each of [`Interface::outputs`], with its declared element type.
    pub outputs: Vec<Array>,
    /// One for each of [`Interface::states`], as the frame has left it.
    pub states: Vec<Array>,
    /// What a simulated machine counted.
    pub statistics: Option<Statistics>,
    /// Of the outputs, and then of the states.
    pub(crate) names: Vec<String>,
}

impl Run {
    /// The output that the program declares as `name`.
    pub fn output(&self, name: &str) -> Result<&Array, Error> {
        let found = self.names.iter().zip(&self.outputs).find(|(declared, _)| *declared == name);
        found.map(|(_, array)| array).ok_or_else(|| Error::input(format!("there is no output `{name}`")))
    }
}
