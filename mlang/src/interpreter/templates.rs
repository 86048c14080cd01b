//! Templates: weighted sums, erosions, dilations and medians.

use ndarray::Array2;

use super::neighbours::{Patch, Surroundings};
use super::tensor::{Element, Number, by_kind};
use super::{RunError, medians};
use crate::program::{Template, TemplateOp};
use crate::{Data, Kind};

/// A run of up to so many equal terms is added like any other terms, and so is a template of up to this side.
const SHORT: usize = 5;

pub fn template(op: TemplateOp, around: Surroundings, template: &Template) -> Result<Data, RunError> {
    let weights = match template {
        Template::F32(weights) => return correlate(around, weights),
        Template::Int(weights) => weights,
    };
    match (op, around.image.ty.kind) {
        (TemplateOp::Correlate, _) => correlate(around, weights),
        (TemplateOp::Erode | TemplateOp::Dilate, kind) => by_kind!(kind, extreme(op, around, weights)),
        (TemplateOp::Median, Kind::Bool) => median::<bool>(around, weights),
        (TemplateOp::Median, _) => median::<i64>(around, weights),
    }
}

fn correlate<T: Number>(around: Surroundings, weights: &Array2<T>) -> Result<Data, RunError> {
    let rows = rows_of(weights);
    around.in_patches(weights.dim(), |patch| combine(patch, &rows, T::times, T::plus))
}

fn extreme<T: Element>(op: TemplateOp, around: Surroundings, marks: &Array2<i64>) -> Result<Data, RunError> {
    let rows = rows_of(marks);
    around.in_patches(marks.dim(), |patch| match op {
        TemplateOp::Erode => combine(patch, &rows, |seen, _| seen, T::least),
        _ => combine(patch, &rows, |seen, _| seen, T::greatest),
    })
}

fn median<T: Element + Ord>(around: Surroundings, marks: &Array2<i64>) -> Result<Data, RunError> {
    around.in_patches::<T>(marks.dim(), |patch| {
        let marked = marks.indexed_iter().filter(|(_, mark)| **mark != 0);
        medians::of(patch, &marked.map(|((y, x), _)| y * patch.stride + x).collect::<Vec<_>>())
    })
}

/// Terms that are added up by themselves: `count` equal ones from the place `start` on.
struct Run<T> {
    start: usize,
    count: usize,
    term: T,
}

/// A template as runs of rows, and a row as runs of weights.
type Rows<W> = Vec<Run<Vec<Run<W>>>>;

fn rows_of<W: Copy + Default + PartialEq>(weights: &Array2<W>) -> Rows<W> {
    let is_used = |weight: &W| *weight != W::default();
    let rows: Vec<Vec<W>> = weights.outer_iter().map(|row| row.to_vec()).collect();
    runs(&rows, |row| row.iter().any(is_used), |row| runs(row, is_used, |&weight| weight))
}

/// The used items of a line, with each long run as one term.
fn runs<T: PartialEq, R>(line: &[T], is_used: impl Fn(&T) -> bool, term: impl Fn(&T) -> R) -> Vec<Run<R>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for equal in line.chunk_by(|a, b| a == b) {
        for run in equal.chunks(if equal.len() > SHORT { equal.len() } else { 1 }) {
            if is_used(&run[0]) {
                runs.push(Run { start, count: run.len(), term: term(&run[0]) });
            }
            start += run.len();
        }
    }
    runs
}

/// Joins the weighed pixels under the template, in the order that the language gives to sums of f32. Each step is
/// taken for the whole patch at once.
fn combine<T: Copy, W: Copy>(
    patch: &Patch<T>,
    rows: &Rows<W>,
    weigh: impl Fn(T, W) -> T,
    join: impl Fn(T, T) -> T + Copy,
) -> Vec<T> {
    let (stride, length) = (patch.stride, patch.corners());
    let across = |top: usize, run: &Run<W>, length: usize| {
        let seen = &patch.pixels[top * stride + run.start..][..length + run.count - 1];
        by_halves(seen.iter().map(|&seen| weigh(seen, run.term)).collect(), run.count, 1, join)
    };
    let is_short = |(first, last): (usize, usize)| last - first < SHORT;
    if is_short(extent(rows.iter())) && is_short(extent(rows.iter().flat_map(|row| &row.term))) {
        let taps = rows.iter().flat_map(|row| row.term.iter().map(|tap| across(row.start, tap, length)));
        return in_turn(taps, join);
    }
    let down = |rows: &Run<Vec<Run<W>>>| {
        let runs = rows.term.iter().map(|run| across(rows.start, run, length + (rows.count - 1) * stride));
        by_halves(in_turn(runs, join), rows.count, stride, join)
    };
    in_turn(rows.iter().map(down), join)
}

/// The first and the last place that the runs cover.
fn extent<'a, T: 'a>(runs: impl Iterator<Item = &'a Run<T>>) -> (usize, usize) {
    runs.fold((usize::MAX, 0), |(first, last), run| {
        (first.min(run.start), last.max(run.start + run.count - 1))
    })
}

fn in_turn<T: Copy>(terms: impl Iterator<Item = Vec<T>>, join: impl Fn(T, T) -> T + Copy) -> Vec<T> {
    terms.reduce(|total, term| pairs(&total, &term, join)).expect("a template has a non-zero entry")
}

/// From each place on, joins `count` terms that lie `step` apart: in pairs, then in pairs of pairs, and so on.
fn by_halves<T: Copy>(terms: Vec<T>, count: usize, step: usize, join: impl Fn(T, T) -> T + Copy) -> Vec<T> {
    // Each of `groups` holds `size` terms. `rest` holds the last few of the run, which were odd ones out.
    let (mut groups, mut size, mut rest) = (terms, 1, None::<Vec<T>>);
    while 2 * size <= count {
        if count & size != 0 {
            let odd = &groups[count / (2 * size) * 2 * size * step..];
            rest = Some(rest.map_or_else(|| odd.to_vec(), |rest| pairs(odd, &rest, join)));
        }
        groups = pairs(&groups, &groups[size * step..], join);
        size *= 2;
    }
    match rest {
        Some(rest) => pairs(&groups, &rest, join),
        None => groups,
    }
}

/// As long as the shorter of the two.
fn pairs<T: Copy>(left: &[T], right: &[T], join: impl Fn(T, T) -> T) -> Vec<T> {
    left.iter().zip(right).map(|(&left, &right)| join(left, right)).collect()
}
