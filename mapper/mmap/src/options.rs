//! What a program is compiled for.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use machine::host::HOST;
use machine::scamp::{SCAMP5, SIDE};
use machine::{DescriptionError, HostMachine, Machine, ScampMachine};
use mlang::limits;

use crate::{Error, ScampOptions, source};

/// The target, the image size and the optimisations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub target: Target,
    pub size: Size,
    pub passes: Passes,
    pub scamp: ScampOptions,
}

impl Options {
    /// With every optimisation.
    pub fn new(target: Target, size: Size) -> Options {
        Options { target, size, passes: Passes::all(), scamp: ScampOptions::default() }
    }
}

/// An image size within M's limits. It is written, and parsed, as `WIDTHxHEIGHT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    width: usize,
    height: usize,
}

impl Size {
    pub fn new(width: usize, height: usize) -> Result<Size, Error> {
        if !limits::allows_image(width, height) {
            let (side, pixels) = (limits::IMAGE_SIDE, limits::IMAGE_PIXELS);
            return Err(Error::input(format!(
                "the size {width}x{height} is outside the limit of 1 to {side} a side and {pixels} pixels"
            )));
        }
        Ok(Size { width, height })
    }

    pub fn width(self) -> usize {
        self.width
    }

    pub fn height(self) -> usize {
        self.height
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Size, Error> {
        let sides = text.split_once(['x', 'X', '×']);
        match sides.map(|(width, height)| (width.trim().parse(), height.trim().parse())) {
            Some((Ok(width), Ok(height))) => Size::new(width, height),
            _ => Err(Error::input(format!("`{text}` is not a size such as 640x480"))),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.width, self.height)
    }
}

/// A simulated machine, this computer, or the reference interpreter.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub(crate) family: Family,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Family {
    Reference,
    Simulated(Machine),
    Host(HostMachine),
    Scamp(ScampMachine),
}

const REFERENCE: &str = "ref";
const DESCRIPTION_BYTES: usize = 1 << 20;

impl Target {
    /// The reference interpreter, which defines the language.
    pub fn reference() -> Target {
        Target { family: Family::Reference }
    }

    /// `ref`, `host`, `scamp5`, `ddmp`, `meshN` or `meshWxH`.
    pub fn named(name: &str) -> Result<Target, Error> {
        match Machine::preset(name) {
            _ if name == REFERENCE => Ok(Target::reference()),
            _ if name == HOST => Ok(Target { family: Family::Host(HostMachine::default()) }),
            _ if name == SCAMP5 => Ok(Target { family: Family::Scamp(ScampMachine::default()) }),
            Ok(machine) => Ok(Target { family: Family::Simulated(machine) }),
            Err(DescriptionError::UnknownPreset(_)) => Err(Error::options(format!(
                "unknown target `{name}`; use ref, host, scamp5, ddmp, meshN, meshWxH (such as mesh64 or mesh32x17) or a .toml file"
            ))),
            Err(cause) => Err(Error::options(format!("target `{name}`: {cause}"))),
        }
    }

    /// The values of the host's `isa` that this computer can run, the fastest first.
    pub fn host_isas() -> Vec<String> {
        host::available().map(|isa| isa.to_string()).collect()
    }

    /// The machine that a TOML text describes.
    pub fn from_toml(text: &str) -> Result<Target, Error> {
        if let Some(machine) = ScampMachine::from_toml(text).map_err(Error::options)? {
            return Ok(Target { family: Family::Scamp(machine) });
        }
        let family = match HostMachine::from_toml(text).map_err(Error::options)? {
            Some(machine) => Family::Host(machine),
            None => Family::Simulated(Machine::from_toml(text).map_err(Error::options)?),
        };
        Ok(Target { family })
    }

    /// The machine that a TOML file describes.
    pub fn load(path: impl AsRef<Path>) -> Result<Target, Error> {
        let path = path.as_ref();
        Target::from_toml(&source::read_text(path, DESCRIPTION_BYTES)?)
            .map_err(|cause| Error::options(format!("{}: {cause}", path.display())))
    }

    /// Overrides one field of the machine's description, given as `KEY=VALUE`.
    pub fn set(&mut self, assignment: &str) -> Result<(), Error> {
        let refusal =
            |cause: &dyn fmt::Display| Error::options(format!("cannot set `{assignment}`: {cause}"));
        let outcome = match &mut self.family {
            Family::Reference => return Err(refusal(&"`ref` has no machine description")),
            Family::Simulated(machine) => machine.set(assignment),
            Family::Host(machine) => machine.set(assignment),
            Family::Scamp(machine) => machine.set(assignment),
        };
        outcome.map_err(|cause| refusal(&cause))
    }

    pub fn name(&self) -> &str {
        match &self.family {
            Family::Reference => REFERENCE,
            Family::Simulated(machine) => machine.name(),
            Family::Host(_) => HOST,
            Family::Scamp(_) => SCAMP5,
        }
    }

    pub(crate) fn machine(&self) -> Option<&Machine> {
        if let Family::Simulated(machine) = &self.family { Some(machine) } else { None }
    }

    /// Whether programs for this target are assembly, and their runs count cycles.
    pub fn is_simulated(&self) -> bool {
        self.machine().is_some()
    }

    /// Whether it is SCAMP-5, which takes linear filters and is exact in real arithmetic, not to the bit.
    pub fn is_analogue(&self) -> bool {
        matches!(self.family, Family::Scamp(_))
    }

    /// The machine's description, if it has one.
    pub fn to_toml(&self) -> Option<String> {
        match &self.family {
            Family::Host(machine) => Some(machine.to_toml()),
            Family::Scamp(machine) => Some(machine.to_toml()),
            _ => self.machine().map(Machine::to_toml),
        }
    }

    /// One pixel for each PE on a mesh, and 512x512 elsewhere.
    pub fn default_size(&self) -> Size {
        match self.machine() {
            Some(Machine::Mesh(mesh)) => Size { width: mesh.columns as usize, height: mesh.rows as usize },
            None if self.is_analogue() => Size { width: SIDE, height: SIDE },
            Some(Machine::Dsp(_)) | None => Size { width: 512, height: 512 },
        }
    }
}

/// The optimisations that are switched on. They change a program's speed, never its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Passes(pub(crate) ir::Passes);

impl Passes {
    pub fn all() -> Passes {
        Passes(ir::Passes::all())
    }

    /// No optimisation, as with `-O0`.
    pub fn none() -> Passes {
        Passes(ir::Passes::none())
    }

    /// The name of every pass.
    pub fn names() -> impl Iterator<Item = &'static str> {
        ir::Pass::ALL.iter().map(|pass| pass.name())
    }

    pub fn with(self, name: &str) -> Result<Passes, Error> {
        Ok(Passes(self.0.with(pass_named(name)?)))
    }

    pub fn without(self, name: &str) -> Result<Passes, Error> {
        Ok(Passes(self.0.without(pass_named(name)?)))
    }
}

fn pass_named(name: &str) -> Result<ir::Pass, Error> {
    let names = || Passes::names().collect::<Vec<_>>().join(", ");
    ir::Pass::named(name)
        .ok_or_else(|| Error::options(format!("unknown pass `{name}`; the passes are {}", names())))
}
