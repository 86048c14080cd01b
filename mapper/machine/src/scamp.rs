//! The description of a SCAMP-5 vision chip.

use std::ops::RangeInclusive;

use toml::Value;

use crate::description::{bad_value, fields_of, split_assignment};
use crate::{DESCRIPTION_FORMAT, DescriptionError};

/// The preset's name.
pub const SCAMP5: &str = "scamp5";
/// The PEs along each side of the array.
pub const SIDE: usize = 256;

const FAMILY: &str = "scamp";
/// A halving needs three registers, and their names are letters.
const REGISTERS: RangeInclusive<i64> = 3..=26;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScampMachine {
    /// The analogue registers that a kernel may use, from `A` on.
    pub registers: usize,
}

impl Default for ScampMachine {
    fn default() -> ScampMachine {
        ScampMachine { registers: 6 }
    }
}

impl ScampMachine {
    /// Reads a description file, or gives `None` for one of another family.
    pub fn from_toml(text: &str) -> Result<Option<ScampMachine>, DescriptionError> {
        let (family, fields) = fields_of(text)?;
        let replace = |machine: ScampMachine, (key, value): &(String, Value)| machine.with(key, value);
        (family.as_str() == Some(FAMILY))
            .then(|| fields.iter().try_fold(Self::default(), replace))
            .transpose()
    }

    pub fn to_toml(&self) -> String {
        format!("format = {DESCRIPTION_FORMAT}\nfamily = \"{FAMILY}\"\nregisters = {}\n", self.registers)
    }

    /// Applies one `KEY=VALUE` override.
    pub fn set(&mut self, assignment: &str) -> Result<(), DescriptionError> {
        let (key, value) = split_assignment(assignment)?;
        *self = self.clone().with(key, &value.parse().unwrap_or_else(|_| Value::from(value)))?;
        Ok(())
    }

    fn with(mut self, key: &str, value: &Value) -> Result<ScampMachine, DescriptionError> {
        if key != "registers" {
            let advice = "; the one field is registers".into();
            return Err(DescriptionError::UnknownField { key: key.into(), advice });
        }
        let expected = format!("a whole number from {} to {}", REGISTERS.start(), REGISTERS.end());
        let count = value.as_integer().filter(|count| REGISTERS.contains(count));
        self.registers = count.ok_or_else(|| bad_value(key, expected, value))? as usize;
        Ok(self)
    }
}
