//! The description of a machine that has a simulator.
//!
//! Every description is a preset with some fields replaced, so one check serves files, `--set` and listings.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::fields::{DESCRIPTION_FORMAT, bad_value, flatten, split_assignment, value_of};
use crate::{DescriptionError, DspMachine, GpuMachine, MeshMachine, dsp, gpu, mesh, suggestion};

const MESH64: &str = include_str!("../presets/mesh64.toml");
const DDMP: &str = include_str!("../presets/ddmp.toml");
const GPU: &str = include_str!("../presets/gpu.toml");

/// A machine that runs listings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "family", rename_all = "lowercase")]
pub enum Machine {
    Mesh(MeshMachine),
    Dsp(DspMachine),
    Gpu(GpuMachine),
}

impl Machine {
    /// The machine called `ddmp`, `gpu`, `meshN` or `meshWxH`.
    pub fn preset(name: &str) -> Result<Machine, DescriptionError> {
        if let Some((_, text)) = [("ddmp", DDMP), ("gpu", GPU)].into_iter().find(|preset| preset.0 == name) {
            return Ok(toml::from_str(text).expect("the embedded preset is valid"));
        }
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (columns, rows) = name
            .strip_prefix("mesh")
            .map(|size| size.split_once('x').unwrap_or((size, size)))
            .filter(|(columns, rows)| is_number(columns) && is_number(rows))
            .ok_or_else(|| DescriptionError::UnknownPreset(name.into()))?;
        let mut machine: Machine = toml::from_str(MESH64).expect("the embedded preset is valid");
        machine.replace("columns", value_of(columns))?;
        machine.replace("rows", value_of(rows))?;
        machine.replace("name", name.into())?;
        Ok(machine)
    }

    /// The whole description, as a file.
    pub fn to_toml(&self) -> String {
        let fields = toml::to_string(self).expect("a description is plain data");
        format!("format = {DESCRIPTION_FORMAT}\n{fields}")
    }

    pub fn name(&self) -> &str {
        let (Machine::Mesh(MeshMachine { name, .. })
        | Machine::Dsp(DspMachine { name, .. })
        | Machine::Gpu(GpuMachine { name, .. })) = self;
        name
    }

    pub fn instruction_words(&self) -> u32 {
        match self {
            Machine::Mesh(mesh) => mesh.instruction_words,
            Machine::Dsp(dsp) => dsp.instruction_words,
            Machine::Gpu(gpu) => gpu.instruction_words,
        }
    }

    /// Applies one `KEY=VALUE` override.
    pub fn set(&mut self, assignment: &str) -> Result<(), DescriptionError> {
        let (key, value) = split_assignment(assignment)?;
        self.replace(key, value)
    }

    /// A preset's name, and the `KEY=VALUE` overrides that turn it into this machine.
    pub fn as_preset_and_overrides(&self) -> (String, Vec<String>) {
        let preset = match (self, Machine::preset(self.name())) {
            (Machine::Mesh(_), Ok(namesake @ Machine::Mesh(_))) => Ok(namesake),
            (Machine::Mesh(_), _) => Machine::preset("mesh64"),
            (Machine::Dsp(_), _) => Machine::preset("ddmp"),
            (Machine::Gpu(_), _) => Machine::preset("gpu"),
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
            Machine::Gpu(_) => &['r', 'c', 'v', 't', 'o', 's'],
        }
    }

    fn table(&self) -> Table {
        Table::try_from(self).expect("a description is plain data")
    }

    pub(crate) fn replace(&mut self, key: &str, value: Value) -> Result<(), DescriptionError> {
        let mut table = self.table();
        let field = match key.split_once('.') {
            Some((group, name)) => table.get_mut(group).and_then(|group| group.get_mut(name)),
            None => table.get_mut(key).filter(|field| !field.is_table()),
        };
        let field = field.ok_or_else(|| self.unknown_field(key))?;
        let allowed = match self {
            Machine::Mesh(_) => mesh::allowed_values(key),
            Machine::Dsp(_) => dsp::allowed_values(key),
            Machine::Gpu(_) => gpu::allowed_values(key),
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
