//! A lowered program as text: its commands as comments, and the instructions of each kernel.

use std::fmt::Write;

use ir::{Axis, Module};
use machine::assembly::comment;

use plan::{Buffer, Home};

use crate::Program;
use crate::lower::{Body, Command, Feed, RowPass, description};
use crate::rows::{RowOperand, RowSet};

struct Listing<'a> {
    module: &'a Module,
    plan: &'a plan::Program,
    kernels: usize,
    text: String,
}

pub fn listing(program: &Program) -> String {
    let (plan, [width, height]) = (&program.plan, program.plan.module.size.greatest());
    let text =
        format!("; host, isa={}, {width}x{height}. For reading: mmap does not assemble it.\n", program.isa);
    let mut listing = Listing { module: &plan.module, plan, kernels: 0, text };
    listing.commands(&program.commands);
    listing.text
}

impl Listing<'_> {
    fn remark(&mut self, text: &str) {
        _ = writeln!(self.text, "{}", comment(text));
    }

    fn commands(&mut self, commands: &[Command]) {
        for command in commands {
            match command {
                Command::Stores { pass: Some(pass), targets, .. } => {
                    self.pass(pass, &targets.iter().map(|&target| self.buffer(target)).collect::<Vec<_>>());
                }
                Command::Call { sinks, feed, origin, .. } => {
                    let line = &self.module.origins[*origin];
                    self.text.push('\n');
                    self.remark(&format!(
                        "{}:{}: {}, by a precompiled routine",
                        line.file,
                        line.line,
                        description(sinks)
                    ));
                    if let Feed::Computed(pass) = feed {
                        let operands =
                            (0..pass.targets.len()).map(|operand| format!("the routine's operand {operand}"));
                        self.pass(pass, &operands.collect::<Vec<_>>());
                    }
                }
                Command::Recurrence(recurrence) => {
                    let numbered = |word, count| {
                        Vec::from_iter((0..count).map(|at| format!("the recurrence's {word} {at}")))
                    };
                    self.text.push('\n');
                    self.remark(
                        "a recurrence: its sources if they are computed, its first pixels, and a step",
                    );
                    if let Feed::Computed(pass) = &recurrence.feed {
                        self.pass(pass, &numbered("source", pass.targets.len()));
                    }
                    recurrence
                        .kernels
                        .iter()
                        .for_each(|pass| self.pass(pass, &numbered("result", pass.targets.len())));
                }
                Command::If { then, otherwise, .. } => {
                    for (word, arm) in [("if", &then[..]), ("else", otherwise), ("end if", &[])] {
                        self.remark(word);
                        self.commands(arm);
                    }
                }
                Command::Loop { body, .. } => {
                    self.remark("loop");
                    self.commands(body);
                    self.remark("end loop");
                }
                Command::Break(_) => self.remark("break if a scalar holds"),
                Command::Stores { .. } | Command::Scalar(_) | Command::Tables(_) | Command::Release(_) => {}
            }
        }
    }

    fn buffer(&self, buffer: Buffer) -> String {
        match self.plan.buffers[buffer].home {
            Home::Input(position) => format!("`{}`", self.module.inputs[position].name),
            Home::Param(position) => format!("`{}`", self.module.params[position].name),
            Home::Output(position) => format!("`{}`", self.module.outputs[position].name),
            Home::State(_) | Home::Temporary => buffer.to_string(),
        }
    }

    fn pass(&mut self, pass: &RowPass, targets: &[String]) {
        if pass.movement.is_some() {
            self.remark(&format!("{}: rows that a precompiled routine shuffles", targets[0]));
        }
        for phase in &pass.phases {
            let Body::Kernel(kernel) = &phase.body else {
                self.remark("a median, by a precompiled routine");
                continue;
            };
            _ = writeln!(
                self.text,
                "\nkernel{}: ; {} x {} pixels at a time",
                self.kernels,
                kernel.lanes(),
                kernel.rows
            );
            self.kernels += 1;
            for operand @ RowOperand { rows, layout, .. } in &kernel.operands {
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

    fn name(&self, rows: RowSet, targets: &[String]) -> String {
        match rows {
            RowSet::Image(buffer) | RowSet::Whole(buffer) | RowSet::Table(buffer) => self.buffer(buffer),
            RowSet::Cached(buffer) => format!("cached rows of {}", self.buffer(buffer)),
            RowSet::Line(line) => format!("line buffer {line}"),
            RowSet::Target(target) => targets[target].clone(),
            RowSet::Here(source) => format!("the recurrence's source {source}"),
            RowSet::Before(target) => format!("{}, a step earlier", targets[target]),
            RowSet::X => format!("{:?}", Axis::X),
            RowSet::Y => format!("{:?}", Axis::Y),
            RowSet::Uniform(value) => {
                self.module.values[value].name.as_ref().map_or("a scalar".into(), |name| format!("`{name}`"))
            }
        }
    }
}
