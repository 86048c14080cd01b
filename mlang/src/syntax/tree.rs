//! The syntax tree. Chains of operators and of `else` arms are lists, so the tree is only as deep as
//! the source's brackets.

use crate::program::BinaryOp;
use crate::{Span, Storage};

#[derive(Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub enum Item {
    Input(Name, TypeSyntax),
    Param(Name, TypeSyntax, Expression),
    Output(Name, TypeSyntax),
    Const(Definition),
    State(Name, TypeSyntax, Expression),
    Function(Function),
    /// The text is the path.
    Import(Name),
    Statement(Statement),
}

/// What follows `const`, `let` or `var`.
#[derive(Debug)]
pub struct Definition {
    pub name: Name,
    pub ty: Option<TypeSyntax>,
    pub value: Expression,
}

#[derive(Debug)]
pub struct Function {
    pub name: Name,
    pub is_kernel: bool,
    pub parameters: Vec<Parameter>,
    pub body: Vec<Statement>,
    /// The closing brace.
    pub end: Span,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: Name,
    pub ty: Option<TypeSyntax>,
    pub default: Option<Expression>,
}

#[derive(Debug)]
pub struct TypeSyntax {
    pub is_image: bool,
    pub storage: Storage,
    /// Outermost first.
    pub lengths: Vec<Expression>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Statement {
    Let(Definition),
    Var(Definition),
    Assign(Assignment),
    Conditional(Conditional),
    While(Arm),
    For(IndexRange, Vec<Statement>),
    Break(Span),
    /// The span is the keyword's.
    Return(Expression, Span),
    Require(Require),
}

#[derive(Debug)]
pub struct Require {
    pub condition: Expression,
    pub message: String,
    pub remedy: Option<String>,
}

#[derive(Debug)]
pub struct Assignment {
    pub target: Name,
    pub parts: Vec<Selector>,
    /// The operator of a compound assignment such as `+=`.
    pub op: Option<BinaryOp>,
    pub value: Expression,
}

/// An `if` or a `where`, with the `else` arms that repeat its keyword.
#[derive(Debug)]
pub struct Conditional {
    pub is_where: bool,
    pub arms: Vec<Arm>,
    pub otherwise: Vec<Statement>,
}

#[derive(Debug)]
pub struct Arm {
    pub condition: Expression,
    pub body: Vec<Statement>,
}

/// `index in start..end`
#[derive(Debug)]
pub struct IndexRange {
    pub index: Name,
    pub start: Expression,
    pub end: Expression,
    pub inclusive: bool,
}

/// An expression in postfix order: each node takes its operands from a stack and leaves a result.
#[derive(Debug)]
pub struct Expression {
    pub nodes: Vec<(Node, Span)>,
    pub span: Span,
}

#[derive(Debug)]
pub enum Node {
    Bool(bool),
    Int(i64),
    F32(f32),
    Name(String),
    Group(Expression),
    Array(Vec<Expression>),
    Comprehension(Box<(Expression, IndexRange)>),
    Call(String, Vec<Expression>),
    Prefix(Prefix),
    Selector(Selector),
    Shift(Vec<Expression>),
    Binary(BinaryOp),
    /// `&&` or `||`, which take only bools.
    Logical(BinaryOp),
}

#[derive(Debug)]
pub enum Selector {
    Index(Expression),
    Swizzle(Name),
}

#[derive(Clone, Copy, Debug)]
pub enum Prefix {
    Negate,
    Not,
    Complement,
}
