//! Splits a wide template into filters down its columns and filters along a row of those.
//!
//! The lanes of a vector share no partial results, so a kernel would filter each column again for every pixel that
//! covers it. As stages of their own, the columns are filtered once. Equal columns share a stage, and a column that
//! holds a shorter one only adds the rest, so a disc costs about its width plus its height.
//!
//! ```text
//! dilate(a, [[0, 1, 0], [1, 1, 1], [0, 1, 0]])  →  c = max(a, a@(0, -1), a@(0, 1)); max(c, a@(-1, 0), a@(1, 0))
//! ```
//!
//! M's minimum of two f32s takes several instructions, so those are compared as integers that are in the same order.

use std::collections::BTreeMap;

use ir::build::Builder;
use ir::taps::{is_one_run, is_too_large};
use ir::{Border, Combine, Elem, Filter, Kind, Literal, Op, Pass, Range, Tap, Value};
use num_integer::Integer;

use super::Expander;
use crate::facts::Site;

/// A kernel keeps the partial results of fewer taps in registers: of bytes, which it weighs in pairs, and of wider pixels.
const LEAST_SPLIT_TAPS: [usize; 2] = [64, 25];
/// A row of neighbours counts as no more taps than this, since it can be added up by doubling.
const MOST_IN_A_RUN: usize = 16;
/// With fewer taps, converting to integers and back costs what it saves.
const LEAST_KEYED_TAPS: usize = 9;
/// Storing a stage and loading it again, counted in taps.
const STAGE_TAPS: usize = 2;

const SIGN_BIT: i64 = 1 << 31;
const ALL_BITS: i64 = 0xFFFF_FFFF;

/// The columns of a template that are equal but for a factor.
struct Column {
    /// An earlier column that it holds, and the rest of its taps.
    base: Option<usize>,
    rest: Vec<Tap>,
    /// Where it stands in the row, and with which factor.
    row: Vec<Tap>,
}

impl Expander<'_> {
    /// The low bits of a template's result that are all that its users read, or -1. Those of a sum follow from those of its terms.
    pub(super) fn demanded(&self, filter: Filter, result: Value) -> i64 {
        let mask = |site: Option<Site>| match site?.op {
            Op::Elem(Elem::And, operands) => self.facts.ranges[operands[1]].single().filter(|&it| it > 0),
            _ => None,
        };
        let bits = self.facts.users(result).try_fold(1, |all, site| Some(all | mask(site)?));
        bits.filter(|_| filter == Filter::Linear)
            .map_or(-1, |bits: i64| i64::MAX >> (bits.leading_zeros() - 1))
    }

    pub(super) fn splits_template(&self, op: &Op) -> bool {
        let Op::Template { filter, source, taps, .. } = op else { return false };
        let is_float = self.facts.module.values[*source].ty.kind == Kind::Float;
        self.accesses.target.splits_templates()
            && self.accesses.passes.enabled(Pass::PlanTemplates)
            && match filter {
                Filter::Min | Filter::Max if is_float => {
                    taps.len() >= LEAST_KEYED_TAPS && !is_too_large(*filter, taps, Kind::Float)
                }
                // The order of an f32 sum is fixed.
                Filter::Min | Filter::Max | Filter::Linear => {
                    !is_float && columns(taps, self.facts.ranges[*source]).is_some()
                }
                Filter::Median => false,
            }
    }
}

pub(super) fn rewrite(
    builder: &mut Builder,
    filter: Filter,
    source: Value,
    taps: &[Tap],
    border: Border,
    demanded: i64,
) -> Value {
    if builder.graph.kind(source) != Kind::Float {
        return split(builder, filter, source, taps, border, demanded);
    }
    let (keys, border) = (key(builder, filter, source), border.map(|fill| key(builder, filter, fill)));
    let taps: Vec<Tap> = taps.iter().map(|tap| Tap::unit(tap.dx, tap.dy)).collect();
    let keys = builder.image(keys, builder.size(source));
    let best = split(builder, filter, keys, &taps, border, -1);
    let is_negative = builder.with_int(Elem::Lt, best, SIGN_BIT);
    let bits = flipped(builder, best, is_negative);
    builder.unary(Elem::FromBits, bits)
}

/// A NaN gets the key that never wins, which is that of another NaN.
fn key(builder: &mut Builder, filter: Filter, number: Value) -> Value {
    let bits = builder.unary(Elem::ToBits, number);
    let below = builder.int(SIGN_BIT - 1);
    let is_negative = builder.binary(Elem::Lt, below, bits);
    let (key, is_number) = (flipped(builder, bits, is_negative), builder.binary(Elem::Eq, number, number));
    let worst = builder.int(if filter == Filter::Max { 0 } else { ALL_BITS });
    builder.select(is_number, key, worst)
}

/// Converts between the bits of an f32 and its key, either way.
fn flipped(builder: &mut Builder, bits: Value, is_negative: Value) -> Value {
    let [all, sign] = [ALL_BITS, SIGN_BIT].map(|flips| builder.int(flips));
    let flips = builder.select(is_negative, all, sign);
    builder.binary(Elem::Xor, bits, flips)
}

fn split(
    builder: &mut Builder,
    filter: Filter,
    source: Value,
    taps: &[Tap],
    border: Border,
    demanded: i64,
) -> Value {
    let Some(columns) = columns(taps, builder.ranges[source]) else {
        return builder.template(filter, source, taps.into(), border);
    };
    let combine = match filter {
        Filter::Min => Combine::Min,
        Filter::Max => Combine::Max,
        _ => Combine::Sum,
    };
    let elem = combine.elem(builder.graph.kind(source));
    // Each column's image, and the sum of its weights.
    let (mut filtered, mut rows) = (Vec::<(Value, i64)>::new(), Vec::new());
    for Column { base, rest, row } in columns {
        let mut weight = rest.iter().map(weight).fold(0, i64::wrapping_add);
        let mut column = builder.template(filter, source, rest.into(), border);
        if let Some((image, of_base)) = base.map(|base| filtered[base]) {
            (column, weight) = (builder.binary(elem, image, column), weight.wrapping_add(of_base));
        }
        if demanded > 0
            && builder.ranges[column].storage().bytes() > Range::exactly(demanded).storage().bytes()
        {
            column = builder.with_int(Elem::And, column, demanded);
        }
        let column = builder.image(column, builder.size(source));
        filtered.push((column, weight));
        let beside =
            |fill| if combine == Combine::Sum { builder.with_int(Elem::Mul, fill, weight) } else { fill };
        let border = border.map(beside);
        rows.push(builder.template(filter, column, row.into(), border));
    }
    rows.into_iter().reduce(|a, b| builder.binary(elem, a, b)).expect("a template has a column")
}

fn weight(tap: &Tap) -> i64 {
    tap.weight.integer().unwrap_or(1)
}

/// The shortest first, if they at least halve the work.
fn columns(taps: &[Tap], pixels: Range) -> Option<Vec<Column>> {
    let is_short = |tap: &Tap| i32::try_from(weight(tap)).is_ok_and(|weight| weight != 0);
    (taps.len() >= LEAST_SPLIT_TAPS[usize::from(pixels.bits() > 8)] && taps.iter().all(is_short))
        .then_some(())?;
    let mut by_x = BTreeMap::<i32, Vec<(i32, i64)>>::new();
    taps.iter().for_each(|tap| by_x.entry(tap.dx).or_default().push((tap.dy, weight(tap))));
    let tap = |dx, dy, weight| Tap { dx, dy, weight: Literal::Int(weight) };
    let mut rows = BTreeMap::<_, Vec<Tap>>::new();
    for (dx, mut column) in by_x {
        column.sort_unstable();
        let factor = column.iter().fold(0, |common, (_, weight)| weight.gcd(&common)) * column[0].1.signum();
        column.iter_mut().for_each(|(_, weight)| *weight /= factor);
        rows.entry((column.len(), column)).or_default().push(tap(dx, 0, factor));
    }
    let shapes: Vec<_> = rows.keys().map(|(_, shape)| shape).collect();
    let column = |(place, row): (usize, &Vec<Tap>)| {
        let holds = |shape: &[(i32, i64)], entry| shape.binary_search(&entry).is_ok();
        let base = shapes[..place].iter().rposition(|it| it.iter().all(|&entry| holds(shapes[place], entry)));
        let rest = shapes[place].iter().filter(|&&entry| base.is_none_or(|base| !holds(shapes[base], entry)));
        Column { base, rest: rest.map(|&(dy, weight)| tap(0, dy, weight)).collect(), row: row.clone() }
    };
    let columns: Vec<Column> = rows.values().enumerate().map(column).collect();
    let along = |row: &[Tap]| if is_one_run(row) { row.len().min(MOST_IN_A_RUN) } else { row.len() };
    let work: usize = columns.iter().map(|it| it.rest.len() + STAGE_TAPS + along(&it.row)).sum();
    (2 * work <= taps.len()).then_some(columns)
}
