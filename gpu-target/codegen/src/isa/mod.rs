//! The operations on single words, for the shared code generator.
//!
//! A shader is written as the scalar program of one pixel, so it and the controller share one table. The controller's
//! code goes through all of the code generator. A shader's leaves it after selection.

mod rules;

use codegen::mir::{File, Op, Opcode, Operand, Reg, Unit};
use codegen::target::{
    Arithmetic, Effect, FileInfo, Limit, OpcodeInfo, SlotInfo, Spill, SpillHome, Tables, TargetIsa,
};
use cranelift_entity::PrimaryMap;
use ir::Origin;
use machine::GpuMachine;
use rustc_hash::FxHashMap;

const WORDS: File = File::numbered(0);
/// The selector asks for a file of the vector unit's flags. No value has that unit.
const UNUSED: File = File::numbered(1);

const INTEGER: &str =
    "sel sub shl shr sar and or xor min max minu maxu eq ne lt le ltu leu geu abs clz carry intrinsic";
const LONG: &str = "mul mulh mulhu fadd fsub fmul fmad fmsub fnmad fmix fmin fmax fsat fneg fabs ffloor fceil fround \
                    ffract feq fne flt fle fseq fsne fslt fsle itof utof ftoi ftou";
pub const SPECIAL: [&str; 9] = ["fdiv", "fsqrt", "frsq", "fexp2", "flog2", "fpow", "fsin", "fcos", "divu"];

pub struct Isa {
    tables: Tables,
    by_mnemonic: FxHashMap<&'static str, Opcode>,
    is_shader: bool,
}

impl Isa {
    pub fn of_shaders(machine: &GpuMachine) -> Self {
        Self { is_shader: true, ..Self::of_controller(machine) }
    }

    pub fn of_controller(machine: &GpuMachine) -> Self {
        let (limits, latency, special) = (
            machine.limits(),
            machine.latency,
            SPECIAL.map(|it| (it, machine.latency.special, Effect::Compute)),
        );
        let rows = [
            ("mov", 1, Effect::Copy),
            ("add", 1, Effect::Add),
            (INTEGER, 1, Effect::Compute),
            (LONG, latency.vector, Effect::Compute),
            ("ld.u8 ld.i8", latency.texture, Effect::Load { bytes: 1 }),
            ("ld.u16 ld.i16", latency.texture, Effect::Load { bytes: 2 }),
            ("ld.32", latency.texture, Effect::Load { bytes: 4 }),
            ("st.8", 1, Effect::Store { bytes: 1 }),
            ("st.16", 1, Effect::Store { bytes: 2 }),
            ("st.32", 1, Effect::Store { bytes: 4 }),
            ("jump loop", 1, Effect::Control),
            ("effect bind set draw", 1, Effect::Fence),
            ("keep", 1, Effect::Keep),
        ];
        let opcodes = PrimaryMap::from_iter(rows.into_iter().chain(special).flat_map(
            |(mnemonics, latency, effect)| {
                mnemonics.split_whitespace().map(move |mnemonic| OpcodeInfo {
                    mnemonic,
                    slots: 1,
                    latency,
                    holds: None,
                    effect,
                })
            },
        ));
        let by_mnemonic = FxHashMap::from_iter(opcodes.iter().map(|(opcode, info)| (info.mnemonic, opcode)));
        let registers = limits.registers('s');
        let words = FileInfo {
            prefix: "s",
            registers,
            unit: Unit::Scalar,
            bits: 32,
            spill: Spill::Memory { bytes: 4 },
        };
        let tables = Tables {
            slots: vec![SlotInfo { name: "controller", count: 1 }],
            pools: Vec::new(),
            files: [words, FileInfo { unit: Unit::Vector, ..words }].into_iter().collect(),
            jump: by_mnemonic["jump"],
            repeat: by_mnemonic["loop"],
            opcodes,
            branch_penalty: machine.controller.branch_penalty,
            instruction_words: limits.instruction_words,
            // The controller reaches external memory by plain loads and stores, so that is its own.
            scalar_memory: limits.external_memory,
            vector_memory: limits.vector_memory,
            external_memory: Limit::fixed(0, "bytes beyond external memory"),
            dma: None,
        };
        Self { tables, by_mnemonic, is_shader: false }
    }

    pub fn opcode(&self, mnemonic: &str) -> Opcode {
        self.by_mnemonic[mnemonic]
    }

    pub fn mnemonic(&self, op: &Op) -> &'static str {
        self.tables.opcodes[op.opcode].mnemonic
    }
}

/// The number and the other sources of an `intrinsic` or an `effect`.
pub fn numbered(op: &Op) -> (usize, &[Operand]) {
    let [ref sources @ .., Operand::Int(number)] = op.sources[..] else {
        unreachable!("the selector adds the number")
    };
    (number as usize, sources)
}

impl TargetIsa for Isa {
    fn tables(&self) -> &Tables {
        &self.tables
    }

    fn accepts(&self, _: &Op, _: &PrimaryMap<Reg, File>) -> bool {
        true
    }

    fn copy(&self, dest: Reg, _: File, source: Operand, origin: Origin) -> Op {
        Op::new(self.opcode("mov"), &[dest], &[source], origin)
    }

    fn save(&self, home: SpillHome, source: Reg, _: File, origin: Origin) -> Op {
        let SpillHome::Memory(address) = home else { unreachable!("registers spill to memory") };
        Op::new(self.opcode("st.32"), &[], &[Operand::Reg(source)], origin).at(address)
    }

    fn restore(&self, dest: Reg, _: File, home: SpillHome, origin: Origin) -> Op {
        let SpillHome::Memory(address) = home else { unreachable!("registers spill to memory") };
        Op::new(self.opcode("ld.32"), &[dest], &[], origin).at(address)
    }

    fn arithmetic(&self, operation: Arithmetic) -> Opcode {
        self.opcode(match operation {
            Arithmetic::Add => "add",
            Arithmetic::And => "and",
            Arithmetic::ShiftRight => "shr",
            Arithmetic::AtLeast => "geu",
        })
    }

    /// The first sources of a `bind` and a `set` are numbers that the listing spells as registers.
    fn print(&self, op: &Op, dests: &[String], sources: &[String], address: Option<&str>) -> String {
        let operands = match (self.mnemonic(op), &op.sources[..]) {
            ("bind", _) => [
                &[format!("{}{}", sources[0], sources[1])],
                address.map(String::from).as_slice(),
                &sources[2..],
            ]
            .concat(),
            ("set", &[Operand::Int(place), _]) => {
                vec![
                    format!("c{}.{}", place / 4, ["x", "y", "z", "w"][place as usize % 4]),
                    sources[1].clone(),
                ]
            }
            _ => [dests, address.map(String::from).as_slice(), sources].concat(),
        };
        format!("{} {}", self.mnemonic(op), operands.join(", "))
    }
}
