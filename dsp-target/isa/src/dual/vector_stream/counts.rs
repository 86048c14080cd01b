//! The VU cannot overlap the iterations of a loop whose count it holds in a register. So an innermost loop with a
//! choice of counts, such as the rows of a strip that may be the last, gets a copy for each.

use codegen::mir::{File, Guard, Node, Operand, Reg, Repeat};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use crate::dual::Uncoupling;
use crate::dual::pieces::has_loop;
use crate::dual::uses::Mentions;
use crate::isa::SCALARS;

const MOST_COPIES: usize = 3;
/// A shorter loop gains too little.
const FEWEST_ITERATIONS: i32 = 4;

impl Uncoupling<'_> {
    /// `added` gets the files of the new registers, which follow those of the function.
    pub(super) fn fix_counts(&self, nodes: &mut Vec<Node>, added: &mut Vec<File>) {
        for mut node in std::mem::take(nodes) {
            match &node {
                Node::Repeat(repeat) if let Some(counts) = self.counts(repeat) => {
                    counts.into_iter().for_each(|count| nodes.extend(self.copy_for(repeat, count, added)));
                }
                _ => {
                    node.bodies_mut().for_each(|body| self.fix_counts(body, added));
                    nodes.push(node);
                }
            }
        }
    }

    fn counts(&self, repeat: &Repeat) -> Option<Vec<i32>> {
        let mut counts = self.values.few(repeat.count.reg()?).filter(|counts| counts.len() > 1)?;
        counts.retain(|&count| count != 0);
        let gains =
            counts.iter().any(|&count| count >= FEWEST_ITERATIONS) && !repeat.body.iter().any(has_loop);
        (gains && counts.len() <= MOST_COPIES).then_some(counts)
    }

    fn copy_for(&self, repeat: &Repeat, count: i32, added: &mut Vec<File>) -> [Node; 2] {
        let (regs, origin) = (&self.function.regs, repeat.origin);
        let mut add = |file| {
            added.push(file);
            Reg::new(regs.len() + added.len() - 1)
        };
        let (own, mut names) = (Mentions::of(&repeat.body), FxHashMap::default());
        let mut copy = Node::Repeat(Repeat { count: Operand::Int(count), ..repeat.clone() });
        copy.rename(&mut |reg| match self.mentions.is_local(&own, reg) {
            true => *names.entry(reg).or_insert_with(|| add(regs[reg])),
            false => reg,
        });
        let is_due = add(SCALARS);
        let test = self.isa.op("eq", &[is_due], &[repeat.count, Operand::Int(count)], origin);
        let condition = Guard { reg: is_due, negated: false };
        [Node::Op(test), Node::If { condition, then: vec![copy], otherwise: Vec::new(), origin }]
    }
}
