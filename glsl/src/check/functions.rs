//! Declarations and definitions of functions, and the graph of their calls.

use mlang::{Checked, Fault, Span};

use super::{Body, Checker, Symbol};
use crate::checked::{Function, Parameter, Slot};
use crate::syntax::tree::{self, Prototype, Statement};
use crate::types::Type;

impl<'s> Checker<'s, '_, '_> {
    /// The function's number, which is that of any earlier declaration with the same parameters.
    pub(super) fn prototype(&mut self, prototype: &'s Prototype<'s>, has_body: bool) -> Checked<usize> {
        let (name, result) = (prototype.name, self.precise(&prototype.result)?);
        let parameters =
            prototype.parameters.iter().map(|it| self.parameter(it)).collect::<Checked<Vec<_>>>()?;
        let types = Vec::from_iter(parameters.iter().map(|parameter| parameter.ty.clone()));
        let fault = |flaw: &str| Err(Fault::new(name.span, format!("`{}` {flaw}", name.text)));
        if result.contents().has_array {
            return fault("cannot return a structure that holds an array");
        }
        if name.text == "main" && (result != Type::Void || !types.is_empty()) {
            return fault("must be declared as `void main()`");
        }
        if self.available_forms(name.text).any(|form| form.result(&types).is_some()) {
            return fault("is a built-in function with these parameters, and cannot be declared again");
        }
        self.bind(name, Symbol::Function)?;
        let number = *self.signatures.entry((name.text, types)).or_insert(self.functions.len());
        match self.functions.get(number) {
            Some(earlier) if earlier.result != result => {
                fault(&format!("was declared with the result `{}`", earlier.result))
            }
            Some(earlier) if earlier.parameters != parameters => {
                fault("was declared with other qualifiers on its parameters")
            }
            Some(earlier) if has_body && earlier.body.is_some() => {
                fault("is defined twice with these parameters")
            }
            Some(earlier) if !has_body && earlier.body.is_none() => {
                fault("is declared twice with these parameters")
            }
            Some(_) => Ok(number),
            None => {
                let (name, span) = (name.text.into(), name.span);
                self.functions.push(Function {
                    name,
                    span,
                    result,
                    parameters,
                    body: None,
                    slots: 0,
                    is_pure: false,
                });
                self.callees.push(Vec::new());
                Ok(number)
            }
        }
    }

    fn parameter(&mut self, parameter: &'s tree::Parameter<'s>) -> Checked<Parameter> {
        let base = self.precise(&parameter.ty)?;
        let ty = self.declared_type(&base, parameter.length.as_ref(), parameter.ty.name.span)?;
        let output = parameter.direction.filter(|direction| direction.text != "in");
        if let Some(output) = output.filter(|_| parameter.is_const || ty.contents().has_sampler) {
            let what = if parameter.is_const { "a `const` parameter" } else { "a sampler" };
            return Err(Fault::new(output.span, format!("{what} cannot be `{}`", output.text)));
        }
        let is_copied_in = output.is_none_or(|output| output.text == "inout");
        Ok(Parameter { ty, is_copied_in, is_copied_out: output.is_some(), is_const: parameter.is_const })
    }

    pub(super) fn function(
        &mut self,
        prototype: &'s Prototype<'s>,
        statements: &'s [Statement<'s>],
    ) -> Checked<()> {
        let number = self.prototype(prototype, true)?;
        let parameters = self.functions[number].parameters.clone();
        let has_effects = parameters.iter().any(|parameter| parameter.is_copied_out);
        self.body = Body { function: number, slots: 1, has_effects, ..Body::default() };
        let body = self.scoped(|checker| {
            for (Parameter { ty, .. }, syntax) in parameters.into_iter().zip(&prototype.parameters) {
                let slot = Slot::Local(checker.new_slot());
                syntax.name.map_or(Ok(()), |name| checker.bind(name, Symbol::Variable(slot, ty)))?;
            }
            checker.scoped(|checker| checker.statements(statements))
        })?;
        let function = &mut self.functions[number];
        if function.result != Type::Void && !self.body.has_return {
            let message = format!("`{}` gives a `{}`, but has no `return`", function.name, function.result);
            return Err(Fault::new(prototype.name.span, message));
        }
        (function.body, function.slots, function.is_pure) =
            (Some(body), self.body.slots, !self.body.has_effects);
        function.span = prototype.name.span;
        Ok(())
    }

    /// `main`, once it is known that no function is recursive, and that all that it calls are defined.
    pub(super) fn entry_point(&self, end: Span) -> Checked<usize> {
        let main =
            self.signatures.get(&("main", Vec::new())).filter(|&&main| self.functions[main].body.is_some());
        let &main = main.ok_or_else(|| {
            Fault::new(end, "the shader has no `main`").remedy(match self.lookup("mainImage") {
                Some(_) => "add `void main() { mainImage(gl_FragColor, gl_FragCoord.xy); }`",
                None => "add `void main() { ... }`",
            })
        })?;
        let mut states = vec![Visit::New; self.functions.len()];
        for root in [main].into_iter().chain(0..self.functions.len()) {
            self.follow_calls(root, root == main, &mut states)?;
        }
        Ok(main)
    }

    /// A depth-first walk with its own stack, since a chain of calls may be long.
    fn follow_calls(&self, root: usize, needs_bodies: bool, states: &mut [Visit]) -> Checked<()> {
        let mut open =
            Vec::from_iter((states[root] == Visit::New).then(|| (root, self.callees[root].iter())));
        while let Some((caller, calls)) = open.last_mut() {
            states[*caller] = Visit::Open;
            let Some(&(callee, span)) = calls.next() else {
                states[*caller] = Visit::Done;
                open.pop();
                continue;
            };
            let Function { name, body, .. } = &self.functions[callee];
            match states[callee] {
                Visit::Open => {
                    return Err(Fault::new(span, format!("this call makes `{name}` recursive"))
                        .remedy("GLSL has no recursion: use a loop"));
                }
                _ if needs_bodies && body.is_none() => {
                    return Err(Fault::new(span, format!("`{name}` is declared, but never defined")));
                }
                Visit::New => open.push((callee, self.callees[callee].iter())),
                Visit::Done => {}
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}
