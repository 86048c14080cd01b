//! Evaluates the scalars that are known at compile time: constants, and functions of one loop's iteration number.

use codegen::mir::{Node, Object, Op, Operand, Reg, Repeat};
use codegen::select::Meanings;
use codegen::target::{Effect, TargetIsa};
use rustc_hash::FxHashMap;

use super::uses::Mentions;
use crate::isa::Isa;

/// A longer loop is not evaluated.
const MOST_ITERATIONS: i32 = 1 << 13;
/// Bounds the numbers that are computed for the loops of one function.
const MOST_WORK: usize = 1 << 20;
/// A scalar with more values than this counts as having many.
const FEW: usize = 8;

/// A scalar's value in each iteration of a loop. A constant has one value.
#[derive(Clone)]
pub struct Series {
    /// The first register that the loop steps.
    pub counter: Option<Reg>,
    pub values: Vec<i32>,
}

#[derive(Default)]
pub struct Values {
    numbers: FxHashMap<Reg, Series>,
    /// An object has no address yet, so these are offsets into it.
    addresses: FxHashMap<Reg, (Object, Series)>,
}

struct ValueWalk<'a> {
    isa: &'a Isa,
    meanings: &'a Meanings,
    mentions: &'a Mentions,
    found: Values,
    /// The counters of the loops around the current node.
    open: Vec<Reg>,
    work: usize,
}

impl Series {
    fn new(counter: Option<Reg>, mut values: Vec<i32>) -> Self {
        let varies = values.iter().any(|&value| value != values[0]);
        values.truncate(if varies { usize::MAX } else { 1 });
        Self { counter: counter.filter(|_| varies), values }
    }

    pub fn constant(&self) -> Option<i32> {
        self.counter.is_none().then_some(self.values[0])
    }
}

impl Values {
    pub fn of(isa: &Isa, meanings: &Meanings, mentions: &Mentions, nodes: &[Node]) -> Self {
        let mut walk =
            ValueWalk { isa, meanings, mentions, found: Self::default(), open: Vec::new(), work: 0 };
        walk.nodes(nodes);
        walk.found
    }

    pub fn constant(&self, operand: Operand) -> Option<i32> {
        match operand {
            Operand::Int(value) => Some(value),
            _ => self.numbers.get(&operand.reg()?)?.constant(),
        }
    }

    pub fn series(&self, reg: Reg) -> Option<&[i32]> {
        self.numbers.get(&reg).map(|series| &series.values[..])
    }

    pub fn address(&self, operand: Operand) -> Option<&(Object, Series)> {
        self.addresses.get(&operand.reg()?)
    }

    /// All the values of a scalar, the rarest first, if they are few.
    pub fn few(&self, reg: Reg) -> Option<Vec<i32>> {
        let mut counts: Vec<(usize, i32)> = Vec::new();
        for &value in self.series(reg)? {
            match counts.iter().position(|&(_, other)| other == value) {
                Some(position) => counts[position].0 += 1,
                None if counts.len() < FEW => counts.push((1, value)),
                None => return None,
            }
        }
        counts.sort_unstable();
        Some(counts.into_iter().map(|(_, value)| value).collect())
    }
}

impl ValueWalk<'_> {
    fn nodes(&mut self, nodes: &[Node]) {
        // The constants in registers that are written once more, as by a loop's step.
        let mut starts = FxHashMap::default();
        for node in nodes {
            match node {
                Node::Op(op) => self.op(op, &mut starts),
                Node::Repeat(repeat) => self.repeat(repeat, &starts),
                _ => node.bodies().for_each(|body| self.nodes(body)),
            }
        }
    }

    fn op(&mut self, op: &Op, starts: &mut FxHashMap<Reg, i32>) {
        let (&[dest], None) = (&op.dests[..], op.guard) else { return };
        let Some(series) = self.result(op) else { return };
        self.work += series.values.len();
        match (self.mentions.writes(dest), op.address) {
            (1, Some(address)) => _ = self.found.addresses.insert(dest, (address.object, series)),
            (1, None) => _ = self.found.numbers.insert(dest, series),
            (2, None) => starts.extend(series.constant().map(|start| (dest, start))),
            _ => {}
        }
    }

    fn result(&self, op: &Op) -> Option<Series> {
        let effect = self.isa.tables().effect(op);
        if !self.isa.is_scalar(op) || (op.address.is_some() && effect != Effect::Address) {
            return None;
        }
        let base = op.address.map(|address| address.base.map_or(Operand::Int(0), Operand::Reg));
        let (mut counter, mut operands) = (None, Vec::new());
        for operand in op.sources.iter().chain(&base) {
            operands.push(match operand {
                Operand::Int(value) => std::slice::from_ref(value),
                _ => {
                    let series = self.found.numbers.get(&operand.reg()?)?;
                    let is_in_step = |own| self.open.contains(&own) && *counter.get_or_insert(own) == own;
                    series.counter.is_none_or(is_in_step).then_some(&series.values[..])?
                }
            });
        }
        let length = operands.iter().map(|values| values.len()).max()?;
        let mut sources = vec![0; operands.len()];
        let value = |iteration: usize| {
            sources
                .iter_mut()
                .zip(&operands)
                .for_each(|(source, values)| *source = values[iteration % values.len()]);
            match (effect, op.address) {
                (Effect::Copy, _) => Some(sources[0]),
                (_, Some(address)) => Some(sources[0].wrapping_add(address.offset)),
                _ => self.meanings.result(op.opcode, 0, &sources),
            }
        };
        let is_affordable = length == 1 || self.work < MOST_WORK;
        Some(Series::new(counter, is_affordable.then(|| (0..length).map(value).collect::<Option<_>>())??))
    }

    fn repeat(&mut self, repeat: &Repeat, starts: &FxHashMap<Reg, i32>) {
        let Some(&(counter, _)) = repeat.steps.first() else { return self.nodes(&repeat.body) };
        let is_short = |count: &i32| (1..=MOST_ITERATIONS).contains(count) && self.work < MOST_WORK;
        if let Some(count) = self.found.constant(repeat.count).filter(is_short) {
            for (reg, step, start) in
                repeat.steps.iter().filter_map(|&(reg, step)| Some((reg, step, *starts.get(&reg)?)))
            {
                let values = (0..count).map(|iteration| start.wrapping_add(step.wrapping_mul(iteration)));
                self.found.numbers.insert(reg, Series::new(Some(counter), values.collect()));
                self.work += count as usize;
            }
        }
        self.open.push(counter);
        self.nodes(&repeat.body);
        self.open.pop();
    }
}
