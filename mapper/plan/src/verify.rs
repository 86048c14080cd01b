//! Checks that a program of nests is well formed: what is read has been defined or written, each nest's stages have
//! its domain and its layout, and kinds agree.

use ir::{Border, Kind, Scoped, Value};
use rustc_hash::FxHashSet;

use crate::nest::{Buffer, Domain, Expr, Nest, Sink, Source};
use crate::program::{Home, LayerStep, Layout, Parameter, Program, ScalarStep, Step};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

type Checked = Result<(), Malformed>;

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err(Malformed(format!($($message)*)));
        }
    };
}

pub fn verify(program: &Program) -> Checked {
    let mut verifier = Verifier {
        program,
        scalars: Scoped::default(),
        filled: Scoped::default(),
        written: Default::default(),
        loops: 0,
    };
    verifier.steps(&program.body)?;
    for (buffer, info) in &program.buffers {
        require!(
            !matches!(info.home, Home::Output(_)) || verifier.is_filled(buffer),
            "the output {buffer} is not written"
        );
    }
    Ok(())
}

struct Verifier<'p> {
    program: &'p Program,
    scalars: Scoped<Value, ()>,
    /// Whether each buffer is sure to hold something here.
    filled: Scoped<Buffer, bool>,
    written: FxHashSet<Buffer>,
    loops: u32,
}

impl Verifier<'_> {
    fn steps(&mut self, steps: &[Step]) -> Checked {
        steps.iter().try_for_each(|step| self.step(step))
    }

    fn step(&mut self, step: &Step) -> Checked {
        let (read, written) = step.accesses();
        for buffer in read {
            require!(self.is_filled(buffer), "{buffer} is read before it is written");
        }
        match step {
            Step::Scalar(step, _) => self.scalar_step(step)?,
            Step::Nest(nest) => self.nest(nest)?,
            Step::Layer(step) => self.layer(step)?,
            Step::Halo(_, source, _) => self.border(source.border)?,
            Step::If { condition, then, otherwise, .. } => {
                self.scalar(*condition, Some(Kind::Bool))?;
                let [then, otherwise] = [self.scope(then, None)?, self.scope(otherwise, None)?];
                then.intersection(&otherwise).for_each(|&buffer| self.filled.insert(buffer, true));
            }
            Step::Loop(looped) => {
                self.steps(&looped.entry)?;
                for &buffer in &looped.carried {
                    require!(self.is_filled(buffer), "{buffer} has no first value");
                }
                for bound in looped.counter.iter().flat_map(|counter| [counter.start, counter.end]) {
                    self.scalar(bound, Some(Kind::Int))?;
                }
                self.loops += 1;
                self.scope(&looped.body, looped.counter.map(|counter| counter.index))?;
                self.loops -= 1;
            }
            Step::Break(condition, _) => {
                require!(self.loops > 0, "a break is in no loop");
                self.scalar(*condition, Some(Kind::Bool))?;
            }
            Step::Release(buffers) => buffers.iter().for_each(|&buffer| self.filled.insert(buffer, false)),
        }
        written.into_iter().try_for_each(|buffer| self.write(buffer))
    }

    /// Checks steps that may not run, and gives the buffers that they leave filled.
    fn scope(&mut self, steps: &[Step], index: Option<Value>) -> Result<FxHashSet<Buffer>, Malformed> {
        let (scalars, filled) = (self.scalars.enter(), self.filled.enter());
        index.into_iter().for_each(|index| self.scalars.insert(index, ()));
        self.steps(steps)?;
        let left = self.filled.changed_since(filled).filter(|buffer| self.filled[buffer]).collect();
        self.scalars.leave(scalars);
        self.filled.leave(filled);
        Ok(left)
    }

    fn is_filled(&self, buffer: Buffer) -> bool {
        matches!(self.program.buffers[buffer].home, Home::Input(_) | Home::Param(_) | Home::State(_))
            || self.filled.get(&buffer) == Some(&true)
    }

    fn write(&mut self, buffer: Buffer) -> Checked {
        let info = self.program.buffers[buffer];
        require!(!matches!(info.home, Home::Input(_) | Home::Param(_)), "{buffer} is only for reading");
        require!(
            self.written.insert(buffer) || info.is_variable,
            "{buffer} is written twice, but is no variable"
        );
        self.filled.insert(buffer, true);
        Ok(())
    }

    fn scalar(&self, value: Value, kind: Option<Kind>) -> Checked {
        let is_defined = self.program.constants[value].is_some() || self.scalars.contains_key(&value);
        require!(is_defined && self.program.is_scalar(value), "{value} is no scalar that is defined here");
        require!(kind.is_none_or(|kind| kind == self.program.kind(value)), "{value} has the wrong kind");
        Ok(())
    }

    fn border(&self, border: Border) -> Checked {
        border.constant().map_or(Ok(()), |fill| self.scalar(fill, None))
    }

    /// The kind of a buffer that must be a scalar, or else a table.
    fn kind_of(&self, buffer: Buffer, is_scalar: bool) -> Result<Option<Kind>, Malformed> {
        let info = self.program.buffers[buffer];
        let suits =
            if is_scalar { info.domain == Domain::Scalar } else { matches!(info.domain, Domain::Table(_)) };
        require!(suits, "{buffer} has the wrong domain");
        Ok(Some(info.storage.kind()))
    }

    fn scalar_step(&mut self, step: &ScalarStep) -> Checked {
        match *step {
            ScalarStep::Elem { dest, elem, ref operands } => {
                operands.iter().try_for_each(|&operand| self.scalar(operand, None))?;
                self.elem(dest, elem, operands)?;
                self.scalars.insert(dest, ());
            }
            ScalarStep::Side { dest, .. } => self.scalars.insert(dest, ()),
            ScalarStep::Get { dest, buffer } => {
                self.scalars.insert(dest, ());
                self.scalar(dest, self.kind_of(buffer, true)?)?;
            }
            ScalarStep::Set { buffer, value } => self.scalar(value, self.kind_of(buffer, true)?)?,
            ScalarStep::Extract { dest, buffer, index } => {
                self.scalar(index, Some(Kind::Int))?;
                self.scalars.insert(dest, ());
                self.scalar(dest, self.kind_of(buffer, false)?)?;
            }
            ScalarStep::Insert { buffer, index, item } => {
                self.scalar(index, Some(Kind::Int))?;
                self.scalar(item, self.kind_of(buffer, false)?)?;
            }
            ScalarStep::List { buffer, ref items } => {
                self.has_length(buffer, items.len())?;
                items.iter().try_for_each(|&item| self.scalar(item, self.kind_of(buffer, false)?))?;
            }
            ScalarStep::Data { buffer, ref elements } => self.has_length(buffer, elements.len())?,
        }
        Ok(())
    }

    fn layer(&self, LayerStep { layer, sources, weights, parameters, results, .. }: &LayerStep) -> Checked {
        require!(
            (sources.len(), results.len()) == (layer.sources(), layer.results()),
            "a layer lacks channels"
        );
        let domain = |buffer: Buffer| self.program.buffers[buffer].domain;
        for &buffer in sources.iter().chain(results) {
            require!(domain(buffer) == domain(results[0]), "{buffer} has the wrong domain");
        }
        parameters.iter().chain([&Parameter::Each(*weights)]).try_for_each(|&parameter| match parameter {
            Parameter::Shared(scalar) => self.scalar(scalar, None),
            Parameter::Each(table) => self.kind_of(table, false).map(drop),
        })
    }

    fn has_length(&self, buffer: Buffer, length: usize) -> Checked {
        require!(
            self.program.buffers[buffer].domain == Domain::Table(length as u32),
            "{buffer} has the wrong domain"
        );
        Ok(())
    }

    fn elem(&self, dest: Value, elem: ir::Elem, operands: &[Value]) -> Checked {
        require!(operands.len() == elem.arity(), "`{elem}` has {} operands", operands.len());
        let kinds: Vec<Kind> = operands.iter().map(|&operand| self.program.kind(operand)).collect();
        let alike = &kinds[usize::from(elem == ir::Elem::Select)..];
        let agrees =
            alike.iter().all(|&kind| kind == alike[0]) && elem.result_kind(&kinds) == self.program.kind(dest);
        require!(agrees, "the kinds of `{elem}` for {dest} disagree");
        Ok(())
    }

    fn nest(&mut self, nest: &Nest) -> Checked {
        let program = self.program;
        // The stages that have a value at each point of the nest, and the buffers that it can only index.
        let (mut points, mut wholes) = (FxHashSet::default(), FxHashSet::default());
        for stage in &nest.stages {
            let value = stage.value;
            if let Expr::Load(buffer) = stage.expr {
                let info = program.buffers[buffer];
                require!(info.storage.kind() == program.kind(value), "{value} has the wrong kind");
                wholes.insert(value);
                if info.domain == nest.domain && (info.layout == Layout::Bits) == nest.is_bitwise {
                    points.insert(value);
                }
                continue;
            }
            let indexed = match &stage.expr {
                Expr::Lookup { table, .. } | Expr::Slice { table, .. } => vec![*table],
                Expr::Loop(looped) => {
                    looped.inputs.iter().copied().filter(|it| wholes.contains(it)).collect()
                }
                other => Vec::from_iter(other.distant()),
            };
            if let Some(source) = stage.expr.mapped() {
                require!(wholes.contains(&source), "{value} resamples what is not loaded");
            }
            if let Expr::Resample(_, map) = &stage.expr {
                require!(map.x.axis != map.y.axis, "both maps of {value} follow one axis");
            }
            require!(
                Domain::of(&program.module.values[value].ty) == nest.domain,
                "{value} has the wrong domain"
            );
            for operand in stage.expr.operands().into_iter().filter(|operand| !points.contains(operand)) {
                match indexed.contains(&operand) {
                    true => {
                        require!(wholes.contains(&operand), "{value} indexes {operand}, which is not loaded")
                    }
                    false => self.scalar(operand, None)?,
                }
            }
            if let Expr::Elem(elem, operands) = &stage.expr {
                self.elem(value, *elem, operands)?;
            }
            if let Some((Source { value: source, halo, .. }, reach)) = stage.expr.neighbours() {
                require!(points.contains(&source), "{value} reads the neighbours of a scalar");
                require!(halo.is_some_and(|halo| halo.union(reach) == halo), "{value} reads beyond its halo");
            }
            points.insert(value);
        }
        require!(!nest.sinks.is_empty(), "a nest has no sink");
        for (place, sink) in nest.sinks.iter().enumerate() {
            for value in sink.values() {
                require!(points.contains(value), "{value} is no stage of the nest that consumes it");
            }
            match *sink {
                Sink::Store { buffer, value } => {
                    let info = program.buffers[buffer];
                    require!(info.domain == nest.domain, "{buffer} has the wrong domain");
                    require!(info.storage.kind() == program.kind(value), "{value} has the wrong kind");
                }
                _ => require!(place + 1 == nest.sinks.len(), "only the last sink may be other than a store"),
            }
            if let Sink::Call { routine, .. } = sink {
                routine.scalars().into_iter().try_for_each(|scalar| self.scalar(scalar, None))?;
            }
            sink.result().into_iter().for_each(|result| self.scalars.insert(result, ()));
        }
        Ok(())
    }
}
