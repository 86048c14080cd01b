//! Compiles the shader of a draw, and starts it.

use codegen::mir::File;
use codegen::{DumpStage, Error, Resource};
use ir::{Elem, Kind, Pass};
use lir::{Object, Op, Val};
use plan::{Buffer, Expr, Index, Nest, PerAxis, Point, Reach, Span};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::fragment::{Fragment, Interface, Scope, Stages};
use crate::shader::Shader;
use crate::view::{Binding, Columns, View};

/// A nest with more operations for each point has one pixel to a fragment, which bounds its code and its registers.
const MOST_OPERATIONS_IN_FOURS: u32 = 400;
/// The same for all the lanes of a longer run.
const MOST_OPERATIONS_IN_RUNS: u32 = 256;

/// An effect of the controller.
pub enum Command {
    /// With the letter of the file. Its operand is the binding's base, if that has one.
    Bind(&'static str, usize, Binding),
    /// Sets a component of the constant registers to its operand.
    Set(u32),
    Draw {
        shader: usize,
        extent: Point,
        objects: Vec<Object>,
    },
}

/// A nest, and where the buffers that it loads lie.
pub struct Reads<'n> {
    pub nest: &'n Nest,
    pub views: FxHashMap<Buffer, View>,
}

/// A draw that is ready to be started.
pub struct Draw {
    shader: Shader,
    interface: Interface,
    columns: Columns,
    extent: Point,
    /// How long it is expected to take.
    cycles: f64,
    lir: Option<String>,
}

impl Lowering<'_> {
    /// How to cut the columns of a nest so that a pixel does up to `most_lanes` of them, as the components of its
    /// registers. It has no parts if that saves fewer cycles than the draws of the row's ends would take to start.
    fn in_runs(&self, reads: &Reads, extent: Point, most_lanes: u32) -> Vec<Columns> {
        let stages = || reads.nest.stages.iter().map(|stage| &stage.expr);
        let operations = stages().fold(2, |sum: u32, expr| sum.saturating_add(expr.operations()));
        let is_wanted =
            [Pass::PackLanes, Pass::KeepVectors].into_iter().all(|pass| self.passes.enabled(pass));
        if !is_wanted
            || operations > MOST_OPERATIONS_IN_FOURS
            || reads.views.values().any(|view| view.channels > 1)
        {
            return Vec::new();
        }
        let reach = stages().filter_map(|expr| match expr {
            Expr::Stencil(.., taps) => Some(Reach::of_taps(taps).x),
            Expr::Read(_, PerAxis { x: Index::Shifted(offset), .. }) => Some(Span::at(*offset)),
            _ => None,
        });
        let reach = reach.fold(Span::default(), Span::union);
        let suits = |&lanes: &u32| {
            lanes == 4
                || self.passes.enabled(Pass::Unroll)
                    && lanes * operations <= MOST_OPERATIONS_IN_RUNS
                    && lanes <= extent.x as u32 / 4
        };
        let Some(lanes) = (2..=most_lanes.ilog2()).rev().map(|bits| 1 << bits).find(suits) else {
            return Vec::new();
        };
        let parts = Columns::in_runs(extent.x, lanes, reach);
        let covered =
            parts.iter().filter(|part| part.lanes > 1).map(|part| part.texels * lanes as i32).sum::<i32>();
        let pixels_at_once = self.machine.cores * self.machine.group_pixels;
        let saved = 0.75 * f64::from(covered) * f64::from(extent.y) * f64::from(operations)
            / f64::from(pixels_at_once);
        if saved > (parts.len() - 1) as f64 * f64::from(self.machine.controller.draw) {
            parts
        } else {
            Vec::new()
        }
    }

    /// The draws of `build`: in runs of up to `most_lanes` if that fits and is predicted to be faster, and else pixel by pixel.
    pub(super) fn draws(
        &mut self,
        reads: &Reads,
        extent: Point,
        most_lanes: u32,
        build: &dyn Fn(&mut Stages),
    ) -> Result<Vec<Draw>, Error> {
        let cycles = |draws: &[Draw]| draws.iter().map(|draw| draw.cycles).sum::<f64>();
        let plain = self.compile(reads, Columns::one_by_one(extent.x), extent.y, build)?;
        let parts = self.in_runs(reads, extent, most_lanes).into_iter();
        match parts
            .map(|columns| self.compile(reads, columns, extent.y, build))
            .collect::<Result<Vec<_>, _>>()
        {
            Ok(draws) if !draws.is_empty() && cycles(&draws) <= plain.cycles => Ok(draws),
            Ok(_) | Err(Error::TooBig { .. }) => Ok(vec![plain]),
            fault => fault,
        }
    }

    fn compile(
        &mut self,
        reads: &Reads,
        columns: Columns,
        height: i32,
        build: &dyn Fn(&mut Stages),
    ) -> Result<Draw, Error> {
        let scope =
            Scope { program: self.program, nest: reads.nest, scalars: &self.scalars, views: &reads.views };
        let mut stages = Stages::new(Fragment::new(&mut self.lir, self.passes, columns, height), scope);
        stages.fragment.reassociates = self.is_approximate && self.passes.enabled(Pass::Algebra);
        build(&mut stages);
        let extent = stages.fragment.extent;
        let (function, interface) = stages.fragment.finish();
        let textures = self.machine.limits().registers('t');
        Error::check(Resource::Registers(File::numbered(3)), interface.textures.len() as u64, textures)?;
        let pixels_at_once = f64::from(self.machine.cores * self.machine.group_pixels);
        let memory_cycles = self.memory_cycles(&interface, extent) / extent.area() as f64 * pixels_at_once;
        let shader = self.compiler.compile(&function, &interface.intrinsics, memory_cycles)?;
        let lir = (self.stage == Some(DumpStage::Lir)).then(|| {
            let intrinsics =
                interface.intrinsics.iter().enumerate().map(|(number, it)| format!("; {number} is {it:?}\n"));
            intrinsics.chain([function.to_string()]).collect()
        });
        let groups = f64::from((extent.x + 1) / 2) * f64::from((extent.y + 1) / 2);
        let cycles = groups / f64::from(self.machine.cores) * shader.cycles
            + shader.latency
            + f64::from(self.machine.controller.draw);
        Ok(Draw { shader, interface, columns, extent, cycles, lir })
    }

    /// Supposes that the caches keep each texel until all its readers have had it.
    fn memory_cycles(&self, interface: &Interface, extent: Point) -> f64 {
        let (pixels, mut objects) = (extent.area() as f64, FxHashMap::<Object, f64>::default());
        for (texture, &bytes) in interface.textures.iter().zip(&interface.read_bytes) {
            let whole = texture.extent.area() as f64 * f64::from(texture.step);
            let read = objects.entry(texture.object).or_default();
            *read = read.max(whole.min(pixels * f64::from(bytes.max(texture.step))));
        }
        (objects.values().sum::<f64>() + pixels * f64::from(interface.written_bytes))
            / f64::from(self.machine.bytes_per_cycle)
    }

    pub(super) fn start(&mut self, Draw { mut shader, interface, columns, extent, cycles, lir }: Draw) {
        let (machine, number) = (self.machine, self.shaders.len());
        for (file, images) in [("t", &interface.textures), ("o", &interface.targets)] {
            images
                .iter()
                .enumerate()
                .for_each(|(unit, &image)| self.command(Command::Bind(file, unit, image), image.base));
        }
        for &(place, uniform, negated) in &shader.text.uniforms {
            let value = interface.uniforms[uniform as usize];
            let value = if negated { self.negated(value) } else { value };
            self.command(Command::Set(place), Some(value));
        }
        let objects = interface.textures.iter().chain(&interface.targets).map(|image| image.object).collect();
        self.command(Command::Draw { shader: number, extent, objects }, None);

        self.prediction.draw_cycles += self.prediction.repeats * cycles;
        let lanes =
            if columns.lanes > 1 { format!(", {} columns to a pixel", columns.lanes) } else { String::new() };
        self.note(format!(
            "shader {number} draws {}x{}{lanes}: {} instructions and {} registers, so a core holds {} groups",
            extent.x,
            extent.y,
            shader.instructions,
            shader.registers,
            machine.groups_with(shader.registers)
        ));
        if let Some(text) = lir.or(shader.scalar_code.take()) {
            self.dumped += &format!("\nshader {number}\n{text}");
        }
        self.shaders.push((shader, self.lir.origin()));
    }

    /// A word that a shader reads as an f32 may be an integer here.
    fn negated(&mut self, word: Val) -> Val {
        let float = match self.lir.kind(word) {
            Kind::Float => word,
            Kind::Int => self.lir.elem(Elem::FromBits, &[word]),
            Kind::Bool => {
                let bit = self.lir.elem(Elem::BoolToInt, &[word]);
                return self.negated(bit);
            }
        };
        self.lir.elem(Elem::Neg, &[float])
    }

    fn command(&mut self, command: Command, operand: Option<Val>) {
        self.lir.effect(Op::Effect(self.commands.len() as u32), [operand, None, None]);
        self.commands.push(command);
    }
}
