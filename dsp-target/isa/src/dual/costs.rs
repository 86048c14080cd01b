//! Predicts the cycles of a part of the function, by wrapping that part in a function of its own.

use codegen::mir::{Function, Node, Object, Op, Operand, Reg, Role};
use codegen::{Error, ParameterDefaults, Prediction};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Uncoupling;
use super::dma::DmaRole;
use super::strips::start_at;
use super::uses::Mentions;
use crate::isa::Isa;

/// A scalar that takes more operations than this to compute counts as unknown.
const LONGEST_CHAIN: u32 = 24;

/// The context that the rest of the function provides to a part.
pub struct Setting {
    /// The first operation that writes each scalar.
    first_writes: FxHashMap<Reg, Op>,
    /// The scalar unit's copies of the parameters and the tables, and what they hold.
    contents: Vec<(Object, Vec<u8>)>,
}

impl Setting {
    pub fn of(isa: &Isa, function: &Function, defaults: &ParameterDefaults) -> Self {
        let (body, mut first_writes) = (&function.body, FxHashMap::default());
        let mut visit = |node: &Node| {
            if let Node::Op(op) = node
                && let (&[dest], None, true) = (&op.dests[..], op.guard, isa.is_scalar(op))
            {
                first_writes.entry(dest).or_insert_with(|| op.clone());
            }
        };
        body.iter().for_each(|node| node.walk(&mut visit));
        let copy = |position| {
            let (get, far) = start_at(isa, body, position, DmaRole::Get)?;
            let bytes = match &function.objects[far].role {
                Role::Data(bytes) => bytes,
                _ => &defaults.iter().find(|&&(port, _)| port == far)?.1,
            };
            Some((get.address?.object, bytes.clone()))
        };
        Self { first_writes, contents: (0..body.len()).filter_map(copy).collect() }
    }
}

impl Uncoupling<'_> {
    /// The prediction for `form`, which does the work of `original`.
    pub(super) fn cost(&mut self, original: &[Node], form: &[Node]) -> Result<Prediction, Error> {
        let (part, mut defined, mut body) = (Mentions::of(original), FxHashSet::default(), Vec::new());
        let mut visit = |node: &Node| {
            let is_own = |reg| self.mentions.writes(reg) <= part.writes(reg);
            node.registers(|reg, is_written| match node {
                Node::Op(op) if is_written && (op.guard.is_none() || is_own(reg)) => _ = defined.insert(reg),
                _ => self.define(reg, &part, LONGEST_CHAIN, &mut defined, &mut body),
            });
        };
        form.iter().for_each(|node| node.walk(&mut visit));
        body.extend_from_slice(form);
        let results = part.written().filter(|&reg| self.mentions.is_mentioned_outside(&part, reg));
        let mut results: Vec<Reg> = results.collect();
        results.sort_unstable();
        body.extend(results.into_iter().map(|reg| self.opaque(&[], &[Operand::Reg(reg)])));
        self.work += self.function.regs.len() + self.function.objects.len();
        self.predictor.of_function(Function { body, ..self.function.clone() }, &self.setting.contents)
    }

    /// Gives a register the value that it has when `part` starts, if one chain of operations computes it.
    fn define(
        &self,
        reg: Reg,
        part: &Mentions,
        room: u32,
        defined: &mut FxHashSet<Reg>,
        body: &mut Vec<Node>,
    ) {
        if !defined.insert(reg) {
            return;
        }
        let is_set_once = self.mentions.writes(reg) == part.writes(reg) + 1;
        match self.setting.first_writes.get(&reg).filter(|_| is_set_once && room > 0) {
            Some(op) => {
                op.reads().for_each(|source| self.define(source, part, room - 1, defined, body));
                body.push(Node::Op(op.clone()));
            }
            None => body.push(self.opaque(&[reg], &[])),
        }
    }

    /// An operation that is opaque to the predictor: its results are unknown, and its sources are live.
    fn opaque(&self, dests: &[Reg], sources: &[Operand]) -> Node {
        Node::Op(self.isa.op("nop:keep", dests, sources, self.origin))
    }
}
