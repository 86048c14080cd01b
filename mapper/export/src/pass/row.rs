//! Writes the nodes of one phase: first what is the same all along the row, and then the body of its loop.

use cranelift_entity::EntityRef;
use ir::{Axis, Border, Origin, Size, Value};
use plan::{Buffer, Nest, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Id, LineId, Node};
use super::schedule::{Schedule, Timing};
use crate::arithmetic::{Operand, c_type, expression};
use crate::names::local;
use crate::symbols::{Symbols, columns, declare_sides, side};
use crate::text::{Code, plus};

/// A nest that has been cut into phases.
pub struct Pass<'a> {
    pub symbols: &'a Symbols<'a>,
    pub nest: &'a Nest,
    pub name: String,
    pub size: Size,
    pub graph: Graph,
    pub schedule: Schedule,
    /// The buffer behind each load.
    pub loaded: FxHashMap<Value, Buffer>,
}

/// The function of a phase. It has the frame `f`, the `lines` and its row `y`.
pub struct Row<'a> {
    pub pass: &'a Pass<'a>,
    pub code: Code,
    /// Its further parameters, and the arguments for those.
    pub parameters: Vec<(String, String)>,
    /// Whether it has loops that may be told to stop. It then returns whether it has finished.
    pub may_stop: bool,
    pub timing: Timing,
    pointers: FxHashSet<String>,
    varying: Vec<Id>,
}

/// The function that brings a position inside an image.
pub fn rule(border: Border<Id>) -> &'static str {
    match border {
        Border::Nearest | Border::Constant(_) => "fold_nearest",
        Border::Mirror => "fold_mirror",
        Border::Reflect => "fold_reflect",
        Border::Wrap => "fold_wrap",
    }
}

/// Ends the name of a pointer to another row than the own.
fn distance(dy: i32) -> String {
    match dy {
        0 => String::new(),
        1.. => format!("_down{dy}"),
        _ => format!("_up{}", -dy),
    }
}

impl Pass<'_> {
    pub fn width(&self) -> String {
        side(self.size[Axis::X])
    }

    pub fn height(&self) -> String {
        side(self.size[Axis::Y])
    }

    /// The elements of a pixel, which is more than one in long rows.
    pub fn cells(&self) -> i32 {
        self.size.channels() as i32
    }

    pub fn line_name(&self, line: LineId) -> String {
        format!("line{}", self.schedule.shapes[line].number)
    }

    pub fn line_address(&self, line: LineId) -> String {
        format!("&lines[{}]", self.schedule.shapes[line].number)
    }

    /// Where a line has the row `y`, which may lie outside the image.
    pub fn row_of(&self, line: LineId, y: &str) -> String {
        let (address, height) = (self.line_address(line), self.height());
        match self.graph.lines[line].border.filter(|_| y != "y") {
            None | Some(Border::Wrap) => format!("line_row({address}, {y})"),
            Some(Border::Constant(_)) => format!("row_or_fill({address}, {y}, {height})"),
            Some(border) => format!("line_row({address}, {}({y}, {height}))", rule(border)),
        }
    }

    /// The header of a loop over a row and some pixels beyond its ends.
    pub fn over_row(&self, beyond: Span) -> String {
        self.counting("x", beyond)
    }

    fn counting(&self, counter: &str, beyond: Span) -> String {
        let end = plus(&columns(self.size), beyond.high * self.cells());
        format!("for (int32_t {counter} = {}; {counter} < {end}; {counter}++)", beyond.low * self.cells())
    }

    pub fn operand(&self, id: Id) -> Operand {
        let info = &self.graph.nodes[id];
        let name = match (&info.node, &info.name) {
            (&Node::Constant(literal), _) => return Operand::literal(literal),
            (&Node::Side(open), _) => return Operand::new(side(open), ir::Storage::I32, info.range),
            (_, None) => format!("t{}", id.index()),
            (_, Some(name)) => local(Some(name), id.index().to_string()),
        };
        Operand::new(name, info.storage(), info.range)
    }
}

impl<'a> Row<'a> {
    pub fn new(pass: &'a Pass<'a>, timing: Timing, roots: &[Id], origin: Origin) -> Self {
        let (code, (parameters, pointers, varying)) = (Code::under(origin), Default::default());
        let mut row = Self { pass, code, parameters, may_stop: false, timing, pointers, varying };
        declare_sides(&mut row.code, pass.symbols.sides, "f->size.");
        let (varying, fixed): (Vec<Id>, Vec<Id>) =
            pass.graph.cone(roots).into_iter().partition(|&id| pass.graph.nodes[id].varies);
        fixed.into_iter().for_each(|id| row.define(id));
        varying.iter().for_each(|&id| _ = row.pointer(id));
        Self { varying, ..row }
    }

    /// Opens a loop over the row and some pixels beyond its ends, and writes the body's nodes.
    ///
    /// Where a row is read at several columns, Clang would hand the pixels from one iteration to the next, and then
    /// fail to vectorise the loop. It does not if it cannot tell that `x` is the loop's counter.
    pub fn open_row(&mut self, beyond: Span) {
        let is_beside = |&id: &Id| matches!(self.pass.graph.nodes[id].node, Node::Tap(_, at) if at.x != 0);
        if self.varying.iter().any(is_beside) {
            self.code.constant("int32_t", "zero", "f->zero");
            self.code.open(self.pass.counting("n", beyond));
            self.code.constant("int32_t", "x", "n + zero");
        } else {
            self.code.open(self.pass.over_row(beyond));
        }
        self.body();
    }

    /// Defines the nodes that change along the row, at column `x`.
    pub fn body(&mut self) {
        self.varying.clone().into_iter().for_each(|id| self.define(id));
    }

    /// Takes a row that nothing else in the function reads or writes.
    pub fn takes_row(&mut self, storage: ir::Storage, name: &str, argument: String) {
        let parameter = format!("{} *restrict {name}", c_type(storage));
        if self.parameters.iter().all(|(other, _)| *other != parameter) {
            self.parameters.push((parameter, argument));
        }
    }

    /// Takes the row that the phase writes to one of its lines, and gives its name.
    pub fn takes_line(&mut self, line: LineId) -> String {
        let (name, y) = (self.pass.line_name(line), plus("y", self.timing.lead));
        let argument = format!("line_row({}, {y})", self.pass.line_address(line));
        self.takes_row(self.pass.graph.lines[line].storage(), &name, argument);
        name
    }

    /// The name of the row that a load or a tap reads. It is declared when it is first asked for.
    pub fn pointer(&mut self, id: Id) -> Option<String> {
        let pass = self.pass;
        let (name, storage, row) = match pass.graph.nodes[id].node {
            Node::Load { buffer, dy, border } => {
                let (image, storage) = (pass.symbols.image(buffer), pass.symbols.storage(buffer));
                let rule = rule(if self.timing.is_periodic { Border::Wrap } else { border });
                let (suffix, y) = match dy == 0 && !self.timing.is_periodic {
                    true => ("row", "y".into()),
                    false => {
                        (&rule["fold_".len()..], format!("{rule}({}, {})", plus("y", dy), pass.height()))
                    }
                };
                let name = format!("{}{}_{suffix}", image.replace(['[', ']'], ""), distance(dy));
                (name, storage, format!("ROW(const {}, f->{image}, {y})", c_type(storage)))
            }
            Node::Tap(line, at) => {
                let name = pass.line_name(line) + &distance(at.y);
                (name, pass.graph.lines[line].storage(), pass.row_of(line, &plus("y", at.y)))
            }
            _ => return None,
        };
        if self.pointers.insert(name.clone()) {
            self.code.pointer(format!("const {}", c_type(storage)), &name, row);
        }
        Some(name)
    }

    fn define(&mut self, id: Id) {
        let (pass, pointer) = (self.pass, self.pointer(id).unwrap_or_default());
        let (symbols, info) = (pass.symbols, &pass.graph.nodes[id]);
        let (storage, any) = (info.storage(), ir::Range::FULL);
        let value = match info.node {
            Node::Constant(_) | Node::Side(_) => return,
            Node::Scalar(value) => {
                let scalar = symbols.scalar(value);
                Operand::new(format!("f->{}", scalar.text), scalar.storage, any).to(storage)
            }
            Node::Coordinate(Axis::X) if pass.cells() > 1 => {
                format!("({})(x / {})", c_type(storage), pass.cells())
            }
            Node::Coordinate(axis) => format!("({}){}", c_type(storage), ["x", "y"][axis as usize]),
            Node::Elem(elem, ref operands) => {
                self.code.quote(&symbols.program.module, info.origin);
                expression(
                    elem,
                    &Vec::from_iter(operands.iter().map(|&it| pass.operand(it))),
                    storage,
                    info.range,
                )
            }
            Node::Load { buffer, .. } => {
                symbols.element(buffer, format!("{pointer}[{}]", symbols.place(buffer, "x"))).to(storage)
            }
            Node::Tap(line, at) => {
                let read = format!("{pointer}[{}]", plus("x", at.x * pass.cells()));
                Operand::new(read, pass.graph.lines[line].storage(), any).to(storage)
            }
            Node::Lookup { table, index } => {
                self.code.quote(&symbols.program.module, info.origin);
                symbols
                    .element(table, format!("{}[{}]", symbols.variable(table), pass.operand(index).text))
                    .to(storage)
            }
            Node::Gather { buffer, x, y } => {
                self.code.quote(&symbols.program.module, info.origin);
                let (ty, place) =
                    (c_type(symbols.storage(buffer)), symbols.place(buffer, &pass.operand(x).text));
                let read = format!(
                    "ROW(const {ty}, f->{}, {})[{place}]",
                    symbols.image(buffer),
                    pass.operand(y).text
                );
                symbols.element(buffer, read).to(storage)
            }
        };
        self.code.constant(c_type(storage), &pass.operand(id).text, value);
    }
}
