//! Operations for a vector unit whose lanes share one memory, and the DMA transfers that fill that memory.
//!
//! On such a unit each loop has its own lane count. An instruction keeps the count that was set when it was built, and
//! its vector operands and variables must have the same.

use cranelift_entity::entity_impl;
use ir::{Combine, Kind, Range, Storage};

use super::{Builder, Object, Op, Pattern, Place, Role, Type, Unit, Val, to_args};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Transfer(u32);
entity_impl!(Transfer, "transfer");

/// One end of a transfer: rows that start `offset` bytes into an object and lie `pitch` bytes apart.
#[derive(Clone, Copy, Debug)]
pub struct TransferRows {
    pub object: Object,
    pub offset: i32,
    pub pitch: i32,
}

/// The constant part of a transfer. Exactly one end is external.
#[derive(Clone, Copy, Debug)]
pub struct TransferInfo {
    pub from: TransferRows,
    pub to: TransferRows,
    pub row_bytes: i32,
}

impl TransferInfo {
    /// Whether each row starts where the one before ends, at both ends of the transfer.
    pub fn is_contiguous(&self) -> bool {
        self.from.pitch == self.row_bytes && self.to.pitch == self.row_bytes
    }

    /// Whether its rows are contiguous and are to be moved as a single row.
    pub fn is_block(&self) -> bool {
        self.row_bytes == 1 && self.is_contiguous()
    }
}

impl Builder {
    /// Sets the lane count of later instructions, and returns the previous count.
    pub fn set_lanes(&mut self, lanes: u32) -> u32 {
        std::mem::replace(&mut self.lanes, lanes)
    }

    pub fn lanes(&self) -> u32 {
        self.lanes
    }

    /// A constant vector, with `value(i)` in lane `i`.
    pub fn each_lane(&mut self, value: impl FnMut(i64) -> i64) -> Val {
        let values: Vec<i64> = (0..self.lanes.into()).map(value).collect();
        let range = values.iter().copied().map(Range::exactly).reduce(Range::union).expect("there are lanes");
        if let Some(only) = range.single() {
            return self.int(only);
        }
        let op = Op::EachLane(self.pattern(values));
        self.pure(op, [None; 3], Type { kind: Kind::Int, unit: Unit::Vector, range })
    }

    /// Each lane takes the one that `source` names for it, among the lanes of `a` and then those of `b`.
    pub fn shuffle(&mut self, [a, b]: [Val; 2], source: impl FnMut(i64) -> i64) -> Val {
        if a == b && self.unit(a) == Unit::Scalar {
            return a;
        }
        let op = Op::Shuffle(self.pattern((0..self.lanes.into()).map(source).collect()));
        let ty = Type { kind: self.kind(a), unit: Unit::Vector, range: self.range(a).union(self.range(b)) };
        self.pure(op, to_args(&[a, b]), ty)
    }

    /// One lane, as a scalar.
    pub fn lane(&mut self, value: Val, lane: u32) -> Val {
        match self.ty(value) {
            Type { unit: Unit::Scalar, .. } => value,
            ty => self.pure(Op::Lane(lane), to_args(&[value]), Type { unit: Unit::Scalar, ..ty }),
        }
    }

    /// All the lanes combined into a scalar. Every partial result must lie in `range`.
    pub fn across_lanes(&mut self, combine: Combine, mut value: Val, range: Range) -> Val {
        let (kind, lanes) = (self.kind(value), i64::from(self.lanes));
        match (kind, combine) {
            (Kind::Bool, Combine::Min) => {
                let missing = self.not(value);
                let any_missing = self.any_lane(missing, None);
                self.not(any_missing)
            }
            (Kind::Bool, _) => self.any_lane(value, None),
            _ => {
                for distance in (0..lanes.ilog2()).rev().map(|level| 1 << level) {
                    let further = self.shuffle([value, value], |lane| lane + distance);
                    value = self.elem(combine.elem(kind), &[value, further]);
                    value = self.assume(value, range);
                }
                self.lane(value, 0)
            }
        }
    }

    /// The number of lanes in which a bool is true.
    pub fn count_lanes(&mut self, flags: Val) -> Val {
        let range = Range::new(0, self.lanes.into());
        self.pure(Op::CountLanes, to_args(&[flags]), Type { kind: Kind::Int, unit: Unit::Scalar, range })
    }

    /// The chosen lanes, moved down to the first ones. The others are undefined.
    pub fn compress(&mut self, value: Val, chosen: Val) -> Val {
        self.pure(Op::Compress, to_args(&[value, chosen]), Type { unit: Unit::Vector, ..self.ty(value) })
    }

    /// The first lanes, moved up to the chosen ones. The others are undefined.
    pub fn expand(&mut self, value: Val, chosen: Val) -> Val {
        self.pure(Op::Expand, to_args(&[value, chosen]), Type { unit: Unit::Vector, ..self.ty(value) })
    }

    /// A load whose lanes lie `stride` elements apart.
    pub fn load_strided(&mut self, place: Place, storage: Storage, stride: u32) -> Val {
        let value = self.load(place, storage);
        self.set_stride(value, stride);
        value
    }

    pub fn store_strided(
        &mut self,
        place: Place,
        storage: Storage,
        stride: u32,
        value: Val,
        guard: Option<Val>,
    ) {
        let before = self.function.insts.len();
        self.store(place, storage, value, guard);
        if let Some(store) = self.function.insts.keys().skip(before).last() {
            self.set_stride(store, stride);
        }
    }

    /// Contiguous rows shorter than this are transferred as one block, since each row has a minimum cost.
    pub fn join_rows_below(&mut self, full_row_bytes: i32) {
        self.full_row_bytes = full_row_bytes;
    }

    /// Starts copying `rows` rows. The scalars `from` and `to` are byte offsets of the two ends. Transfers take place
    /// in the order in which they are started.
    pub fn transfer(&mut self, mut info: TransferInfo, from: Val, to: Val, mut rows: Val) {
        if info.row_bytes < self.full_row_bytes && info.is_contiguous() {
            rows = self.mul(rows, i64::from(info.row_bytes));
            (info.row_bytes, info.from.pitch, info.to.pitch) = (1, 1, 1);
        }
        let transfer = self.function.transfers.push(info);
        self.effect(Op::Transfer(transfer), to_args(&[from, to, rows]));
    }

    /// Gives a new external object the role of `object`, which becomes scratch memory. A state moves only once.
    pub fn move_to_external_memory(&mut self, object: Object) -> Object {
        if let Some(&external) = self.moved.get(&object) {
            return external;
        }
        let info = &mut self.function.objects[object];
        let (bytes, role) = (info.bytes, std::mem::replace(&mut info.role, Role::Scratch));
        let external = self.object(Unit::External, bytes, role);
        self.moved.insert(object, external);
        external
    }

    /// Waits until at most the latest `unfinished` transfers are in flight.
    pub fn await_transfers(&mut self, unfinished: u32) {
        self.effect(Op::Await(unfinished), [None; 3]);
    }

    /// A keep-alive mark: the object keeps its memory from its first such mark to its last.
    pub fn keep(&mut self, object: Object) {
        self.effect(Op::Keep(object), [None; 3]);
    }

    fn set_stride(&mut self, inst: Val, stride: u32) {
        if let Op::Load(access) | Op::Store(access) = &mut self.function.insts[inst].op {
            access.stride = stride;
        }
    }

    fn pattern(&mut self, values: Vec<i64>) -> Pattern {
        *self.patterns.entry(values).or_insert_with_key(|values| self.function.patterns.push(values.clone()))
    }
}
