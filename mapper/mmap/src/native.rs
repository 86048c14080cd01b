//! The bridge to the host target.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use host::Input;
use machine::HostMachine;

use crate::exported::CompiledExport;
use crate::mapping::{Note, SourceLine};
use crate::pipeline::{self, Product};
use crate::stage::Stage;
use crate::{Arguments, Array, Error, Interface, Options, Port, Run, Sizes, Slice, SliceMut, cancellation};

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
        provide(&mut run.outputs, &self.interface.outputs, sizes)?;
        provide(&mut run.states, &self.interface.states, sizes)?;
        let given = |name: &str| arguments.get(name).map(|array| array.data().into());
        let results = run.outputs.iter_mut().chain(&mut run.states).map(|array| array.data_mut().into());
        let stop = cancellation::stop_flag(arguments.deadline, arguments.cancellation.as_ref());
        self.run_in(sizes, given, results, &stop)
    }

    /// Takes slices that have been checked. `results` are those of the outputs and then of the states.
    pub fn run_in<'a, 'b>(
        &self,
        sizes: &Sizes,
        given: impl Fn(&str) -> Option<Slice<'a>>,
        results: impl Iterator<Item = SliceMut<'b>>,
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        let program = match &self.code {
            Code::Generated(program) => program,
            Code::Exported(compiled) => return compiled.run(&self.interface, sizes, given, results, stop),
        };
        let Interface { inputs, params, states, .. } = &self.interface;
        let given = |port: &Port| given(&port.name).map(Slice::for_host);
        let (mut inputs, mut params): (Vec<_>, Vec<_>) =
            (inputs.iter().filter_map(given).collect(), params.iter().map(given).collect());
        // A state is an input and an output, and a last parameter says whether the frame is the first.
        let is_first = [states.iter().all(|state| given(state).is_none())];
        let mut zeros = Vec::new();
        provide(&mut zeros, if is_first[0] { states } else { &[] }, sizes)?;
        inputs.extend(zeros.iter().map(|array| Slice::from(array.data()).for_host()));
        inputs.extend(states.iter().filter_map(given));
        params.extend((!states.is_empty()).then(|| Some(Input::new(&is_first))));
        let mut outputs: Vec<_> = results.map(SliceMut::for_host).collect();
        program.run_until(&inputs, &params, &mut outputs, stop).map_err(Error::of_host)
    }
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
