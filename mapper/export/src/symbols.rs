//! How the C code names a program's ports, scalars, sides, tables and images.

use cranelift_entity::{EntityRef, EntitySet};
use ir::{Axis, Module, Port, Range, Side, Size, Storage, Type, Value};
use plan::{Buffer, Domain, Home, Program, ScalarStep, Step};

use crate::arithmetic::{Operand, storage_for};
use crate::memory::Memory;
use crate::names::{Members, local};
use crate::text::{Code, plus, times};

/// The members of the arguments' structure, by the position of each port.
#[derive(Default)]
pub struct Ports {
    pub inputs: Vec<String>,
    pub params: Vec<String>,
    pub outputs: Vec<String>,
}

pub struct Symbols<'a> {
    pub program: &'a Program,
    pub ports: &'a Ports,
    pub memory: Memory,
    /// Those that are open, each once.
    pub sides: &'a [Side],
    /// The tables that are known when compiling.
    pub constant_tables: EntitySet<Buffer>,
    /// Starts the name of each other table that is no port, and of each constant one.
    pub table_prefixes: [&'static str; 2],
}

impl Ports {
    pub fn of(module: &Module, prefix: &str) -> Self {
        let has_image =
            module.inputs[..module.inputs.len() - module.states().len()].iter().any(|it| it.ty.is_image());
        let mut members =
            Members::new(prefix, if has_image { &["failure"] } else { &["failure", "width", "height"] });
        let mut claim = |ports: &[Port], suffix: &str| {
            Vec::from_iter(ports.iter().map(|port| members.claim(&format!("{}{suffix}", port.name))))
        };
        let (inputs, params) = (claim(&module.inputs, ""), claim(&module.params, ""));
        let (results, states) = module.outputs.split_at(module.outputs.len() - module.states().len());
        Self { inputs, params, outputs: [claim(results, ""), claim(states, "_next")].concat() }
    }
}

/// A number, or the name of a constant that [`declare_sides`] gives.
pub fn side(side: Side) -> String {
    side.length().map_or_else(|| side_name(side.number()), |length| length.to_string())
}

pub fn side_name(number: u32) -> String {
    format!("{}{}", ["width", "height"][number as usize % 2], number / 2)
}

pub fn sides(size: Size) -> [String; 2] {
    size.0.map(side)
}

/// The elements in a row.
pub fn columns(size: Size) -> String {
    times(&side(size[Axis::X]), size.channels())
}

/// The sides that a program uses and that are only known at run time, each once. `WIDTH` is always among them.
pub fn open_sides(program: &Program) -> Vec<Side> {
    let Module { size, inputs, outputs, values, .. } = &program.module;
    let types = inputs.iter().chain(outputs).map(|port| &port.ty).chain(values.values().map(|info| &info.ty));
    let mut sides = Vec::from_iter(types.filter_map(Type::size).chain([*size]).flat_map(|size| size.0));
    for step in &program.body {
        step.walk(&mut |step| {
            if let Step::Scalar(ScalarStep::Side { side, .. }, _) = step {
                sides.push(*side);
            }
        });
    }
    sides.retain(|side| side.length().is_none());
    sides.sort_unstable_by_key(|side| side.number());
    sides.dedup_by_key(|side| side.number());
    sides
}

/// `holder` leads to the members of a `struct sides`.
pub fn declare_sides(code: &mut Code, sides: &[Side], holder: &str) {
    for name in sides.iter().copied().map(side) {
        code.constant("int32_t", &name, format!("{holder}{name}"));
    }
}

impl<'a> Symbols<'a> {
    pub fn new(
        program: &'a Program,
        ports: &'a Ports,
        sides: &'a [Side],
        table_prefixes: [&'static str; 2],
    ) -> Self {
        let mut constant_tables = EntitySet::new();
        for step in &program.body {
            step.walk(&mut |step| match *step {
                Step::Scalar(ScalarStep::Data { buffer, .. }, _) if !program.buffers[buffer].is_variable => {
                    constant_tables.insert(buffer);
                }
                _ => {}
            });
        }
        Self { program, ports, memory: Memory::of(program), sides, constant_tables, table_prefixes }
    }

    pub fn source_name(&self, value: Value) -> Option<&str> {
        self.program.module.values[value].name.as_deref()
    }

    /// A constant, or the variable that holds a scalar.
    pub fn scalar(&self, value: Value) -> Operand {
        let (kind, range) = (self.program.kind(value), self.program.ranges[value]);
        let name = || local(self.source_name(value), format!("s{}", value.index()));
        self.program.constants[value]
            .map_or_else(|| Operand::new(name(), storage_for(kind, range), range), Operand::literal)
    }

    pub fn storage(&self, buffer: Buffer) -> Storage {
        self.program.buffers[buffer].storage
    }

    pub fn length(&self, table: Buffer) -> i64 {
        if let Domain::Table(length) = self.program.buffers[table].domain { length.into() } else { 1 }
    }

    pub fn size(&self, image: Buffer) -> Size {
        let Domain::Image(size) = self.program.buffers[image].domain else { unreachable!("it is an image") };
        size
    }

    /// The array of a table, or the variable of a scalar buffer.
    pub fn variable(&self, buffer: Buffer) -> String {
        let (info, number) = (self.program.buffers[buffer], buffer.index());
        let port =
            |names: &[String], position: usize| names.get(position).map(|name| format!("f->args->{name}"));
        let member = match info.home {
            Home::Input(position) => port(&self.ports.inputs, position),
            Home::Param(position) => port(&self.ports.params, position),
            Home::Output(position) => {
                port(&self.ports.outputs, position).or(Some(format!("formulas[{position}]")))
            }
            Home::State(_) | Home::Temporary => None,
        };
        member.unwrap_or_else(|| match info.domain {
            Domain::Scalar => format!("variable{number}"),
            _ => {
                format!("{}{number}", self.table_prefixes[usize::from(self.constant_tables.contains(buffer))])
            }
        })
    }

    /// A member of the frame.
    pub fn image(&self, buffer: Buffer) -> String {
        match self.program.buffers[buffer].home {
            Home::Input(position) => format!("in_{}", self.ports.inputs[position]),
            Home::Output(position) => format!("out_{}", self.ports.outputs[position]),
            _ => format!("temporary[{}]", self.memory.home(buffer)),
        }
    }

    /// The place in a row of an image's pixel in column `x`.
    pub fn place(&self, buffer: Buffer, x: &str) -> String {
        let (channel, channels) = self.program.buffers[buffer].layout.channel();
        plus(&times(x, channels), channel)
    }

    /// An element of a buffer, from the expression that reads it. The caller's bools may be any byte.
    pub fn element(&self, buffer: Buffer, read: String) -> Operand {
        let info = self.program.buffers[buffer];
        let is_foreign =
            info.storage == Storage::Bool && matches!(info.home, Home::Input(_) | Home::Param(_));
        Operand::new(if is_foreign { format!("({read} != 0)") } else { read }, info.storage, Range::FULL)
    }
}
