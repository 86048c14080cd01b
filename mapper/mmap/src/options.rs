//! What a program is compiled for.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use machine::scamp::SIDE;
use machine::{Description, DescriptionError, Machine};
use mlang::limits;

use crate::{Error, source};

/// The target, the sizes of the images and the optimisations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub target: Target,
    /// `WIDTH` and `HEIGHT`, and the size of each input image that `input_sizes` leaves out.
    pub size: Size,
    /// The sizes of input images, by name. One for the first input image takes the place of `size`.
    pub input_sizes: BTreeMap<String, Size>,
    pub passes: Passes,
    pub scamp: ScampOptions,
}

impl Options {
    /// With every optimisation.
    pub fn new(target: Target, size: Size) -> Options {
        Options {
            target,
            size,
            input_sizes: BTreeMap::new(),
            passes: Passes::all(),
            scamp: ScampOptions::default(),
        }
    }
}

/// The options that only `scamp5` reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ScampOptions {
    /// The work of the search, as a multiple of the default. That is 1, or 0 with every pass switched off.
    pub effort: Option<f64>,
    /// Rounds each weight to the nearest multiple of two to the power of minus this.
    pub approximate: Option<u32>,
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

    /// For sides that are known to be within the limits.
    pub(crate) fn of([width, height]: [u32; 2]) -> Size {
        Size { width: width as usize, height: height as usize }
    }

    pub(crate) fn sides(self) -> [u32; 2] {
        [self.width as u32, self.height as u32]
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
    /// The interpreter has none.
    pub(crate) description: Option<Description>,
}

const REFERENCE: &str = "ref";
const DESCRIPTION_BYTES: usize = 1 << 20;

impl Target {
    /// The reference interpreter, which defines the language.
    pub fn reference() -> Target {
        Target { description: None }
    }

    /// `ref`, `host`, `scamp5`, `ddmp`, `gpu`, `meshN` or `meshWxH`.
    pub fn named(name: &str) -> Result<Target, Error> {
        match Description::preset(name) {
            _ if name == REFERENCE => Ok(Target::reference()),
            Ok(description) => Ok(Target { description: Some(description) }),
            Err(DescriptionError::UnknownPreset(_)) => Err(Error::options(format!(
                "unknown target `{name}`; use ref, host, scamp5, ddmp, gpu, meshN, meshWxH (such as mesh64 or mesh32x17) or a .toml file"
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
        Ok(Target { description: Some(Description::from_toml(text).map_err(Error::options)?) })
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
        let description =
            self.description.as_mut().ok_or_else(|| refusal(&"`ref` has no machine description"))?;
        description.set(assignment).map_err(|cause| refusal(&cause))
    }

    pub fn name(&self) -> &str {
        self.description.as_ref().map_or(REFERENCE, Description::name)
    }

    pub(crate) fn machine(&self) -> Option<&Machine> {
        if let Some(Description::Simulated(machine)) = &self.description { Some(machine) } else { None }
    }

    /// Whether programs for this target are assembly, and their runs count cycles.
    pub fn is_simulated(&self) -> bool {
        self.machine().is_some()
    }

    /// Whether it is a GPU, whose listings are shaders and the code that draws with them.
    pub fn runs_shaders(&self) -> bool {
        matches!(self.machine(), Some(Machine::Gpu(_)))
    }

    /// Whether it is SCAMP-5, which takes linear filters and is exact in real arithmetic, not to the bit.
    pub fn is_analogue(&self) -> bool {
        matches!(self.description, Some(Description::Scamp(_)))
    }

    /// The machine's description, if it has one.
    pub fn to_toml(&self) -> Option<String> {
        self.description.as_ref().map(Description::to_toml)
    }

    /// One pixel for each PE on a mesh or SCAMP-5, and 512x512 elsewhere.
    pub fn default_size(&self) -> Size {
        match self.machine() {
            Some(Machine::Mesh(mesh)) => Size { width: mesh.columns as usize, height: mesh.rows as usize },
            None if self.is_analogue() => Size { width: SIDE, height: SIDE },
            Some(Machine::Dsp(_) | Machine::Gpu(_)) | None => Size { width: 512, height: 512 },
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

    /// For the compiler's own tests: uses the planner's generic routines in place of the target's.
    #[doc(hidden)]
    pub fn with_generic_routines(self) -> Passes {
        Passes(self.0.with_generic_routines())
    }
}

fn pass_named(name: &str) -> Result<ir::Pass, Error> {
    let names = || Passes::names().collect::<Vec<_>>().join(", ");
    ir::Pass::named(name)
        .ok_or_else(|| Error::options(format!("unknown pass `{name}`; the passes are {}", names())))
}
