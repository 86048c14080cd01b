//! The syntax tree.

use mlang::Span;

#[derive(Clone, Copy, Debug)]
pub struct Name<'s> {
    pub text: &'s str,
    pub span: Span,
}

pub enum Item<'s> {
    Declaration(Declaration<'s>),
    Function(Prototype<'s>, Vec<Statement<'s>>),
}

pub enum Declaration<'s> {
    Variables(Variables<'s>),
    Prototype(Prototype<'s>),
    /// `precision highp float;`
    Precision(Specifier<'s>),
    /// `invariant a, b;`
    Invariant(Vec<Name<'s>>),
}

pub struct Variables<'s> {
    pub invariant: Option<Name<'s>>,
    /// `const`, `attribute`, `varying` or `uniform`.
    pub storage: Option<Name<'s>>,
    pub ty: Specifier<'s>,
    pub declarators: Vec<Declarator<'s>>,
}

pub struct Specifier<'s> {
    pub precision: Option<Name<'s>>,
    /// The type's keyword or name, or `struct`.
    pub name: Name<'s>,
    pub definition: Option<Box<Structure<'s>>>,
}

pub struct Structure<'s> {
    pub name: Option<Name<'s>>,
    pub members: Vec<(Specifier<'s>, Vec<Declarator<'s>>)>,
}

pub struct Declarator<'s> {
    pub name: Name<'s>,
    pub length: Option<Expression<'s>>,
    pub initialiser: Option<Expression<'s>>,
}

pub struct Prototype<'s> {
    pub result: Specifier<'s>,
    pub name: Name<'s>,
    pub parameters: Vec<Parameter<'s>>,
}

pub struct Parameter<'s> {
    pub is_const: bool,
    /// `in`, `out` or `inout`.
    pub direction: Option<Name<'s>>,
    pub ty: Specifier<'s>,
    pub name: Option<Name<'s>>,
    pub length: Option<Expression<'s>>,
}

pub enum Statement<'s> {
    Declaration(Box<Declaration<'s>>),
    Expression(Expression<'s>),
    /// An empty one also stands for `;`.
    Block(Vec<Statement<'s>>),
    If(Expression<'s>, Box<Statement<'s>>, Option<Box<Statement<'s>>>),
    /// `for` or `while`.
    Loop(Box<Loop<'s>>),
    DoWhile(Name<'s>, Box<Statement<'s>>, Expression<'s>),
    /// `break`, `continue`, `discard` or `return`.
    Jump(Name<'s>, Option<Expression<'s>>),
}

pub struct Loop<'s> {
    pub keyword: Name<'s>,
    pub start: Option<Statement<'s>>,
    pub condition: Option<Condition<'s>>,
    pub step: Option<Expression<'s>>,
    pub body: Statement<'s>,
}

pub enum Condition<'s> {
    Expression(Expression<'s>),
    /// One variable, with an initialiser.
    Declaration(Box<Variables<'s>>),
}

pub struct Expression<'s> {
    pub node: Box<Node<'s>>,
    pub span: Span,
    pub height: usize,
}

pub enum Node<'s> {
    Bool(bool),
    Int(i32),
    Float(f32),
    Name(Name<'s>),
    /// Of a function or a constructor.
    Call(Name<'s>, Vec<Expression<'s>>),
    Index(Expression<'s>, Expression<'s>),
    /// A field or a swizzle.
    Select(Expression<'s>, Name<'s>),
    Prefix(Name<'s>, Expression<'s>),
    Postfix(Name<'s>, Expression<'s>),
    /// Assignments and the comma are these too.
    Binary(Name<'s>, Expression<'s>, Expression<'s>),
    Choice(Expression<'s>, Expression<'s>, Expression<'s>),
}
