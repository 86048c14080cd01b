//! The bridge to the host target.

use std::sync::OnceLock;

use host::{Input, Output};
use machine::HostMachine;

use crate::mapping::{Note, SourceLine};
use crate::pipeline::{self, Product};
use crate::stage::Stage;
use crate::{Arguments, Array, Data, Error, Interface, Options, Port, Size};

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

    /// Takes arguments that have been checked, and overwrites `outputs` where they are if they suit the ports.
    pub fn run(&self, size: Size, arguments: &Arguments, outputs: &mut Vec<Array>) -> Result<(), Error> {
        let Interface { inputs, params, outputs: ports } = &self.interface;
        if outputs.len() != ports.len()
            || ports.iter().zip(&*outputs).any(|(port, array)| port.check(array, size).is_err())
        {
            outputs.clear();
            *outputs = ports
                .iter()
                .map(|port| Array::zeroed(port.array_shape(size), port.element))
                .collect::<Result<_, _>>()?;
        }
        let given = |port: &Port| {
            Some(with_elements!(arguments.get(&port.name)?.data(), values => Input::new(values)))
        };
        let (inputs, params): (Vec<_>, Vec<_>) =
            (inputs.iter().filter_map(given).collect(), params.iter().map(given).collect());
        let mut outputs: Vec<_> = outputs
            .iter_mut()
            .map(|array| with_elements!(array.data_mut(), values => Output::new(values)))
            .collect();
        self.program.run(&inputs, &params, &mut outputs, arguments.deadline).map_err(Error::of_host)
    }
}
