//! A shader as operations on single components. An instruction is up to four of them, its *lanes*.

use std::fmt;

use cranelift_entity::{PrimaryMap, entity_impl};
use ir::Origin;
use machine::GpuMachine;
use smallvec::{SmallVec, smallvec};

use crate::isa::SPECIAL;

const SIGN: u32 = 1 << 31;

/// A value that needs one component of a register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Temp(u32);
entity_impl!(Temp, "%");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Temp(Temp),
    Literal(u32),
    /// A value of the controller, and whether the controller is to negate it.
    Uniform(u32, bool),
    /// A register and a component.
    Input(u8, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub place: Place,
    pub negated: bool,
    pub absolute: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dest {
    Temp(Temp),
    /// A target and a channel.
    Output(u8, u8),
}

/// How the lanes of an instruction share its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Each has its own component of each source.
    Lanes,
    /// The special unit has one lane.
    Special,
    /// One lane, whose sources are the components of one vector and then those of the other.
    Dot,
    /// The lanes are channels, and have the same two coordinates.
    Read { texture: u16, channel: u8 },
    /// One lane, with two coordinates and a value.
    Scatter,
}

pub type Tuple = SmallVec<[Source; 4]>;

#[derive(Clone, Debug)]
pub struct Op {
    pub mnemonic: &'static str,
    pub kind: Kind,
    /// Several are channels of one target.
    pub dests: SmallVec<[Dest; 1]>,
    pub sources: Tuple,
    pub saturates: bool,
    pub block: usize,
    /// Its place in program order.
    pub position: u32,
    pub origin: Origin,
}

/// What ends a basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    If { condition: Source, negated: bool },
    Else,
    EndIf,
    Loop,
    Repeat,
    Break,
}

#[derive(Clone, Default)]
pub struct Code {
    /// Whether each is a variable, which has several writes.
    pub temps: PrimaryMap<Temp, bool>,
    pub ops: Vec<Op>,
    /// One for each block but the last.
    pub controls: Vec<(Control, Origin)>,
}

impl From<Place> for Source {
    fn from(place: Place) -> Self {
        Self { place, negated: false, absolute: false }
    }
}

impl Source {
    pub fn int(value: i32) -> Self {
        Place::Literal(value as u32).into()
    }

    pub fn float(value: f32) -> Self {
        Place::Literal(value.to_bits()).into()
    }

    pub fn temp(self) -> Option<Temp> {
        if let Place::Temp(temp) = self.place { Some(temp) } else { None }
    }

    pub fn is_constant(self) -> bool {
        matches!(self.place, Place::Literal(_) | Place::Uniform(..))
    }

    pub fn is_plain(self) -> bool {
        !self.negated && !self.absolute
    }

    /// A constant takes the sign into its value, so that it can share an operand with any other.
    pub fn neg(self) -> Self {
        match self.place {
            Place::Literal(bits) => Place::Literal(bits ^ SIGN).into(),
            Place::Uniform(number, negated) if !self.absolute => Place::Uniform(number, !negated).into(),
            _ => Self { negated: !self.negated, ..self },
        }
    }

    pub fn abs(self) -> Self {
        match self.place {
            Place::Literal(bits) => Place::Literal(bits & !SIGN).into(),
            place => Self { place, negated: false, absolute: true },
        }
    }

    /// This source under the modifiers of another.
    pub fn under(self, outer: Source) -> Self {
        let inner = if outer.absolute { self.abs() } else { self };
        if outer.negated { inner.neg() } else { inner }
    }

    /// Whether the two can be components of one operand, given that temps share a register.
    pub fn goes_with(self, other: Self) -> bool {
        (self.negated, self.absolute) == (other.negated, other.absolute)
            && match (self.place, other.place) {
                (Place::Temp(_), Place::Temp(_)) => true,
                (Place::Input(own, _), Place::Input(other, _)) => own == other,
                _ => self.is_constant() && other.is_constant(),
            }
    }
}

impl Kind {
    pub fn of(mnemonic: &str) -> Self {
        if SPECIAL.contains(&mnemonic) { Self::Special } else { Self::Lanes }
    }

    /// Counts vector, special and texture.
    pub fn slot(self) -> usize {
        match self {
            Self::Lanes | Self::Dot => 0,
            Self::Special => 1,
            Self::Read { .. } | Self::Scatter => 2,
        }
    }

    pub fn latency(self, machine: &GpuMachine) -> u32 {
        [machine.latency.vector, machine.latency.special, machine.latency.texture][self.slot()]
    }
}

impl Op {
    pub fn temp(&self) -> Option<Temp> {
        if let [Dest::Temp(temp)] = self.dests[..] { Some(temp) } else { None }
    }

    pub fn reads(&self) -> impl Iterator<Item = Temp> {
        self.sources.iter().filter_map(|source| source.temp())
    }

    /// Whether its sources can have modifiers.
    pub fn reads_floats(&self) -> bool {
        self.mnemonic.starts_with('f') && !matches!(self.kind, Kind::Read { .. })
    }

    /// Whether it can saturate.
    pub fn gives_float(&self) -> bool {
        let gives_integer = matches!(self.mnemonic, "feq" | "fne" | "flt" | "fle" | "ftoi" | "ftou");
        self.reads_floats() && !gives_integer || self.mnemonic.ends_with("tof")
    }

    /// The same place and result, computed in another way.
    pub fn respelt(&self, mnemonic: &'static str, sources: &[Source]) -> Self {
        Self { mnemonic, sources: sources.into(), dests: self.dests.clone(), ..*self }
    }
}

/// The source operands of an instruction. Each must lie in one register.
pub fn operands(lanes: &[Op]) -> SmallVec<[Tuple; 3]> {
    let sources = &lanes[0].sources;
    match lanes[0].kind {
        Kind::Lanes => {
            let across = |place: usize| {
                lanes.iter().flat_map(|lane| lane.dests.iter().map(move |_| lane.sources[place])).collect()
            };
            (0..sources.len()).map(across).collect()
        }
        Kind::Special => sources.iter().map(|&source| smallvec![source]).collect(),
        Kind::Dot => sources.chunks(sources.len() / 2).map(Tuple::from).collect(),
        Kind::Read { .. } | Kind::Scatter => sources.chunks(2).map(Tuple::from).collect(),
    }
}

impl Control {
    pub fn condition(self) -> Option<Source> {
        if let Self::If { condition, .. } = self { Some(condition) } else { None }
    }

    pub fn mnemonic(self) -> &'static str {
        match self {
            Self::If { negated: false, .. } => "if",
            Self::If { negated: true, .. } => "ifnot",
            Self::Else => "else",
            Self::EndIf => "endif",
            Self::Loop => "loop",
            Self::Repeat => "repeat",
            Self::Break => "break",
        }
    }
}

impl Code {
    pub fn is_variable(&self, source: Source) -> bool {
        source.temp().is_some_and(|temp| self.temps[temp])
    }

    /// The temps that the ends of the blocks read.
    pub fn conditions(&self) -> impl Iterator<Item = Temp> {
        self.controls.iter().filter_map(|(control, _)| control.condition()?.temp())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match self.place {
            Place::Temp(temp) => temp.to_string(),
            Place::Literal(bits) => machine::assembly::Operand::Immediate(bits).to_string(),
            Place::Uniform(number, negated) => format!("{}uniform{number}", if negated { "-" } else { "" }),
            Place::Input(register, component) => {
                format!("v{register}.{}", ['x', 'y'][usize::from(component)])
            }
        };
        f.write_str(&self.modified(name))
    }
}

impl Source {
    /// The name of a register, with this source's modifiers.
    pub fn modified(self, name: String) -> String {
        let name = if self.absolute { format!("abs({name})") } else { name };
        if self.negated { format!("-{name}") } else { name }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut ops = self.ops.iter().peekable();
        for block in 0..=self.controls.len() {
            while let Some(op) = ops.next_if(|op| op.block == block) {
                let dests = op.dests.iter().map(|dest| match dest {
                    Dest::Temp(temp) => temp.to_string(),
                    Dest::Output(target, channel) => format!("o{target}[{channel}]"),
                });
                let texture = if let Kind::Read { texture, channel } = op.kind {
                    Some(format!("t{texture}[{channel}]"))
                } else {
                    None
                };
                let operands =
                    Vec::from_iter(dests.chain(texture).chain(op.sources.iter().map(Source::to_string)));
                writeln!(
                    f,
                    "    {}{} {}",
                    op.mnemonic,
                    if op.saturates { ".sat" } else { "" },
                    operands.join(", ")
                )?;
            }
            if let Some((control, _)) = self.controls.get(block) {
                let condition = control.condition().map(|source| format!(" {source}"));
                writeln!(f, "    {}{}", control.mnemonic(), condition.unwrap_or_default())?;
            }
        }
        Ok(())
    }
}
