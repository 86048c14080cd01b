//! Chooses the integer images to slice. Those that are computed from one another go together or not at all, since an
//! integer that is needed whole as well would be computed twice.

use cranelift_entity::EntitySet;
use ir::taps::NEAR;
use ir::{Block, Definitions, Elem, Filter, InstKind, Kind, Op, Range, Value};
use rustc_hash::FxHashMap;

use crate::facts::Facts;
use crate::target::Target;

/// A circuit for a wider integer has more gates than a word has pixels to share them.
const SMALL: Range = Range::new(-63, 63);
const SMALL_STATE: Range = Range::new(0, 15);
const MOST_TAPS: usize = 49;
/// A count of neighbours takes about as many gates as it takes operations on so many single pixels.
const LEAST_LANES: u32 = 6;
/// Outside a loop, it must pay for packing and unpacking as well.
const LEAST_LANES_FOR_ONE_STEP: u32 = 16;
/// A look-up takes a gate or more for each of these.
const SMALL_INDEX: Range = Range::new(0, 31);

struct Choice<'a> {
    facts: &'a Facts<'a>,
    target: &'a dyn Target,
    /// The integers that each one is computed from or into.
    links: FxHashMap<Value, Vec<Value>>,
    /// The reads of neighbours. After those of a loop come its other integers, each with a read whose slicing makes
    /// theirs worth while.
    seeds: Vec<(Value, Option<Value>)>,
    spoilt: EntitySet<Value>,
}

pub(super) fn choose(facts: &Facts, target: &dyn Target) -> EntitySet<Value> {
    let (links, seeds, spoilt) = Default::default();
    let mut choice = Choice { facts, target, links, seeds, spoilt };
    choice.spoil(&facts.module.body.yields);
    choice.block(&facts.module.body, false);
    let (mut chosen, mut seen) = (EntitySet::new(), EntitySet::new());
    for &(seed, read) in &choice.seeds {
        if read.is_some_and(|read| !chosen.contains(read)) {
            continue;
        }
        let (mut group, mut pending) = (Vec::new(), vec![seed]);
        while let Some(value) = pending.pop() {
            if seen.insert(value) {
                group.push(value);
                pending.extend(choice.links.get(&value).into_iter().flatten());
            }
        }
        if !group.iter().any(|&value| choice.spoilt.contains(value)) {
            chosen.extend(group);
        }
    }
    chosen
}

impl Choice<'_> {
    fn block(&mut self, block: &Block, in_loop: bool) {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } => self.op(*dest, op, in_loop),
                InstKind::Loop(looped) if !looped.is_recurrence() => {
                    let exits = looped.body.break_values();
                    for (place, carried) in looped.carried.iter().enumerate() {
                        let nexts =
                            exits.iter().map(|values| values[place]).chain([looped.body.yields[place]]);
                        self.link(&Vec::from_iter(nexts.chain([carried.current])));
                        self.spoil(&[carried.result]);
                        if !SMALL_STATE.contains(self.facts.ranges[carried.current]) {
                            self.spoil(&[carried.current]);
                        }
                    }
                    let before = self.seeds.len();
                    self.block(&looped.body, true);
                    if let Some(&(read, _)) = self.seeds.get(before) {
                        let mut others = Vec::from_iter(looped.carried.iter().map(|carried| carried.current));
                        looped.body.walk_ops(|dest, _| others.push(dest));
                        others.retain(|&it| {
                            self.links.contains_key(&it) && self.facts.size(it) == self.facts.size(read)
                        });
                        self.seeds.extend(others.into_iter().map(|other| (other, Some(read))));
                    }
                }
                InstKind::Break { .. } => {}
                other => {
                    self.spoil(&[other.defined(), other.operands().to_vec()].concat());
                    let is_branch = matches!(other, InstKind::If { .. });
                    other.blocks().for_each(|inner| self.block(inner, in_loop && is_branch));
                }
            }
        }
    }

    fn op(&mut self, dest: Value, op: &Op, in_loop: bool) {
        let (facts, values) = (self.facts, [&op.operands()[..], &[dest]].concat());
        let is_small = |&value: &Value| SMALL.contains(facts.ranges[value]);
        let is_natural = |&value: &Value| facts.ranges[value].min >= 0;
        let is_constant = |value: Value| facts.ranges[value].single().is_some();
        let has_circuit = match *op {
            // It is free, so it may be needed whole as well.
            Op::Elem(Elem::BoolToInt, _) => return,
            Op::Elem(Elem::Eq | Elem::Ne | Elem::Lt | Elem::Le, _) => {
                values.iter().all(|value| is_small(value) || !facts.is_image(*value))
            }
            Op::Index { array, index } if facts.is_image(index) && facts.is_table(array) => {
                SMALL_INDEX.contains(facts.ranges[index])
                    && SMALL_STATE.contains(facts.ranges[dest])
                    && is_natural(&array)
            }
            _ if !values.iter().all(is_small) => false,
            Op::Elem(Elem::Add | Elem::Sub | Elem::Neg, _) | Op::Splat(_) => true,
            Op::Elem(Elem::Mul | Elem::Shl, ref operands) => {
                is_constant(operands[1]) && is_natural(&operands[1])
            }
            _ if !values.iter().filter(|&&it| facts.is_image(it)).all(is_natural) => false,
            Op::Elem(Elem::Shr, ref operands) => is_constant(operands[1]),
            Op::Elem(Elem::Select | Elem::Min | Elem::Max | Elem::And | Elem::Or | Elem::Xor, _) => {
                values.iter().all(is_natural)
            }
            Op::Shift { dx, dy, border, .. } => {
                let is_near = |offset| is_constant(offset) && NEAR.contains(facts.ranges[offset]);
                is_near(dx) && is_near(dy) && border.constant().iter().all(is_natural)
            }
            Op::Template { filter: Filter::Linear, ref taps, border, .. } => {
                let is_positive = taps
                    .iter()
                    .all(|tap| tap.weight.integer().is_some_and(|it| (1..=SMALL.max).contains(&it)));
                taps.len() <= MOST_TAPS && is_positive && border.constant().iter().all(is_natural)
            }
            _ => false,
        };
        if !has_circuit {
            let is_free = |&value: &Value| matches!(facts.op(value), Some(Op::Elem(Elem::BoolToInt, _)));
            return self.spoil(&Vec::from_iter(values.into_iter().filter(|value| !is_free(value))));
        }
        self.link(&values);
        let reads_neighbours =
            matches!(op, Op::Shift { .. } | Op::Template { .. }) && self.is_integer_image(dest);
        let least = if in_loop { LEAST_LANES } else { LEAST_LANES_FOR_ONE_STEP };
        if reads_neighbours && self.target.bits_in_a_word(facts.size(dest)) >= least {
            self.seeds.push((dest, None));
        }
    }

    fn is_integer_image(&self, value: Value) -> bool {
        self.facts.is_image(value) && self.facts.module.values[value].ty.kind == Kind::Int
    }

    fn link(&mut self, values: &[Value]) {
        let integers = Vec::from_iter(values.iter().copied().filter(|&value| self.is_integer_image(value)));
        integers.iter().for_each(|&value| self.links.entry(value).or_default().extend(&integers));
    }

    fn spoil(&mut self, values: &[Value]) {
        self.spoilt.extend(values.iter().copied());
    }
}
