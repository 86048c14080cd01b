//! Look-ups in short tables, as trees of selections (Shannon's expansion).

use ir::build::Builder;
use ir::{Elem, Kind, Value};

/// One bit of the entry that the bits of an index choose. An index past the end takes the last entry.
pub(super) fn look_up(builder: &mut Builder, table: Value, index: &[Value], place: usize) -> Value {
    let last = builder.ty(table).elements() as i64 - 1;
    let bit = |position: i64| {
        let position = builder.int(position.min(last));
        let entry = builder.index(table, position);
        if builder.ty(entry).kind == Kind::Bool {
            return entry;
        }
        let masked = builder.with_int(Elem::And, entry, 1 << place);
        builder.with_int(Elem::Ne, masked, 0)
    };
    let entries: Vec<Value> = (0..1 << index.len()).map(bit).collect();
    let halve = |entries: Vec<Value>, &bit: &Value| {
        entries.chunks(2).map(|pair| builder.select(bit, pair[1], pair[0])).collect()
    };
    index.iter().fold(entries, halve)[0]
}
