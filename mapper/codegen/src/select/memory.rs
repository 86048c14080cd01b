//! The tiles of transfers, and of accesses to a memory that all lanes share.

use ir::Storage;
use lir::{Access, Function, Inst, Op};
use smallvec::{SmallVec, smallvec};

use super::cover::{FlagTest, InstTile, TileSource};
use super::{AccessPattern, Instructions};
use crate::mir::{Object, Unit};

pub(super) fn tile(function: &Function, target: &dyn Instructions, inst: &Inst) -> Option<InstTile> {
    let packing = target.packing()?;
    let unit = |object: Object| function.objects[object].unit;
    let whole = |object| Some(Access { object, offset: 0, storage: Storage::U8, stride: 1 });
    let plain = |sources| InstTile::new(target.instruction(target.transfer(inst.op), Unit::Scalar), sources);
    let [index, value, guard] = inst.args;
    Some(match inst.op {
        Op::Load(access) | Op::Store(access) if unit(access.object) == Unit::Vector => {
            let indexed = index.map(|index| &function.insts[index]).filter(|index| index.op == Op::Indexed);
            let (addressing, index, offsets) = match indexed {
                Some(indexed) => (AccessPattern::Indexed, indexed.args[0], indexed.args[1]),
                None => (AccessPattern::Lanes(inst.lanes), index, None),
            };
            let length = indexed.and_then(|indexed| indexed.args[2]);
            let opcode = length.and(packing.look_up()).unwrap_or_else(|| packing.access(inst.op, addressing));
            let sources = offsets.into_iter().chain(value).chain(length).map(TileSource::Value).collect();
            let guard = guard.map(|guard| FlagTest::of(function, guard));
            InstTile { access: Some(access), index, guard, ..InstTile::new(opcode, sources) }
        }
        Op::AddressOf(access) => InstTile { access: Some(access), index, ..plain(SmallVec::new()) },
        Op::Transfer(transfer) => {
            let (info, rows) = (function.transfers[transfer], inst.arg(2));
            let bytes =
                if info.is_block() { TileSource::Value(rows) } else { TileSource::Int(info.row_bytes) };
            let mut sources: SmallVec<_> =
                smallvec![TileSource::Value(inst.arg(1)), TileSource::Value(inst.arg(0)), bytes];
            if !info.is_block() && function.word(rows) != Some(1) {
                sources.extend([
                    TileSource::Value(rows),
                    TileSource::Int(info.to.pitch),
                    TileSource::Int(info.from.pitch),
                ]);
            }
            let (from, to) = (info.from.object, info.to.object);
            let near = if unit(from) == Unit::External { to } else { from };
            InstTile { access: whole(near), ..InstTile::new(packing.start(unit(from), unit(to)), sources) }
        }
        Op::Await(unfinished) => plain(smallvec![TileSource::Int(unfinished as i32)]),
        Op::Keep(object) => InstTile { access: whole(object), ..plain(SmallVec::new()) },
        _ => return None,
    })
}
