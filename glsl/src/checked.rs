//! A shader whose names are resolved and whose types agree. Blocks are gone, since each variable has its own slot.

use std::ops::Range;

use mlang::Span;

use crate::types::Type;
use crate::value::Value;

pub struct Shader {
    /// The first two are [`Shader::DISCARDED`] and [`Shader::RESULT`].
    pub globals: Vec<Global>,
    pub functions: Vec<Function>,
    pub main: usize,
}

impl Shader {
    /// Whether the pixel has met a `discard`.
    pub const DISCARDED: usize = 0;
    /// `gl_FragColor`, or `gl_Position`.
    pub const RESULT: usize = 1;
}

pub struct Global {
    pub name: String,
    pub ty: Type,
    pub span: Span,
    pub source: Source,
    /// What it is, if that forbids stores.
    pub read_only: Option<&'static str>,
    pub is_used: bool,
}

/// Where a global variable gets its first value.
#[derive(Clone)]
pub enum Source {
    /// Its initialiser, or zeros.
    Shader(Option<Value>),
    Uniform,
    Varying,
    Attribute,
    FragCoord,
}

pub struct Function {
    pub name: String,
    pub span: Span,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    /// None while it has only been declared.
    pub body: Option<Vec<Statement>>,
    /// How many it needs. The first holds its result, and the next ones its parameters.
    pub slots: usize,
    /// Whether a call changes nothing, and has no loop that might not end.
    pub is_pure: bool,
}

#[derive(Clone, PartialEq)]
pub struct Parameter {
    pub ty: Type,
    pub is_copied_in: bool,
    pub is_copied_out: bool,
    pub is_const: bool,
}

#[derive(Clone, Copy)]
pub enum Slot {
    Global(usize),
    Local(usize),
}

pub enum Statement {
    /// A local variable starts its life, with zeros if it has no initialiser.
    Declare {
        slot: usize,
        name: String,
        ty: Type,
        value: Option<Expression>,
        span: Span,
    },
    Evaluate(Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    Loop(Loop),
    Break,
    Continue,
    Return(Option<Expression>),
    Discard,
}

/// Repeats its body and then its step. The loop's own test is an `if` with a `break`, in one or the other.
pub struct Loop {
    pub body: Vec<Statement>,
    /// Where `continue` goes.
    pub step: Vec<Statement>,
    /// The slots of the variables that are declared inside.
    pub locals: Range<usize>,
    pub span: Span,
}

pub struct Expression {
    pub node: Box<Node>,
    pub ty: Type,
    pub span: Span,
    /// Whether the language counts it as a constant expression.
    pub is_constant: bool,
    /// Whether it changes no variable, and is sure to end.
    pub is_pure: bool,
}

pub enum Node {
    Constant(Value),
    Variable(Slot),
    Field(Expression, usize),
    Index(Expression, Expression),
    Swizzle(Expression, Vec<usize>),
    Negate(Expression),
    Not(Expression),
    Binary(Operator, Expression, Expression),
    /// Only the chosen arm has effects. `&&` and `||` are these too.
    Choice(Expression, Expression, Expression),
    Assign {
        target: Expression,
        operator: Option<Operator>,
        value: Expression,
        gives_old: bool,
    },
    Sequence(Expression, Expression),
    Construct(Vec<Expression>),
    Builtin(&'static str, Vec<Expression>),
    Call(usize, Vec<Expression>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    /// Of linear algebra, unless both operands are vectors or one is a scalar.
    Multiply,
    Divide,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
}

impl Node {
    pub fn operands(&self) -> Vec<&Expression> {
        match self {
            Node::Constant(_) | Node::Variable(_) => vec![],
            Node::Field(a, _) | Node::Swizzle(a, _) | Node::Negate(a) | Node::Not(a) => vec![a],
            Node::Index(a, b) | Node::Binary(_, a, b) | Node::Sequence(a, b) => vec![a, b],
            Node::Assign { target, value, .. } => vec![target, value],
            Node::Choice(a, b, c) => vec![a, b, c],
            Node::Construct(all) | Node::Builtin(_, all) | Node::Call(_, all) => all.iter().collect(),
        }
    }
}

impl Statement {
    /// Leaves the loop unless `test` holds.
    pub fn break_unless(test: Expression) -> Statement {
        Statement::If(test, Vec::new(), vec![Statement::Break])
    }

    /// If all it does is to leave the loop under a condition: that condition, and its value when the loop goes on.
    pub fn as_guard(&self) -> Option<(&Expression, bool)> {
        let Statement::If(test @ Expression { is_pure: true, .. }, then, otherwise) = self else {
            return None;
        };
        match (&then[..], &otherwise[..]) {
            ([], [Statement::Break]) => Some((test, true)),
            ([Statement::Break], []) => Some((test, false)),
            _ => None,
        }
    }
}
