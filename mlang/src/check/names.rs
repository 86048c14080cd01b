//! What the names of values mean.

use super::{Atom, Checker, Frame, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::modules::{MAIN, Modules};
use crate::program::{Axis, Border, Direction, Op, SizeId, VariableId};
use crate::syntax::tree::{Definition, Expression, Item, Name};
use crate::{Kind, Span, Type};

pub const BORDERS: [(&str, Border); 4] = [
    ("nearest", Border::Nearest),
    ("mirror", Border::Mirror),
    ("reflect", Border::Reflect),
    ("wrap", Border::Wrap),
];

pub const DIRECTIONS: [(&str, Direction); 4] = [
    ("east", Direction::East),
    ("west", Direction::West),
    ("south", Direction::South),
    ("north", Direction::North),
];

const GEOMETRY: [&str; 4] = ["X", "Y", "WIDTH", "HEIGHT"];

/// The border rule or the direction of this name.
fn word(name: &str, span: Span) -> Option<Term> {
    let border = BORDERS.iter().find(|rule| rule.0 == name).map(|rule| Term::Border(rule.1, span));
    border.or(DIRECTIONS.iter().find(|way| way.0 == name).map(|way| Term::Direction(way.1, span)))
}

#[derive(Clone)]
pub enum Binding {
    Fixed(Term, Role),
    Variable(Assignable),
}

/// What a name that cannot be stored to stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Argument,
    Let,
    LoopIndex,
    Index,
    Constant,
    Predefined,
    Input,
    Param,
}

impl Role {
    pub fn description(self) -> &'static str {
        match self {
            Role::Argument => "a function's parameter",
            Role::Let => "a `let`",
            Role::LoopIndex => "a loop's index",
            Role::Index => "an index",
            Role::Constant => "a constant",
            Role::Predefined => "predefined",
            Role::Input => "an input",
            Role::Param => "a `param`",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Assignable {
    pub variable: VariableId,
    pub is_typed: bool,
    /// How many masks were open at the declaration.
    pub masks: usize,
}

impl<'a> Checker<'a> {
    pub(super) fn bind(&mut self, name: &'a Name, binding: Binding) {
        if let Binding::Fixed(Term::Operand(Operand { atom: Atom::Value(value), .. }), _) = &binding
            && !name.span.is_in_library()
        {
            self.program.values[value.index()].name.get_or_insert_with(|| name.text.clone());
        }
        self.list_name(name, &binding);
        if let Some(scope) = self.frame.scopes.last_mut() {
            scope.insert(&name.text, binding);
        }
    }

    pub(super) fn resolve(&mut self, name: &str, span: Span) -> Checked<Binding> {
        if let Some(binding) = self.frame.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            return Ok(binding.clone());
        }
        if let Some(definition) = self.globals.constant(name, span)? {
            return Ok(Binding::Fixed(
                Term::Operand(self.global_constant(definition, span)?),
                Role::Constant,
            ));
        }
        match self.predefined(name, span)? {
            Some(term) => Ok(Binding::Fixed(term, Role::Predefined)),
            None => Err(self.unknown_name(name, span)),
        }
    }

    pub(super) fn read_name(&mut self, name: &str, span: Span) -> Checked<Term> {
        match self.resolve(name, span)? {
            Binding::Fixed(term, _) => Ok(term.at(span)),
            Binding::Variable(target) => self.read(target.variable, span).map(Term::Operand),
        }
    }

    pub(super) fn read(&mut self, variable: VariableId, span: Span) -> Checked<Operand> {
        self.define(Op::Read(variable), self.program.variable(variable).ty.value_type(), span)
    }

    fn predefined(&mut self, name: &str, span: Span) -> Checked<Option<Term>> {
        let operand = match name {
            "X" => self.define(Op::X, Type::image(Kind::Int), span)?,
            "Y" => self.define(Op::Y, Type::image(Kind::Int), span)?,
            "WIDTH" => self.side(SizeId::MAIN, Axis::X, span)?,
            "HEIGHT" => self.side(SizeId::MAIN, Axis::Y, span)?,
            _ => return Ok(word(name, span)),
        };
        Ok(Some(Term::Operand(operand)))
    }

    pub(super) fn names_a_value(&mut self, name: &str, span: Span) -> Checked<bool> {
        let is_local = self.frame.scopes.iter().any(|scope| scope.contains_key(name));
        Ok(is_local
            || GEOMETRY.contains(&name)
            || word(name, span).is_some()
            || self.globals.constant(name, span)?.is_some())
    }

    fn unknown_name(&mut self, name: &str, span: Span) -> Fault {
        let fault = Fault::new(span, format!("unknown name `{name}`"));
        let call_it = self
            .function_names()
            .contains(&name)
            .then(|| format!("`{name}` is a function: call it as `{name}(...)`"));
        let pass_it = self.open_functions.first().map(|_| {
            "a function sees only its parameters and `const` items, so pass this as an argument".into()
        });
        let fault = fault.prefer(
            call_it.into_iter().chain(pass_it).reduce(|call, pass: String| format!("{pass}; or {call}")),
        );
        let local = self.frame.scopes.iter().flat_map(|scope| scope.keys().copied());
        let words = BORDERS.map(|rule| rule.0).into_iter().chain(DIRECTIONS.map(|way| way.0));
        let constants = self.globals.constant_names(self.frame.file);
        fault.suggest(name, local.chain(constants).chain(GEOMETRY).chain(words).chain(["true", "false"]))
    }

    /// Evaluates the other files' constants in order, so that a long run of them is not deep.
    pub(super) fn imported_constants(&mut self, modules: &'a Modules) -> Checked<()> {
        let files = modules.order.iter().filter(|&&file| file != MAIN);
        for item in files.flat_map(|&file| &modules.files[file as usize].items) {
            if let Item::Const(definition) = item {
                self.global_constant(definition, definition.name.span)?;
            }
        }
        Ok(())
    }

    /// A constant, seen from anywhere. One that is needed before its place sees no `let`.
    fn global_constant(&mut self, definition: &'a Definition, used_at: Span) -> Checked<Operand> {
        if let Some(Some(known)) = self.globals.evaluated.get(&definition.name.span) {
            return Ok(known.clone());
        }
        let outer = (std::mem::take(&mut self.open_functions), self.step_size.take());
        let constant = self.in_frame(Frame::new(definition.name.span.file), |checker| {
            checker.nested(used_at, |checker| checker.constant(definition, used_at))
        });
        (self.open_functions, self.step_size) = outer;
        constant.map_err(|fault| Fault {
            span: if fault.span.is_in_library() { used_at } else { fault.span },
            ..fault
        })
    }

    /// Evaluates a `const` item in the current frame, unless that is already done.
    pub(super) fn constant(&mut self, definition: &'a Definition, used_at: Span) -> Checked<Operand> {
        let name = &definition.name;
        match self.globals.evaluated.get(&name.span) {
            Some(Some(known)) => return Ok(known.clone()),
            Some(None) => {
                return Err(Fault::new(used_at, format!("the constant `{}` depends on itself", name.text)));
            }
            None => self.globals.evaluated.insert(name.span, None),
        };
        let (_, term) = self.capture(|checker| checker.defined_value(definition))?;
        let mut constant = term.operand()?;
        constant.data(&format!("`{}`", name.text))?;
        if let Some(given) = self.globals.replacements.get(&name.span).copied() {
            constant = self.replacement(definition, &constant, given)?;
        }
        self.globals.evaluated.insert(name.span, Some(constant.clone()));
        Ok(constant)
    }

    /// What `-D` gives in place of `old`. An f32 stays one, or `-D SIGMA=2` would turn its divisions into integer ones.
    fn replacement(
        &mut self,
        definition: &'a Definition,
        old: &Operand,
        given: &'a Expression,
    ) -> Checked<Operand> {
        let (_, new) = self.in_frame(Frame::new(given.span.file), |checker| {
            checker.capture(|checker| checker.operand(given))
        })?;
        new.data(&format!("`{}`", definition.name.text))?;
        let Some(syntax) = &definition.ty else { return self.widen(new, old.ty.kind) };
        let ty = self.storage_type(syntax)?;
        Ok(Operand::constant(self.fitted(new, &ty, &definition.name.text)?, old.span))
    }
}
