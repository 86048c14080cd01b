//! A loop's body in dynamic single assignment (Rau): each operand names a value and how many iterations ago it was
//! computed. Copies and pointer increments disappear.
//!
//! ```text
//! new = load p; store old + new; old = new; p += 4    =>    v = load p[i]; store v[-1] + v
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cfg::Cfg;
use crate::mir::{Op, Operand, Reg};
use crate::target::Effect;

/// A value as it was computed `distance` iterations ago.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance {
    pub value: usize,
    pub distance: u32,
}

/// A result that each iteration computes anew. Guarded operations may change it after its first write.
pub struct LoopValue {
    pub name: Reg,
    pub first_write: usize,
    pub last_write: usize,
}

/// A register that only addresses memory, and moves by a constant.
pub struct Pointer {
    pub reg: Reg,
    pub step: i32,
    pub add: Op,
    pub is_read_later: bool,
}

#[derive(Default)]
pub struct LoopBody {
    /// Offsets count from the pointers' values at the start of the iteration.
    pub ops: Vec<Op>,
    pub values: Vec<LoopValue>,
    /// What the registers in `ops` stand for. Any other register is the same one in every iteration.
    pub instances: FxHashMap<Reg, Instance>,
    /// The variables that hold the instances from before the first iteration.
    pub inputs: Vec<(Reg, Instance)>,
    /// The variables that are needed after the loop, as seen from the iteration after the last.
    pub outputs: Vec<(Reg, Instance)>,
    pub pointers: Vec<Pointer>,
    /// Whether a register that is the same in every iteration is written.
    pub updates_in_place: bool,
}

impl LoopBody {
    /// If the loop `continues` in a remainder loop, every loop-carried variable is live after it.
    pub fn new(
        cfg: &mut Cfg,
        ops: &[Op],
        is_read_later: &dyn Fn(Reg) -> bool,
        continues: bool,
        drops_copies: bool,
    ) -> Self {
        let (mut pointers, ops) = take_pointers(cfg, ops);
        pointers
            .iter_mut()
            .for_each(|pointer| pointer.is_read_later = continues || is_read_later(pointer.reg));
        let mut attempt = |drops_copies| Self::of_values(cfg, &ops, is_read_later, continues, drops_copies);
        let body = drops_copies.then(|| attempt(true)).flatten().or_else(|| attempt(false));
        Self { pointers, ..body.expect("with its copies kept, each variable has a value of its own") }
    }

    /// Fails if the copies form a cycle, or make two variables the same instance.
    fn of_values(
        cfg: &mut Cfg,
        ops: &[Op],
        is_read_later: &dyn Fn(Reg) -> bool,
        continues: bool,
        drops_copies: bool,
    ) -> Option<Self> {
        let Variables { renewed, incoming, guarded, updates_in_place } = Variables::new(cfg, ops);
        let mut body = Self { updates_in_place, ..Self::default() };
        // Each renewed variable stands for a value's name, or for what some variable held at the start.
        let mut bindings: FxHashMap<Reg, Reg> = renewed.iter().map(|&reg| (reg, reg)).collect();
        for op in ops {
            if let Some((dest, source)) = cfg.plain_copy(op).filter(|_| drops_copies)
                && let Some(&bound) = bindings.get(&source)
                && !guarded.contains(&dest)
                && (!guarded.contains(&source) || !body.instances.contains_key(&bound))
            {
                bindings.insert(dest, bound);
                continue;
            }
            let (mut op, position) = (op.clone(), body.ops.len());
            let keeps = cfg.keeps_dests(&op);
            op.rename_reads(|reg| bindings.get(&reg).copied().unwrap_or(reg));
            for dest in &mut op.dests {
                let Some(bound) = bindings.get_mut(dest) else { continue };
                if keeps {
                    body.values[body.instances[bound].value].last_write = position;
                } else {
                    *bound = cfg.new_like(*dest);
                    body.instances.insert(*bound, Instance { value: body.values.len(), distance: 0 });
                    body.values.push(LoopValue { name: *bound, first_write: position, last_write: position });
                }
                *dest = *bound;
            }
            body.ops.push(op);
        }
        let resolve = |variable: Reg| {
            let chain =
                std::iter::successors(Some(bindings[&variable]), |bound| bindings.get(bound).copied());
            let mut steps = (1..).zip(chain).take(incoming.len() + 1);
            steps.find_map(|(distance, bound)| Some(Instance { distance, ..*body.instances.get(&bound)? }))
        };
        let resolved = |variable: &Reg| Some((*variable, resolve(*variable)?));
        let is_needed =
            |variable: &&Reg| is_read_later(**variable) || (continues && incoming.contains(variable));
        let inputs: Vec<_> =
            renewed.iter().filter(|reg| incoming.contains(reg)).map(resolved).collect::<Option<_>>()?;
        body.outputs = renewed.iter().filter(is_needed).map(resolved).collect::<Option<_>>()?;
        let distinct: FxHashSet<Instance> = inputs.iter().map(|&(_, instance)| instance).collect();
        body.instances.extend(inputs.iter().copied());
        (distinct.len() == inputs.len()).then_some(Self { inputs, ..body })
    }

    /// The instances that `op` reads.
    pub fn reads<'a>(&'a self, op: &'a Op) -> impl Iterator<Item = Instance> + 'a {
        op.reads().filter_map(|reg| self.instances.get(&reg).copied())
    }

    pub fn pointer(&self, op: &Op) -> Option<usize> {
        let base = op.address?.base?;
        self.pointers.binary_search_by_key(&base, |pointer| pointer.reg).ok()
    }
}

/// The registers that a body writes.
struct Variables {
    /// Those whose first write replaces them whole, in order.
    renewed: Vec<Reg>,
    /// Those that are read before that write.
    incoming: FxHashSet<Reg>,
    guarded: FxHashSet<Reg>,
    updates_in_place: bool,
}

impl Variables {
    fn new(cfg: &Cfg, ops: &[Op]) -> Self {
        let (mut read, mut written) = (FxHashSet::default(), FxHashSet::default());
        let (renewed, incoming, guarded) = Default::default();
        let mut variables = Self { renewed, incoming, guarded, updates_in_place: false };
        for op in ops {
            read.extend(op.reads());
            let keeps = cfg.keeps_dests(op);
            for &dest in &op.dests {
                variables.guarded.extend(keeps.then_some(dest));
                match (written.insert(dest), keeps) {
                    (true, true) => variables.updates_in_place = true,
                    (true, false) => {
                        variables.renewed.push(dest);
                        variables.incoming.extend(read.contains(&dest).then_some(dest));
                    }
                    (false, _) => {}
                }
            }
        }
        variables
    }
}

/// The pointers, sorted by register, and the other operations.
fn take_pointers(cfg: &Cfg, ops: &[Op]) -> (Vec<Pointer>, Vec<Op>) {
    let step = |op: &Op| match (cfg.tables.effect(op), &op.sources[..], op.guard) {
        (Effect::Add, &[Operand::Reg(reg), Operand::Int(step)], None) if op.dests[0] == reg => {
            Some((reg, step))
        }
        _ => None,
    };
    let mut mentions: FxHashMap<Reg, u32> = ops.iter().filter_map(step).map(|(reg, _)| (reg, 0)).collect();
    for op in ops {
        let sources = op.sources.iter().filter_map(|source| source.reg());
        for reg in sources.chain(op.dests.iter().copied()).chain(op.guard.map(|guard| guard.reg)) {
            mentions.entry(reg).and_modify(|count| *count += 1);
        }
    }
    let (mut pointers, mut rest) = (Vec::new(), Vec::with_capacity(ops.len()));
    let mut moved: FxHashMap<Reg, i32> = FxHashMap::default();
    for op in ops {
        if let Some((reg, step)) = step(op).filter(|(reg, _)| mentions[reg] == 2) {
            moved.insert(reg, step);
            pointers.push(Pointer { reg, step, add: op.clone(), is_read_later: true });
            continue;
        }
        let mut op = op.clone();
        if let Some(address) = &mut op.address
            && let Some(step) = address.base.and_then(|base| moved.get(&base))
        {
            address.offset = address.offset.wrapping_add(*step);
        }
        rest.push(op);
    }
    pointers.sort_by_key(|pointer| pointer.reg);
    (pointers, rest)
}
