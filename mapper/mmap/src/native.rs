//! The bridge to the host target.

use std::sync::OnceLock;

use host::{Input, Output};
use machine::HostMachine;

use crate::mapping::{self, Note, SourceLine};
use crate::{Arguments, Array, Data, Error, ErrorKind, Interface, Options, Port, Program, Size};

/// A look-up costs about as much as an operation on so many pixels.
const PIXELS_OF_A_VECTOR: u64 = 16;

pub fn costs([width, height]: [u32; 2]) -> ir::Costs {
    ir::Costs {
        pixels: (u64::from(width) * u64::from(height) / PIXELS_OF_A_VECTOR) as f64,
        ..ir::Costs::default()
    }
}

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
        program: &Program,
        machine: &HostMachine,
        options: &Options,
        kept: Option<codegen::DumpStage>,
    ) -> Result<Native, Error> {
        let (mut module, passes) = (mapping::optimised(&program.typed, options)?, options.passes.0);
        ir::legalise(&mut module, &passes);
        let compiled = host::Program::compile(module, machine, passes, kept).map_err(explain)?;
        Ok(Native {
            program: compiled,
            machine: machine.clone(),
            interface: program.interface().clone(),
            listing: OnceLock::new(),
        })
    }

    /// The stage that was kept, or else the listing.
    pub fn text(&self) -> &str {
        self.program.dump.as_ref().unwrap_or_else(|| self.listing.get_or_init(|| self.program.listing()))
    }

    pub fn notes(&self) -> Vec<Note> {
        let note = |note: &ir::Note| Note {
            line: SourceLine::of(&self.program.module, note.origin),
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
        self.program.run(&inputs, &params, &mut outputs, arguments.deadline).map_err(explain)
    }
}

fn explain(error: host::Error) -> Error {
    let kind = match error {
        host::Error::MissingIsa { .. } | host::Error::NoCodePages(_) => ErrorKind::Options,
        host::Error::GatherTooBig { .. } | host::Error::OutOfMemory { .. } => ErrorKind::TooBig,
        host::Error::Timeout => ErrorKind::Timeout,
        host::Error::Backend(_) => ErrorKind::Internal,
    };
    Error::new(kind, error)
}
