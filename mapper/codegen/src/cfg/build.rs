//! Flattens structured control flow into basic blocks and jumps.
//!
//! ```text
//! if c:               (!c) jump L0
//!     a        =>     a
//! b               L0: b
//! ```

use cranelift_entity::{EntitySet, PrimaryMap};
use ir::Origin;

use super::{BasicBlock, BlockLabel, Cfg, LoopFacts};
use crate::mir::{Fork, Function, Guard, Node, Op, Operand, Reg, Repeat};
use crate::target::{Arithmetic, Effect, TargetIsa};

pub fn flatten(function: Function, target: &dyn TargetIsa) -> Cfg<'_> {
    let Function { regs, groups, objects, body } = function;
    let cfg = Cfg {
        target,
        tables: target.tables(),
        regs,
        groups,
        first_spill_slot: objects.len(),
        objects,
        blocks: vec![BasicBlock::default()],
        loops: Vec::new(),
        labels: PrimaryMap::new(),
    };
    let mut flattener = Flattener { cfg, exits: Vec::new(), written: EntitySet::new() };
    flattener.nodes(body);
    flattener.cfg
}

struct Flattener<'t> {
    cfg: Cfg<'t>,
    /// For each open loop, the label after it, once a `Break` needs one.
    exits: Vec<Option<BlockLabel>>,
    written: EntitySet<Reg>,
}

impl Flattener<'_> {
    fn nodes(&mut self, nodes: Vec<Node>) {
        for node in nodes {
            match node {
                Node::Op(op) => self.op(op),
                Node::Repeat(repeat) => self.breakable(|this| this.repeat(repeat)),
                Node::Loop { body, origin } => self.breakable(|this| this.open_loop(body, origin)),
                Node::Break { condition, origin } => self.break_if(condition, origin),
                Node::If { condition, then, otherwise, origin } => {
                    self.branch(condition, then, otherwise, origin)
                }
                Node::Fork(fork) => self.fork(fork),
            }
        }
    }

    fn fork(&mut self, Fork { scalar, vector, origin }: Fork) {
        let sync = self.cfg.target.coupling().expect("only units that can uncouple fork").stream_sync();
        for (before, switch) in [(Vec::new(), sync.fork), (scalar, sync.join), (vector, sync.join)] {
            self.nodes(before);
            self.cfg.push(Op::new(switch, &[], &[], origin));
            self.cfg.continue_in_new_block();
        }
    }

    /// Zeroes the registers that have no write yet. Later passes rely on each register's first mention being a full
    /// write.
    fn define(&mut self, regs: impl IntoIterator<Item = Reg>, origin: Origin) {
        for reg in regs {
            if self.written.insert(reg) {
                self.cfg.push(self.cfg.copy(reg, Operand::Int(0), origin));
            }
        }
    }

    fn op(&mut self, mut op: Op) {
        let effect = self.cfg.tables.effect(&op);
        let has_nothing_to_keep = !op.dests.iter().any(|&dest| self.written.contains(dest));
        if has_nothing_to_keep && op.address.is_none() && !matches!(effect, Effect::Reduce | Effect::Fence) {
            op.guard = None;
        }
        self.define(op.reads(), op.origin);
        if self.cfg.keeps_dests(&op) {
            self.define(op.dests.iter().copied(), op.origin);
        }
        self.written.extend(op.dests.iter().copied());
        self.cfg.push(op);
    }

    fn jump(&mut self, label: BlockLabel, condition: Option<Guard>, origin: Origin) {
        self.define(condition.map(|guard| guard.reg), origin);
        self.cfg.jump(label, condition, origin);
    }

    fn breakable(&mut self, build: impl FnOnce(&mut Self)) {
        self.exits.push(None);
        build(self);
        if let Some(exit) = self.exits.pop().flatten() {
            self.cfg.place(exit);
        }
    }

    fn break_if(&mut self, condition: Option<Guard>, origin: Origin) {
        let exit = self.exits.last_mut().expect("a break stands in a loop");
        let exit = *exit.get_or_insert_with(|| self.cfg.new_label());
        self.jump(exit, condition, origin);
    }

    fn branch(&mut self, condition: Guard, then: Vec<Node>, otherwise: Vec<Node>, origin: Origin) {
        match (&then[..], &otherwise[..]) {
            ([], []) => {}
            ([], _) => self.branch(condition.inverted(), otherwise, then, origin),
            ([Node::Break { condition: None, .. }], _) => {
                self.break_if(Some(condition), origin);
                self.nodes(otherwise);
            }
            _ => {
                let mut end = self.cfg.new_label();
                self.jump(end, Some(condition.inverted()), origin);
                self.nodes(then);
                if !otherwise.is_empty() {
                    let skipped = std::mem::replace(&mut end, self.cfg.new_label());
                    self.cfg.push_jump(end, None, origin);
                    self.cfg.place(skipped);
                    self.nodes(otherwise);
                }
                self.cfg.place(end);
            }
        }
    }

    fn open_loop(&mut self, mut body: Vec<Node>, origin: Origin) {
        let mut again = None;
        if let Some(&Node::Break { condition: Some(condition), .. }) = body.last() {
            again = Some(condition.inverted());
            body.pop();
        }
        let top = self.cfg.new_label();
        self.cfg.enter(None, LoopFacts::new(origin, false, false));
        self.cfg.name_current(top);
        self.nodes(body);
        self.define(again.map(|guard| guard.reg), origin);
        self.cfg.push_jump(top, again, origin);
        self.cfg.leave();
    }

    fn repeat(&mut self, Repeat { count, steps, independent, expected, body, origin }: Repeat) {
        match count {
            Operand::Int(0) => return,
            Operand::Int(1) => return self.nodes(body),
            _ => {
                self.define(count.reg().into_iter().chain(steps.iter().map(|&(pointer, _)| pointer)), origin)
            }
        }
        self.cfg.enter(Some(count), LoopFacts { expected, ..LoopFacts::new(origin, true, independent) });
        let first = self.cfg.blocks.len() - 1;
        self.nodes(body);
        for (pointer, step) in steps {
            self.advance(pointer, step, first, origin);
        }
        self.cfg.leave();
    }

    /// Increments a pointer in the longest block that every iteration runs, where a slot is most likely to be free,
    /// and corrects the offsets of the accesses after it.
    fn advance(&mut self, pointer: Reg, step: i32, first: usize, origin: Origin) {
        let cfg = &mut self.cfg;
        let last = cfg.blocks.len() - 1;
        let needs_value = |op: &Op| {
            op.sources.contains(&Operand::Reg(pointer)) || op.guard.is_some_and(|guard| guard.reg == pointer)
        };
        let mut chosen = last;
        for index in (first..last).rev() {
            let (block, next) = (&cfg.blocks[index], &cfg.blocks[index + 1]);
            let counts_by_pointer = block.ops.last().is_some_and(needs_value);
            let leaves = block.jump.is_some() || cfg.switches(block);
            if leaves || next.label.is_some() || next.ops.iter().any(needs_value) {
                break;
            }
            let is_own = block.within == cfg.blocks[last].within;
            if is_own && !counts_by_pointer && block.ops.len() > cfg.blocks[chosen].ops.len() {
                chosen = index;
            }
        }
        let later = cfg.blocks[chosen + 1..].iter_mut().flat_map(|block| &mut block.ops);
        for address in
            later.filter_map(|op| op.address.as_mut()).filter(|address| address.base == Some(pointer))
        {
            address.offset = address.offset.wrapping_sub(step);
        }
        let sources = [Operand::Reg(pointer), Operand::Int(step)];
        let add = Op::new(cfg.target.arithmetic(Arithmetic::Add), &[pointer], &sources, origin);
        cfg.append(chosen, add);
    }
}
