//! Writes a program's steps as one function: its scalars, its tables, its control, and the calls of its passes.

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use ir::{Combine, Range, Size, Storage, Value};
use plan::{Buffer, Domain, Expr, Loop, Nest, Routine, ScalarStep, Sink, Step};
use rustc_hash::FxHashSet;

use crate::arithmetic::{Operand, c_type, expression, storage_for};
use crate::names::local;
use crate::pass::{self, PATIENCE, accumulate};
use crate::prepare::{copied, is_whole_routine};
use crate::symbols::{Symbols, side, sides};
use crate::text::{Code, comment, identifiers, initialiser};

pub struct Steps<'a> {
    symbols: &'a Symbols<'a>,
    /// What the function returns when it is told to stop. Without one, it never asks.
    stopped: Option<&'a str>,
    pub code: Code,
    passes: String,
    /// The name and the definition of each constant table.
    constants: Vec<(String, String)>,
    /// The declarations of the other tables.
    pub tables: Vec<String>,
    /// The scalars that passes read.
    pub shared: BTreeSet<Value>,
    /// The scratch memory that a band of each pass needs.
    pub band_bytes: Vec<String>,
    /// The sizes of the images whose regions are found.
    pub region_sizes: BTreeSet<Size>,
    count: usize,
}

impl<'a> Steps<'a> {
    /// Adds to `code`, in which the sides have been declared.
    pub fn write(symbols: &'a Symbols<'a>, mut code: Code, stopped: Option<&'a str>) -> Self {
        let (program, mut tables) = (symbols.program, Vec::new());
        let (mut written, mut has_loop) = (BTreeSet::new(), false);
        for step in &program.body {
            step.walk(&mut |step| {
                written.extend(step.accesses().1);
                has_loop |= matches!(step, Step::Loop(_));
            });
        }
        for buffer in written.into_iter().filter(|&it| program.buffers[it].is_temporary()) {
            let (ty, name) = (c_type(symbols.storage(buffer)), symbols.variable(buffer));
            match program.buffers[buffer].domain {
                Domain::Scalar => code.variable(ty, &name, " = 0"),
                Domain::Table(length) if !symbols.constant_tables.contains(buffer) => {
                    match name.strip_prefix("f->") {
                        Some(member) => tables.push(format!("{ty} {member}[{length}];")),
                        None => code.variable(ty, &name, format!("[{length}]")),
                    }
                }
                _ => {}
            }
        }
        if has_loop && stopped.is_some() {
            code.line("uint32_t iterations = 0;");
        }
        let (passes, constants, shared, band_bytes, region_sizes) = Default::default();
        let mut steps = Self {
            symbols,
            stopped,
            code,
            passes,
            constants,
            tables,
            shared,
            band_bytes,
            region_sizes,
            count: 0,
        };
        steps.block(&program.body);
        steps
    }

    /// Ends the function, and puts the passes and the constant tables that it needs before it.
    pub fn finish(self, purpose: &str, head: &str, parameters: &[&str]) -> String {
        let functions =
            format!("{}{}\n{}", self.passes, comment(purpose), self.code.function(head, parameters));
        let read = FxHashSet::from_iter(identifiers(&functions));
        let constants = self.constants.into_iter().filter(|(name, _)| read.contains(name.as_str()));
        String::from_iter(constants.map(|(_, definition)| definition)) + &functions
    }

    fn block(&mut self, steps: &[Step]) {
        let (symbols, module) = (self.symbols, &self.symbols.program.module);
        for (place, step) in steps.iter().enumerate() {
            match step {
                Step::Nest(nest)
                    if let (Some(Step::Release(_)), Some(pair)) = (steps.get(place + 1), copied(nest)) =>
                {
                    let [from, to] = pair.map(|it| symbols.image(it));
                    self.code.line(format!("swap_images(&f->{from}, &f->{to});"));
                }
                Step::Release(_) => {}
                Step::Scalar(step, origin) => {
                    self.code.quote(module, *origin);
                    self.scalar(step);
                }
                Step::Nest(nest) => {
                    self.code.quote(module, nest.stages.last().map_or(nest.origin, |stage| stage.origin));
                    self.nest(nest);
                }
                Step::If { condition, then, otherwise, origin } => {
                    self.code.quote(module, *origin);
                    self.code.open(format!("if ({})", symbols.scalar(*condition).text));
                    self.block(then);
                    (!otherwise.is_empty()).then(|| self.code.otherwise());
                    self.block(otherwise);
                    self.code.close();
                }
                Step::Loop(looped) => self.repeat(looped),
                Step::Break(condition, _) => {
                    self.code.line(format!("if ({}) break;", symbols.scalar(*condition).text))
                }
                Step::Layer(_) | Step::Halo(..) => {
                    unreachable!("the target has no such step")
                }
            }
        }
    }

    fn repeat(&mut self, Loop { counter, body, origin, .. }: &Loop) {
        self.code.quote(&self.symbols.program.module, *origin);
        if let Some(counter) = counter {
            let [index, start, end] =
                [counter.index, counter.start, counter.end].map(|it| self.symbols.scalar(it).text);
            self.code.open(format!(
                "for (int64_t {index}_count = {start}; {index}_count < {end}; {index}_count++)"
            ));
            self.define(counter.index, |storage| format!("({}){index}_count", c_type(storage)));
        } else {
            self.code.open("for (;;)");
        }
        if let Some(stopped) = self.stopped {
            self.code.line(format!(
                "if (++iterations % {PATIENCE} == 0 && must_stop(&f->crew)) return {stopped};"
            ));
        }
        self.block(body);
        self.code.close();
    }

    fn define(&mut self, dest: Value, value: impl FnOnce(Storage) -> String) {
        let own = self.symbols.scalar(dest);
        self.code.constant(c_type(own.storage), &own.text, value(own.storage));
    }

    fn scalar(&mut self, step: &ScalarStep) {
        let symbols = self.symbols;
        let stored = |buffer: Buffer, value: Value| symbols.scalar(value).to(symbols.storage(buffer));
        match *step {
            ScalarStep::Elem { dest, elem, ref operands } => {
                let operands = Vec::from_iter(operands.iter().map(|&it| symbols.scalar(it)));
                self.define(dest, |storage| {
                    expression(elem, &operands, storage, symbols.program.ranges[dest])
                });
            }
            ScalarStep::Side { dest, side: open } => {
                self.define(dest, |storage| format!("({}){}", c_type(storage), side(open)))
            }
            ScalarStep::Get { dest, buffer } => {
                self.define(dest, |storage| symbols.element(buffer, symbols.variable(buffer)).to(storage))
            }
            ScalarStep::Set { buffer, value } => {
                self.code.line(format!("{} = {};", symbols.variable(buffer), stored(buffer, value)))
            }
            ScalarStep::Extract { dest, buffer, index } => {
                let index = symbols.scalar(index).clamped(0, symbols.length(buffer) - 1);
                self.define(dest, |it| {
                    symbols.element(buffer, format!("{}[{index}]", symbols.variable(buffer))).to(it)
                });
            }
            ScalarStep::Insert { buffer, index, item } => {
                let index = symbols.scalar(index);
                let inside = index.clamped(0, symbols.length(buffer) - 1);
                let guard = if inside == index.text {
                    String::new()
                } else {
                    format!("if ((int64_t){} == {inside}) ", index.text)
                };
                self.code.line(format!(
                    "{guard}{}[{inside}] = {};",
                    symbols.variable(buffer),
                    stored(buffer, item)
                ));
            }
            ScalarStep::List { buffer, ref items } => {
                for (place, &item) in items.iter().enumerate() {
                    self.code.line(format!(
                        "{}[{place}] = {};",
                        symbols.variable(buffer),
                        stored(buffer, item)
                    ));
                }
            }
            ScalarStep::Data { buffer, ref elements } => {
                let (ty, table) = (c_type(symbols.storage(buffer)), symbols.variable(buffer));
                let name = format!("{}{}", symbols.table_prefixes[1], buffer.index());
                let items = initialiser(elements.iter().map(|&it| Operand::literal(it).text));
                let definition = format!("static const {ty} {name}[{}] = {items};\n\n", elements.len());
                self.constants.push((name.clone(), definition));
                (table != name).then(|| self.code.line(format!("memcpy({table}, {name}, sizeof {name});")));
            }
        }
    }

    fn nest(&mut self, nest: &Nest) {
        match nest.domain {
            Domain::Image(size) if is_whole_routine(nest) => self.whole_routine(nest, size),
            Domain::Image(size) => {
                let (name, stopped) = (format!("pass{}", self.count), self.stopped.unwrap_or_default());
                let written = pass::write(self.symbols, nest, size, name, &mut self.code, stopped);
                self.passes += &written.functions;
                self.band_bytes.extend(written.bytes);
                self.shared.extend(written.scalars);
                self.count += 1;
            }
            Domain::Table(length) => self.table_nest(nest, length),
            Domain::Scalar => unreachable!("no nest has this domain"),
        }
    }

    /// The pixel of an image that has the place `n` in reading order.
    fn pixel(&self, image: Buffer) -> String {
        let (ty, [width, _]) = (c_type(self.symbols.storage(image)), sides(self.symbols.size(image)));
        format!("ROW({ty}, f->{}, n / {width})[n % {width}]", self.symbols.image(image))
    }

    fn whole_routine(&mut self, nest: &Nest, size: Size) {
        let (symbols, [width, height]) = (self.symbols, sides(size));
        let Sink::Call { routine, ref operands, buffer: Some(buffer), result } = nest.sinks[0] else {
            unreachable!("it fills a buffer")
        };
        let (mask, storage) = (loaded(nest, operands[operands.len() - 1]), symbols.storage(buffer));
        let (Routine::Grow { diagonal } | Routine::Label { diagonal }) = routine else {
            let (table, pixel) =
                (symbols.variable(buffer), symbols.element(mask, self.pixel(mask)).to(storage));
            return self.code.line(format!(
                "for (int32_t n = 0; n < {}; n++) {table}[n] = {pixel};",
                symbols.length(buffer)
            ));
        };
        let (regions, ty, image) =
            (format!("regions{}", buffer.index()), c_type(storage), symbols.image(buffer));
        self.region_sizes.insert(size);
        let code = &mut self.code;
        code.line(format!("struct regions {regions};"));
        code.line(format!("place_regions(&{regions}, f->crew.scratch, {width}, {height});"));
        code.line(format!(
            "find_regions(&{regions}, f->{}, {width}, {height}, {});",
            symbols.image(mask),
            u8::from(diagonal)
        ));
        if matches!(routine, Routine::Grow { .. }) {
            let seeds = symbols.image(loaded(nest, operands[0]));
            code.line(format!("grow_seeds(&{regions}, f->{seeds}, f->{image}, {width}, {height});"));
        } else {
            code.open(format!("for (int32_t y = 0; y < {height}; y++)"));
            code.pointer(ty, "row", format!("ROW({ty}, f->{image}, y)"));
            code.line(format!("memset(row, 0, (size_t){width} * sizeof *row);"));
            code.open(format!("for (uint32_t n = {regions}.firsts[y]; n < {regions}.firsts[y + 1]; n++)"));
            code.constant("struct stretch", "stretch", format!("{regions}.stretches[n]"));
            code.line(format!(
                "for (int32_t x = stretch.start; x < stretch.end; x++) row[x] = ({ty})stretch.region;"
            ));
            code.close();
            code.close();
        }
        let found = if matches!(routine, Routine::Grow { .. }) { "area" } else { "count" };
        result
            .into_iter()
            .for_each(|it| self.define(it, |storage| format!("({}){regions}.{found}", c_type(storage))));
    }

    fn table_nest(&mut self, nest: &Nest, length: u32) {
        let (symbols, program) = (self.symbols, self.symbols.program);
        let operand = |value: Value| match program.is_scalar(value) {
            true => symbols.scalar(value),
            false => {
                let (range, name) =
                    (program.ranges[value], local(symbols.source_name(value), format!("u{}", value.index())));
                Operand::new(name, storage_for(program.kind(value), range), range)
            }
        };
        let last = &nest.sinks[nest.sinks.len() - 1];
        let (term, mut is_backward, mut total) = (operand(last.values()[0]), false, None);
        match *last {
            Sink::Reduce { combine, result, .. } => {
                let storage = if combine == Combine::Sum {
                    storage_for(term.storage.kind(), Range::FULL)
                } else {
                    term.storage
                };
                total = Some((combine, format!("{}_total", symbols.scalar(result).text), storage));
            }
            Sink::Call { routine: Routine::Scan(combine, way, _), buffer: Some(buffer), .. } => {
                is_backward = way.backward;
                total = Some((combine, format!("latest{}", buffer.index()), symbols.storage(buffer)));
            }
            _ => {}
        }
        if let Some((combine, name, storage)) = &total {
            let identity = Operand::literal(combine.identity(storage.kind(), Range::of(*storage)));
            self.code.line(format!("{} {name} = {};", c_type(*storage), identity.text));
        }

        // An image that starts with a table goes on with its last entry, which is sure to be in range.
        if let Sink::Call { routine: Routine::Reshape, buffer: Some(image), .. } = *last {
            self.code.open(format!("for (int32_t n = 0; n < {}; n++)", symbols.size(image).pixels()));
            self.code.constant("int32_t", "i", format!("n < {length} ? n : {}", length - 1));
        } else if is_backward {
            self.code.open(format!("for (int32_t i = {}; i >= 0; i--)", length - 1));
        } else {
            self.code.open(format!("for (int32_t i = 0; i < {length}; i++)"));
        }
        for stage in &nest.stages {
            let own = operand(stage.value);
            let entry = |table: Buffer, index: &str| {
                symbols.element(table, format!("{}[{index}]", symbols.variable(table)))
            };
            let value = match stage.expr {
                Expr::Load(table) => entry(table, "i").to(own.storage),
                Expr::Splat(source) => operand(source).to(own.storage),
                Expr::Slice { table, start } => {
                    entry(loaded(nest, table), &format!("{} + i", operand(start).text)).to(own.storage)
                }
                Expr::Elem(elem, ref operands) => {
                    self.code.quote(&program.module, stage.origin);
                    expression(
                        elem,
                        &Vec::from_iter(operands.iter().map(|&it| operand(it))),
                        own.storage,
                        own.range,
                    )
                }
                _ => unreachable!("no other stage makes a table"),
            };
            self.code.constant(c_type(own.storage), &own.text, value);
        }
        total.iter().for_each(|(combine, name, storage)| {
            self.code.line(accumulate(*combine, name, *storage, term.clone()))
        });
        for (sink, buffer) in nest.sinks.iter().filter_map(|sink| Some((sink, sink.buffer()?))) {
            let is_image = matches!(program.buffers[buffer].domain, Domain::Image(_));
            let place =
                if is_image { self.pixel(buffer) } else { format!("{}[i]", symbols.variable(buffer)) };
            let value = total
                .as_ref()
                .map_or(operand(sink.values()[0]).to(symbols.storage(buffer)), |it| it.1.clone());
            self.code.line(format!("{place} = {value};"));
        }
        self.code.close();
        if let (Some(result), Some((_, name, own))) = (last.result(), total) {
            self.define(result, |storage| Operand::new(name, own, Range::FULL).to(storage));
        }
    }
}

fn loaded(nest: &Nest, value: Value) -> Buffer {
    match nest.stages.iter().find(|stage| stage.value == value).map(|stage| &stage.expr) {
        Some(&Expr::Load(buffer)) => buffer,
        _ => unreachable!("it is in memory"),
    }
}
