//! Takes the controller's function through the shared code generator, and puts the listing together.

use std::collections::BTreeSet;

use codegen::mir::{Address, Node, Op, Operand, Unit};
use codegen::{DumpStage, Error, Mapped, Resource};
use ir::{Pass, Task};
use machine::Machine;

use super::Lowering;
use super::draws::Command;
use crate::isa::{Isa, numbered};

impl Lowering<'_> {
    pub(super) fn listing(self) -> Result<Mapped, Error> {
        let (module, isa) = (&self.program.module, Isa::of_controller(self.machine));
        // The controller waits for each draw, so there is little to overlap.
        let (passes, function) = (self.passes.without(Pass::Pipeline), self.lir.finish());
        let mut operations = codegen::select(&function, &isa, &passes)?;
        spell_commands(&mut operations.body, &self.commands, &isa);
        let dump = self.stage.map(|stage| match stage {
            DumpStage::Nests => self.program.to_string(),
            DumpStage::Lir => format!("{function}{}", self.dumped),
            DumpStage::Mir => format!("{}{}", operations.display(&isa), self.dumped),
        });
        let mut objects = operations.objects.clone();
        let mut code = codegen::generate(operations, &isa, passes, &module.origins)?;

        objects.values_mut().for_each(|object| object.unit = Unit::External);
        code.external_memory = std::mem::take(&mut code.scalar_memory);
        let tasks = Vec::from_iter(self.shaders.iter().map(|(shader, origin)| {
            let origins = shader.text.origins.iter().flatten().map(|it| it.unwrap_or(*origin));
            BTreeSet::from_iter(origins.filter_map(|origin| module.origins.get(origin)?.task))
        }));
        code.vector_tasks.extend(tasks.iter().flatten().copied());
        code.text = with_tasks_of_draws(&code.text, &tasks);
        let header =
            codegen::header(module, Machine::Gpu(self.machine.clone()), &self.buffers.ports, &objects, &code);
        let (mut assembly, mut origins) = (format!("{header}{}", code.with_kernels(module)), code.origins);
        for (number, (shader, origin)) in self.shaders.iter().enumerate() {
            assembly += &format!("\nshader {number}\n{}", shader.text.lines);
            origins.push(vec![*origin]);
            origins.extend(
                shader.text.origins.iter().map(|word| word.iter().map(|it| it.unwrap_or(*origin)).collect()),
            );
        }
        let words = origins.len() as u64;
        Error::check(Resource::InstructionWords, words, self.machine.limits().instruction_words)?;
        let cycles = code.estimated_cycles.saturating_add(self.prediction.draw_cycles as u64);
        Ok(Mapped {
            assembly,
            predicted_cycles: cycles,
            depends_on_data: self.prediction.depends_on_data,
            scheduled_cycles: cycles,
            words,
            vector_memory: 0,
            shortage: None,
            loops: Vec::new(),
            notes: self.notes,
            dump,
            origins,
        })
    }
}

/// Makes each draw serve the calls of kernels that its shader has work of, so that they share its cycles.
fn with_tasks_of_draws(text: &str, tasks: &[BTreeSet<Task>]) -> String {
    let (mut result, mut served) = (String::new(), "    .serves");
    for line in text.lines() {
        let words =
            Vec::from_iter(line.split([' ', ',']).filter(|word| !word.is_empty() && !word.starts_with('(')));
        match words[..] {
            ["draw", shader, ..]
                if let Some(own) =
                    shader.parse().ok().map(|it: usize| &tasks[it]).filter(|it| !it.is_empty()) =>
            {
                let numbers = Vec::from_iter(own.iter().map(|task| task.as_u32().to_string()));
                result += &format!("    .serves {}\n{line}\n{served}\n", numbers.join(", "));
                continue;
            }
            [".serves", ..] => served = line,
            _ => {}
        }
        result.extend([line, "\n"]);
    }
    result
}

/// Replaces each effect by its instruction. A draw's images stay live until it has ended.
fn spell_commands(nodes: &mut Vec<Node>, commands: &[Command], isa: &Isa) {
    for mut node in std::mem::take(nodes) {
        node.bodies_mut().for_each(|body| spell_commands(body, commands, isa));
        let effect = match node {
            Node::Op(ref op) if isa.mnemonic(op) == "effect" => op,
            _ => {
                nodes.push(node);
                continue;
            }
        };
        let (number, operands) = numbered(effect);
        let op = |mnemonic, sources: &[Operand]| Op::new(isa.opcode(mnemonic), &[], sources, effect.origin);
        match commands[number] {
            Command::Bind(file, unit, image) => {
                let known = if let [Operand::Int(bytes)] = *operands { bytes } else { 0 };
                let base = operands.first().and_then(|base| base.reg());
                let address =
                    Address { object: image.object, base, offset: known.wrapping_add(image.offset as i32) };
                let is_dense = image.step == image.texel_bytes()
                    && image.pitch == image.step.wrapping_mul(image.extent.x as u32);
                let shape = [
                    image.channels as i32,
                    image.extent.x,
                    image.extent.y,
                    image.step as i32,
                    image.pitch as i32,
                ];
                let names = [Operand::Fixed(file), Operand::Int(unit as i32), Operand::Fixed(image.format)];
                let sources = [&names[..], &shape.map(Operand::Int)[..if is_dense { 3 } else { 5 }]].concat();
                nodes.push(Node::Op(op("bind", &sources).at(address)));
            }
            Command::Set(place) => {
                nodes.push(Node::Op(op("set", &[Operand::Int(place as i32), operands[0]])))
            }
            Command::Draw { shader, extent, ref objects } => {
                nodes.push(Node::Op(op("draw", &[shader as i32, extent.x, extent.y].map(Operand::Int))));
                nodes.extend(
                    objects.iter().map(|&object| {
                        Node::Op(op("keep", &[]).at(Address { object, base: None, offset: 0 }))
                    }),
                );
            }
        }
    }
}
