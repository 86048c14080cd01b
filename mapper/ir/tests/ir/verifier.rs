//! The verifier finds modules that have been corrupted.

use mmap_ir::{Inst, InstKind, Kind, Loop, Module, Passes, verify, verify_legal};

use crate::{optimised, program};

fn module() -> Module {
    let source = "input img: image<u8>; output out: image<i64>; out = img * 3; while out > 9 { out /= 2; }";
    optimised(&program(source), [4, 4], &Passes::all())
}

fn the_loop(module: &mut Module) -> &mut Loop {
    match module.body.insts.last_mut() {
        Some(Inst { kind: InstKind::Loop(looped), .. }) => looped,
        _ => panic!("the program ends with a loop"),
    }
}

fn broken_rule(corrupt: impl FnOnce(&mut Module)) -> &'static str {
    let mut module = module();
    corrupt(&mut module);
    verify(&module).unwrap_err().rule
}

#[test]
fn each_corruption_breaks_its_own_rule() {
    assert_eq!(verify(&module()), Ok(()));
    assert_eq!(
        broken_rule(|it| it.body.insts.insert(0, it.body.insts[0].clone())),
        "a value is defined once"
    );
    assert_eq!(
        broken_rule(|it| it.body.yields[0] = the_loop(it).carried[0].current),
        "a value is visible at its uses"
    );
    assert_eq!(
        broken_rule(|it| the_loop(it).body.yields.reverse()),
        "values have the types that receive them"
    );
    assert_eq!(broken_rule(|it| it.inputs[0].ty.kind = Kind::Float), "an operation accepts its operands");
    assert_eq!(broken_rule(|it| it.origins.clear()), "an instruction has a source line");
    let stray_break = |module: &mut Module| {
        let exit = the_loop(module)
            .body
            .insts
            .iter()
            .find(|inst| matches!(inst.kind, InstKind::Break { .. }))
            .cloned();
        module.body.insts.extend(exit);
    };
    assert_eq!(broken_rule(stray_break), "`Break` stands in a loop");
}

#[test]
fn a_mask_is_not_legal() {
    assert_eq!(verify_legal(&module()).unwrap_err().rule, "a legal module has no `Where`");
}
