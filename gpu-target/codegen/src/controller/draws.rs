//! Compiles the shader of a draw, and starts it.

use codegen::mir::File;
use codegen::{DumpStage, Error, Resource};
use lir::{Object, Op, Val};
use plan::{Buffer, Nest, Point};
use rustc_hash::FxHashMap;

use super::Lowering;
use crate::fragment::{Fragment, Interface, Scope, Stages};
use crate::shader::Shader;
use crate::view::{Binding, Columns, View};

/// A nest with more operations for each point has one pixel to a fragment, which bounds its code and its registers.
const MOST_OPERATIONS_IN_FOURS: u32 = 400;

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
    lir: Option<String>,
}

impl Lowering<'_> {
    /// Whether a nest is worth computing for four neighbours at once, as the components of its registers.
    pub(super) fn suits_fours(&self, reads: &Reads) -> bool {
        let stages = || reads.nest.stages.iter().map(|stage| &stage.expr);
        self.passes.enabled(ir::Pass::PackLanes)
            && self.passes.enabled(ir::Pass::KeepVectors)
            && reads.views.values().all(|view| view.channels == 1)
            && stages().fold(0, |sum: u32, expr| sum.saturating_add(expr.operations()))
                <= MOST_OPERATIONS_IN_FOURS
    }

    /// The draws of `build`, in fours if that is wanted and fits the machine, and else pixel by pixel.
    pub(super) fn draws(
        &mut self,
        reads: &Reads,
        extent: Point,
        in_fours: bool,
        build: &dyn Fn(&mut Stages),
    ) -> Result<Vec<Draw>, Error> {
        if in_fours {
            match Columns::in_fours(extent.x)
                .into_iter()
                .map(|columns| self.compile(reads, columns, extent.y, build))
                .collect()
            {
                Err(Error::TooBig { .. }) => {}
                draws => return draws,
            }
        }
        Ok(vec![self.compile(reads, Columns::one_by_one(extent.x), extent.y, build)?])
    }

    /// Compiles and starts the draws of `build`.
    pub(super) fn draw(
        &mut self,
        reads: &Reads,
        extent: Point,
        in_fours: bool,
        build: &dyn Fn(&mut Stages),
    ) -> Result<(), Error> {
        self.draws(reads, extent, in_fours, build)?.into_iter().for_each(|draw| self.start(draw));
        Ok(())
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
        Ok(Draw { shader, interface, columns, extent, lir })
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

    pub(super) fn start(&mut self, Draw { mut shader, interface, columns, extent, lir }: Draw) {
        let (machine, number) = (self.machine, self.shaders.len());
        for (file, images) in [("t", &interface.textures), ("o", &interface.targets)] {
            images
                .iter()
                .enumerate()
                .for_each(|(unit, &image)| self.command(Command::Bind(file, unit, image), image.base));
        }
        for &(place, uniform) in &shader.text.uniforms {
            self.command(Command::Set(place), Some(interface.uniforms[uniform as usize]));
        }
        let objects = interface.textures.iter().chain(&interface.targets).map(|image| image.object).collect();
        self.command(Command::Draw { shader: number, extent, objects }, None);

        let groups = f64::from((extent.x + 1) / 2) * f64::from((extent.y + 1) / 2);
        let cycles = groups / f64::from(machine.cores) * shader.cycles
            + shader.latency
            + f64::from(machine.controller.draw);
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

    fn command(&mut self, command: Command, operand: Option<Val>) {
        self.lir.effect(Op::Effect(self.commands.len() as u32), [operand, None, None]);
        self.commands.push(command);
    }
}
