//! Rewrites tightly coupled code for the VU alone.
//!
//! The VU has no scalars. So each scalar register of the code lives in the roles that its readers need: in address
//! registers, in every lane of a vector, or as a mask.

mod addresses;
mod counts;
mod forms;
mod lanes;

use std::collections::{BTreeMap, BTreeSet};

use codegen::mir::{Address, File, Guard, Node, Op, Operand, Reg, Repeat};
use ir::Origin;
use rustc_hash::FxHashMap;

use self::forms::VectorRole;
pub use self::lanes::stand_ins;
use self::lanes::{comparison, in_lanes};
use super::Uncoupling;
use super::dma::DmaRole;
use super::pieces::has_loop;
use super::uses::Mentions;
use crate::isa::{ADDRESSES, Isa, MASKS, SCALARS, VECTORS};

/// A variable that a loop multiplies would need ever more multiples, so their number is bounded.
const MOST_FORMS: usize = 16;

/// Which resource a stream economises on.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thrift {
    #[default]
    Cycles,
    /// Outside innermost loops, a scalar with few values is looked up wherever it is needed as an address.
    AddressRegisters,
}

pub struct VectorStream {
    /// Tightly coupled code that hands the VU the scalars that it reads.
    pub before: Vec<Node>,
    pub nodes: Vec<Node>,
    /// Tightly coupled code that takes back the scalars that it wrote.
    pub after: Vec<Node>,
    /// The files of the new registers, which follow those of the function.
    pub added: Vec<File>,
}

/// The mnemonic of an operation that only the SU can do.
pub type Obstacle = &'static str;

struct Translator<'a> {
    isa: &'a Isa,
    planner: &'a Uncoupling<'a>,
    thrift: Thrift,
    is_in_innermost_loop: bool,
    added: Vec<File>,
    needs: &'a mut BTreeMap<Reg, BTreeSet<VectorRole>>,
    names: FxHashMap<(Reg, VectorRole), Reg>,
    /// The scalar registers that operations write.
    written: BTreeSet<Reg>,
    /// The translation of the current node.
    output: Vec<Node>,
    origin: Origin,
}

impl Uncoupling<'_> {
    pub(super) fn translate(&self, nodes: &[Node], thrift: Thrift) -> Result<VectorStream, Obstacle> {
        let (part, origin) = (Mentions::of(nodes), nodes.first().map_or(self.origin, Node::origin));
        let (mut nodes, mut added, mut needs) = (nodes.to_vec(), Vec::new(), BTreeMap::new());
        self.fix_counts(&mut nodes, &mut added);
        let count =
            |needs: &BTreeMap<Reg, BTreeSet<VectorRole>>| needs.values().map(BTreeSet::len).sum::<usize>();
        // A backward dataflow analysis: needs flow from readers to writers. Only loops take further rounds.
        loop {
            let (known, added, (names, written, output)) = (count(&needs), added.clone(), Default::default());
            let mut translator = Translator {
                isa: self.isa,
                planner: self,
                thrift,
                is_in_innermost_loop: false,
                added,
                needs: &mut needs,
                names,
                written,
                output,
                origin,
            };
            let nodes = translator.nodes(&nodes)?;
            translator.origin = origin;
            let after =
                translator.apart(|this| this.results(|reg| self.mentions.is_mentioned_outside(&part, reg)));
            let before =
                translator.apart(|this| this.arguments(|reg| self.mentions.writes(reg) > part.writes(reg)));
            if count(translator.needs) == known {
                return Ok(VectorStream { before, nodes, after, added: translator.added });
            }
        }
    }
}

impl Translator<'_> {
    fn results(&mut self, is_wanted: impl Fn(Reg) -> bool) {
        for reg in self.written.clone().into_iter().filter(|&reg| is_wanted(reg)) {
            let lanes = self.name(reg, VectorRole::Lanes);
            self.emit("vextract.u32", reg, &[Operand::Reg(lanes), Operand::Int(0)]);
        }
    }

    fn arguments(&mut self, is_given: impl Fn(Reg) -> bool) {
        for reg in self.needs.keys().copied().filter(|&reg| is_given(reg)).collect::<Vec<_>>() {
            let (factors, forms) = self.forms(reg);
            for factor in factors {
                let multiple = match factor {
                    1 => reg,
                    _ => self.compute("mul", SCALARS, &[Operand::Reg(reg), Operand::Int(factor)]),
                };
                let address = self.name(reg, VectorRole::Address(factor));
                self.emit("amov:scalar", address, &[Operand::Reg(multiple)]);
            }
            if !forms.is_empty() {
                let lanes = self.compute("vsplat.32", VECTORS, &[Operand::Reg(reg)]);
                self.derive(reg, lanes, &forms);
            }
        }
    }

    /// The output must be empty on entry.
    fn nodes(&mut self, nodes: &[Node]) -> Result<Vec<Node>, Obstacle> {
        let mut reversed = Vec::with_capacity(nodes.len());
        for node in nodes.iter().rev() {
            self.node(node)?;
            reversed.extend(self.output.drain(..).rev());
        }
        reversed.reverse();
        Ok(reversed)
    }

    fn node(&mut self, node: &Node) -> Result<(), Obstacle> {
        let origin = node.origin();
        let translated = match node {
            Node::Op(op) => return self.op(op),
            Node::Repeat(repeat) => Node::Repeat(self.repeat(repeat)?),
            Node::Loop { body, .. } => Node::Loop { body: self.loop_body(body)?, origin },
            Node::Break { condition, .. } => {
                Node::Break { condition: condition.map(|guard| self.guard(guard, VectorRole::Test)), origin }
            }
            Node::If { condition, then, otherwise, .. } => Node::If {
                otherwise: self.nodes(otherwise)?,
                then: self.nodes(then)?,
                condition: self.guard(*condition, VectorRole::Test),
                origin,
            },
            Node::Fork(_) => return Err("fork"),
        };
        self.output.push(translated);
        Ok(())
    }

    fn loop_body(&mut self, body: &[Node]) -> Result<Vec<Node>, Obstacle> {
        self.is_in_innermost_loop = !body.iter().any(has_loop);
        let body = self.nodes(body);
        self.is_in_innermost_loop = false;
        body
    }

    fn repeat(&mut self, repeat: &Repeat) -> Result<Repeat, Obstacle> {
        let (mut body, mut steps) = (self.loop_body(&repeat.body)?, Vec::new());
        self.origin = repeat.origin;
        for &(reg, step) in &repeat.steps {
            let (factors, mut forms) = self.forms(reg);
            let multiple =
                |factor: i32| (self.name(reg, VectorRole::Address(factor)), step.wrapping_mul(factor));
            steps.extend(factors.into_iter().map(multiple));
            if !forms.is_empty() {
                let lanes = self.name(reg, VectorRole::Lanes);
                steps.push((lanes, step));
                forms.retain(|&form| form != VectorRole::Lanes);
                body.splice(..0, self.apart(|this| this.derive(reg, lanes, &forms)));
            }
        }
        let constant = self.planner.values.constant(repeat.count).map(Operand::Int);
        let count = constant.unwrap_or_else(|| self.operand(repeat.count, VectorRole::Address(1)));
        Ok(Repeat { count, steps, body, ..*repeat })
    }

    fn op(&mut self, op: &Op) -> Result<(), Obstacle> {
        let mnemonic = self.isa.mnemonic(op);
        self.origin = op.origin;
        match op.dests[..] {
            [dest] if self.is_scalar(dest) => return self.scalar(op, dest),
            [_, _, ..] => return Err(mnemonic),
            _ => {}
        }
        let mut new = op.clone();
        match (self.isa.dma(op), mnemonic.strip_prefix("vsplat")) {
            (Some(DmaRole::Mark), _) => {}
            (Some(_), _) if op.guard.is_none() => {
                new.opcode = self.isa.opcode(&format!("v{mnemonic}"));
                new.sources =
                    op.sources.iter().map(|&source| self.operand(source, VectorRole::Address(1))).collect();
            }
            (_, Some(width)) => {
                new.sources[0] = self.operand(op.sources[0], VectorRole::Lanes);
                new.opcode = self.isa.opcode("vmov.32");
                if width != ".32" || op.guard.is_some() {
                    new.opcode = self.isa.opcode(&format!("vdup{width}"));
                    new.sources.push(Operand::Int(0));
                }
            }
            _ if self.isa.is_scalar(op) => return Err(mnemonic),
            _ => {}
        }
        new.address = op.address.map(|address| self.address(address));
        new.guard = op.guard.map(|guard| self.guard(guard, VectorRole::Enable));
        self.output.push(Node::Op(new));
        Ok(())
    }

    fn scalar(&mut self, op: &Op, dest: Reg) -> Result<(), Obstacle> {
        self.written.insert(dest);
        let ((factors, mut forms), mnemonic) = (self.forms(dest), self.isa.mnemonic(op));
        if factors.len() > MOST_FORMS {
            return Err(mnemonic);
        }
        if !factors.is_empty() {
            // The old multiples may be operands.
            let multiples: Vec<(Reg, i32)> =
                factors.into_iter().map(|factor| (self.add(ADDRESSES), factor)).collect();
            self.multiples(op, &multiples)?;
            let keep = |this: &mut Self| {
                for &(multiple, factor) in &multiples {
                    let name = this.name(dest, VectorRole::Address(factor));
                    this.emit("amov", name, &[Operand::Reg(multiple)]);
                }
            };
            match op.guard.map(|guard| self.guard(guard, VectorRole::Test)) {
                Some(condition) => self.only_if(condition, keep),
                None => keep(self),
            }
        }
        forms.retain(|&form| !(form == VectorRole::Test && op.guard.is_none() && self.test(op, dest)));
        if forms.is_empty() {
            return Ok(());
        }
        let mut lanes = in_lanes(self, op).ok_or(mnemonic)?;
        if let Some(guard) = op.guard {
            let (guard, kept) =
                (Some(self.guard(guard, VectorRole::Enable)), self.name(dest, VectorRole::Lanes));
            let merge = self.isa.op("vmov.32:guarded", &[kept], &[Operand::Reg(lanes)], op.origin);
            self.output.push(Node::Op(Op { guard, ..merge }));
            lanes = kept;
        }
        self.derive(dest, lanes, &forms);
        Ok(())
    }

    /// Computes the mask for a jump without computing the value itself, if possible.
    fn test(&mut self, op: &Op, dest: Reg) -> bool {
        let (mnemonic, form) = match (self.isa.mnemonic(op), &op.sources[..]) {
            ("ne", [Operand::Reg(_), Operand::Int(0)]) | ("mov", [Operand::Reg(_)]) => {
                ("mmov", VectorRole::Test)
            }
            ("or", [Operand::Reg(_), Operand::Reg(_)]) => ("mor", VectorRole::Test),
            ("mread.16", _) => ("mextract.16", VectorRole::Test),
            ("mread.32", _) => ("mextract.32", VectorRole::Test),
            (other, _) if let Some(compare) = comparison(other) => (compare, VectorRole::Lanes),
            _ => return false,
        };
        let taken = if mnemonic == "mmov" { 1 } else { 2 };
        let sources: Vec<Operand> =
            op.sources[..taken].iter().map(|&source| self.operand(source, form)).collect();
        let dest = self.name(dest, VectorRole::Test);
        self.emit(mnemonic, dest, &sources);
        true
    }

    /// Writes these forms of `reg`, whose value is in `lanes`.
    fn derive(&mut self, reg: Reg, lanes: Reg, forms: &[VectorRole]) {
        let (source, zero) = (Operand::Reg(lanes), Operand::Int(0));
        for &form in forms {
            let dest = self.name(reg, form);
            match form {
                VectorRole::Address(_) => {
                    unreachable!("no value passes from the lanes to an address register")
                }
                VectorRole::Lanes if dest == lanes => {}
                VectorRole::Lanes => self.emit("vmov.32", dest, &[source]),
                VectorRole::Test => self.emit("vne.32", dest, &[source, zero]),
                VectorRole::Enable => {
                    let quarter = self.compute("vne.32", MASKS, &[source, zero]);
                    let half = self.compute("mconcat.16", MASKS, &[Operand::Reg(quarter); 2]);
                    self.emit("mconcat.32", dest, &[Operand::Reg(half); 2]);
                }
            }
        }
    }

    fn point(&mut self, dest: Reg, address: Address) {
        let op = self.isa.op("aadd:address", &[dest], &[], self.origin);
        self.output.push(Node::Op(Op { address: Some(address), ..op }));
    }

    /// The nodes that `build` emits.
    fn apart(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Node> {
        let start = self.output.len();
        build(self);
        self.output.split_off(start)
    }

    fn only_if(&mut self, condition: Guard, build: impl FnOnce(&mut Self)) {
        let then = self.apart(build);
        self.output.push(Node::If { condition, then, otherwise: Vec::new(), origin: self.origin });
    }

    fn emit(&mut self, mnemonic: &str, dest: Reg, sources: &[Operand]) {
        self.output.push(Node::Op(self.isa.op(mnemonic, &[dest], sources, self.origin)));
    }

    /// An operation whose result is a new register of `file`.
    fn compute(&mut self, mnemonic: &str, file: File, sources: &[Operand]) -> Reg {
        let dest = self.add(file);
        self.emit(mnemonic, dest, sources);
        dest
    }
}
