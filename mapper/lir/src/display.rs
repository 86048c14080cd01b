//! The text form of a function, for dumps and tests.

use std::fmt::{self, Display, Formatter};

use super::{Function, Inst, Op, TransferInfo, Type, Unit, Val};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (object, info) in &self.objects {
            writeln!(f, "{object}: {} bytes, {:?}", info.bytes, info.unit)?;
        }
        for (variable, ty) in &self.variables {
            writeln!(f, "{variable}: {ty}")?;
        }
        for (pattern, values) in &self.patterns {
            writeln!(f, "{pattern}: {values:?}")?;
        }
        for (transfer, TransferInfo { from, to, row_bytes }) in &self.transfers {
            let [from, to] =
                [from, to].map(|end| format!("[{} + {}] every {}", end.object, end.offset, end.pitch));
            writeln!(f, "{transfer}: rows of {row_bytes} bytes, from {from} to {to}")?;
        }
        let mut depth = 0;
        for (value, inst) in self.insts.iter().filter(|(_, inst)| !matches!(inst.op, Op::Const(_))) {
            depth -= usize::from(matches!(inst.op, Op::Else | Op::End));
            write!(f, "{:indent$}", "", indent = 4 * depth)?;
            self.write_inst(f, value, inst)?;
            depth += usize::from(matches!(inst.op, Op::Repeat { .. } | Op::Loop | Op::If | Op::Else));
        }
        Ok(())
    }
}

impl Function {
    fn write_inst(&self, f: &mut Formatter, value: Val, inst: &Inst) -> fmt::Result {
        if inst.op.gives_value() {
            write!(f, "{value}: {} = ", inst.ty)?;
        }
        write!(f, "{}", inst.op)?;
        for operand in inst.operands() {
            match self.literal(operand) {
                Some(literal) => write!(f, " {literal}")?,
                None => write!(f, " {operand}")?,
            }
        }
        writeln!(f)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let unit = if self.unit == Unit::Scalar { "scalar " } else { "" };
        match self.kind {
            ir::Kind::Int => write!(f, "{unit}{}", self.range),
            kind => write!(f, "{unit}{kind}"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Const(literal) => write!(f, "{literal}"),
            Self::Elem(elem) => write!(f, "{elem}"),
            Self::Word(word) => write!(f, "{word:?}"),
            Self::Assume(_) => write!(f, "assume"),
            Self::Forget => write!(f, "forget"),
            Self::LaneIndex(axis) => write!(f, "lane_index.{axis}"),
            Self::Neighbour { axis, higher } => {
                write!(f, "neighbour.{axis}{}", if higher { '+' } else { '-' })
            }
            Self::AnyLane => write!(f, "any_lane"),
            Self::Load(at) => write!(f, "load.{} [{} + {}]", at.storage, at.object, at.offset),
            Self::Store(at) => write!(f, "store.{} [{} + {}]", at.storage, at.object, at.offset),
            Self::EachLane(pattern) => write!(f, "each_lane {pattern}"),
            Self::Shuffle(pattern) => write!(f, "shuffle by {pattern}"),
            Self::Lane(lane) => write!(f, "lane {lane} of"),
            Self::CountLanes => write!(f, "count_lanes"),
            Self::Compress => write!(f, "compress"),
            Self::Expand => write!(f, "expand"),
            Self::Transfer(transfer) => write!(f, "start {transfer}"),
            Self::Await(unfinished) => write!(f, "await all transfers but {unfinished}"),
            Self::Keep(object) => write!(f, "keep {object}"),
            Self::AddressOf(at) => write!(f, "address_of [{} + {}]", at.object, at.offset),
            Self::Indexed => write!(f, "indexed"),
            Self::Intrinsic(number) => write!(f, "intrinsic{number}"),
            Self::Effect(number) => write!(f, "effect{number}"),
            Self::Get(variable) => write!(f, "get {variable}"),
            Self::Set(variable) => write!(f, "set {variable}"),
            Self::Induction(step) => write!(f, "induction by {step} from"),
            Self::Repeat { independent, .. } => {
                write!(f, "repeat{}", if independent { " independent" } else { "" })
            }
            Self::Loop => write!(f, "loop"),
            Self::BreakIf => write!(f, "break_if"),
            Self::If => write!(f, "if"),
            Self::Else => write!(f, "else"),
            Self::End => write!(f, "end"),
        }
    }
}
