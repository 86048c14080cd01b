//! Reads sums of images as lists of products, each of a scalar and a shifted source.

use cranelift_entity::SecondaryMap;
use ir::taps::NEAR;
use ir::{Border, Elem, Filter, Kind, Literal, Op, Range, Value};
use rustc_hash::FxHashMap;

use super::editor::Editor;

const FEWEST_TERMS: u32 = 3;
/// Bounds the work, since sums that share their parts are each read in full.
const MOST_TERMS: u32 = 1 << 20;
/// How many element-wise steps may lie between a shift and its product.
const LONGEST_CONVERSION: u32 = 4;

pub struct Sum {
    pub value: Value,
    pub terms: Vec<Term>,
    /// Each level's count and the scalar that it starts from, outermost first.
    pub levels: Vec<(u32, Option<Value>)>,
    /// What else a sum of integers adds, or takes away.
    pub rest: Vec<(Elem, Value)>,
}

#[derive(Clone, Copy)]
pub struct Term {
    pub read: Read,
    pub weight: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Read {
    pub source: Value,
    pub dx: i32,
    pub dy: i32,
    /// None if it is not shifted.
    pub border: Option<Border>,
}

struct Reader<'e, 'm> {
    editor: &'e mut Editor<'m>,
    /// How many terms each value has.
    counts: SecondaryMap<Value, u32>,
    reads: FxHashMap<Value, Read>,
}

/// The sums that are no mere part of another. It also sets the depth of every value.
pub fn find(editor: &mut Editor) -> Vec<Sum> {
    let mut reader = Reader { editor, counts: SecondaryMap::new(), reads: FxHashMap::default() };
    let (order, mut sums, mut work) = (reader.editor.order.clone(), Vec::new(), 0u32);
    order.iter().for_each(|&value| reader.counts[value] = reader.count(value));
    for value in order {
        let operands = reader.editor.op(value).expect("it is an operation").operands();
        let depth = operands.iter().map(|&operand| reader.editor.entries[operand].depth).max().unwrap_or(0);
        let (count, found) = (reader.counts[value], sums.len());
        if count >= FEWEST_TERMS && work.saturating_add(count) <= MOST_TERMS && reader.is_whole(value) {
            work += count;
            sums.extend(if reader.is_float(value) {
                reader.of_floats(value)
            } else {
                reader.of_integers(value)
            });
        }
        reader.editor.entries[value].depth = depth + u32::from(sums.len() > found);
    }
    sums
}

impl Reader<'_, '_> {
    fn is_float(&self, value: Value) -> bool {
        self.editor.ty(value).kind == Kind::Float
    }

    /// The image and the scalar of a product.
    fn product(&self, value: Value) -> Option<(Value, Value)> {
        let (Elem::Mul, operands) = self.editor.elem(value)? else { return None };
        self.editor.only_image(operands).map(|image| (operands[image], operands[1 - image]))
    }

    /// In a sum of integers anything is a term. One of f32 has only products, and scalars to start from.
    fn count(&self, value: Value) -> u32 {
        let (is_float, of) = (self.is_float(value), |operand: Value| self.counts[operand]);
        match (self.editor.op(value), self.editor.elem(value)) {
            _ if !self.editor.is_image(value) => 0,
            _ if self.product(value).is_some() => 1,
            (Some(Op::Template { filter: Filter::Linear, taps, .. }), _) if !is_float => taps.len() as u32,
            (_, Some((Elem::Add | Elem::Sub, &[a, b]))) if !is_float => {
                of(a).max(1).saturating_add(of(b).max(1))
            }
            (_, Some((Elem::Add, &[a, b]))) if of(a) > 0 && (of(b) > 0 || !self.editor.is_image(b)) => {
                of(a).saturating_add(of(b))
            }
            _ => 0,
        }
    }

    /// Whether something other than a longer sum needs a value.
    fn is_whole(&self, value: Value) -> bool {
        let entry = &self.editor.entries[value];
        let is_continued = |&reader: &Value| match self.counts[reader] {
            _ if self.product(reader).is_some() => false,
            // A scalar that is added last is a step after the sum, unless the sum starts with it.
            count if self.is_float(value) => count > self.counts[value],
            count => count > 0,
        };
        entry.readers.iter().filter(|reader| is_continued(reader)).count() < entry.uses as usize
    }

    fn of_integers(&mut self, value: Value) -> Option<Sum> {
        let (run, mut pending) = (self.editor.entries[value].run, vec![(Elem::Add, value)]);
        let mut leaves = Vec::new();
        while let Some((sign, part)) = pending.pop() {
            let opposite = if sign == Elem::Add { Elem::Sub } else { Elem::Add };
            let is_inner = self.editor.is_image(part) && (part == value || !self.is_result(part));
            match self.editor.elem(part).filter(|_| is_inner) {
                Some((Elem::Add, &[a, b])) => pending.extend([(sign, b), (sign, a)]),
                Some((Elem::Sub, &[a, b])) => pending.extend([(opposite, b), (sign, a)]),
                Some((Elem::Neg, &[a])) => pending.push((opposite, a)),
                _ => leaves.push((sign, part)),
            }
        }
        let is_variable =
            |leaf: Value| self.product(leaf).is_some_and(|(_, it)| self.editor.literal(it).is_none());
        let has_variables = leaves.iter().any(|&(_, leaf)| is_variable(leaf));
        let (leaves, rest): (Vec<_>, Vec<_>) = leaves.into_iter().partition(|&(sign, leaf)| {
            if has_variables { sign == Elem::Add && is_variable(leaf) } else { self.editor.is_image(leaf) }
        });
        let mut terms = Vec::new();
        for (sign, leaf) in leaves {
            let signed = |editor: &mut Editor, weight: i64| {
                editor.constant(
                    run,
                    Literal::Int(if sign == Elem::Add { weight } else { weight.wrapping_neg() }),
                )
            };
            if let Some(Op::Template { filter: Filter::Linear, source, taps, border }) =
                self.editor.op(leaf).cloned()
                && taps.iter().all(|tap| i64::from(tap.dx.abs().max(tap.dy.abs())) <= NEAR.max)
            {
                for tap in taps.iter() {
                    let read = Read {
                        source,
                        dx: tap.dx,
                        dy: tap.dy,
                        border: ((tap.dx, tap.dy) != (0, 0)).then_some(border),
                    };
                    terms.push(Term { read, weight: signed(self.editor, tap.weight.integer()?) });
                }
                continue;
            }
            self.editor.entries[leaf].is_term |= self.product(leaf).is_some();
            let (factor, weight) = match self.product(leaf) {
                Some(product) if has_variables => product,
                Some((factor, weight)) => {
                    (factor, self.editor.integer(weight).map(|it| signed(self.editor, it))?)
                }
                None => (leaf, signed(self.editor, 1)),
            };
            terms.push(Term { read: self.read(factor), weight });
        }
        terms.sort_by_key(|Term { read, .. }| (read.source, read.dy, read.dx));
        let (scalars, rest): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|&(_, it)| !self.editor.is_image(it));
        let start = scalars.into_iter().fold(None, |start, (sign, scalar)| match start {
            None if sign == Elem::Add => Some(scalar),
            None => Some(self.editor.compute(run, Elem::Neg, &[scalar])),
            Some(start) => Some(self.editor.compute(run, sign, &[start, scalar])),
        });
        (!terms.is_empty()).then(|| Sum { value, levels: vec![(terms.len() as u32, start)], terms, rest })
    }

    /// Whether a part of a sum is a sum of its own, as is the input that a residual layer adds.
    fn is_result(&self, part: Value) -> bool {
        let is_shared_by_sums = |&reader: &Value| self.counts[reader] > 1;
        let entry = &self.editor.entries[part];
        entry.readers.iter().filter(|reader| is_shared_by_sums(reader)).count() < entry.uses as usize
    }

    /// A sum whose brackets are regular: each level adds equal parts from left to right.
    fn of_floats(&mut self, value: Value) -> Option<Sum> {
        let is_start = |it: &Value| !self.editor.is_image(*it);
        if self.editor.elem(value)?.1.iter().any(is_start) {
            return None;
        }
        let mut terms = Vec::new();
        let levels = self.bracket(value, &mut terms)?;
        terms.reverse();
        Some(Sum { value, terms, levels, rest: Vec::new() })
    }

    /// The levels of a sum of f32. It adds the terms from the last to the first.
    fn bracket(&mut self, mut sum: Value, terms: &mut Vec<Term>) -> Option<Vec<(u32, Option<Value>)>> {
        if let Some((factor, weight)) = self.product(sum) {
            self.editor.entries[sum].is_term = true;
            terms.push(Term { read: self.read(factor), weight });
            return Some(Vec::new());
        }
        // What has been added so far, and the next part.
        let sides = |reader: &Self, sum: Value| match *reader.editor.elem(sum)?.1 {
            [a, b] if reader.counts[b] > reader.counts[a] => Some((b, a)),
            [a, b]
                if reader.counts[a] == reader.counts[b] && reader.is_started(b) && !reader.is_started(a) =>
            {
                Some((b, a))
            }
            [a, b] => Some((a, b)),
            _ => None,
        };
        let each = self.counts[sides(self, sum)?.1];
        let (mut parts, mut start) = (Vec::new(), None);
        while each > 0 && self.counts[sum] > each {
            let (before, part) = sides(self, sum)?;
            parts.push(Some(part).filter(|&part| self.counts[part] == each)?);
            sum = before;
        }
        if self.is_started(sum) {
            (sum, start) = sides(self, sum).map(|(first, start)| (first, Some(start)))?;
        }
        parts.push(Some(sum).filter(|&first| self.counts[first] == each)?);
        let inner = self.bracket(parts[0], terms)?;
        for &part in &parts[1..] {
            self.bracket(part, terms).filter(|levels| *levels == inner)?;
        }
        Some([(parts.len() as u32, start)].into_iter().chain(inner).collect())
    }

    /// Whether a value adds a scalar to a sum.
    fn is_started(&self, value: Value) -> bool {
        matches!(self.editor.elem(value), Some((Elem::Add, &[_, scalar])) if !self.editor.is_image(scalar))
    }

    fn read(&mut self, factor: Value) -> Read {
        self.reads.get(&factor).copied().unwrap_or_else(|| {
            let read = self.shifted(factor, self.editor.entries[factor].run, LONGEST_CONVERSION);
            *self.reads.entry(factor).or_insert(read.unwrap_or(Read {
                source: factor,
                dx: 0,
                dy: 0,
                border: None,
            }))
        })
    }

    /// A function of a shifted image is a shift of the function, whose border constant goes through it too.
    fn shifted(&mut self, value: Value, run: u32, steps: u32) -> Option<Read> {
        match self.editor.op(value)?.clone() {
            Op::Shift { source, dx, dy, border } => {
                let near =
                    |offset| self.editor.integer(offset).filter(|&it| NEAR.contains(Range::exactly(it)));
                Some(Read { source, dx: near(dx)? as i32, dy: near(dy)? as i32, border: Some(border) })
            }
            Op::Elem(elem, mut operands) => {
                let place = self.editor.only_image(&operands)?;
                let read = self.shifted(operands[place], run, steps.checked_sub(1)?)?;
                let mut apply = |operand: Value| {
                    operands[place] = operand;
                    self.editor.compute(run, elem, &operands)
                };
                Some(Read { source: apply(read.source), border: read.border.map(|it| it.map(apply)), ..read })
            }
            _ => None,
        }
    }
}
