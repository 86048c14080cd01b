//! The bridge to the host target.

use std::sync::OnceLock;

use host::{Input, Output};
use machine::HostMachine;

use crate::mapping::{Note, SourceLine};
use crate::pipeline::{self, Product};
use crate::stage::Stage;
use crate::{Arguments, Array, Data, Error, Interface, Options, Port, Run, Sizes};

pub struct Native {
    program: host::Program,
    pub machine: HostMachine,
    pub interface: Interface,
    /// Most runs never ask for it.
    listing: OnceLock<String>,
}

/// Applies `$body` to the elements of any type.
macro_rules! with_elements {
    ($data:expr, $values:ident => $body:expr) => {
        with_elements!($data, $values, $body, Bool U8 I8 U16 I16 U32 I32 I64 F32)
    };
    ($data:expr, $values:ident, $body:expr, $($variant:ident)*) => {
        match $data {
            $(Data::$variant($values) => $body,)*
        }
    };
}

impl Native {
    pub fn compile(
        program: &mlang::Program,
        machine: &HostMachine,
        options: &Options,
    ) -> Result<Native, Error> {
        let Product::Native(compiled) = pipeline::run(program, options, Stage::Asm, None)? else {
            unreachable!("the target is the host")
        };
        Ok(Native {
            program: *compiled,
            machine: machine.clone(),
            interface: Interface::of(program),
            listing: OnceLock::new(),
        })
    }

    pub fn listing(&self) -> &str {
        self.listing.get_or_init(|| self.program.listing())
    }

    pub fn notes(&self) -> Vec<Note> {
        let note = |note: &ir::Note| Note {
            line: SourceLine::of(&self.program.plan.module, note.origin),
            text: note.text.clone(),
        };
        self.program.notes.iter().map(note).collect()
    }

    /// Takes arguments that have been checked, and overwrites the arrays of `run` where they suit the ports.
    pub fn run(&self, sizes: &Sizes, arguments: &Arguments, run: &mut Run) -> Result<(), Error> {
        let Interface { inputs, params, outputs, states } = &self.interface;
        provide(&mut run.outputs, outputs, sizes)?;
        provide(&mut run.states, states, sizes)?;
        let given = |port: &Port| arguments.get(&port.name).map(input);
        let (mut inputs, mut params): (Vec<_>, Vec<_>) =
            (inputs.iter().filter_map(given).collect(), params.iter().map(given).collect());
        // A state is an input and an output, and a last parameter says whether the frame is the first.
        let is_first = [states.iter().all(|state| given(state).is_none())];
        let mut zeros = Vec::new();
        provide(&mut zeros, if is_first[0] { states } else { &[] }, sizes)?;
        inputs.extend(zeros.iter().map(input).chain(states.iter().filter_map(given)));
        params.extend((!states.is_empty()).then(|| Some(Input::new(&is_first))));
        let results = run.outputs.iter_mut().chain(&mut run.states);
        let mut outputs: Vec<_> =
            results.map(|array| with_elements!(array.data_mut(), values => Output::new(values))).collect();
        self.program.run(&inputs, &params, &mut outputs, arguments.deadline).map_err(Error::of_host)
    }
}

fn input(array: &Array) -> Input<'_> {
    with_elements!(array.data(), values => Input::new(values))
}

/// Makes sure of an array for each port. New ones hold zeros.
fn provide(arrays: &mut Vec<Array>, ports: &[Port], sizes: &Sizes) -> Result<(), Error> {
    let suits = |(port, array): (&Port, &Array)| port.check(array, &sizes.array_shape(port)).is_ok();
    if arrays.len() != ports.len() || !ports.iter().zip(&*arrays).all(suits) {
        arrays.clear();
        let zeroed = |port: &Port| Array::zeroed(sizes.array_shape(port), port.element);
        *arrays = ports.iter().map(zeroed).collect::<Result<_, _>>()?;
    }
    Ok(())
}
