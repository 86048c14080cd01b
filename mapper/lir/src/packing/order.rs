//! Orders a packed function to lower its register pressure, in the manner of Sethi and Ullman, and drops dead code.
//!
//! Packing emits each operation for all the registers of a value. If that needs fewer registers, a basic block is
//! instead ordered depth first from each store.
//!
//! ```text
//! load a0; load a1; f a0; f a1; store a0; store a1    =>    load a0; f a0; store a0; load a1; f a1; store a1
//! ```

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::Kind;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{Function, Inst, Object, Op, Unit, Usage, Val};

/// A mask counts as this many vectors, because there are fewer mask registers.
const MASK_WEIGHT: u32 = 6;

pub(super) fn reorder(function: &mut Function) {
    let usage = Usage::of(function);
    let (mut order, live): (Vec<Val>, Vec<Val>) = function
        .insts
        .keys()
        .filter(|&value| usage.is_live(value))
        .partition(|&value| function.literal(value).is_some());
    let is_straight = |op: Op| op.gives_value() || matches!(op, Op::Store(_) | Op::Set(_));
    for block in live.split_inclusive(|&value| !is_straight(function.insts[value].op)) {
        let deep = DepthFirst::order(function, &usage, block);
        let is_better = peak(function, &usage, &deep) < peak(function, &usage, block);
        order.extend_from_slice(if is_better { &deep } else { block });
    }
    let (mut insts, mut renamed) =
        (PrimaryMap::with_capacity(order.len()), SecondaryMap::<_, Option<Val>>::new());
    for value in order {
        let inst = function.insts[value];
        renamed[value] = Some(insts.push(Inst { args: inst.args.map(|operand| renamed[operand?]), ..inst }));
    }
    function.insts = insts;
}

fn is_movable(inst: &Inst) -> bool {
    inst.ty.unit == Unit::Vector && matches!(inst.op, Op::Word(_) | Op::Load(_) | Op::Indexed)
}

fn weight(inst: &Inst) -> u32 {
    if inst.ty.kind == Kind::Bool { MASK_WEIGHT } else { 1 }
}

/// The peak weighted pressure of the block's own vectors.
fn peak(function: &Function, usage: &Usage, order: &[Val]) -> u32 {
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
