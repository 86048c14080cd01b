//! The names that are visible at a point of the expansion.

use rustc_hash::FxHashMap;

use super::source::check_name;
use super::value::Value;
use super::{Checked, Components, Register};
use crate::suggestion;

/// Names one file, macro call or iteration of a repeat, for as long as its labels matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelScope(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScopeKind {
    /// The file, or one call of a macro.
    Unit,
    Iteration,
}

struct Binding {
    value: Value,
    changeable: bool,
}

struct Scope {
    kind: ScopeKind,
    labels: LabelScope,
    bindings: FxHashMap<String, Binding>,
}

pub struct Scopes {
    open: Vec<Scope>,
    /// The scope around each one that was ever opened.
    parents: Vec<Option<LabelScope>>,
    /// What the header and the position define. Any other name hides these.
    predefined: FxHashMap<&'static str, i64>,
    port_addresses: FxHashMap<String, u32>,
    pub register_files: &'static [char],
    /// Whether a register's name may end in letters that choose among its components.
    pub has_components: bool,
}

impl Scopes {
    pub fn new() -> Scopes {
        let (predefined, port_addresses) = Default::default();
        let mut scopes = Scopes {
            open: vec![],
            parents: vec![],
            predefined,
            port_addresses,
            register_files: &[],
            has_components: false,
        };
        scopes.enter(ScopeKind::Unit);
        scopes
    }

    pub fn enter(&mut self, kind: ScopeKind) {
        let labels = LabelScope(self.parents.len());
        self.parents.push(self.open.last().map(|scope| scope.labels));
        self.open.push(Scope { kind, labels, bindings: FxHashMap::default() });
    }

    pub fn leave(&mut self) {
        self.open.pop();
    }

    pub fn predefine(&mut self, name: &'static str, value: i64) {
        self.predefined.insert(name, value);
    }

    /// Returns false if the name is taken.
    pub fn add_port(&mut self, name: &str, address: u32) -> bool {
        self.port_addresses.insert(name.into(), address).is_none()
    }

    pub fn port_address(&self, name: &str) -> Checked<Value> {
        let address = self.port_addresses.get(name).ok_or_else(|| {
            let advice = suggestion(name, self.port_addresses.keys().map(String::as_str));
            format!("no input, parameter or output is called `{name}`{advice}")
        })?;
        Ok(Value::Integer((*address).into()))
    }

    pub fn value_of(&self, name: &str) -> Value {
        if let Some(register) = self.register(name) {
            return Value::Register(register);
        }
        if let Some(binding) = self.open.iter().rev().find_map(|scope| scope.bindings.get(name)) {
            return binding.value.clone();
        }
        match (self.predefined.get(name), name) {
            (Some(&number), _) => Value::Integer(number),
            _ if let Some(components) = self.components(name) => Value::Components(components),
            (_, "true" | "false") => Value::Integer((name == "true").into()),
            (_, "inf") => Value::Float(f32::INFINITY),
            (_, "nan") => Value::Float(f32::from_bits(0x7FC0_0000)),
            _ => Value::Word(name.into(), self.label_scope(false)),
        }
    }

    /// `computed` tells that the name was written with `{…}`, so that it outlives the repeats around it.
    pub fn define_constant(&mut self, name: &str, computed: bool, value: Value) -> Checked<()> {
        self.define(name, computed, Binding { value, changeable: false })
    }

    pub fn assign(&mut self, name: &str, computed: bool, value: Value) -> Checked<()> {
        match self.open.iter_mut().rev().find_map(|scope| scope.bindings.get_mut(name)) {
            Some(binding) if binding.changeable => binding.value = value,
            _ => self.define(name, computed, Binding { value, changeable: true })?,
        }
        Ok(())
    }

    /// The scope that a label defined here belongs to.
    pub fn label_scope(&self, computed: bool) -> LabelScope {
        self.open[self.owner(computed)].labels
    }

    /// A scope and those around it, innermost first.
    pub fn outwards_from(&self, scope: LabelScope) -> impl Iterator<Item = LabelScope> {
        std::iter::successors(Some(scope), |scope| self.parents[scope.0])
    }

    fn define(&mut self, name: &str, computed: bool, binding: Binding) -> Checked<()> {
        if self.register(check_name(name)?).is_some() {
            return Err(format!("`{name}` is a register, and cannot be given another meaning"));
        }
        let owner = self.owner(computed);
        match self.open[owner].bindings.insert(name.into(), binding) {
            None => Ok(()),
            Some(_) => Err(format!("`{name}` is already defined; only a `.var` or an `.alias` can change")),
        }
    }

    fn owner(&self, computed: bool) -> usize {
        self.open.iter().rposition(|scope| !computed || scope.kind == ScopeKind::Unit).unwrap_or(0)
    }

    fn components(&self, name: &str) -> Option<Components> {
        let (register, text) = name.split_once('.').filter(|_| self.has_components)?;
        let mut components = Components::of(self.value_of(register).register().ok()?);
        for (place, letter) in text.chars().enumerate() {
            let component = Components::LETTERS.iter().position(|&known| known == letter)?;
            *components.letters.get_mut(place)? = Some(component as u8);
        }
        (!text.is_empty()).then_some(components)
    }

    fn register(&self, name: &str) -> Option<Register> {
        let index = name.strip_prefix(self.register_files)?.parse().ok()?;
        Some(Register { file: name.chars().next()?, index })
    }
}
