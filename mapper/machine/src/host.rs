//! The description of the computer that mmap runs on.

use std::fmt;

use toml::Value;

use crate::description::{bad_value, fields_of, split_assignment};
use crate::{DESCRIPTION_FORMAT, DescriptionError};

/// The preset's name, and that of its family.
pub const HOST: &str = "host";

/// The instructions that a program runs with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Avx512,
    Avx2,
    /// Precompiled routines, on any processor.
    Portable,
}

impl Isa {
    /// The fastest comes first.
    pub const ALL: [Isa; 3] = [Isa::Avx512, Isa::Avx2, Isa::Portable];
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["avx512", "avx2", "portable"][*self as usize])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostMachine {
    /// `None` stands for `auto`: the fastest that the processor has.
    pub isa: Option<Isa>,
}

impl HostMachine {
    /// Reads a description file, or gives `None` for one of another family.
    pub fn from_toml(text: &str) -> Result<Option<HostMachine>, DescriptionError> {
        let (family, fields) = fields_of(text)?;
        let mut machine = HostMachine::default();
        if family.as_str() != Some(HOST) {
            return Ok(None);
        }
        fields.iter().try_for_each(|(key, value)| machine.replace(key, value))?;
        Ok(Some(machine))
    }

    pub fn to_toml(&self) -> String {
        let isa = self.isa.map_or("auto".into(), |isa| isa.to_string());
        format!("format = {DESCRIPTION_FORMAT}\nfamily = \"{HOST}\"\nisa = \"{isa}\"\n")
    }

    /// Applies one `KEY=VALUE` override.
    pub fn set(&mut self, assignment: &str) -> Result<(), DescriptionError> {
        let (key, value) = split_assignment(assignment)?;
        self.replace(key, &value.trim_matches('"').into())
    }

    fn replace(&mut self, key: &str, value: &Value) -> Result<(), DescriptionError> {
        if key != "isa" {
            return Err(DescriptionError::UnknownField {
                key: key.into(),
                advice: "; the one field is isa".into(),
            });
        }
        let isa = Isa::ALL.into_iter().find(|isa| value.as_str() == Some(&isa.to_string()));
        if isa.is_none() && value.as_str() != Some("auto") {
            return Err(bad_value(key, "auto, avx512, avx2 or portable", value));
        }
        self.isa = isa;
        Ok(())
    }
}
