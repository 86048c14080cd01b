//! Expressions, from left to right.

use mlang::program::BinaryOp;
use mlang::{Checked, Fault, Span};

use super::{Lowering, builtins, constructors};
use crate::checked::{Expression, Function, Node, Operator};
use crate::graph::Tensor;
use crate::types::{Component, Type};
use crate::value::Value;

impl<'a> Lowering<'a, '_> {
    pub(super) fn tensor(&mut self, expression: &'a Expression) -> Checked<Tensor> {
        Ok(self.expression(expression)?.tensor())
    }

    pub(super) fn expression(&mut self, expression: &'a Expression) -> Checked<Value> {
        match self.nested(expression.span, |lowering| lowering.evaluate(expression))? {
            Value::Missing(reason) => Err(Fault::new(expression.span, &*reason)),
            value => Ok(value),
        }
    }

    fn all(&mut self, expressions: &'a [Expression]) -> Checked<Vec<Value>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    fn evaluate(&mut self, expression: &'a Expression) -> Checked<Value> {
        Ok(match &*expression.node {
            Node::Constant(value) => value.clone(),
            Node::Variable(slot) => self.variables[self.position(*slot)].clone(),
            Node::Field(whole, _) | Node::Index(whole, _) | Node::Swizzle(whole, _) => {
                let (whole, step) = (self.expression(whole)?, self.step(expression)?);
                self.part(&whole, step)
            }
            Node::Negate(operand) => self.tensor(operand).map(|it| Value::Tensor(self.graph.negate(it)))?,
            Node::Not(operand) => self.tensor(operand).map(|it| Value::Tensor(self.graph.not(it)))?,
            Node::Binary(operator, left, right) => {
                let (a, b) = (self.expression(left)?, self.expression(right)?);
                self.binary(*operator, (&a, &left.ty), (&b, &right.ty))
            }
            Node::Choice(test, then, otherwise) => self.choice(test, then, otherwise)?,
            Node::Assign { target, operator, value, gives_old } => {
                let (place, given) = (self.place(target)?, self.expression(value)?);
                let old = operator.map(|operator| (operator, self.load(&place)));
                let new = old
                    .as_ref()
                    .map(|(operator, old)| self.binary(*operator, (old, &target.ty), (&given, &value.ty)));
                let new = new.unwrap_or(given);
                self.store(&place, &new)?;
                old.filter(|_| *gives_old).map_or(new, |(_, old)| old)
            }
            Node::Sequence(first, second) => self.expression(first).and_then(|_| self.expression(second))?,
            Node::Construct(fields) if matches!(expression.ty, Type::Struct(_)) => {
                Value::Parts(self.all(fields)?.into())
            }
            Node::Construct(arguments) => {
                let values = self.all(arguments)?;
                let typed =
                    values.iter().map(Value::tensor).zip(arguments.iter().map(|argument| &argument.ty));
                Value::Tensor(constructors::construct(self.graph, &expression.ty, &Vec::from_iter(typed)))
            }
            Node::Builtin(name, arguments) => {
                let arguments = Vec::from_iter(self.all(arguments)?.iter().map(Value::tensor));
                Value::Tensor(builtins::call(self.graph, name, &arguments))
            }
            Node::Call(function, arguments) => {
                self.call(&self.functions[*function], arguments, expression.span)?
            }
        })
    }

    fn choice(
        &mut self,
        test: &'a Expression,
        then: &'a Expression,
        otherwise: &'a Expression,
    ) -> Checked<Value> {
        let test = self.tensor(test)?;
        let side = |lowering: &mut Self, truth| lowering.expression(if truth { then } else { otherwise });
        if let Some(truth) = self.graph.known(test) {
            return side(self, truth);
        }
        let arms = self.arms(test, side)?;
        let [then, otherwise] = self.flatten(test, arms);
        Ok(Value::select(self.graph, test, &then, &otherwise))
    }

    fn binary(
        &mut self,
        operator: Operator,
        (left, left_type): (&Value, &Type),
        (right, right_type): (&Value, &Type),
    ) -> Value {
        let graph = &mut *self.graph;
        if let Operator::Equal | Operator::NotEqual = operator {
            let is_all = operator == Operator::Equal;
            let op = if is_all { BinaryOp::Equal } else { BinaryOp::NotEqual };
            let pairs = left.members().into_iter().zip(right.members());
            return Value::Tensor(pairs.fold(graph.truth(is_all), |so_far, (a, b)| {
                let each = graph.compare(op, a, b);
                let whole = graph.quantify(each, is_all);
                if is_all { graph.and(so_far, whole) } else { graph.or(so_far, whole) }
            }));
        }
        let (a, b) = (left.tensor(), right.tensor());
        let has_matrix = [left_type, right_type].iter().any(|ty| matches!(ty, Type::Matrix(_)));
        Value::Tensor(match operator {
            Operator::Add => graph.add(a, b),
            Operator::Subtract => graph.subtract(a, b),
            // An array of columns is the transposed matrix's array of rows.
            Operator::Multiply if has_matrix => graph.product(b, a),
            Operator::Multiply => graph.multiply(a, b),
            Operator::Divide if left_type.component() == Some(Component::Int) => {
                let quotient = graph.exact(BinaryOp::Divide, a, b);
                graph.truncate(quotient)
            }
            Operator::Divide => graph.divide(a, b),
            Operator::Less => graph.compare(BinaryOp::Less, a, b),
            Operator::LessEqual => graph.compare(BinaryOp::LessEqual, a, b),
            Operator::Greater => graph.compare(BinaryOp::Greater, a, b),
            _ => graph.compare(BinaryOp::GreaterEqual, a, b),
        })
    }

    fn call(&mut self, function: &'a Function, arguments: &'a [Expression], span: Span) -> Checked<Value> {
        let (mut values, mut outputs) = (Vec::new(), Vec::new());
        for (parameter, argument) in function.parameters.iter().zip(arguments) {
            if !parameter.is_copied_out {
                values.push(self.expression(argument)?);
                continue;
            }
            let place = self.place(argument)?;
            values.push(if parameter.is_copied_in {
                self.load(&place)
            } else {
                Value::zero(self.graph, &parameter.ty)
            });
            outputs.push((place, values.len()));
        }
        let mut slots = self.inline(function, values).map_err(|mut fault| {
            fault.calls.push((function.name.clone(), span));
            fault
        })?;
        outputs.iter().try_for_each(|(place, slot)| self.store(place, &slots[*slot]))?;
        Ok(slots.swap_remove(0))
    }
}
