//! Gathers the sums that read the same pixels into groups, and groups that differ only in their sources into layers.

use std::hash::Hash;

use ir::{Border, Kind, Literal, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::FEWEST_PRODUCTS;
use super::editor::Editor;
use super::sums::{Read, Sum, Term};

/// Constant weights are better as templates, which skip zeros and share partial sums, until their code gets long.
const FEWEST_CONSTANT_PRODUCTS: usize = 512;
/// With fewer channels than this on both sides, sums are filters and no layer.
const FEWEST_CHANNELS: usize = 3;

/// Sums that may be one layer, group after group.
pub struct Candidate {
    pub groups: u32,
    pub sources: Vec<Value>,
    pub sums: Vec<Sum>,
    /// The input and the offsets of each term.
    pub reads: Vec<(u32, i32, i32)>,
    pub border: Border,
}

/// Each comes after those that it may depend on.
pub fn candidates(editor: &mut Editor, sums: Vec<Sum>) -> Vec<Candidate> {
    let is_constant = |sum: &Sum| sum.terms.iter().all(|term| editor.literal(term.weight).is_some());
    let (sparse, mut sums): (Vec<_>, Vec<_>) =
        sums.into_iter().partition(|sum| editor.ty(sum.value).kind == Kind::Int && is_constant(sum));
    for sparse in classes(sparse, |sum| place(editor, sum)).into_iter().flat_map(sharing_sources) {
        sums.extend(with_zeros(editor, sparse));
    }
    let groups =
        classes(sums, |sum| (family(editor, sum), Vec::from_iter(sum.terms.iter().map(|it| it.read))));
    let groups = groups.into_iter().filter_map(group).collect();
    let layers =
        classes(groups, |it| (family(editor, &it.sums[0]), it.sums.len(), it.reads.clone(), it.border));
    let join = |mut all: Candidate, next: Candidate| {
        all.groups += 1;
        all.sources.extend(next.sources);
        all.sums.extend(next.sums);
        all
    };
    let layers = layers.into_iter().filter_map(|groups| groups.into_iter().reduce(join));
    let mut layers: Vec<Candidate> = layers.filter(|layer| pays(editor, layer)).collect();
    layers.sort_by_key(|layer| place(editor, &layer.sums[0]));
    layers
}

fn pays(editor: &Editor, Candidate { groups, sources, sums, reads, .. }: &Candidate) -> bool {
    let products = sums.len() * reads.len();
    if sums[0].terms.iter().all(|term| editor.literal(term.weight).is_some()) {
        return products >= FEWEST_CONSTANT_PRODUCTS && sources.len().min(sums.len()) > *groups as usize;
    }
    products >= FEWEST_PRODUCTS && sources.len().max(sums.len()) >= FEWEST_CHANNELS
}

/// Sums in one place can be computed at one time.
fn place(editor: &Editor, sum: &Sum) -> (u32, u32) {
    (editor.entries[sum.value].run, editor.entries[sum.value].depth)
}

/// What all the sums of a layer have in common.
fn family(editor: &Editor, sum: &Sum) -> impl Hash + Eq + use<> {
    let mut weight = sum.terms[0].weight;
    while let Some((_, operands)) = editor.elem(weight) {
        weight = operands[0];
    }
    let table = if let Some(&Op::Index { array, .. }) = editor.op(weight) { Some(array) } else { None };
    let counts = Vec::from_iter(sum.levels.iter().map(|&(count, _)| count));
    (
        place(editor, sum),
        editor.ty(sum.value).clone(),
        editor.ty(sum.terms[0].read.source).kind,
        table,
        counts,
    )
}

/// The items with equal keys, in the order of their first ones.
fn classes<T, K: Hash + Eq>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut classes, mut numbers) = (Vec::<Vec<T>>::new(), FxHashMap::default());
    for item in items {
        let number = *numbers.entry(key(&item)).or_insert(classes.len());
        classes.resize_with(classes.len().max(number + 1), Vec::new);
        classes[number].push(item);
    }
    classes
}

fn sharing_sources(sums: Vec<Sum>) -> Vec<Vec<Sum>> {
    let mut firsts = FxHashMap::<Value, Value>::default();
    let mut label = |sum: Sum| {
        let known = sum.terms.iter().find_map(|term| firsts.get(&term.read.source)).copied();
        let first = known.unwrap_or(sum.value);
        sum.terms.iter().for_each(|term| _ = firsts.entry(term.read.source).or_insert(first));
        (first, sum)
    };
    let classes = classes(sums.into_iter().map(&mut label).collect(), |&(first, _)| first);
    classes.into_iter().map(|class| class.into_iter().map(|(_, sum)| sum).collect()).collect()
}

/// Gives sums with constant weights the same terms, unless most would then be zero.
fn with_zeros(editor: &mut Editor, mut sums: Vec<Sum>) -> Vec<Sum> {
    let terms = || sums.iter().flat_map(|sum| &sum.terms);
    let mut seen = FxHashSet::default();
    let mut reads: Vec<Read> = terms().map(|term| term.read).filter(|&read| seen.insert(read)).collect();
    if reads.len() * sums.len() > 2 * terms().count() {
        return Vec::new();
    }
    reads.sort_by_key(|read| (read.source, read.dy, read.dx));
    for sum in &mut sums {
        let mut weights = FxHashMap::<Read, i64>::default();
        for term in &sum.terms {
            let weight = weights.entry(term.read).or_default();
            *weight = weight.wrapping_add(editor.integer(term.weight).expect("it is a constant"));
        }
        let run = editor.entries[sum.value].run;
        let term = |&read: &Read| Term {
            read,
            weight: editor.constant(run, Literal::Int(weights.get(&read).copied().unwrap_or(0))),
        };
        (sum.terms, sum.levels[0].0) = (reads.iter().map(term).collect(), reads.len() as u32);
    }
    sums
}

/// Sums with the same reads, if those have one border rule.
fn group(sums: Vec<Sum>) -> Option<Candidate> {
    let reads = || sums[0].terms.iter().map(|term| term.read);
    let border = reads().find_map(|read| read.border).unwrap_or(Border::Nearest);
    let mut sources: Vec<Value> = reads().map(|read| read.source).collect();
    sources.sort_unstable();
    sources.dedup();
    let numbered = |Read { source, dx, dy, border: own }: Read| {
        own.is_none_or(|own| own == border).then_some((sources.binary_search(&source).ok()? as u32, dx, dy))
    };
    let reads = reads().map(numbered).collect::<Option<_>>()?;
    Some(Candidate { groups: 1, sources, sums, reads, border })
}
