//! What a machine can be short of, in the words that the mapper and the assemblers both use to say so.

use std::ops::RangeInclusive;

use crate::assembly::Register;
use crate::{DspMachine, GpuMachine, Machine, MeshMachine, dsp, gpu, mesh};

/// How much of something a machine has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub size: u64,
    /// What is counted, as a plural.
    noun: &'static str,
    /// The field of the description that sets it, and that field's greatest value.
    field: Option<(&'static str, u64)>,
}

impl Limit {
    /// One that no description changes.
    pub fn fixed(size: u64, noun: &'static str) -> Limit {
        Limit { size, noun, field: None }
    }

    /// Whether a description can raise it so far.
    pub fn can_be(self, size: u64) -> bool {
        self.field.is_some_and(|(_, most)| size <= most)
    }

    /// What to say of something that needs more, after its name.
    pub fn shortage(self, needed: u64) -> String {
        let (Limit { size, noun, .. }, remedy) = (self, self.remedy(needed));
        format!(
            "needs {needed} {noun} but the machine has {size}, which is {} too few{remedy}",
            needed - size
        )
    }

    fn remedy(self, needed: u64) -> String {
        match self.field {
            None => String::new(),
            Some((key, most)) if needed > most => format!("; `{key}` can be at most {most}"),
            Some((key, _)) => format!("; `--set {key}={needed}` lifts the limit"),
        }
    }
}

/// All of a machine's limits. A mesh's PEs are its vector unit, and its controller is its scalar unit.
#[derive(Clone, Debug)]
pub struct Limits {
    pub instruction_words: Limit,
    pub vector_memory: Limit,
    pub scalar_memory: Limit,
    pub external_memory: Limit,
    /// By the letter that starts the names of a file's registers.
    files: Vec<(char, Limit)>,
}

impl Limits {
    /// # Panics
    /// If no file has that letter.
    pub fn registers(&self, letter: char) -> Limit {
        self.files.iter().find(|(known, _)| *known == letter).expect("the parser knows the files").1
    }

    /// Refuses a register that the machine lacks.
    pub fn check_register(&self, register: Register) -> Result<(), String> {
        let (limit, needed) = (self.registers(register.file), u64::from(register.index) + 1);
        if needed <= limit.size {
            return Ok(());
        }
        let last = Register { index: limit.size as u32 - 1, ..register };
        Err(format!("the machine has no `{register}`: its last is `{last}`{}", limit.remedy(needed)))
    }
}

fn settable(allowed: fn(&str) -> RangeInclusive<i64>) -> impl Fn(u64, &'static str, &'static str) -> Limit {
    move |size, noun, key| Limit { size, noun, field: Some((key, *allowed(key).end() as u64)) }
}

impl MeshMachine {
    pub fn limits(&self) -> Limits {
        let limit = |size: u32, noun, key| settable(mesh::allowed_values)(size.into(), noun, key);
        Limits {
            instruction_words: limit(self.instruction_words, "instruction words", "instruction_words"),
            vector_memory: limit(self.memory, "bytes of memory in each PE", "memory"),
            scalar_memory: limit(self.controller.memory, "bytes of controller memory", "controller.memory"),
            external_memory: Limit::fixed(0, "bytes of external memory"),
            files: vec![
                ('r', limit(self.registers, "registers in each PE", "registers")),
                ('p', limit(self.predicates, "predicates in each PE", "predicates")),
                ('s', limit(self.controller.registers, "controller registers", "controller.registers")),
            ],
        }
    }
}

impl DspMachine {
    pub fn limits(&self) -> Limits {
        let large = settable(dsp::allowed_values);
        let limit = |size: u32, noun, key| large(size.into(), noun, key);
        Limits {
            instruction_words: limit(self.instruction_words, "instruction words", "instruction_words"),
            vector_memory: limit(self.memory, "bytes of vector memory", "memory"),
            scalar_memory: limit(self.scalar.memory, "bytes of scalar memory", "scalar.memory"),
            external_memory: large(self.external_memory, "bytes of external memory", "external_memory"),
            files: vec![
                ('v', limit(self.registers, "vector registers", "registers")),
                ('m', limit(self.masks, "lane masks", "masks")),
                ('s', limit(self.scalar.registers, "scalar registers", "scalar.registers")),
                ('a', limit(self.address_registers, "address registers", "address_registers")),
                ('x', Limit::fixed(1, "shared registers")),
            ],
        }
    }
}

impl GpuMachine {
    pub fn limits(&self) -> Limits {
        let large = settable(gpu::allowed_values);
        let limit = |size: u32, noun, key| large(size.into(), noun, key);
        let registers = match self.registers < self.shader_registers {
            true => limit(self.registers, "registers in each core", "registers"),
            false => limit(self.shader_registers, "registers for a shader", "shader_registers"),
        };
        Limits {
            instruction_words: limit(self.instruction_words, "instruction words", "instruction_words"),
            vector_memory: Limit::fixed(0, "bytes of memory in each core"),
            scalar_memory: Limit::fixed(0, "bytes of controller memory"),
            external_memory: large(self.external_memory, "bytes of external memory", "external_memory"),
            files: vec![
                ('r', registers),
                ('c', limit(self.constants, "constant registers", "constants")),
                ('v', Limit::fixed(3, "inputs")),
                ('t', limit(self.textures, "textures", "textures")),
                ('o', limit(self.targets, "targets", "targets")),
                ('s', limit(self.controller.registers, "controller registers", "controller.registers")),
            ],
        }
    }
}

impl Machine {
    pub fn limits(&self) -> Limits {
        match self {
            Machine::Mesh(mesh) => mesh.limits(),
            Machine::Dsp(dsp) => dsp.limits(),
            Machine::Gpu(gpu) => gpu.limits(),
        }
    }
}
