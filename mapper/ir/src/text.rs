//! The text form of a module, for people to read.

use std::fmt::{self, Display, Formatter};

use crate::{Block, Filter, InstKind, Loop, LoopKind, Module, Op, Origin, Tap, Value};

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let operands = list(self.operands());
        let neighbours = |diagonal: bool| if diagonal { 8 } else { 4 };
        match self {
            Self::Const(literals) if literals.len() == 1 => write!(f, "const {}", literals[0]),
            Self::Const(literals) => write!(f, "const [{}]", list(literals.iter())),
            Self::Input { index, element: None } => write!(f, "input {index}"),
            Self::Input { index, element: Some(element) } => write!(f, "input {index} element {element}"),
            Self::Param { index } => write!(f, "param {index}"),
            Self::Coordinate(axis) => write!(f, "coordinate {axis}"),
            Self::Elem(elem, _) => write!(f, "{elem} {operands}"),
            Self::Splat(_) => write!(f, "splat {operands}"),
            Self::Array(_) => write!(f, "array {operands}"),
            Self::Index { .. } => write!(f, "index {operands}"),
            Self::Insert { .. } => write!(f, "insert {operands}"),
            Self::Slice { .. } => write!(f, "slice {operands}"),
            Self::Swizzle { items, .. } => write!(f, "swizzle {operands} [{}]", list(items.iter())),
            Self::Matmul { .. } => write!(f, "matmul {operands}"),
            Self::Transpose(_) => write!(f, "transpose {operands}"),
            Self::Shift { source, dx, dy, border } => write!(f, "shift {source}, {dx}, {dy} border {border}"),
            Self::Template { filter, source, taps, border } => {
                let tap = |Tap { dx, dy, weight }: &Tap| match filter {
                    Filter::Linear => format!("{weight}@({dx}, {dy})"),
                    _ => format!("({dx}, {dy})"),
                };
                write!(f, "template.{filter} {source} [{}] border {border}", list(taps.iter().map(tap)))
            }
            Self::At { .. } => write!(f, "at {operands}"),
            Self::Reduce { combine, .. } => write!(f, "reduce.{combine} {operands}"),
            Self::Scan { combine, axis, backward, .. } => {
                write!(f, "scan.{combine} {operands} along {}{axis}", if *backward { '-' } else { '+' })
            }
            Self::Histogram { .. } => write!(f, "histogram {operands}"),
            Self::Grow { diagonal, .. } => write!(f, "grow.{} {operands}", neighbours(*diagonal)),
            Self::Label { diagonal, .. } => write!(f, "label.{} {operands}", neighbours(*diagonal)),
        }
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "size {}x{}", self.size[0], self.size[1])?;
        for (role, ports) in [("input", &self.inputs), ("param", &self.params), ("output", &self.outputs)] {
            for (index, port) in ports.iter().enumerate() {
                writeln!(f, "{role} {index} {}: {} as {}", port.name, port.ty, port.storage)?;
            }
        }
        Printer { module: self, out: f, depth: 0, origin: None }.block(&self.body)
    }
}

struct Printer<'a, 'b> {
    module: &'a Module,
    out: &'a mut Formatter<'b>,
    depth: usize,
    /// The source line last shown.
    origin: Option<Origin>,
}

impl Printer<'_, '_> {
    fn line(&mut self, text: impl Display) -> fmt::Result {
        writeln!(self.out, "{:indent$}{text}", "", indent = 4 * self.depth)
    }

    fn definition(&self, value: Value) -> String {
        let info = &self.module.values[value];
        match &info.name {
            Some(name) => format!("{value} {name}: {}", info.ty),
            None => format!("{value}: {}", info.ty),
        }
    }

    fn results(&self, values: impl Iterator<Item = Value>) -> String {
        let results = list(values.map(|value| self.definition(value)));
        if results.is_empty() { results } else { results + " = " }
    }

    fn nested(&mut self, header: impl Display, block: &Block) -> fmt::Result {
        self.line(header)?;
        self.depth += 1;
        self.block(block)?;
        self.depth -= 1;
        Ok(())
    }

    fn block(&mut self, block: &Block) -> fmt::Result {
        for inst in &block.insts {
            if self.origin.replace(inst.origin) != Some(inst.origin) {
                let source = &self.module.origins[inst.origin];
                let task = source.task.map(|task| format!(" in {task} {}", self.module.tasks[task]));
                let task = task.unwrap_or_default();
                self.line(format_args!("// {}:{}{task}: {}", source.file, source.line, source.text))?;
            }
            self.inst(&inst.kind)?;
        }
        if block.yields.is_empty() {
            Ok(())
        } else {
            self.line(format_args!("yield {}", list(&block.yields)))
        }
    }

    fn inst(&mut self, inst: &InstKind) -> fmt::Result {
        match inst {
            InstKind::Eval { dest, op } => {
                return self.line(format_args!("{} = {op}", self.definition(*dest)));
            }
            InstKind::Break { condition, values } => {
                return self.line(format_args!("break ({}) if {condition}", list(values)));
            }
            InstKind::If { condition, then, otherwise, results } => {
                self.nested(
                    format_args!("{}if {condition} {{", self.results(results.iter().copied())),
                    then,
                )?;
                self.nested("} else {", otherwise)?;
            }
            InstKind::Where { mask, body } => self.nested(format_args!("where {mask} {{"), body)?,
            InstKind::Loop(Loop { kind, carried, body }) => {
                let header = match kind {
                    LoopKind::Counted { index, start, end } => format!("for {index} in {start}..{end}"),
                    LoopKind::Open => "loop".into(),
                    LoopKind::PerPixel { active } => format!("loop over pixels {active}"),
                };
                let results = self.results(carried.iter().map(|carried| carried.result));
                let state =
                    list(carried.iter().map(|it| format!("{} = {} in {}", it.current, it.init, it.range)));
                self.nested(format_args!("{results}{header} carrying ({state}) {{"), body)?;
            }
        }
        self.line("}")
    }
}
