//! Lets the lanes that have left a per-pixel loop compute anything, in the values that nothing reads there.
//!
//! ```text
//! z = select(active, z * z + c, z)  →  z = z * z + c     if only the active lanes ever read z
//! ```
//!
//! The masks of an iteration form a chain, each within the one before: the carried one first, and the yielded one
//! last. A value's depth says how far along that chain it is needed: 0 in every lane, 1 in those of the first mask.

use ir::{Block, Elem, InstKind, Loop, LoopKind, Op, Value};
use rustc_hash::FxHashMap;

/// Afterwards a value's range holds only in the lanes where it is needed.
pub(super) fn drop_needless_selections(block: &mut Block, is_used: &impl Fn(Value) -> bool) {
    for inst in &mut block.insts {
        inst.kind.blocks_mut().for_each(|inner| drop_needless_selections(inner, is_used));
        if let InstKind::Loop(looped) = &mut inst.kind
            && let Some(masks) = chain_of_masks(looped)
        {
            simplify(looped, &masks, is_used);
        }
    }
}

fn simplify(looped: &mut Loop, masks: &[Value], is_used: &impl Fn(Value) -> bool) {
    let mut is_kept: Vec<bool> =
        looped.carried.iter().map(|carried| is_used(carried.result) || carried.current == masks[0]).collect();
    let depths = loop {
        let depths = Depths::of(looped, masks, &is_kept);
        let is_missed = |&place: &usize| !is_kept[place] && depths.needed(looped.carried[place].current) == 0;
        let missed: Vec<usize> = (0..is_kept.len()).filter(is_missed).collect();
        if missed.is_empty() {
            break depths;
        }
        missed.into_iter().for_each(|place| is_kept[place] = true);
    };
    for inst in &mut looped.body.insts {
        if let InstKind::Eval { dest, op } = &mut inst.kind
            && let Op::Elem(Elem::Select, operands) = op
            && depths.of_mask(operands[0]).is_some_and(|depth| depths.needed(*dest) >= depth)
        {
            *op = Op::Splat(operands[1]);
        }
    }
}

fn chain_of_masks(looped: &Loop) -> Option<Vec<Value>> {
    let LoopKind::PerPixel { active } = looped.kind else { return None };
    let mut wider = FxHashMap::default();
    for inst in &looped.body.insts {
        if let InstKind::Eval { dest, op: Op::Elem(Elem::And, operands) } = &inst.kind
            && let Some(&mask) = operands.iter().find(|&mask| *mask == active || wider.contains_key(mask))
        {
            wider.insert(*dest, mask);
        }
    }
    let last = looped.body.yields[looped.carried.iter().position(|carried| carried.current == active)?];
    let mut masks: Vec<Value> = std::iter::successors(Some(last), |mask| wider.get(mask).copied()).collect();
    masks.reverse();
    (masks[0] == active).then_some(masks)
}

struct Depths<'m> {
    masks: &'m [Value],
    needed: FxHashMap<Value, usize>,
}

impl<'m> Depths<'m> {
    /// The depths if the carried values that are not kept matter only to the lanes that go on.
    fn of(looped: &Loop, masks: &'m [Value], is_kept: &[bool]) -> Self {
        let mut depths = Self { masks, needed: FxHashMap::default() };
        for (&next, &is_kept) in looped.body.yields.iter().zip(is_kept) {
            depths.need(next, if is_kept { 0 } else { masks.len() });
        }
        for inst in looped.body.insts.iter().rev() {
            match &inst.kind {
                InstKind::Eval { dest, op: Op::Elem(elem, operands) } => depths.elem(*dest, *elem, operands),
                InstKind::Eval { dest, op: Op::Splat(source) | Op::Index { index: source, .. } } => {
                    depths.need(*source, depths.needed(*dest));
                }
                InstKind::Break { condition, values } => {
                    depths.need(*condition, 0);
                    values
                        .iter()
                        .zip(is_kept)
                        .filter(|pair| *pair.1)
                        .for_each(|pair| depths.need(*pair.0, 0));
                }
                other => {
                    let mut read = other.operands();
                    other
                        .blocks()
                        .for_each(|block| block.walk(&mut |inst| read.extend(inst.kind.operands())));
                    read.into_iter().for_each(|value| depths.need(value, 0));
                }
            }
        }
        depths
    }

    fn elem(&mut self, dest: Value, elem: Elem, operands: &[Value]) {
        let own = self.needed(dest);
        let (mask, masked) = match elem {
            Elem::And if self.of_mask(operands[0]) < self.of_mask(operands[1]) => (1, 0),
            Elem::And | Elem::Select => (0, 1),
            _ => return operands.iter().for_each(|&operand| self.need(operand, own)),
        };
        let depth = self.of_mask(operands[mask]).unwrap_or(0);
        for (place, &operand) in operands.iter().enumerate() {
            self.need(operand, if place == masked { own.max(depth) } else { own });
        }
    }

    fn of_mask(&self, value: Value) -> Option<usize> {
        self.masks.iter().position(|&mask| mask == value).map(|place| place + 1)
    }

    fn needed(&self, value: Value) -> usize {
        self.needed.get(&value).copied().unwrap_or(usize::MAX)
    }

    fn need(&mut self, value: Value, depth: usize) {
        self.needed.insert(value, self.needed(value).min(depth));
    }
}
