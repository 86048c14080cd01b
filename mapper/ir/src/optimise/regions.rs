//! Finds region growing in open loops.
//!
//! The body is read as a truth table over a carried image's 3 × 3 neighbourhood and the bools that the loop does
//! not change. If one step adds the allowed neighbours of the region, and the loop ends when a step would change
//! nothing, the loop is a `Grow`, however it was spelled.
//!
//! ```text
//! loop { next = dilate(r) && m || r; break if all(next == r); r = next }  →  r = grow(r, m || r)
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::truth_table::TruthTable;
use super::window::WindowMatch;
use crate::build::{Builder, Rebuild, Rewrite, rebuild};
use crate::graph::{Graph, Term};
use crate::{
    Block, Border, Combine, Elem, Filter, InstKind, Kind, Loop, LoopKind, Module, Op, Passes, Type, Value,
};

/// The first variables are the region's neighbourhood in reading order, and the others are invariant bools.
const NEIGHBOURHOOD: usize = 9;
const CENTRE: usize = 4;
const BESIDE: [usize; 4] = [1, 3, 5, 7];
const AROUND: [usize; 8] = [0, 1, 2, 3, 5, 6, 7, 8];
const MOST_OPERATIONS: usize = 200;
/// A loop may carry a flag or an earlier state beside its region.
const MOST_CARRIED: usize = 3;
/// How far an invariant bool is taken apart, to see that two of them are related.
const INVARIANT_DEPTH: u32 = 2;

struct Recovery {
    graph: Graph,
    uses: SecondaryMap<Value, u32>,
}

pub(crate) fn recover_regions(module: &mut Module, passes: &Passes) -> bool {
    module.body.any(&|inst| matches!(inst, InstKind::Loop(Loop { kind: LoopKind::Open, .. })))
        && rebuild(module, passes, &mut Recovery { graph: Graph::of(module), uses: module.use_counts() })
}

/// A body without branches or inner loops.
#[derive(Default)]
struct Straight<'a> {
    ops: Vec<(Value, &'a Op)>,
    exits: Vec<(Value, &'a [Value])>,
}

impl<'a> Straight<'a> {
    fn add(&mut self, block: &'a Block) -> Option<()> {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } if self.ops.len() < MOST_OPERATIONS => self.ops.push((*dest, op)),
                InstKind::Where { body, .. } => self.add(body)?,
                InstKind::Break { condition, values } => self.exits.push((*condition, values)),
                _ => return None,
            }
        }
        Some(())
    }
}

#[derive(Clone, PartialEq)]
enum Meaning {
    Pixels(TruthTable),
    /// Whether the function holds on some pixel, or with `false`, on none.
    Any(TruthTable, bool),
    /// The function as 0 or 1 on each pixel.
    Ones(TruthTable),
    /// On how many pixels the function holds.
    Count(TruthTable),
}

struct LoopMatcher<'a> {
    graph: &'a Graph,
    /// The image whose neighbours are variables.
    region: Option<Value>,
    /// What each neighbour is past the edge: `Some(None)` for false.
    borders: [Option<Option<Border>>; NEIGHBOURHOOD],
    invariants: Vec<Value>,
    /// Has an entry for each value of the loop, with none where the meaning is unknown.
    meanings: FxHashMap<Value, Option<Meaning>>,
}

impl LoopMatcher<'_> {
    fn read(&mut self, body: &Straight) {
        for &(dest, op) in &body.ops {
            let meaning = match self.graph.ty(dest) {
                ty if !ty.shape.is_empty() => None,
                ty if ty.kind == Kind::Bool => self.op(op),
                _ => self.counting(op),
            };
            self.meanings.insert(dest, meaning);
        }
    }

    fn meaning(&mut self, value: Value) -> Option<Meaning> {
        match self.meanings.get(&value) {
            Some(meaning) => meaning.clone(),
            None => self.invariant(value, INVARIANT_DEPTH).map(Meaning::Pixels),
        }
    }

    fn pixels(&mut self, value: Value) -> Option<TruthTable> {
        match self.meaning(value)? {
            Meaning::Pixels(table) => Some(table),
            _ => None,
        }
    }

    fn counting(&mut self, op: &Op) -> Option<Meaning> {
        match *op {
            Op::Elem(Elem::BoolToInt, ref operands) => self.pixels(operands[0]).map(Meaning::Ones),
            Op::Reduce { combine: Combine::Sum, source } => match self.meaning(source)? {
                Meaning::Ones(table) => Some(Meaning::Count(table)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Of two sets of pixels, one inside the other, the counts differ just when the sets do.
    fn counts_differ(&mut self, a: Value, b: Value) -> Option<TruthTable> {
        let (Meaning::Count(a), Meaning::Count(b)) = (self.meaning(a)?, self.meaning(b)?) else {
            return None;
        };
        [&a, &b].contains(&&a.and(&b)).then(|| a.xor(&b))
    }

    fn invariant(&mut self, value: Value, depth: u32) -> Option<TruthTable> {
        let value = self.graph.unspread(value);
        if !is_one_bool(self.graph.ty(value)) {
            return None;
        }
        match self.graph.term(value) {
            Term::Bool(truth) => return Some(TruthTable::constant(truth)),
            Term::Unary(Elem::Not, a) if depth > 0 => return Some(self.invariant(a, depth - 1)?.not()),
            Term::Binary(elem @ (Elem::And | Elem::Or), a, b) if depth > 0 => {
                return logic(elem, &[self.invariant(a, depth - 1)?, self.invariant(b, depth - 1)?]);
            }
            _ => {}
        }
        let is_related = |&known: &Value| known == value || self.graph.are_opposite(known, value);
        let position = self.invariants.iter().position(is_related).unwrap_or(self.invariants.len());
        let variable = (NEIGHBOURHOOD + position < TruthTable::VARIABLES)
            .then(|| TruthTable::variable(NEIGHBOURHOOD + position))?;
        if position == self.invariants.len() {
            self.invariants.push(value);
        }
        Some(if self.invariants[position] == value { variable } else { variable.not() })
    }

    fn op(&mut self, op: &Op) -> Option<Meaning> {
        Some(match *op {
            Op::Const(ref literals) => Meaning::Pixels(TruthTable::constant(literals[0].integer()? == 1)),
            Op::Splat(value) => Meaning::Pixels(self.pixels(value)?),
            Op::Elem(Elem::Not, ref operands) => match self.meaning(operands[0])? {
                Meaning::Pixels(table) => Meaning::Pixels(table.not()),
                Meaning::Any(table, truth) => Meaning::Any(table, !truth),
                _ => return None,
            },
            Op::Elem(elem @ (Elem::Eq | Elem::Ne), ref operands) => {
                Meaning::Any(self.counts_differ(operands[0], operands[1])?, elem == Elem::Ne)
            }
            Op::Elem(elem, ref operands) => {
                let operands: Vec<_> =
                    operands.iter().map(|&value| self.pixels(value)).collect::<Option<_>>()?;
                Meaning::Pixels(logic(elem, &operands)?)
            }
            Op::Reduce { combine: Combine::Max, source } => Meaning::Any(self.pixels(source)?, true),
            Op::Reduce { combine: Combine::Min, source } => Meaning::Any(self.pixels(source)?.not(), false),
            _ => Meaning::Pixels(self.window(&WindowMatch::of(self.graph, op)?)?),
        })
    }

    fn window(&mut self, window: &WindowMatch) -> Option<TruthTable> {
        let inverted = self.graph.term(window.source) == Term::Unary(Elem::Not, self.region?);
        // Past the edge, each rule but these gives the pixel itself or one of its true neighbours.
        let border = match window.border {
            _ if !inverted && window.source != self.region? => return None,
            Border::Wrap => return None,
            Border::Constant(outside) => {
                (self.graph.integer(outside)? == i64::from(inverted)).then_some(None)?
            }
            other => Some(other),
        };
        let all = match window.filter {
            None | Some(Filter::Max) => false,
            Some(Filter::Min) => true,
            _ => return None,
        };
        window.taps.iter().try_fold(TruthTable::constant(all), |so_far, tap| {
            let variable =
                (tap.dx.abs() <= 1 && tap.dy.abs() <= 1).then(|| (3 * tap.dy + tap.dx + 4) as usize)?;
            if variable != CENTRE && *self.borders[variable].get_or_insert(border) != border {
                return None;
            }
            let pixel =
                if inverted { TruthTable::variable(variable).not() } else { TruthTable::variable(variable) };
            Some(if all { so_far.and(&pixel) } else { so_far.or(&pixel) })
        })
    }
}

fn logic(elem: Elem, operands: &[TruthTable]) -> Option<TruthTable> {
    Some(match (elem, operands) {
        (Elem::And | Elem::Min, [a, b]) => a.and(b),
        (Elem::Or | Elem::Max, [a, b]) => a.or(b),
        (Elem::Xor, [a, b]) => a.xor(b),
        (Elem::Select, [condition, a, b]) => condition.and(a).or(&condition.not().and(b)),
        _ => return None,
    })
}

/// What a loop was found to do.
struct RegionLoop {
    /// A function of `invariants` alone.
    allowed: TruthTable,
    invariants: Vec<Value>,
    diagonal: bool,
    /// Whether a step also drops the pixels that are not allowed, which only the first can find.
    drops: bool,
    /// Whether the test looks back at the previous step, so that the first one tests something else.
    looks_back: bool,
}

impl Recovery {
    /// What the loop does to its carried value at `position`.
    fn growth(&self, looped: &Loop, body: &Straight, position: usize) -> Option<RegionLoop> {
        let &[(condition, given)] = &body.exits[..] else { return None };
        let (region, now) = (looped.carried[position].current, TruthTable::variable(CENTRE));
        let mut reader = LoopMatcher {
            graph: &self.graph,
            region: Some(region),
            borders: [None; NEIGHBOURHOOD],
            invariants: Vec::new(),
            meanings: looped.carried.iter().map(|carried| (carried.current, None)).collect(),
        };
        reader.meanings.insert(region, Some(Meaning::Pixels(now.clone())));
        reader.read(body);
        let next = reader.pixels(looped.body.yields[position])?;
        let looks_back = reader.meaning(condition).is_none();
        if looks_back {
            let state: Vec<_> = looped.body.yields.iter().map(|&value| reader.meaning(value)).collect();
            reader.meanings.extend(looped.carried.iter().map(|carried| carried.current).zip(state));
            reader.region = None;
            reader.read(body);
        }
        let gives_region = given[position] == region || given[position] == looped.body.yields[position];
        if !gives_region || reader.meaning(condition)? != Meaning::Any(next.xor(&now), false) {
            return None;
        }
        let allowed = next.with_low_variables(NEIGHBOURHOOD, (1 << NEIGHBOURHOOD) - 1 - (1 << CENTRE));
        let (diagonal, drops) = [(false, false), (true, false), (false, true), (true, true)]
            .into_iter()
            .find(|&(diagonal, drops)| {
                let neighbours = if diagonal { &AROUND[..] } else { &BESIDE[..] };
                let reached = neighbours
                    .iter()
                    .fold(now.clone(), |any, &it| any.or(&TruthTable::variable(it)))
                    .and(&allowed);
                next == if drops { reached } else { reached.or(&now) }
            })?;
        Some(RegionLoop { allowed, invariants: reader.invariants, diagonal, drops, looks_back })
    }
}

impl Rewrite for Recovery {
    fn looped(&mut self, rebuild: &mut Rebuild, looped: &Loop) -> Option<Vec<Value>> {
        let mut used =
            (0..looped.carried.len()).filter(|&position| self.uses[looped.carried[position].result] > 0);
        let (LoopKind::Open, Some(position), None) = (looped.kind, used.next(), used.next()) else {
            return None;
        };
        let ty = self.graph.ty(looped.carried[position].init);
        let size = ty.size().filter(|_| is_one_bool(ty))?;
        if looped.carried.len() > MOST_CARRIED {
            return None;
        }
        let mut body = Straight::default();
        body.add(&looped.body)?;
        let growth = self.growth(looped, &body, position)?;

        let mut state = rebuild.initial_state(looped);
        let after_one_step = rebuild.iteration(&mut (), looped, &state, None)[position];
        let (condition, given) = body.exits[0];
        let (ends_at_once, first_result) = (rebuild.get(condition), rebuild.get(given[position]));
        let invariants = rebuild.get_all(&growth.invariants);
        let builder = &mut rebuild.new;
        let mut allowed = emit(builder, &growth.allowed, &invariants, 0);
        let seed = if growth.drops { after_one_step } else { state[position] };
        if !growth.drops {
            allowed = builder.binary(Elem::Or, allowed, seed);
        }
        let seed = builder.image(seed, size);
        let grown = builder.op(Op::Grow { seed, allowed, diagonal: growth.diagonal });
        state[position] =
            if growth.looks_back { builder.select(ends_at_once, first_result, grown) } else { grown };
        Some(state)
    }
}

fn is_one_bool(ty: &Type) -> bool {
    ty.kind == Kind::Bool && ty.shape.is_empty()
}

/// The value of a function of `invariants`, with the later variables fixed as in `row`.
fn emit(builder: &mut Builder, function: &TruthTable, invariants: &[Value], row: usize) -> Value {
    let Some((&last, earlier)) = invariants.split_last() else { return builder.bool(function.row(row)) };
    let [without, with] =
        [0, 1 << (NEIGHBOURHOOD + earlier.len())].map(|bit| emit(builder, function, earlier, row | bit));
    builder.select(last, with, without)
}
