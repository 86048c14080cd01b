//! Runs a shader on symbols, which inlines its calls and leaves the operations in the [`Graph`].
//!
//! A variable is just the value that it holds now. So it is a constant, a uniform or an image exactly as far as what
//! was stored to it is, and no separate analysis of divergence is needed. A shader has no effects beyond its
//! variables, so both arms of an `if` can run, with a selection where they meet.

pub mod builtins;
mod constructors;
mod expressions;
mod flow;
mod loops;
mod places;

use mlang::{Checked, Span};

use self::loops::LoopMemory;
use crate::checked::{Expression, Function, Shader, Slot};
use crate::graph::{Graph, Tensor};
use crate::limits;
use crate::types::Type;
use crate::value::Value;

/// The global variables, and after them the slots of each open call.
type Variables = Vec<Value>;

struct Lowering<'a, 'b> {
    graph: &'a mut Graph<'b>,
    functions: &'a [Function],
    variables: Variables,
    /// Where the slots of the innermost call start, and the type of its result.
    frame: (usize, &'a Type),
    /// The pixels that get here, of those that run the innermost per-pixel loop. Only loops need it: one might never
    /// end for the others.
    mask: Tensor,
    nesting: usize,
    loops: LoopMemory,
}

/// Runs `main`, and gives the last values of the global variables.
pub fn run(graph: &mut Graph, shader: &Shader, globals: Variables) -> Checked<Variables> {
    let mut lowering = Lowering::new(graph, &shader.functions, globals);
    lowering.inline(&shader.functions[shader.main], Vec::new())?;
    Ok(lowering.variables)
}

pub fn constant(graph: &mut Graph, expression: &Expression) -> Checked<Value> {
    Lowering::new(graph, &[], Vec::new()).expression(expression)
}

impl<'a, 'b> Lowering<'a, 'b> {
    fn new(graph: &'a mut Graph<'b>, functions: &'a [Function], variables: Variables) -> Self {
        let (mask, frame) = (graph.truth(true), (variables.len(), &Type::Void));
        Self { graph, functions, variables, frame, mask, nesting: 0, loops: LoopMemory::default() }
    }

    fn position(&self, slot: Slot) -> usize {
        match slot {
            Slot::Global(index) => index,
            Slot::Local(index) => self.frame.0 + index,
        }
    }

    fn snapshot(&mut self) -> Checked<Variables> {
        self.graph.spend(self.variables.len() / 16)?;
        Ok(self.variables.clone())
    }

    fn nested<T>(&mut self, span: Span, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.nesting >= limits::INLINED_NESTING {
            return Err(limits::too_deep(span, limits::INLINED_NESTING));
        }
        let outer = std::mem::replace(&mut self.graph.builder.span, span);
        self.graph.spend(1)?;
        self.nesting += 1;
        let result = inner(self);
        self.nesting -= 1;
        self.graph.builder.span = outer;
        result
    }

    fn masked<T>(&mut self, condition: Tensor, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let outer = self.mask;
        self.mask = self.graph.and(outer, condition);
        let result = inner(self);
        self.mask = outer;
        result
    }

    /// Gives the function's slots as it leaves them: its result, and then its parameters.
    fn inline(&mut self, function: &'a Function, arguments: Vec<Value>) -> Checked<Vec<Value>> {
        let base = self.variables.len();
        self.graph.spend(function.slots / 16)?;
        self.variables.extend([Value::Void].into_iter().chain(arguments));
        self.variables.resize(base + function.slots, Value::Void);
        let outer = std::mem::replace(&mut self.frame, (base, &function.result));
        let body = function.body.as_deref().expect("all that `main` calls is defined");
        self.nested(function.span, |lowering| {
            let mut outcome = lowering.block(body)?;
            lowering.resume(&mut outcome, flow::Exit::Return);
            Ok(())
        })?;
        self.frame = outer;
        if self.variables[base] == Value::Void {
            self.variables[base] = Value::zero(self.graph, &function.result);
        }
        Ok(self.variables.split_off(base))
    }
}
