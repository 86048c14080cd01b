//! The order of the passes.
//!
//! Folding, algebra and value numbering have no place in it: the builder applies them whenever a step rewrites
//! the module. Dead code goes after each step.

use crate::build::{Rewrite, rebuild, simplify};
use crate::legalise::{confine_scatters, expand_operations, expand_reductions, split_arrays};
use crate::optimise::*;
use crate::{Module, Pass, Passes, verify, verify_legal};

/// A step says whether it changed the module.
type PassFn = fn(&mut Module, &Passes) -> bool;

enum PipelineStep {
    Always(&'static str, PassFn),
    With(Pass, PassFn),
}

use PipelineStep::{Always, With};

const OPTIMISE: &[PipelineStep] = &[
    Always("simplify", simplify),
    With(Pass::CopyPropagation, propagate_under_masks),
    With(Pass::ExpandLoops, expand_loops),
    With(Pass::RecoverTemplates, recover_template_loops),
    With(Pass::Ranges, narrow_carried),
    With(Pass::Hoist, hoist),
    // Shifts of shifts first, so that a sum sees one source; then the passes that the sums have become.
    With(Pass::RecoverTemplates, compose_templates),
    With(Pass::RecoverTemplates, gather_templates),
    With(Pass::RecoverTemplates, compose_templates),
    With(Pass::RecoverRegions, recover_regions),
];

const LEGALISE: &[PipelineStep] = &[
    // Each element now has a range and uses of its own.
    With(Pass::CopyPropagation, propagate_under_masks),
    With(Pass::Ranges, narrow_carried),
    With(Pass::RecoverTemplates, gather_templates),
    With(Pass::RecoverTemplates, compose_templates),
    Always("expand-operations", expand_operations),
    Always("confine-scatters", confine_scatters),
    With(Pass::Decimate, decimate),
    With(Pass::Algebra, divide_by_reciprocals),
    With(Pass::Hoist, hoist),
    With(Pass::SparseTests, rotate_loops),
    With(Pass::SparseTests, test_sparsely),
    With(Pass::Tabulate, tabulate_functions),
    // After tabulation, which finds only functions that have no branch or look-up.
    Always("expand-angles", expand_reductions),
    With(Pass::Hoist, hoist),
];

/// Runs the target-independent optimisations. Templates, masks, vectors and matrices stay whole.
pub fn optimise(module: &mut Module, passes: &Passes) {
    check(module, "lower");
    run(OPTIMISE, module, passes);
}

/// Brings the module into the form that the mappers take, whichever passes are on:
///
/// - There is no `Where`, `Swizzle`, `Matmul`, `Transpose` or `ReduceAngle`.
/// - An image has one element, but for a layer's, and an image output yields a value for each of its elements.
/// - A scalar array is a flat table, and so is what a scalar array output yields. Short ones are mostly split.
/// - `Scan` adds only integers, as does `Reduce` unless the machine sums f32. `Median` takes only integers.
/// - `Scatter` and `Histogram` add integers, or take the greatest of some that are not negative. A scatter's
///   coordinates lie inside its result.
/// - An f32 sum under a template has a few hundred taps at most.
/// - There is no dead code.
pub fn legalise(module: &mut Module, passes: &Passes) {
    split(module, passes);
    run(LEGALISE, module, passes);
    debug_assert_eq!(verify_legal(module), Ok(()), "after legalising");
}

/// The first step of legalising, unless it has been taken.
pub fn split(module: &mut Module, passes: &Passes) {
    run(
        &[Always("split-arrays", |module, passes| !module.is_split && split_arrays(module, passes))],
        module,
        passes,
    );
}

/// Applies a rewrite that a later level of the compiler needs.
pub fn rewrite(module: &mut Module, passes: &Passes, pass: &mut impl Rewrite) {
    rebuild(module, passes, pass);
    run(&[Always("rewrite", |_, _| true)], module, passes);
}

fn run(steps: &[PipelineStep], module: &mut Module, passes: &Passes) {
    for step in steps {
        let (name, changed) = match *step {
            Always(name, run) => (name, run(module, passes)),
            With(pass, run) => (pass.name(), passes.enabled(pass) && run(module, passes)),
        };
        if changed {
            check(module, name);
            remove_dead_code(module, passes);
            check(module, Pass::DeadCode.name());
        }
    }
}

fn check(module: &Module, step: &str) {
    if cfg!(debug_assertions)
        && let Err(fault) = verify(module)
    {
        panic!("the IR is malformed after `{step}`: {fault}");
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use mlang::{NoImports, SourceFile, compile};

    use super::*;

    #[test]
    #[should_panic(expected = "after `hoist`: line 1")]
    fn the_pass_at_fault_is_named() {
        let source = SourceFile::new("p.m", "output out: image<i64>; out = X + Y;");
        let mut module = crate::lower_for_sizes(&compile(source, &mut NoImports).unwrap(), [4, 4], [4, 4]);
        let reverse: PassFn = |module, _| {
            module.body.insts.reverse();
            true
        };
        run(&[Always("simplify", simplify), With(Pass::Hoist, reverse)], &mut module, &Passes::all());
    }
}
