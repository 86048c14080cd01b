//! Finds the scalar outputs whose stores were clamped, without a change to the code that computes them.
//!
//! Only an output that ends at a limit of its type can have saturated, and range analysis clears most of those. For
//! the rest, a *probe* runs on this computer: the same program, whose outputs are the extremes that it tried to store.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use mlang::program::{
    BinaryOp, Block, Op, Output, Statement, StatementKind, UnaryOp, Value, ValueId, Variable, VariableId,
};
use mlang::{Kind, Span, Spread, Storage, StorageType};

use crate::{
    Arguments, Buffers, Element, Error, Executable, Number, Options, Passes, Port, Program, Run, Slice,
    Target, sizes,
};

/// An output, or an element of a table, that holds a limit of its type in place of a value beyond it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Saturation {
    pub port: Port,
    pub limit: i64,
    /// The furthest beyond the limit that the program tried to store.
    pub wanted: Number,
}

impl fmt::Display for Saturation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Saturation { port, limit, wanted } = self;
        write!(formatter, "`{port}` has saturated: {wanted} was stored as {limit}; declare a wider type, ")?;
        write!(formatter, "or write `{}(…)` if that is meant", port.element)
    }
}

/// Tells which outputs of an [`Executable`] have saturated. A conversion such as `u8(v)` is meant, and does not count.
pub struct SaturationCheck {
    program: Program,
    options: Options,
    clamps: OnceLock<Result<Vec<Clamp>, Error>>,
    probe: OnceLock<Result<Executable, Error>>,
}

/// One side of the conversion of what is stored to an output.
struct Clamp {
    output: usize,
    /// What the `Store` takes, and what that was before the conversion.
    stored: ValueId,
    wanted: ValueId,
    limit: i64,
}

impl Clamp {
    fn is_upper(&self) -> bool {
        self.limit > 0
    }
}

impl SaturationCheck {
    /// `executable` was compiled from `program`. Nothing is worked out until a run needs it.
    pub fn new(program: &Program, executable: &Executable) -> Result<SaturationCheck, Error> {
        let is_reference = executable.target() == Target::reference();
        let target = if is_reference { Target::reference() } else { Target::named("host")? };
        let options = executable.sizes().options(target, &program.interface().inputs);
        Ok(SaturationCheck {
            program: program.clone(),
            options,
            clamps: OnceLock::new(),
            probe: OnceLock::new(),
        })
    }

    /// `run` is what `arguments` gave.
    pub fn check(&self, arguments: &Arguments, run: &Run) -> Result<Vec<Saturation>, Error> {
        self.find(|output| Some(run.outputs[output].data().into()), |probe| probe.run(arguments))
    }

    /// As [`check`](SaturationCheck::check), after a run in `buffers`.
    pub fn check_buffers(&self, buffers: &Buffers) -> Result<Vec<Saturation>, Error> {
        let interface = self.program.interface();
        self.find(
            |output| buffers.result(&interface.outputs[output].name),
            |probe| probe.run(&buffers.to_arguments(interface, probe.sizes())?),
        )
    }

    fn find<'a>(
        &self,
        result: impl Fn(usize) -> Option<Slice<'a>>,
        run_again: impl FnOnce(&Executable) -> Result<Run, Error>,
    ) -> Result<Vec<Saturation>, Error> {
        let ports = &self.program.interface().outputs;
        let is_at = |output: usize, limit: i64| result(output).is_some_and(|it| it.contains_integer(limit));
        let is_at_a_limit = |(output, port): (usize, &Port)| {
            !port.is_image
                && limits(port.element).is_some_and(|limits| limits.iter().any(|&limit| is_at(output, limit)))
        };
        if !ports.iter().enumerate().any(is_at_a_limit) {
            return Ok(Vec::new());
        }
        let clamps = self.clamps.get_or_init(|| self.clamps()).as_ref().map_err(Error::clone)?;
        if !clamps.iter().any(|clamp| is_at(clamp.output, clamp.limit)) {
            return Ok(Vec::new());
        }
        let probe = self.probe.get_or_init(|| self.probe(clamps)).as_ref().map_err(Error::clone)?;
        let mut found = Vec::<Saturation>::new();
        for (clamp, extremes) in clamps.iter().zip(run_again(probe)?.outputs) {
            let (port, limit) = (&ports[clamp.output], clamp.limit);
            // An f32 is rounded first, so one that is less than half beyond the limit is not clamped.
            let excess = |number: &Number| {
                let whole = if let Number::Float(value) = *number {
                    value.round_ties_even() as i128
                } else {
                    number.to_i64().into()
                };
                whole.saturating_sub(limit.into()).saturating_mul(if clamp.is_upper() { 1 } else { -1 })
            };
            let wanted = extremes.numbers().max_by_key(excess).filter(|number| excess(number) > 0);
            if is_at(clamp.output, limit) && found.iter().all(|known| known.port != *port) {
                found.extend(wanted.map(|wanted| Saturation { port: port.clone(), limit, wanted }));
            }
        }
        Ok(found)
    }

    /// Those that range analysis cannot rule out.
    fn clamps(&self) -> Result<Vec<Clamp>, Error> {
        let (typed, ports) = (&*self.program.typed, &self.program.interface().outputs);
        let (module, values) = ir::lower_values(typed, &sizes::resolve(typed, &self.options)?);
        let ranges = ir::Ranges::of(&module, &Passes::all().0);
        // For each value that is a conversion, or a part or a copy of one, what was converted.
        let (mut converted, mut clamps) = (HashMap::new(), Vec::new());
        walk(&mut typed.body.clone(), &mut |statement| {
            match statement.kind {
                StatementKind::Define { result, op: Op::Unary(UnaryOp::Saturate(_), wanted) } => {
                    converted.insert(result, wanted);
                }
                StatementKind::Define {
                    result,
                    op: Op::Broadcast(whole) | Op::Index { array: whole, .. },
                } => {
                    converted.extend(converted.get(&whole).map(|&wanted| (result, wanted)));
                }
                StatementKind::Store { variable, value: stored, .. }
                    if let Some(output) =
                        typed.outputs.iter().position(|output| output.variable == variable)
                        && let Some(&wanted) = converted.get(&stored).filter(|_| !ports[output].is_image) =>
                {
                    let range = values[wanted.index()].filter(|_| typed.value(wanted).ty.kind == Kind::Int);
                    let may_pass = |&limit: &i64| {
                        range
                            .map(|value| ranges[value])
                            .is_none_or(|it| if limit > 0 { it.max > limit } else { it.min < limit })
                    };
                    let sides = limits(ports[output].element).into_iter().flatten().filter(may_pass);
                    clamps.extend(sides.map(|limit| Clamp { output, stored, wanted, limit }));
                }
                _ => {}
            }
            Vec::new()
        });
        Ok(clamps)
    }

    /// Has an output for each of `clamps`, in place of the program's own.
    fn probe(&self, clamps: &[Clamp]) -> Result<Executable, Error> {
        let mut probe = Probe(mlang::Program::clone(&self.program.typed));
        let (mut body, outputs) = (std::mem::take(&mut probe.0.body), std::mem::take(&mut probe.0.outputs));
        let start: Block =
            clamps.iter().flat_map(|clamp| probe.declare(clamp, outputs[clamp.output].span)).collect();
        walk(&mut body, &mut |statement| {
            let StatementKind::Store { variable, value, .. } = statement.kind else { return Vec::new() };
            let here = clamps
                .iter()
                .enumerate()
                .filter(|(_, it)| (outputs[it.output].variable, it.stored) == (variable, value));
            here.flat_map(|(index, clamp)| probe.track(index, clamp, statement.span)).collect()
        });
        probe.0.body = [start, body].concat();
        Program::of(Arc::new(probe.0)).compile(&self.options)
    }
}

struct Probe(mlang::Program);

impl Probe {
    /// Adds the output of `clamp`. It starts as zeros, which every type holds.
    fn declare(&mut self, clamp: &Clamp, span: Span) -> [Statement; 2] {
        let index = self.0.outputs.len();
        let (program, name) = (&mut self.0, format!("extreme{index}"));
        let wanted = &program.value(clamp.wanted).ty;
        let ty = StorageType {
            storage: Storage::widest(wanted.kind),
            shape: wanted.shape.clone(),
            spread: Spread::Scalar,
        };
        let zeros = match wanted.kind {
            Kind::F32 => mlang::Data::F32(mlang::Array::zeros(&ty.shape[..])),
            _ => mlang::Data::Int(mlang::Array::zeros(&ty.shape[..])),
        };
        // An underscore more than any name starts with keeps it apart from the inputs.
        let underscores = program
            .names
            .iter()
            .map(|named| named.name.bytes().take_while(|&byte| byte == b'_').count())
            .max();
        let (name, variable) =
            ("_".repeat(underscores.unwrap_or(0) + 1) + &name, VariableId(program.variables.len() as u32));
        program.variables.push(Variable { name: name.clone(), ty: ty.clone(), size: None });
        program.outputs.push(Output { name, ty, variable, span });
        let (value, define) = self.define(clamp, Op::Constant(zeros.into()));
        [define, StatementKind::Declare { variable, value }].map(|kind| Statement { kind, span })
    }

    fn track(&mut self, output: usize, clamp: &Clamp, span: Span) -> [Statement; 3] {
        let (variable, op) =
            (self.0.outputs[output].variable, if clamp.is_upper() { BinaryOp::Max } else { BinaryOp::Min });
        let (before, read) = self.define(clamp, Op::Read(variable));
        let (value, widen) = self.define(clamp, Op::Binary(op, before, clamp.wanted));
        [read, widen, StatementKind::Store { variable, indices: Vec::new(), value }]
            .map(|kind| Statement { kind, span })
    }

    fn define(&mut self, clamp: &Clamp, op: Op) -> (ValueId, StatementKind) {
        let result = ValueId(self.0.values.len() as u32);
        self.0.values.push(Value { name: None, ..self.0.value(clamp.wanted).clone() });
        (result, StatementKind::Define { result, op })
    }
}

/// Visits in the program's order each statement that can store to an output, and inserts after it what `visit` gives.
fn walk(block: &mut Block, visit: &mut impl FnMut(&Statement) -> Block) {
    for mut statement in std::mem::take(block) {
        match &mut statement.kind {
            StatementKind::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| walk(arm, visit))
            }
            StatementKind::While { body, .. } | StatementKind::For { body, .. } => walk(body, visit),
            _ => {}
        }
        let after = visit(&statement);
        block.push(statement);
        block.extend(after);
    }
}

/// The least and the greatest value of an integer type.
fn limits(element: Element) -> Option<[i64; 2]> {
    match element {
        Element::U8 => Some([0, u8::MAX.into()]),
        Element::I8 => Some([i8::MIN, i8::MAX].map(i64::from)),
        Element::U16 => Some([0, u16::MAX.into()]),
        Element::I16 => Some([i16::MIN, i16::MAX].map(i64::from)),
        Element::U32 => Some([0, u32::MAX.into()]),
        Element::I32 => Some([i32::MIN, i32::MAX].map(i64::from)),
        Element::I64 => Some([i64::MIN, i64::MAX]),
        Element::Bool | Element::F32 => None,
    }
}
