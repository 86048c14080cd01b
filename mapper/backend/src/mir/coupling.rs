//! Loose coupling: stretches in which the scalar and the vector unit each follow a stream of their own.

use cranelift_entity::PrimaryMap;
use ir::Origin;

use super::{File, Function, Node, Op, Opcode, Reg};
use crate::Note;

/// Two streams that start together. What follows starts when both have ended.
///
/// Neither names a register of the other's unit, no `Break` leaves one, and no transfer is under way at either end.
#[derive(Clone, Debug)]
pub struct Fork {
    pub scalar: Vec<Node>,
    pub vector: Vec<Node>,
    /// The cycles for which the scalar stream is expected to wait for results of the vector stream.
    pub waiting: f64,
    pub origin: Origin,
}

/// What the back end knows of a machine whose units can uncouple.
pub trait Coupling {
    /// The same function with forks, if any pay. `notes` gets the reasons either way.
    fn uncouple(&self, function: &Function, notes: &mut Vec<Note>) -> Option<Function>;

    /// The extra cycles of a change of mode, either way.
    fn switch_cycles(&self) -> u32;

    /// The operation that starts the scalar stream. It stands alone in its word.
    fn fork(&self) -> Opcode;

    /// The operation that ends either stream, likewise.
    fn join(&self) -> Opcode;

    /// Appends what the vector stream does in place of `op`. That differs from `op` for the jumps, the loops and
    /// the arithmetic that the back end makes by itself.
    fn in_vector_stream(&self, op: Op, regs: &mut PrimaryMap<Reg, File>, output: &mut Vec<Op>);
}
