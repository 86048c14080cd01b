//! The mesh's instruction set, as tables and hooks for the shared back end. `docs/mesh.md` is its manual.

use codegen::mir::{File, Op, Opcode, Operand, Reg, Unit};
use codegen::target::{
    Arithmetic, Effect, FileInfo, OpcodeInfo, SlotInfo, Spill, SpillHome, Tables, TargetIsa,
};
use cranelift_entity::PrimaryMap;
use ir::Origin;
use machine::{Limits, MeshMachine};
use rustc_hash::FxHashMap;

/// The PEs' predicates.
pub const PREDICATES: File = File::numbered(0);
/// The PEs' registers.
pub const REGISTERS: File = File::numbered(1);
/// The controller's registers.
pub const SCALARS: File = File::numbered(2);

const ALU: usize = 0;
const MEM: usize = 1;
const NET: usize = 2;
const CONTROL: usize = 3;

const INTEGER: &str = "sub adds subs addus subus addco subbo addci subbi abs absdiff absdiffu min max minu maxu \
                       and or xor andn orn not shl shr sar clz sel eq ne lt le gt ge ltu leu gtu geu";
const MULTIPLY: &str = "mul mulh mulhu mad";
const DIVIDE: &str = "div divu fdiv fsqrt";
const FLOAT: &str =
    "fadd fsub fmul fmin fmax fabs fneg ffloor fceil fround feq fne flt fle fgt fge itof utof ftoi ftou";
const HOPS: &str = "get.north get.south get.east get.west";

/// One mesh's instruction set.
#[derive(Clone, Debug)]
pub struct Isa {
    tables: Tables,
    by_mnemonic: FxHashMap<(&'static str, Unit), Opcode>,
}

impl Isa {
    pub fn new(machine: &MeshMachine) -> Self {
        let mut opcodes = PrimaryMap::new();
        let by_mnemonic: FxHashMap<_, _> = [Unit::Scalar, Unit::Vector]
            .into_iter()
            .flat_map(|unit| operations(machine, unit).map(move |info| (unit, info)))
            .map(|(unit, info)| ((info.mnemonic, unit), opcodes.push(info)))
            .collect();
        let (slot, limits) = (|name, count| SlotInfo { name, count }, machine.limits());
        let tables = Tables {
            slots: vec![
                slot("alu", machine.slots.alu),
                slot("mem", machine.slots.mem),
                slot("net", machine.slots.net),
                slot("control", machine.slots.control),
            ],
            pools: Vec::new(),
            files: files(&limits),
            opcodes,
            jump: by_mnemonic[&("jump", Unit::Scalar)],
            repeat: by_mnemonic[&("loop", Unit::Scalar)],
            branch_penalty: machine.controller.branch_penalty,
            instruction_words: limits.instruction_words,
            scalar_memory: limits.scalar_memory,
            vector_memory: limits.vector_memory,
            external_memory: limits.external_memory,
            dma: None,
        };
        Self { tables, by_mnemonic }
    }

    /// The operation that runs on the controller (`Unit::Scalar`) or the PEs (`Unit::Vector`, `gor` included).
    ///
    /// # Panics
    /// If that unit has no such operation.
    pub fn opcode(&self, mnemonic: &str, unit: Unit) -> Opcode {
        self.by_mnemonic[&(mnemonic, unit)]
    }

    fn op(&self, mnemonic: &str, file: File, dests: &[Reg], sources: &[Operand], origin: Origin) -> Op {
        Op::new(self.opcode(mnemonic, self.tables.files[file].unit), dests, sources, origin)
    }
}

fn files(limits: &Limits) -> PrimaryMap<File, FileInfo> {
    let words = |prefix, unit, registers| FileInfo {
        prefix,
        registers,
        unit,
        bits: 32,
        spill: Spill::Memory { bytes: 4 },
    };
    let predicates = FileInfo {
        prefix: "p",
        registers: limits.registers('p'),
        unit: Unit::Vector,
        bits: 1,
        spill: Spill::Into(REGISTERS),
    };
    let [registers, scalars] = ['r', 's'].map(|letter| limits.registers(letter));
    [predicates, words("r", Unit::Vector, registers), words("s", Unit::Scalar, scalars)].into_iter().collect()
}

fn operations(machine: &MeshMachine, unit: Unit) -> impl Iterator<Item = OpcodeInfo> {
    let latency = machine.latency;
    let (compute, memory) = if unit == Unit::Vector { (ALU, MEM) } else { (CONTROL, CONTROL) };
    let mut rows = vec![
        ("mov", compute, latency.integer, Effect::Copy),
        ("add", compute, latency.integer, Effect::Add),
        (INTEGER, compute, latency.integer, Effect::Compute),
        (MULTIPLY, compute, latency.multiply, Effect::Compute),
        (DIVIDE, compute, latency.divide, Effect::Compute),
        (FLOAT, compute, latency.f32, Effect::Compute),
        ("ld.u8 ld.i8", memory, latency.load, Effect::Load { bytes: 1 }),
        ("ld.u16 ld.i16", memory, latency.load, Effect::Load { bytes: 2 }),
        ("ld.32", memory, latency.load, Effect::Load { bytes: 4 }),
        ("st.8", memory, 1, Effect::Store { bytes: 1 }),
        ("st.16", memory, 1, Effect::Store { bytes: 2 }),
        ("st.32", memory, 1, Effect::Store { bytes: 4 }),
    ];
    match unit {
        Unit::Scalar => rows.push(("jump loop", CONTROL, 1, Effect::Control)),
        Unit::Vector | Unit::External => rows.extend([
            (HOPS, NET, latency.hop, Effect::Exchange),
            ("gor", NET, latency.global_or, Effect::Reduce),
        ]),
    }
    rows.into_iter().flat_map(|(mnemonics, slot, latency, effect)| {
        let holds = (mnemonics == DIVIDE).then_some(slot);
        let info = move |mnemonic| OpcodeInfo { mnemonic, slots: 1 << slot, latency, holds, effect };
        mnemonics.split_whitespace().map(info)
    })
}

impl TargetIsa for Isa {
    fn tables(&self) -> &Tables {
        &self.tables
    }

    fn accepts(&self, op: &Op, files: &PrimaryMap<Reg, File>) -> bool {
        let info = &self.tables.opcodes[op.opcode];
        let is_in = |operand: &Operand, file| operand.reg().is_some_and(|reg| files[reg] == file);
        let is_immediate = |operand: &Operand| matches!(operand, Operand::Int(_) | Operand::Float(_));
        let is_broadcast = |operand: &Operand| is_immediate(operand) || is_in(operand, SCALARS);
        let sources = &op.sources[..];
        match info.effect {
            Effect::Store { .. } => {
                is_in(&sources[0], if info.slots == 1 << MEM { REGISTERS } else { SCALARS })
            }
            Effect::Reduce => is_in(&sources[0], REGISTERS) || is_in(&sources[0], PREDICATES),
            Effect::Exchange => {
                is_in(&sources[0], REGISTERS) && !matches!(sources.get(1), Some(Operand::Fixed(_)))
            }
            _ => {
                let conditions = match info.mnemonic {
                    "sel" => &sources[..1],
                    "addci" | "subbi" => &sources[2..],
                    "and" | "or" | "xor" | "andn" | "orn" | "not" if files[op.dests[0]] == PREDICATES => {
                        sources
                    }
                    _ => &[],
                };
                let count =
                    |test: &dyn Fn(&Operand) -> bool| sources.iter().filter(|source| test(source)).count();
                if info.slots == 1 << CONTROL {
                    conditions.iter().all(|condition| is_in(condition, SCALARS))
                        && count(&is_broadcast) == sources.len()
                        && count(&is_immediate) <= 1
                } else {
                    let is_condition = |operand| {
                        is_in(operand, PREDICATES) || (info.mnemonic == "sel" && is_in(operand, SCALARS))
                    };
                    conditions.iter().all(is_condition) && count(&is_broadcast) <= 1
                }
            }
        }
    }

    fn copy(&self, dest: Reg, file: File, source: Operand, origin: Origin) -> Op {
        self.op("mov", file, &[dest], &[source], origin)
    }

    fn save(&self, home: SpillHome, source: Reg, file: File, origin: Origin) -> Op {
        match home {
            SpillHome::Reg(dest) => self.copy(dest, REGISTERS, Operand::Reg(source), origin),
            SpillHome::Memory(address) => {
                self.op("st.32", file, &[], &[Operand::Reg(source)], origin).at(address)
            }
        }
    }

    fn restore(&self, dest: Reg, file: File, home: SpillHome, origin: Origin) -> Op {
        match home {
            SpillHome::Reg(source) => {
                self.op("ne", file, &[dest], &[Operand::Reg(source), Operand::Int(0)], origin)
            }
            SpillHome::Memory(address) => self.op("ld.32", file, &[dest], &[], origin).at(address),
        }
    }

    fn arithmetic(&self, operation: Arithmetic) -> Opcode {
        let mnemonic = match operation {
            Arithmetic::Add => "add",
            Arithmetic::And => "and",
            Arithmetic::ShiftRight => "shr",
            Arithmetic::AtLeast => "geu",
        };
        self.opcode(mnemonic, Unit::Scalar)
    }
}
