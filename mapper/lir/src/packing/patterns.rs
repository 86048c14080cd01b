//! Builds constant vectors: from the lane numbers if they form a ramp, and otherwise from a constant pool.

use ir::{Kind, Literal, Range, Storage};

use super::Packer;
use crate::{
    Access, Builder, Function, Inst, Object, ObjectInfo, Op, Packed, Role, Sign, TransferInfo, TransferRows,
    Type, Unit, Val, Width, to_args,
};

/// Addresses of both ends, the transfer, its mark of the external object, and its await.
const SETUP_STEPS: usize = 5;

/// The constant vectors, which one transfer brings in before anything else runs.
pub(super) struct ConstantPool {
    /// The placeholder instructions that are reserved for that transfer.
    setup: [Val; SETUP_STEPS],
    one: Val,
    object: Option<Object>,
    bytes: Vec<u8>,
}

impl ConstantPool {
    pub fn reserve(builder: &mut Builder) -> Self {
        let one = builder.int(1);
        let unused = Op::Const(Literal::Int(0));
        let ty = Type { kind: Kind::Int, unit: Unit::Scalar, range: Range::FULL };
        let setup = std::array::from_fn(|_| builder.push(unused, [None; 3], ty));
        Self { setup, one, object: None, bytes: Vec::new() }
    }

    pub fn fill(self, function: &mut Function) {
        let Some(near) = self.object else { return };
        let (bytes, row_bytes) = (self.bytes.len() as u64, self.bytes.len() as i32);
        function.objects[near].bytes = bytes;
        let far = function.objects.push(ObjectInfo::new(Unit::External, bytes, Role::Data(self.bytes)));
        let rows = |object| TransferRows { object, offset: 0, pitch: row_bytes };
        let transfer = function.transfers.push(TransferInfo { from: rows(far), to: rows(near), row_bytes });
        let address = |object| Op::AddressOf(Access { object, offset: 0, storage: Storage::U8, stride: 1 });
        let steps = [
            (address(far), [None; 3]),
            (address(near), [None; 3]),
            (Op::Transfer(transfer), to_args(&[self.setup[0], self.setup[1], self.one])),
            (Op::Keep(far), [None; 3]),
            (Op::Await(0), [None; 3]),
        ];
        for (value, (op, args)) in self.setup.into_iter().zip(steps) {
            function.insts[value] = Inst { op, args, ..function.insts[value] };
        }
    }
}

impl Packer<'_> {
    /// A register whose first lanes hold the low bits of `values`.
    pub(super) fn pattern(&mut self, values: &[i64], width: Width) -> Val {
        self.ramp(values, width).unwrap_or_else(|| self.look_up(values, width))
    }

    /// `start + step * clamp(lane, first, last)`
    fn ramp(&mut self, values: &[i64], width: Width) -> Option<Val> {
        let steps: Vec<i64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let Some(first) = steps.iter().position(|&step| step != 0) else {
            return Some(self.filled(values[0] as i32, width));
        };
        let (last, step) = (steps.iter().rposition(|&step| step != 0)? + 1, steps[first]);
        if steps[first..last].iter().any(|&other| other != step) {
            return None;
        }
        let start = values[0] - step * first as i64;
        let stages = [
            (Packed::Max(Sign::Unsigned), first as i64, first > 0),
            (Packed::Min(Sign::Unsigned), last as i64, last < steps.len()),
            (Packed::Mul, step, step != 1),
            (Packed::Add, start, start != 0),
        ];
        let mut ramp = self.packed(Packed::Index, width, &[]);
        for (packed, constant, _) in stages.into_iter().filter(|&(.., is_needed)| is_needed) {
            let constant = self.filled(constant as i32, width);
            ramp = self.packed(packed, width, &[ramp, constant]);
        }
        Some(ramp)
    }

    fn look_up(&mut self, values: &[i64], width: Width) -> Val {
        let lane = |value: &i64| value.to_le_bytes().into_iter().take(width.bytes() as usize);
        let mut entry: Vec<u8> = values.iter().flat_map(lane).collect();
        entry.resize(self.register_bytes as usize, 0);
        let Self { table, builder, .. } = self;
        let position = table.bytes.chunks(entry.len()).position(|other| other == entry);
        let offset = position.map_or(table.bytes.len(), |position| position * entry.len());
        if position.is_none() {
            table.bytes.extend(entry);
        }
        let object = *table.object.get_or_insert_with(|| builder.object(Unit::Vector, 0, Role::Scratch));
        let access =
            Access { object, offset: offset as i32, storage: width.storage(Sign::Unsigned), stride: 1 };
        builder.pure(
            Op::Load(access),
            [None; 3],
            Type { kind: Kind::Int, unit: Unit::Vector, range: Range::FULL },
        )
    }
}
