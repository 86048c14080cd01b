//! The bridge to the host target.

use std::sync::OnceLock;

use host::{Input, Output};
use machine::HostMachine;

use crate::exported::CompiledExport;
use crate::mapping::{Note, SourceLine};
use crate::pipeline::{self, Product};
use crate::stage::Stage;
use crate::{Arguments, Array, Data, Error, Interface, Options, Port, Run, Sizes};

pub struct Native {
    code: Code,
    pub machine: HostMachine,
    pub interface: Interface,
    /// Most runs never ask for it.
    listing: OnceLock<String>,
}

enum Code {
    Generated(Box<host::Program>),
    Exported(CompiledExport),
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
        let code = match pipeline::run(program, options, Stage::Asm, None)? {
            Product::Native(compiled) => Code::Generated(compiled),
            Product::ForC(planned) => Code::Exported(CompiledExport::new(program, *planned)?),
            _ => unreachable!("the target is the host"),
        };
        Ok(Native {
            code,
            machine: machine.clone(),
            interface: Interface::of(program),
            listing: OnceLock::new(),
        })
    }

    pub fn listing(&self) -> &str {
        match &self.code {
            Code::Generated(program) => self.listing.get_or_init(|| program.listing()),
            Code::Exported(compiled) => &compiled.source,
        }
    }

    pub fn notes(&self) -> Vec<Note> {
        let Code::Generated(program) = &self.code else { return Vec::new() };
        let note = |note: &ir::Note| Note {
            line: SourceLine::of(&program.plan.module, note.origin),
            text: note.text.clone(),
        };
        program.notes.iter().map(note).collect()
    }

    /// Takes arguments that have been checked, and overwrites the arrays of `run` where they suit the ports.
    pub fn run(&self, sizes: &Sizes, arguments: &Arguments, run: &mut Run) -> Result<(), Error> {
        let Interface { inputs, params, outputs, states } = &self.interface;
        provide(&mut run.outputs, outputs, sizes)?;
        provide(&mut run.states, states, sizes)?;
        let program = match &self.code {
            Code::Generated(program) => program,
            Code::Exported(compiled) => {
                let given = |name: &str| {
                    Some(with_elements!(arguments.get(name)?.data(), values => values.as_ptr().cast()))
                };
                let results = run.outputs.iter_mut().chain(&mut run.states);
                let results = results.map(|it| it.data_mut().as_mut_ptr());
                let is_late =
                    || arguments.deadline.is_some_and(|deadline| std::time::Instant::now() >= deadline);
                #[allow(unsafe_code)]
                // SAFETY: the arrays have been checked against the ports, and the results are borrowed mutably.
                return unsafe { compiled.run(&self.interface, sizes, given, results, &is_late) };
            }
        };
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
        program.run(&inputs, &params, &mut outputs, arguments.deadline).map_err(Error::of_host)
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
