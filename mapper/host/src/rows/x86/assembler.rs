//! Encodes x86-64 by mnemonic, so that one sequence serves for every size of register.

use std::sync::LazyLock;

use iced_x86::{Code, Encoder, Instruction, Mnemonic, OpKind, Register};
use ir::Origin;
use rustc_hash::FxHashMap;

use super::features::Features;

/// Points to the constants.
pub const CONSTANTS: Register = Register::RSI;

/// Each mnemonic's forms. Those with VEX, which are shorter, come before those with EVEX.
static FORMS: LazyLock<FxHashMap<Mnemonic, Vec<Code>>> = LazyLock::new(|| {
    let mut forms = FxHashMap::<_, Vec<_>>::default();
    Code::values().for_each(|code| forms.entry(code.mnemonic()).or_default().push(code));
    forms
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsmOperand {
    Reg(Register),
    /// A base, an index and a displacement.
    Mem(Register, Register, i32),
    Byte(u8),
    Word(i32),
    Label(usize),
}

impl AsmOperand {
    /// The register of this size that has the same number.
    pub fn sized(self, bytes: usize) -> Self {
        match self {
            Self::Reg(register) => vector(number_of(register), bytes),
            other => other,
        }
    }

    pub fn further(self, bytes: usize) -> Self {
        let Self::Mem(base, index, offset) = self else { unreachable!("{self:?} is no address") };
        Self::Mem(base, index, offset + bytes as i32)
    }

    /// A representative of all the operands that select the same form of an instruction.
    fn class(self) -> Self {
        let class = |register: Register| match register {
            _ if (Register::XMM0..=Register::ZMM31).contains(&register) => {
                register - number_of(register) % 16
            }
            _ => register,
        };
        match self {
            Self::Reg(register) => Self::Reg(class(register)),
            Self::Mem(_, index, _) if index >= Register::XMM0 => Self::Mem(Register::None, class(index), 0),
            Self::Mem(..) => Self::Mem(Register::None, Register::None, 0),
            _ => Self::Byte(0),
        }
    }
}

fn number_of(vector: Register) -> u32 {
    (vector as u32 - Register::XMM0 as u32) % 32
}

pub fn vector(number: u32, bytes: usize) -> AsmOperand {
    AsmOperand::Reg([Register::XMM0, Register::YMM0, Register::ZMM0][bytes.ilog2() as usize - 4] + number)
}

pub enum AsmLine {
    Instruction(Instruction, Option<Origin>),
    Label(usize),
}

pub struct Assembler {
    pub register_bytes: usize,
    pub origin: Option<Origin>,
    pub lines: Vec<AsmLine>,
    /// A whole register for each.
    pub constants: Vec<u8>,
    forms: FxHashMap<(Mnemonic, Register, [Option<AsmOperand>; 4]), Code>,
    features: Features,
    encoder: Encoder,
}

impl Assembler {
    pub fn new(register_bytes: usize, features: Features) -> Self {
        let (origin, lines, constants, forms) = Default::default();
        Self { register_bytes, origin, lines, constants, forms, features, encoder: Encoder::new(64) }
    }

    pub fn is_avx512(&self) -> bool {
        self.register_bytes == 64
    }

    /// A vector instruction, by its name in AVX2. It takes the first form that can be encoded with these operands.
    pub fn op(&mut self, mnemonic: Mnemonic, args: &[AsmOperand]) {
        self.masked(mnemonic, Register::None, args);
    }

    pub fn masked(&mut self, mnemonic: Mnemonic, mask: Register, args: &[AsmOperand]) {
        let mnemonic = if self.is_avx512() { with_evex(mnemonic) } else { mnemonic };
        let classes = std::array::from_fn(|position| args.get(position).map(|arg| arg.class()));
        let with = |code| {
            let mut instruction = instruction(code, args);
            instruction.set_op_mask(mask);
            instruction
        };
        let code = *self.forms.entry((mnemonic, mask, classes)).or_insert_with(|| {
            let mut forms = FORMS[&mnemonic].iter().map(|&code| with(code));
            let fitting = forms
                .find(|form| form.op_count() as usize == args.len() && self.encoder.encode(form, 0).is_ok());
            fitting.unwrap_or_else(|| panic!("{mnemonic:?} does not take {args:?}")).code()
        });
        self.lines.push(AsmLine::Instruction(with(code), self.origin));
    }

    pub fn exact(&mut self, code: Code, args: &[AsmOperand]) {
        self.lines.push(AsmLine::Instruction(instruction(code, args), self.origin));
    }

    /// A register's worth of constant bytes, in memory.
    pub fn bytes(&mut self, byte: impl Fn(usize) -> u8) -> AsmOperand {
        let bytes: Vec<u8> = (0..self.register_bytes).map(byte).collect();
        let known = self.constants.chunks(bytes.len()).position(|constant| constant == bytes);
        let offset = known.map_or(self.constants.len(), |position| position * bytes.len());
        self.constants.extend(bytes.iter().filter(|_| known.is_none()));
        AsmOperand::Mem(CONSTANTS, Register::None, offset as i32)
    }

    pub fn words(&mut self, word: u32) -> AsmOperand {
        self.bytes(|at| word.to_le_bytes()[at % 4])
    }

    pub fn encode(&mut self) -> Vec<u8> {
        self.encoder.set_buffer(Vec::new());
        let (mut length, mut labels, mut jumps) = (0, FxHashMap::default(), Vec::new());
        for line in &self.lines {
            match line {
                AsmLine::Label(label) => _ = labels.insert(*label as u64, length),
                AsmLine::Instruction(instruction, _) => {
                    self.features.assert_has(instruction);
                    length += self.encoder.encode(instruction, 0).expect("the form fits its operands");
                    jumps.extend(label_of(instruction).map(|label| (length, label)));
                }
            }
        }
        let mut code = self.encoder.take_buffer();
        for (end, label) in jumps {
            code[end - 4..end].copy_from_slice(&(labels[&label] as i32 - end as i32).to_le_bytes());
        }
        code
    }
}

/// The target label of a jump. It is stored in place of the address.
pub fn label_of(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64())
}

fn instruction(code: Code, args: &[AsmOperand]) -> Instruction {
    let mut instruction = Instruction::with(Code::Nopd);
    instruction.set_code(code);
    for (position, &arg) in (0..).zip(args) {
        let kind = match arg {
            AsmOperand::Reg(register) => {
                instruction.set_op_register(position, register);
                OpKind::Register
            }
            AsmOperand::Mem(base, index, offset) => {
                instruction.set_memory_base(base);
                instruction.set_memory_index(index);
                instruction.set_memory_displacement64(i64::from(offset) as u64);
                instruction.set_memory_displ_size((offset != 0).into());
                OpKind::Memory
            }
            AsmOperand::Byte(byte) => {
                instruction.set_immediate8(byte);
                OpKind::Immediate8
            }
            AsmOperand::Word(word) => {
                instruction.set_immediate32(word as u32);
                OpKind::Immediate32
            }
            AsmOperand::Label(label) => {
                instruction.set_near_branch64(label as u64);
                OpKind::NearBranch64
            }
        };
        instruction.set_op_kind(position, kind);
    }
    instruction
}

fn with_evex(mnemonic: Mnemonic) -> Mnemonic {
    use Mnemonic::*;
    match mnemonic {
        Vpand => Vpandd,
        Vpandn => Vpandnd,
        Vpor => Vpord,
        Vpxor => Vpxord,
        Vmovdqu => Vmovdqu32,
        Vroundps => Vrndscaleps,
        Vroundpd => Vrndscalepd,
        Vextracti128 => Vextracti32x4,
        Vinserti128 => Vinserti32x4,
        other => other,
    }
}
