//! Liveness and use counts of a function's instructions, and the construct that holds each one.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, Object, Op, Role, Val, Var};

/// State that one instruction writes and another reads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StateCell {
    Variable(Var),
    Object(Object),
    /// Whether this loop continues. Its breaks write this.
    Progress(Val),
    /// Which transfers and effects have finished.
    Arrivals,
}

impl StateCell {
    fn read_by(value: Val, op: Op) -> Option<Self> {
        match op {
            Op::Get(variable) => Some(Self::Variable(variable)),
            Op::Load(access) => Some(Self::Object(access.object)),
            Op::Loop | Op::Repeat { .. } => Some(Self::Progress(value)),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Usage {
    /// The marker that opens the construct around an instruction: for an `Else` or an `End`, their own.
    pub parent: SecondaryMap<Val, Option<Val>>,
    /// Counts the uses by live instructions.
    pub uses: SecondaryMap<Val, u32>,
    live: EntitySet<Val>,
    /// In program order.
    writers: FxHashMap<StateCell, Vec<Val>>,
    /// The loops that hold no other, each with its `End`.
    innermost: FxHashMap<Val, Val>,
}

impl Usage {
    pub fn of(function: &Function) -> Self {
        let mut usage = Self::default();
        usage.find_structure(function);
        usage.mark_live(function);
        usage
    }

    pub fn is_live(&self, value: Val) -> bool {
        self.live.contains(value)
    }

    /// Whether the two are computed by the same unit in the same construct.
    pub fn are_side_by_side(&self, function: &Function, a: Val, b: Val) -> bool {
        self.parent[a] == self.parent[b] && function.insts[a].ty.unit == function.insts[b].ty.unit
    }

    pub fn is_innermost_loop(&self, marker: Val) -> bool {
        self.innermost.contains_key(&marker)
    }

    /// Whether an innermost loop writes what the `Get` or `Load` in it reads.
    pub fn changes_in(&self, marker: Val, reader: Val, op: Op) -> bool {
        let arrivals = matches!(op, Op::Load(_)).then_some(StateCell::Arrivals);
        let locations = StateCell::read_by(reader, op).into_iter().chain(arrivals);
        locations.filter_map(|location| self.writers.get(&location)).any(|writers| {
            let first = writers.partition_point(|&writer| writer < marker);
            writers.get(first).is_some_and(|&writer| writer < self.innermost[&marker])
        })
    }

    fn find_structure(&mut self, function: &Function) {
        let (mut open, mut loops, mut last_loop) = (Vec::new(), Vec::new(), None);
        for (value, inst) in &function.insts {
            self.parent[value] = open.last().copied();
            let mut writes = |location| self.writers.entry(location).or_default().push(value);
            match inst.op {
                Op::Set(variable) => writes(StateCell::Variable(variable)),
                Op::Store(access) => writes(StateCell::Object(access.object)),
                Op::Await(_) | Op::Effect(_) => writes(StateCell::Arrivals),
                Op::BreakIf => writes(StateCell::Progress(*loops.last().expect("a break is in a loop"))),
                Op::If => open.push(value),
                Op::Loop | Op::Repeat { .. } => {
                    open.push(value);
                    loops.push(value);
                    last_loop = Some(value);
                }
                Op::End => {
                    let marker = open.pop();
                    if let Some(ended) = loops.pop_if(|&mut innermost| Some(innermost) == marker)
                        && last_loop == marker
                    {
                        self.innermost.insert(ended, value);
                    }
                }
                _ => {}
            }
        }
    }

    /// The roots are the stores outside scratch memory, the effects, and all transfers, since awaits count them. Whatever these
    /// depend on is live too.
    fn mark_live(&mut self, function: &Function) {
        let has_effects = function.insts.values().any(|inst| matches!(inst.op, Op::Effect(_)));
        let is_result = |op| match op {
            Op::Store(at) => has_effects || function.objects[at.object].role != Role::Scratch,
            op => matches!(op, Op::Transfer(_) | Op::Await(_) | Op::Keep(_) | Op::Effect(_)),
        };
        let mut pending: Vec<Val> =
            function.insts.iter().filter(|(_, inst)| is_result(inst.op)).map(|(value, _)| value).collect();
        let mut read = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if !self.live.insert(value) {
                continue;
            }
            let inst = &function.insts[value];
            for operand in inst.operands() {
                self.uses[operand] += 1;
                pending.push(operand);
            }
            if !matches!(inst.op, Op::Const(_)) {
                pending.extend(self.parent[value]);
            }
            let location = match inst.op {
                Op::Transfer(transfer) => Some(StateCell::Object(function.transfers[transfer].from.object)),
                op => StateCell::read_by(value, op),
            };
            if let Some(location) = location.filter(|&location| read.insert(location)) {
                pending.extend(self.writers.get(&location).into_iter().flatten());
            }
        }
        for (value, _) in function.insts.iter().filter(|(_, inst)| matches!(inst.op, Op::Else | Op::End)) {
            if self.parent[value].is_some_and(|marker| self.is_live(marker)) {
                self.live.insert(value);
            }
        }
    }
}
