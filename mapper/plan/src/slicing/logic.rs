//! Logic minimisation: cuts the logic on bool images into small circuits, and replaces each by a smaller one.
//!
//! A circuit is a *root* and the operations that only it needs. Earlier roots stay whatever happens, so it may read
//! them for nothing.

use ir::build::{Rebuild, Rewrite};
use ir::{Block, Definitions, Elem, InstKind, Kind, Module, Op, Passes, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::circuit::{Circuit, Gate, Logic, Table};
use crate::facts::Facts;

/// The moves of the search for each gate, and for a whole program. A move on a large table counts as several.
const MOVES_FOR_A_GATE: usize = 1000;
const MOST_MOVES: usize = 30_000;
/// Adders and comparators have nothing to spare in fewer operations.
const FEWEST_OPERATIONS: usize = 6;
const MOST_OPERATIONS: usize = 64;

const SMALL: usize = 1;
const LARGE: usize = 8;

pub(super) fn minimise(module: &mut Module, passes: &Passes) {
    let facts = Facts::of(module, passes);
    let mut regions = Vec::new();
    find_regions(&facts, &module.body, &mut regions);
    let operations: usize = regions.iter().map(|region| region.members.len()).sum();
    let moves = MOVES_FOR_A_GATE.min(MOST_MOVES / operations.max(1));
    let shrink = |region: Region| match region.leaves.len() <= Table::<SMALL>::INPUTS {
        true => region.minimised::<SMALL>(&facts, moves),
        false => region.minimised::<LARGE>(&facts, moves / 4),
    };
    let mut replacements = Replacements(regions.into_iter().map(shrink).collect());
    ir::rewrite(module, passes, &mut replacements);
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
                && leaves_with(&regions[owner]).len() <= Table::<LARGE>::INPUTS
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
        supports.extend((support.len() <= Table::<LARGE>::INPUTS).then_some((value, support)));
    }
    let roots = Vec::from_iter(regions.iter().map(|region| region.members[0]));
    for (place, mut region) in
        regions.into_iter().enumerate().filter(|(_, it)| it.members.len() >= FEWEST_OPERATIONS)
    {
        let support = support_of(&supports, &region.leaves);
        if support.len() <= region.leaves.len().max(Table::<SMALL>::INPUTS) {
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
    fn minimised<const N: usize>(self, facts: &Facts, moves: usize) -> (Value, (Vec<Value>, Circuit)) {
        let mut tables = Vec::from_iter((0..self.leaves.len()).map(Table::<N>::input).chain([Table::TRUE]));
        let mut scratch = Netlist::new(facts, &self.leaves);
        let helpers = Vec::from_iter(self.helpers.iter().map(|&helper| scratch.signal(helper)));
        scratch.circuit.simulate(&mut tables);
        let given = (0..self.leaves.len()).chain(helpers).map(|signal| tables[signal]).chain([Table::TRUE]);

        let values = [self.leaves.clone(), self.helpers].concat();
        let mut netlist = Netlist::new(facts, &values);
        netlist.circuit.result = netlist.signal(self.members[0]);
        let circuit = netlist.circuit.minimised(&Vec::from_iter(given), moves * self.members.len());
        (self.members[0], (values, circuit))
    }
}

/// Operations as gates.
struct Netlist<'n> {
    facts: &'n Facts<'n>,
    circuit: Circuit,
    signals: FxHashMap<Value, usize>,
}

impl<'n> Netlist<'n> {
    fn new(facts: &'n Facts<'n>, given: &[Value]) -> Self {
        let circuit = Circuit { given: given.len() + 1, gates: SmallVec::new(), result: 0 };
        Self { facts, circuit, signals: given.iter().copied().zip(0..).collect() }
    }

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
            Elem::Eq => (Logic::Xor, [self.gate(Logic::Xor, [a, b]), one]),
            Elem::Le => (Logic::Xor, [self.gate(Logic::AndNot, [a, b]), one]),
            Elem::Select => {
                (Logic::Or, [self.gate(Logic::And, [a, operands[1]]), self.gate(Logic::AndNot, [b, a])])
            }
            _ => unreachable!("{elem} does not give a bool from bools"),
        };
        let signal = self.gate(logic, pair);
        *self.signals.entry(value).or_insert(signal)
    }

    fn gate(&mut self, logic: Logic, operands: [usize; 2]) -> usize {
        self.circuit.gates.push(Gate(logic, operands));
        self.circuit.given + self.circuit.gates.len() - 1
    }
}
