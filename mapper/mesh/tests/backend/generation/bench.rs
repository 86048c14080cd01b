//! Builds machine operations by hand, finishes them and runs the result.

use std::time::{Duration, Instant};

use array_sim::{Program, RunOptions};
use codegen::mir::{Address, File, Function, Node, Object, ObjectInfo, Op, Operand, Reg, Repeat, Role, Unit};
use codegen::{Code, Error};
use cranelift_entity::PrimaryMap;
use ir::{Origin, Passes, SourceLine};
use machine::Machine;
use mmap_mesh::isa::{Isa, REGISTERS, SCALARS};

use super::evaluate::evaluate;

/// The PEs, which stand in one row.
pub const LANES: usize = 3;

pub struct Bench {
    pub isa: Isa,
    pub function: Function,
    pub input: Object,
    pub output: Object,
    settings: Vec<String>,
}

impl Bench {
    /// A machine with these overrides, and an input and an output of `bytes` in each PE.
    pub fn new(bytes: u64, settings: &[&str]) -> Self {
        let mut machine = Machine::preset(&format!("mesh{LANES}x1")).unwrap();
        settings.iter().for_each(|setting| machine.set(setting).unwrap());
        let Machine::Mesh(mesh) = &machine else { panic!("not a mesh") };
        let mut function = Function::default();
        let [input, output] = [Role::Input, Role::Output]
            .map(|role| function.objects.push(ObjectInfo::new(Unit::Vector, bytes, role)));
        Self {
            isa: Isa::new(mesh),
            function,
            input,
            output,
            settings: settings.iter().map(|&text| text.into()).collect(),
        }
    }

    pub fn scratch(&mut self, bytes: u64) -> Object {
        self.function.objects.push(ObjectInfo::new(Unit::Vector, bytes, Role::Scratch))
    }

    pub fn reg(&mut self, file: File) -> Reg {
        self.function.regs.push(file)
    }

    /// Adds an operation, and returns it for a guard or an address.
    pub fn op(&mut self, mnemonic: &str, dests: &[Reg], sources: &[Operand]) -> &mut Op {
        let is_scalar =
            mnemonic != "gor" && dests.first().is_some_and(|&dest| self.function.regs[dest] == SCALARS);
        let opcode = self.isa.opcode(mnemonic, if is_scalar { Unit::Scalar } else { Unit::Vector });
        self.function.body.push(Node::Op(Op::new(opcode, dests, sources, Origin::from_u32(0))));
        let Some(Node::Op(op)) = self.function.body.last_mut() else { unreachable!() };
        op
    }

    pub fn value(&mut self, file: File, mnemonic: &str, sources: &[Operand]) -> Reg {
        let dest = self.reg(file);
        self.op(mnemonic, &[dest], sources);
        dest
    }

    pub fn compute(&mut self, mnemonic: &str, sources: &[Reg]) -> Reg {
        self.value(REGISTERS, mnemonic, &sources.iter().map(|&reg| Operand::Reg(reg)).collect::<Vec<_>>())
    }

    pub fn load(&mut self, mnemonic: &str, object: Object, base: Option<Reg>, offset: i32) -> Reg {
        let dest = self.reg(REGISTERS);
        self.op(mnemonic, &[dest], &[]).address = Some(Address { object, base, offset });
        dest
    }

    pub fn store(
        &mut self,
        mnemonic: &str,
        object: Object,
        base: Option<Reg>,
        offset: i32,
        value: Reg,
    ) -> &mut Op {
        let op = self.op(mnemonic, &[], &[Operand::Reg(value)]);
        op.address = Some(Address { object, base, offset });
        op
    }

    /// Takes back the nodes from `start` on, as the body of a loop or a branch.
    pub fn since(&mut self, start: usize) -> Vec<Node> {
        self.function.body.split_off(start)
    }

    /// A loop of independent iterations, with a pointer that starts at 0.
    pub fn repeat(&mut self, count: Operand, step: i32, build: impl FnOnce(&mut Self, Option<Reg>)) {
        let pointer = self.value(SCALARS, "mov", &[Operand::Int(0)]);
        let start = self.function.body.len();
        build(self, Some(pointer));
        let (body, origin) = (self.since(start), Origin::from_u32(0));
        self.function.body.push(Node::Repeat(Repeat {
            count,
            steps: vec![(pointer, step)],
            independent: true,
            expected: None,
            body,
            origin,
        }));
    }

    pub fn generate(&self, passes: Passes) -> Result<Code, Error> {
        let line =
            SourceLine { file: "bench.m".into(), line: 1, text: "out = f(img);\n  nop".into(), task: None };
        codegen::generate(self.function.clone(), &self.isa, passes, &PrimaryMap::from_iter([line]))
    }

    /// Checks the simulated output, which the program must write whole, against a direct evaluation.
    /// Returns the code and its cycles.
    pub fn run(&self, passes: Passes) -> Result<(Code, u64), String> {
        let code = self.generate(passes).map_err(|error| error.to_string())?;
        let bytes = self.function.objects[self.input].bytes as usize * LANES;
        let settings: String = self.settings.iter().map(|setting| format!(".set {setting}\n")).collect();
        let listing = format!(
            ".format 1\n.machine mesh{LANES}x1\n{settings}.size {bytes}x1\n.memory {}\n.controller_memory {}\n\
             .input img: image<u8> at pe {}\n.output out: image<u8> at pe {}\n{}",
            code.vector_memory,
            code.scalar_memory,
            code.addresses[self.input],
            code.addresses[self.output],
            code.text
        );
        let failure = |what: String| format!("{what}\n{}\n{listing}", self.function.display(&self.isa));
        let input: Vec<u8> =
            (1..=bytes as u32).map(|index| (index.wrapping_mul(0x9E37_79B9) >> 24) as u8).collect();
        let program = Program::assemble(&listing, "bench.s").map_err(|error| failure(error.to_string()))?;
        // A wrong branch may make a loop endless.
        let options = RunOptions { deadline: Some(Instant::now() + Duration::from_secs(10)) };
        let run = program.run(&[("img", &input)], &options).map_err(|error| failure(error.to_string()))?;
        if run.outputs[0] != evaluate(self, &input) {
            return Err(failure("the output differs".into()));
        }
        Ok((code, run.statistics.cycles))
    }
}
