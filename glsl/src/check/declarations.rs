//! Types, structures and variables.

use std::rc::Rc;

use mlang::{Checked, Fault, Span};
use rustc_hash::FxHashSet;

use super::operators::check_whole;
use super::{Checker, Symbol, check_not_reserved, declared_twice, expect};
use crate::checked::{Global, Slot, Source, Statement};
use crate::limits;
use crate::preprocess::EXTERNAL_IMAGES;
use crate::syntax::tree::{self, Declaration, Declarator, Name, Specifier, Structure, Variables};
use crate::types::{Component, Stage, Type};

impl<'s> Checker<'s, '_, '_> {
    pub(super) fn declaration(
        &mut self,
        declaration: &'s Declaration<'s>,
        out: &mut Vec<Statement>,
    ) -> Checked<()> {
        match declaration {
            Declaration::Variables(variables) => self.variables(variables, out),
            Declaration::Prototype(prototype) if self.is_global() => {
                self.prototype(prototype, false).map(drop)
            }
            Declaration::Prototype(prototype) => {
                Err(Fault::new(prototype.name.span, "a function cannot be declared inside another")
                    .remedy("move it to the top level, or look for a missing `}` above"))
            }
            Declaration::Precision(specifier) => {
                match self.specified(specifier)? {
                    Type::FLOAT => self.scope().has_float_precision = true,
                    Type::INT | Type::Sampler(_) => {}
                    other => {
                        return Err(Fault::new(
                            specifier.name.span,
                            format!("`{other}` has no default precision of its own"),
                        )
                        .remedy("set that of `float`, `int` or a sampler"));
                    }
                }
                Ok(())
            }
            Declaration::Invariant(names) => names.iter().try_for_each(|&name| self.invariant(name)),
        }
    }

    fn invariant(&mut self, name: Name<'s>) -> Checked<()> {
        let fault = |flaw: &str| {
            Err(Fault::new(name.span, format!("`{}` cannot be made invariant: {flaw}", name.text)))
        };
        match self.lookup(name.text) {
            _ if !self.is_global() => fault("that is done at the top level"),
            Some(&Symbol::Variable(Slot::Global(index), _)) => match &self.globals[index] {
                Global { is_used: true, .. } => fault("it has already been used"),
                Global { source: Source::Varying, .. } => Ok(()),
                _ if name.text.starts_with("gl_")
                    && !["gl_FrontFacing", "gl_DepthRange"].contains(&name.text) =>
                {
                    Ok(())
                }
                _ => fault("it is no varying"),
            },
            _ => fault("it is no varying"),
        }
    }

    pub(super) fn specified(&mut self, specifier: &'s Specifier<'s>) -> Checked<Type> {
        let Name { text, span } = specifier.name;
        let ty = match (&specifier.definition, Type::from_keyword(text), self.lookup(text)) {
            (Some(structure), ..) => self.structure(structure, span)?,
            (_, Some(ty), _) => ty,
            (_, _, Some(Symbol::Type(ty))) => ty.clone(),
            (_, _, Some(_)) => return Err(Fault::new(span, format!("`{text}` is no type"))),
            _ => {
                let known = self.names(|it| matches!(it, Symbol::Type(_))).chain(Type::KEYWORDS);
                let extension = (text == "samplerExternalOES")
                    .then(|| format!("add `#extension {EXTERNAL_IMAGES} : require`"));
                return Err(Fault::new(span, format!("unknown type `{text}`"))
                    .suggest(text, known)
                    .prefer(extension));
            }
        };
        match specifier.precision {
            Some(precision) if !ty.is_numeric() && !matches!(ty, Type::Sampler(_)) => {
                Err(Fault::new(precision.span, format!("`{ty}` cannot have a precision")))
            }
            _ => Ok(ty),
        }
    }

    /// The type of something that holds a value, which for floats must have a precision.
    pub(super) fn precise(&mut self, specifier: &'s Specifier<'s>) -> Checked<Type> {
        let ty = self.specified(specifier)?;
        if ty.component() == Some(Component::Float)
            && specifier.precision.is_none()
            && !self.scope().has_float_precision
        {
            return Err(Fault::new(specifier.name.span, format!("this `{ty}` has no precision"))
                .remedy("start the fragment shader with `precision highp float;`"));
        }
        Ok(ty)
    }

    fn structure(&mut self, structure: &'s Structure<'s>, span: Span) -> Checked<Type> {
        let (mut fields, mut names) = (Vec::new(), FxHashSet::default());
        for (specifier, declarators) in &structure.members {
            if specifier.definition.is_some() {
                return Err(Fault::new(specifier.name.span, "a structure cannot be defined inside another")
                    .remedy("define it first"));
            }
            let base = self.precise(specifier)?;
            for Declarator { name, length, initialiser } in declarators {
                if let Some(initialiser) = initialiser {
                    return Err(Fault::new(initialiser.span, "a field cannot have an initialiser"));
                }
                check_not_reserved(*name)?;
                if !names.insert(name.text) {
                    return Err(declared_twice(*name));
                }
                fields.push((name.text.into(), self.declared_type(&base, length.as_ref(), name.span)?));
            }
        }
        if fields.is_empty() {
            return Err(Fault::new(span, "a structure needs at least one field"));
        }
        let ty =
            within_limits(Type::structure(structure.name.map_or("struct", |name| name.text), fields), span)?;
        structure.name.map_or(Ok(()), |name| self.bind(name, Symbol::Type(ty.clone())))?;
        Ok(ty)
    }

    /// The type of a variable, a field or a parameter.
    pub(super) fn declared_type(
        &mut self,
        base: &Type,
        length: Option<&'s tree::Expression<'s>>,
        span: Span,
    ) -> Checked<Type> {
        if *base == Type::Void {
            return Err(Fault::new(span, "only a function's result can be `void`"));
        }
        let Some(length) = length else { return Ok(base.clone()) };
        let length = self.expression(length)?;
        match self.integer(&length, "an array's length")? {
            count @ ..1 => {
                Err(Fault::new(length.span, format!("an array's length must be at least 1, but is {count}")))
            }
            count => within_limits(Type::Array(Rc::new(base.clone()), count as usize), length.span),
        }
    }

    pub(super) fn variables(
        &mut self,
        variables: &'s Variables<'s>,
        out: &mut Vec<Statement>,
    ) -> Checked<()> {
        let base = self.precise(&variables.ty)?;
        self.check_qualifiers(variables, &base)?;
        let storage = variables.storage.map(|storage| storage.text);
        for Declarator { name, length, initialiser } in &variables.declarators {
            let ty = self.declared_type(&base, length.as_ref(), name.span)?;
            let value = initialiser.as_ref().map(|it| self.expression(it)).transpose()?;
            let role = format!("the value of `{}`", name.text);
            let fault = |flaw: &str| Fault::new(name.span, format!("`{}` {flaw}", name.text));
            if let Some(value) = &value {
                if let Some(storage) = storage.filter(|&it| it != "const") {
                    let remedy =
                        (storage == "uniform").then(|| format!("set it with `-p {}=VALUE`", name.text));
                    return Err(
                        fault(&format!("cannot have an initialiser, as no {storage} can")).prefer(remedy)
                    );
                }
                expect(value, &ty, &role)?;
                check_whole(&ty, "assigned", value.span)?;
            }
            let symbol = match (storage, value) {
                (Some("const"), Some(value)) => Symbol::Constant(ty, self.evaluate(&value, &role)?),
                (Some("const" | "attribute"), _) if length.is_some() => {
                    return Err(fault("cannot be an array"));
                }
                (Some("const"), None) => return Err(fault("is `const`, and so needs a value")),
                (_, value) if self.is_global() => {
                    let value = value
                        .map(|it| self.evaluate(&it, "the first value of a global variable"))
                        .transpose()?;
                    self.global(*name, ty, storage, Source::Shader(value))
                }
                (_, value) => {
                    let slot = self.new_slot();
                    out.push(Statement::Declare {
                        slot,
                        name: name.text.into(),
                        ty: ty.clone(),
                        value,
                        span: name.span,
                    });
                    Symbol::Variable(Slot::Local(slot), ty)
                }
            };
            self.bind(*name, symbol)?;
        }
        Ok(())
    }

    pub(super) fn new_slot(&mut self) -> usize {
        self.body.slots += 1;
        self.body.slots - 1
    }

    fn global(&mut self, name: Name, ty: Type, storage: Option<&str>, own: Source) -> Symbol {
        let (source, read_only) = match storage {
            Some("uniform") => (Source::Uniform, Some("a uniform")),
            Some("attribute") => (Source::Attribute, Some("an attribute")),
            Some(_) => (Source::Varying, (self.stage == Stage::Fragment).then_some("a varying")),
            None => (own, None),
        };
        let slot = Slot::Global(self.globals.len());
        self.globals.push(Global {
            name: name.text.into(),
            ty: ty.clone(),
            span: name.span,
            source,
            read_only,
            is_used: false,
        });
        Symbol::Variable(slot, ty)
    }

    fn check_qualifiers(&self, variables: &Variables, ty: &Type) -> Checked<()> {
        let storage = variables.storage.map_or("", |storage| storage.text);
        let fault =
            |message: String| Fault::new(variables.storage.unwrap_or(variables.ty.name).span, message);
        if let Some(invariant) = variables.invariant.filter(|_| storage != "varying") {
            return Err(Fault::new(invariant.span, "only a varying can be `invariant`"));
        }
        match storage {
            "uniform" | "varying" | "attribute" if !self.is_global() => {
                Err(fault(format!("`{storage}` variables are declared at the top level")))
            }
            "attribute" if self.stage == Stage::Fragment => {
                Err(fault("a fragment shader has no attributes".into())
                    .remedy("give a vertex shader with `--vertex`, beside the fragment shader"))
            }
            "varying" | "attribute" if ty.component() != Some(Component::Float) => {
                Err(fault(format!("`{storage}` variables hold floats, and cannot be `{ty}`")))
            }
            "" | "const" if ty.contents().has_sampler && !variables.declarators.is_empty() => {
                Err(fault("a sampler must be a uniform or a parameter".into())
                    .remedy("declare it `uniform`, at the top level"))
            }
            _ => Ok(()),
        }
    }
}

fn within_limits(ty: Type, span: Span) -> Checked<Type> {
    if ty.contents().depth > limits::LEVELS {
        return Err(limits::too_deep(span, limits::LEVELS));
    }
    if ty.contents().members > limits::MEMBERS {
        let message = format!(
            "`{ty}` is past the limit of {} scalars, vectors and matrices in one variable",
            limits::MEMBERS
        );
        return Err(Fault::new(span, message));
    }
    Ok(ty)
}
