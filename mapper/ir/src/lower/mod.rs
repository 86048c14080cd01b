//! From the typed program to the image IR: variables become SSA values, and masked stores become `Select`s.

mod open_sizes;
mod operations;
mod tables;

use std::collections::BTreeSet;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use mlang::program::{self, SizeId, Sizes, StatementKind, ValueId, VariableId};
use mlang::{Program, Span, StorageType};
use rustc_hash::FxHashMap;

use crate::build::{Builder, Header};
use crate::{
    Block, Combine, Costs, Elem, KernelCall, Kind, Literal, Module, Op, Origin, Passes, Port, Range, Size,
    SourceLine, Task, Type, Value,
};
pub use open_sizes::{OpenSizes, lower_for_sizes};
pub use operations::literals;
use operations::{storage, way};
use tables::TableCache;

/// How much of a source line an origin keeps. A generated program can be one line of megabytes.
const LINE_CHARACTERS: usize = 160;

struct Lowering<'a> {
    program: &'a Program,
    sizes: &'a dyn Fn(SizeId) -> Size,
    module: Module,
    builder: Builder,
    values: Vec<Option<Value>>,
    variables: Vec<Option<Value>>,
    origins: FxHashMap<(u32, usize, Option<Task>), Origin>,
    tables: TableCache,
    task: Option<Task>,
    /// The pixels that a store changes, unless it is all of them.
    mask: Option<Value>,
    /// The variables that the innermost scalar loop carries.
    carried: Vec<VariableId>,
}

/// The program as it runs on images of these sizes, with nothing optimised.
pub fn lower(program: &Program, sizes: &Sizes) -> Module {
    lower_values(program, sizes).0
}

/// The same for a machine with these costs, which may take some calls whole.
pub fn lower_for(program: &Program, sizes: &Sizes, costs: Costs) -> Module {
    lower_with(program, &|id| Size::known(sizes[id]), costs).0
}

/// Also gives what each of the program's values has become.
pub fn lower_values(program: &Program, sizes: &Sizes) -> (Module, Vec<Option<Value>>) {
    lower_with(program, &|id| Size::known(sizes[id]), Costs::default())
}

fn lower_with(
    program: &Program,
    sizes: &dyn Fn(SizeId) -> Size,
    costs: Costs,
) -> (Module, Vec<Option<Value>>) {
    let mut lowering = Lowering::new(program, sizes, costs);
    lowering.ports();
    lowering.large_constants(&program.body);
    lowering.block(&program.body);
    let results =
        program.outputs.iter().map(|it| it.variable).chain(program.states.iter().map(|it| it.variable));
    let yields = results.map(|variable| lowering.variable(variable)).collect();
    let mut module = lowering.module;
    lowering.builder.finish(&mut module, yields);
    (module, lowering.values)
}

/// The variables that are declared outside `blocks` and stored to inside them.
pub fn stored_in(blocks: &[&program::Block]) -> Vec<VariableId> {
    let (mut stored, mut declared) = (BTreeSet::new(), BTreeSet::new());
    let mut pending = blocks.to_vec();
    while let Some(block) = pending.pop() {
        for statement in block {
            match &statement.kind {
                StatementKind::Store { variable, .. } => stored.extend([*variable]),
                StatementKind::Declare { variable, .. } => declared.extend([*variable]),
                StatementKind::If { then, otherwise, .. } | StatementKind::Where { then, otherwise, .. } => {
                    pending.extend([then, otherwise]);
                }
                StatementKind::While { body, .. } | StatementKind::For { body, .. } => pending.push(body),
                StatementKind::Define { .. }
                | StatementKind::Break
                | StatementKind::Call { .. }
                | StatementKind::Recurrence(_) => {}
            }
        }
    }
    stored.difference(&declared).copied().collect()
}

impl<'a> Lowering<'a> {
    fn new(program: &'a Program, sizes: &'a dyn Fn(SizeId) -> Size, costs: Costs) -> Self {
        let module = Module {
            size: sizes(SizeId::MAIN),
            costs,
            inputs: Vec::new(),
            params: Vec::new(),
            outputs: Vec::new(),
            values: PrimaryMap::new(),
            origins: PrimaryMap::new(),
            tasks: PrimaryMap::new(),
            body: Block::default(),
            is_split: false,
        };
        Lowering {
            program,
            sizes,
            builder: Builder::new(&module, &Passes::none()),
            module,
            values: vec![None; program.values.len()],
            variables: vec![None; program.variables.len()],
            origins: FxHashMap::default(),
            tables: TableCache::default(),
            task: None,
            mask: None,
            carried: Vec::new(),
        }
    }

    fn ports(&mut self) {
        let program = self.program;
        self.module.inputs =
            program.inputs.iter().map(|it| self.port(&it.name, &it.ty, it.size, it.span, vec![])).collect();
        self.module.params = program
            .params
            .iter()
            .map(|it| self.port(&it.name, &it.ty, None, it.span, literals(&it.default)))
            .collect();
        self.module.outputs = program
            .outputs
            .iter()
            .map(|it| self.port(&it.name, &it.ty, program.variable(it.variable).size, it.span, vec![]))
            .collect();
        self.state_ports();
        self.builder = Builder::new(&self.module, &Passes::none());
    }

    /// See [`Module::states`].
    fn state_ports(&mut self) {
        let program = self.program;
        for state in &program.states {
            let port =
                self.port(&state.name, &state.ty, program.variable(state.variable).size, state.span, vec![]);
            self.module.inputs.push(port.clone());
            self.module.outputs.push(port);
        }
        let Some(first) = program.states.first() else { return };
        let Module { inputs, params, outputs, .. } = &self.module;
        let mut name = String::from("first_frame");
        while inputs.iter().chain(params).chain(outputs).any(|port| port.name == name) {
            name.push('_');
        }
        let ty =
            StorageType { storage: mlang::Storage::Bool, shape: Vec::new(), spread: mlang::Spread::Scalar };
        // Predictions go by the default, and most frames are not the first.
        let flag = self.port(&name, &ty, None, first.span, vec![Literal::Bool(false)]);
        self.module.params.push(flag);
    }

    fn port(
        &mut self,
        name: &str,
        ty: &StorageType,
        size: Option<SizeId>,
        span: Span,
        default: Vec<Literal>,
    ) -> Port {
        let origin = self.origin(span, None);
        Port {
            name: name.into(),
            ty: self.sized(&ty.value_type(), size),
            storage: storage(ty.storage),
            default,
            origin,
        }
    }

    fn origin(&mut self, span: Span, task: Option<Task>) -> Origin {
        let line = self.program.sources.line(span);
        *self.origins.entry((span.file, line.number, task)).or_insert_with(|| {
            let text: String = line.text.trim().chars().take(LINE_CHARACTERS).collect();
            let line =
                SourceLine { file: line.file.into(), line: line.number as u32, text: text.into(), task };
            self.module.origins.push(line)
        })
    }

    fn value(&self, id: ValueId) -> Value {
        self.values[id.index()].expect("a value is defined before its uses")
    }

    fn define(&mut self, id: ValueId, value: Value) {
        let name = self.program.value(id).name.as_deref().map(Arc::from);
        self.builder.name(value, name.as_ref());
        self.values[id.index()] = Some(value);
    }

    fn variable(&self, id: VariableId) -> Value {
        self.variables[id.index()].expect("a variable is declared before its uses")
    }

    fn assign(&mut self, id: VariableId, value: Value) {
        let variable = self.program.variable(id);
        let value = self.builder.spread(value, &self.sized(&variable.ty.value_type(), variable.size));
        self.builder.name(value, Some(&variable.name.as_str().into()));
        self.variables[id.index()] = Some(value);
    }

    fn state(&self, variables: &[VariableId]) -> Vec<Value> {
        variables.iter().map(|&id| self.variable(id)).collect()
    }

    fn set_state(&mut self, variables: &[VariableId], values: &[Value]) {
        variables.iter().zip(values).for_each(|(&id, &value)| self.assign(id, value));
    }

    fn block(&mut self, block: &program::Block) {
        let (outer, mut called) = (self.builder.origin, None);
        for statement in block {
            // The conversion of a kernel's result counts as its work, and so does the loop that stores it.
            let converts = matches!(
                statement.kind,
                StatementKind::Define { op: program::Op::Unary(program::UnaryOp::Saturate(_), _), .. }
            );
            self.builder.origin = self.origin(statement.span, called.filter(|_| converts).or(self.task));
            let is_kernel = matches!(statement.kind, StatementKind::Call { is_kernel: true, .. });
            called = is_kernel.then(|| self.module.tasks.next_key());
            self.statement(&statement.kind);
        }
        self.builder.origin = outer;
    }

    fn statement(&mut self, statement: &StatementKind) {
        match statement {
            StatementKind::Define { result, op } => {
                let ty = self.ty(*result);
                let value = self.operation(op, &ty);
                let value = self.builder.spread(value, &ty);
                self.define(*result, value);
            }
            StatementKind::Declare { variable, value } => self.assign(*variable, self.value(*value)),
            StatementKind::Store { variable, indices, value } => {
                let stored = self.store(self.variable(*variable), indices, self.value(*value));
                self.assign(*variable, stored);
            }
            StatementKind::If { condition, then, otherwise } => {
                self.branch(self.value(*condition), then, otherwise)
            }
            StatementKind::Where { condition, then, otherwise } => {
                self.masks(self.value(*condition), then, otherwise)
            }
            StatementKind::While { head, condition, body }
                if self.program.value(*condition).ty.is_image() =>
            {
                self.per_pixel_loop(head, *condition, body);
            }
            StatementKind::While { head, condition, body } => {
                self.scalar_loop(Header::Open, body, |this, _| {
                    this.block(head);
                    let finished = this.builder.not(this.value(*condition));
                    if this.builder.graph.integer(this.value(*condition)) != Some(1) {
                        this.break_if(finished);
                    }
                })
            }
            StatementKind::For { index, start, end, inclusive, body } => {
                let (header, offset) = self.bounds(self.value(*start), self.value(*end), *inclusive);
                self.scalar_loop(header, body, |this, counter| {
                    let counter = counter.expect("the loop is counted");
                    let value =
                        offset.map_or(counter, |offset| this.builder.binary(Elem::Add, counter, offset));
                    this.define(*index, value);
                });
            }
            StatementKind::Break => {
                let always = self.builder.bool(true);
                self.break_if(always);
            }
            StatementKind::Call { intrinsic: Some(intrinsic), .. } if self.module.costs.approximates => {
                let value = self.approximation(intrinsic);
                self.define(intrinsic.result, value);
            }
            StatementKind::Call { name, is_kernel, body, .. } => {
                let outer = (self.mask.take(), self.task);
                if *is_kernel {
                    let call = KernelCall { name: name.as_str().into(), caller: self.task };
                    self.task = Some(self.module.tasks.push(call));
                }
                self.block(body);
                (self.mask, self.task) = outer;
            }
            StatementKind::Recurrence(recurrence) => self.recurrence(recurrence),
        }
    }

    fn recurrence(&mut self, recurrence: &program::Recurrence) {
        let ((axis, backward), mask) = (way(Some(recurrence.direction)), self.mask.take());
        let first = (self.value(recurrence.source), Range::FULL);
        let open = self.builder.open_loop(Header::Recurrence { axis, backward }, vec![first]);
        self.define(recurrence.previous, open.current[0]);
        self.block(&recurrence.body);
        let results = self.builder.close_loop(open, vec![self.value(recurrence.next)]);
        self.define(recurrence.result, results[0]);
        self.mask = mask;
    }

    /// `whole` after `value` is stored to its part at `indices`.
    fn store(&mut self, whole: Value, indices: &[ValueId], value: Value) -> Value {
        let ty = self.builder.ty(whole).clone();
        let stored = match (indices, self.mask) {
            ([index, inner @ ..], _) => {
                let index = self.value(*index);
                let part = self.builder.typed(Op::Index { array: whole, index }, &ty.item());
                let item = self.store(part, inner, value);
                self.builder.op(Op::Insert { array: whole, index, item })
            }
            ([], Some(mask)) if ty.is_image() => self.builder.select(mask, value, whole),
            ([], _) => value,
        };
        self.builder.spread(stored, &ty)
    }

    fn break_if(&mut self, condition: Value) {
        self.builder.break_if(condition, self.state(&self.carried));
    }

    fn branch(&mut self, condition: Value, then: &program::Block, otherwise: &program::Block) {
        let only_breaks =
            |block: &program::Block| block.len() == 1 && matches!(block[0].kind, StatementKind::Break);
        if only_breaks(then) {
            self.break_if(condition);
            return self.block(otherwise);
        }
        if only_breaks(otherwise) {
            let finished = self.builder.not(condition);
            self.break_if(finished);
            return self.block(then);
        }
        let variables = stored_in(&[then, otherwise]);
        let before = self.state(&variables);
        let [then, otherwise] = [(then, true), (otherwise, false)].map(|(block, truth)| {
            self.set_state(&variables, &before);
            let scope = self.builder.open_arm(condition, truth);
            self.block(block);
            self.builder.close_arm(scope, self.state(&variables))
        });
        let results = self.builder.branch(condition, then, otherwise);
        self.set_state(&variables, &results);
    }

    fn masks(&mut self, condition: Value, then: &program::Block, otherwise: &program::Block) {
        let variables = stored_in(&[then, otherwise]);
        let mut elsewhere = self.state(&variables);
        let size = self.builder.size(condition);
        self.masked(condition, size, self.mask, then);
        let inside = self.state(&variables);
        if !otherwise.is_empty() {
            let opposite = self.builder.not(condition);
            self.masked(opposite, size, self.mask, otherwise);
            elsewhere = self.state(&variables);
        }
        self.merge(condition, &variables, &inside, &elsewhere);
    }

    fn masked(&mut self, condition: Value, size: Size, within: Option<Value>, block: &program::Block) {
        let mask = within.map_or(condition, |outer| self.builder.binary(Elem::And, outer, condition));
        let (outer, condition) = (self.mask.replace(mask), self.builder.image(condition, size));
        let scope = self.builder.open_where();
        self.block(block);
        self.builder.close_where(scope, condition);
        self.mask = outer;
    }

    /// Changes no value, since the stores were masked. It records that later code needs each side only on its own
    /// pixels, which lets copy propagation drop the stores' `Select`s and the masks that they combine.
    fn merge(&mut self, condition: Value, variables: &[VariableId], inside: &[Value], elsewhere: &[Value]) {
        for ((&variable, &inside), &elsewhere) in variables.iter().zip(inside).zip(elsewhere) {
            let merged = self.builder.select(condition, inside, elsewhere);
            self.assign(variable, merged);
        }
    }

    fn initial_values(&self, variables: &[VariableId]) -> Vec<(Value, Range)> {
        let declared = |id| Range::of(storage(self.program.variable(id).ty.storage));
        variables.iter().map(|&id| (self.variable(id), declared(id))).collect()
    }

    /// `head` starts each iteration, and is given the index of a counted loop.
    fn scalar_loop(
        &mut self,
        header: Header,
        body: &program::Block,
        head: impl FnOnce(&mut Self, Option<Value>),
    ) {
        let variables = stored_in(&[body]);
        let open = self.builder.open_loop(header, self.initial_values(&variables));
        self.set_state(&variables, &open.current);
        let outer = std::mem::replace(&mut self.carried, variables.clone());
        head(self, open.index());
        self.block(body);
        self.carried = outer;
        let results = self.builder.close_loop(open, self.state(&variables));
        self.set_state(&variables, &results);
    }

    /// The bounds of a `for` loop, and what to add to the counter to get the index.
    fn bounds(&mut self, start: Value, end: Value, inclusive: bool) -> (Header, Option<Value>) {
        let builder = &mut self.builder;
        if !inclusive {
            return (Header::Counted { start, end }, None);
        }
        if builder.ranges[end].max < i64::MAX {
            return (Header::Counted { start, end: builder.with_int(Elem::Add, end, 1) }, None);
        }
        // There is no number after the greatest, so a loop that includes it counts from one lower.
        let at_top = builder.with_int(Elem::Eq, end, i64::MAX);
        let has_room = builder.with_int(Elem::Ne, start, i64::MIN);
        let lowered = builder.binary(Elem::And, at_top, has_room);
        let offset = builder.unary(Elem::BoolToInt, lowered);
        let last = builder.with_int(Elem::Min, end, i64::MAX - 1);
        let (start, end) = (builder.binary(Elem::Sub, start, offset), builder.with_int(Elem::Add, last, 1));
        (Header::Counted { start, end }, Some(offset))
    }

    fn per_pixel_loop(&mut self, head: &program::Block, condition: ValueId, body: &program::Block) {
        let variables = stored_in(&[body]);
        let size = self.ty(condition).size().expect("the condition is an image");
        let entering = self.mask.unwrap_or_else(|| self.builder.bool(true));
        let mut inits = self.initial_values(&variables);
        inits.push((self.builder.image(entering, size), Range::BOOL));
        let open = self.builder.open_loop(Header::PerPixel { active: variables.len() }, inits);
        self.set_state(&variables, &open.current);
        self.block(head);
        let active = self.builder.binary(Elem::And, open.current[variables.len()], self.value(condition));
        let any = self
            .builder
            .typed(Op::Reduce { combine: Combine::Max, source: active }, &Type::scalar(Kind::Bool));
        let finished = self.builder.not(any);
        self.builder.break_if(finished, open.current.clone());
        self.masked(active, size, None, body);
        self.merge(active, &variables, &self.state(&variables), &open.current);
        let next = [self.state(&variables), vec![active]].concat();
        let results = self.builder.close_loop(open, next);
        self.set_state(&variables, &results);
    }
}
