//! The text form of loop nests, and the note that explains each.

use std::fmt::{self, Write};

use ir::Axis;

use super::survey::Survey;
use super::tiling::Tiling;
use super::{Expr, Nest, Nests, Node, Point, Read, Sink};

pub(super) fn name(axis: Axis) -> char {
    match axis {
        Axis::X => 'x',
        Axis::Y => 'y',
    }
}

/// An affine subscript.
struct Subscript(Point);

impl fmt::Display for Subscript {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y] = Axis::BOTH.map(|axis| match self.0[axis] {
            0 => name(axis).to_string(),
            offset => format!("{}{offset:+}", name(axis)),
        });
        write!(f, "[{x}, {y}]")
    }
}

impl Nests<'_> {
    pub(super) fn describe(&mut self, nest: &Nest, survey: &Survey, tiling: Tiling) {
        let (start, extent) = (nest.domain.start, nest.domain.extent);
        let how = if tiling.unrolled {
            "written out".to_string()
        } else {
            let carried = if tiling.carries { ", carrying partial results" } else { "" };
            format!(
                "in strips {} wide, {} at a time along {}{carried}",
                tiling.width,
                tiling.step,
                name(tiling.along)
            )
        };
        let how = if survey.has_pairs() { how + ", with sums in two 16-bit lanes" } else { how };
        let cells = match self.lir.lanes() {
            0 if nest.grid.is_packed() => "words".to_string(),
            0 => "cells".to_string(),
            lanes => format!("vectors of {lanes} lanes"),
        };
        if extent != Point::ONE {
            self.note(format!("a nest over {} x {} {cells}, {how}", extent.x, extent.y));
        }
        if !self.keeps_text {
            return;
        }
        let end = start + extent;
        let mut text =
            format!("for y in {}..{}, x in {}..{} {{ // {cells}, {how}\n", start.y, end.y, start.x, end.x);
        for used in survey.uses.iter().rev().filter(|used| self.as_uniform(used.node).is_none()) {
            let lanes = if used.paired { " // in lanes" } else { "" };
            _ = writeln!(text, "    {}[x, y] = {}{lanes}", used.node, self.expr_text(used.node));
        }
        for &sink in &nest.sinks {
            _ = writeln!(text, "    {}", self.sink_text(sink));
        }
        self.text += &text;
        self.text += "}\n";
    }

    fn read_text(&self, read: impl Into<Read>) -> String {
        let Read { node, offset } = read.into();
        match self.as_uniform(node) {
            Some(value) => {
                self.lir.literal(value).map_or_else(|| value.to_string(), |literal| literal.to_string())
            }
            None => format!("{}{}", self.resolve(node), Subscript(offset)),
        }
    }

    fn expr_text(&self, node: Node) -> String {
        match &self.graph[node].expr {
            Expr::Uniform(_) => self.read_text(node),
            Expr::Position(_, axis) => name(*axis).to_string(),
            Expr::Load(plane) => format!("{plane}[x, y] as {}", self.planes[*plane].storage),
            Expr::Lookup { plane, bytes } => format!("{plane}[x, y] at byte {}", self.read_text(*bytes)),
            Expr::Nearby { source, offsets, reach } => {
                let corner = self.read_text(Read { node: *source, offset: reach.low() });
                format!("{corner} moved by {}, {}", self.read_text(offsets.x), self.read_text(offsets.y))
            }
            Expr::Permuted(source, order) => format!("{} in runs ordered {order:?}", self.read_text(*source)),
            Expr::Elem(elem, reads) => {
                let reads: Vec<String> = reads.iter().map(|&read| self.read_text(read)).collect();
                format!("{elem} {}", reads.join(", "))
            }
            Expr::Sum(terms) => {
                let terms =
                    terms.iter().map(|&(weight, read)| format!("{weight} * {}", self.read_text(read)));
                terms.collect::<Vec<_>>().join(" + ")
            }
            Expr::Window(window, source) => {
                let last = Read { node: *source, offset: Point::along(window.axis, window.length - 1) };
                format!("{:?} of {} to {}", window.pick, self.read_text(*source), self.read_text(last))
                    .to_lowercase()
            }
            Expr::Pad(padding, source) => {
                let border = format!("{:?}", padding.border).to_lowercase();
                format!("{} continued along {}, {border}", self.read_text(*source), name(padding.axis))
            }
            Expr::Crop(source, range) => format!("{} in {range}", self.read_text(*source)),
            Expr::Confine(index, last) => format!("{} held within 0..={last}", self.read_text(*index)),
            Expr::Loop(..) | Expr::Outcome(..) => unreachable!("a loop is a stage of its own"),
            Expr::Sweep(sweep, source) => {
                let before =
                    Read { node, offset: Point::along(sweep.axis, if sweep.backward { 1 } else { -1 }) };
                let gate =
                    sweep.gate.map_or(String::new(), |gate| format!(", gated by {}", self.read_text(gate)));
                let elem = self.combiner(sweep.combine, node);
                format!("{elem} {}, {}{gate}", self.read_text(before), self.read_text(*source))
            }
        }
    }

    fn sink_text(&self, sink: Sink) -> String {
        match sink {
            Sink::Store { plane, offset, value, guard } => {
                let guard = guard.map_or(String::new(), |guard| format!(" where {}", self.read_text(guard)));
                format!("{plane}{} = {}{guard}", Subscript(offset), self.read_text(value))
            }
            Sink::HighBytes { plane, value } => {
                format!("{plane}[x, y] = high byte of {}", self.read_text(value))
            }
            Sink::Fold { combine, value } => {
                format!("fold {} {}", self.combiner(combine, value), self.read_text(value))
            }
        }
    }
}
