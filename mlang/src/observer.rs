//! How a tool watches a program's values in the interpreter.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::Data;
use crate::program::{Block, Statement, VariableId};

/// What is live in the interpreter, by the indices of values and of variables.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    pub values: &'a [Option<Data>],
    pub variables: &'a [Option<Data>],
}

pub trait Observer {
    /// A flag with which another thread can end the run, as its deadline would.
    fn stop_flag(&self) -> Option<Arc<AtomicBool>> {
        None
    }

    /// A loop is about to run `body` once more.
    fn round(&mut self, _body: &Block, _live: Live) {}

    /// `statement` has run, and all that it used is still live.
    fn executed(&mut self, _statement: &Statement, _live: Live) {}

    /// The last that a variable other than an output held.
    fn ended(&mut self, _variable: VariableId, _data: Data) {}
}

/// Watches nothing.
impl Observer for () {}
