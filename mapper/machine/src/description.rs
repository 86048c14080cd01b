//! Machine descriptions of every family: presets, TOML files and overrides of single fields.

use toml::Value;

use crate::fields::{DescriptionError, bad_value, fields_of, split_assignment};
use crate::{HostMachine, Machine, ScampMachine, host, scamp};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Description {
    Simulated(Machine),
    Host(HostMachine),
    Scamp(ScampMachine),
}

impl Description {
    pub fn preset(name: &str) -> Result<Description, DescriptionError> {
        match name {
            host::NAME => Ok(Description::Host(HostMachine::default())),
            scamp::NAME => Ok(Description::Scamp(ScampMachine::default())),
            _ => Machine::preset(name).map(Description::Simulated),
        }
    }

    /// Reads a file. Fields that it leaves out keep the values of the family's preset.
    pub fn from_toml(text: &str) -> Result<Description, DescriptionError> {
        let (family, fields) = fields_of(text)?;
        let mut description = Description::preset(match family.as_str() {
            Some("mesh") => "mesh64",
            Some("dsp") => "ddmp",
            Some("gpu") => "gpu",
            Some(host::NAME) => host::NAME,
            Some(scamp::FAMILY) => scamp::NAME,
            _ => {
                return Err(bad_value(
                    "family",
                    "\"mesh\", \"dsp\", \"gpu\", \"host\" or \"scamp\"",
                    &family,
                ));
            }
        })?;
        if let Description::Simulated(machine) = &mut description {
            machine.replace("name", "custom".into())?;
        }
        fields.into_iter().try_for_each(|(key, value)| description.replace(&key, value))?;
        Ok(description)
    }

    pub fn to_toml(&self) -> String {
        match self {
            Description::Simulated(machine) => machine.to_toml(),
            Description::Host(machine) => machine.to_toml(),
            Description::Scamp(machine) => machine.to_toml(),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Description::Simulated(machine) => machine.name(),
            Description::Host(_) => host::NAME,
            Description::Scamp(_) => scamp::NAME,
        }
    }

    /// Applies one `KEY=VALUE` override.
    pub fn set(&mut self, assignment: &str) -> Result<(), DescriptionError> {
        let (key, value) = split_assignment(assignment)?;
        self.replace(key, value)
    }

    fn replace(&mut self, key: &str, value: Value) -> Result<(), DescriptionError> {
        match self {
            Description::Simulated(machine) => machine.replace(key, value),
            Description::Host(machine) => machine.replace(key, &value),
            Description::Scamp(machine) => machine.replace(key, &value),
        }
    }
}
