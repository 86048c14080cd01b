//! The checker. It resolves names and types, and refuses all that the specification does, in code that runs or not.

mod calls;
mod declarations;
mod expressions;
mod functions;
mod operators;
mod predefined;
mod statements;

use mlang::{Checked, Fault, Span};
use rustc_hash::FxHashMap;

use crate::checked::{Expression, Function, Global, Shader, Slot};
use crate::graph::Graph;
use crate::preprocess::Text;
use crate::syntax::tree::{Item, Name};
use crate::types::{Stage, Type};
use crate::value::Value;

pub fn shader<'s>(items: &'s [Item<'s>], stage: Stage, text: &Text, graph: &mut Graph) -> Checked<Shader> {
    let mut checker = Checker {
        graph,
        stage,
        extensions: text.extensions.clone(),
        symbols: FxHashMap::default(),
        scopes: vec![Scope { names: Vec::new(), has_float_precision: stage == Stage::Vertex }],
        globals: Vec::new(),
        functions: Vec::new(),
        signatures: FxHashMap::default(),
        callees: Vec::new(),
        body: Body::default(),
        colour_name: None,
    };
    checker.predefine();
    for item in items {
        match item {
            Item::Declaration(declaration) => checker.declaration(declaration, &mut Vec::new())?,
            Item::Function(prototype, body) => checker.function(prototype, body)?,
        }
    }
    let end = text.tokens.last().map_or(Span::default(), |end| end.span);
    let main = checker.entry_point(end)?;
    Ok(Shader { globals: checker.globals, functions: checker.functions, main })
}

#[derive(Clone)]
enum Symbol {
    Variable(Slot, Type),
    Constant(Type, Value),
    Type(Type),
    /// Each overload is found by its signature.
    Function,
}

struct Scope<'s> {
    names: Vec<&'s str>,
    /// A fragment shader starts without a default precision for floats.
    has_float_precision: bool,
}

/// What is known of the function that is being checked.
#[derive(Default)]
struct Body {
    function: usize,
    slots: usize,
    open_loops: usize,
    has_effects: bool,
    has_return: bool,
}

struct Checker<'s, 'g, 'b> {
    graph: &'g mut Graph<'b>,
    stage: Stage,
    extensions: Vec<&'static str>,
    /// The visible meanings of each name with their scopes' depths, innermost last.
    symbols: FxHashMap<&'s str, Vec<(usize, Symbol)>>,
    scopes: Vec<Scope<'s>>,
    globals: Vec<Global>,
    functions: Vec<Function>,
    signatures: FxHashMap<(&'s str, Vec<Type>), usize>,
    /// For each function, its calls.
    callees: Vec<Vec<(usize, Span)>>,
    body: Body,
    /// `gl_FragColor` or `gl_FragData`, once either is used.
    colour_name: Option<&'s str>,
}

impl<'s> Checker<'s, '_, '_> {
    fn scope(&mut self) -> &mut Scope<'s> {
        self.scopes.last_mut().expect("the global scope is never closed")
    }

    fn is_global(&self) -> bool {
        self.scopes.len() == 1
    }

    fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let has_float_precision = self.scope().has_float_precision;
        self.scopes.push(Scope { names: Vec::new(), has_float_precision });
        let result = inner(self)?;
        for name in self.scopes.pop().into_iter().flat_map(|scope| scope.names) {
            self.symbols.get_mut(name).and_then(Vec::pop);
        }
        Ok(result)
    }

    fn lookup(&self, name: &str) -> Option<&Symbol> {
        self.symbols.get(name)?.last().map(|(_, symbol)| symbol)
    }

    fn names(&self, is_wanted: impl Fn(&Symbol) -> bool) -> impl Iterator<Item = &'s str> {
        self.symbols.keys().copied().filter(move |name| self.lookup(name).is_some_and(&is_wanted))
    }

    fn enter(&mut self, name: &'s str, symbol: Symbol) {
        self.symbols.entry(name).or_default().push((self.scopes.len(), symbol));
        self.scope().names.push(name);
    }

    /// Enters a name that the shader has chosen.
    fn bind(&mut self, name: Name<'s>, symbol: Symbol) -> Checked<()> {
        check_not_reserved(name)?;
        let innermost = self.symbols.get(name.text).and_then(|meanings| meanings.last());
        match (innermost.filter(|(depth, _)| *depth == self.scopes.len()), &symbol) {
            (Some((_, Symbol::Function)), Symbol::Function) => {}
            (Some(_), _) => return Err(declared_twice(name)),
            (None, _) => self.enter(name.text, symbol),
        }
        Ok(())
    }

    /// The value of a constant expression.
    fn evaluate(&mut self, expression: &Expression, role: &str) -> Checked<Value> {
        if !expression.is_constant {
            return Err(Fault::new(expression.span, format!("{role} must be a constant expression"))
                .remedy("use only literals, `const` variables, constructors and built-in functions other than texture reads"));
        }
        crate::lower::constant(self.graph, expression)
    }

    fn integer(&mut self, expression: &Expression, role: &str) -> Checked<i64> {
        expect(expression, &Type::INT, role)?;
        let value = self.evaluate(expression, role)?;
        Ok(self.graph.number(value.tensor()).map_or(0, |number| number as i64))
    }
}

fn check_not_reserved(name: Name) -> Checked<()> {
    if name.text.starts_with("gl_") || name.text.contains("__") {
        return Err(Fault::new(name.span, format!("the name `{}` is reserved", name.text))
            .remedy("a name cannot start with `gl_` or hold `__`"));
    }
    Ok(())
}

fn declared_twice(name: Name) -> Fault {
    Fault::new(name.span, format!("`{}` is declared twice", name.text)).remedy("rename one of the two")
}

fn expect(found: &Expression, wanted: &Type, role: &str) -> Checked<()> {
    if found.ty == *wanted {
        return Ok(());
    }
    let fault = Fault::new(found.span, format!("{role} must be `{wanted}`, but this is `{}`", found.ty));
    Err(fault.prefer(match (&found.ty, wanted) {
        (&Type::INT, &Type::FLOAT) => Some(NO_CONVERSIONS.into()),
        (Type::Vector(_, 2..), &Type::BOOL) => Some("reduce a `bvec` with `any` or `all`".into()),
        (Type::Vector(..), &Type::BOOL) => Some("compare it with zero".into()),
        (&Type::Vector(a, long), &Type::Vector(b, short)) if a == b && long > short => {
            Some(format!("pick its components, as in `.{}`", &"xyzw"[..short]))
        }
        (Type::Vector(..) | Type::Matrix(_), Type::Vector(..) | Type::Matrix(_)) => {
            Some(format!("convert it with `{wanted}(...)`"))
        }
        _ => None,
    }))
}

const NO_CONVERSIONS: &str =
    "GLSL ES converts nothing by itself: write `2.0` for `2`, and `float(i)` for `i`";
