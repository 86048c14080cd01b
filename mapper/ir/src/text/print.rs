//! Prints a module.
//!
//! Values are numbered as they appear and single constants are written in place, so that the text does not depend
//! on what the passes made and dropped along the way.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::SecondaryMap;

use crate::{
    Axis, Block, Border, Combine, Filter, InstKind, KernelCall, Kind, Loop, LoopKind, Module, Op, Origin,
    Port, Range, Tap, Value,
};

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn along(axis: Axis, backward: bool) -> String {
    format!("along {}{axis}", if backward { '-' } else { '+' })
}

impl Op {
    fn text(&self, name: impl Fn(Value) -> String) -> String {
        let operands = list(self.operands().into_iter().map(&name));
        let neighbours = |diagonal: bool| if diagonal { 8 } else { 4 };
        let outside = |border: Border| border.constant().map_or_else(|| border.to_string(), &name);
        match *self {
            Self::Const(ref literals) => format!("const [{}]", list(literals.iter())),
            Self::Input { index, element: None } => format!("input {index}"),
            Self::Input { index, element: Some(element) } => format!("input {index} element {element}"),
            Self::Param { index } => format!("param {index}"),
            Self::Side(side) => format!("side {side}"),
            Self::Coordinate(axis) => format!("coordinate {axis}"),
            Self::Elem(elem, _) => format!("{elem} {operands}"),
            Self::Splat(_) => format!("splat {operands}"),
            Self::Array(_) => format!("array {operands}"),
            Self::Index { .. } => format!("index {operands}"),
            Self::Insert { .. } => format!("insert {operands}"),
            Self::Reshape(_) => format!("reshape {operands}"),
            Self::Slice { .. } => format!("slice {operands}"),
            Self::Swizzle { ref items, .. } => format!("swizzle {operands} [{}]", list(items.iter())),
            Self::Matmul { .. } => format!("matmul {operands}"),
            Self::Transpose(_) => format!("transpose {operands}"),
            Self::Shift { source, dx, dy, border } => {
                format!("shift {} border {}", list([source, dx, dy].map(&name)), outside(border))
            }
            Self::Template { filter, source, ref taps, border } => {
                let tap = |Tap { dx, dy, weight }: &Tap| match filter {
                    Filter::Linear => format!("{weight}@({dx}, {dy})"),
                    _ => format!("({dx}, {dy})"),
                };
                let taps = list(taps.iter().map(tap));
                format!("template.{filter} {} [{taps}] border {}", name(source), outside(border))
            }
            Self::At { border: Border::Nearest, .. } => format!("at {operands}"),
            Self::At { source, x, y, border } => {
                format!("at {} border {}", list([source, x, y].map(&name)), outside(border))
            }
            Self::Sample { .. } => format!("sample {operands}"),
            Self::Reduce { combine, .. } => format!("reduce.{combine} {operands}"),
            Self::Scan { combine, axis, backward, .. } => {
                format!("scan.{combine} {operands} {}", along(axis, backward))
            }
            Self::Scatter { combine, .. } => format!("scatter.{combine} {operands}"),
            Self::Histogram { combine: Combine::Sum, .. } => format!("histogram {operands}"),
            Self::Histogram { combine, .. } => format!("histogram.{combine} {operands}"),
            Self::Grow { diagonal, .. } => format!("grow.{} {operands}", neighbours(diagonal)),
            Self::Layer { .. } => format!("layer {operands}"),
            Self::Channel { channel, .. } => format!("channel {channel} of {operands}"),
            Self::Label { diagonal, .. } => format!("label.{} {operands}", neighbours(diagonal)),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.text(|value| value.to_string()))
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut printer = Printer::new(self, None, f);
        printer.header()?;
        printer.block(&self.body)
    }
}

pub struct Printer<'a, 'b> {
    module: &'a Module,
    ranges: Option<&'a SecondaryMap<Value, Range>>,
    out: &'a mut Formatter<'b>,
    depth: usize,
    /// The source line last shown.
    origin: Option<Origin>,
    /// What stands for each value that has been defined.
    names: SecondaryMap<Value, String>,
    numbered: usize,
}

impl<'a, 'b> Printer<'a, 'b> {
    /// With `ranges`, each integer's is shown beside its type.
    pub fn new(
        module: &'a Module,
        ranges: Option<&'a SecondaryMap<Value, Range>>,
        out: &'a mut Formatter<'b>,
    ) -> Self {
        Self { module, ranges, out, depth: 0, origin: None, names: SecondaryMap::new(), numbered: 0 }
    }

    /// The size, the ports and the tasks.
    pub fn header(&mut self) -> fmt::Result {
        let (module, f) = (self.module, &mut *self.out);
        writeln!(f, "size {}{}", module.size, if module.is_split { " split" } else { "" })?;
        for (role, ports) in
            [("input", &module.inputs), ("param", &module.params), ("output", &module.outputs)]
        {
            for (index, port) in ports.iter().enumerate() {
                let default = (!port.default.is_empty()).then(|| format!(" = [{}]", list(&port.default)));
                let (Port { name, storage, .. }, ty) = (port, port.ty.text(Some(module.size)));
                writeln!(f, "{role} {index} {name}: {ty} as {storage}{}", default.unwrap_or_default())?;
            }
        }
        for (task, KernelCall { name, caller }) in &module.tasks {
            writeln!(f, "{task} {name}{}", caller.map(|caller| format!(" in {caller}")).unwrap_or_default())?;
        }
        Ok(())
    }

    pub fn line(&mut self, text: impl Display) -> fmt::Result {
        writeln!(self.out, "{:indent$}{text}", "", indent = 4 * self.depth)
    }

    pub fn uses(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| &self.names[value]))
    }

    pub fn name(&self, value: Value) -> &str {
        &self.names[value]
    }

    pub fn rename(&mut self, value: Value, name: String) {
        self.names[value] = name;
    }

    pub fn op(&self, op: &Op) -> String {
        op.text(|value| self.names[value].clone())
    }

    pub fn border(&self, border: Border) -> String {
        format!(
            "border {}",
            border.constant().map_or_else(|| border.to_string(), |fill| self.names[fill].clone())
        )
    }

    fn number(&mut self, value: Value) -> String {
        self.names[value] = format!("v{}", self.numbered);
        self.numbered += 1;
        self.names[value].clone()
    }

    /// The left side of an instruction.
    pub fn results(&mut self, values: impl IntoIterator<Item = Value>) -> String {
        let results = list(values.into_iter().map(|value| {
            let (info, number) = (&self.module.values[value], self.number(value));
            let name = info.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
            let range = self
                .ranges
                .filter(|_| info.ty.kind == Kind::Int)
                .map(|ranges| format!(" in {}", ranges[value]));
            format!("{number}{name}: {}{}", info.ty.text(Some(self.module.size)), range.unwrap_or_default())
        }));
        if results.is_empty() { results } else { results + " = " }
    }

    /// Writes a line, and indents what follows until `close`.
    pub fn open(&mut self, header: impl Display) -> fmt::Result {
        self.line(header)?;
        self.depth += 1;
        Ok(())
    }

    pub fn close(&mut self) {
        self.depth -= 1;
    }

    /// Quotes a source line, unless it is the last one quoted.
    pub fn source_line(&mut self, origin: Origin) -> fmt::Result {
        if self.origin.replace(origin) != Some(origin) {
            let source = &self.module.origins[origin];
            let task = source.task.map(|task| format!(" in {task} {}", self.module.tasks[task].name));
            let task = task.unwrap_or_default();
            let comment = format!("// {}:{}{task}: {}", source.file, source.line, source.text);
            self.line(comment.replace(char::is_control, " "))?;
        }
        Ok(())
    }

    fn nested(&mut self, header: impl Display, block: &Block) -> fmt::Result {
        self.open(header)?;
        self.block(block)?;
        self.close();
        Ok(())
    }

    fn block(&mut self, block: &Block) -> fmt::Result {
        for inst in &block.insts {
            if let InstKind::Eval { dest, op: Op::Const(ref literals) } = inst.kind
                && self.module.values[dest].ty.shape.is_empty()
            {
                self.names[dest] = literals[0].to_string();
                continue;
            }
            self.source_line(inst.origin)?;
            self.inst(&inst.kind)?;
        }
        if block.yields.is_empty() {
            Ok(())
        } else {
            self.line(format!("yield {}", self.uses(&block.yields)))
        }
    }

    fn inst(&mut self, inst: &InstKind) -> fmt::Result {
        match inst {
            InstKind::Eval { dest, op } => {
                let line = self.results([*dest]) + &self.op(op);
                return self.line(line);
            }
            InstKind::Break { condition, values } => {
                return self.line(format!("break ({}) if {}", self.uses(values), self.names[*condition]));
            }
            InstKind::If { condition, then, otherwise, results } => {
                let results = self.results(results.iter().copied());
                self.nested(format!("{results}if {} {{", self.names[*condition]), then)?;
                self.nested("} else {", otherwise)?;
            }
            InstKind::Where { mask, body } => self.nested(format!("where {} {{", self.names[*mask]), body)?,
            InstKind::Loop(looped) => return self.looped(looped),
        }
        self.line("}")
    }

    pub fn looped(&mut self, Loop { kind, carried, body }: &Loop) -> fmt::Result {
        let results = self.results(carried.iter().map(|carried| carried.result));
        let state = list(carried.iter().map(|carried| {
            format!("{} = {} in {}", self.number(carried.current), self.names[carried.init], carried.range)
        }));
        let header = match *kind {
            LoopKind::Counted { index, start, end } => {
                format!("for {} in {}..{}", self.number(index), self.names[start], self.names[end])
            }
            LoopKind::Open => "loop".into(),
            LoopKind::PerPixel { active } => format!("loop over pixels {}", self.names[active]),
            LoopKind::Recurrence { axis, backward } => format!("loop {}", along(axis, backward)),
        };
        self.nested(format_args!("{results}{header} carrying ({state}) {{"), body)?;
        self.line("}")
    }
}
