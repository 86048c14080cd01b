//! The description of a SCAMP-5 vision chip.

use std::ops::RangeInclusive;

use toml::Value;

use crate::DescriptionError;
use crate::fields::{DESCRIPTION_FORMAT, bad_value, unknown_key};

/// The preset's name.
pub(crate) const NAME: &str = "scamp5";
/// The PEs along each side of the array.
pub const SIDE: usize = 256;

pub(crate) const FAMILY: &str = "scamp";
/// A halving needs three registers, and their names are letters.
const REGISTERS: RangeInclusive<i64> = 3..=26;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScampMachine {
    /// The analogue registers that a kernel may use, from `A` on.
    pub registers: usize,
    /// Whether a register's range is that of the input and the outputs, and no more.
    pub saturates: bool,
}

impl Default for ScampMachine {
    fn default() -> ScampMachine {
        ScampMachine { registers: 6, saturates: true }
    }
}

impl ScampMachine {
    pub(crate) fn to_toml(&self) -> String {
        let ScampMachine { registers, saturates } = self;
        format!(
            "format = {DESCRIPTION_FORMAT}\nfamily = \"{FAMILY}\"\nregisters = {registers}\nsaturates = {saturates}\n"
        )
    }

    pub(crate) fn replace(&mut self, key: &str, value: &Value) -> Result<(), DescriptionError> {
        match key {
            "registers" => {
                let expected = format!("a whole number from {} to {}", REGISTERS.start(), REGISTERS.end());
                let count = value.as_integer().filter(|count| REGISTERS.contains(count));
                self.registers = count.ok_or_else(|| bad_value(key, expected, value))? as usize;
            }
            "saturates" => {
                self.saturates = value.as_bool().ok_or_else(|| bad_value(key, "true or false", value))?
            }
            _ => return Err(unknown_key(key, "the fields are registers and saturates")),
        }
        Ok(())
    }
}
