//! Statements. All three kinds of loop become one.

use mlang::{Checked, Fault};

use super::{Checker, expect};
use crate::checked::{Expression, Loop, Statement};
use crate::syntax::tree::{self, Condition, Name};
use crate::types::{Stage, Type};

impl<'s> Checker<'s, '_, '_> {
    /// They are in the scope that is open.
    pub(super) fn statements(&mut self, statements: &'s [tree::Statement<'s>]) -> Checked<Vec<Statement>> {
        let mut out = Vec::new();
        statements.iter().try_for_each(|statement| self.statement(statement, &mut out))?;
        Ok(out)
    }

    /// The same for the body of an `if` or a loop, with or without braces.
    fn inner(&mut self, body: &'s tree::Statement<'s>) -> Checked<Vec<Statement>> {
        match body {
            tree::Statement::Block(statements) => self.statements(statements),
            single => self.statements(std::slice::from_ref(single)),
        }
    }

    fn statement(&mut self, statement: &'s tree::Statement<'s>, out: &mut Vec<Statement>) -> Checked<()> {
        match statement {
            tree::Statement::Declaration(declaration) => self.declaration(declaration, out)?,
            tree::Statement::Expression(expression) => {
                out.push(Statement::Evaluate(self.expression(expression)?))
            }
            tree::Statement::Block(statements) => {
                out.extend(self.scoped(|checker| checker.statements(statements))?)
            }
            tree::Statement::If(test, then, otherwise) => {
                let (test, then) = (self.condition(test)?, self.scoped(|checker| checker.inner(then))?);
                let otherwise =
                    otherwise.as_ref().map(|it| self.scoped(|checker| checker.inner(it))).transpose()?;
                out.push(Statement::If(test, then, otherwise.unwrap_or_default()));
            }
            tree::Statement::Loop(looped) => self.scoped(|checker| checker.tested_first(looped, out))?,
            tree::Statement::DoWhile(keyword, body, test) => {
                let first = self.body.slots;
                let body = self.scoped(|checker| checker.loop_body(body))?;
                let step = vec![Statement::break_unless(self.condition(test)?)];
                out.push(Statement::Loop(Loop {
                    body,
                    step,
                    locals: first..self.body.slots,
                    span: keyword.span,
                }));
            }
            tree::Statement::Jump(keyword, value) => out.push(self.jump(*keyword, value.as_ref())?),
        }
        Ok(())
    }

    pub(super) fn condition(&mut self, test: &'s tree::Expression<'s>) -> Checked<Expression> {
        let test = self.expression(test)?;
        expect(&test, &Type::BOOL, "a condition").map(|()| test)
    }

    fn loop_body(&mut self, body: &'s tree::Statement<'s>) -> Checked<Vec<Statement>> {
        self.body.has_effects = true;
        self.body.open_loops += 1;
        let body = self.inner(body);
        self.body.open_loops -= 1;
        body
    }

    fn tested_first(&mut self, looped: &'s tree::Loop<'s>, out: &mut Vec<Statement>) -> Checked<()> {
        looped.start.iter().try_for_each(|start| self.statement(start, out))?;
        let (first, mut body) = (self.body.slots, Vec::new());
        let test = match &looped.condition {
            None => None,
            Some(Condition::Expression(test)) => Some(self.condition(test)?),
            Some(Condition::Declaration(variable)) => {
                self.variables(variable, &mut body)?;
                let test = self.name(variable.declarators[0].name)?;
                Some(expect(&test, &Type::BOOL, "a condition").map(|()| test)?)
            }
        };
        body.extend(test.map(Statement::break_unless));
        let step = looped
            .step
            .iter()
            .map(|step| self.expression(step).map(Statement::Evaluate))
            .collect::<Checked<_>>()?;
        body.extend(self.loop_body(&looped.body)?);
        out.push(Statement::Loop(Loop {
            body,
            step,
            locals: first..self.body.slots,
            span: looped.keyword.span,
        }));
        Ok(())
    }

    fn jump(&mut self, keyword: Name, value: Option<&'s tree::Expression<'s>>) -> Checked<Statement> {
        let fault = |flaw: &str| Err(Fault::new(keyword.span, format!("`{}` {flaw}", keyword.text)));
        match keyword.text {
            "break" | "continue" if self.body.open_loops == 0 => fault("is not inside a loop"),
            "break" => Ok(Statement::Break),
            "continue" => Ok(Statement::Continue),
            "discard" if self.stage == Stage::Vertex => fault("is for fragment shaders"),
            "discard" => {
                self.body.has_effects = true;
                Ok(Statement::Discard)
            }
            _ => {
                self.body.has_return = true;
                let value = value.map(|value| self.expression(value)).transpose()?;
                let function = &self.functions[self.body.function];
                match (&value, &function.result) {
                    (None, Type::Void) => {}
                    (None, result) => {
                        return fault(&format!("needs a value, as `{}` gives a `{result}`", function.name));
                    }
                    (Some(_), Type::Void) => {
                        return fault(&format!("cannot have a value, as `{}` is `void`", function.name));
                    }
                    (Some(value), result) => {
                        expect(value, result, &format!("the result of `{}`", function.name))?
                    }
                }
                Ok(Statement::Return(value))
            }
        }
    }
}
