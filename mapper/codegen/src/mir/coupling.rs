//! Loose coupling: stretches in which the scalar and the vector unit each follow a stream of their own.

use cranelift_entity::PrimaryMap;
use ir::Origin;

use super::{File, Function, Node, Op, Opcode, Reg};
use crate::{Defaults, Predictor};
use ir::Note;

/// Two streams that start together. What follows starts when both have ended.
///
/// Neither names a register of the other's unit, no `Break` leaves one, and no transfer is under way at either end.
#[derive(Clone, Debug)]
pub struct Fork {
    pub scalar: Vec<Node>,
    pub vector: Vec<Node>,
    pub origin: Origin,
}

/// How two streams part and meet.
#[derive(Clone, Copy, Debug)]
pub struct Meetings {
    /// Starts the scalar stream. It stands alone in its word.
    pub fork: Opcode,
    /// Ends either stream, likewise.
    pub join: Opcode,
    /// A fence that sends the other stream a token.
    pub signal: Opcode,
    /// A fence that waits for a token, and uses it up.
    pub wait: Opcode,
    /// The extra cycles of a change of mode, either way.
    pub switch_cycles: u32,
    /// How long a token is under way.
    pub token_cycles: u32,
}

/// What the back end knows of a machine whose units can uncouple.
pub trait Coupling {
    fn meetings(&self) -> Meetings;

    /// The same function with forks, if any are predicted to pay. `notes` gets the reasons either way.
    fn uncouple(
        &self,
        function: &Function,
        predictor: &Predictor,
        defaults: &Defaults,
        notes: &mut Vec<Note>,
    ) -> Option<Function>;

    /// The vector stream's opcode for `op`. It differs for the jumps, the loops and the steps of pointers that the
    /// back end makes by itself.
    fn in_vector_stream(&self, op: &Op, regs: &PrimaryMap<Reg, File>) -> Opcode;

    /// The operations by which the vector unit computes scalars, each with the scalar operation that it stands for.
    fn stand_ins(&self) -> Vec<(Opcode, Opcode)>;
}
