//! Names, parts of values, and what can be stored to.

use mlang::{Checked, Fault, Span};

use super::operators::check_whole;
use super::{Checker, Symbol, expect};
use crate::checked::{Expression, Node, Slot};
use crate::syntax::tree::{self, Name};
use crate::types::Type;
use crate::value::Value;

const LETTERS: [&str; 3] = ["xyzw", "rgba", "stpq"];

/// It is constant, and pure, if all its operands are.
pub fn typed(node: Node, ty: Type, span: Span) -> Expression {
    let operands = node.operands();
    let is_constant = operands.iter().all(|operand| operand.is_constant);
    let is_pure = operands.iter().all(|operand| operand.is_pure);
    Expression { node: Box::new(node), ty, span, is_constant, is_pure }
}

impl<'s> Checker<'s, '_, '_> {
    pub(super) fn expression(&mut self, expression: &'s tree::Expression<'s>) -> Checked<Expression> {
        let span = expression.span;
        match &*expression.node {
            &tree::Node::Bool(truth) => Ok(self.truth(truth, span)),
            &tree::Node::Int(number) => Ok(self.number(number as f32, Type::INT, span)),
            &tree::Node::Float(number) => Ok(self.number(number, Type::FLOAT, span)),
            &tree::Node::Name(name) => self.name(name),
            tree::Node::Call(name, arguments) => {
                let arguments =
                    arguments.iter().map(|argument| self.expression(argument)).collect::<Checked<_>>()?;
                self.call(*name, arguments, span)
            }
            tree::Node::Index(base, index) => {
                let (base, index) = (self.expression(base)?, self.expression(index)?);
                self.index(base, index, span)
            }
            tree::Node::Select(base, field) => select(self.expression(base)?, *field, span),
            tree::Node::Prefix(operator, operand) => self.unary(*operator, operand, false, span),
            tree::Node::Postfix(operator, operand) => self.unary(*operator, operand, true, span),
            tree::Node::Binary(operator, left, right) => self.binary(*operator, left, right, span),
            tree::Node::Choice(test, then, otherwise) => {
                let (test, then, otherwise) =
                    (self.condition(test)?, self.expression(then)?, self.expression(otherwise)?);
                let ty = then.ty.clone();
                expect(&otherwise, &ty, "like the first choice, the second")?;
                check_whole(&ty, "chosen with `?:`", span)?;
                Ok(typed(Node::Choice(test, then, otherwise), ty, span))
            }
        }
    }

    pub(super) fn truth(&mut self, truth: bool, span: Span) -> Expression {
        typed(Node::Constant(Value::Tensor(self.graph.truth(truth))), Type::BOOL, span)
    }

    pub(super) fn number(&mut self, number: f32, ty: Type, span: Span) -> Expression {
        typed(Node::Constant(Value::Tensor(self.graph.float(number))), ty, span)
    }

    pub(super) fn name(&mut self, Name { text, span }: Name<'s>) -> Checked<Expression> {
        let fault = |flaw: &str| Fault::new(span, format!("`{text}` {flaw}"));
        if matches!(text, "gl_FragColor" | "gl_FragData") && *self.colour_name.get_or_insert(text) != text {
            return Err(Fault::new(span, "a shader cannot use both `gl_FragColor` and `gl_FragData`"));
        }
        match self.lookup(text).cloned() {
            Some(Symbol::Constant(ty, value)) => Ok(typed(Node::Constant(value), ty, span)),
            Some(Symbol::Variable(slot, ty)) => {
                if let Slot::Global(index) = slot {
                    self.globals[index].is_used = true;
                }
                Ok(Expression { is_constant: false, ..typed(Node::Variable(slot), ty, span) })
            }
            Some(Symbol::Type(_)) => {
                Err(fault("is a type, and no value").remedy(format!("make one with `{text}(...)`")))
            }
            Some(Symbol::Function) => {
                Err(fault("is a function, and no value").remedy(format!("call it as `{text}(...)`")))
            }
            None => Err(Fault::new(span, format!("unknown name `{text}`"))
                .suggest(text, self.names(|it| matches!(it, Symbol::Variable(..) | Symbol::Constant(..))))
                .prefer(
                    (text == "gl_TexCoord")
                        .then_some("declare a `varying vec2`, which holds the texture coordinate"),
                )),
        }
    }

    fn index(&mut self, base: Expression, index: Expression, span: Span) -> Checked<Expression> {
        let Some((ty, length)) = base.ty.items() else {
            return Err(Fault::new(
                base.span,
                format!("`{}` is no array, vector or matrix, and cannot be indexed", base.ty),
            ));
        };
        expect(&index, &Type::INT, "an index")?;
        if index.is_constant
            && let position = self.integer(&index, "an index")?
            && !(0..length as i64).contains(&position)
        {
            return Err(Fault::new(index.span, format!("the index {position} is outside `{}`", base.ty))
                .remedy(format!("it goes from 0 to {}", length - 1)));
        }
        Ok(typed(Node::Index(base, index), ty, span))
    }

    /// Refuses what cannot be stored to, and notes a store that outlasts the function.
    pub(super) fn check_target(&mut self, target: &Expression) -> Checked<()> {
        let fault = |flaw: String| Err(Fault::new(target.span, format!("cannot store to {flaw}")));
        match &*target.node {
            Node::Swizzle(_, items)
                if (1..items.len()).any(|place| items[..place].contains(&items[place])) =>
            {
                fault("a swizzle that names a component twice".into())
            }
            Node::Field(whole, _) | Node::Index(whole, _) | Node::Swizzle(whole, _) => {
                self.check_target(whole)
            }
            Node::Variable(slot) => {
                self.body.has_effects |= matches!(slot, Slot::Global(_));
                let read_only = self.read_only(*slot);
                read_only.map_or(Ok(()), |what| {
                    fault(what.into()).map_err(|it| it.remedy("copy it to a variable first"))
                })
            }
            _ if target.is_constant => fault("a constant".into()),
            _ => fault("this, which is no variable or part of one".into()),
        }
    }

    /// What a variable is, if that forbids stores.
    fn read_only(&self, slot: Slot) -> Option<&'static str> {
        match slot {
            Slot::Global(index) => self.globals[index].read_only,
            Slot::Local(index) => {
                let parameter = self.functions.get(self.body.function)?.parameters.get(index - 1)?;
                parameter.is_const.then_some("a `const` parameter")
            }
        }
    }
}

fn select(base: Expression, Name { text, span: place }: Name, span: Span) -> Checked<Expression> {
    let fault = Fault::new(place, format!("`{}` has no `.{text}`", base.ty));
    match base.ty.clone() {
        Type::Struct(structure) => {
            let names = structure.0.fields.iter().map(|(name, _)| name.as_str());
            let position =
                names.clone().position(|name| name == text).ok_or_else(|| fault.suggest(text, names))?;
            Ok(typed(Node::Field(base, position), structure.0.fields[position].1.clone(), span))
        }
        Type::Vector(component, length @ 2..) => {
            let sets = LETTERS.map(|letters| &letters[..length]);
            let items = sets
                .iter()
                .find_map(|set| text.chars().map(|letter| set.find(letter)).collect::<Option<Vec<_>>>());
            let items = items.filter(|items| items.len() <= 4).ok_or_else(|| {
                fault.remedy(format!(
                    "a swizzle is up to four letters, all from one of `{}`",
                    sets.join("`, `")
                ))
            })?;
            let ty = Type::Vector(component, items.len());
            Ok(typed(Node::Swizzle(base, items), ty, span))
        }
        Type::Vector(..) => {
            Err(fault.remedy("only a vector has components; make one from a scalar as in `vec3(x)`"))
        }
        _ => Err(fault),
    }
}
