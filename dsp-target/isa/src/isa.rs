//! The DSP's instruction set, as tables and hooks for the shared back end.

use codegen::mir::{File, Op, Opcode, Operand, Reg, Unit};
use codegen::target::{
    Arithmetic, Coupling, DmaInfo, Effect, FileInfo, Spill, SpillHome, StreamSync, Tables, TargetIsa,
};
use cranelift_entity::{EntityRef, PrimaryMap};
use ir::Origin;
use lir::Width;
use machine::DspMachine;
use rustc_hash::FxHashMap;

use crate::opcodes::{self, MAC, POOLS, ROWS, SCALAR_SLOTS, Takes};

pub const MASKS: File = File::numbered(0);
pub const ADDRESSES: File = File::numbered(1);
pub const VECTORS: File = File::numbered(2);
pub const SCALARS: File = File::numbered(3);

/// One DSP's instruction set.
#[derive(Clone, Debug)]
pub struct Isa {
    tables: Tables,
    by_name: FxHashMap<&'static str, Opcode>,
    pub(crate) vector_bytes: u32,
    pub(crate) stream_sync: StreamSync,
}

impl Isa {
    pub fn new(machine: &DspMachine) -> Self {
        let opcodes: PrimaryMap<Opcode, _> = ROWS.iter().map(|row| row.info(machine)).collect();
        let by_name: FxHashMap<_, _> = opcodes.iter().map(|(opcode, info)| (info.mnemonic, opcode)).collect();
        let limits = machine.limits();
        let tables = Tables {
            slots: opcodes::slots(machine),
            pools: POOLS.into(),
            files: files(machine),
            opcodes,
            jump: by_name["jump"],
            repeat: by_name["loop"],
            branch_penalty: machine.control.branch_penalty,
            instruction_words: limits.instruction_words,
            scalar_memory: limits.scalar_memory,
            vector_memory: limits.vector_memory,
            external_memory: limits.external_memory,
            dma: Some(dma(machine)),
        };
        let [fork, join, signal, wait] = ["fork", "join", "signal", "wait"].map(|name| by_name[name]);
        let (switch_cycles, token_cycles) = (machine.control.switch, machine.latency.broadcast);
        let stream_sync = StreamSync { fork, join, signal, wait, switch_cycles, token_cycles };
        Self { tables, by_name, stream_sync, vector_bytes: machine.vector_bytes() }
    }

    pub(crate) fn opcode(&self, name: &str) -> Opcode {
        *self.by_name.get(name).unwrap_or_else(|| panic!("the DSP has no `{name}`"))
    }

    pub(crate) fn mnemonic(&self, op: &Op) -> &'static str {
        self.tables.opcodes[op.opcode].mnemonic
    }

    /// Whether it takes a slot of the SU.
    pub(crate) fn is_scalar(&self, op: &Op) -> bool {
        self.tables.opcodes[op.opcode].slots & SCALAR_SLOTS != 0
    }

    /// An unguarded operation with no address.
    pub(crate) fn op(&self, name: &str, dests: &[Reg], sources: &[Operand], origin: Origin) -> Op {
        Op::new(self.opcode(name), dests, sources, origin)
    }

    /// The table's own copy of a name.
    pub(crate) fn name(&self, name: &str) -> &'static str {
        self.tables.opcodes[self.opcode(name)].mnemonic
    }
}

fn files(machine: &DspMachine) -> PrimaryMap<File, FileInfo> {
    let (bytes, limits) = (machine.vector_bytes(), machine.limits());
    let file = |prefix, registers, unit, bits, spill| FileInfo { prefix, registers, unit, bits, spill };
    let [masks, addresses, vectors, scalars] = ['m', 'a', 'v', 's'].map(|letter| limits.registers(letter));
    PrimaryMap::from_iter([
        file("m", masks, Unit::Vector, bytes, Spill::Into(VECTORS)),
        file("a", addresses, Unit::Vector, 32, Spill::Nowhere),
        file("v", vectors, Unit::Vector, 8 * bytes, Spill::Memory { bytes }),
        file("s", scalars, Unit::Scalar, 32, Spill::Memory { bytes: 4 }),
    ])
}

impl TargetIsa for Isa {
    fn tables(&self) -> &Tables {
        &self.tables
    }

    fn accepts(&self, op: &Op, files: &PrimaryMap<Reg, File>) -> bool {
        let fits = |(source, takes): (&Operand, &Takes)| match (*source, *takes) {
            (Operand::Reg(reg), Takes::Scalar | Takes::ScalarOrImmediate) => files[reg] == SCALARS,
            (Operand::Reg(reg), Takes::AddressOrImmediate) => files[reg] == ADDRESSES,
            (Operand::Reg(reg), Takes::Vector | Takes::Lanes(_)) => files[reg] == VECTORS,
            (Operand::Reg(reg), Takes::Mask | Takes::MaskOrImmediate) => files[reg] == MASKS,
            (Operand::Int(value), Takes::Lanes(width)) => width.repeated(value) == value,
            (Operand::Float(_), Takes::Lanes(width)) => width == Width::W32,
            (Operand::Int(_), Takes::Immediate | Takes::MaskOrImmediate | Takes::AddressOrImmediate) => true,
            (Operand::Int(_) | Operand::Float(_), Takes::ScalarOrImmediate) => true,
            _ => false,
        };
        op.sources.iter().zip(&ROWS[op.opcode.index()].sources).all(fits)
            && op.sources.iter().filter(|source| source.reg().is_none()).count() <= 1
    }

    fn copy(&self, dest: Reg, file: File, source: Operand, origin: Origin) -> Op {
        let name = match file {
            MASKS => "mmov",
            ADDRESSES => "amov",
            VECTORS => "vmov.32",
            _ => "mov",
        };
        Op::new(self.opcode(name), &[dest], &[source], origin)
    }

    fn save(&self, home: SpillHome, source: Reg, file: File, origin: Origin) -> Op {
        let source = Operand::Reg(source);
        match home {
            // A selection between 1 and 0 would take two immediates.
            SpillHome::Reg(dest) => {
                Op::new(self.opcode("vexpand.8:save"), &[dest], &[source, Operand::Int(1)], origin)
            }
            SpillHome::Memory(address) => {
                let store = self.opcode(if file == VECTORS { "vst.32" } else { "st.32" });
                Op::new(store, &[], &[source], origin).at(address)
            }
        }
    }

    fn restore(&self, dest: Reg, file: File, home: SpillHome, origin: Origin) -> Op {
        match home {
            SpillHome::Reg(source) => {
                Op::new(self.opcode("vne.8"), &[dest], &[Operand::Reg(source), Operand::Int(0)], origin)
            }
            SpillHome::Memory(address) => {
                let load = self.opcode(if file == VECTORS { "vld.32" } else { "ld.32" });
                Op::new(load, &[dest], &[], origin).at(address)
            }
        }
    }

    fn arithmetic(&self, operation: Arithmetic) -> Opcode {
        self.opcode(match operation {
            Arithmetic::Add => "add",
            Arithmetic::And => "and",
            Arithmetic::ShiftRight => "shr",
            Arithmetic::AtLeast => "geu",
        })
    }

    fn in_slot(&self, op: &Op, slot: usize) -> Option<Op> {
        let suffix =
            self.tables.opcodes[op.opcode].mnemonic.strip_prefix("vwiden").filter(|_| 1 << slot == MAC)?;
        let sources = [Operand::Int(0), op.sources[0]][..].into();
        Some(Op { opcode: self.opcode(&format!("vaddx{suffix}")), sources, ..op.clone() })
    }

    fn coupling(&self) -> Option<&dyn Coupling> {
        Some(self)
    }

    fn print(&self, op: &Op, dests: &[String], sources: &[String], address: Option<&str>) -> String {
        let info = &self.tables.opcodes[op.opcode];
        let mut mnemonic = info.mnemonic.split(':').next().unwrap_or_default();
        let mut operands = dests.to_vec();
        match (info.effect, address) {
            (Effect::Address, Some(address)) => {
                let terms =
                    address.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(address);
                operands.push(terms.replace(" + ", ", ").replace(" - ", ", -"));
                if !terms.contains(' ') {
                    mnemonic = if mnemonic == "add" { "mov" } else { "amov" };
                }
            }
            (effect, Some(address)) if !effect.is_fence() => operands.push(address.into()),
            _ => {}
        }
        let takes = &ROWS[op.opcode.index()].sources;
        operands.extend(sources.iter().enumerate().map(|(at, text)| {
            match (op.sources.get(at), takes.get(at)) {
                (Some(&Operand::Int(value)), Some(&Takes::Lanes(width))) if width != Width::W32 => {
                    one_lane(value, width, mnemonic.contains(".u")).to_string()
                }
                _ => text.clone(),
            }
        }));
        format!("{mnemonic} {}", operands.join(", ")).trim_end().into()
    }
}

fn one_lane(value: i32, width: Width, is_unsigned: bool) -> i32 {
    let above = 32 - width.bits();
    if is_unsigned { (value.cast_unsigned() >> above).cast_signed() } else { value >> above }
}

/// The timing of its DMA engine.
pub fn dma(machine: &DspMachine) -> DmaInfo {
    DmaInfo {
        bytes_per_cycle: machine.dma.bytes_per_cycle.into(),
        row_cycles: machine.dma.row_cycles.into(),
        latency: machine.dma.latency.into(),
        in_flight: machine.dma.in_flight,
    }
}
