//! Takes large f32 templates apart, and keeps M's order of addition.
//!
//! A border rule treats each axis alone, so the sums of equal rows can be one image, read at several heights:
//!
//! ```text
//! correlate(a, box(w, h))  →  correlate(correlate(a, box(w, 1)), box(1, h))
//! ```
//!
//! If the machine cannot buffer all those rows at once, a loop adds a group of them in each pass. A large template
//! whose rows differ too much for that becomes loops.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::{Builder, TemplateRead};
use crate::taps::{MOST_TAPS, SumOrder, has_row_runs, is_one_run, row_terms, sum_order};
use crate::{Costs, Elem, Filter, InstKind, Kind, Literal, Module, Op, Range, Tap, Value};

/// Whether the mappers should not get an f32 template whole.
pub(super) fn is_taken_apart(taps: &[Tap]) -> bool {
    let repeats_rows = || row_terms(taps).iter().any(|rows| rows.len() > 1 && rows[0].len() > 1);
    let is_weighted_run =
        is_one_run(taps) && taps[0].dy == taps[1].dy && taps[0].weight != Literal::float(1.0);
    taps.len() > MOST_TAPS || repeats_rows() || is_weighted_run
}

/// Whether a lower [`Costs::buffered_rows`] can make a module take less memory.
pub fn buffers_row_sums(module: &Module) -> bool {
    module.body.any(&|inst| {
        matches!(inst, InstKind::Eval { op: Op::Template { filter: Filter::Linear, taps, .. }, .. }
            if taps[0].weight.kind() == Kind::Float && is_taken_apart(taps))
    })
}

fn level(row: &[Tap]) -> Vec<Tap> {
    row.iter().map(|&tap| Tap { dy: 0, ..tap }).collect()
}

/// One row, or a long run of equal rows.
type RowRun<'a> = Vec<&'a [Tap]>;

fn distinct_taps(bands: &[RowRun]) -> usize {
    let distinct: FxHashSet<Vec<Tap>> = bands.iter().map(|band| level(band[0])).collect();
    distinct.iter().map(Vec::len).sum()
}

/// Consecutive bands, as many in each group as can be buffered together. A band keeps the rows from the centre on.
fn groups<'a, 'b>(bands: &'a [RowRun<'b>], buffered_rows: u64) -> Vec<&'a [RowRun<'b>]> {
    let rows_of = |band: &RowRun| {
        let (top, bottom) = (band[0][0].dy, band[band.len() - 1][0].dy);
        1 + u64::from(top.min(0).abs_diff(bottom.max(0)))
    };
    let mut held = rows_of(&bands[0]);
    let fits = |_: &RowRun, next: &RowRun| {
        let fits = held + rows_of(next) <= buffered_rows;
        held = rows_of(next) + if fits { held } else { 0 };
        fits
    };
    bands.chunk_by(fits).collect()
}

impl TemplateRead {
    /// The image to which adding changes nothing, not even the sign of a zero.
    fn nothing(&self, builder: &mut Builder) -> (Value, Range) {
        let zero = builder.float(-0.0);
        (builder.like(zero, self.source), Range::FULL)
    }

    pub(super) fn weighted_sum(&self, builder: &mut Builder, costs: Costs) -> Value {
        let bands = row_terms(&self.taps);
        let groups = groups(&bands, costs.buffered_rows);
        let is_flat =
            has_row_runs(&self.taps) && self.taps.iter().all(|tap| tap.weight == self.taps[0].weight);
        // Runs share their partial sums, so their code is shorter than their taps.
        let most_taps = if is_flat { MOST_TAPS.max(3 * costs.room as usize) } else { MOST_TAPS };
        let taps: usize = groups.iter().map(|group| distinct_taps(group)).sum();
        match groups[..] {
            _ if taps > most_taps || costs.buffered_rows == 0 => {
                let (root, starts) = (builder.int(0), children_by_level(&sum_order(&self.taps)));
                self.by_loops(builder, &starts, root)
            }
            [all] => self.add_bands(builder, None, all),
            _ => {
                let start = self.nothing(builder);
                builder.fold(0..groups.len(), start, |builder, total, index| {
                    self.add_group(builder, total, &groups, 0..groups.len(), index)
                })
            }
        }
    }

    /// Adds the group at a run-time `index`, which is one of `choices`.
    fn add_group(
        &self,
        builder: &mut Builder,
        total: Value,
        groups: &[&[RowRun]],
        choices: std::ops::Range<usize>,
        index: Value,
    ) -> Value {
        if choices.len() == 1 {
            return self.add_bands(builder, Some(total), groups[choices.start]);
        }
        let middle = choices.start.midpoint(choices.end);
        let is_early = builder.with_int(Elem::Lt, index, middle as i64);
        let [early, late] = [choices.start..middle, middle..choices.end]
            .map(|half| move |builder: &mut Builder| self.add_group(builder, total, groups, half, index));
        builder.choose(is_early, &builder.ty(self.source).clone(), early, late)
    }

    fn add_bands(&self, builder: &mut Builder, mut total: Option<Value>, bands: &[RowRun]) -> Value {
        let mut row_sums = FxHashMap::default();
        for rows in bands {
            let (source, border) = *row_sums.entry(level(rows[0])).or_insert_with_key(|row| {
                let border = self.border.map(|outside| {
                    let product = |builder: &mut Builder, tap: &Tap| {
                        let weight = builder.literal(tap.weight);
                        builder.binary(Elem::Mul, outside, weight)
                    };
                    sum_order(row).fold(builder, &product, &|builder, a, b| builder.binary(Elem::Add, a, b))
                });
                (self.row_sums(builder, row), border)
            });
            let column = rows.iter().map(|row| Tap { dx: 0, dy: row[0].dy, weight: Literal::float(1.0) });
            let term = builder.template(Filter::Linear, source, column.collect(), border);
            total = Some(total.map_or(term, |total| builder.binary(Elem::Add, total, term)));
        }
        total.expect("a template has a tap")
    }

    /// A run takes its products first, so that a target finds a plain sum.
    fn row_sums(&self, builder: &mut Builder, row: &[Tap]) -> Value {
        let (mut source, mut taps, mut border) = (self.source, row.to_vec(), self.border);
        if is_one_run(row) && row[0].weight != Literal::float(1.0) {
            let weight = builder.literal(row[0].weight);
            border = border.map(|outside| builder.binary(Elem::Mul, outside, weight));
            let products = builder.binary(Elem::Mul, source, weight);
            source = builder.like(products, source);
            taps.iter_mut().for_each(|tap| tap.weight = Literal::float(1.0));
        }
        let sums = builder.template(Filter::Linear, source, taps.into(), border);
        builder.like(sums, self.source)
    }

    /// The sum at a `node` of the first of the levels, by a loop over its children.
    fn by_loops(&self, builder: &mut Builder, starts: &[Vec<Literal>], node: Value) -> Value {
        let Some((own, lower)) = starts.split_first() else {
            let (pixel, weight) =
                (self.under_tap(builder, node), self.look_up(builder, node, |tap| tap.weight));
            return builder.binary(Elem::Mul, pixel, weight);
        };
        let (table, next) = (builder.literals(own[..].into()), builder.with_int(Elem::Add, node, 1));
        let [first, end] = [node, next].map(|node| builder.index(table, node));
        // The bounds tell the cost model how long the loop can run.
        let most = own.windows(2).filter_map(|pair| Some(pair[1].integer()? - pair[0].integer()?)).max();
        let count = builder.binary(Elem::Sub, end, first);
        let bounds = [builder.int(0), builder.clamp(count, Range::new(1, most.unwrap_or(1)))];
        let start = self.nothing(builder);
        let [sum] = builder.repeat(bounds, [start], |builder, [sum], offset| {
            let child = builder.binary(Elem::Add, first, offset);
            let term = self.by_loops(builder, lower, child);
            [builder.binary(Elem::Add, sum, term)]
        });
        sum
    }
}

/// For each level of the tree, where each node's children start in the next, and where the last one's end. A product
/// is its own only child, so that the level after the last is all the taps.
fn children_by_level(root: &SumOrder) -> Vec<Vec<Literal>> {
    let (mut levels, mut nodes) = (Vec::new(), vec![root]);
    while nodes.iter().any(|node| matches!(node, SumOrder::Terms(_))) {
        let (mut starts, mut children) = (vec![Literal::Int(0)], Vec::new());
        for node in nodes {
            match node {
                SumOrder::Terms(terms) => children.extend(terms),
                SumOrder::Product(_) => children.push(node),
            }
            starts.push(Literal::Int(children.len() as i64));
        }
        levels.push(starts);
        nodes = children;
    }
    levels
}
