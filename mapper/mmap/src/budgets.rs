//! Fits a program to a machine that is short of memory or instruction words.
//!
//! The mapper plans for a *budget* of each, and spends only a share of it, since it cannot know what the rest of the
//! program will need. So the plan for a machine's own amounts may waste much of them, or just miss. If that is slower
//! than the plan for plenty, plans for other budgets are tried, and the fastest that fits is kept. Those budgets come
//! from one fixed ladder, so what fits a smaller machine is also tried on a larger one.

use std::cell::RefCell;
use std::collections::BTreeMap;

use codegen::{Error, Mapped, Resource, Shortage, TargetDescription};
use machine::Machine;

/// Bytes of the vector unit's memory, and instruction words.
type Amounts = [u64; 2];
type Compiled = Result<(ir::Module, Mapped), Error>;

const RESOURCES: [Resource; 2] = [Resource::Memory(codegen::mir::Unit::Vector), Resource::InstructionWords];
const FIELDS: [&str; 2] = ["memory", "instruction_words"];
/// From one budget of the ladder to the next.
const RUNG: f64 = std::f64::consts::SQRT_2;
/// No plan spends less than this part of its budget because of the budget.
const LEAST_SHARE: f64 = 0.25;
const MOST_RUNGS: usize = 6;
/// A plan that is this little slower than another counts as its equal.
const TOLERANCE: f64 = 1.02;
/// Once two plans fit, lower budgets are only tried if the better is this much slower than the plan for plenty.
const FAR_BEHIND: f64 = 1.5;
/// How often a recommended amount is raised, if the program then plans for more than it.
const MOST_RAISES: usize = 4;

pub struct Fitter<'a> {
    pub machine: &'a Machine,
    pub describe: &'a dyn Fn(&Machine) -> TargetDescription,
    pub compile: &'a dyn Fn(&TargetDescription) -> Compiled,
    /// By budget and limits. Each amount that is tried climbs down the same ladder.
    pub plans: RefCell<BTreeMap<[Amounts; 2], Compiled>>,
}

/// Which plan a search is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Fastest,
    AnyThatFits,
}

impl Fitter<'_> {
    /// The fastest plan that fits. If none does, the amount that the error recommends has been tried.
    pub fn fit(&self) -> Compiled {
        let mut has = amounts(self.machine);
        let refusal = match self.search(has, Goal::Fastest) {
            Err(refusal) => refusal,
            fits => return fits,
        };
        let Error::TooBig { resource, mut needed, limit } = refusal else { return Err(refusal) };
        let Some(short) = place(resource) else { return Err(refusal) };
        for raise in 0..MOST_RAISES {
            has[short] = needed;
            match limit.can_be(needed).then(|| self.search(has, Goal::AnyThatFits)) {
                Some(Err(Error::TooBig { resource: again, needed: more, .. })) if again == resource => {
                    needed = more + (more - needed) * raise as u64
                }
                _ => break,
            }
        }
        Err(Error::TooBig { resource, needed, limit })
    }

    fn search(&self, has: Amounts, goal: Goal) -> Compiled {
        let preset =
            amounts(&Machine::preset(&self.machine.as_preset_and_overrides().0).expect("it is a preset"));
        let (plenty, own) = ([0, 1].map(|it| has[it].max(preset[it])), self.plan(has, has));
        let lacks = |resource| place(resource).is_some();
        if matches!(own, Err(Error::TooBig { resource, .. }) if !lacks(resource))
            || (has == plenty || goal == Goal::AnyThatFits) && own.is_ok()
        {
            return own;
        }
        let ideal = if has == plenty { own.clone() } else { self.plan(plenty, plenty) };
        let (mut best, mut tried, mut budget, mut fits) = (own, ideal.clone(), plenty, 0);
        let is_ideal = |best: &Compiled| cycles(best) <= TOLERANCE * cycles(&ideal) && best.is_ok();
        for rung in 0..=MOST_RUNGS {
            let used = used(&tried)?;
            if tried.is_ok() && (0..2).all(|it| used[it] <= has[it]) {
                fits += 1;
                best = if TOLERANCE * cycles(&tried) < cycles(&best) { tried } else { best };
            }
            let next = [0, 1].map(|it| next_budget(budget[it], used[it], has[it], plenty[it]));
            let is_hopeless = (0..2).any(|it| (next[it] as f64) < LEAST_SHARE * has[it] as f64);
            let is_settled = is_ideal(&best)
                || goal == Goal::AnyThatFits && best.is_ok()
                || fits > 1 && cycles(&best) <= FAR_BEHIND * cycles(&ideal);
            if is_settled || next == budget || is_hopeless || rung == MOST_RUNGS {
                break;
            }
            // Whether its memory fits is seen afterwards. Only the limit on words changes what is scheduled.
            (budget, tried) = (next, self.plan(next, [plenty[0], next[1]]));
        }
        let is_ideal = is_ideal(&best);
        if let (Ok((_, best)), Ok((_, ideal)), false) = (&mut best, &ideal, is_ideal) {
            let used = [ideal.vector_memory, ideal.words];
            let needs = (0..2).filter(|&it| used[it] > has[it]).map(|it| (FIELDS[it], used[it])).collect();
            best.shortage = Some(Shortage { needs, predicted_cycles: ideal.predicted_cycles });
        }
        best
    }

    /// Plans for a budget, and generates code within limits. The listing names the real machine.
    fn plan(&self, budget: Amounts, limits: Amounts) -> Compiled {
        let compile = || {
            let [planned, limited] =
                [budget, limits].map(|amounts| (self.describe)(&with(self.machine, amounts)));
            (self.compile)(&TargetDescription {
                machine: self.machine.clone(),
                instructions: limited.instructions,
                ..planned
            })
        };
        self.plans.borrow_mut().entry([budget, limits]).or_insert_with(compile).clone()
    }
}

/// The highest rung below `budget` whose plan may fit, if plans spend in proportion to their budgets.
fn next_budget(budget: u64, used: u64, has: u64, plenty: u64) -> u64 {
    if budget == plenty && used <= has {
        return budget;
    }
    let promising = RUNG * budget as f64 * has as f64 / used.max(1) as f64;
    let most = promising.min(has as f64 / LEAST_SHARE).min(budget as f64 - 1.0).max(1.0);
    RUNG.powf(most.log(RUNG).floor()).ceil().min(budget as f64 - 1.0).max(1.0) as u64
}

fn place(resource: Resource) -> Option<usize> {
    RESOURCES.iter().position(|&it| it == resource)
}

/// What a plan takes. Of one that was refused, only what it was short of is known.
fn used(compiled: &Compiled) -> Result<Amounts, Error> {
    match *compiled {
        Ok((_, ref mapped)) => Ok([mapped.vector_memory, mapped.words]),
        Err(Error::TooBig { resource, needed, .. }) => {
            Ok([0, 1].map(|it| if RESOURCES[it] == resource { needed } else { 0 }))
        }
        Err(ref fault) => Err(fault.clone()),
    }
}

/// The prediction misses a loop that had no room to be pipelined, and the schedule misses the waits for transfers.
fn cycles(compiled: &Compiled) -> f64 {
    compiled.as_ref().map_or(f64::INFINITY, |(_, it)| it.predicted_cycles.max(it.scheduled_cycles) as f64)
}

fn amounts(machine: &Machine) -> Amounts {
    [machine.limits().vector_memory.size, machine.limits().instruction_words.size]
}

fn with(machine: &Machine, amounts: Amounts) -> Machine {
    let mut machine = machine.clone();
    let (Machine::Mesh(machine::MeshMachine { memory, instruction_words, .. })
    | Machine::Dsp(machine::DspMachine { memory, instruction_words, .. })) = &mut machine
    else {
        unreachable!("a GPU has no memory of its own to budget")
    };
    [*memory, *instruction_words] = amounts.map(|amount| amount as u32);
    machine
}
