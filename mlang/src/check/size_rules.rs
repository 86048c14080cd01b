//! Turns the checker's size variables into the program's sizes, once all the images have met.

use std::collections::{HashMap, VecDeque};

use super::sizes::{Dependence, SizeVariables};
use crate::program::{
    Block, Op, Program, Requirement, SizeId, SizeRules, SizeSource, StatementKind, ValueId,
};

pub fn settle(mut sizes: SizeVariables, program: &mut Program) {
    let class_of: Vec<SizeId> =
        (0..sizes.classes.len() as u32).map(|id| sizes.classes.root(SizeId(id))).collect();
    let mut classes = vec![SizeId::MAIN; sizes.origins.len()];
    for (variable, origin) in &sizes.numbers {
        classes[origin.index()] = class_of[variable.index()];
    }
    let mut chosen: HashMap<SizeId, (SizeSource, SizeId)> = HashMap::new();
    for (number, (origin, class)) in sizes.origins.iter().zip(&classes).enumerate() {
        let candidate = (origin.source, SizeId(number as u32));
        chosen.entry(*class).and_modify(|best| *best = candidate.min(*best)).or_insert(candidate);
    }
    let settled = |id: SizeId| chosen.get(&class_of[id.index()]).map_or(SizeId::MAIN, |best| best.1);

    let values = program.values.iter_mut().map(|value| &mut value.size);
    let variables = program.variables.iter_mut().map(|variable| &mut variable.size);
    let inputs = program.inputs.iter_mut().map(|input| &mut input.size);
    values.chain(variables).chain(inputs).flatten().for_each(|size| *size = settled(*size));
    settle_sides(&mut program.body, &settled);

    let classes = classes.into_iter().map(settled).collect();
    let steps = Schedule::new(&mut sizes, classes, &settled).run();
    program.size_rules = SizeRules { origins: sizes.origins, steps, requirements: sizes.requirements };
}

fn settle_sides(block: &mut Block, settled: &impl Fn(SizeId) -> SizeId) {
    for statement in block {
        match &mut statement.kind {
            StatementKind::Define { op: Op::Side(size, _), .. } => *size = settled(*size),
            other => other.blocks_mut().into_iter().for_each(|inner| settle_sides(inner, settled)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(ValueId),
    Origin(SizeId),
    /// It is known as soon as any of its origins is.
    Class(SizeId),
}

/// Orders the scalars that sizes need. The program's order will not do: the `width` of an output can be asked for
/// before the store that decides it, and what is stored may even be worked out from that.
struct Schedule<'a> {
    sizes: &'a mut SizeVariables,
    /// The class of each origin.
    classes: Vec<SizeId>,
    waiting: HashMap<Node, Vec<Node>>,
    missing: HashMap<Node, usize>,
    ready: VecDeque<Node>,
    /// The origin from which each class that is known has its numbers.
    known: HashMap<SizeId, SizeId>,
    operations: HashMap<ValueId, Op>,
    /// The classes that are measured, in the program's order.
    measured: Vec<SizeId>,
}

impl<'a> Schedule<'a> {
    fn new(sizes: &'a mut SizeVariables, classes: Vec<SizeId>, settled: &impl Fn(SizeId) -> SizeId) -> Self {
        let (waiting, missing, ready, known, operations, measured) = Default::default();
        let mut schedule = Self { sizes, classes, waiting, missing, ready, known, operations, measured };
        let mut is_needed = vec![false; schedule.sizes.dependences.len()];
        for requirement in &schedule.sizes.requirements {
            if let Requirement::Holds { condition, .. } = requirement {
                is_needed[condition.index()] = true;
            }
        }
        for origin in 0..schedule.sizes.origins.len() {
            let sides = match schedule.sizes.origins[origin].source {
                SizeSource::Formula { width, height } => vec![width, height],
                _ => vec![],
            };
            sides.iter().for_each(|side| is_needed[side.index()] = true);
            schedule.add(Node::Origin(SizeId(origin as u32)), sides.into_iter().map(Node::Value).collect());
        }
        for index in (0..is_needed.len()).rev() {
            let (true, Dependence::Sizes(op)) = (is_needed[index], &schedule.sizes.dependences[index]) else {
                continue;
            };
            let (value, mut op) = (ValueId(index as u32), op.clone());
            op.operands().iter().for_each(|operand| is_needed[operand.index()] = true);
            let needs = match &mut op {
                Op::Side(size, _) => {
                    *size = settled(*size);
                    schedule.measured.push(*size);
                    vec![Node::Class(*size)]
                }
                other => other.operands().into_iter().map(Node::Value).collect(),
            };
            schedule.operations.insert(value, op);
            schedule.add(Node::Value(value), needs);
        }
        schedule.measured.reverse();
        schedule
    }

    fn add(&mut self, node: Node, needs: Vec<Node>) {
        if needs.is_empty() {
            self.ready.push_back(node);
        }
        self.missing.insert(node, needs.len());
        needs.into_iter().for_each(|need| self.waiting.entry(need).or_default().push(node));
    }

    fn run(mut self) -> Vec<(ValueId, Op)> {
        let mut steps = Vec::new();
        self.advance(&mut steps);
        for class in std::mem::take(&mut self.measured) {
            if self.learn(class, SizeId::MAIN) {
                // Every origin of this class depends on the class itself, so it is as if it had met none.
                let site = self.sizes.origins[class.index()].site.clone();
                let subject = "an image made from scalars and the one that is sized after it";
                self.sizes.requirements.push(Requirement::Equal {
                    sizes: [SizeId::MAIN, class],
                    subject,
                    site,
                });
                self.advance(&mut steps);
            }
        }
        steps
    }

    /// Gives `class` the numbers of `origin`, unless it has some.
    fn learn(&mut self, class: SizeId, origin: SizeId) -> bool {
        let is_news = !self.known.contains_key(&class);
        if is_news {
            self.known.insert(class, origin);
            self.ready.push_back(Node::Class(class));
        }
        is_news
    }

    fn advance(&mut self, steps: &mut Vec<(ValueId, Op)>) {
        while let Some(node) = self.ready.pop_front() {
            match node {
                Node::Origin(origin) => drop(self.learn(self.classes[origin.index()], origin)),
                Node::Value(value) => steps.extend(self.operations.remove(&value).map(|op| match op {
                    Op::Side(class, axis) => (value, Op::Side(self.known[&class], axis)),
                    op => (value, op),
                })),
                Node::Class(_) => {}
            }
            for user in self.waiting.remove(&node).unwrap_or_default() {
                let missing = self.missing.entry(user).and_modify(|missing| *missing -= 1).or_default();
                if *missing == 0 {
                    self.ready.push_back(user);
                }
            }
        }
    }
}
