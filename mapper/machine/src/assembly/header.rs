//! The directives that open a listing: what it runs on, and where its data lies.

use std::fmt;

use super::{Storage, Type};
use crate::Machine;

/// The newest version of the assembly format.
pub(super) const ASSEMBLY_FORMAT: i64 = 2;

/// A listing's header. It prints as the directives that parse back to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub machine: Machine,
    /// `WIDTH` and `HEIGHT`, and the size of each image that names no other.
    pub width: u32,
    pub height: u32,
    /// Bytes used in each PE, or of a DSP's vector memory.
    pub memory: u32,
    /// Bytes used in the controller, or of a DSP's scalar memory.
    pub controller_memory: u32,
    /// Bytes used of the external memory of a DSP or a GPU.
    pub external_memory: u64,
    /// In the order declared.
    pub ports: Vec<Port>,
    pub data: Vec<Data>,
}

/// An input, parameter, output or state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub role: Role,
    pub name: String,
    pub ty: Type,
    /// The width and the height. Both are 1, unless it is an image.
    pub size: [u32; 2],
    pub place: Location,
    /// If an image's channels lie apart, the addresses of those after the first.
    pub planes: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    /// `default` holds the value's bytes, as they lie in memory.
    Param {
        default: Vec<u8>,
    },
    Output,
    /// Holds zeros when the first frame starts, and afterwards what the frame before left there.
    State,
    /// A bool that says whether this frame is the first.
    FirstFrame,
}

impl Role {
    /// Whether the port has a value when a run starts, and whether it has one when the run ends.
    fn is_live(&self) -> [bool; 2] {
        [*self != Role::Output, matches!(self, Role::Output | Role::State)]
    }
}

impl Port {
    /// The bytes of its whole value.
    pub fn bytes(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1]) * self.ty.bytes() as u64
    }

    /// A port for each of its channels if they lie apart, and otherwise itself.
    pub fn parts(&self) -> impl Iterator<Item = Port> {
        let shape = if self.planes.is_empty() { self.ty.shape.clone() } else { Vec::new() };
        let ty = Type { shape, ..self.ty.clone() };
        let addresses = [self.place.address()].into_iter().chain(self.planes.iter().copied());
        addresses.map(move |address| {
            let place = match self.place {
                Location::Pe(_) => Location::Pe(address),
                Location::Controller(_) => Location::Controller(address),
                Location::External(_) => Location::External(address),
            };
            Port {
                role: self.role.clone(),
                name: self.name.clone(),
                ty: ty.clone(),
                size: self.size,
                place,
                planes: Vec::new(),
            }
        })
    }
}

/// A memory, and a byte address in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Pe(u32),
    Controller(u32),
    External(u32),
}

/// Values that start in controller memory, or in a DSP's external memory.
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

    pub fn states(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.role == Role::State)
    }
}

/// A port or piece of data that does not lie where it can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct LayoutError {
    /// Counts the ports, and then the data.
    pub item: usize,
    pub message: String,
}

/// The bytes that a port or piece of data takes up.
struct Extent {
    name: String,
    place: Location,
    end: u64,
    /// At the start of a run, and at its end.
    is_live: [bool; 2],
}

impl Header {
    /// The bytes that a port takes up in the memory where it lies.
    pub fn stored_bytes(&self, port: &Port) -> u64 {
        let Machine::Mesh(mesh) = &self.machine else { return port.bytes() };
        let (width, height) = mesh.block_size(port.size[0], port.size[1]);
        u64::from(width) * u64::from(height) * port.ty.bytes() as u64
    }

    /// Checks that everything lies in the right memory, within the declared size, and clear of the rest.
    pub(super) fn check_layout(&self) -> Result<(), LayoutError> {
        for (item, Port { name, ty, place, .. }) in self.ports.iter().enumerate() {
            let rule = match (&self.machine, place, ty.image) {
                (Machine::Mesh(_), Location::Pe(_), true)
                | (Machine::Mesh(_), Location::Controller(_), false)
                | (Machine::Dsp(_) | Machine::Gpu(_), Location::External(_), _) => continue,
                (Machine::Mesh(_), ..) => "images lie `at pe`, and everything else `at controller`",
                (Machine::Dsp(_), ..) => "on a DSP everything lies `at external`",
                (Machine::Gpu(_), ..) => "on a GPU everything lies `at external`",
            };
            return Err(LayoutError { item, message: format!("`{name}` is in the wrong memory: {rule}") });
        }
        let mut extents: Vec<_> = self.extents().collect();
        for (item, Extent { name, place, end, .. }) in &extents {
            let (directive, declared) = match place {
                Location::Pe(_) => (".memory", self.memory.into()),
                Location::Controller(_) => (".controller_memory", self.controller_memory.into()),
                Location::External(_) => (".external_memory", self.external_memory),
            };
            if *end > declared {
                let message = format!("{name} needs `{directive} {end}`, but the header declares {declared}");
                return Err(LayoutError { item: *item, message });
            }
        }
        let is_in_pe = |extent: &Extent| matches!(extent.place, Location::Pe(_));
        extents.sort_by_key(|(_, extent)| (is_in_pe(extent), extent.place.address()));
        for moment in 0..2 {
            let live = extents.iter().filter(|(_, extent)| extent.is_live[moment]);
            for ((_, first), (item, second)) in live.clone().zip(live.skip(1)) {
                if is_in_pe(first) == is_in_pe(second) && first.end > second.place.address().into() {
                    let message = format!("{} overlaps {}", second.name, first.name);
                    return Err(LayoutError { item: *item, message });
                }
            }
        }
        Ok(())
    }

    /// Each with the number of its item.
    fn extents(&self) -> impl Iterator<Item = (usize, Extent)> {
        let parts =
            self.ports.iter().enumerate().flat_map(|(item, port)| port.parts().map(move |part| (item, part)));
        let ports = parts.map(|(item, port)| {
            (
                item,
                Extent {
                    name: format!("`{}`", port.name),
                    place: port.place,
                    end: u64::from(port.place.address()) + self.stored_bytes(&port),
                    is_live: port.role.is_live(),
                },
            )
        });
        ports.chain((self.ports.len()..).zip(self.data.iter().map(|data| Extent {
            name: format!("the data at {}", data.address),
            place: match self.machine {
                Machine::Mesh(_) => Location::Controller(data.address),
                Machine::Dsp(_) | Machine::Gpu(_) => Location::External(data.address),
            },
            end: u64::from(data.address) + data.bytes.len() as u64,
            is_live: [true, false],
        })))
    }
}

impl Location {
    pub fn address(self) -> u32 {
        let (Location::Pe(address) | Location::Controller(address) | Location::External(address)) = self;
        address
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (preset, overrides) = self.machine.as_preset_and_overrides();
        writeln!(f, ".format {ASSEMBLY_FORMAT}\n.machine {preset}")?;
        overrides.iter().try_for_each(|assignment| writeln!(f, ".set {assignment}"))?;
        writeln!(f, ".size {}x{}", self.width, self.height)?;
        match self.machine {
            Machine::Mesh(_) => {
                writeln!(f, ".memory {}\n.controller_memory {}", self.memory, self.controller_memory)?
            }
            Machine::Gpu(_) => writeln!(f, ".external_memory {}", self.external_memory)?,
            Machine::Dsp(_) => {
                writeln!(f, ".memory {}\n.scalar_memory {}", self.memory, self.controller_memory)?;
                writeln!(f, ".external_memory {}", self.external_memory)?;
            }
        }
        self.ports.iter().try_for_each(|port| writeln!(f, "{port}"))?;
        self.data.iter().try_for_each(|data| write!(f, "{data}"))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Port { role, name, ty, size: [width, height], place, planes } = self;
        let planes: String = planes.iter().map(|address| format!(", {address}")).collect();
        let size = if ty.image { format!(" {width}x{height}") } else { String::new() };
        match role {
            Role::Input => write!(f, ".input {name}: {ty}{size} at {place}"),
            Role::Output => write!(f, ".output {name}: {ty}{size} at {place}"),
            Role::State => write!(f, ".state {name}: {ty}{size} at {place}{planes}"),
            Role::FirstFrame => write!(f, ".first_frame {name}: {ty} at {place}"),
            Role::Param { default } => {
                write!(f, ".param {name}: {ty} at {place} = {}", literals(ty.storage, default))
            }
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Location::Pe(address) => write!(f, "pe {address}"),
            Location::Controller(address) => write!(f, "controller {address}"),
            Location::External(address) => write!(f, "external {address}"),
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
