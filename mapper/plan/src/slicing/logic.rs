//! Logic minimisation: cuts the logic on bool images into small circuits, and replaces each by a smaller one.
//!
//! A circuit is a *root* and the operations that only it needs. Earlier roots stay whatever happens, so it may read
//! them for nothing.

use circuit::{Circuit, Gate, Logic, MOST_INPUTS, Problem, QUICK_INPUTS};
use ir::build::{Rebuild, Rewrite};
use ir::{Block, Definitions, Elem, InstKind, Kind, Module, Op, Passes, Value};
use rustc_hash::FxHashMap;

use crate::facts::Facts;

/// The moves of the search for each gate, and for a whole program.
const MOVES_FOR_A_GATE: usize = 1500;
const MOST_MOVES: usize = 36_000;
/// Adders and comparators have nothing to spare in fewer operations.
const FEWEST_OPERATIONS: usize = 6;
const MOST_OPERATIONS: usize = 64;

pub(super) fn minimise(module: &mut Module, passes: &Passes) {
    let facts = Facts::of(module, passes);
    let mut regions = Vec::new();
    find_regions(&facts, &module.body, &mut regions);
    // The steps of an unrolled loop pose one problem.
    let problems = Vec::from_iter(regions.iter().map(|region| region.problem(&facts)));
    let mut solved = FxHashMap::from_iter(problems.iter().map(|problem| (problem, problem.circuit.clone())));
    let gates: usize = solved.values().map(|circuit| circuit.gates.len()).sum();
    let moves = MOVES_FOR_A_GATE.min(MOST_MOVES / gates.max(1));
    solved.iter_mut().for_each(|(problem, circuit)| *circuit = problem.solve(moves * circuit.gates.len()));
    let replacement = |(region, problem): (Region, &Problem)| {
        (region.members[0], ([region.leaves, region.helpers].concat(), solved[problem].clone()))
    };
    let mut replacements = Replacements(regions.into_iter().zip(&problems).map(replacement).collect());
    if !replacements.0.is_empty() {
        ir::rewrite(module, passes, &mut replacements);
    }
}

/// For each root, the values of its circuit's given signals. The signal after those is true.
struct Replacements(FxHashMap<Value, (Vec<Value>, Circuit)>);

impl Rewrite for Replacements {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, _: &Op) -> Option<Value> {
        let (given, circuit) = self.0.get(&dest)?;
        let (mut signals, builder) = (rebuild.get_all(given), &mut rebuild.new);
        signals.push(builder.bool(true));
        for &Gate(logic, [a, b]) in &circuit.gates {
            let (elem, b) = match logic {
                Logic::And => (Elem::And, signals[b]),
                Logic::Or => (Elem::Or, signals[b]),
                Logic::Xor => (Elem::Xor, signals[b]),
                Logic::AndNot => (Elem::And, builder.not(signals[b])),
            };
            signals.push(builder.binary(elem, signals[a], b));
        }
        Some(builder.spread(signals[circuit.result], &rebuild.old.values[dest].ty))
    }
}

#[derive(Default)]
struct Region {
    /// The root comes first.
    members: Vec<Value>,
    /// The inputs of its truth table.
    leaves: Vec<Value>,
    /// The earlier roots that follow from those alone.
    helpers: Vec<Value>,
}

fn logic<'m>(facts: &Facts<'m>, value: Value) -> Option<(Elem, &'m [Value])> {
    let Op::Elem(elem, operands) = facts.op(value)? else { return None };
    let is_bool = |value: &Value| facts.module.values[*value].ty.kind == Kind::Bool;
    (facts.is_image(value) && is_bool(&value) && operands.iter().all(is_bool)).then_some((*elem, operands))
}

fn find_regions(facts: &Facts, block: &Block, found: &mut Vec<Region>) {
    let mut operations = Vec::new();
    for inst in &block.insts {
        inst.kind.blocks().for_each(|inner| find_regions(facts, inner, found));
        if let InstKind::Eval { dest, .. } = inst.kind {
            operations.extend(logic(facts, dest).map(|(_, operands)| (dest, operands)));
        }
    }
    let (mut regions, mut owners) = (Vec::<Region>::new(), FxHashMap::<Value, usize>::default());
    for &(value, operands) in operations.iter().rev() {
        let leaves_with = |region: &Region| {
            let mut leaves =
                Vec::from_iter(region.leaves.iter().chain(operands).copied().filter(|&it| it != value));
            leaves.sort_unstable();
            leaves.dedup();
            leaves
        };
        let mut users = facts.users(value).map(|site| owners.get(&site?.dest).copied());
        let only = users.next().flatten().filter(|&first| users.all(|other| other == Some(first)));
        let has_room = |&owner: &usize| {
            regions[owner].members.len() < MOST_OPERATIONS
                && leaves_with(&regions[owner]).len() <= MOST_INPUTS
        };
        let owner = only.filter(has_room).unwrap_or(regions.len());
        regions.resize_with(regions.len().max(owner + 1), Region::default);
        regions[owner].leaves = leaves_with(&regions[owner]);
        regions[owner].members.push(value);
        owners.insert(value, owner);
    }
    // The values outside the block's logic that each operation follows from, if they are few.
    let mut supports = FxHashMap::<Value, Vec<Value>>::default();
    let support_of = |supports: &FxHashMap<Value, Vec<Value>>, values: &[Value]| {
        let each = values.iter().flat_map(|it| supports.get(it).map_or(std::slice::from_ref(it), |all| all));
        let mut all = Vec::from_iter(each.copied());
        all.sort_unstable();
        all.dedup();
        all
    };
    for &(value, operands) in &operations {
        let support = support_of(&supports, operands);
        supports.extend((support.len() <= MOST_INPUTS).then_some((value, support)));
    }
    let roots = Vec::from_iter(regions.iter().map(|region| region.members[0]));
    for (place, mut region) in
        regions.into_iter().enumerate().filter(|(_, it)| it.members.len() >= FEWEST_OPERATIONS)
    {
        let support = support_of(&supports, &region.leaves);
        if support.len() <= region.leaves.len().max(QUICK_INPUTS) {
            let follows = |root: &Value| {
                supports.get(root).is_some_and(|own| own.iter().all(|it| support.contains(it)))
            };
            region.helpers = roots[place + 1..].iter().copied().filter(follows).collect();
            region.leaves = support;
        }
        found.push(region);
    }
}

impl Region {
    fn problem(&self, facts: &Facts) -> Problem {
        let circuit = |given: &[Value], result: Value| {
            let circuit = Circuit::new(given.len() + 1);
            let mut netlist = Netlist { facts, circuit, signals: given.iter().copied().zip(0..).collect() };
            Circuit { result: netlist.signal(result), ..netlist.circuit }
        };
        Problem {
            inputs: self.leaves.len(),
            helpers: self.helpers.iter().map(|&helper| circuit(&self.leaves, helper)).collect(),
            circuit: circuit(&[&self.leaves[..], &self.helpers].concat(), self.members[0]),
        }
    }
}

/// Operations as gates.
struct Netlist<'n> {
    facts: &'n Facts<'n>,
    circuit: Circuit,
    signals: FxHashMap<Value, usize>,
}

impl Netlist<'_> {
    fn signal(&mut self, value: Value) -> usize {
        if let Some(&signal) = self.signals.get(&value) {
            return signal;
        }
        let (elem, operands) = logic(self.facts, value).expect("the given values cut off all else");
        let operands = Vec::from_iter(operands.iter().map(|&operand| self.signal(operand)));
        let (a, b, one) = (operands[0], operands[operands.len() - 1], self.circuit.given - 1);
        let (logic, pair) = match elem {
            Elem::Not => (Logic::Xor, [a, one]),
            Elem::And | Elem::Min => (Logic::And, [a, b]),
            Elem::Or | Elem::Max => (Logic::Or, [a, b]),
            Elem::Xor | Elem::Ne => (Logic::Xor, [a, b]),
            Elem::Lt => (Logic::AndNot, [b, a]),
            Elem::Eq => (Logic::Xor, [self.circuit.add(Logic::Xor, [a, b]), one]),
            Elem::Le => (Logic::Xor, [self.circuit.add(Logic::AndNot, [a, b]), one]),
            Elem::Select => (
                Logic::Or,
                [self.circuit.add(Logic::And, [a, operands[1]]), self.circuit.add(Logic::AndNot, [b, a])],
            ),
            _ => unreachable!("{elem} does not give a bool from bools"),
        };
        let signal = self.circuit.add(logic, pair);
        *self.signals.entry(value).or_insert(signal)
    }
}
