//! Reads a module back from its text, which shows that the text leaves nothing out.

use std::iter::{Enumerate, Peekable};
use std::str::{FromStr, Lines};

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::tokens::{Parsed, Tokens, named, unexpected};
use crate::*;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TextError {
    pub line: usize,
    pub message: String,
}

/// The module is not [verified](verify).
impl FromStr for Module {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Module, TextError> {
        let mut reader = Reader::new(text);
        let body =
            reader.header().and_then(|()| reader.block("")).map_err(|message| reader.error(message))?;
        Ok(Module { body, ..reader.module })
    }
}

pub struct Reader<'a> {
    lines: Peekable<Enumerate<Lines<'a>>>,
    line: usize,
    module: Module,
    values: FxHashMap<&'a str, Value>,
    ranges: SecondaryMap<Value, Range>,
    origin: Origin,
    /// The innermost block so far.
    insts: Vec<Inst>,
}

/// A value on the left of an instruction: what the text calls it, its type and name, and its range.
type Declared<'a> = (&'a str, ValueInfo, Range);

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut origins = PrimaryMap::new();
        let origin = origins.push(SourceLine { file: "".into(), line: 0, text: "".into(), task: None });
        let module = Module {
            size: Size::known([1; 2]),
            costs: Costs::default(),
            inputs: Vec::new(),
            params: Vec::new(),
            outputs: Vec::new(),
            values: PrimaryMap::new(),
            origins,
            tasks: PrimaryMap::new(),
            body: Block::default(),
            is_split: false,
        };
        let (lines, (values, insts)) = (text.lines().enumerate().peekable(), Default::default());
        Self {
            lines,
            line: 0,
            module,
            values,
            ranges: SecondaryMap::with_default(Range::FULL),
            origin,
            insts,
        }
    }

    /// The module without a body, and the ranges that the text gave.
    pub fn finish(self) -> (Module, SecondaryMap<Value, Range>) {
        (self.module, self.ranges)
    }

    pub fn error(&self, message: String) -> TextError {
        TextError { line: self.line, message }
    }

    /// `WIDTH` by `HEIGHT`.
    pub fn size(&self) -> Size {
        self.module.size
    }

    pub fn is_image(&self, value: Value) -> bool {
        self.module.values[value].ty.is_image()
    }

    /// The source line that was last quoted.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The instructions of the constants that have stood in place.
    pub fn take_insts(&mut self) -> Vec<Inst> {
        std::mem::take(&mut self.insts)
    }

    pub fn peek_line(&mut self) -> Tokens<'a> {
        Tokens(self.lines.peek().map_or("", |&(_, line)| line))
    }

    /// The next line that quotes no source line.
    pub fn next_statement(&mut self) -> Parsed<Tokens<'a>> {
        loop {
            let line = self.next_line();
            let Some(comment) = line.0.strip_prefix("// ") else { return Ok(line) };
            let source = self.source_line(comment).ok_or("a comment must give a source line")?;
            self.origin = self.module.origins.push(source);
        }
    }

    /// Empty at the end of the text.
    pub fn next_line(&mut self) -> Tokens<'a> {
        let (index, line) = self.lines.next().unwrap_or((self.line, ""));
        self.line = index + 1;
        Tokens(line.trim_start_matches(' '))
    }

    pub fn header(&mut self) -> Parsed<()> {
        let mut line = self.next_line();
        line.expect("size")?;
        self.module.size = line.size()?;
        self.module.is_split = line.accept("split");
        let opens =
            |line: &str| ["input ", "param ", "output ", "task"].iter().any(|it| line.starts_with(it));
        while self.lines.peek().is_some_and(|(_, line)| opens(line)) {
            let (mut line, size) = (self.next_line(), self.module.size);
            let ports = match line.take() {
                "input" => &mut self.module.inputs,
                "param" => &mut self.module.params,
                "output" => &mut self.module.outputs,
                _ => {
                    let name = line.take().into();
                    let caller = line.accept("in").then(|| self.task(line.take())).transpose()?;
                    self.module.tasks.push(KernelCall { name, caller });
                    continue;
                }
            };
            line.expect(&ports.len().to_string())?;
            let (name, ty) = (line.label()?.into(), line.ty(size)?);
            line.expect("as")?;
            let storage = named(line.take(), Storage::ALL)?;
            let default = if line.accept("=") { line.literals()? } else { Vec::new() };
            ports.push(Port { name, ty, storage, default, origin: Origin::new(0) });
        }
        Ok(())
    }

    fn task(&self, word: &str) -> Parsed<Task> {
        let number = word.strip_prefix("task").and_then(|number| number.parse().ok());
        number
            .filter(|&number| number < self.module.tasks.len())
            .map(Task::new)
            .ok_or_else(|| unexpected(word))
    }

    /// Reads `FILE:LINE: TEXT`, where a task may follow the line's number and the file's name may have colons.
    fn source_line(&self, comment: &str) -> Option<SourceLine> {
        comment.match_indices(':').find_map(|(colon, _)| {
            let (place, text) = comment[colon + 1..].split_once(": ")?;
            let mut place = Tokens(place);
            let line = place.number().ok()?;
            let task = place.accept("in").then(|| self.task(place.take())).transpose().ok()?;
            Some(SourceLine { file: comment[..colon].into(), line, text: text.into(), task })
        })
    }

    /// Reads up to and with the line `close`.
    fn block(&mut self, close: &str) -> Parsed<Block> {
        let (outer, mut yields) = (std::mem::take(&mut self.insts), Vec::new());
        loop {
            let mut line = self.next_statement()?;
            if line.0 == close {
                return Ok(Block { insts: std::mem::replace(&mut self.insts, outer), yields });
            } else if line.accept("yield") {
                yields = line.list("", |line| self.value(line))?;
            } else {
                let (origin, kind) = (self.origin, self.inst(&mut line)?);
                line.expect("")?;
                self.insts.push(Inst { kind, origin });
            }
        }
    }

    pub fn define(&mut self, (word, info, range): Declared<'a>) -> Value {
        let value = self.module.values.push(info);
        self.ranges[value] = range;
        self.values.insert(word, value);
        value
    }

    /// A constant that stands in place gets an instruction of its own.
    pub fn value(&mut self, line: &mut Tokens<'a>) -> Parsed<Value> {
        if let Some(&value) = self.values.get(line.peek()) {
            line.take();
            return Ok(value);
        }
        let literal = line.literal()?;
        let dest = self.module.values.push(ValueInfo { ty: Type::scalar(literal.kind()), name: None });
        self.ranges[dest] = Range::of_literal(literal);
        self.insts.push(Inst {
            kind: InstKind::Eval { dest, op: Op::Const([literal].into()) },
            origin: self.origin,
        });
        Ok(dest)
    }

    fn operands<const N: usize>(&mut self, line: &mut Tokens<'a>) -> Parsed<[Value; N]> {
        let mut operands = [self.value(line)?; N];
        for operand in &mut operands[1..] {
            line.expect(",")?;
            *operand = self.value(line)?;
        }
        Ok(operands)
    }

    /// The left side of an instruction, if it has one.
    pub fn results(&self, line: &mut Tokens<'a>) -> Parsed<Vec<Declared<'a>>> {
        let result = |line: &mut Tokens<'a>| {
            let (word, name, ty) = (line.take(), line.label()?, line.ty(self.module.size)?);
            let range = if line.accept("in") { line.range()? } else { Range::of_kind(ty.kind) };
            Ok((word, ValueInfo { name: (!name.is_empty()).then(|| name.into()), ty }, range))
        };
        if line.peek().starts_with('v') { line.list("=", result) } else { Ok(Vec::new()) }
    }

    fn inst(&mut self, line: &mut Tokens<'a>) -> Parsed<InstKind> {
        let mut results = self.results(line)?;
        Ok(match line.take() {
            "break" => {
                line.expect("(")?;
                let values = line.list(")", |line| self.value(line))?;
                line.expect("if")?;
                InstKind::Break { condition: self.value(line)?, values }
            }
            "where" => InstKind::Where { mask: self.value(line)?, body: self.body(line, "}")? },
            "if" => InstKind::If {
                condition: self.value(line)?,
                then: self.body(line, "} else {")?,
                otherwise: self.block("}")?,
                results: results.into_iter().map(|result| self.define(result)).collect(),
            },
            keyword @ ("for" | "loop") => InstKind::Loop(self.looped(line, keyword == "for", results)?),
            name => {
                let result =
                    results.pop().filter(|_| results.is_empty()).ok_or("an operation has one result")?;
                let op = self.op(name, line, &result.1.ty)?;
                InstKind::Eval { dest: self.define(result), op }
            }
        })
    }

    fn body(&mut self, line: &mut Tokens<'a>, close: &str) -> Parsed<Block> {
        line.expect("{")?;
        self.block(close)
    }

    pub fn looped(
        &mut self,
        line: &mut Tokens<'a>,
        is_counted: bool,
        results: Vec<Declared<'a>>,
    ) -> Parsed<Loop> {
        let (mut kind, mut active) = (LoopKind::Open, None);
        if is_counted {
            let (index, info) = (line.take(), ValueInfo { ty: Type::scalar(Kind::Int), name: None });
            let start = line.expect("in").and_then(|()| self.value(line))?;
            let end = line.expect("..").and_then(|()| self.value(line))?;
            let range = self.ranges[start].union(self.ranges[end]);
            kind = LoopKind::Counted { index: self.define((index, info, range)), start, end };
        } else if line.peek() == "along" {
            kind = along(line).map(|(axis, backward)| LoopKind::Recurrence { axis, backward })?;
        } else if line.accept("over") {
            active = Some(line.expect("pixels").map(|()| line.take())?);
        }
        line.expect("carrying (")?;
        let mut results = results.into_iter();
        let carried = line.list(")", |line| {
            let (result, current) = (results.next().ok_or("a carried value has no result")?, line.take());
            let init = line.expect("=").and_then(|()| self.value(line))?;
            let range = line.expect("in").and_then(|()| line.range())?;
            Ok(Carried {
                init,
                current: self.define((current, result.1.clone(), range)),
                result: self.define(result),
                range,
            })
        })?;
        if let Some(active) = active {
            kind = LoopKind::PerPixel { active: self.value(&mut Tokens(active))? };
        }
        Ok(Loop { kind, carried, body: self.body(line, "}")? })
    }

    pub fn op(&mut self, name: &str, line: &mut Tokens<'a>, ty: &Type) -> Parsed<Op> {
        let (name, detail) = name.split_once('.').unwrap_or((name, ""));
        let combine = || named(detail, [Combine::Sum, Combine::Min, Combine::Max]);
        let diagonal = || named(detail, [4, 8]).map(|neighbours| neighbours == 8);
        Ok(match name {
            "const" => Op::Const(line.literals()?.into()),
            "input" => Op::Input {
                index: line.number()?,
                element: line.accept("element").then(|| line.number()).transpose()?,
            },
            "param" => Op::Param { index: line.number()? },
            "side" => Op::Side(line.side()?),
            "coordinate" => Op::Coordinate(named(line.take(), Axis::BOTH)?),
            "splat" => Op::Splat(self.value(line)?),
            "array" => Op::Array(line.list("", |line| self.value(line))?),
            "index" => self.operands(line).map(|[array, index]| Op::Index { array, index })?,
            "insert" => self.operands(line).map(|[array, index, item]| Op::Insert { array, index, item })?,
            "slice" => self.operands(line).map(|[table, start]| Op::Slice { table, start })?,
            "swizzle" => Op::Swizzle {
                array: self.value(line)?,
                items: line.expect("[").and_then(|()| line.list("]", Tokens::number))?.into(),
            },
            "matmul" => self.operands(line).map(|[left, right]| Op::Matmul { left, right })?,
            "reshape" => Op::Reshape(self.value(line)?),
            "transpose" => Op::Transpose(self.value(line)?),
            "shift" => {
                let [source, dx, dy] = self.operands(line)?;
                Op::Shift { source, dx, dy, border: self.border(line)? }
            }
            "template" => Op::Template {
                filter: named(detail, [Filter::Linear, Filter::Min, Filter::Max, Filter::Median])?,
                source: self.value(line)?,
                taps: line.expect("[").and_then(|()| line.list("]", tap))?.into(),
                border: self.border(line)?,
            },
            "at" => {
                let [source, x, y] = self.operands(line)?;
                Op::At {
                    source,
                    x,
                    y,
                    border: if line.peek() == "border" { self.border(line)? } else { Border::Nearest },
                }
            }
            "sample" => {
                let [source, u, v] = self.operands(line)?;
                Op::Sample { source, u, v }
            }
            "reduce" => Op::Reduce { combine: combine()?, source: self.value(line)? },
            "scan" => {
                let (source, (axis, backward)) = (self.value(line)?, along(line)?);
                Op::Scan { combine: combine()?, source, axis, backward }
            }
            "scatter" => {
                let [value, x, y] = self.operands(line)?;
                Op::Scatter { combine: combine()?, value, x, y }
            }
            "histogram" => Op::Histogram {
                combine: if detail.is_empty() { Combine::Sum } else { combine()? },
                source: self.value(line)?,
                bins: ty.shape.first().copied().unwrap_or(1),
                weight: line.accept(",").then(|| self.value(line)).transpose()?,
            },
            "grow" => {
                let [seed, allowed] = self.operands(line)?;
                Op::Grow { seed, allowed, diagonal: diagonal()? }
            }
            "label" => Op::Label { mask: self.value(line)?, diagonal: diagonal()? },
            _ => Op::Elem(named(name, Elem::all())?, line.list("", |line| self.value(line))?.into()),
        })
    }

    pub fn border(&mut self, line: &mut Tokens<'a>) -> Parsed<Border> {
        line.expect("border")?;
        match named(line.peek(), [Border::Nearest, Border::Mirror, Border::Reflect, Border::Wrap]) {
            Ok(rule) => line.expect(line.peek()).map(|()| rule),
            Err(_) => self.value(line).map(Border::Constant),
        }
    }
}

/// An axis, and whether it is travelled backward.
fn along(line: &mut Tokens) -> Parsed<(Axis, bool)> {
    let way = line.expect("along").map(|()| line.take())?;
    Ok((named(way.trim_start_matches(['+', '-']), Axis::BOTH)?, way.starts_with('-')))
}

fn tap(line: &mut Tokens) -> Parsed<Tap> {
    let mut tap = Tap::unit(0, 0);
    if line.peek() != "(" {
        tap.weight = line.literal()?;
        line.expect("@")?;
    }
    tap.dx = line.expect("(").and_then(|()| line.number())?;
    tap.dy = line.expect(",").and_then(|()| line.number())?;
    line.expect(")").map(|()| tap)
}
