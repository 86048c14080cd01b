//! The bridge to the export to C, as files and as the host's `isa=c`.

use std::ptr;
use std::sync::atomic::AtomicBool;

use crate::pipeline::{self, Product};
use crate::stage::Stage;
use crate::{Array, Error, Interface, Passes, Port, Sizes, Slice, SliceMut};

/// How a program is [exported](crate::Program::export).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Starts the name of each function and type, once it has been made a C identifier.
    pub name: String,
    /// What the C file includes its header as.
    pub header_name: String,
    pub passes: Passes,
}

impl ExportOptions {
    /// For the header `NAME.h`, with all optimisations.
    pub fn new(name: &str) -> ExportOptions {
        ExportOptions { name: name.into(), header_name: format!("{name}.h"), passes: Passes::all() }
    }
}

/// The texts of a C file and its header.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Export {
    pub source: String,
    pub header: String,
}

pub(crate) fn write(program: &mlang::Program, options: &ExportOptions) -> Result<Export, Error> {
    let ExportOptions { name, header_name, passes } = options;
    if header_name.contains(|it: char| it.is_control() || "\"\\".contains(it)) || header_name.contains("??") {
        return Err(Error::options(format!(
            "C cannot include a header called {header_name:?}; leave out double quotes, backslashes and `??`"
        )));
    }
    let Product::ForC(planned) = pipeline::for_any_size(program, &passes.0, Stage::Asm)? else {
        unreachable!("it goes as far as nests")
    };
    let files = export::write(program, *planned, &export::identifier(name), header_name);
    Ok(Export { source: files.source, header: files.header })
}

pub(crate) fn for_this_computer(program: &mlang::Program, planned: export::Planned) -> export::Files {
    export::write(program, planned, "program", "program.h")
}

/// An export that the system's C compiler has compiled.
pub(crate) struct CompiledExport {
    library: export::Library,
    pub source: String,
}

impl CompiledExport {
    pub fn new(program: &mlang::Program, planned: export::Planned) -> Result<CompiledExport, Error> {
        let files = for_this_computer(program, planned);
        let library = export::Library::compile(&files).map_err(Error::of_export)?;
        Ok(CompiledExport { library, source: files.source })
    }

    /// Takes slices that have been checked. `results` are those of the outputs and then of the states.
    #[allow(unsafe_code)]
    pub fn run<'a, 'b>(
        &self,
        Interface { inputs, params, states, .. }: &Interface,
        sizes: &Sizes,
        given: impl Fn(&str) -> Option<Slice<'a>>,
        results: impl Iterator<Item = SliceMut<'b>>,
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        // A state is an input and an output, and a last parameter says whether the frame is the first.
        let is_first = states.iter().all(|state| given(&state.name).is_none());
        let room = |port: &Port| Array::zeroed(sizes.array_shape(port), port.element);
        let mut unset: Vec<Array> = states.iter().filter(|_| is_first).map(room).collect::<Result<_, _>>()?;
        let array = |port: &Port| given(&port.name).map_or(ptr::null(), Slice::as_ptr).cast_mut();
        let mut arrays = Vec::from_iter(inputs.iter().chain(states.iter().filter(|_| !is_first)).map(array));
        arrays.extend(
            unset
                .iter_mut()
                .map(|it| SliceMut::from(it.data_mut()).into_ptr())
                .chain(params.iter().map(array)),
        );
        arrays.extend((!states.is_empty()).then_some((&raw const is_first).cast::<u8>().cast_mut()));
        arrays.extend(results.map(SliceMut::into_ptr));
        let of_inputs = inputs.iter().map(|port| sizes.get(&port.name).unwrap_or(sizes.main()));
        let sides = Vec::from_iter([sizes.main()].into_iter().chain(of_inputs).map(|size| size.sides()));
        // SAFETY: each slice suits its port, the results are borrowed mutably, and a first frame's states are our own.
        unsafe { self.library.run(&arrays, &sides, stop) }.map_err(Error::of_export)
    }
}
