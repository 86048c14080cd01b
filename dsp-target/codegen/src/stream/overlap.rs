//! Keeps the DMA engine busy from a program's first cycle to its last.
//!
//! ```text
//! start parameters; await; start tile; ...; await    =>    start parameters; start tile; await all but 1; ...
//! ```

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::Literal;
use lir::{Builder, Function, Inst, Object, Op, Unit, Val};

/// Starts the first tiles before the wait for the parameters, and drops the last wait: a run ends only
/// when its transfers have.
pub fn overlap_transfers(function: &mut Function) {
    let mut order: Vec<Val> = function.insts.keys().collect();
    order.sort_by_key(|&value| !matches!(function.insts[value].op, Op::Const(_)));
    let is_mark = |value: &Val| matches!(function.insts[*value].op, Op::Keep(_));
    if let Some(last) = order.iter().rposition(|value| !is_mark(value))
        && matches!(function.insts[order[last]].op, Op::Await(_))
    {
        order.remove(last);
    }
    start_early(function, &mut order);
    let (mut insts, mut renamed) = (PrimaryMap::new(), SecondaryMap::<Val, Option<Val>>::new());
    for value in order {
        let inst = function.insts[value];
        renamed[value] = Some(insts.push(Inst { args: inst.args.map(|arg| renamed[arg?]), ..inst }));
    }
    function.insts = insts;
}

/// Takes back the wait with which the last pass has just ended, so that the next one's first tile comes in right behind
/// its last results. Transfers are served in order, so that tile has those results.
///
/// Returns the buffers that must keep their memory until the next wait. They take at most `room` bytes.
pub fn skip_last_wait(lir: &mut Builder, room: u64) -> Vec<Object> {
    let function = lir.function_mut();
    let is_arithmetic = |op: Op| op.gives_value() && !matches!(op, Op::Load(_));
    let mut since = function.insts.iter().rev().filter(|(_, inst)| !is_arithmetic(inst.op)).peekable();
    let mut buffers = Vec::new();
    while let Some((_, &Inst { op: Op::Keep(object), .. })) = since.peek().copied() {
        buffers.push(object);
        since.next();
    }
    let wait = since.next().filter(|(_, inst)| inst.op == Op::Await(0)).map(|(wait, _)| wait);
    let objects = || buffers.iter().map(|&buffer| &function.objects[buffer]);
    let fits =
        objects().all(|it| it.unit == Unit::Vector) && objects().map(|it| it.bytes).sum::<u64>() <= room;
    let Some((wait, &buffer)) = wait.zip(buffers.first()).filter(|_| fits) else { return Vec::new() };
    function.insts[wait].op = Op::Keep(buffer);
    buffers
}

/// Hoists above the first wait the transfers that depend on nothing computed or stored. That wait excludes them.
fn start_early(function: &mut Function, order: &mut [Val]) {
    let may_pass = |inst: &Inst| inst.op.gives_value() || matches!(inst.op, Op::Set(_) | Op::Keep(_));
    let is_ready = |inst: &Inst| {
        matches!(inst.op, Op::Transfer(_))
            && inst.operands().all(|arg| matches!(function.literal(arg), Some(Literal::Int(_))))
    };
    let Some(mut wait) = order
        .iter()
        .position(|&value| !may_pass(&function.insts[value]) && !is_ready(&function.insts[value]))
    else {
        return;
    };
    let (Op::Await(unfinished), first) = (function.insts[order[wait]].op, wait) else { return };
    for next in wait + 1..order.len() {
        let inst = &function.insts[order[next]];
        if is_ready(inst) {
            order[wait..=next].rotate_right(1);
            wait += 1;
        } else if !may_pass(inst) {
            break;
        }
    }
    function.insts[order[wait]].op = Op::Await(unfinished + (wait - first) as u32);
}
