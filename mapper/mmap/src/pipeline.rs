//! The whole compiler, from a typed program to a listing or native code. `docs/internals` walks through it.

use codegen::{DumpStage, Mapped, Request, TargetDescription};
use kernel::Style;
use machine::{Description, Machine};

use crate::budgets::Fitter;
use crate::stage::Stage;
use crate::{Error, ErrorKind, Options};
use crate::{sizes, versions};

/// As many again as the language allows a program.
const MOST_ADDED_BY_SPLITTING: u64 = 1_000_000;
/// A program with more operations and taps takes too long to be mapped for several budgets.
const LARGEST_REFITTED: usize = 3000;

/// What the pipeline has made when it stops.
pub enum Product {
    ImageIr(ir::Module),
    /// With the module whose source lines it refers to.
    Listing(ir::Module, Mapped),
    Native(Box<host::Program>),
    /// For images of any size.
    ForC(Box<export::Planned>),
}

/// Compiles as far as `last`. A `style` overrides the one that the cost model would choose.
pub fn run(
    program: &mlang::Program,
    options: &Options,
    last: Stage,
    style: Option<Style>,
) -> Result<Product, Error> {
    let sizes = sizes::resolve(program, options)?;
    if matches!(&options.target.description, Some(Description::Host(machine)) if machine.runs_exported_c) {
        return match last {
            Stage::Lir | Stage::Mir => Err(Error::options(format!("`isa=c` has no stage `{}`", last.name()))),
            _ => for_any_size(program, &options.passes.0, last),
        };
    }
    let (size, passes) = (sizes[mlang::SizeId::MAIN], &options.passes.0);
    let stage = last.dumped();
    let describe = |machine: &Machine| match machine {
        Machine::Mesh(mesh) => mesh::describe(mesh, size),
        Machine::Dsp(dsp) => dsp_codegen::describe(dsp, size),
        Machine::Gpu(_) => unreachable!("the GPU walks the nests itself"),
    };
    let optimise = |costs| {
        let mut module = ir::lower_for(program, &sizes, costs);
        if last != Stage::Lowered {
            ir::optimise(&mut module, passes);
        }
        module
    };
    let plan = |module, target: &dyn plan::Target| planned(module, target, passes);

    let module = optimise(match &options.target.description {
        Some(Description::Simulated(Machine::Gpu(gpu))) => gpu_codegen::image_costs(gpu, size),
        Some(Description::Simulated(machine)) => describe(machine).image_costs,
        Some(Description::Host(_)) => host::Host::image_costs(size),
        Some(Description::Scamp(_)) | None => ir::Costs::default(),
    });
    if last != Stage::Lowered {
        check_growth(&module)?;
    }
    match &options.target.description {
        _ if matches!(last, Stage::Lowered | Stage::Ir) => Ok(Product::ImageIr(module)),
        Some(Description::Simulated(Machine::Gpu(gpu))) => {
            let nests = plan(module, &gpu_codegen::Gpu(gpu));
            let mapped = gpu_codegen::map(&nests, gpu, passes, program.is_approximate, stage)
                .map_err(Error::of_codegen)?;
            Ok(Product::Listing(nests.module, mapped))
        }
        Some(Description::Simulated(machine)) => {
            let compile = |target: &TargetDescription| {
                let costs = target.image_costs;
                let module = if costs == module.costs { module.clone() } else { optimise(costs) };
                versions::best(module, passes, |module| {
                    let nests = plan(module, &*target.mapping);
                    codegen::map(&nests, target, passes, Request { stage, style })
                        .map(|it| (nests.module, it))
                })
            };
            let compiled = match length(&module) {
                ..=LARGEST_REFITTED => {
                    Fitter { machine, describe: &describe, compile: &compile, plans: Default::default() }
                        .fit()
                }
                _ => compile(&describe(machine)),
            };
            compiled.map(|(module, mapped)| Product::Listing(module, mapped)).map_err(Error::of_codegen)
        }
        Some(Description::Host(machine)) => {
            host::Program::compile(plan(module, &host::Host), machine, *passes, stage)
                .map(|native| Product::Native(Box::new(native)))
                .map_err(Error::of_host)
        }
        Some(Description::Scamp(_)) | None => Err(no_stage(options, last)),
    }
}

/// Compiles for the export to C, as far as `last` and at most to nests.
pub fn for_any_size(program: &mlang::Program, passes: &ir::Passes, last: Stage) -> Result<Product, Error> {
    let open = ir::OpenSizes::of(program, [1; 2], [mlang::limits::IMAGE_SIDE as u32; 2]);
    let mut module = ir::Module { costs: export::PortableC::image_costs(), ..open.lower(program) };
    if last != Stage::Lowered {
        ir::optimise(&mut module, passes);
        check_growth(&module)?;
    }
    if matches!(last, Stage::Lowered | Stage::Ir) {
        return Ok(Product::ImageIr(module));
    }
    let mut formulas = open.formulas;
    ir::optimise(&mut formulas, passes);
    let [nests, formulas] = [module, formulas].map(|module| planned(module, &export::PortableC, passes));
    Ok(Product::ForC(Box::new(export::Planned { nests, formulas, passes: *passes })))
}

fn planned(mut module: ir::Module, target: &dyn plan::Target, passes: &ir::Passes) -> plan::Program {
    plan::arrange_channels(&mut module, target, passes);
    ir::legalise(&mut module, passes);
    plan::plan(&module, target, passes)
}

/// The optimised image IR, which is all that some targets need.
pub fn optimised(program: &mlang::Program, options: &Options) -> Result<ir::Module, Error> {
    let Product::ImageIr(module) = run(program, options, Stage::Ir, None)? else {
        unreachable!("it stops there")
    };
    Ok(module)
}

fn length(module: &ir::Module) -> usize {
    let mut length = 0;
    module.body.walk_ops(|dest, op| {
        let ty = &module.values[dest].ty;
        let each = if let ir::Op::Template { taps, .. } = op { taps.len() } else { 1 };
        length += each * if ty.is_image() { ty.elements() } else { 1 };
    });
    length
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
