//! Writes the last phase of a pass: its stores, its reductions, its routine or its recurrence.

use ir::{Axis, Combine, Elem, Kind, LoopKind, Range, Storage, Value};
use plan::{Buffer, Direction, PerAxis, PixelLoop, Routine, Sink, Span};

use super::graph::{Id, Phase};
use super::loops::{Body, range_of_carried};
use super::row::{Pass, Row};
use crate::arithmetic::{Operand, c_type, expression, storage_for};
use crate::memory::overwritten;
use crate::symbols::columns;
use crate::text::plus;

/// How a band keeps its part of a scalar result.
#[derive(Clone, Copy)]
pub enum Total {
    /// Modulo 2⁶⁴.
    Sum,
    ExactSum,
    /// The least or the greatest integer, or the one pixel that is asked for.
    Extreme(Combine, Storage),
    /// The same for f32, as an integer in the same order.
    Key(Combine),
}

impl Total {
    pub fn of(pass: &Pass, sink: &Sink) -> Option<Self> {
        let storage = || pass.symbols.program.storage(sink.values()[0]);
        Some(match *sink {
            Sink::Reduce { combine: Combine::Sum, .. } if storage() == Storage::F32 => Self::ExactSum,
            Sink::Reduce { combine: Combine::Sum, .. } => Self::Sum,
            Sink::Reduce { combine, .. } if storage() == Storage::F32 => Self::Key(combine),
            Sink::Reduce { combine, .. } => Self::Extreme(combine, storage()),
            Sink::Call { routine: Routine::Pixel(_), .. } => Self::Extreme(Combine::Max, storage()),
            _ => return None,
        })
    }

    pub fn c_type(self) -> &'static str {
        match self {
            Self::Sum => "uint64_t",
            Self::ExactSum => "struct exact_sum",
            Self::Extreme(_, storage) => c_type(storage),
            Self::Key(_) => "int32_t",
        }
    }

    pub fn identity(self) -> String {
        let worst =
            |combine, Range { min, max }| Operand::int(if combine == Combine::Min { max } else { min }).text;
        match self {
            Self::Sum | Self::Extreme(_, Storage::F32) => "0".into(),
            Self::ExactSum => "(struct exact_sum){{0}, 0.0f}".into(),
            Self::Extreme(combine, storage) => worst(combine, Range::of(storage)),
            Self::Key(combine) => worst(combine, Range::of(Storage::I32)),
        }
    }

    /// The statement that takes a part into a total.
    pub fn merge(self, total: &str, part: &str) -> String {
        match self {
            Self::Sum => format!("{total} += {part};"),
            Self::ExactSum => format!("merge_sums(&{total}, &{part});"),
            Self::Extreme(combine, _) | Self::Key(combine) => {
                format!(
                    "{total} = {part} {} {total} ? {part} : {total};",
                    if combine == Combine::Min { '<' } else { '>' }
                )
            }
        }
    }

    pub fn result(self, total: &str, storage: Storage) -> String {
        match self {
            Self::Sum => format!("({}){total}", c_type(storage)),
            Self::Extreme(_, own) => Operand::new(total, own, Range::FULL).to(storage),
            Self::ExactSum => format!("rounded_sum(&{total})"),
            Self::Key(_) => format!("from_bits((uint32_t)ordered_bits({total}))"),
        }
    }
}

/// The member of the totals that holds a sink's result.
pub fn member(pass: &Pass, sink: &Sink) -> String {
    pass.symbols.scalar(sink.result().expect("it gives a scalar")).text
}

impl Row<'_> {
    pub fn sinks(&mut self, phase: &Phase, values: &[Value]) {
        let (pass, roots) = (self.pass, &phase.roots[..]);
        self.parameters.push((format!("struct {}_totals *restrict totals", pass.name), "totals".into()));
        match pass.nest.sinks[0] {
            _ if let Some(looped) = pass.nest.recurrence() => self.recurrence(phase, looped, values),
            Sink::Store { .. } => {
                self.open_row(Span::at(0));
                pass.nest
                    .stores()
                    .zip(roots)
                    .for_each(|((buffer, _), &root)| self.store(buffer, &pass.operand(root)));
                self.code.close();
            }
            Sink::Reduce { .. } => self.reduce(roots),
            Sink::Call { routine: Routine::Scan(combine, way, _), buffer: Some(buffer), .. } => {
                self.scan(phase, combine, way, buffer)
            }
            Sink::Call { routine: Routine::Histogram(combine), buffer: Some(bins), .. } => {
                self.histogram(combine, bins, roots)
            }
            Sink::Call { routine: Routine::Scatter(combine), buffer: Some(image), .. } => {
                let ([value, x, y], symbols) = ([0, 1, 2].map(|it| pass.operand(roots[it])), pass.symbols);
                let (ty, place) = (c_type(symbols.storage(image)), symbols.place(image, &x.text));
                self.open_row(Span::at(0));
                self.code.pointer(
                    ty,
                    "cell",
                    format!("&ROW({ty}, f->{}, {})[{place}]", symbols.image(image), y.text),
                );
                self.code.line(accumulate(combine, "cell[0]", symbols.storage(image), value));
                self.code.close();
            }
            Sink::Call { routine: Routine::Pixel(PerAxis { x, .. }), .. } => {
                let held = if pass.symbols.program.constants[x].is_some() { "" } else { "f->" };
                self.code.constant(
                    "int32_t",
                    "x",
                    format!("fold_nearest({held}{}, {})", pass.symbols.scalar(x).text, pass.width()),
                );
                self.body();
                let pixel = pass.operand(roots[0]).to(pass.symbols.program.storage(values[0]));
                self.code.line(format!("totals->{} = {pixel};", member(pass, &pass.nest.sinks[0])));
            }
            Sink::Call { .. } => unreachable!("no other routine is a pass"),
        }
    }

    fn store(&mut self, buffer: Buffer, value: &Operand) {
        let (symbols, storage) = (self.pass.symbols, self.pass.symbols.storage(buffer));
        let image = match overwritten(self.pass.nest).any(|it| it == buffer) {
            true => format!("temporary[{}]", symbols.memory.spare(buffer)),
            false => symbols.image(buffer),
        };
        let name = format!("{}_new", image.replace(['[', ']'], ""));
        self.takes_row(storage, &name, format!("ROW({}, f->{image}, y)", c_type(storage)));
        self.code.line(format!("{name}[{}] = {};", symbols.place(buffer, "x"), value.to(storage)));
    }

    /// A row is reduced in the narrowest type that holds its result.
    fn reduce(&mut self, roots: &[Id]) {
        let pass = self.pass;
        let (mut steps, mut endings) = (Vec::new(), Vec::new());
        for (sink, &root) in pass.nest.sinks.iter().zip(roots) {
            let (total, name, term) =
                (Total::of(pass, sink).expect("it reduces"), member(pass, sink), pass.operand(root));
            let (part, whole) = (format!("{name}_part"), format!("totals->{name}"));
            let (ty, value) = match total {
                Total::ExactSum => {
                    let row = self.pointer(root).expect("its terms are a row");
                    endings.push(format!("add_exactly(&{whole}, {row}, {});", columns(pass.size)));
                    continue;
                }
                Total::Sum => {
                    let most = pass.size[Axis::X].greatest() as u64 * u64::from(pass.size.channels());
                    let ty = match storage_for(Kind::Int, term.range.sum_of(0, most)) {
                        Storage::I64 => "uint64_t",
                        Storage::U32 => "uint32_t",
                        _ => "int32_t",
                    };
                    (ty, format!("({ty}){}", term.text))
                }
                Total::Extreme(_, storage) => (total.c_type(), term.to(storage)),
                Total::Key(_) => (total.c_type(), format!("key_of({}, {})", term.text, total.identity())),
            };
            self.code.line(format!("{ty} {part} = {};", total.identity()));
            steps.push((ty, format!("{name}_term"), value, total, part.clone()));
            endings.push(total.merge(
                &whole,
                &if matches!(total, Total::Sum) { format!("(uint64_t){part}") } else { part },
            ));
        }
        if !steps.is_empty() {
            self.open_row(Span::at(0));
            for (ty, term, value, total, part) in steps {
                self.code.constant(ty, &term, value);
                self.code.line(total.merge(&part, &term));
            }
            self.code.close();
        }
        endings.into_iter().for_each(|ending| self.code.line(ending));
    }

    fn histogram(&mut self, combine: Combine, bins: Buffer, roots: &[Id]) {
        let (pass, storage) = (self.pass, self.pass.symbols.storage(bins));
        let (bin, last) = (pass.operand(roots[0]), pass.symbols.length(bins) - 1);
        let weight = roots.get(1).map_or(Operand::int(1), |&weight| pass.operand(weight));
        self.takes_row(
            storage,
            "bins",
            pass.symbols.variable(bins).replacen("f->", "((struct frame *)f)->", 1),
        );
        self.open_row(Span::at(0));
        let inside = bin.clamped(0, last);
        if inside != bin.text {
            self.code.line(format!("if ({} != {inside}) continue;", bin.text));
        }
        self.code.line(accumulate(combine, &format!("bins[{inside}]"), storage, weight));
        self.code.close();
    }

    /// Declares where a scan or a recurrence has its latest results: in lines down the columns, and else in variables.
    fn latest(&mut self, phase: &Phase, storages: impl Iterator<Item = Storage>) -> Vec<Operand> {
        let declare = |(place, storage): (usize, Storage)| match phase.lines.get(place) {
            Some(&line) => Operand::new(format!("{}[x]", self.takes_line(line)), storage, Range::FULL),
            None => {
                self.code.variable(c_type(storage), &format!("latest{place}"), "");
                Operand::new(format!("latest{place}"), storage, Range::FULL)
            }
        };
        storages.enumerate().map(declare).collect()
    }

    /// Opens the code for the first pixel of each line, or after that for the others.
    fn open_sweep(&mut self, Direction { axis, backward }: Direction, is_first: bool) {
        let (pass, code) = (self.pass, &mut self.code);
        let edge =
            if backward { plus(&[pass.width(), pass.height()][axis as usize], -1) } else { "0".into() };
        match (axis, is_first) {
            (Axis::Y, true) => code.open(format!("if (y == {edge})")),
            (Axis::Y, false) => code.otherwise(),
            (Axis::X, true) => {
                code.open("");
                code.constant("int32_t", "x", edge);
            }
            (Axis::X, false) if backward => {
                code.open(format!("for (int32_t x = {} - 2; x >= 0; x--)", pass.width()))
            }
            (Axis::X, false) => code.open(format!("for (int32_t x = 1; x < {}; x++)", pass.width())),
        }
        if axis == Axis::Y { self.open_row(Span::at(0)) } else { self.body() }
    }

    fn close_sweep(&mut self, way: Direction, is_first: bool) {
        self.code.close();
        if way.axis == Axis::Y && !is_first {
            self.code.close();
        }
    }

    fn scan(&mut self, phase: &Phase, combine: Combine, way: Direction, buffer: Buffer) {
        let (info, term) = (self.pass.symbols.program.buffers[buffer], self.pass.operand(phase.roots[0]));
        let latest = self.latest(phase, [storage_for(info.storage.kind(), info.range)].into_iter()).remove(0);
        for is_first in [true, false] {
            self.open_sweep(way, is_first);
            if is_first {
                self.code.line(format!("{} = {};", latest.text, term.to(latest.storage)));
            } else {
                self.code.line(accumulate(combine, &latest.text, latest.storage, term.clone()));
            }
            self.store(buffer, &latest);
            self.close_sweep(way, is_first);
        }
    }

    fn recurrence(&mut self, phase: &Phase, looped: &PixelLoop, inputs: &[Value]) {
        let (pass, ir::Loop { kind, carried, body: step }) = (self.pass, &looped.body);
        let LoopKind::Recurrence { axis, backward } = *kind else { unreachable!("it is a recurrence") };
        let (program, way) = (pass.symbols.program, Direction { axis, backward });
        let storages =
            carried.iter().map(|it| storage_for(program.kind(it.current), range_of_carried(program, it)));
        let latest = self.latest(phase, storages);
        let mut body = Body::new(self, &looped.body, false, inputs, phase);
        for is_first in [true, false] {
            body.row.open_sweep(way, is_first);
            if !is_first {
                carried
                    .iter()
                    .zip(&latest)
                    .for_each(|(it, latest)| body.define(it.current, |own| latest.to(own.storage)));
                body.instructions(step);
            }
            for ((carried, &next), latest) in carried.iter().zip(&step.yields).zip(&latest) {
                let value = body.operand(if is_first { carried.init } else { next });
                body.row.code.line(format!("{} = {};", latest.text, value.to(latest.storage)));
            }
            for (buffer, result) in pass.nest.stores() {
                let place =
                    carried.iter().position(|it| it.result == result).expect("it stores only results");
                body.row.store(buffer, &latest[place]);
            }
            body.row.close_sweep(way, is_first);
        }
    }
}

/// The statement that combines a term into a variable.
pub fn accumulate(combine: Combine, total: &str, storage: Storage, term: Operand) -> String {
    let (elem, so_far): (Elem, _) = (combine.elem(storage.kind()), Operand::new(total, storage, Range::FULL));
    format!("{total} = {};", expression(elem, &[so_far, term], storage, Range::of(storage)))
}
