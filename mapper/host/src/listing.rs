//! A planned program as text: its steps as comments, and the instructions of each kernel.

use std::fmt::Write;

use ir::{Axis, Module};
use machine::assembly::comment;

use crate::Program;
use crate::plan::{Home, Pass, Plan, Source, Step};
use crate::rows::{Operand, Rows};

struct Listing<'a> {
    module: &'a Module,
    plan: &'a Plan,
    kernels: usize,
    text: String,
}

pub fn listing(program: &Program) -> String {
    let [width, height] = program.module.size;
    let text =
        format!("; host, isa={}, {width}x{height}. For reading: mmap does not assemble it.\n", program.isa);
    let mut listing = Listing { module: &program.module, plan: &program.plan, kernels: 0, text };
    listing.steps(&program.plan.steps);
    listing.text
}

impl Listing<'_> {
    fn remark(&mut self, text: &str) {
        _ = writeln!(self.text, "{}", comment(text));
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Pass { pass, targets } => {
                    self.pass(
                        pass,
                        &targets.iter().map(|&image| self.name(Rows::Image(image), &[])).collect::<Vec<_>>(),
                    );
                }
                Step::Whole { routine, source, origin, .. } => {
                    let line = &self.module.origins[*origin];
                    self.text.push('\n');
                    self.remark(&format!(
                        "{}:{}: {}, by a precompiled routine",
                        line.file,
                        line.line,
                        routine.description()
                    ));
                    if let Source::Computed(pass) = source {
                        self.pass(
                            pass,
                            &(0..pass.targets.len())
                                .map(|operand| format!("the routine's operand {operand}"))
                                .collect::<Vec<_>>(),
                        );
                    }
                }
                Step::If { then, otherwise, .. } => {
                    for (word, arm) in [("if", &then[..]), ("else", otherwise), ("end if", &[])] {
                        self.remark(word);
                        self.steps(arm);
                    }
                }
                Step::Loop { body, .. } => {
                    self.remark("loop");
                    self.steps(body);
                    self.remark("end loop");
                }
                Step::Break => self.remark("break"),
                Step::Scalar { .. } | Step::FromCounts { .. } | Step::Move(_) | Step::Release(_) => {}
            }
        }
    }

    fn pass(&mut self, pass: &Pass, targets: &[String]) {
        for kernel in pass.stages.iter().map(|stage| &stage.kernel) {
            _ = writeln!(
                self.text,
                "\nkernel{}: ; {} x {} pixels at a time",
                self.kernels,
                kernel.lanes(),
                kernel.rows
            );
            self.kernels += 1;
            for operand @ Operand { rows, layout, .. } in &kernel.operands {
                let (pointers, name) = (operand.pointers(kernel.rows), self.name(*rows, targets));
                let pointers = if pointers.len() > 1 {
                    format!("pointers {} to {}", pointers.start, pointers.end - 1)
                } else {
                    format!("pointer {}", pointers.start)
                };
                self.text += "    ";
                self.remark(&format!("{pointers}: {name}, as {}", layout.storage));
            }
            self.text += &kernel.listing(self.module);
        }
    }

    fn name(&self, rows: Rows, targets: &[String]) -> String {
        match rows {
            Rows::Image(image) | Rows::Whole(image) => match self.plan.images[image].home {
                Home::Input(position) => format!("`{}`", self.module.inputs[position].name),
                Home::Output(position) => format!("`{}`", self.module.outputs[position].name),
                Home::Temporary => image.to_string(),
            },
            Rows::Line(line) => format!("line buffer {line}"),
            Rows::Target(target) => targets[target].clone(),
            Rows::X => format!("{:?}", Axis::X),
            Rows::Y => format!("{:?}", Axis::Y),
            Rows::Uniform(value) => {
                self.module.values[value].name.as_ref().map_or("a scalar".into(), |name| format!("`{name}`"))
            }
        }
    }
}
