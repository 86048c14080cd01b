//! Machine descriptions: presets, TOML files and overrides of single fields.
//!
//! Every description is a preset with some fields replaced, so one check serves files, `--set` and listings.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::{DspMachine, MeshMachine, dsp, mesh, suggestion};

/// The newest version of the description format.
pub const DESCRIPTION_FORMAT: i64 = 1;

const MESH64: &str = include_str!("../presets/mesh64.toml");
const DDMP: &str = include_str!("../presets/ddmp.toml");

/// A machine of any family.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "family", rename_all = "lowercase")]
pub enum Machine {
    Mesh(MeshMachine),
    Dsp(DspMachine),
}

/// Why a description, a preset's name or an override was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DescriptionError {
    #[error("unknown machine `{0}`; the presets are ddmp, meshN and meshWxH, such as mesh64 or mesh32x17")]
    UnknownPreset(String),
    #[error("{0}")]
    Syntax(String),
    #[error("the description has no `{key}`; add the line `{key} = {example}`")]
    Missing { key: &'static str, example: &'static str },
    #[error("the description has format {0}, but this mmap reads up to format {DESCRIPTION_FORMAT}")]
    NewerFormat(i64),
    #[error("unknown field `{key}`{advice}")]
    UnknownField { key: String, advice: String },
    #[error("`{key}` must be {expected}, not {found}")]
    BadValue { key: String, expected: String, found: String },
    #[error("`{0}` is not of the form KEY=VALUE")]
    NotAnAssignment(String),
}

impl Machine {
    /// The presets to show in a list of targets.
    pub const PRESETS: &[&str] = &["mesh64", "ddmp"];

    /// The machine called `ddmp`, `meshN` or `meshWxH`.
    pub fn preset(name: &str) -> Result<Machine, DescriptionError> {
        if name == "ddmp" {
            return Ok(toml::from_str(DDMP).expect("the embedded preset is valid"));
        }
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (columns, rows) = name
            .strip_prefix("mesh")
            .map(|size| size.split_once('x').unwrap_or((size, size)))
            .filter(|(columns, rows)| is_number(columns) && is_number(rows))
            .ok_or_else(|| DescriptionError::UnknownPreset(name.into()))?;
        let mut machine: Machine = toml::from_str(MESH64).expect("the embedded preset is valid");
        machine.set_field("columns", columns)?;
        machine.set_field("rows", rows)?;
        machine.set_field("name", name)?;
        Ok(machine)
    }

    /// Reads a description file. Fields that it leaves out keep the values of the family's preset.
    pub fn from_toml(text: &str) -> Result<Machine, DescriptionError> {
        let (family, fields) = fields_of(text)?;
        let mut machine = match family.as_str() {
            Some("mesh") => Machine::preset("mesh64")?,
            Some("dsp") => Machine::preset("ddmp")?,
            _ => return Err(bad_value("family", "\"mesh\", \"dsp\", \"host\" or \"scamp\"", &family)),
        };
        machine.set_field("name", "custom")?;
        for (key, value) in fields {
            machine.replace(&key, value)?;
        }
        Ok(machine)
    }

    /// The whole description, as [`Machine::from_toml`] reads it.
    pub fn to_toml(&self) -> String {
        let fields = toml::to_string(self).expect("a description is plain data");
        format!("format = {DESCRIPTION_FORMAT}\n{fields}")
    }

    pub fn name(&self) -> &str {
        let (Machine::Mesh(MeshMachine { name, .. }) | Machine::Dsp(DspMachine { name, .. })) = self;
        name
    }

    pub fn instruction_words(&self) -> u32 {
        match self {
            Machine::Mesh(mesh) => mesh.instruction_words,
            Machine::Dsp(dsp) => dsp.instruction_words,
        }
    }

    /// Applies one `KEY=VALUE` override.
    pub fn set(&mut self, assignment: &str) -> Result<(), DescriptionError> {
        let (key, value) = split_assignment(assignment)?;
        self.set_field(key, value)
    }

    /// Overrides the field with a dotted `key`. The value is TOML, except that text needs no quotes.
    pub fn set_field(&mut self, key: &str, value: &str) -> Result<(), DescriptionError> {
        self.replace(key, value.parse().unwrap_or_else(|_| Value::String(value.into())))
    }

    /// A preset's name, and the `KEY=VALUE` overrides that turn it into this machine.
    pub fn as_preset_and_overrides(&self) -> (String, Vec<String>) {
        let preset = match (self, Machine::preset(self.name())) {
            (Machine::Mesh(_), Ok(namesake @ Machine::Mesh(_))) => Ok(namesake),
            (Machine::Mesh(_), _) => Machine::preset("mesh64"),
            (Machine::Dsp(_), _) => Machine::preset("ddmp"),
        };
        let preset = preset.expect("the embedded preset is valid");
        let overrides = std::iter::zip(flatten(self.table()), flatten(preset.table()))
            .filter(|(ours, theirs)| ours != theirs)
            .map(|((key, value), _)| format!("{key}={value}"));
        (preset.name().into(), overrides.collect())
    }

    /// The letters that start the names of registers.
    pub(crate) fn register_files(&self) -> &'static [char] {
        match self {
            Machine::Mesh(_) => &['r', 'p', 's'],
            Machine::Dsp(_) => &['v', 'm', 's', 'a', 'x'],
        }
    }

    fn table(&self) -> Table {
        Table::try_from(self).expect("a description is plain data")
    }

    fn replace(&mut self, key: &str, value: Value) -> Result<(), DescriptionError> {
        let mut table = self.table();
        let field = match key.split_once('.') {
            Some((group, name)) => table.get_mut(group).and_then(|group| group.get_mut(name)),
            None => table.get_mut(key).filter(|field| !field.is_table()),
        };
        let field = field.ok_or_else(|| self.unknown_field(key))?;
        let allowed = match self {
            Machine::Mesh(_) => mesh::allowed_values(key),
            Machine::Dsp(_) => dsp::allowed_values(key),
        };
        check_value(key, field, &value, allowed)?;
        *field = value;
        *self = table.try_into().expect("the new value has the field's type");
        Ok(())
    }

    fn unknown_field(&self, key: &str) -> DescriptionError {
        let fields = flatten(self.table());
        let keys = || fields.iter().map(|(key, _)| key.as_str());
        let in_a_group = keys().find(|known| known.split_once('.').is_some_and(|(_, name)| name == key));
        let mut advice = suggestion(in_a_group.unwrap_or(key), keys());
        if advice.is_empty() {
            advice = format!("; the fields are {}", keys().collect::<Vec<_>>().join(", "));
        }
        DescriptionError::UnknownField { key: key.into(), advice }
    }
}

/// The family that a description file names, and its other fields.
pub(crate) fn fields_of(text: &str) -> Result<(Value, Vec<(String, Value)>), DescriptionError> {
    let mut table: Table = text.parse().map_err(|error| DescriptionError::Syntax(format!("{error}")))?;
    match table.remove("format") {
        Some(Value::Integer(DESCRIPTION_FORMAT)) => {}
        Some(Value::Integer(newer)) if newer > DESCRIPTION_FORMAT => {
            return Err(DescriptionError::NewerFormat(newer));
        }
        Some(other) => return Err(bad_value("format", DESCRIPTION_FORMAT, &other)),
        None => return Err(DescriptionError::Missing { key: "format", example: "1" }),
    }
    let family =
        table.remove("family").ok_or(DescriptionError::Missing { key: "family", example: "\"mesh\"" })?;
    Ok((family, flatten(table)))
}

pub(crate) fn split_assignment(assignment: &str) -> Result<(&str, &str), DescriptionError> {
    let (key, value) =
        assignment.split_once('=').ok_or_else(|| DescriptionError::NotAnAssignment(assignment.into()))?;
    Ok((key.trim(), value.trim()))
}

fn check_value(
    key: &str,
    old: &Value,
    new: &Value,
    allowed: RangeInclusive<i64>,
) -> Result<(), DescriptionError> {
    let (low, high) = (allowed.start(), allowed.end());
    let is_plain =
        |text: &str| !text.is_empty() && !text.contains(|c: char| c.is_control() || "\"\\".contains(c));
    let expected = match key {
        _ if old == new => return Ok(()),
        "family" => old.to_string(),
        "name" if new.as_str().is_some_and(is_plain) => return Ok(()),
        "name" => "one line of text without quotes or backslashes in it".into(),
        _ if new.as_integer().is_some_and(|number| allowed.contains(&number)) => return Ok(()),
        _ if low == high => low.to_string(),
        _ => format!("a whole number from {low} to {high}"),
    };
    Err(bad_value(key, expected, new))
}

pub(crate) fn bad_value(key: &str, expected: impl ToString, found: &Value) -> DescriptionError {
    DescriptionError::BadValue { key: key.into(), expected: expected.to_string(), found: found.to_string() }
}

/// The fields of a description, under dotted keys.
fn flatten(table: Table) -> Vec<(String, Value)> {
    let mut fields = Vec::new();
    for (key, value) in table {
        match value {
            Value::Table(group) => {
                fields.extend(group.into_iter().map(|(name, value)| (format!("{key}.{name}"), value)));
            }
            value => fields.push((key, value)),
        }
    }
    fields
}
