//! The order of the passes.

use crate::build::simplify;
use crate::legalise::{expand_operations, split_arrays};
use crate::optimise::*;
use crate::ranges::narrow_carried;
use crate::{Module, Passes, verify, verify_legal};

pub fn optimise(module: &mut Module, passes: &Passes) {
    verify(module).unwrap();
    simplify(module, passes);
    remove_dead_code(module, passes);
    narrow_carried(module, passes);
    simplify(module, passes);
    remove_dead_code(module, passes);
    verify(module).unwrap();
}

pub fn legalise(module: &mut Module, passes: &Passes) {
    split_arrays(module, passes);
    expand_operations(module, passes);
    remove_dead_code(module, passes);
    verify_legal(module).unwrap();
}
