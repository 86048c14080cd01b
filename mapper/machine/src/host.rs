//! The description of the computer that mmap runs on.

use std::fmt;

use toml::Value;

use crate::DescriptionError;
use crate::fields::{DESCRIPTION_FORMAT, bad_value, unknown_key};

/// The preset's name, and that of its family.
pub(crate) const NAME: &str = "host";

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
    pub(crate) fn to_toml(&self) -> String {
        let isa = self.isa.map_or("auto".into(), |isa| isa.to_string());
        format!("format = {DESCRIPTION_FORMAT}\nfamily = \"{NAME}\"\nisa = \"{isa}\"\n")
    }

    pub(crate) fn replace(&mut self, key: &str, value: &Value) -> Result<(), DescriptionError> {
        if key != "isa" {
            return Err(unknown_key(key, "the one field is isa"));
        }
        let isa = Isa::ALL.into_iter().find(|isa| value.as_str() == Some(&isa.to_string()));
        if isa.is_none() && value.as_str() != Some("auto") {
            return Err(bad_value(key, "auto, avx512, avx2 or portable", value));
        }
        self.isa = isa;
        Ok(())
    }
}
