//! Answers a reduction from a summary of the image that is at hand anyway, which saves a pass over its pixels.
//!
//! The reduced image may be any element-wise function `f` of the one that is summarised.
//!
//! ```text
//! sum(f(img))        →  sum(counts * f([0, 1, …]))                   where counts = histogram(img)
//! any(f(region))     →  n > 0 && f(true) || n < AREA && f(false)     where n = sum(region)
//! maximum(f(label))  →  f(maximum(label))                            if f never falls
//! ```
//!
//! The last two pay where the target's routine gives `n` or the greatest label as a by-product.

use ir::build::{Builder, Rebuild};
use ir::{Block, Combine, Definitions, Elem, InstKind, Kind, Literal, Op, Pass, Range, Type, Value};
use rustc_hash::FxHashMap;

use crate::access::Accesses;
use crate::facts::Facts;
use crate::target::support;

/// Bounds the search for a summarised image, so that planning stays linear.
const MOST_STEPS: usize = 8;
/// The scalar unit takes about as long for an operation on one bin as a lane takes for so many pixels.
const PIXELS_PER_BIN: f64 = 32.0;

#[derive(Clone, Copy)]
enum Summary {
    Histogram { bins: u32 },
    Count,
    Greatest,
}

/// How a reduction follows from a summary of `image`.
pub(super) struct Answer {
    image: Value,
    summary: Summary,
    /// The operations of `f`, in order.
    steps: Vec<Value>,
}

/// The answer to each reduction that has one.
pub(super) fn find(accesses: &Accesses) -> FxHashMap<Value, Answer> {
    let mut finder = Finder { accesses, histograms: FxHashMap::default(), answers: FxHashMap::default() };
    if accesses.passes.enabled(Pass::Fuse) {
        finder.block(&accesses.facts.module.body);
    }
    finder.answers
}

struct Finder<'a> {
    accesses: &'a Accesses<'a>,
    /// The bins of each image whose pixels are all counted in an open block.
    histograms: FxHashMap<Value, u32>,
    answers: FxHashMap<Value, Answer>,
}

impl Finder<'_> {
    fn block(&mut self, block: &Block) {
        let (facts, mut counted) = (self.accesses.facts, Vec::new());
        for inst in &block.insts {
            if let InstKind::Eval { op: Op::Histogram { source, bins, weight: None, .. }, .. } = inst.kind
                && Range::new(0, i64::from(bins) - 1).contains(facts.ranges[source])
                && !self.histograms.contains_key(&source)
            {
                self.histograms.insert(source, bins);
                counted.push(source);
            }
        }
        for inst in &block.insts {
            match &inst.kind {
                &InstKind::Eval { dest, op: Op::Reduce { combine, source } } if facts.is_image(source) => {
                    self.answers.extend(self.answer(combine, source).map(|answer| (dest, answer)));
                }
                InstKind::If { then, otherwise, .. } => {
                    [then, otherwise].into_iter().for_each(|arm| self.block(arm))
                }
                InstKind::Loop(looped) => self.block(&looped.body),
                _ => {}
            }
        }
        counted.iter().for_each(|source| _ = self.histograms.remove(source));
    }

    /// Undoes the latest operation until one image is left that has a summary.
    fn answer(&self, combine: Combine, source: Value) -> Option<Answer> {
        let facts = self.accesses.facts;
        // No f32 is neutral where a pixel may be NaN.
        if facts.module.values[source].ty.kind == Kind::Float {
            return None;
        }
        let (mut images, mut steps) = (vec![source], Vec::new());
        while steps.len() <= MOST_STEPS {
            if let [image] = images[..]
                && let Some(summary) = self.summary(combine, image, &steps)
            {
                steps.reverse();
                return Some(Answer { image, summary, steps });
            }
            let latest = images.pop()?;
            let Op::Elem(_, operands) = facts.op(latest)? else { return None };
            steps.push(latest);
            images.extend(operands.iter().filter(|&&operand| facts.is_image(operand)));
            images.sort_unstable();
            images.dedup();
        }
        None
    }

    fn summary(&self, combine: Combine, image: Value, steps: &[Value]) -> Option<Summary> {
        let Accesses { facts, target, passes } = self.accesses;
        // Each bin takes the steps, a product or a choice, and the reduction.
        let pays = |bins: u32| {
            f64::from(bins) * (steps.len() + 2) as f64 * PIXELS_PER_BIN
                <= facts.module.pixels_per_lane(facts.size(image))
        };
        if let Some(&bins) = self.histograms.get(&image).filter(|&&bins| pays(bins)) {
            return Some(Summary::Histogram { bins });
        }
        let routine = self.accesses.routine(image, facts.op(image)?)?;
        match routine
            .by_product()
            .filter(|_| support(*target, routine, passes).is_some_and(|it| it.has_by_product))?
        {
            Combine::Sum => Some(Summary::Count),
            _ if combine == Combine::Max && steps.iter().all(|&step| never_falls(facts, step)) => {
                Some(Summary::Greatest)
            }
            _ => None,
        }
    }
}

/// Whether an operation's result never falls when the images that it reads rise.
fn never_falls(facts: &Facts, value: Value) -> bool {
    let Some(Op::Elem(elem, operands)) = facts.op(value) else { return false };
    let [first, last] = [operands[0], operands[operands.len() - 1]];
    match elem {
        _ if facts.module.values[first].ty.kind == Kind::Float => false,
        Elem::Min | Elem::Max | Elem::BoolToInt => true,
        Elem::Add => facts.ranges[value].bits() < 64,
        Elem::Lt | Elem::Le => !facts.is_image(first),
        Elem::Ne => facts.ranges[first].min >= 0 && facts.ranges[last] == Range::exactly(0),
        _ => false,
    }
}

impl Answer {
    pub(super) fn build(&self, facts: &Facts, rebuild: &mut Rebuild, combine: Combine) -> Value {
        let source = rebuild.get(self.image);
        match self.summary {
            Summary::Histogram { bins } => {
                let levels = rebuild.new.literals((0..i64::from(bins)).map(Literal::Int).collect());
                let (values, builder) = (self.apply(facts, rebuild, levels), &mut rebuild.new);
                // Value numbering makes this and the program's own histogram one.
                let counts = builder.op(Op::Histogram { combine: Combine::Sum, source, bins, weight: None });
                let terms = weighted(builder, combine, values, counts);
                let source = builder.spread(terms, &Type::table(builder.ty(terms).kind, bins as usize));
                builder.op(Op::Reduce { combine, source })
            }
            Summary::Count => {
                let values = [false, true].map(|truth| {
                    let truth = rebuild.new.bool(truth);
                    self.apply(facts, rebuild, truth)
                });
                let builder = &mut rebuild.new;
                let source = builder.unary(Elem::BoolToInt, source);
                let source = builder.image(source, facts.size(self.image));
                let inside = builder.op(Op::Reduce { combine: Combine::Sum, source });
                let area = builder.area(facts.size(self.image));
                let outside = builder.binary(Elem::Sub, area, inside);
                let [a, b] = [(values[0], outside), (values[1], inside)];
                match combine {
                    Combine::Sum => {
                        let [a, b] = [a, b].map(|(value, count)| weighted(builder, combine, value, count));
                        builder.binary(Elem::Add, a, b)
                    }
                    // Where one value does not occur, the other does.
                    _ => {
                        let [a, b] = [(a, b.0), (b, a.0)]
                            .map(|((value, count), other)| if_any(builder, count, value, other));
                        builder.binary(combine.elem(builder.ty(a).kind), a, b)
                    }
                }
            }
            Summary::Greatest => {
                let greatest = rebuild.new.op(Op::Reduce { combine: Combine::Max, source });
                self.apply(facts, rebuild, greatest)
            }
        }
    }

    /// `f(argument)`.
    fn apply(&self, facts: &Facts, rebuild: &mut Rebuild, argument: Value) -> Value {
        let mut copies = FxHashMap::from_iter([(self.image, argument)]);
        for &step in &self.steps {
            let Some(Op::Elem(elem, operands)) = facts.op(step) else {
                unreachable!("a step is element-wise")
            };
            let copy =
                |operand: &Value| copies.get(operand).copied().unwrap_or_else(|| rebuild.get(*operand));
            let operands: Vec<Value> = operands.iter().map(copy).collect();
            copies.insert(step, rebuild.new.elem(*elem, &operands));
        }
        copies[self.steps.last().unwrap_or(&self.image)]
    }
}

/// What `count` pixels of one value give to a reduction.
fn weighted(builder: &mut Builder, combine: Combine, value: Value, count: Value) -> Value {
    if combine == Combine::Sum {
        return builder.binary(Elem::Mul, value, count);
    }
    let neutral = builder.literal(combine.identity(builder.ty(value).kind, builder.ranges[value]));
    if_any(builder, count, value, neutral)
}

fn if_any(builder: &mut Builder, count: Value, then: Value, otherwise: Value) -> Value {
    // The builder's rules would turn a test of a count back into a reduction.
    let zero = builder.int(0);
    let occurs = builder.verbatim(Op::Elem(Elem::Ne, [count, zero][..].into()));
    builder.select(occurs, then, otherwise)
}
