//! Rewrites tightly coupled code for the VU alone.
//!
//! The VU has no scalars. So each scalar register of the code lives in the forms that its readers need: in an address
//! register, in every lane of a vector, or as a mask. Address registers only add and subtract; the lanes do the rest.

use backend::mir::{Address, File, Guard, Node, Op, Operand, Reg, Repeat};
use backend::target::{Effect, Target};
use cranelift_entity::{EntityRef, PrimaryMap};
use ir::Origin;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lanes::{comparison, in_lanes};
use super::uses::{Dma, Mentions};
use crate::isa::{ADDRESSES, Isa, MASKS, SCALARS, VECTORS};
use crate::opcodes::SCALAR_SLOTS;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Form {
    Address,
    /// In every lane of 32 bits.
    Lanes,
    /// A mask that is empty if the value is 0, for a jump.
    Test,
    /// A mask that is empty or else full, for a guard.
    Enable,
}

const FORMS: [Form; 4] = [Form::Address, Form::Lanes, Form::Test, Form::Enable];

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

pub(super) struct Translator<'a> {
    pub isa: &'a Isa,
    regs: &'a PrimaryMap<Reg, File>,
    added: Vec<File>,
    needs: &'a mut FxHashSet<(Reg, Form)>,
    names: FxHashMap<(Reg, Form), Reg>,
    /// The scalar registers that operations write.
    written: FxHashSet<Reg>,
    /// What stands for the operation in hand.
    output: Vec<Node>,
    origin: Origin,
}

/// `whole` counts the mentions in the function that `nodes` are part of.
pub fn translate(
    isa: &Isa,
    regs: &PrimaryMap<Reg, File>,
    whole: &Mentions,
    nodes: &[Node],
    origin: Origin,
) -> Result<VectorStream, Obstacle> {
    let (part, mut needs) = (Mentions::of(nodes), FxHashSet::default());
    // Needs flow from readers to writers, so each round goes backwards. Only loops and results take further rounds.
    loop {
        let (known, (added, names, written, output)) = (needs.len(), Default::default());
        let mut translator =
            Translator { isa, regs, added, needs: &mut needs, names, written, output, origin };
        let nodes = translator.nodes(nodes, false)?;
        translator.origin = origin;
        let after = translator.results(|reg| whole.is_mentioned_outside(&part, reg));
        let before = translator.arguments(|reg| whole.is_written_outside(&part, reg));
        if translator.needs.len() == known {
            return Ok(VectorStream { before, nodes, after, added: translator.added });
        }
    }
}

impl Translator<'_> {
    fn results(&mut self, is_wanted: impl Fn(Reg) -> bool) -> Vec<Node> {
        let mut results: Vec<Reg> = self.written.iter().copied().filter(|&reg| is_wanted(reg)).collect();
        results.sort_unstable();
        for reg in results {
            let lanes = self.name(reg, Form::Lanes);
            self.emit("vextract.u32", reg, &[Operand::Reg(lanes), Operand::Int(0)]);
        }
        std::mem::take(&mut self.output)
    }

    fn arguments(&mut self, is_given: impl Fn(Reg) -> bool) -> Vec<Node> {
        let mut given: Vec<Reg> =
            self.needs.iter().map(|&(reg, _)| reg).filter(|&reg| is_given(reg)).collect();
        given.sort_unstable();
        given.dedup();
        for reg in given {
            let mut forms = self.forms(reg);
            if forms.first() == Some(&Form::Address) {
                let address = self.name(reg, forms.remove(0));
                self.emit("amov:scalar", address, &[Operand::Reg(reg)]);
            }
            if !forms.is_empty() {
                let lanes = self.compute("vsplat.32", VECTORS, &[Operand::Reg(reg)]);
                self.derive(reg, lanes, &forms);
            }
        }
        std::mem::take(&mut self.output)
    }

    fn nodes(&mut self, nodes: &[Node], is_innermost: bool) -> Result<Vec<Node>, Obstacle> {
        let mut reversed = Vec::with_capacity(nodes.len());
        for node in nodes.iter().rev() {
            let translated = self.node(node, is_innermost)?;
            reversed.extend(std::mem::take(&mut self.output).into_iter().chain(translated).rev());
        }
        reversed.reverse();
        Ok(reversed)
    }

    fn node(&mut self, node: &Node, is_innermost: bool) -> Result<Option<Node>, Obstacle> {
        let origin = node.origin();
        Ok(Some(match node {
            Node::Op(op) => return self.op(op, is_innermost).map(|()| None),
            Node::Repeat(repeat) => Node::Repeat(self.repeat(repeat)?),
            Node::Loop { body, .. } => Node::Loop { body: self.loop_body(body)?, origin },
            Node::Break { condition, .. } => {
                Node::Break { condition: condition.map(|guard| self.guard(guard, Form::Test)), origin }
            }
            Node::If { condition, then, otherwise, .. } => Node::If {
                condition: self.guard(*condition, Form::Test),
                then: self.nodes(then, is_innermost)?,
                otherwise: self.nodes(otherwise, is_innermost)?,
                origin,
            },
            Node::Fork(_) => return Err("fork"),
        }))
    }

    fn loop_body(&mut self, body: &[Node]) -> Result<Vec<Node>, Obstacle> {
        self.nodes(body, !body.iter().any(super::pieces::has_loop))
    }

    fn repeat(&mut self, repeat: &Repeat) -> Result<Repeat, Obstacle> {
        let (body, mut steps) = (self.loop_body(&repeat.body)?, Vec::new());
        self.origin = repeat.origin;
        for &(reg, step) in &repeat.steps {
            let (numbers, masks): (Vec<Form>, Vec<Form>) =
                self.forms(reg).iter().partition(|&&form| form <= Form::Lanes);
            steps.extend(numbers.into_iter().map(|form| (self.name(reg, form), step)));
            if !masks.is_empty() {
                let lanes = self.name(reg, Form::Lanes);
                self.derive(reg, lanes, &masks);
            }
        }
        let body = std::mem::take(&mut self.output).into_iter().chain(body).collect();
        Ok(Repeat { count: self.operand(repeat.count, Form::Address), steps, body, ..*repeat })
    }

    fn op(&mut self, op: &Op, is_innermost: bool) -> Result<(), Obstacle> {
        let mnemonic = self.isa.mnemonic(op);
        self.origin = op.origin;
        match op.dests[..] {
            [dest] if self.regs[dest] == SCALARS => return self.scalar(op, dest, is_innermost),
            [_, _, ..] => return Err(mnemonic),
            _ => {}
        }
        let mut new = op.clone();
        match (self.isa.dma(op), mnemonic.strip_prefix("vsplat")) {
            (Some(Dma::Mark), _) => {}
            (Some(_), _) if op.guard.is_none() => {
                new.opcode = self.isa.opcode(&format!("v{mnemonic}"));
                new.sources = op.sources.iter().map(|&source| self.operand(source, Form::Address)).collect();
            }
            (_, Some(width)) => {
                new.sources[0] = self.operand(op.sources[0], Form::Lanes);
                new.opcode = self.isa.opcode("vmov.32");
                if width != ".32" || op.guard.is_some() {
                    new.opcode = self.isa.opcode(&format!("vdup{width}"));
                    new.sources.push(Operand::Int(0));
                }
            }
            _ if self.isa.tables().opcodes[op.opcode].slots & SCALAR_SLOTS != 0 => return Err(mnemonic),
            _ => {}
        }
        new.address = op.address.map(|address| self.address(address));
        new.guard = op.guard.map(|guard| self.guard(guard, Form::Enable));
        self.output.push(Node::Op(new));
        Ok(())
    }

    fn scalar(&mut self, op: &Op, dest: Reg, is_innermost: bool) -> Result<(), Obstacle> {
        self.written.insert(dest);
        let mut forms = self.forms(dest);
        if op.guard.is_none() {
            forms.retain(|&form| match form {
                Form::Address => !self.add_addresses(op, dest, is_innermost),
                Form::Test => !self.test(op, dest),
                _ => true,
            });
        }
        if forms.is_empty() {
            return Ok(());
        }
        let mut lanes = in_lanes(self, op).ok_or(self.isa.mnemonic(op))?;
        if let Some(guard) = op.guard {
            let (guard, kept) = (Some(self.guard(guard, Form::Enable)), self.name(dest, Form::Lanes));
            let merge = self.isa.op("vmov.32:guarded", &[kept], &[Operand::Reg(lanes)], op.origin);
            self.output.push(Node::Op(Op { guard, ..merge }));
            lanes = kept;
        }
        self.derive(dest, lanes, &forms);
        Ok(())
    }

    /// Does `op` on address registers, if they can, and if that saves moves out of the lanes.
    fn add_addresses(&mut self, op: &Op, dest: Reg, is_innermost: bool) -> bool {
        let mnemonic = self.isa.mnemonic(op);
        let is_additive =
            matches!(self.isa.tables().effect(op), Effect::Copy | Effect::Add | Effect::Address);
        let is_float = op.sources.iter().any(|source| matches!(source, Operand::Float(_)));
        if !(is_additive || mnemonic == "sub") || is_float || (!is_innermost && op.reads().count() > 1) {
            return false;
        }
        let sources: Vec<Operand> =
            op.sources.iter().map(|&source| self.operand(source, Form::Address)).collect();
        let (dest, address) =
            (self.name(dest, Form::Address), op.address.map(|address| self.address(address)));
        self.output.push(Node::Op(Op {
            address,
            ..self.isa.op(&format!("a{mnemonic}"), &[dest], &sources, op.origin)
        }));
        true
    }

    /// Makes the mask for a jump without the value itself, if that can be done.
    fn test(&mut self, op: &Op, dest: Reg) -> bool {
        let (mnemonic, form) = match (self.isa.mnemonic(op), &op.sources[..]) {
            ("ne", [Operand::Reg(_), Operand::Int(0)]) | ("mov", [Operand::Reg(_)]) => ("mmov", Form::Test),
            ("or", [Operand::Reg(_), Operand::Reg(_)]) => ("mor", Form::Test),
            ("mread.16", _) => ("mextract.16", Form::Test),
            ("mread.32", _) => ("mextract.32", Form::Test),
            (other, _) if let Some(compare) = comparison(other) => (compare, Form::Lanes),
            _ => return false,
        };
        let taken = if mnemonic == "mmov" { 1 } else { 2 };
        let sources: Vec<Operand> =
            op.sources[..taken].iter().map(|&source| self.operand(source, form)).collect();
        let dest = self.name(dest, Form::Test);
        self.emit(mnemonic, dest, &sources);
        true
    }

    /// Writes these forms of `reg`, whose value is in `lanes`.
    fn derive(&mut self, reg: Reg, lanes: Reg, forms: &[Form]) {
        let (source, zero) = (Operand::Reg(lanes), Operand::Int(0));
        for &form in forms {
            let dest = self.name(reg, form);
            match form {
                Form::Address => self.emit("aextract", dest, &[source]),
                Form::Lanes if dest == lanes => {}
                Form::Lanes => self.emit("vmov.32", dest, &[source]),
                Form::Test => self.emit("vne.32", dest, &[source, zero]),
                Form::Enable => {
                    let quarter = self.compute("vne.32", MASKS, &[source, zero]);
                    let half = self.compute("mconcat.16", MASKS, &[Operand::Reg(quarter); 2]);
                    self.emit("mconcat.32", dest, &[Operand::Reg(half); 2]);
                }
            }
        }
    }

    fn forms(&self, reg: Reg) -> Vec<Form> {
        FORMS.into_iter().filter(|&form| self.needs.contains(&(reg, form))).collect()
    }

    /// The register that holds one form of a scalar, which is needed from now on. Any other register stays.
    fn name(&mut self, reg: Reg, form: Form) -> Reg {
        if self.regs[reg] != SCALARS {
            return reg;
        }
        self.needs.insert((reg, form));
        let file = [ADDRESSES, VECTORS, MASKS, MASKS][form as usize];
        self.names.get(&(reg, form)).copied().unwrap_or_else(|| {
            let name = self.add(file);
            self.names.insert((reg, form), name);
            name
        })
    }

    fn add(&mut self, file: File) -> Reg {
        self.added.push(file);
        Reg::new(self.regs.len() + self.added.len() - 1)
    }

    pub fn operand(&mut self, operand: Operand, form: Form) -> Operand {
        operand.reg().map_or(operand, |reg| Operand::Reg(self.name(reg, form)))
    }

    fn guard(&mut self, guard: Guard, form: Form) -> Guard {
        Guard { reg: self.name(guard.reg, form), ..guard }
    }

    fn address(&mut self, address: Address) -> Address {
        Address { base: address.base.map(|base| self.name(base, Form::Address)), ..address }
    }

    fn emit(&mut self, mnemonic: &str, dest: Reg, sources: &[Operand]) {
        self.output.push(Node::Op(self.isa.op(mnemonic, &[dest], sources, self.origin)));
    }

    /// An operation whose result is a new register of `file`.
    pub fn compute(&mut self, mnemonic: &str, file: File, sources: &[Operand]) -> Reg {
        let dest = self.add(file);
        self.emit(mnemonic, dest, sources);
        dest
    }
}
