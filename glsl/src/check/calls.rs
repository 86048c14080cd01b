//! Calls of functions and of constructors.

use mlang::{Checked, Fault, Span};

use super::expressions::typed;
use super::{Checker, NO_CONVERSIONS, Symbol, expect};
use crate::builtins::{self, Form};
use crate::checked::{Expression, Node};
use crate::syntax::tree::Name;
use crate::types::{Component, Stage, Type};

/// How many of a function's forms a message lists.
const FORMS_SHOWN: usize = 6;

fn listed<'t>(types: impl Iterator<Item = &'t Type>) -> String {
    Vec::from_iter(types.map(Type::to_string)).join(", ")
}

impl<'s> Checker<'s, '_, '_> {
    pub(super) fn call(
        &mut self,
        name: Name<'s>,
        arguments: Vec<Expression>,
        span: Span,
    ) -> Checked<Expression> {
        match (Type::from_keyword(name.text), self.lookup(name.text)) {
            (Some(ty), _) => return construct(ty, arguments, span),
            (_, Some(Symbol::Type(ty))) => return construct(ty.clone(), arguments, span),
            (_, Some(Symbol::Variable(..) | Symbol::Constant(..))) => {
                return Err(Fault::new(
                    name.span,
                    format!("`{}` is a variable here, and no function", name.text),
                )
                .remedy("a variable hides any function of its name; rename it"));
            }
            (_, Some(Symbol::Function) | None) => {}
        }
        let signature = (name.text, Vec::from_iter(arguments.iter().map(|argument| argument.ty.clone())));
        if let Some(&function) = self.signatures.get(&signature) {
            return self.call_own(function, arguments, span);
        }
        let found = self.available_forms(name.text).find_map(|form| Some((form, form.result(&signature.1)?)));
        let (form, ty) = found.ok_or_else(|| self.no_such_function(name, &signature.1, span))?;
        Ok(typed(Node::Builtin(form.name, arguments), ty, span))
    }

    fn call_own(&mut self, function: usize, arguments: Vec<Expression>, span: Span) -> Checked<Expression> {
        for (position, argument) in arguments.iter().enumerate() {
            if self.functions[function].parameters[position].is_copied_out {
                let note = Some(format!("`{}` writes to this argument", self.functions[function].name));
                self.check_target(argument).map_err(|fault| Fault { note, ..fault })?;
            }
        }
        if !self.is_global() {
            self.callees[self.body.function].push((function, span));
        }
        let callee = &self.functions[function];
        self.body.has_effects |= !callee.is_pure;
        let call = typed(Node::Call(function, arguments), callee.result.clone(), span);
        Ok(Expression { is_constant: false, is_pure: call.is_pure && callee.is_pure, ..call })
    }

    pub(super) fn available_forms(&self, name: &str) -> impl Iterator<Item = Form> {
        builtins::forms(name).filter(|Form { family, .. }| {
            family.stage.is_none_or(|stage| stage == self.stage)
                && family.extension.is_none_or(|extension| self.extensions.contains(&extension))
        })
    }

    fn no_such_function(&self, Name { text: name, span: place }: Name, given: &[Type], span: Span) -> Fault {
        let own = self.functions.iter().filter(|function| function.name == name);
        let own =
            own.map(|function| format!("{name}({})", listed(function.parameters.iter().map(|it| &it.ty))));
        let forms = Vec::from_iter(own.chain(self.available_forms(name).map(Form::usage)).take(FORMS_SHOWN));
        if !forms.is_empty() {
            let generic = forms.iter().any(|form| form.contains("genType"));
            let key =
                if generic { ", where `genType` is one of `float`, `vec2`, `vec3` and `vec4`" } else { "" };
            let fault = Fault::new(span, format!("`{name}` does not take `({})`", listed(given.iter())));
            let has_integer = given.iter().any(|ty| ty.component() == Some(Component::Int));
            let note = Some(format!("there is `{}`{key}", forms.join("`, and `")));
            return Fault { note, ..fault }.prefer(has_integer.then_some(NO_CONVERSIONS));
        }
        let unavailable =
            builtins::forms(name).next().map(|Form { family, .. }| match (family.stage, family.extension) {
                (Some(Stage::Vertex), _) => "it is for vertex shaders".into(),
                (Some(Stage::Fragment), _) if self.stage == Stage::Vertex => {
                    "it is for fragment shaders".into()
                }
                (_, extension) => format!("add `#extension {} : enable`", extension.unwrap_or_default()),
            });
        let known = self.names(|it| matches!(it, Symbol::Function | Symbol::Type(_)));
        Fault::new(place, format!("unknown function `{name}`"))
            .remedy("a function must be declared above its first call")
            .suggest(name, known.chain(builtins::names().chain(Type::KEYWORDS).map(|it| it as &str)))
            .prefer(builtins::equivalent(name).map(|form| format!("in GLSL ES 1.00, use {form}")))
            .prefer(unavailable)
    }
}

fn construct(ty: Type, arguments: Vec<Expression>, span: Span) -> Checked<Expression> {
    match &ty {
        Type::Vector(..) | Type::Matrix(_) => check_components(&ty, &arguments, span)?,
        Type::Struct(structure) if !ty.contents().has_sampler => {
            let fields = &structure.0.fields;
            if fields.len() != arguments.len() {
                let fault = if arguments.len() < fields.len() { "too few" } else { "too many" };
                return Err(Fault::new(
                    span,
                    format!("{fault} arguments: this call has {}", arguments.len()),
                )
                .remedy(format!(
                    "write `{ty}({})`",
                    Vec::from_iter(fields.iter().map(|it| it.0.as_str())).join(", ")
                )));
            }
            for ((name, wanted), argument) in fields.iter().zip(&arguments) {
                expect(argument, wanted, &format!("the field `{name}`"))?;
            }
        }
        _ => return Err(Fault::new(span, format!("`{ty}` has no constructor"))),
    }
    Ok(typed(Node::Construct(arguments), ty, span))
}

fn check_components(ty: &Type, arguments: &[Expression], span: Span) -> Checked<()> {
    let count = |ty: &Type| ty.shape().iter().product::<usize>();
    let (wanted, mut given) = (count(ty), 0);
    for argument in arguments {
        let fault = |message: String| Err(Fault::new(argument.span, message));
        match (ty, &argument.ty) {
            (_, other) if other.component().is_none() => {
                return fault(format!("`{ty}` cannot be made from `{other}`"));
            }
            (Type::Matrix(_), Type::Matrix(_)) if arguments.len() == 1 => return Ok(()),
            (Type::Matrix(_), Type::Matrix(_)) => {
                return fault("a matrix that makes another must be the only argument".into());
            }
            _ if given >= wanted => {
                return fault(format!("too many arguments: the ones before this fill `{ty}`"));
            }
            (_, other) => given += count(other),
        }
    }
    if given < wanted && given != 1 || given == 0 {
        return Err(Fault::new(
            span,
            format!("too few components: `{ty}` has {wanted}, and this call gives {given}"),
        ));
    }
    Ok(())
}
