//! Shares the work on long tables among the PEs or the lanes, by doing it on images that have a pixel for each entry.
//!
//! ```text
//! prefix_sum(histogram(a, n)) * 255 / area  →  reshape(scans of a scatter * 255 / area)
//! t[a], where t is too large to copy        →  at(reshape(t), a % 256, a / 256)
//! ```
//!
//! Operations that read one another's tables form a *group*, which is shared as a whole or not at all.

use std::collections::BTreeMap;

use ir::build::{Builder, Rebuild, Rewrite};
use ir::{
    Affine, Axis, Border, Combine, Definitions, Elem, InstKind, Kind, Literal, Module, Op, Pass, Passes,
    Range, Size, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::{Facts, Site};
use crate::target::{TableCosts, Target};

/// Shorter tables stay with the scalar unit.
const SHORTEST_SHARED: usize = 64;
/// Shorter tables are copied to where pixels index them, and are counted by the target's histogram.
const SHORTEST_LONG: usize = 2048;
/// The estimates are rough, and the scalar unit can often work beside the others.
const LEAST_GAIN: f64 = 1.5;

/// Gives no module if nothing is shared.
pub(crate) fn share_tables(facts: &Facts, target: &dyn Target, passes: &Passes) -> Option<Module> {
    let costs = target.table_costs().filter(|_| !passes.uses_generic_routines())?;
    let mut sharer = Sharer {
        facts,
        shared: gathers(facts, costs),
        wanted: Default::default(),
        images: Default::default(),
    };
    for group in groups(facts) {
        let length =
            facts.module.values[tables_read(facts, group[0].op).chain([group[0].dest]).next()?].ty.elements();
        if length as u64 > costs.longest
            || passes.enabled(Pass::Tabulate) && pays(facts, &group, length, costs)
        {
            sharer.shared.extend(group.iter().map(|site| site.dest));
        }
    }
    let shared = facts.sites().iter().filter(|site| sharer.shared.contains(&site.dest));
    sharer.wanted = shared.flat_map(|site| tables_read(facts, site.op)).collect();
    (!sharer.shared.is_empty()).then(|| {
        let mut module = facts.module.clone();
        ir::rewrite(&mut module, passes, &mut sharer);
        module
    })
}

fn tables_read(facts: &Facts, op: &Op) -> impl Iterator<Item = Value> {
    op.operands().into_iter().filter(|&operand| facts.is_table(operand))
}

/// The look-ups in long tables for which there is no room. The step of a recurrence cannot gather.
fn gathers(facts: &Facts, costs: TableCosts) -> FxHashSet<Value> {
    let mut in_steps = Vec::new();
    facts.module.body.walk(&mut |inst| match &inst.kind {
        InstKind::Loop(looped) if looped.is_recurrence() => in_steps.extend(looped.inputs()),
        _ => {}
    });
    let (mut room, mut is_copied) = (costs.indexed_bytes, FxHashMap::default());
    let is_gather = |site: &&Site| {
        let &Op::Index { array, .. } = site.op else { return false };
        let length = facts.module.values[array].ty.elements();
        let take_room = || {
            let left = room.checked_sub(length as u64 * u64::from(facts.storage(array).bytes()));
            room = left.unwrap_or(room);
            left.is_some() || in_steps.contains(&array)
        };
        facts.is_image(site.dest)
            && length >= SHORTEST_LONG
            && !*is_copied.entry(array).or_insert_with(take_room)
    };
    facts.sites().iter().filter(is_gather).map(|site| site.dest).collect()
}

fn groups<'m>(facts: &Facts<'m>) -> Vec<Vec<Site<'m>>> {
    let can_share = |site: &&Site| {
        matches!(
            site.op,
            Op::Elem(..) | Op::Scan { backward: false, .. } | Op::Reduce { .. } | Op::Reshape(_)
        ) && tables_read(facts, site.op)
            .any(|table| facts.module.values[table].ty.elements() >= SHORTEST_SHARED)
    };
    // Each member points to a later one of its group, and the last to none.
    let (members, mut later) = (Vec::from_iter(facts.sites().iter().filter(can_share)), FxHashMap::default());
    let last = |later: &mut FxHashMap<Value, Option<Value>>, member: Value| {
        let path = Vec::from_iter(std::iter::successors(Some(member), |it| later[it]));
        let (&last, others) = path.split_last().expect("the path starts at the member");
        later.extend(others.iter().map(|&other| (other, Some(last))));
        last
    };
    for site in &members {
        later.insert(site.dest, None);
        for table in tables_read(facts, site.op) {
            if let Some(end) =
                later.contains_key(&table).then(|| last(&mut later, table)).filter(|&it| it != site.dest)
            {
                later.insert(end, Some(site.dest));
            }
        }
    }
    let mut groups = BTreeMap::<Value, Vec<Site>>::new();
    members.into_iter().for_each(|site| groups.entry(last(&mut later, site.dest)).or_default().push(*site));
    groups.into_values().collect()
}

fn pays(facts: &Facts, group: &[Site], length: usize, costs: TableCosts) -> bool {
    let members: FxHashSet<Value> = group.iter().map(|site| site.dest).collect();
    let is_moved_in = |&table: &Value| !members.contains(&table) && !is_image_already(facts, table);
    let inputs: FxHashSet<Value> =
        group.iter().flat_map(|site| tables_read(facts, site.op)).filter(is_moved_in).collect();
    let is_moved_out = |site: &&Site| {
        facts.is_table(site.dest)
            && facts.users(site.dest).any(|user| user.is_none_or(|it| !members.contains(&it.dest)))
    };
    let moves = (inputs.len() + group.iter().filter(is_moved_out).count()) as f64;
    let (mut operations, mut passes) = (0.0, 1.0);
    for site in group {
        let (each, more_passes) = match site.op {
            Op::Elem(elem, operands) => (cost_of(facts, *elem, site.dest, operands), 0.0),
            Op::Scan { .. } => (2.0, 4.0),
            // Such a move is saved.
            Op::Reshape(_) => (1.0 + costs.entry, -1.0),
            _ => (1.0, 1.0),
        };
        (operations, passes) = (operations + each, passes + more_passes);
    }
    let (length, serial) = (length as f64, length as f64 * (operations + moves));
    let shared = costs.start * (passes + moves) + length * moves * costs.entry;
    LEAST_GAIN * (shared + operations * (length / costs.lanes).max(4.0)) < serial
}

fn cost_of(facts: &Facts, elem: Elem, dest: Value, operands: &[Value]) -> f64 {
    let is_wide = operands.iter().chain([&dest]).any(|&value| facts.storage(value).bytes() > 4);
    match elem {
        _ if is_wide => elem.operations_on_two_words(),
        Elem::Div | Elem::Rem if facts.ranges[operands[1]].single().is_some() => 3.0,
        Elem::Div | Elem::Rem | Elem::Sqrt => facts.module.costs.division,
        _ => 1.0,
    }
}

/// Whether a table's image can be had without moving the table.
fn is_image_already(facts: &Facts, table: Value) -> bool {
    let length = facts.module.values[table].ty.elements();
    match facts.op(table) {
        Some(Op::Const(literals)) => ramp(literals).is_some(),
        Some(&Op::Reshape(image)) => facts.size(image) == Size::of_table(length),
        Some(Op::Histogram { .. }) => length >= SHORTEST_LONG,
        Some(Op::Splat(_)) => true,
        _ => false,
    }
}

/// The first of some evenly spaced integers, and their spacing.
fn ramp(literals: &[Literal]) -> Option<[i64; 2]> {
    let [Literal::Int(first), Literal::Int(second), ..] = *literals else { return None };
    let step = second.wrapping_sub(first);
    let expected = (0..).map(|place: i64| Literal::Int(first.wrapping_add(place.wrapping_mul(step))));
    literals.iter().copied().eq(expected.take(literals.len())).then_some([first, step])
}

struct Sharer<'a> {
    facts: &'a Facts<'a>,
    /// The operations that are done on images, and the tables that they read.
    shared: FxHashSet<Value>,
    wanted: FxHashSet<Value>,
    /// The new image of each old table. Its pixels past the table's end lie in the table's range.
    images: FxHashMap<Value, Value>,
}

impl Rewrite for Sharer<'_> {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        let (ty, is_shared) = (&self.facts.module.values[dest].ty, self.shared.contains(&dest));
        let image = match *op {
            _ if !is_shared && !self.wanted.contains(&dest) => return None,
            Op::Index { array, index } => {
                let (source, index) = (self.image(rebuild, array), rebuild.get(index));
                let length = self.facts.module.values[array].ty.elements();
                let [x, y] = place(&mut rebuild.new, index, length);
                return Some(rebuild.new.op(Op::At { source, x, y, border: Border::Nearest }));
            }
            Op::Reshape(table) if is_shared => return Some(self.image(rebuild, table)),
            Op::Reduce { combine, source } => {
                let (image, length) =
                    (self.image(rebuild, source), self.facts.module.values[source].ty.elements());
                let builder = &mut rebuild.new;
                let source = padded(builder, image, length, combine.identity(ty.kind, builder.ranges[image]));
                let total = builder.op(Op::Reduce { combine, source });
                return Some(builder.clamp(total, self.facts.ranges[dest]));
            }
            Op::Elem(elem, ref operands) if is_shared => {
                let operands = Vec::from_iter(operands.iter().map(|&operand| self.image(rebuild, operand)));
                rebuild.new.elem(elem, &operands)
            }
            Op::Scan { combine, source, .. } if is_shared => {
                let source = self.image(rebuild, source);
                scan(&mut rebuild.new, combine, source, self.facts.ranges[dest])
            }
            Op::Histogram { combine, source, weight, .. } if is_image_already(self.facts, dest) => {
                let (source, weight) = (rebuild.get(source), weight.map(|weight| rebuild.get(weight)));
                scatter(&mut rebuild.new, combine, source, weight, ty.elements())
            }
            // The move is made here, and not in a loop that reads the table.
            _ => {
                let table = rebuild.new.typed(rebuild.copy_of(op), ty);
                self.images.insert(dest, image_of(&mut rebuild.new, table, self.facts.ranges[dest]));
                return Some(table);
            }
        };
        let image = rebuild.new.image(image, Size::of_table(ty.elements()));
        self.images.insert(dest, image);
        Some(rebuild.new.typed(Op::Reshape(image), ty))
    }
}

impl Sharer<'_> {
    /// The image of an old table, or the copy of an old scalar.
    fn image(&self, rebuild: &mut Rebuild, old: Value) -> Value {
        let copy = rebuild.get(old);
        match self.images.get(&old) {
            Some(&image) => image,
            None if self.facts.is_table(old) => image_of(&mut rebuild.new, copy, self.facts.ranges[old]),
            None => copy,
        }
    }
}

fn image_of(builder: &mut Builder, table: Value, range: Range) -> Value {
    let (kind, length) = (builder.ty(table).kind, builder.ty(table).elements());
    let size = Size::of_table(length);
    let image = match builder.graph.op(table) {
        Some(&Op::Splat(scalar)) => scalar,
        Some(&Op::Reshape(image)) if builder.size(image) == size => image,
        Some(Op::Const(literals)) if let Some([first, step]) = ramp(literals) => {
            let number = builder.pixel_number(size);
            let number = builder.with_int(Elem::Min, number, length as i64 - 1);
            let offset = builder.with_int(Elem::Mul, number, step);
            builder.with_int(Elem::Add, offset, first)
        }
        _ => {
            let image = builder.typed(Op::Reshape(table), &Type::image(kind, size));
            let filler = if kind == Kind::Int { Literal::Int(range.min) } else { Literal::zero(kind) };
            padded(builder, image, length, filler)
        }
    };
    builder.image(image, size)
}

/// The coordinates of the entry at a clamped index.
fn place(builder: &mut Builder, index: Value, length: usize) -> [Value; 2] {
    let index = builder.clamp(index, Range::new(0, length as i64 - 1));
    [Elem::Rem, Elem::Div]
        .map(|elem| builder.with_int(elem, index, Size::of_table(length)[Axis::X].greatest()))
}

/// The image with `filler` past the table's end.
fn padded(builder: &mut Builder, image: Value, length: usize, filler: Literal) -> Value {
    let size = Size::of_table(length);
    if size.pixels() == length as u64 {
        return image;
    }
    let (number, filler) = (builder.pixel_number(size), builder.literal(filler));
    let is_entry = builder.with_int(Elem::Lt, number, length as i64);
    let filled = builder.select(is_entry, image, filler);
    builder.image(filled, size)
}

/// Scans the rows, and then gives each the total of those above it. The results lie in `range`.
fn scan(builder: &mut Builder, combine: Combine, source: Value, range: Range) -> Value {
    let (size, kind) = (builder.size(source), builder.ty(source).kind);
    let along = |builder: &mut Builder, source: Value, size: Size, axis| {
        let source = builder.image(source, size);
        let scanned = builder.op(Op::Scan { combine, source, axis, backward: false });
        let scanned = builder.clamp(scanned, range);
        builder.image(scanned, size)
    };
    let (rows, [width, height]) = (along(builder, source, size, Axis::X), size.greatest());
    if height == 1 {
        return rows;
    }
    let (column, [own, above]) =
        (Size::known([1, height]), [0, -1].map(|offset| Affine::shifted(Axis::Y, offset)));
    let at_column = |x: u32| Affine { scale: 0, ..Affine::shifted(Axis::X, x as i32) };
    let ends = builder.resample(rows, column, [at_column(width - 1), own], Border::Nearest);
    let totals = along(builder, ends, column, Axis::Y);
    let neutral = builder.literal(combine.identity(kind, range));
    let before = builder.resample(totals, size, [at_column(0), above], Border::Constant(neutral));
    let result = builder.binary(combine.elem(kind), rows, before);
    builder.clamp(result, range)
}

/// A histogram of so many `bins`, as an image.
fn scatter(
    builder: &mut Builder,
    combine: Combine,
    source: Value,
    weight: Option<Value>,
    bins: usize,
) -> Value {
    let (weight, zero) = (weight.unwrap_or_else(|| builder.int(1)), builder.int(0));
    let (from_first, before_end) =
        (builder.binary(Elem::Le, zero, source), builder.with_int(Elem::Lt, source, bins as i64));
    let is_counted = builder.binary(Elem::And, from_first, before_end);
    let (value, [x, y]) = (builder.select(is_counted, weight, zero), place(builder, source, bins));
    let value = builder.image(value, builder.size(source));
    builder.typed(Op::Scatter { combine, value, x, y }, &Type::image(Kind::Int, Size::of_table(bins)))
}
