//! The AArch64 instructions that kernels use: the word of each, and its text.

use std::fmt;

use super::forms::{Form, Kind};

/// A vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct V(pub u8);

/// A general register. Number 31 is the stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct X(pub u8);

pub const SP: X = X(31);

/// The size of a lane, as the logarithm of its bytes.
pub type Size = u8;

impl V {
    /// Lists of registers wrap round.
    pub fn after(self, count: usize) -> Self {
        Self((self.0 + count as u8) % 32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Store,
    Load,
}

/// What an access moves. The general registers come first, and then the vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datum {
    Byte(X),
    Word(X),
    Pointer(X),
    /// The lowest lane, or with a size of 4 all of the register. A load clears the rest.
    Vector(V, Size),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    Offset(X, i32),
    Indexed(X, X),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Always,
    /// Whether the last count gave zero.
    Counted {
        is_zero: bool,
    },
    Word {
        tested: X,
        is_zero: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inst {
    /// The operands are registers' numbers, and then perhaps a count.
    Compute {
        form: Form,
        size: Size,
        is_upper: bool,
        operands: [u8; 3],
    },
    Fill(V, u8),
    /// `keeps` leaves the lanes whose items lie past the table, and otherwise they are cleared.
    LookUp {
        dest: V,
        table: V,
        registers: u8,
        items: V,
        keeps: bool,
    },
    /// The greatest word, in the lowest lane.
    Greatest(V, V),
    /// One word of a vector, with its sign extended.
    Extract(X, V, u8),
    Access(Direction, Datum, Address),
    Pair(Direction, [Datum; 2], X, i32),
    /// Whole pixels of so many elements, one register for each element.
    Pixels {
        direction: Direction,
        first: V,
        elements: u8,
        size: Size,
        at: X,
    },
    Lane {
        direction: Direction,
        vector: V,
        lane: u8,
        size: Size,
        at: X,
    },
    Broadcast(V, Size, X),
    /// The magnitude has 12 bits, which may be shifted up by 12.
    AddConstant {
        dest: X,
        source: X,
        constant: i32,
        is_word: bool,
    },
    Add(X, X, X),
    /// Sets the lower half of a word and clears the rest, or sets the upper half.
    SetHalf {
        dest: X,
        half: u16,
        is_upper: bool,
    },
    CountDown(X),
    /// The target is a label until the code is laid out, and then a distance in instructions.
    Branch(Condition, i32),
    Return,
}

impl Datum {
    pub fn size(self) -> Size {
        match self {
            Self::Byte(_) => 0,
            Self::Word(_) => 2,
            Self::Pointer(_) => 3,
            Self::Vector(_, size) => size,
        }
    }

    fn number(self) -> u32 {
        let (Self::Byte(X(number))
        | Self::Word(X(number))
        | Self::Pointer(X(number))
        | Self::Vector(V(number), _)) = self;
        number.into()
    }

    fn is_vector(self) -> bool {
        matches!(self, Self::Vector(..))
    }

    /// Whether an offset is one of the 4,096 multiples of its size that an access can have.
    fn is_scaled(self, offset: i32) -> bool {
        offset % (1 << self.size()) == 0 && (0..4096).contains(&(offset >> self.size()))
    }

    pub fn reaches(self, offset: i32) -> bool {
        self.is_scaled(offset) || (-256..256).contains(&offset)
    }
}

/// The low bits of a value, which must hold it, at their place in a word.
fn signed(value: i32, bits: u32, place: u32) -> u32 {
    assert!(matches!(value >> (bits - 1), -1 | 0), "{value} does not fit {bits} bits");
    (value.cast_unsigned() & ((1 << bits) - 1)) << place
}

fn at(value: impl Into<u32>, place: u32) -> u32 {
    value.into() << place
}

impl Inst {
    pub fn word(self) -> u32 {
        let two = |dest: u8, source: u8| at(dest, 0) | at(source, 5);
        let loads = |direction| at(direction == Direction::Load, 22);
        match self {
            Self::Compute { form, size, is_upper, operands: [dest, a, b] } => {
                let varying = match form.operands.last() {
                    Some(Kind::LeftCount) => at((8 << size) + b, 16),
                    Some(Kind::RightCount) => at((16 << size) - b, 16),
                    _ => at(b, 16) | at(if form.is_float { size - 2 } else { size }, 22),
                };
                form.bits | at(is_upper || !form.operands.contains(&Kind::Half), 30) | varying | two(dest, a)
            }
            Self::Fill(dest, byte) => 0x4F00_E400 | at(byte >> 5, 16) | two(dest.0, byte & 31),
            Self::LookUp { dest, table, registers, items, keeps } => {
                0x4E00_0000 | at(items.0, 16) | at(registers - 1, 13) | at(keeps, 12) | two(dest.0, table.0)
            }
            Self::Greatest(dest, source) => 0x6EB0_A800 | two(dest.0, source.0),
            Self::Extract(dest, source, lane) => 0x4E04_2C00 | at(lane, 19) | two(dest.0, source.0),
            Self::Access(direction, datum, address) => {
                let (size, Address::Offset(base, _) | Address::Indexed(base, _)) = (datum.size(), address);
                let mode = match address {
                    Address::Offset(_, offset) if datum.is_scaled(offset) => {
                        0x3900_0000 | at((offset >> size).cast_unsigned(), 10)
                    }
                    Address::Offset(_, offset) => 0x3800_0000 | signed(offset, 9, 12),
                    Address::Indexed(_, index) => 0x3820_6800 | at(index.0, 16),
                };
                let kind = at(size & 3, 30) | at(datum.is_vector(), 26) | at(size >> 2, 23);
                mode | kind | loads(direction) | at(base.0, 5) | datum.number()
            }
            Self::Pair(direction, [first, second], base, offset) => {
                let kind =
                    if first.is_vector() { 0x2D00_0000 | at(first.size() - 2, 30) } else { 0xA900_0000 };
                let operands = at(second.number(), 10) | at(base.0, 5) | first.number();
                kind | loads(direction) | signed(offset >> first.size(), 7, 15) | operands
            }
            Self::Pixels { direction, first, elements, size, at: base } => {
                0x4C00_0000 | loads(direction) | at(4 - elements, 14) | at(size, 10) | two(first.0, base.0)
            }
            Self::Lane { direction, vector, lane, size, at: base } => {
                let byte = lane << size;
                let place = at(byte >> 3, 30) | at(size, 14) | at(byte & 7, 10);
                0x0D00_0000 | loads(direction) | place | two(vector.0, base.0)
            }
            Self::Broadcast(dest, size, base) => 0x4D40_C000 | at(size, 10) | two(dest.0, base.0),
            Self::AddConstant { dest, source, constant, is_word } => {
                let (magnitude, kind) = (constant.unsigned_abs(), at(!is_word, 31) | at(constant < 0, 30));
                let field = if magnitude < 4096 { magnitude } else { 1 << 12 | magnitude >> 12 };
                0x1100_0000 | kind | at(field, 10) | two(dest.0, source.0)
            }
            Self::Add(dest, a, b) => 0x8B00_0000 | at(b.0, 16) | two(dest.0, a.0),
            Self::SetHalf { dest, half, is_upper } => {
                at(half, 5) | at(dest.0, 0) | if is_upper { 0x72A0_0000 } else { 0x5280_0000 }
            }
            Self::CountDown(count) => 0xF100_0400 | two(count.0, count.0),
            Self::Branch(Condition::Always, distance) => 0x1400_0000 | signed(distance, 26, 0),
            Self::Branch(Condition::Counted { is_zero }, distance) => {
                0x5400_0000 | signed(distance, 19, 5) | at(!is_zero, 0)
            }
            Self::Branch(Condition::Word { tested, is_zero }, distance) => {
                0x3400_0000 | at(!is_zero, 24) | signed(distance, 19, 5) | at(tested.0, 0)
            }
            Self::Return => 0xD65F_03C0,
        }
    }
}

fn letter(size: Size) -> char {
    ['b', 'h', 's', 'd', 'q'][usize::from(size)]
}

/// Such as `v3.8h`.
fn arranged(number: u8, bytes: u8, size: Size) -> String {
    format!("v{number}.{}{}", bytes >> size, letter(size))
}

fn list(first: V, count: u8, size: Size) -> String {
    let registers = Vec::from_iter((0..count).map(|at| arranged(first.after(at.into()).0, 16, size)));
    format!("{{{}}}", registers.join(", "))
}

impl fmt::Display for X {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self == SP { f.write_str("sp") } else { write!(f, "x{}", self.0) }
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Load { "ld" } else { "st" })
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Byte(X(number)) | Self::Word(X(number)) => write!(f, "w{number}"),
            Self::Pointer(register) => register.fmt(f),
            Self::Vector(V(number), size) => write!(f, "{}{number}", letter(size)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Offset(base, 0) => write!(f, "[{base}]"),
            Self::Offset(base, offset) => write!(f, "[{base}, #{offset}]"),
            Self::Indexed(base, index) => write!(f, "[{base}, {index}]"),
        }
    }
}

/// A branch names its target as a label.
impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Compute { form, size, is_upper, operands } => {
                let operand = |(kind, number): (&Kind, u8)| match kind {
                    Kind::Whole => arranged(number, 16, size),
                    Kind::Half => arranged(number, if is_upper { 16 } else { 8 }, size),
                    Kind::Wide => arranged(number, 16, size + 1),
                    Kind::LeftCount | Kind::RightCount => format!("#{number}"),
                };
                let operands = Vec::from_iter(form.operands.iter().zip(operands).map(operand));
                if form == super::forms::ORR && operands[1] == operands[2] {
                    return write!(f, "mov {}", operands[..2].join(", "));
                }
                write!(f, "{}{} {}", form.name, if is_upper { "2" } else { "" }, operands.join(", "))
            }
            Self::Fill(dest, byte) => write!(f, "movi v{}.16b, #{byte}", dest.0),
            Self::LookUp { dest, table, registers, items, keeps } => {
                let (name, table) = (if keeps { "tbx" } else { "tbl" }, list(table, registers, 0));
                write!(f, "{name} v{}.16b, {table}, v{}.16b", dest.0, items.0)
            }
            Self::Greatest(dest, source) => write!(f, "umaxv s{}, v{}.4s", dest.0, source.0),
            Self::Extract(dest, source, lane) => write!(f, "smov {dest}, v{}.s[{lane}]", source.0),
            Self::Access(direction, datum, address) => {
                let is_unscaled = matches!(address, Address::Offset(_, offset) if !datum.is_scaled(offset));
                let suffix = if let Datum::Byte(_) = datum { "b" } else { "" };
                write!(f, "{direction}{}{suffix} {datum}, {address}", if is_unscaled { "ur" } else { "r" })
            }
            Self::Pair(direction, [first, second], base, offset) => {
                write!(f, "{direction}p {first}, {second}, {}", Address::Offset(base, offset))
            }
            Self::Pixels { direction, first, elements, size, at } => {
                write!(f, "{direction}{elements} {}, [{at}]", list(first, elements, size))
            }
            Self::Lane { direction, vector, lane, size, at } => {
                write!(f, "{direction}1 {{v{}.{}}}[{lane}], [{at}]", vector.0, letter(size))
            }
            Self::Broadcast(dest, size, at) => write!(f, "ld1r {}, [{at}]", list(dest, 1, size)),
            Self::AddConstant { dest, source, constant, is_word } => {
                let [dest, source] = [dest, source].map(if is_word { Datum::Word } else { Datum::Pointer });
                write!(
                    f,
                    "{} {dest}, {source}, #{}",
                    if constant < 0 { "sub" } else { "add" },
                    constant.abs()
                )
            }
            Self::Add(dest, a, b) => write!(f, "add {dest}, {a}, {b}"),
            Self::SetHalf { dest, half, is_upper: false } => write!(f, "movz w{}, #{half}", dest.0),
            Self::SetHalf { dest, half, is_upper: true } => write!(f, "movk w{}, #{half}, lsl #16", dest.0),
            Self::CountDown(count) => write!(f, "subs {count}, {count}, #1"),
            Self::Branch(Condition::Always, label) => write!(f, "b .L{label}"),
            Self::Branch(Condition::Counted { is_zero }, label) => {
                write!(f, "b.{} .L{label}", if is_zero { "eq" } else { "ne" })
            }
            Self::Branch(Condition::Word { tested, is_zero }, label) => {
                write!(f, "cb{}z w{}, .L{label}", if is_zero { "" } else { "n" }, tested.0)
            }
            Self::Return => f.write_str("ret"),
        }
    }
}
