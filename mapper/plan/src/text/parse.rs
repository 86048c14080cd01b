//! Reads a program of nests back from its text, which shows that the text leaves nothing out.

use std::str::FromStr;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use ir::text::{Parsed, Reader, TextError, Tokens, named, unexpected};
use ir::{
    Affine, Axis, Block, Border, Combine, Elem, Formula, InstKind, Layer, Level, Literal, Op, Operand,
    Product, Size, Storage, Type, Value,
};

use crate::nest::*;
use crate::program::*;
use crate::space::{PerAxis, Reach, Span};

/// The program is not [verified](crate::verify).
impl FromStr for Program {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Program, TextError> {
        let (buffers, constants) = Default::default();
        let mut parser = Parser { reader: Reader::new(text), buffers, constants };
        let body = parser.program().map_err(|message| parser.reader.error(message))?;
        let Parser { reader, buffers, constants } = parser;
        let (module, ranges) = reader.finish();
        Ok(Program {
            module,
            ranges,
            constants,
            buffers,
            body,
            notes: Vec::new(),
            samples: Default::default(),
        })
    }
}

struct Parser<'a> {
    reader: Reader<'a>,
    buffers: PrimaryMap<Buffer, BufferInfo>,
    constants: SecondaryMap<Value, Option<Literal>>,
}

impl<'a> Parser<'a> {
    fn program(&mut self) -> Parsed<Vec<Step>> {
        self.reader.header()?;
        while self.reader.peek_line().peek() == Buffer::new(self.buffers.len()).to_string() {
            let mut line = self.reader.next_line();
            line.label()?;
            let info = self.buffer_info(&mut line)?;
            self.buffers.push(info);
        }
        Ok(self.steps("")?.0)
    }

    fn value(&mut self, line: &mut Tokens<'a>) -> Parsed<Value> {
        let value = self.reader.value(line)?;
        self.collect_constants();
        Ok(value)
    }

    /// The reader makes an instruction of each constant that stands in place, but here they are no steps.
    fn collect_constants(&mut self) {
        let mut block = Block { insts: self.reader.take_insts(), yields: Vec::new() };
        self.take_constants(&mut block);
    }

    fn take_constants(&mut self, block: &mut Block) {
        block.insts.retain_mut(|inst| {
            inst.kind.blocks_mut().for_each(|inner| self.take_constants(inner));
            let InstKind::Eval { dest, op: Op::Const(literals) } = &inst.kind else { return true };
            self.constants[*dest] = literals.first().copied();
            false
        });
    }

    fn values(&mut self, line: &mut Tokens<'a>, close: &str) -> Parsed<Vec<Value>> {
        line.list(close, |line| self.value(line))
    }

    fn buffer(&self, line: &mut Tokens<'a>) -> Parsed<Buffer> {
        let word = line.take();
        let number = word.strip_prefix('b').and_then(|number| number.parse().ok());
        number.filter(|&number| number < self.buffers.len()).map(Buffer::new).ok_or_else(|| unexpected(word))
    }

    fn domain(&mut self, line: &mut Tokens<'a>) -> Parsed<Domain> {
        if line.accept("one") {
            return Ok(Domain::Scalar);
        }
        if line.accept("WIDTH") {
            return line.expect("x HEIGHT").map(|()| Domain::Image(self.reader.size()));
        }
        let first = line.side()?;
        if line.accept("elements") {
            return Ok(Domain::Table(first.greatest() as u32));
        }
        line.expect("x")?;
        Ok(Domain::Image(Size([first, line.side()?])))
    }

    fn buffer_info(&mut self, line: &mut Tokens<'a>) -> Parsed<BufferInfo> {
        let domain = self.domain(line)?;
        let storage = line.expect("of").and_then(|()| named(line.take(), Storage::ALL))?;
        let range = line.expect("in").and_then(|()| line.range())?;
        let mut info = BufferInfo::temporary(domain, storage, range, Layout::Planar);
        while line.accept(",") {
            match line.take() {
                "channel" => {
                    let channel = line.number()?;
                    line.expect("of")?;
                    info.layout = Layout::Interleaved { channel, channels: line.number()? };
                }
                "bits" => info.layout = Layout::Bits,
                "indexed" => info.layout = Layout::Indexed,
                "input" => info.home = Home::Input(line.number()?),
                "param" => info.home = Home::Param(line.number()?),
                "output" => info.home = Home::Output(line.number()?),
                "state" => info.home = Home::State(line.number()?),
                "variable" => info.is_variable = true,
                word @ ("wrapping" | "margins") => {
                    let wraps = word == "wrapping" && line.accept("margins");
                    info.margins = Some(Margins { reach: per_axis(line, span)?, wraps });
                }
                word => return Err(unexpected(word)),
            }
        }
        line.expect("").map(|()| info)
    }

    /// Reads up to a line that starts with `close`, and gives the rest of that line too.
    fn steps(&mut self, close: &str) -> Parsed<(Vec<Step>, Tokens<'a>)> {
        let mut steps = Vec::new();
        loop {
            let mut line = self.reader.next_statement()?;
            if line.accept(close) {
                return Ok((steps, line));
            }
            steps.push(self.step(&mut line)?);
            line.expect("")?;
        }
    }

    fn buffers(&self, line: &mut Tokens<'a>, keyword: &str) -> Parsed<Vec<Buffer>> {
        line.expect(keyword)?;
        line.expect("[")?;
        line.list("]", |line| self.buffer(line))
    }

    fn layer(&mut self, line: &mut Tokens<'a>) -> Parsed<LayerStep> {
        let (origin, groups) =
            (self.reader.origin(), line.expect("of").and_then(|()| line.number::<u32>())?.max(1));
        line.expect("{")?;
        let mut lines = [(); 6].map(|()| self.reader.next_line());
        let [given, read, weighted, sum, store, end] = &mut lines;
        given.expect("parameters [")?;
        let parameters = given.list("]", |line| match line.peek().starts_with('b') {
            true => self.buffer(line).map(Parameter::Each),
            false => self.value(line).map(Parameter::Shared),
        })?;
        let (sources, before) = (self.buffers(read, "read")?, formula(read)?);
        let factors = read.expect("in").and_then(|()| read.range())?;
        read.expect("border")?;
        let border = match read.take() {
            "parameter" => Border::Constant(read.number()?),
            rule => named(rule, [Border::Nearest, Border::Mirror, Border::Reflect, Border::Wrap])?
                .map(Value::as_u32),
        };
        let weights = weighted.expect("weights").and_then(|()| self.buffer(weighted))?;
        let output_step = weighted.expect("by").and_then(|()| weighted.number())?;
        let group_step = weighted.expect("and").and_then(|()| weighted.number())?;
        sum.expect("sum [")?;
        let levels = sum.list("]", |line| {
            let count = line.number()?;
            let start = line.accept("from").then(|| line.expect("parameter").and_then(|()| line.number()));
            Ok(Level { count, start: start.transpose()? })
        })?;
        sum.expect("of [")?;
        let terms =
            sum.list(
                "]",
                |line| match line.expect("(").and_then(|()| line.list(")", Tokens::number))?[..] {
                    [input, dx, dy, weight] if input >= 0 => {
                        Ok(Product { input: input as u32, dx, dy, weight })
                    }
                    _ => Err(unexpected(")")),
                },
            )?;
        let (results, after) = (self.buffers(store, "store")?, formula(store)?);
        end.expect("}")?;
        let [inputs, outputs] = [&sources, &results].map(|buffers| buffers.len() as u32 / groups);
        let layer = Layer {
            groups,
            inputs,
            outputs,
            terms,
            output_step,
            group_step,
            levels,
            border,
            before,
            after,
            factors,
        };
        Ok(LayerStep { layer: Arc::new(layer), sources, weights, parameters, results, origin })
    }

    fn step(&mut self, line: &mut Tokens<'a>) -> Parsed<Step> {
        let (origin, dest) = (self.reader.origin(), self.reader.results(line)?.pop());
        let step = match (line.take(), dest) {
            ("nest", None) => return self.nest(line).map(Step::Nest),
            ("layer", None) => return self.layer(line).map(Step::Layer),
            ("start", None) => return self.looped(line).map(Step::Loop),
            ("release", None) => return line.list("", |line| self.buffer(line)).map(Step::Release),
            ("break", None) => {
                return Ok(Step::Break(line.expect("if").and_then(|()| self.value(line))?, origin));
            }
            ("if", None) => {
                let condition = self.value(line)?;
                line.expect("{")?;
                let (then, mut rest) = self.steps("}")?;
                rest.expect("else {")?;
                return Ok(Step::If { condition, then, otherwise: self.steps("}")?.0, origin });
            }
            ("pad", Some(dest)) => {
                let (buffer, value) = (self.buffer(line)?, self.reader.define(dest));
                return Ok(Step::Halo(buffer, self.source(value, line)?, origin));
            }
            ("side", Some(dest)) => ScalarStep::Side { side: line.side()?, dest: self.reader.define(dest) },
            ("get", Some(dest)) => {
                match (self.buffer(line)?, self.subscript(line)?, self.reader.define(dest)) {
                    (buffer, Some(index), dest) => ScalarStep::Extract { dest, buffer, index },
                    (buffer, None, dest) => ScalarStep::Get { dest, buffer },
                }
            }
            ("set", None) => {
                let (buffer, index) = (self.buffer(line)?, self.subscript(line)?);
                let item = line.expect(",").and_then(|()| self.value(line))?;
                index.map_or(ScalarStep::Set { buffer, value: item }, |index| ScalarStep::Insert {
                    buffer,
                    index,
                    item,
                })
            }
            ("list", None) => {
                let buffer = self.buffer(line)?;
                ScalarStep::List { buffer, items: line.expect(",").and_then(|()| self.values(line, ""))? }
            }
            ("data", None) => {
                let buffer = self.buffer(line)?;
                ScalarStep::Data { buffer, elements: line.expect(",").and_then(|()| line.literals())?.into() }
            }
            (name, Some(dest)) => {
                let (elem, operands) = (named(name, Elem::all())?, self.values(line, "")?.into());
                ScalarStep::Elem { dest: self.reader.define(dest), elem, operands }
            }
            (word, None) => return Err(unexpected(word)),
        };
        Ok(Step::Scalar(step, origin))
    }

    fn subscript(&mut self, line: &mut Tokens<'a>) -> Parsed<Option<Value>> {
        let index = line.accept("[").then(|| self.value(line)).transpose()?;
        index.map_or(Ok(None), |index| line.expect("]").map(|()| Some(index)))
    }

    fn looped(&mut self, line: &mut Tokens<'a>) -> Parsed<Loop> {
        let origin = self.reader.origin();
        line.expect("carrying (")?;
        let carried = line.list(")", |line| self.buffer(line))?;
        line.expect("{")?;
        let (entry, mut line) = self.steps("}")?;
        let mut counter = None;
        if !line.accept("loop") {
            line.expect("for")?;
            let index = self.reader.results(&mut line)?.pop().ok_or("a counted loop has an index")?;
            let (start, end) =
                (self.value(&mut line)?, line.expect("..").and_then(|()| self.value(&mut line))?);
            let likely = line.accept("likely").then(|| line.number()).transpose()?;
            counter = Some(Counter { index: self.reader.define(index), start, end, likely });
        }
        line.expect("{")?;
        Ok(Loop { counter, carried, entry, body: self.steps("}")?.0, origin })
    }

    fn nest(&mut self, line: &mut Tokens<'a>) -> Parsed<Nest> {
        let (origin, domain) = (self.reader.origin(), line.expect("over").and_then(|()| self.domain(line))?);
        let mut nest =
            Nest { domain, is_bitwise: line.accept("bits"), stages: Vec::new(), sinks: Vec::new(), origin };
        line.expect("{")?;
        let mut gate = None;
        loop {
            let mut line = self.reader.next_statement()?;
            let (origin, mut results) = (self.reader.origin(), self.reader.results(&mut line)?);
            match line.take() {
                "}" => return Ok(nest),
                "gate" => gate = Some(self.value(&mut line)?),
                keyword @ ("for" | "loop") => {
                    let mut body = self.reader.looped(&mut line, keyword == "for", results)?;
                    self.take_constants(&mut body.body);
                    self.collect_constants();
                    let looped = Arc::new(PixelLoop::new(body, gate.take()));
                    let stage = |it: &ir::Carried| Stage {
                        value: it.result,
                        expr: Expr::Loop(looped.clone()),
                        origin,
                    };
                    nest.stages.extend(
                        looped.body.carried.iter().map(stage).filter(|it| self.reader.is_image(it.value)),
                    );
                }
                word if ["store", "call"].contains(&word) || word.starts_with("reduce.") => {
                    let result = results.pop().map(|result| self.reader.define(result));
                    nest.sinks.push(self.sink(word, result, &mut line)?);
                }
                name => {
                    let result = results.pop().ok_or("a stage has a result")?;
                    let expr = self.expr(name, &mut line, &result.1.ty)?;
                    nest.stages.push(Stage { value: self.reader.define(result), expr, origin });
                }
            }
            line.expect("")?;
        }
    }

    fn expr(&mut self, name: &str, line: &mut Tokens<'a>, ty: &Type) -> Parsed<Expr> {
        if name == "load" {
            return self.buffer(line).map(Expr::Load);
        }
        if name == "read" {
            let (value, at) = (self.value(line)?, per_axis(line, |line| self.index(line))?);
            return Ok(Expr::Read(self.source(value, line)?, at));
        }
        if name == "resample" {
            let (value, map) = (self.value(line)?, per_axis(line, affine)?);
            return Ok(Expr::Resample(self.source(value, line)?, map));
        }
        let op = self.reader.op(name, line, ty)?;
        self.collect_constants();
        Ok(match op {
            Op::Coordinate(axis) => Expr::Coordinate(axis),
            Op::Splat(source) => Expr::Splat(source),
            Op::Elem(elem, operands) => Expr::Elem(elem, operands),
            Op::Index { array, index } => Expr::Lookup { table: array, index },
            Op::Slice { table, start } => Expr::Slice { table, start },
            Op::Template { filter, source, taps, border } => {
                Expr::Stencil(Source { value: source, border, halo: halo(line)? }, filter, taps)
            }
            _ => return Err(format!("`{name}` is no stage")),
        })
    }

    fn border(&mut self, line: &mut Tokens<'a>) -> Parsed<ir::Border> {
        let border = self.reader.border(line)?;
        self.collect_constants();
        Ok(border)
    }

    fn source(&mut self, value: Value, line: &mut Tokens<'a>) -> Parsed<Source> {
        Ok(Source { value, border: self.border(line)?, halo: halo(line)? })
    }

    fn index(&mut self, line: &mut Tokens<'a>) -> Parsed<Index> {
        if line.accept("runs") {
            let order = line.expect("[").and_then(|()| line.list("]", Tokens::number))?;
            let last = line.expect("last [").and_then(|()| line.list("]", Tokens::number))?;
            return Ok(Index::Shuffled(Arc::new(Shuffle { order, last })));
        }
        let mut ahead = Tokens(line.0);
        match [ahead.take(), ahead.take()] {
            [_, "plus"] => {
                *line = ahead;
                let by = self.value(line)?;
                if line.accept("in") { Ok(Index::Displaced(by, span(line)?)) } else { Ok(Index::Moved(by)) }
            }
            ["x" | "y", _] => affine(line).map(|map| Index::Shifted(map.offset)),
            ["sampled", "at"] => {
                *line = ahead;
                self.value(line).map(Index::Sampled)
            }
            ["at", _] => line.expect("at").and_then(|()| affine(line)).map(Index::Affine),
            _ => {
                let at = self.value(line)?;
                if line.accept("within") { Ok(Index::Near(at, span(line)?)) } else { Ok(Index::Computed(at)) }
            }
        }
    }

    fn sink(&mut self, word: &str, result: Option<Value>, line: &mut Tokens<'a>) -> Parsed<Sink> {
        let combine = |detail: &str| named(detail, [Combine::Sum, Combine::Min, Combine::Max]);
        if word == "store" {
            let buffer = self.buffer(line)?;
            return Ok(Sink::Store { buffer, value: line.expect(",").and_then(|()| self.value(line))? });
        }
        if let Some(detail) = word.strip_prefix("reduce.") {
            let result = result.ok_or("a reduction has a result")?;
            return Ok(Sink::Reduce { combine: combine(detail)?, value: self.value(line)?, result });
        }
        let word = line.take();
        let (name, detail) = word.split_once('.').unwrap_or((word, ""));
        let diagonal = || named(detail, [4, 8]).map(|neighbours| neighbours == 8);
        let routine = match name {
            "scan" => {
                let ways = Axis::BOTH.map(|axis| [false, true].map(|backward| Direction { axis, backward }));
                line.expect("[")?;
                let ways = line.list("]", |line| named(line.take(), ways.into_iter().flatten()))?;
                Routine::Scan(
                    combine(detail)?,
                    *ways.first().ok_or("a scan has a direction")?,
                    ways.get(1).copied(),
                )
            }
            "totals" => {
                let axis = line.expect("[").and_then(|()| named(line.take(), Axis::BOTH))?;
                line.expect("]")?;
                Routine::Totals(combine(detail)?, axis)
            }
            "reshape" => Routine::Reshape,
            "histogram" => Routine::Histogram(combine(detail)?),
            "scatter" => Routine::Scatter(combine(detail)?),
            "grow" => Routine::Grow { diagonal: diagonal()? },
            "label" => Routine::Label { diagonal: diagonal()? },
            "pixel" => Routine::Pixel(per_axis(line, |line| self.value(line))?),
            "rectangle" => {
                let span = |line: &mut Tokens| {
                    line.range().map(|it| Span { low: it.min as i32, high: it.max as i32 })
                };
                Routine::Rectangle(combine(detail)?, per_axis(line, span)?, self.border(line)?)
            }
            "shift" => Routine::Shift(per_axis(line, |line| self.value(line))?, self.border(line)?),
            _ => return Err(unexpected(word)),
        };
        let operands = line.expect("(").and_then(|()| self.values(line, ")"))?.into();
        let buffer = line.accept("into").then(|| self.buffer(line)).transpose()?;
        Ok(Sink::Call { routine, operands, buffer, result })
    }
}

fn affine(line: &mut Tokens) -> Parsed<Affine> {
    let has_brackets = line.accept("(");
    let scale = if ["x", "y"].contains(&line.peek()) { 1 } else { line.number()? };
    line.accept("*");
    let axis = named(line.take(), Axis::BOTH)?;
    let offset = match line.peek() {
        sign @ ("+" | "-") => {
            line.expect(sign).and_then(|()| Tokens(&format!("{sign}{}", line.take())).number())?
        }
        _ => 0,
    };
    if has_brackets {
        line.expect(")")?;
    }
    let divisor = if line.accept("/") { line.number()? } else { 1 };
    Ok(Affine { axis, scale, offset, divisor })
}

fn span(line: &mut Tokens) -> Parsed<Span> {
    Span::near(line.range()?).ok_or_else(|| "the offsets are too far for a halo".into())
}

fn per_axis<'a, T>(
    line: &mut Tokens<'a>,
    mut item: impl FnMut(&mut Tokens<'a>) -> Parsed<T>,
) -> Parsed<PerAxis<T>> {
    let x = line.expect("[").and_then(|()| item(line))?;
    let y = line.expect(",").and_then(|()| item(line))?;
    line.expect("]").map(|()| PerAxis::new(x, y))
}

fn halo(line: &mut Tokens) -> Parsed<Option<Reach>> {
    line.accept("halo").then(|| per_axis(line, span)).transpose()
}

fn formula(line: &mut Tokens) -> Parsed<Formula> {
    let operand = |line: &mut Tokens| match line.take() {
        "step" => line.number().map(Operand::After),
        "parameter" => line.number().map(Operand::Parameter),
        word => Err(unexpected(word)),
    };
    line.expect("through [")?;
    let steps = line.list("]", |line| {
        let elem = named(line.take(), Elem::all())?;
        line.expect("(")?;
        Ok((elem, line.list(")", operand)?.into()))
    });
    steps.map(Formula)
}
