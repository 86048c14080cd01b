//! The size of each of a program's images.

use std::collections::BTreeMap;

use machine::assembly::Header;
use mlang::Spread;

use crate::{Error, Options, Port, Size};

/// `WIDTH` and `HEIGHT`, and the size of each image that a program takes, gives or keeps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sizes {
    main: Size,
    images: BTreeMap<String, Size>,
}

impl Sizes {
    /// `WIDTH` and `HEIGHT`.
    pub fn main(&self) -> Size {
        self.main
    }

    /// The size of the input, output or state called `name`, if it is an image.
    pub fn get(&self, name: &str) -> Option<Size> {
        self.images.get(name).copied()
    }

    /// The shape of the [`Array`](crate::Array) of `port`.
    pub fn array_shape(&self, port: &Port) -> Vec<usize> {
        port.array_shape(self.get(&port.name).unwrap_or(self.main))
    }

    pub(crate) fn of_program(program: &mlang::Program, options: &Options) -> Result<Sizes, Error> {
        let sizes = resolve(program, options)?;
        let inputs = program.inputs.iter().map(|input| (&input.name, input.size));
        let outputs = program.outputs.iter().map(|output| (&output.name, output.variable));
        let states = program.states.iter().map(|state| (&state.name, state.variable));
        let results = outputs.chain(states).map(|(name, variable)| (name, program.variable(variable).size));
        let images =
            inputs.chain(results).filter_map(|(name, id)| Some((name.clone(), Size::of(sizes[id?]))));
        Ok(Sizes { main: Size::of(sizes[mlang::SizeId::MAIN]), images: images.collect() })
    }

    pub(crate) fn of_listing(header: &Header) -> Sizes {
        let images = header.ports.iter().filter(|port| port.ty.image);
        Sizes {
            main: Size::of([header.width, header.height]),
            images: images.map(|port| (port.name.clone(), Size::of(port.size))).collect(),
        }
    }

    /// Options that give a program these sizes.
    pub fn options(&self, target: crate::Target, inputs: &[Port]) -> Options {
        let mut options = Options::new(target, self.main);
        options.input_sizes =
            inputs.iter().filter_map(|port| Some((port.name.clone(), self.get(&port.name)?))).collect();
        options
    }
}

/// The size of every image in `program`, or the reason why the inputs' sizes do not suit it.
pub fn resolve(program: &mlang::Program, options: &Options) -> Result<mlang::Sizes, Error> {
    let images = || program.inputs.iter().filter(|input| input.ty.spread == Spread::Image);
    if let Some(name) = options.input_sizes.keys().find(|&name| images().all(|input| input.name != *name)) {
        return Err(Error::input(format!("`{name}` is given a size, but it is no input image")));
    }
    let own = |input: &mlang::program::Input| options.input_sizes.get(&input.name).copied();
    let main = images().next().and_then(own).unwrap_or(options.size);
    let inputs: Vec<_> = program.inputs.iter().map(|input| own(input).unwrap_or(main).sides()).collect();
    machine::ieee::strictly(|| program.resolve_sizes(main.sides(), &inputs)).map_err(Error::of_program)
}
