//! Lists the names of a program's values, for the tools that show them.

use super::names::{Binding, Role};
use super::{Atom, Checker, Term};
use crate::syntax::tree::Name;
use crate::{Holder, Named};

impl Checker<'_> {
    /// Leaves out indices, arguments and the constants inside functions, of which evaluation can make millions.
    /// So it does what is inside the step of a `scan`, which is never a whole image.
    pub(super) fn list_name(&mut self, name: &Name, binding: &Binding) {
        let (holder, is_local) = match binding {
            _ if name.span.is_in_library() || self.step_size.is_some() => return,
            Binding::Variable(target) => {
                let is_output =
                    self.program.outputs.last().is_some_and(|last| last.variable == target.variable);
                (Holder::Variable(target.variable), !is_output)
            }
            Binding::Fixed(
                Term::Operand(operand),
                role @ (Role::Let | Role::Input | Role::Param | Role::Constant),
            ) => {
                let holder = match &operand.atom {
                    Atom::Constant(_) if !self.open_functions.is_empty() => return,
                    Atom::Constant(data) => Holder::Constant(data.clone()),
                    Atom::Value(value) => Holder::Value(*value),
                };
                (holder, *role == Role::Let)
            }
            Binding::Fixed(..) => return,
        };
        self.program.names.push(Named { name: name.text.clone(), span: name.span, is_local, holder });
    }
}
