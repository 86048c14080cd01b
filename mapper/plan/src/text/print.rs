//! Prints a program of nests. Values are numbered as they appear, so a stage that two nests compute has two names.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use ir::text::{Printer, list};
use ir::{Affine, Axis, Border, Formula, Layer, Level, Op, Operand, Product, Size, Value};

use crate::nest::{Direction, Domain, Expr, Index, Nest, Routine, Sink, Source, Stage};
use crate::program::{
    BufferInfo, Counter, Home, LayerStep, Layout, Loop, Margins, Parameter, Program, ScalarStep, Step,
};
use crate::space::{Reach, Span};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut out = Printer::new(&self.module, Some(&self.ranges), f);
        out.header()?;
        self.constants
            .iter()
            .for_each(|(value, it)| it.iter().for_each(|it| out.rename(value, it.to_string())));
        let mut writer = Writer { out, size: self.module.size };
        for (buffer, &info) in &self.buffers {
            writer.out.line(format!("{buffer}: {}", writer.buffer(info)))?;
        }
        writer.steps(&self.body)
    }
}

struct Writer<'a, 'f> {
    out: Printer<'a, 'f>,
    size: Size,
}

impl Writer<'_, '_> {
    fn name(&self, value: Value) -> &str {
        self.out.name(value)
    }

    fn domain(&self, domain: Domain) -> String {
        match domain {
            Domain::Image(size) if size == self.size => "WIDTH x HEIGHT".into(),
            Domain::Image(size) => format!("{} x {}", size[Axis::X], size[Axis::Y]),
            Domain::Table(length) => format!("{length} elements"),
            Domain::Scalar => "one".into(),
        }
    }

    fn buffer(
        &self,
        BufferInfo { domain, storage, range, layout, home, is_variable, margins }: BufferInfo,
    ) -> String {
        let traits = [
            Some(format!("{} of {storage} in {range}", self.domain(domain))),
            match layout {
                Layout::Planar => None,
                Layout::Interleaved { channel, channels } => Some(format!("channel {channel} of {channels}")),
                Layout::Bits => Some("bits".into()),
                Layout::Indexed => Some("indexed".into()),
            },
            match home {
                Home::Input(position) => Some(format!("input {position}")),
                Home::Param(position) => Some(format!("param {position}")),
                Home::Output(position) => Some(format!("output {position}")),
                Home::State(position) => Some(format!("state {position}")),
                Home::Temporary => None,
            },
            is_variable.then(|| "variable".into()),
            margins.map(|Margins { reach, wraps }| {
                format!("{}margins {reach}", if wraps { "wrapping " } else { "" })
            }),
        ];
        list(traits.into_iter().flatten())
    }

    fn nested(&mut self, header: impl Display, steps: &[Step]) -> fmt::Result {
        self.out.open(header)?;
        self.steps(steps)?;
        self.out.close();
        Ok(())
    }

    fn steps(&mut self, steps: &[Step]) -> fmt::Result {
        steps.iter().try_for_each(|step| match step {
            Step::Scalar(step, origin) => {
                self.out.source_line(*origin)?;
                let line = self.scalar(step);
                self.out.line(line)
            }
            Step::Nest(nest) => self.nest(nest),
            Step::Layer(step) => self.layer(step),
            Step::Halo(buffer, source, origin) => {
                self.out.source_line(*origin)?;
                let left = self.out.results([source.value]);
                self.out.line(format!("{left}pad {buffer}{}", self.border(*source)))
            }
            Step::If { condition, then, otherwise, origin } => {
                self.out.source_line(*origin)?;
                self.nested(format!("if {} {{", self.name(*condition)), then)?;
                self.nested("} else {", otherwise)?;
                self.out.line("}")
            }
            Step::Loop(looped) => self.looped(looped),
            Step::Break(condition, origin) => {
                self.out.source_line(*origin)?;
                self.out.line(format!("break if {}", self.name(*condition)))
            }
            Step::Release(buffers) => self.out.line(format!("release {}", list(buffers))),
        })
    }

    fn layer(&mut self, step: &LayerStep) -> fmt::Result {
        let Layer { groups, output_step, group_step, factors, .. } = *step.layer;
        let parameters = list(step.parameters.iter().map(|parameter| match *parameter {
            Parameter::Shared(scalar) => self.name(scalar).to_string(),
            Parameter::Each(table) => table.to_string(),
        }));
        let formula = |Formula(steps): &Formula| {
            let operand = |operand: &Operand| match operand {
                Operand::After(steps) => format!("step {steps}"),
                Operand::Parameter(number) => format!("parameter {number}"),
            };
            list(
                steps
                    .iter()
                    .map(|(elem, operands)| format!("{elem} ({})", list(operands.iter().map(operand)))),
            )
        };
        let level = |&Level { count, start }: &Level| {
            start.map_or(count.to_string(), |start| format!("{count} from parameter {start}"))
        };
        let term = |Product { input, dx, dy, weight }: &Product| format!("({input}, {dx}, {dy}, {weight})");
        let border = match step.layer.border {
            Border::Constant(fill) => format!("border parameter {fill}"),
            rule => self.out.border(rule.map(Value::from_u32)),
        };
        let lines = [
            format!("parameters [{parameters}]"),
            format!(
                "read [{}] through [{}] in {factors} {border}",
                list(&step.sources),
                formula(&step.layer.before)
            ),
            format!("weights {} by {output_step} and {group_step}", step.weights),
            format!(
                "sum [{}] of [{}]",
                list(step.layer.levels.iter().map(level)),
                list(step.layer.terms.iter().map(term))
            ),
            format!("store [{}] through [{}]", list(&step.results), formula(&step.layer.after)),
        ];
        self.out.source_line(step.origin)?;
        self.out.open(format!("layer of {groups} {{"))?;
        lines.into_iter().try_for_each(|line| self.out.line(line))?;
        self.out.close();
        self.out.line("}")
    }

    fn scalar(&mut self, step: &ScalarStep) -> String {
        let (dest, text) = match *step {
            ScalarStep::Elem { dest, elem, ref operands } => {
                (Some(dest), format!("{elem} {}", self.out.uses(operands)))
            }
            ScalarStep::Side { dest, side } => (Some(dest), format!("side {side}")),
            ScalarStep::Get { dest, buffer } => (Some(dest), format!("get {buffer}")),
            ScalarStep::Set { buffer, value } => (None, format!("set {buffer}, {}", self.name(value))),
            ScalarStep::Extract { dest, buffer, index } => {
                (Some(dest), format!("get {buffer}[{}]", self.name(index)))
            }
            ScalarStep::Insert { buffer, index, item } => {
                (None, format!("set {buffer}[{}], {}", self.name(index), self.name(item)))
            }
            ScalarStep::List { buffer, ref items } => {
                (None, format!("list {buffer}, {}", self.out.uses(items)))
            }
            ScalarStep::Data { buffer, ref elements } => {
                (None, format!("data {buffer}, [{}]", list(elements.iter())))
            }
        };
        self.out.results(dest) + &text
    }

    fn looped(&mut self, Loop { counter, carried, entry, body, origin }: &Loop) -> fmt::Result {
        self.out.source_line(*origin)?;
        self.nested(format!("start carrying ({}) {{", list(carried)), entry)?;
        let header = counter.map_or("loop".into(), |Counter { index, start, end, likely }| {
            let likely = likely.map(|count| format!(" likely {count}")).unwrap_or_default();
            format!("for {}{}..{}{likely}", self.out.results([index]), self.name(start), self.name(end))
        });
        self.nested(format!("}} {header} {{"), body)?;
        self.out.line("}")
    }

    fn nest(&mut self, nest: &Nest) -> fmt::Result {
        self.out.source_line(nest.origin)?;
        let bits = if nest.is_bitwise { " bits" } else { "" };
        self.out.open(format!("nest over {}{bits} {{", self.domain(nest.domain)))?;
        let mut printed = Vec::new();
        for Stage { value, expr, origin } in &nest.stages {
            if matches!(expr, Expr::Loop(looped) if printed.iter().any(|other| Arc::ptr_eq(other, looped))) {
                continue;
            }
            self.out.source_line(*origin)?;
            match expr {
                Expr::Loop(looped) => {
                    looped
                        .gate
                        .iter()
                        .try_for_each(|&gate| self.out.line(format!("gate {}", self.name(gate))))?;
                    self.out.looped(&looped.body)?;
                    printed.push(looped.clone());
                }
                _ => {
                    let text = self.expr(expr);
                    let left = self.out.results([*value]);
                    self.out.line(left + &text)?;
                }
            }
        }
        for sink in &nest.sinks {
            let line = self.out.results(sink.result()) + &self.sink(sink);
            self.out.line(line)?;
        }
        self.out.close();
        self.out.line("}")
    }

    fn expr(&self, expr: &Expr) -> String {
        let op = match *expr {
            Expr::Load(buffer) => return format!("load {buffer}"),
            Expr::Read(source, ref at) => {
                let [x, y] = Axis::BOTH.map(|axis| self.index(&at[axis], axis));
                return format!("read {}[{x}, {y}]{}", self.name(source.value), self.border(source));
            }
            Expr::Resample(source, map) => {
                return format!(
                    "resample {}[{}, {}]{}",
                    self.name(source.value),
                    map.x,
                    map.y,
                    self.border(source)
                );
            }
            Expr::Stencil(source, filter, ref taps) => {
                let op =
                    Op::Template { filter, source: source.value, taps: taps.clone(), border: source.border };
                return self.out.op(&op) + &halo(source);
            }
            Expr::Coordinate(axis) => Op::Coordinate(axis),
            Expr::Splat(source) => Op::Splat(source),
            Expr::Elem(elem, ref operands) => Op::Elem(elem, operands.clone()),
            Expr::Lookup { table, index } => Op::Index { array: table, index },
            Expr::Slice { table, start } => Op::Slice { table, start },
            Expr::Loop(_) => unreachable!("a loop has several lines"),
        };
        self.out.op(&op)
    }

    fn border(&self, source: Source) -> String {
        format!(" {}{}", self.out.border(source.border), halo(source))
    }

    fn index(&self, index: &Index, own: Axis) -> String {
        match index {
            Index::Shifted(offset) => Affine::shifted(own, *offset).to_string(),
            Index::Affine(affine) => format!("at {affine}"),
            Index::Displaced(by, span) => format!("{own} plus {} in {span}", self.name(*by)),
            Index::Moved(by) => format!("{own} plus {}", self.name(*by)),
            Index::Near(at, span) => format!("{} within {span}", self.name(*at)),
            Index::Computed(at) => self.name(*at).into(),
            Index::Sampled(at) => format!("sampled at {}", self.name(*at)),
            Index::Shuffled(shuffle) => {
                format!("runs [{}] last [{}]", list(&shuffle.order), list(&shuffle.last))
            }
        }
    }

    fn sink(&self, sink: &Sink) -> String {
        let (routine, operands, buffer) = match *sink {
            Sink::Store { buffer, value } => return format!("store {buffer}, {}", self.name(value)),
            Sink::Reduce { combine, value, .. } => return format!("reduce.{combine} {}", self.name(value)),
            Sink::Call { routine, ref operands, buffer, .. } => (routine, operands, buffer),
        };
        let neighbours = |diagonal: bool| if diagonal { 8 } else { 4 };
        let routine = match routine {
            Routine::Scan(combine, first, second) => {
                format!("scan.{combine} [{}]", list([first].iter().chain(&second)))
            }
            Routine::Totals(combine, axis) => format!("totals.{combine} [{axis}]"),
            Routine::Reshape => "reshape".into(),
            Routine::Histogram(combine) => format!("histogram.{combine}"),
            Routine::Scatter(combine) => format!("scatter.{combine}"),
            Routine::Grow { diagonal } => format!("grow.{}", neighbours(diagonal)),
            Routine::Label { diagonal } => format!("label.{}", neighbours(diagonal)),
            Routine::Pixel(at) => format!("pixel [{}]", self.out.uses(&[at.x, at.y])),
            Routine::Rectangle(combine, reach, border) => {
                format!("rectangle.{combine} {reach} {}", self.out.border(border))
            }
            Routine::Shift(by, border) => {
                format!("shift [{}] {}", self.out.uses(&[by.x, by.y]), self.out.border(border))
            }
        };
        let into = buffer.map(|buffer| format!(" into {buffer}")).unwrap_or_default();
        format!("call {routine} ({}){into}", self.out.uses(operands))
    }
}

fn halo(source: Source) -> String {
    source.halo.map(|halo| format!(" halo {halo}")).unwrap_or_default()
}

impl Display for Direction {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.backward { '-' } else { '+' }, self.axis)
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.range().fmt(f)
    }
}

impl Display for Reach {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "[{}, {}]", self.x, self.y)
    }
}
