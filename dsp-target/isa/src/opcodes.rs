//! The DSP's operations, with their slots, latencies and operands. `docs/dsp.md` is their manual.

use std::sync::LazyLock;

use codegen::target::{Effect, OpcodeInfo, SlotInfo};
use lir::Width;
use machine::DspMachine;

const BRANCH: u32 = 1 << 0;
const SCALAR_ALU: u32 = 1 << 1;
const SCALAR_MAC: u32 = 1 << 2;
const SCALAR_MEM: u32 = 1 << 3;
const ALU: u32 = 1 << 4;
pub const MAC: u32 = 1 << 5;
/// Two indexed accesses in one word would stall, so only one of the memory slots takes them.
const INDEXED: u32 = 1 << 7;
const MEM: u32 = 1 << 6 | INDEXED;
/// For marks, which the listing leaves out.
const NOWHERE: u32 = 1 << 8;

pub const SCALAR_SLOTS: u32 = BRANCH | SCALAR_ALU | SCALAR_MAC | SCALAR_MEM;

pub const POOLS: [u32; 3] = [SCALAR_ALU | SCALAR_MAC, ALU | MAC, MEM];
/// The description allows no other size.
const REGISTER_BYTES: u32 = 64;

pub fn slots(machine: &DspMachine) -> Vec<SlotInfo> {
    let slots = machine.slots;
    let columns = [
        ("branch", slots.branch),
        ("scalar_alu", slots.scalar_alu),
        ("scalar_mac", slots.scalar_mac),
        ("scalar_mem", slots.scalar_mem),
        ("vector_alu", slots.vector_alu),
        ("vector_mac", slots.vector_mac),
        ("vector_mem", slots.vector_mem - 1),
        ("indexed vector_mem", 1),
        ("mark", 1),
    ];
    columns.map(|(name, count)| SlotInfo { name, count }).into()
}

/// What a source can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Scalar,
    ScalarOrImmediate,
    AddressOrImmediate,
    Vector,
    /// A vector, or an immediate that fills lanes of this width.
    Lanes(Width),
    Mask,
    MaskOrImmediate,
    Immediate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Delay {
    Integer,
    ShortMultiply,
    Multiply,
    Float,
    Shuffle,
    Exchange,
    Extract,
    ScalarLoad,
    VectorLoad,
    Divide,
    None,
}

pub struct Row {
    /// The mnemonic. After a colon comes a tag that distinguishes two uses of it.
    pub name: String,
    pub sources: Vec<Takes>,
    slots: u32,
    delay: Delay,
    effect: Effect,
}

impl Row {
    pub fn info(&'static self, machine: &DspMachine) -> OpcodeInfo {
        let latency = &machine.latency;
        let cycles = match self.delay {
            Delay::Integer => latency.integer,
            Delay::ShortMultiply => latency.short_multiply,
            Delay::Multiply => latency.multiply,
            Delay::Float => latency.f32,
            Delay::Shuffle => latency.shuffle,
            Delay::Exchange => latency.broadcast,
            Delay::Extract => latency.integer + latency.broadcast,
            Delay::ScalarLoad => latency.scalar_load,
            Delay::VectorLoad => latency.vector_load,
            Delay::Divide => latency.divide,
            Delay::None => 1,
        };
        // An extraction goes through `x0`, so even a word with room for two can have only one.
        let takes_turns = self.delay == Delay::Extract && machine.slots.vector_alu > 1;
        let holds =
            (self.delay == Delay::Divide || takes_turns).then(|| self.slots.trailing_zeros() as usize);
        OpcodeInfo { mnemonic: &self.name, slots: self.slots, latency: cycles, holds, effect: self.effect }
    }
}

/// In the order of their opcodes.
pub static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut rows = OpcodeTable::default();
    rows.scalar();
    rows.floats_and_masks();
    for width in Width::ALL {
        rows.lanes(width);
        rows.memory(width);
    }
    rows.widening(Width::W8);
    rows.widening(Width::W16);
    rows.loosely_coupled();
    rows.0
});

#[derive(Default)]
struct OpcodeTable(Vec<Row>);

fn multiply_into(width: Width) -> Delay {
    if width == Width::W32 { Delay::Multiply } else { Delay::ShortMultiply }
}

impl OpcodeTable {
    /// In a name, `?` stands for both `u` and `i`, and `*` for both `lo` and `hi`.
    fn add(
        &mut self,
        names: &str,
        suffix: &str,
        sources: &[Takes],
        slots: u32,
        delay: Delay,
        effect: Effect,
    ) {
        let both = |name: String, sign: char, parts: [&str; 2]| match name.contains(sign) {
            true => parts.map(|part| name.replace(sign, part)).into(),
            false => vec![name],
        };
        let names = names.split_whitespace().map(|name| format!("{name}{suffix}"));
        let names =
            names.flat_map(|name| both(name, '?', ["u", "i"])).flat_map(|name| both(name, '*', ["lo", "hi"]));
        self.0.extend(names.map(|name| Row { name, sources: sources.into(), slots, delay, effect }));
    }

    fn compute(&mut self, names: &str, suffix: &str, sources: &[Takes], slots: u32, delay: Delay) {
        self.add(names, suffix, sources, slots, delay, Effect::Compute);
    }

    fn scalar(&mut self) {
        const INTEGER: &str = "addco subbo abs absdiff absdiffu min max minu maxu and or xor andn orn not shl shr sar \
                               clz eq ne lt le gt ge ltu leu gtu geu";
        let (any, either) = (&[Takes::ScalarOrImmediate; 6], SCALAR_ALU | SCALAR_MAC);
        self.add("mov", "", any, either, Delay::Integer, Effect::Copy);
        self.add("add", "", any, either, Delay::Integer, Effect::Add);
        self.add("add:address", "", &[], either, Delay::Integer, Effect::Address);
        self.compute("sub", "", any, either, Delay::Integer);
        self.compute(INTEGER, "", any, SCALAR_ALU, Delay::Integer);
        self.compute("sel", "", &[Takes::Scalar, any[0], any[0]], SCALAR_ALU, Delay::Integer);
        self.compute("mul mulh mulhu mad fmul", "", any, SCALAR_MAC, Delay::Multiply);
        self.compute("fadd fsub fmin fmax fabs fneg feq fne flt fle", "", any, SCALAR_MAC, Delay::Float);
        self.compute("itof utof ftoi ftou ffloor fceil fround", "", any, SCALAR_ALU, Delay::Float);
        self.compute("divu fdiv fsqrt", "", any, SCALAR_ALU, Delay::Divide);
        for (loads, store, bytes) in [("ld.?8", "st.8", 1), ("ld.?16", "st.16", 2), ("ld.32", "st.32", 4)] {
            self.add(loads, "", &[], SCALAR_MEM, Delay::ScalarLoad, Effect::Load { bytes });
            self.add(store, "", &[Takes::Scalar], SCALAR_MEM, Delay::None, Effect::Store { bytes });
        }
        self.add("jump loop", "", any, BRANCH, Delay::None, Effect::Control);
        self.add(
            "dma.get.v dma.get.s dma.put.v dma.put.s dma.wait",
            "",
            any,
            SCALAR_MEM,
            Delay::None,
            Effect::Fence,
        );
        self.add("nop:keep", "", &[], NOWHERE, Delay::None, Effect::Keep);
    }

    /// The switches and meetings of the two streams, and what the VU does without the SU.
    fn loosely_coupled(&mut self) {
        let (any, either) = (&[Takes::AddressOrImmediate; 6], ALU | MAC);
        self.add("fork join", "", &[], BRANCH, Delay::None, Effect::Control);
        self.add("wait", "", &[], BRANCH, Delay::None, Effect::Fence);
        self.add("signal", "", &[], ALU, Delay::None, Effect::Fence);
        self.add("jump loop", ":vector", any, ALU, Delay::None, Effect::Control);
        self.add("amov", "", any, either, Delay::Integer, Effect::Copy);
        self.add("aadd", "", any, either, Delay::Integer, Effect::Add);
        self.add("aadd:address", "", &[], either, Delay::Integer, Effect::Address);
        self.compute("asub", "", any, either, Delay::Integer);
        self.compute("amov:scalar", "", &[Takes::Scalar], SCALAR_ALU, Delay::Exchange);
        self.add(
            "vdma.get.v vdma.get.s vdma.put.v vdma.put.s vdma.wait",
            "",
            any,
            MEM,
            Delay::None,
            Effect::Fence,
        );
    }

    fn floats_and_masks(&mut self) {
        let (any, masks) = (&[Takes::Lanes(Width::W32); 2], &[Takes::Mask; 2]);
        self.add("vmov.32", "", any, ALU | MAC, Delay::Integer, Effect::Copy);
        self.compute("vadd vsub vmin vmax vabs vneg veq vne vlt vle", ".f32", any, MAC, Delay::Float);
        self.compute("vmul", ".f32", any, MAC, Delay::Multiply);
        self.compute("vdiv vsqrt", ".f32", any, ALU, Delay::Divide);
        self.compute("vfloor vceil vround", ".f32", any, ALU, Delay::Float);
        self.compute("vitof vutof vftoi vftou", ".32", any, ALU, Delay::Float);
        self.add("mmov", "", &[Takes::MaskOrImmediate], ALU, Delay::Integer, Effect::Copy);
        self.compute("mand mor mxor mandn morn mnot mconcat.16 mconcat.32", "", masks, ALU, Delay::Integer);
        self.compute("mcount.16 mcount.32 mcount.64", "", masks, ALU, Delay::Integer);
        self.compute("mextract.16 mextract.32", "", &[Takes::Mask, Takes::Immediate], ALU, Delay::Integer);
        self.compute("mread.16 mread.32", "", &[Takes::Mask, Takes::Immediate], SCALAR_ALU, Delay::Exchange);
        self.add("vexpand.8:save", "", &[Takes::Mask, Takes::Immediate], MEM, Delay::Shuffle, Effect::Copy);
    }

    fn lanes(&mut self, width: Width) {
        let (bits, typed) = (&format!(".{}", width.bits()), &format!(".?{}", width.bits()));
        let (lanes, vector, constant) = (Takes::Lanes(width), Takes::Vector, Takes::Immediate);
        let any = &[lanes; 3];
        self.compute("vadd vsub", bits, any, ALU | MAC, Delay::Integer);
        self.compute("vmov", &format!("{bits}:guarded"), any, ALU | MAC, Delay::Integer);
        self.compute("vmul vmad", bits, any, MAC, multiply_into(width));
        self.compute("vmulh", typed, any, MAC, multiply_into(width));
        self.compute(
            "vabs vand vor vxor vandn vorn vnot vshl veq vne vindex",
            bits,
            any,
            ALU,
            Delay::Integer,
        );
        self.compute("vmin vmax vshr vlt vle vgt vge", typed, any, ALU, Delay::Integer);
        self.compute("vsel", bits, &[Takes::Mask, lanes, lanes], ALU, Delay::Integer);
        self.compute("vdiv", typed, any, ALU, Delay::Divide);
        self.compute("vsplat", bits, &[Takes::Scalar], SCALAR_ALU, Delay::Exchange);
        self.add("vextract", typed, &[vector, constant], ALU, Delay::Extract, Effect::Exchange);
        let shuffles: [(&str, &[Takes]); 4] = [
            ("vshuffle veven vodd vzip.*", any),
            ("vslide", &[vector, vector, constant]),
            ("vdup", &[vector, constant]),
            ("vcompress vexpand", &[Takes::Mask, lanes]),
        ];
        for (names, sources) in shuffles {
            self.add(names, bits, sources, MEM, Delay::Shuffle, Effect::Exchange);
        }
    }

    fn widening(&mut self, width: Width) {
        let (suffix, bits) = (&format!(".*.?{}", width.bits()), width.bits());
        let (narrow, wide, product) =
            (Takes::Vector, Takes::Lanes(width.double()), multiply_into(width.double()));
        // In a multiply-add slot, widening is printed as an addition to zero.
        self.compute("vwiden", suffix, &[narrow], ALU | MAC, Delay::Integer);
        self.compute("vaddw vsubw", suffix, &[narrow, narrow], MAC, Delay::Integer);
        self.compute("vaddx vsubx", suffix, &[wide, narrow], MAC, Delay::Integer);
        self.compute("vmulw vmadw", suffix, &[narrow, narrow, wide], MAC, product);
        // An immediate factor is wide, so no register can stand in for it.
        self.compute(
            "vmulw vmadw",
            &format!("{suffix}:scale"),
            &[narrow, Takes::Immediate, wide],
            MAC,
            product,
        );
        let narrows = format!("vnarrow.i{0}.?{bits} vnarrow.u{0}.u{bits}", 2 * bits);
        self.add(&narrows, "", &[wide, wide], ALU, Delay::Integer, Effect::Exchange);
    }

    fn memory(&mut self, width: Width) {
        let (bits, value) = (&format!(".{}", width.bits()), &[Takes::Vector; 2]);
        for (modulo, stride) in [("", 1), (".mod2", 2), (".mod3", 3), (".mod4", 4)] {
            let bytes = REGISTER_BYTES * stride;
            self.add(&format!("vld{modulo}"), bits, &[], MEM, Delay::VectorLoad, Effect::Load { bytes });
            for (part, bytes) in [("", bytes), (".half", bytes / 2), (".quarter", bytes / 4)] {
                self.add(
                    &format!("vst{modulo}{part}"),
                    bits,
                    value,
                    MEM,
                    Delay::None,
                    Effect::Store { bytes },
                );
            }
        }
        let extended = if width == Width::W32 { bits } else { &format!(".?{}", width.bits()) };
        self.add("vgather", extended, value, INDEXED, Delay::VectorLoad, Effect::Gather);
        self.add("vscatter", bits, value, INDEXED, Delay::None, Effect::Scatter);
    }
}
