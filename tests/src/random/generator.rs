//! The generator's types and names, and the top level of a program.

use mmap_compiler::Size;

use super::canvases::Canvas;
use super::dice::Dice;
use super::mutants::mutant;
use super::script::{Script, Statement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    F32,
}

/// The type of a generated value. Matrices appear only as literals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub length: Option<usize>,
    pub is_image: bool,
}

impl Type {
    pub const fn scalar(kind: Kind) -> Self {
        Self { kind, length: None, is_image: false }
    }

    pub const fn image(kind: Kind) -> Self {
        Self { kind, length: None, is_image: true }
    }

    pub fn of(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub fn element(self) -> Self {
        Self { length: None, ..self }
    }

    pub const fn array(self, length: usize) -> Self {
        Self { length: Some(length), ..self }
    }

    pub fn with_spread(self, is_image: bool) -> Self {
        Self { is_image, ..self }
    }

    /// As a declaration writes it.
    pub fn written(self, storage: &str) -> String {
        let array = self.length.map_or(storage.into(), |length| format!("[{storage}; {length}]"));
        if self.is_image { format!("image<{array}>") } else { array }
    }
}

pub struct Named {
    pub name: String,
    pub ty: Type,
    /// For a variable that may be stored to, how many masks were open at its declaration.
    pub assignable: Option<usize>,
    pub is_used: bool,
    pub canvas: usize,
}

pub struct Function {
    pub name: String,
    pub parameters: Vec<Type>,
    pub result: Type,
}

pub struct Generator {
    pub dice: Dice,
    /// The names in scope, oldest first.
    pub names: Vec<Named>,
    pub functions: Vec<Function>,
    /// How many masks are open.
    pub masks: usize,
    pub may_break: bool,
    pub in_function: bool,
    /// In the step of a scan, which sees only one pixel.
    pub in_step: bool,
    pub canvases: Vec<Canvas>,
    /// The one on which images are being made.
    pub canvas: usize,
    /// The functions that expressions have needed.
    pub helpers: Vec<Statement>,
    /// Programs with no f32 are a class worth having, as they stay narrow and exact.
    pub uses_f32: bool,
    serial: usize,
}

/// With a canvas's number, the output that takes in what a block computes and nothing else uses.
pub const TRACE: &str = "trace";

/// The program for `seed`. `size` decides which samples suit a mutant, and how many bins are affordable.
pub fn generate(seed: u64, size: Size) -> Script {
    let mut dice = Dice::new(seed, "program");
    let (uses_f32, is_filter_chain) = (dice.percent(40), dice.percent(30));
    let mut generator = Generator::new(dice, uses_f32);
    match Dice::new(seed, "form").below(100) {
        ..10 => generator.time_loops(),
        10..18 => generator.kernels(),
        18..33 => mutant(seed, size),
        33..43 => generator.resampling_chain(),
        43..47 => generator.automaton(),
        47..49 => generator.loops_over_neighbours(),
        49..56 => generator.wide_windows(),
        56..59 => generator.look_ups(size),
        94.. => generator.channels(),
        _ if is_filter_chain => generator.filter_chain(),
        _ => generator.program(),
    }
}

/// `count` items, separated by commas.
pub fn list(count: usize, item: impl FnMut(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(", ")
}

impl Named {
    pub fn is_seen_from(&self, canvas: usize) -> bool {
        !self.ty.is_image || self.canvas == canvas
    }
}

impl Generator {
    fn new(dice: Dice, uses_f32: bool) -> Self {
        Self {
            dice,
            names: Vec::new(),
            functions: Vec::new(),
            masks: 0,
            may_break: false,
            in_function: false,
            in_step: false,
            canvases: vec![Canvas::UNRELATED],
            canvas: 0,
            helpers: Vec::new(),
            uses_f32,
            serial: 0,
        }
    }

    /// A generator for the body of a step, which shares no names with this one.
    pub fn for_step(&mut self) -> Self {
        Self {
            in_function: true,
            in_step: true,
            ..Self::new(Dice::new(self.dice.bits() as u64, "step"), self.uses_f32)
        }
    }

    pub fn program(&mut self) -> Script {
        let other_sizes = self.dice.pick(&[0, 0, 0, 1, 1, 2, 3]);
        let mut script: Vec<Statement> =
            (0..self.dice.pick(&[0, 0, 1, 2])).map(|_| self.function(other_sizes > 0)).collect();
        script.push(self.input("in", Type::image(Kind::Int)));
        for _ in 0..self.dice.below(3) {
            let ty = self.any_type();
            let is_read_from_file = ty.is_image || ty.length.is_some() && self.dice.percent(50);
            script.push(if is_read_from_file { self.input("in", ty) } else { self.param(ty) });
        }
        if self.dice.percent(40) {
            script.push(self.param(Type::scalar(Kind::Int)));
        }
        let (depth, most) = (self.dice.pick(&[2, 2, 3]), if self.dice.percent(3) { 20 } else { 6 });
        script.extend((0..other_sizes).flat_map(|_| self.canvas_with_image()));
        let first_state = self.names.len();
        script.extend((0..self.dice.pick(&[0, 0, 0, 0, 0, 0, 1, 2])).map(|_| self.state()));
        let states = first_state..self.names.len();
        // Each size and each state brings a statement of its own.
        let count = (self.dice.between(1..=most) - other_sizes - states.len() as i64).max(1);
        let mut body = Script((0..count).map(|_| self.statement(depth)).collect());
        body.0.extend(states.map(|state| self.on(self.names[state].canvas, |this| this.store_to(state))));
        let (text, traces) =
            (body.to_string(), (0..self.canvases.len()).map(|canvas| format!("{TRACE}{canvas}")));
        script.extend(
            traces
                .filter(|trace| text.contains(trace))
                .map(|trace| Statement::Fixed(format!("output {trace}: image<i32>;"))),
        );
        script.append(&mut body.0);
        for named in std::mem::take(&mut self.names) {
            if !named.is_used || named.assignable.is_some() {
                script.push(self.output(named));
            }
        }
        script.append(&mut self.helpers);
        Script(script)
    }

    fn state(&mut self) -> Statement {
        let (ty, canvas) = (self.any_type(), self.any_canvas());
        self.on(canvas, |this| {
            let (value, written) = (this.expression(ty, 1), ty.written(this.storage(ty.kind)));
            Statement::Valued { start: format!("state {}: {written} =", this.declare("s", ty, true)), value }
        })
    }

    pub fn fresh(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    /// Brings a new name into scope.
    pub fn declare(&mut self, prefix: &str, ty: Type, is_assignable: bool) -> String {
        let (name, assignable) = (self.fresh(prefix), is_assignable.then_some(self.masks));
        self.names.push(Named { name: name.clone(), ty, assignable, is_used: false, canvas: self.canvas });
        name
    }

    /// Uses a name whose type `suits`. One that nothing has used yet comes first, so that the outputs
    /// depend on most of the program.
    pub fn use_name(&mut self, suits: impl Fn(Type) -> bool) -> Option<(String, Type)> {
        let is_suitable = |named: &Named| named.is_seen_from(self.canvas) && suits(named.ty);
        let suitable: Vec<usize> =
            (0..self.names.len()).filter(|&index| is_suitable(&self.names[index])).collect();
        let unused = suitable.iter().copied().rfind(|&index| !self.names[index].is_used);
        let index = unused.or_else(|| (!suitable.is_empty()).then(|| self.dice.pick(&suitable)))?;
        let named = &mut self.names[index];
        named.is_used = true;
        Some((named.name.clone(), named.ty))
    }

    pub fn any_kind(&mut self) -> Kind {
        if self.dice.percent(20) { Kind::Bool } else { self.number_kind() }
    }

    pub fn number_kind(&mut self) -> Kind {
        if self.uses_f32 && self.dice.percent(45) { Kind::F32 } else { Kind::Int }
    }

    pub fn any_type(&mut self) -> Type {
        let kind = self.any_kind();
        match self.dice.below(20) {
            0..=12 => Type::image(kind),
            13..=14 => Type::image(kind).array(self.dice.pick(&[2, 3, 3, 4])),
            15..=17 => Type::scalar(kind),
            _ => Type::scalar(kind).array(self.dice.pick(&[1, 2, 3, 4, 7, 9, 16, 33, 100, 256, 700])),
        }
    }

    pub fn storage(&mut self, kind: Kind) -> &'static str {
        match kind {
            Kind::Bool => "bool",
            Kind::Int => self
                .dice
                .pick(&["u8", "u8", "u8", "u8", "i8", "u16", "i16", "i16", "u32", "i32", "i32", "i64"]),
            Kind::F32 => "f32",
        }
    }

    pub fn input(&mut self, prefix: &str, ty: Type) -> Statement {
        let storage = self.storage(ty.kind);
        Statement::Fixed(format!("input {}: {};", self.declare(prefix, ty, false), ty.written(storage)))
    }

    /// Mapped code may assume nothing from a default, so random defaults test run-time values.
    fn param(&mut self, ty: Type) -> Statement {
        let (storage, default) = (self.storage(ty.kind), self.constant(ty));
        Statement::Fixed(format!(
            "param {}: {} = {storage}({default});",
            self.declare("p", ty, false),
            ty.written(storage)
        ))
    }

    fn output(&mut self, named: Named) -> Statement {
        let is_exact = named.ty.kind == Kind::Int && self.dice.percent(50);
        let storage = if is_exact { "i64" } else { self.storage(named.ty.kind) };
        let name = self.fresh("out");
        Statement::Valued {
            start: format!("output {name}: {}; {name} =", named.ty.written(storage)),
            value: named.name,
        }
    }

    /// Functions come first in a program, while no other name is in scope.
    fn function(&mut self, takes_any_size: bool) -> Statement {
        let mut parameters = vec![Type::image(self.number_kind())];
        parameters.extend(self.dice.percent(50).then(|| self.any_type()));
        let written = list(parameters.len(), |position| {
            let (ty, storage) = (parameters[position], self.storage(parameters[position].kind));
            let name = self.declare("a", ty, false);
            if self.dice.percent(30) {
                format!("{name}: {}", ty.with_spread(false).written(storage))
            } else {
                name
            }
        });
        self.in_function = true;
        let mut body = Vec::from_iter(takes_any_size.then(|| Self::own_geometry(&self.names[0].name)));
        body.extend((0..self.dice.below(4)).map(|_| self.statement(2)));
        let result = self.names.last().map_or(parameters[0], |last| last.ty);
        body.push(Statement::Valued { start: "return".into(), value: self.expression(result, 2) });
        self.in_function = false;
        self.names.clear();
        let name = self.fresh("task");
        let open = format!("{} {name}({written}) {{", self.dice.pick(&["fn", "kernel"]));
        self.functions.push(Function { name, parameters, result });
        Statement::Block { arms: vec![(open, Script(body))], close: "}".into() }
    }
}
