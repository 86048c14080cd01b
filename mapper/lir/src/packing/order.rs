//! Orders a packed function to lower its register pressure, in the manner of Sethi and Ullman, and drops dead code.
//!
//! Packing emits each operation for all the registers of a value. If that needs fewer registers, a basic block is
//! instead ordered depth first from each store.
//!
//! ```text
//! load a0; load a1; f a0; f a1; store a0; store a1    =>    load a0; f a0; store a0; load a1; f a1; store a1
//! ```
//!
//! A processor that reorders operations looks only so far ahead, and would run long chains one after the other. For
//! such a processor the order is then cut into a few parts, which take turns.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::Kind;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Function, Inst, Object, Op, Unit, Usage, Val};

/// A mask counts as this many vectors, because there are fewer mask registers.
const MASK_WEIGHT: u32 = 6;

/// Shorter parts than this overlap anyway.
const LEAST_PART: usize = 20;

/// Parts take turns only while they fit in `overlapped_registers`.
pub(super) fn reorder(function: &mut Function, overlapped_registers: u32) {
    let usage = Usage::of(function);
    let (mut order, live): (Vec<Val>, Vec<Val>) = function
        .insts
        .keys()
        .filter(|&value| usage.is_live(value))
        .partition(|&value| function.literal(value).is_some());
    let is_straight = |op: Op| op.gives_value() || matches!(op, Op::Store(_) | Op::Set(_));
    for block in live.split_inclusive(|&value| !is_straight(function.insts[value].op)) {
        let deep = DepthFirst::order(function, &usage, block);
        let is_better = peak(function, &usage, &deep, weight) < peak(function, &usage, block, weight);
        let serial = if is_better { &deep } else { block };
        let counts =
            [4, 2].into_iter().filter(|parts| overlapped_registers > 0 && parts * LEAST_PART <= block.len());
        let mut overlapped = counts.map(|parts| in_turns(function, serial, parts));
        let fitting = overlapped.find(|it| peak(function, &usage, it, |_| 1) <= overlapped_registers);
        order.extend_from_slice(fitting.as_deref().unwrap_or(serial));
    }
    let (mut insts, mut renamed) =
        (PrimaryMap::with_capacity(order.len()), SecondaryMap::<_, Option<Val>>::new());
    for value in order {
        let inst = function.insts[value];
        renamed[value] = Some(insts.push(Inst { args: inst.args.map(|operand| renamed[operand?]), ..inst }));
    }
    function.insts = insts;
}

/// Each part in turn places its first instruction that can go next.
fn in_turns(function: &Function, block: &[Val], parts: usize) -> Vec<Val> {
    let (&last, block) = block.split_last().expect("a block is not empty");
    let (mut places, mut waits, mut later) =
        (FxHashMap::default(), Vec::new(), vec![Vec::new(); block.len()]);
    // Whatever touches a variable or a written object keeps its place among the others that do.
    let written = block.iter().filter_map(|&it| {
        if let Op::Store(access) = function.insts[it].op { Some(access.object) } else { None }
    });
    let (written, mut latest) = (FxHashSet::from_iter(written), FxHashMap::default());
    for (place, &value) in block.iter().enumerate() {
        let inst = &function.insts[value];
        let before = match inst.op {
            Op::Word(_) | Op::Indexed | Op::Induction(_) => None,
            Op::Load(access) if !written.contains(&access.object) => None,
            Op::Load(access) | Op::Store(access) => latest.insert(Some(access.object), place),
            _ => latest.insert(None, place),
        };
        let earlier = inst.operands().filter_map(|operand| places.get(&operand).copied()).chain(before);
        waits.push(earlier.inspect(|&it: &usize| later[it].push(place)).count());
        places.insert(value, place);
    }
    let (mut ready, part) = (vec![BinaryHeap::new(); parts], |place: usize| place * parts / block.len());
    (0..block.len()).filter(|&it| waits[it] == 0).for_each(|it| ready[part(it)].push(Reverse(it)));
    let mut order = Vec::with_capacity(block.len() + 1);
    for turn in (0..parts).cycle() {
        if order.len() == block.len() {
            break;
        }
        let Some(Reverse(place)) = ready[turn].pop() else { continue };
        order.push(block[place]);
        for &user in &later[place] {
            waits[user] -= 1;
            ready[part(user)].extend((waits[user] == 0).then_some(Reverse(user)));
        }
    }
    order.push(last);
    order
}

fn is_movable(inst: &Inst) -> bool {
    inst.ty.unit == Unit::Vector && matches!(inst.op, Op::Word(_) | Op::Load(_) | Op::Indexed)
}

fn weight(inst: &Inst) -> u32 {
    if inst.ty.kind == Kind::Bool { MASK_WEIGHT } else { 1 }
}

/// The peak weighted pressure of the block's own vectors.
fn peak(function: &Function, usage: &Usage, order: &[Val], weight: fn(&Inst) -> u32) -> u32 {
    let (mut reads_left, mut live, mut peak) = (FxHashMap::default(), 0, 0);
    for &value in order {
        let inst = &function.insts[value];
        for operand in inst.operands() {
            if let Some(left) = reads_left.get_mut(&operand) {
                *left -= 1;
                live -= if *left == 0 { weight(&function.insts[operand]) } else { 0 };
            }
        }
        if is_movable(inst) {
            reads_left.insert(value, usage.uses[value]);
            live += weight(inst);
            peak = peak.max(live);
        }
    }
    peak
}

struct Movable {
    users: SmallVec<[Val; 2]>,
    reads_left: u32,
}

struct DepthFirst<'a> {
    function: &'a Function,
    start: Val,
    movable: FxHashMap<Val, Movable>,
    placed: FxHashSet<Val>,
    order: Vec<Val>,
}

impl<'a> DepthFirst<'a> {
    fn order(function: &'a Function, usage: &Usage, block: &[Val]) -> Vec<Val> {
        let mut movable: FxHashMap<Val, Movable> = FxHashMap::default();
        for &value in block.iter().filter(|&&value| is_movable(&function.insts[value])) {
            for operand in function.insts[value].operands() {
                movable.entry(operand).and_modify(|operand| operand.users.push(value));
            }
            movable.insert(value, Movable { users: SmallVec::new(), reads_left: usage.uses[value] });
        }
        if movable.is_empty() {
            return block.into();
        }
        let mut this =
            Self { function, start: block[0], movable, placed: FxHashSet::default(), order: Vec::new() };
        let mut loads: FxHashMap<Object, Vec<Val>> = FxHashMap::default();
        let (&last, rest) = block.split_last().expect("a block is not empty");
        for &value in rest {
            match function.insts[value].op {
                Op::Load(access) if this.movable.contains_key(&value) => {
                    loads.entry(access.object).or_default().push(value)
                }
                Op::Store(access) => {
                    function.insts[value].operands().for_each(|operand| this.pull(operand));
                    loads.remove(&access.object).into_iter().flatten().for_each(|load| this.pull(load));
                    this.pull(value);
                }
                _ if this.movable.contains_key(&value) => {}
                _ => this.pull(value),
            }
        }
        rest.iter().chain([&last]).for_each(|&value| this.pull(value));
        this.order
    }

    fn is_there(&self, value: Val) -> bool {
        value < self.start || self.placed.contains(&value) || self.function.literal(value).is_some()
    }

    /// Places a value after its operands, which are visited in their original order.
    fn pull(&mut self, root: Val) {
        let mut path = vec![root];
        while let Some(&value) = path.last() {
            match self.function.insts[value].operands().filter(|&operand| !self.is_there(operand)).min() {
                Some(operand) => path.push(operand),
                None => {
                    path.pop();
                    self.place(value);
                }
            }
        }
    }

    /// Also places each operation that then takes over the register of an operand.
    fn place(&mut self, first: Val) {
        let mut ready = vec![first];
        while let Some(value) = ready.pop() {
            if self.is_there(value) {
                continue;
            }
            self.placed.insert(value);
            self.order.push(value);
            let operands = || self.function.insts[value].operands();
            for operand in operands() {
                self.movable.entry(operand).and_modify(|operand| operand.reads_left -= 1);
            }
            let nearly_dead = operands()
                .filter_map(|operand| self.movable.get(&operand))
                .filter(|each| each.reads_left == 1);
            let users = nearly_dead.chain(self.movable.get(&value)).flat_map(|each| &each.users);
            ready.extend(users.filter(|&&user| self.is_free(user)));
        }
    }

    fn is_free(&self, value: Val) -> bool {
        let inst = &self.function.insts[value];
        let frees = |operand| {
            self.movable.get(&operand).is_some_and(|each| each.reads_left == 1)
                && weight(&self.function.insts[operand]) >= weight(inst)
        };
        matches!(inst.op, Op::Word(_))
            && inst.operands().all(|operand| self.is_there(operand))
            && inst.operands().any(frees)
    }
}
