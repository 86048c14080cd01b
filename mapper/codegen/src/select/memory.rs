//! The tiles of transfers, and of accesses to a memory that all lanes share.

use ir::Storage;
use smallvec::{SmallVec, smallvec};

use super::cover::{Condition, Source, Tile};
use super::{Instructions, Reach};
use crate::mir::{Object, Unit};
use kernel::lir::{Access, Function, Inst, Op};

pub(super) fn tile(function: &Function, target: &dyn Instructions, inst: &Inst) -> Option<Tile> {
    let packing = target.packing()?;
    let unit = |object: Object| function.objects[object].unit;
    let whole = |object| Some(Access { object, offset: 0, storage: Storage::U8, stride: 1 });
    let plain = |sources| Tile::new(target.instruction(target.transfer(inst.op), Unit::Scalar), sources);
    let [index, value, guard] = inst.args;
    Some(match inst.op {
        Op::Load(access) | Op::Store(access) if unit(access.object) == Unit::Vector => {
            let indexed = index.map(|index| &function.insts[index]).filter(|index| index.op == Op::Indexed);
            let (reach, index, offsets) = match indexed {
                Some(indexed) => (Reach::Indexed, indexed.args[0], indexed.args[1]),
                None => (Reach::Lanes(inst.lanes), index, None),
            };
            let length = indexed.and_then(|indexed| indexed.args[2]);
            let opcode = length.and(packing.look_up()).unwrap_or_else(|| packing.access(inst.op, reach));
            let sources = offsets.into_iter().chain(value).chain(length).map(Source::Value).collect();
            let guard = guard.map(|guard| Condition::of(function, guard));
            Tile { access: Some(access), index, guard, ..Tile::new(opcode, sources) }
        }
        Op::AddressOf(access) => Tile { access: Some(access), index, ..plain(SmallVec::new()) },
        Op::Transfer(transfer) => {
            let (info, rows) = (function.transfers[transfer], inst.arg(2));
            let bytes = if info.is_block() { Source::Value(rows) } else { Source::Int(info.row_bytes) };
            let mut sources: SmallVec<_> =
                smallvec![Source::Value(inst.arg(1)), Source::Value(inst.arg(0)), bytes];
            if !info.is_block() && function.word(rows) != Some(1) {
                sources.extend([
                    Source::Value(rows),
                    Source::Int(info.to.pitch),
                    Source::Int(info.from.pitch),
                ]);
            }
            let (from, to) = (info.from.object, info.to.object);
            let near = if unit(from) == Unit::External { to } else { from };
            Tile { access: whole(near), ..Tile::new(packing.start(unit(from), unit(to)), sources) }
        }
        Op::Await(unfinished) => plain(smallvec![Source::Int(unfinished as i32)]),
        Op::Keep(object) => Tile { access: whole(object), ..plain(SmallVec::new()) },
        _ => return None,
    })
}
