//! The values that are live at one point of the program, and one macro's step back from there.

use std::sync::Arc;

use smallvec::SmallVec;

use super::estimate::Rated;
use crate::offset::Offset;
use crate::plan::{Instruction, Operation, Plan};

#[derive(Clone)]
pub struct Live {
    pub goal: Arc<Rated>,
    /// Its one reader has a shift to spare, so it may be computed anywhere within reach.
    pub is_loose: bool,
}

pub type State = SmallVec<[Live; 6]>;

/// The macro that computes one goal of a state.
#[derive(Clone)]
pub struct Step {
    pub target: u8,
    pub operation: Operation,
    /// Positions among the state's goals, followed by the goals that this step brings in.
    pub operands: SmallVec<[u8; 3]>,
    pub shift: Offset,
    /// The shift that is left to the reader of a loose target.
    pub deferred: Offset,
}

impl Step {
    /// The goals that outlive the macro, and whether each is still loose.
    pub fn kept<'a>(&self, state: &'a State) -> impl Iterator<Item = (&'a Arc<Rated>, bool)> + Clone {
        let kept = state.iter().zip(0..).filter(|&(_, index)| index != self.target);
        kept.map(|(live, index)| (&live.goal, live.is_loose && !self.operands.contains(&index)))
    }

    /// The state before the macro, which reads the `fresh` goals too.
    pub fn undo(&self, state: &State, fresh: impl IntoIterator<Item = Live>) -> State {
        self.kept(state).map(|(goal, is_loose)| Live { goal: goal.clone(), is_loose }).chain(fresh).collect()
    }
}

/// The plan whose last macro is the first of `steps`. It begins with `opening`, which makes the goals that they leave.
pub fn replay(outputs: usize, steps: &[&Step], opening: &Plan) -> Plan {
    // Goals are numbered as they appear. Each has its value in the plan, and the step that brought it in.
    let mut goals = vec![(0, 0); outputs];
    let mut live: Vec<usize> = (0..outputs).collect();
    let mut instructions: Vec<Instruction> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        while step.operands.iter().any(|&operand| usize::from(operand) >= live.len()) {
            live.push(goals.len());
            goals.push((0, index));
        }
        let operands = step.operands.iter().map(|&operand| live[usize::from(operand)]).collect();
        instructions.push(Instruction { operation: step.operation, operands, shift: step.shift });
        let (value, reader) = &mut goals[live.remove(step.target.into())];
        *value = opening.instructions.len() + steps.len() - index;
        instructions[*reader].shift = instructions[*reader].shift + step.deferred;
    }
    live.iter().zip(&opening.outputs).for_each(|(&goal, &value)| goals[goal].0 = value);
    instructions.reverse();
    let operands = instructions.iter_mut().flat_map(|instruction| &mut instruction.operands);
    operands.for_each(|operand| *operand = goals[*operand].0);
    let instructions = opening.instructions.iter().cloned().chain(instructions).collect();
    Plan { instructions, outputs: goals[..outputs].iter().map(|&(value, _)| value).collect() }
}
