//! The checker. It walks the syntax tree once per call, so that each function is checked with the
//! types of its arguments, and it evaluates constants and emits the typed program as it goes.

mod arrays;
mod builder;
mod builtins;
mod calls;
mod comprehensions;
mod control;
mod conversions;
mod declarations;
mod emit;
mod expressions;
mod extremes;
mod globals;
mod long_tables;
mod named;
mod names;
mod operators;
mod recurrences;
mod size_rules;
mod sizes;
mod stores;
mod templates;
mod unused;
mod whole_image;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::diagnostic::{Call, Checked, Fault};
use crate::modules::{FileId, MAIN, Modules};
use crate::program::{Block, Border, Direction, Param, Program, SizeId, ValueId};
use crate::syntax::tree::{Expression, Function};
use crate::{Data, Span, Type, limits};
pub use builder::Builder;
use globals::Globals;
use names::Binding;
use sizes::SizeVariables;

pub fn program(modules: &Modules) -> Checked<Program> {
    let mut checker = Checker::new(modules)?;
    for item in &modules.files[MAIN as usize].items {
        checker.item(item)?;
    }
    let mut program = Program { body: checker.block, ..checker.program };
    size_rules::settle(checker.sizes, &mut program);
    Ok(program)
}

pub fn param_value(modules: &Modules, param: &Param, expression: &Expression) -> Checked<Data> {
    Checker::new(modules)?.param_value(&param.name, &param.ty, expression)
}

/// A checked expression.
#[derive(Clone, Debug)]
pub struct Operand {
    ty: Type,
    atom: Atom,
    /// Where errors about it point.
    span: Span,
}

#[derive(Clone, Debug)]
enum Atom {
    Constant(Data),
    Value(ValueId),
}

/// What an expression can stand for. Border rules, directions and functions pass through `let` and arguments,
/// but nothing computes with them.
#[derive(Clone, Debug)]
enum Term {
    Operand(Operand),
    Border(Border, Span),
    Direction(Direction, Span),
    Function(Callee, Span),
}

/// A function, as the name by which a file knows it.
#[derive(Clone, Debug)]
struct Callee {
    name: String,
    file: FileId,
}

/// What the code of one call, or of the top level, can see and do.
struct Frame<'a> {
    file: FileId,
    scopes: Vec<HashMap<&'a str, Binding>>,
    /// How many `where` blocks and image loops are open.
    masks: usize,
    /// The value of `masks` just outside the innermost loop.
    masks_outside_loop: Option<usize>,
    /// The size of the open masks.
    mask_size: Option<SizeId>,
    /// How many blocks are open that may not run, or may run again.
    uncertain_blocks: usize,
    /// The result, once a `return` is taken.
    returned: Option<Term>,
}

impl Frame<'_> {
    fn new(file: FileId) -> Self {
        Self {
            file,
            scopes: vec![HashMap::new()],
            masks: 0,
            masks_outside_loop: None,
            mask_size: None,
            uncertain_blocks: 0,
            returned: None,
        }
    }
}

struct Checker<'a> {
    globals: Globals<'a>,
    /// The names of the inputs, parameters, outputs and constants so far.
    declared: HashSet<&'a str>,
    program: Program,
    /// The block that statements are being added to.
    block: Block,
    frame: Frame<'a>,
    /// The functions being inlined, outermost first.
    open_functions: Vec<&'a Function>,
    /// The innermost of their calls that the user wrote.
    call: Option<Arc<Call>>,
    sizes: SizeVariables,
    /// While the step of a `scan` or the item of a long table is being inlined, the size of its image.
    step_size: Option<SizeId>,
    /// Open blocks, brackets and calls of the source.
    nesting: usize,
    /// Open blocks of the typed program.
    open_blocks: usize,
    operations: usize,
    steps: usize,
}

impl<'a> Checker<'a> {
    fn new(modules: &'a Modules) -> Checked<Self> {
        let mut checker = Self {
            globals: Globals::new(modules)?,
            declared: HashSet::new(),
            program: Program::default(),
            block: Block::new(),
            frame: Frame::new(MAIN),
            open_functions: Vec::new(),
            call: None,
            sizes: SizeVariables::new(),
            step_size: None,
            nesting: 0,
            open_blocks: 0,
            operations: 0,
            steps: 0,
        };
        checker.imported_constants(modules)?;
        Ok(checker)
    }

    /// Runs `inner` inside a block, a bracket or a call. The library has as much depth again for itself.
    fn nested<T>(&mut self, span: Span, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.nesting >= limits::NESTING << usize::from(span.is_in_library()) {
            return Err(self.too_deep(span));
        }
        self.nesting += 1;
        let result = inner(self);
        self.nesting -= 1;
        result
    }

    fn in_frame<T>(&mut self, frame: Frame<'a>, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = inner(self);
        self.frame = outer;
        result
    }

    fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.frame.scopes.push(HashMap::new());
        let result = inner(self);
        self.frame.scopes.pop();
        result
    }

    fn spend(&mut self, steps: usize, span: Span) -> Checked<()> {
        self.steps += steps;
        if self.steps > limits::EVALUATION_STEPS {
            let limit = limits::EVALUATION_STEPS;
            let message =
                format!("inlining and evaluating constants take more than the limit of {limit} steps");
            return Err(Fault::new(span, message).remedy("use a `for` loop, which is not unrolled"));
        }
        Ok(())
    }
}

impl Term {
    fn span(&self) -> Span {
        match self {
            Term::Operand(Operand { span, .. })
            | Term::Border(_, span)
            | Term::Direction(_, span)
            | Term::Function(_, span) => *span,
        }
    }

    fn at(mut self, place: Span) -> Self {
        let (Term::Operand(Operand { span, .. })
        | Term::Border(_, span)
        | Term::Direction(_, span)
        | Term::Function(_, span)) = &mut self;
        *span = place;
        self
    }

    fn operand(self) -> Checked<Operand> {
        match self {
            Term::Operand(operand) => Ok(operand),
            Term::Function(Callee { ref name, .. }, _) => Err(self
                .unexpected("a value")
                .remedy(format!("call it as `{name}(...)`, or pass a value of another name"))),
            _ => Err(self.unexpected("a value")),
        }
    }

    fn describe(&self) -> String {
        match self {
            Term::Operand(operand) => format!("`{}`", operand.ty),
            Term::Border(..) => "a border rule".into(),
            Term::Direction(..) => "a direction".into(),
            Term::Function(callee, _) => format!("the function `{}`", callee.name),
        }
    }

    fn unexpected(&self, expected: &str) -> Fault {
        Fault::new(self.span(), format!("expected {expected}, found {}", self.describe()))
    }
}

impl Operand {
    fn constant(data: impl Into<Data>, span: Span) -> Self {
        let data = data.into();
        let ty = Type::new(data.kind(), data.axes(), crate::Spread::Scalar);
        Self { ty, atom: Atom::Constant(data), span }
    }

    /// The error for an operand of the wrong type: `role` must be `wanted`.
    fn mismatch(&self, role: &str, wanted: &str) -> Fault {
        Fault::new(self.span, format!("{role} must be {wanted}, but this is `{}`", self.ty))
    }

    fn require(&self, holds: bool, role: &str, wanted: &str) -> Checked<()> {
        if holds { Ok(()) } else { Err(self.mismatch(role, wanted)) }
    }

    fn require_bool(&self, role: &str) -> Checked<()> {
        self.require(self.ty.kind == crate::Kind::Bool, role, "bool")
            .map_err(|fault| fault.remedy("compare it, as in `v != 0`, or convert it with `bool(v)`"))
    }

    fn data(&self, role: &str) -> Checked<&Data> {
        match &self.atom {
            Atom::Constant(data) => Ok(data),
            Atom::Value(_) => Err(Fault::new(self.span, format!("{role} must be a constant")).remedy(
                "a constant cannot depend on an input, a `param`, a `var`, a loop's index or an image's size",
            )),
        }
    }

    /// The value of a condition that is a constant.
    fn truth(&self) -> Option<bool> {
        match &self.atom {
            Atom::Constant(data) => Some(*data == Data::from(true)),
            Atom::Value(_) => None,
        }
    }

    fn constant_integer(&self, role: &str) -> Checked<i64> {
        match self.data(role)? {
            Data::Int(array) if array.ndim() == 0 => Ok(array.sum()),
            Data::Bool(array) if array.ndim() == 0 => Ok(array.mapv(i64::from).sum()),
            _ => Err(self.mismatch(role, "one integer")),
        }
    }

    /// A constant count from 1 to `limit`.
    fn count(&self, role: &str, limit: usize) -> Checked<usize> {
        match self.constant_integer(role)? {
            count if count < 1 => {
                Err(Fault::new(self.span, format!("{role} must be at least 1, but is {count}")))
            }
            count if count > limit as i64 => {
                Err(Fault::new(self.span, format!("{role} is {count}, past the limit of {limit}")))
            }
            count => Ok(count as usize),
        }
    }
}
