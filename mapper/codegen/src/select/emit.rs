//! Turns tiles into machine operations on virtual registers, in the builder's order.

use cranelift_entity::{EntityRef, SecondaryMap};
use ir::{Kind, Literal, Origin};
use lir::{self, Inst, Type, Usage, Val, Var};

use super::Instructions;
use super::cover::{FlagTest, InstTile, InstTiles, TileSource};
use super::invariants::{Invariants, share_of};
use super::operands::OperandCopy;
use crate::error::Error;
use crate::mir::{self, Address, File, Guard, Node, Op, Operand, Reg, Repeat, Unit};

/// The function's body, or a construct that is still open.
#[derive(Default)]
pub(super) struct OpenConstruct {
    marker: Option<Val>,
    /// The construct, with empty bodies.
    shell: Option<Node>,
    /// What runs once, just before the construct.
    pub before: Vec<Node>,
    pub nodes: Vec<Node>,
    /// The first arm of an `If` that has reached its second.
    then: Option<Vec<Node>>,
    /// Only an innermost loop has these.
    pub invariants: Option<Invariants>,
}

pub(super) struct MirEmitter<'a> {
    function: &'a lir::Function,
    usage: &'a Usage,
    pub target: &'a dyn Instructions,
    pub output: mir::Function,
    pub frames: Vec<OpenConstruct>,
    values: SecondaryMap<Val, Option<Reg>>,
    /// The value that each register holds.
    holders: SecondaryMap<Reg, Option<Val>>,
    variables: SecondaryMap<Var, Option<Reg>>,
    pub probes: SecondaryMap<File, Option<Reg>>,
    /// The least recently read first.
    pub copies: Vec<OperandCopy>,
    pub emitted: usize,
    pub origin: Origin,
    /// The current tile goes before its loop.
    pub is_hoisting: bool,
}

pub(super) fn emit(
    function: lir::Function,
    usage: &Usage,
    tiles: &InstTiles,
    target: &dyn Instructions,
    hoist: bool,
) -> Result<mir::Function, Error> {
    let mut emitter = MirEmitter {
        function: &function,
        usage,
        target,
        output: mir::Function::default(),
        frames: vec![OpenConstruct::default()],
        values: SecondaryMap::new(),
        holders: SecondaryMap::new(),
        variables: SecondaryMap::new(),
        probes: SecondaryMap::new(),
        copies: Vec::new(),
        emitted: 0,
        origin: Origin::new(0),
        is_hoisting: false,
    };
    for &(value, ref tile) in &tiles.tiles {
        let inst = &function.insts[value];
        emitter.origin = inst.origin;
        emitter.is_hoisting = emitter.try_hoisting(value, inst, tile, tiles.reads[value]);
        match tile.opcode {
            Some(opcode) => emitter.instruction(value, inst, tile, opcode)?,
            None => emitter.structure(value, inst, tile, hoist),
        }
    }
    let body = std::mem::take(&mut emitter.frame().nodes);
    let group = |pair: &[Var; 2]| pair.iter().map(|&variable| emitter.variables[variable]).collect();
    let groups = function.pairs.iter().filter_map(group).collect();
    let regs = emitter.output.regs;
    Ok(mir::Function { regs, groups, objects: function.objects, body })
}

impl MirEmitter<'_> {
    pub fn frame(&mut self) -> &mut OpenConstruct {
        self.frames.last_mut().expect("the body's frame stays open")
    }

    /// Whether a register is written before the innermost open construct starts.
    pub fn is_made_before_loop(&self, reg: Reg) -> bool {
        self.holders[reg].is_some_and(|value| self.is_invariant(value))
    }

    fn is_invariant(&self, value: Val) -> bool {
        let Some(OpenConstruct { marker: Some(marker), invariants: Some(invariants), .. }) =
            self.frames.last()
        else {
            return false;
        };
        value < *marker
            || matches!(self.function.insts[value].op, lir::Op::Const(_) | lir::Op::LaneIndex(_))
            || invariants.contains(value)
    }

    fn try_hoisting(&mut self, value: Val, inst: &Inst, tile: &InstTile, reads: u32) -> bool {
        let Some(&OpenConstruct { marker: Some(marker), invariants: Some(_), .. }) = self.frames.last()
        else {
            return false;
        };
        let can_move = match inst.op {
            lir::Op::Word(_) | lir::Op::Neighbour { .. } | lir::Op::AnyLane => {
                !tile.has_twin && tile.access.is_none()
            }
            // An indexed load might be out of bounds in a loop that never runs.
            lir::Op::Get(_) | lir::Op::Load(_) => {
                tile.index.is_none() && !self.usage.changes_in(marker, value, inst.op)
            }
            _ => false,
        };
        let file = self.file(inst.ty);
        let share = share_of(self.target.tables().files[file].registers.size);
        can_move
            && tile.leaves().all(|leaf| self.is_invariant(leaf))
            && self
                .frame()
                .invariants
                .as_mut()
                .is_some_and(|moved| moved.admit(value, tile, file, reads, share))
    }

    fn instruction(
        &mut self,
        value: Val,
        inst: &Inst,
        tile: &InstTile,
        opcode: mir::Opcode,
    ) -> Result<(), Error> {
        let mut op = Op::new(opcode, &[], &[], inst.origin);
        op.sources = tile.sources.iter().map(|&source| self.source(source)).collect();
        op.guard = tile.guard.map(|condition| self.guard(condition));
        let mut unit = if inst.op == lir::Op::AnyLane { Unit::Vector } else { inst.ty.unit };
        if let Some(access) = tile.access {
            let base = tile.index.map(|index| self.register(index));
            op.address = Some(Address { object: access.object, base, offset: access.offset });
            if matches!(inst.op, lir::Op::Load(_) | lir::Op::Store(_)) {
                unit = self.function.objects[access.object].unit;
            }
        }
        if tile.has_twin {
            let file = self.target.word_file(unit);
            let twin = match tile.twin {
                Some(twin) => self.define(twin),
                None => self.output.regs.push(file),
            };
            op.dests.push(twin);
        }
        if inst.op.gives_value() {
            op.dests.push(self.define(value));
        }
        self.fit_operands(&mut op, unit)?;
        if let Some(otherwise) = tile.otherwise {
            let copy = self.copy(op.dests[0], self.operand(otherwise));
            self.push(copy);
        }
        self.push(Node::Op(op));
        Ok(())
    }

    fn structure(&mut self, value: Val, inst: &Inst, tile: &InstTile, hoist: bool) {
        let origin = inst.origin;
        let source = inst.args[0].filter(|_| !tile.sources.is_empty()).map(|source| self.operand(source));
        let condition = tile.guard.map(|condition| self.guard(condition));
        match (inst.op, source, condition) {
            (lir::Op::Get(variable), ..) => {
                let (dest, source) = (self.define(value), self.variable(variable));
                self.push(self.copy(dest, Operand::Reg(source)));
            }
            (lir::Op::Set(variable), Some(source), _) => {
                let dest = self.variable(variable);
                self.push(self.copy(dest, source));
            }
            (lir::Op::Induction(step), Some(start), _) => {
                let reg = self.define(value);
                let copy = self.copy(reg, start);
                let frame = self.frame();
                let Some(Node::Repeat(repeat)) = &mut frame.shell else {
                    panic!("an induction is in a repeat")
                };
                repeat.steps.push((reg, step));
                frame.before.push(copy);
            }
            (lir::Op::BreakIf, ..) => self.push(Node::Break { condition, origin }),
            (lir::Op::Repeat { independent, expected }, Some(count), _) => {
                let repeat =
                    Repeat { count, steps: Vec::new(), independent, expected, body: Vec::new(), origin };
                self.open(value, Node::Repeat(repeat), hoist);
            }
            (lir::Op::Loop, ..) => self.open(value, Node::Loop { body: Vec::new(), origin }, hoist),
            (lir::Op::If, _, Some(condition)) => {
                self.open(
                    value,
                    Node::If { condition, then: Vec::new(), otherwise: Vec::new(), origin },
                    hoist,
                );
            }
            (lir::Op::Else, ..) => {
                self.copies.clear();
                let frame = self.frame();
                frame.then = Some(std::mem::take(&mut frame.nodes));
            }
            (lir::Op::End, ..) => self.close(),
            (op, ..) => unreachable!("`{op}` has an instruction"),
        }
    }

    fn open(&mut self, marker: Val, shell: Node, hoist: bool) {
        self.copies.clear();
        let invariants = (hoist && self.usage.is_innermost_loop(marker)).then(Invariants::default);
        self.frames.push(OpenConstruct {
            marker: Some(marker),
            shell: Some(shell),
            invariants,
            ..OpenConstruct::default()
        });
    }

    fn close(&mut self) {
        self.copies.clear();
        let Some(OpenConstruct { shell: Some(mut node), before, nodes, then: first_arm, .. }) =
            self.frames.pop()
        else {
            unreachable!("the builder pairs each end with a construct");
        };
        match (&mut node, first_arm) {
            (Node::If { then, otherwise, .. }, Some(first_arm)) => (*then, *otherwise) = (first_arm, nodes),
            (
                Node::If { then: body, .. } | Node::Loop { body, .. } | Node::Repeat(Repeat { body, .. }),
                _,
            ) => {
                *body = nodes;
            }
            _ => unreachable!("a frame's shell is a construct"),
        }
        self.frame().nodes.extend(before.into_iter().chain([node]));
    }

    fn push(&mut self, node: Node) {
        self.emitted += 1;
        let is_hoisting = self.is_hoisting;
        let frame = self.frame();
        if is_hoisting { frame.before.push(node) } else { frame.nodes.push(node) }
    }

    fn copy(&self, dest: Reg, source: Operand) -> Node {
        Node::Op(self.target.copy(dest, self.output.regs[dest], source, self.origin))
    }

    fn file(&self, ty: Type) -> File {
        match (ty.kind, ty.unit) {
            (Kind::Bool, Unit::Vector) => self.target.vector_flag_file(),
            _ => self.target.word_file(ty.unit),
        }
    }

    fn define(&mut self, value: Val) -> Reg {
        let reg = self.output.regs.push(self.file(self.function.insts[value].ty));
        (self.values[value], self.holders[reg]) = (Some(reg), Some(value));
        reg
    }

    fn variable(&mut self, variable: Var) -> Reg {
        let file = self.file(self.function.variables[variable]);
        *self.variables[variable].get_or_insert_with(|| self.output.regs.push(file))
    }

    fn source(&mut self, source: TileSource) -> Operand {
        match source {
            // A vector flag has no immediate form.
            TileSource::Value(value)
                if self.file(self.function.insts[value].ty) == self.target.vector_flag_file() =>
            {
                Operand::Reg(self.register(value))
            }
            TileSource::Value(value) => self.operand(value),
            TileSource::Int(value) => Operand::Int(value),
        }
    }

    fn operand(&self, value: Val) -> Operand {
        match (self.function.insts[value].op, self.function.word(value)) {
            (lir::Op::Const(Literal::Float(bits)), _) => Operand::Float(bits),
            (_, Some(constant)) => Operand::Int(constant),
            (lir::Op::LaneIndex(axis), _) => self.target.lane_index(axis),
            _ => Operand::Reg(self.values[value].expect("a value is made before it is used")),
        }
    }

    fn register(&mut self, value: Val) -> Reg {
        let operand = self.operand(value);
        operand.reg().unwrap_or_else(|| self.copy_in(self.file(self.function.insts[value].ty), operand))
    }

    fn guard(&mut self, condition: FlagTest) -> Guard {
        Guard { reg: self.register(condition.value), negated: condition.negated }
    }
}
