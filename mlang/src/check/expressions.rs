//! Walks the nodes of an expression.

use super::{Checker, Operand, Term};
use crate::Span;
use crate::diagnostic::Checked;
use crate::syntax::tree::{Expression, Node, Selector};

fn pop(stack: &mut Vec<Term>) -> Term {
    stack.pop().expect("the parser puts operands before their operator")
}

fn index_of(node: &Node) -> Option<&Expression> {
    if let Node::Selector(Selector::Index(index)) = node { Some(index) } else { None }
}

impl<'a> Checker<'a> {
    pub(super) fn operand(&mut self, expression: &'a Expression) -> Checked<Operand> {
        self.term(expression)?.operand()
    }

    pub(super) fn term(&mut self, expression: &'a Expression) -> Checked<Term> {
        self.spend(expression.nodes.len(), expression.span)?;
        let mut stack = Vec::new();
        for nodes in expression.nodes.chunk_by(|a, b| index_of(&a.0).and(index_of(&b.0)).is_some()) {
            let term = match &nodes[0] {
                (Node::Selector(Selector::Index(_)), _) => self.indexed(pop(&mut stack), nodes)?,
                (node, span) => self.node(node, *span, &mut stack)?,
            };
            stack.push(term);
        }
        Ok(pop(&mut stack).at(expression.span))
    }

    /// The items between the brackets at `span`.
    pub(super) fn terms(&mut self, expressions: &'a [Expression], span: Span) -> Checked<Vec<Term>> {
        self.nested(span, |checker| expressions.iter().map(|expression| checker.term(expression)).collect())
    }

    fn indexed(&mut self, array: Term, selectors: &'a [(Node, Span)]) -> Checked<Term> {
        let (mut indices, mut spans) = (Vec::new(), Vec::new());
        for (index, span) in selectors.iter().filter_map(|(node, span)| Some((index_of(node)?, *span))) {
            indices.push(self.nested(span, |checker| checker.operand(index))?);
            spans.push(span);
        }
        self.index_in_turn(array.operand()?, indices, &spans).map(Term::Operand)
    }

    /// An operation is emitted with the span of its operator, so that each line of a long expression
    /// is credited with its own work. The result then covers its operands too, for messages.
    fn node(&mut self, node: &'a Node, span: Span, stack: &mut Vec<Term>) -> Checked<Term> {
        let mut whole = span;
        let mut take = || {
            let operand = pop(stack).operand()?;
            whole = Span {
                start: whole.start.min(operand.span.start),
                end: whole.end.max(operand.span.end),
                ..span
            };
            Ok(operand)
        };
        let result = match node {
            Node::Name(name) => return self.read_name(name, span),
            Node::Call(name, arguments) => return Ok(self.call(name, arguments, span)?.at(span)),
            Node::Group(inner) => return Ok(self.nested(span, |checker| checker.term(inner))?.at(span)),
            Node::Bool(truth) => Operand::constant(*truth, span),
            Node::Int(number) => Operand::constant(*number, span),
            Node::F32(number) => Operand::constant(*number, span),
            Node::Array(items) => {
                let items =
                    self.terms(items, span)?.into_iter().map(Term::operand).collect::<Checked<_>>()?;
                self.array(items, span)?
            }
            Node::Comprehension(parts) => {
                self.nested(span, |checker| checker.comprehension(&parts.0, &parts.1, span))?
            }
            Node::Prefix(prefix) => self.prefix(*prefix, take()?)?,
            Node::Selector(Selector::Index(_)) => unreachable!("indices in a row are taken together"),
            Node::Selector(Selector::Swizzle(letters)) => self.swizzle(&take()?, letters)?,
            Node::Shift(arguments) => {
                let arguments = self.terms(arguments, span)?;
                self.shift(take()?, arguments, span)?
            }
            Node::Binary(op) => {
                let right = take()?;
                self.binary(*op, take()?, right, span)?
            }
            Node::Logical(op) => {
                let right = take()?;
                self.logical(*op, take()?, right, span)?
            }
        };
        Ok(Term::Operand(result).at(whole))
    }
}
