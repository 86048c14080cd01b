//! The directives that open a listing: what it runs on, and where its data lies.

use std::fmt;

use super::{Storage, Type};
use crate::Machine;

/// The newest version of the assembly format.
pub const ASSEMBLY_FORMAT: i64 = 1;

/// A listing's header. It prints as the directives that parse back to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub machine: Machine,
    pub width: u32,
    pub height: u32,
    /// Bytes used in each PE.
    pub memory: u32,
    /// Bytes used in the controller.
    pub controller_memory: u32,
    /// Inputs, parameters and outputs, in the order declared.
    pub ports: Vec<Port>,
    pub data: Vec<Data>,
}

/// An input, parameter or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub role: Role,
    pub name: String,
    pub ty: Type,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    /// `default` holds the value's bytes, as they lie in memory.
    Param { default: Vec<u8> },
    Output,
}

/// A memory, and a byte address in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Pe(u32),
    Controller(u32),
}

/// Values that start in controller memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    pub address: u32,
    /// How the bytes are written in the listing.
    pub storage: Storage,
    pub bytes: Vec<u8>,
}

impl Header {
    pub fn inputs(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.role == Role::Input)
    }

    pub fn params(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| matches!(port.role, Role::Param { .. }))
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.role == Role::Output)
    }
}

impl Place {
    pub fn address(self) -> u32 {
        let (Place::Pe(address) | Place::Controller(address)) = self;
        address
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (preset, overrides) = self.machine.as_preset_and_overrides();
        writeln!(f, ".format {ASSEMBLY_FORMAT}\n.machine {preset}")?;
        overrides.iter().try_for_each(|assignment| writeln!(f, ".set {assignment}"))?;
        writeln!(f, ".size {}x{}", self.width, self.height)?;
        writeln!(f, ".memory {}\n.controller_memory {}", self.memory, self.controller_memory)?;
        self.ports.iter().try_for_each(|port| writeln!(f, "{port}"))?;
        self.data.iter().try_for_each(|data| write!(f, "{data}"))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Port { role, name, ty, place } = self;
        match role {
            Role::Input => write!(f, ".input {name}: {ty} at {place}"),
            Role::Output => write!(f, ".output {name}: {ty} at {place}"),
            Role::Param { default } => {
                write!(f, ".param {name}: {ty} at {place} = {}", literals(ty.storage, default))
            }
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Place::Pe(address) => write!(f, "pe {address}"),
            Place::Controller(address) => write!(f, "controller {address}"),
        }
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line_bytes = 16 * self.storage.bytes();
        for (line, bytes) in self.bytes.chunks(line_bytes).enumerate() {
            let address = self.address as usize + line * line_bytes;
            writeln!(f, ".data {address}, {}, {}", self.storage.name(), literals(self.storage, bytes))?;
        }
        Ok(())
    }
}

fn literals(storage: Storage, bytes: &[u8]) -> String {
    bytes.chunks(storage.bytes()).map(|element| storage.literal(element)).collect::<Vec<_>>().join(", ")
}
