//! Makes a loop carry the bits of a small integer in its place. The integer is taken apart before each step ends, and
//! put together again as the next one starts. Slicing then cancels the two.

use cranelift_entity::{EntitySet, PrimaryMap};
use ir::{
    Block, Carried, Elem, Inst, InstKind, Kind, Literal, Loop, Module, Op, Origin, Range, Ranges, Type,
    Value, ValueInfo,
};

use super::sums::width;

struct Splitter<'a> {
    values: &'a mut PrimaryMap<Value, ValueInfo>,
    chosen: &'a EntitySet<Value>,
    ranges: &'a Ranges,
    origin: Origin,
    has_split: bool,
}

/// Says whether any loop carried one of the chosen integers.
pub(super) fn carry_bits(module: &mut Module, chosen: &EntitySet<Value>, ranges: &Ranges) -> bool {
    let mut splitter = Splitter {
        values: &mut module.values,
        chosen,
        ranges,
        origin: Origin::from_u32(0),
        has_split: false,
    };
    splitter.block(&mut module.body);
    splitter.has_split
}

impl Splitter<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut inst in std::mem::take(&mut block.insts) {
            inst.kind.blocks_mut().for_each(|inner| self.block(inner));
            let mut after = Vec::new();
            if let InstKind::Loop(looped) = &mut inst.kind {
                self.origin = inst.origin;
                while let Some(place) = looped.carried.iter().position(|it| self.chosen.contains(it.current))
                {
                    self.split(looped, place, &mut block.insts, &mut after);
                }
            }
            block.insts.extend([inst].into_iter().chain(after));
        }
    }

    fn split(&mut self, looped: &mut Loop, place: usize, before: &mut Vec<Inst>, after: &mut Vec<Inst>) {
        let Carried { init, current, result, .. } = looped.carried.remove(place);
        let (count, plane) =
            (width(self.ranges[current].max).max(1), self.values[current].ty.with_kind(Kind::Bool));
        let inits = self.bits(init, count, before);
        let carry = |init| Carried {
            init,
            current: self.value(&plane),
            result: self.value(&plane),
            range: Range::BOOL,
        };
        let bits: Vec<Carried> = inits.into_iter().map(carry).collect();

        self.give_bits_at_exits(&mut looped.body, place, count);
        let next = looped.body.yields.remove(place);
        let nexts = self.bits(next, count, &mut looped.body.insts);
        looped.body.yields.extend(nexts);
        let mut start = Vec::new();
        self.join(current, bits.iter().map(|bit| bit.current), &mut start);
        looped.body.insts.splice(..0, start);
        self.join(result, bits.iter().map(|bit| bit.result), after);
        looped.carried.extend(bits);
        self.has_split = true;
    }

    fn give_bits_at_exits(&mut self, block: &mut Block, place: usize, count: usize) {
        for mut inst in std::mem::take(&mut block.insts) {
            match &mut inst.kind {
                InstKind::Break { values, .. } => {
                    let bits = self.bits(values.remove(place), count, &mut block.insts);
                    values.extend(bits);
                }
                InstKind::Loop(_) => {}
                other => other.blocks_mut().for_each(|inner| self.give_bits_at_exits(inner, place, count)),
            }
            block.insts.push(inst);
        }
    }

    fn bits(&mut self, integer: Value, count: usize, insts: &mut Vec<Inst>) -> Vec<Value> {
        let ty = self.values[integer].ty.clone();
        let bit = |place: usize| {
            let masked = self.with_int(Elem::And, integer, 1 << place, &ty, insts);
            self.with_int(Elem::Ne, masked, 0, &ty.with_kind(Kind::Bool), insts)
        };
        (0..count).map(bit).collect()
    }

    fn join(&mut self, integer: Value, bits: impl Iterator<Item = Value>, insts: &mut Vec<Inst>) {
        let (ty, mut total) = (self.values[integer].ty.clone(), self.int(0, insts));
        for (place, bit) in (0..).zip(bits) {
            let digit = self.add(Op::Elem(Elem::BoolToInt, [bit][..].into()), &ty, insts);
            let term = self.with_int(Elem::Shl, digit, place, &ty, insts);
            total = self.add(Op::Elem(Elem::Add, [term, total][..].into()), &ty, insts);
        }
        // Later code may rely on a range that is less than all the bits can hold.
        let op = Op::Elem(Elem::Min, [total, self.int(self.ranges[integer].max, insts)][..].into());
        insts.push(Inst { kind: InstKind::Eval { dest: integer, op }, origin: self.origin });
    }

    fn with_int(&mut self, elem: Elem, a: Value, b: i64, ty: &Type, insts: &mut Vec<Inst>) -> Value {
        let b = self.int(b, insts);
        self.add(Op::Elem(elem, [a, b][..].into()), ty, insts)
    }

    fn int(&mut self, constant: i64, insts: &mut Vec<Inst>) -> Value {
        self.add(Op::Const([Literal::Int(constant)].into()), &Type::scalar(Kind::Int), insts)
    }

    fn add(&mut self, op: Op, ty: &Type, insts: &mut Vec<Inst>) -> Value {
        let dest = self.value(ty);
        insts.push(Inst { kind: InstKind::Eval { dest, op }, origin: self.origin });
        dest
    }

    fn value(&mut self, ty: &Type) -> Value {
        self.values.push(ValueInfo { ty: ty.clone(), name: None })
    }
}
