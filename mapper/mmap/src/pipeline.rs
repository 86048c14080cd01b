//! The whole compiler, from a typed program to a listing or native code. `docs/internals` walks through it.

use codegen::{DumpStage, Mapped, Request, TargetDescription};
use kernel::Style;
use machine::{HostMachine, Machine};

use crate::stage::Stage;
use crate::{Error, ErrorKind, Options};
use crate::{sizes, versions};

/// As many again as the language allows a program.
const MOST_ADDED_BY_SPLITTING: u64 = 1_000_000;

/// What the pipeline has made when it stops.
pub enum Product {
    ImageIr(ir::Module),
    /// With the module whose source lines it refers to.
    Listing(ir::Module, Mapped),
    Native(Box<host::Program>),
}

/// Compiles as far as `last`. A `style` overrides the one that the cost model would choose.
pub fn run(
    program: &mlang::Program,
    options: &Options,
    last: Stage,
    style: Option<Style>,
) -> Result<Product, Error> {
    let sizes = sizes::resolve(program, options)?;
    let (size, passes) = (sizes[mlang::SizeId::MAIN], &options.passes.0);
    let (target, stage) = (Backend::of(options, size), last.dumped());

    let mut module = ir::lower(program, &sizes);
    module.costs = target.as_ref().map_or(module.costs, Backend::costs);
    if last == Stage::Lowered {
        return Ok(Product::ImageIr(module));
    }
    ir::optimise(&mut module, passes);
    check_growth(&module)?;
    if last == Stage::Ir {
        return Ok(Product::ImageIr(module));
    }

    let target = target.ok_or_else(|| no_stage(options, last))?;
    let plan = |mut module| {
        ir::legalise(&mut module, passes);
        plan::plan(&module, target.for_planner(), passes)
    };
    match &target {
        Backend::Simulated(machine) => versions::best(module, passes, |module| {
            let nests = plan(module);
            let mapped =
                codegen::map(&nests, machine, passes, Request { stage, style }).map_err(Error::of_codegen)?;
            Ok((nests.module, mapped))
        })
        .map(|(module, mapped)| Product::Listing(module, mapped)),
        Backend::Host(machine, _) => {
            let native =
                host::Program::compile(plan(module), machine, *passes, stage).map_err(Error::of_host)?;
            Ok(Product::Native(Box::new(native)))
        }
    }
}

/// The optimised image IR, which is all that some targets need.
pub fn optimised(program: &mlang::Program, options: &Options) -> Result<ir::Module, Error> {
    let Product::ImageIr(module) = run(program, options, Stage::Ir, None)? else {
        unreachable!("it stops there")
    };
    Ok(module)
}

/// A target that runs nests.
enum Backend<'a> {
    Simulated(Box<TargetDescription>),
    Host(&'a HostMachine, [u32; 2]),
}

impl<'a> Backend<'a> {
    fn of(options: &'a Options, size: [u32; 2]) -> Option<Self> {
        let simulated = |description| Some(Self::Simulated(Box::new(description)));
        match options.target.description.as_ref()? {
            machine::Description::Simulated(Machine::Mesh(mesh)) => simulated(mesh::describe(mesh, size)),
            machine::Description::Simulated(Machine::Dsp(dsp)) => simulated(dsp_codegen::describe(dsp, size)),
            machine::Description::Host(host) => Some(Self::Host(host, size)),
            machine::Description::Scamp(_) => None,
        }
    }

    fn costs(&self) -> ir::Costs {
        match self {
            Self::Simulated(description) => description.image_costs,
            Self::Host(_, size) => host::Host::image_costs(*size),
        }
    }

    fn for_planner(&self) -> &dyn plan::Target {
        match self {
            Self::Simulated(description) => &*description.mapping,
            Self::Host(..) => &host::Host,
        }
    }
}

fn check_growth(module: &ir::Module) -> Result<(), Error> {
    match ir::growth_by_splitting(module) {
        ..=MOST_ADDED_BY_SPLITTING => Ok(()),
        added => Err(Error::new(
            ErrorKind::TooBig,
            format!(
                "writing out the elements of arrays in images adds {added} operations; the limit is {MOST_ADDED_BY_SPLITTING}"
            ),
        )),
    }
}

fn no_stage(options: &Options, stage: Stage) -> Error {
    Error::options(format!("the target `{}` has no stage `{}`", options.target.name(), stage.name()))
}

impl Stage {
    fn dumped(self) -> Option<DumpStage> {
        match self {
            Self::Nests => Some(DumpStage::Nests),
            Self::Lir => Some(DumpStage::Lir),
            Self::Mir => Some(DumpStage::Mir),
            Self::Lowered | Self::Ir | Self::Asm => None,
        }
    }
}
