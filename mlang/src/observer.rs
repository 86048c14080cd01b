//! The names that a program gives to its values, and how a tool watches them in the interpreter.

use crate::program::{Block, Statement, ValueId, VariableId};
use crate::{Data, Span};

/// An `input`, `param`, `output`, `const`, `let` or `var` of the user's. One in a function has an entry for each call.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub span: Span,
    /// Whether it is a `let` or a `var`.
    pub is_local: bool,
    pub holder: Holder,
}

#[derive(Clone, Debug)]
pub enum Holder {
    Constant(Data),
    Value(ValueId),
    Variable(VariableId),
}

/// What is live in the interpreter, by the indices of values and of variables.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    pub values: &'a [Option<Data>],
    pub variables: &'a [Option<Data>],
}

pub trait Observer {
    /// A loop is about to run `body` once more.
    fn round(&mut self, _body: &Block, _live: Live) {}

    /// `statement` has run, and all that it used is still live.
    fn executed(&mut self, _statement: &Statement, _live: Live) {}

    /// The last that a variable other than an output held.
    fn ended(&mut self, _variable: VariableId, _data: Data) {}
}

/// Watches nothing.
impl Observer for () {}
