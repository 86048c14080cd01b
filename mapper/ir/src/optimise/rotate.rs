//! Moves the test of a loop such as `while changed { …; changed = any(…); }` to the end of its body, next to the
//! reduction that decides it. The flag then need not be carried.
//!
//! ```text
//! loop { break if !changed; …; changed = any(m) }  →  loop { …; break if !any(m) }
//! ```

use cranelift_entity::PrimaryMap;
use smallvec::smallvec;

use crate::build::simplify;
use crate::graph::{Graph, Term};
use crate::{Block, Elem, Inst, InstKind, Kind, Loop, LoopKind, Module, Op, Passes, Type, Value, ValueInfo};

pub(crate) fn rotate_loops(module: &mut Module, passes: &Passes) -> bool {
    module.body.any(&|inst| matches!(inst, InstKind::Loop(Loop { kind: LoopKind::Open, .. })))
        && rotate_within(&Graph::of(module), &mut module.body, &mut module.values)
        && simplify(module, passes)
}

fn rotate_within(graph: &Graph, block: &mut Block, values: &mut PrimaryMap<Value, ValueInfo>) -> bool {
    let mut rotated = false;
    for inst in &mut block.insts {
        inst.kind.blocks_mut().for_each(|block| rotated |= rotate_within(graph, block, values));
        if let InstKind::Loop(looped @ Loop { kind: LoopKind::Open, .. }) = &mut inst.kind {
            rotated |= rotate(graph, looped, values).is_some();
        }
    }
    rotated
}

fn rotate(graph: &Graph, looped: &mut Loop, values: &mut PrimaryMap<Value, ValueInfo>) -> Option<()> {
    let Loop { carried, body, .. } = looped;
    let test = body.insts.iter().position(|inst| !matches!(inst.kind, InstKind::Eval { .. }))?;
    let InstKind::Break { condition, values: ref given } = body.insts[test].kind else { return None };
    let (flag, goes_on) = match graph.term(condition) {
        Term::Unary(Elem::Not, flag) => (flag, true),
        _ => (condition, false),
    };
    let position = carried.iter().position(|carried| carried.current == flag)?;
    let is_entered = graph.term(carried[position].init) == Term::Bool(goes_on);
    if !is_entered || !carried.iter().map(|carried| &carried.current).eq(given) {
        return None;
    }
    let (origin, mut condition) = (body.insts.remove(test).origin, body.yields[position]);
    if goes_on {
        let dest = values.push(ValueInfo { ty: Type::scalar(Kind::Bool), name: None });
        let op = Op::Elem(Elem::Not, smallvec![std::mem::replace(&mut condition, dest)]);
        body.insts.push(Inst { kind: InstKind::Eval { dest, op }, origin });
    }
    body.insts.push(Inst { kind: InstKind::Break { condition, values: body.yields.clone() }, origin });
    Some(())
}
