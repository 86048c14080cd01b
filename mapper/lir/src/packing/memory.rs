//! Loads and stores of whole registers, and the ends of transfers.

use ir::{Kind, Pass, Passes, Range, Storage};

use super::{Abilities, PackedValue, Packer, RegisterList};
use crate::{
    Access, Function, Inst, Object, Op, Packed, Transfer, TransferRows, Type, Unit, Val, Width, Word, to_args,
};

/// The longest stride of a modulo access.
const LONGEST_MODULO: u32 = 4;

const VECTOR: Type = Type { kind: Kind::Int, unit: Unit::Vector, range: Range::FULL };

/// The longest stride that needs no address for each lane.
#[derive(Clone, Copy)]
pub(super) struct Strides(u32);

impl Strides {
    pub fn of(abilities: Abilities, passes: &Passes) -> Self {
        match (abilities.has_flexible_accesses, passes.enabled(Pass::ModuloAccess)) {
            (true, _) => Self(u32::MAX),
            (_, true) => Self(LONGEST_MODULO),
            _ => Self(1),
        }
    }

    /// Whether each lane needs an address of its own.
    pub fn is_indexed(self, function: &Function, access: Access, inst: &Inst) -> bool {
        inst.args[0].is_some_and(|index| function.insts[index].ty.unit == Unit::Vector)
            || access.stride > self.0
            || (access.stride == 0 && matches!(inst.op, Op::Store(_)))
    }
}

impl Packer<'_> {
    pub(super) fn load(&mut self, access: Access, inst: &Inst) -> PackedValue {
        if let Some(found) =
            self.look_up_bytes(access, inst).or_else(|| self.look_up_in_registers(access, inst))
        {
            return found;
        }
        let (width, places) = self.places(access, inst);
        if access.stride == 0 && !self.widths.strides.is_indexed(self.source, access, inst) {
            if self.abilities.has_flexible_accesses {
                let all = self.builder.push(Op::Load(access), [places[0].0, None, None], VECTOR);
                return PackedValue::Vector(width, RegisterList::from_elem(all, places.len()));
            }
            let first = self.builder.push(
                Op::Load(Access { stride: 1, ..access }),
                [places[0].0, None, None],
                VECTOR,
            );
            let operands = [first, self.int(0)];
            let all = self.packed(Packed::Duplicate, width, &operands);
            return PackedValue::Vector(width, RegisterList::from_elem(all, places.len()));
        }
        if self.pairs.alternates() && width == Width::W16 {
            let load = |(index, access)| self.builder.pure(Op::Load(access), [index, None, None], VECTOR);
            let halves: RegisterList = places.into_iter().map(load).collect();
            let parts = [Packed::Even, Packed::Odd].map(|part| self.packed(part, width, &halves));
            return PackedValue::Vector(width, parts.into_iter().collect());
        }
        let load = |(index, access)| self.builder.push(Op::Load(access), [index, None, None], VECTOR);
        PackedValue::Vector(width, places.into_iter().map(load).collect())
    }

    /// If `first` is the first register of a load, the same elements loaded again into wider lanes.
    pub(super) fn load_widened(
        &mut self,
        first: Val,
        storage: Storage,
        width: Width,
    ) -> Option<RegisterList> {
        let Inst { op: Op::Load(access @ Access { stride: 1, .. }), args, lanes: 0, .. } =
            self.builder.function().insts[first]
        else {
            return None;
        };
        let is_gather = args[0].is_some_and(|index| self.builder.unit(index) == Unit::Vector);
        // Where arithmetic widens, the narrow register is at hand and a second load gains nothing.
        let gains = self.abilities.has_flexible_accesses && !self.abilities.widens_in_arithmetic;
        if is_gather || !gains || !self.passes.enabled(Pass::Select) {
            return None;
        }
        let each = self.capacity(width) as u32;
        self.builder.set_lanes(each);
        let part =
            |at| Access { offset: access.offset + (at * each * storage.bytes()) as i32, storage, ..access };
        let parts = 0..self.count(width) as u32;
        let registers = parts.map(|at| self.builder.pure(Op::Load(part(at)), args, VECTOR)).collect();
        self.builder.set_lanes(0);
        Some(registers)
    }

    /// A table of bytes that bytes index, for a target that has an instruction for it.
    fn look_up_bytes(&mut self, access: Access, inst: &Inst) -> Option<PackedValue> {
        let index =
            inst.args[0].filter(|&index| !self.is_scalar(index) && self.passes.enabled(Pass::Select))?;
        let (range, room) = (self.widths.range(index), self.source.objects[access.object].bytes as i64);
        let is_inside = Range::of(Storage::U8).contains(range) && access.offset == 0 && range.max < room;
        if !self.looks_up_bytes || !is_inside || access.storage.bytes() > 1 {
            return None;
        }
        let (length, items) = (self.int(range.max as i32 + 1), self.registers(index, Width::W8));
        let look_up = |items| {
            let items = self.in_register(items);
            let index = self.builder.push(Op::Indexed, [None, Some(items), Some(length)], VECTOR);
            self.builder.push(Op::Load(access), [Some(index), None, None], VECTOR)
        };
        Some(PackedValue::Vector(Width::W8, items.into_iter().map(look_up).collect()))
    }

    /// Loads a short table into registers, which is loop-invariant, and looks elements up by shuffles.
    fn look_up_in_registers(&mut self, access: Access, inst: &Inst) -> Option<PackedValue> {
        let index =
            inst.args[0].filter(|&index| !self.is_scalar(index) && self.passes.enabled(Pass::Select))?;
        let (range, width) = (self.widths.range(index), Width::of(access.storage));
        let (bytes, room) = (i64::from(self.register_bytes), self.source.objects[access.object].bytes as i64);
        let count = (range.max + i64::from(width.bytes()) + bytes - 1) / bytes;
        let is_inside =
            range.min >= 0 && access.offset >= 0 && i64::from(access.offset) + count * bytes <= room;
        if !is_inside || count > self.abilities.table_registers.into() || self.is_ring(access.object) {
            return None;
        }
        let scaled = &self.source.insts[self.source.unassumed(index)];
        let items = match width {
            Width::W8 => index,
            _ if scaled.op == Op::Word(Word::Mul)
                && self.source.word(scaled.arg(1)) == Some(width.bytes() as i32) =>
            {
                scaled.arg(0)
            }
            _ => return None,
        };
        let part = |at: i64| Access { offset: access.offset + (at * bytes) as i32, stride: 1, ..access };
        let mut table: RegisterList =
            (0..count).map(|at| self.builder.push(Op::Load(part(at)), [None; 3], VECTOR)).collect();
        table.resize(table.len().next_multiple_of(2), table[0]);
        let items = self.registers(items, width);
        Some(PackedValue::Vector(
            width,
            items.into_iter().map(|items| self.permute(&table, items, width)).collect(),
        ))
    }

    /// Whether transfers fill an object part by part. One part must not be read while it is being filled.
    fn is_ring(&self, object: Object) -> bool {
        self.source.insts.values().any(|inst| {
            matches!(inst.op, Op::Transfer(it) if self.source.transfers[it].to.object == object)
                && self.source.word(inst.arg(1)).is_none()
        })
    }

    pub(super) fn store(&mut self, access: Access, inst: &Inst) {
        let (width, places) = self.places(access, inst);
        let values = self.registers(inst.arg(1), width);
        let guards = inst.args[2].map(|guard| self.guards(guard, width));
        self.builder.set_lanes(self.used(width) as u32);
        for (at, (index, access)) in places.into_iter().enumerate() {
            let guard = guards.as_ref().map(|guards| guards[at]);
            self.builder.effect(Op::Store(access), [index, Some(values[at]), guard]);
        }
        self.builder.set_lanes(0);
    }

    /// The width of the registers that an access moves, and for each of them the index and the constant part.
    fn places(&mut self, access: Access, inst: &Inst) -> (Width, Vec<(Option<Val>, Access)>) {
        let is_indexed = self.widths.strides.is_indexed(self.source, access, inst);
        let width = if is_indexed { Width::W32 } else { Width::of(access.storage) };
        if let Some(index) = inst.args[0].filter(|&index| !self.is_scalar(index)) {
            let (base, offsets) = self.base_and_offsets(index);
            let offsets = self.registers(offsets, width);
            return (
                width,
                offsets.into_iter().map(|offsets| (self.indexed(base, offsets), access)).collect(),
            );
        }
        let mut index = inst.args[0].map(|index| self.scalar(index));
        let (pitch, capacity) =
            (i64::from(access.stride * access.storage.bytes()), self.capacity(width) as i64);
        if is_indexed {
            let offsets = self.pattern(&(0..capacity).map(|lane| lane * pitch).collect::<Vec<_>>(), width);
            index = self.indexed(index, offsets);
        }
        let offset = |at: usize| access.offset.wrapping_add((at as i64 * capacity * pitch) as i32);
        (width, (0..self.count(width)).map(|at| (index, Access { offset: offset(at), ..access })).collect())
    }

    /// A scalar term of an index needs no broadcast.
    fn base_and_offsets(&mut self, index: Val) -> (Option<Val>, Val) {
        let sum = &self.source.insts[self.source.unassumed(index)];
        if sum.op == Op::Word(Word::Add)
            && self.passes.enabled(Pass::Select)
            && !self.abilities.has_flexible_accesses
        {
            for (base, offsets) in [(sum.arg(0), sum.arg(1)), (sum.arg(1), sum.arg(0))] {
                if self.is_scalar(base) {
                    return (Some(self.scalar(base)), offsets);
                }
            }
        }
        (None, index)
    }

    fn indexed(&mut self, base: Option<Val>, offsets: Val) -> Option<Val> {
        let offsets = self.in_register(offsets);
        Some(self.builder.push(Op::Indexed, [base, Some(offsets), None], VECTOR))
    }

    /// The instruction names its near object. The mark after it keeps the external one live.
    pub(super) fn start(&mut self, transfer: Transfer, inst: &Inst) {
        let info = self.source.transfers[transfer];
        let operands = [
            self.address(info.from, inst.arg(0)),
            self.address(info.to, inst.arg(1)),
            self.scalar(inst.arg(2)),
        ];
        self.builder.effect(inst.op, to_args(&operands));
        let is_incoming = self.source.objects[info.from.object].unit == Unit::External;
        self.builder.keep(if is_incoming { info.from.object } else { info.to.object });
    }

    fn address(&mut self, TransferRows { object, offset, .. }: TransferRows, index: Val) -> Val {
        let constant = self.source.word(index);
        let index = constant.is_none().then(|| self.scalar(index));
        let access = Access {
            object,
            offset: offset.wrapping_add(constant.unwrap_or(0)),
            storage: Storage::U8,
            stride: 1,
        };
        self.builder.push(Op::AddressOf(access), [index, None, None], Type { unit: Unit::Scalar, ..VECTOR })
    }
}
