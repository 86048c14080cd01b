//! Takes over the selector's machine operations. Copies of values disappear, negations and magnitudes become modifiers
//! of their readers, and what the cores lack is spelt with what they have.

use codegen::mir::{self, Guard, Node, Operand, Reg};
use cranelift_entity::{EntityRef, SecondaryMap};
use ir::Origin;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::code::{Code, Control, Dest, Kind, Op, Place, Source, Temp, Tuple};
use crate::isa::{Isa, numbered};

/// What the numbers of a shader's intrinsics and effects stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    /// A register and a component.
    Input(u8, u8),
    Uniform(u32),
    /// `x, y`
    Read {
        mnemonic: &'static str,
        texture: u16,
        channel: u8,
    },
    /// `value`. A target that scales its bytes saturates too.
    Export {
        target: u8,
        channel: u8,
        saturates: bool,
    },
    /// `x, y, value`
    Scatter {
        mnemonic: &'static str,
        target: u8,
    },
}

/// From here on an f32 has no fraction.
const WHOLE: f32 = (1 << 23) as f32;

struct Importer<'a> {
    isa: &'a Isa,
    intrinsics: &'a [Intrinsic],
    code: Code,
    values: SecondaryMap<Reg, Option<Source>>,
    /// Of the moves that only modify or saturate a value that is no variable, what they move.
    modified: FxHashMap<Temp, Source>,
    saturated: FxHashMap<Temp, Source>,
    /// What the current block has computed.
    numbered: FxHashMap<(&'static str, Kind, Tuple), Source>,
    origin: Origin,
}

pub fn import(function: &mir::Function, isa: &Isa, intrinsics: &[Intrinsic]) -> Code {
    let (code, values, modified, saturated, numbered) = Default::default();
    let mut importer =
        Importer { isa, intrinsics, code, values, modified, saturated, numbered, origin: Origin::new(0) };
    let mut writes = SecondaryMap::<Reg, u32>::new();
    for node in &function.body {
        node.walk(&mut |node| node.registers(|reg, is_written| writes[reg] += u32::from(is_written)));
    }
    for (reg, _) in writes.iter().filter(|(_, count)| **count > 1) {
        importer.values[reg] = Some(Place::Temp(importer.code.temps.push(true)).into());
    }
    importer.nodes(&function.body);
    importer.code
}

impl Importer<'_> {
    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            self.origin = node.origin();
            match node {
                Node::Op(op) => self.op(op),
                Node::If { condition, then, otherwise, .. } => {
                    self.open(*condition);
                    self.nodes(then);
                    if !otherwise.is_empty() {
                        self.control(Control::Else);
                        self.nodes(otherwise);
                    }
                    self.control(Control::EndIf);
                }
                Node::Loop { body, origin } => {
                    self.control(Control::Loop);
                    self.nodes(body);
                    self.origin = *origin;
                    self.control(Control::Repeat);
                }
                Node::Break { condition: Some(guard), .. } if !self.always_holds(*guard) => {
                    self.open(*guard);
                    self.control(Control::Break);
                    self.control(Control::EndIf);
                }
                Node::Break { .. } => self.control(Control::Break),
                Node::Repeat(_) | Node::Fork(_) => unreachable!("a shader has neither"),
            }
        }
    }

    fn always_holds(&self, guard: Guard) -> bool {
        matches!(self.source(Operand::Reg(guard.reg)).place, Place::Literal(bits) if (bits != 0) != guard.negated)
    }

    fn open(&mut self, Guard { reg, negated }: Guard) {
        self.control(Control::If { condition: self.source(Operand::Reg(reg)), negated });
    }

    fn control(&mut self, control: Control) {
        self.code.controls.push((control, self.origin));
        self.numbered.clear();
    }

    fn source(&self, operand: Operand) -> Source {
        match operand {
            Operand::Reg(reg) => self.values[reg].expect("a register is written before it is read"),
            Operand::Int(value) => Source::int(value),
            Operand::Float(bits) => Place::Literal(bits).into(),
            Operand::Fixed(_) => unreachable!("the GPU has no fixed registers"),
        }
    }

    fn op(&mut self, op: &mir::Op) {
        let sources = Tuple::from_iter(op.sources.iter().map(|&operand| self.source(operand)));
        let result = match self.isa.mnemonic(op) {
            "intrinsic" | "effect" => {
                self.intrinsic(self.intrinsics[numbered(op).0], &sources[..sources.len() - 1])
            }
            "mov" if let Some(variable) = self.values[op.dests[0]].and_then(Source::temp) => {
                return self.push("mov", Kind::Lanes, Dest::Temp(variable), &sources);
            }
            mnemonic => Some(self.compute(mnemonic, &sources)),
        };
        op.dests.iter().for_each(|&dest| self.values[dest] = result);
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, sources: &[Source]) -> Option<Source> {
        match intrinsic {
            Intrinsic::Input(register, component) => return Some(Place::Input(register, component).into()),
            Intrinsic::Uniform(number) => return Some(Place::Uniform(number, false).into()),
            Intrinsic::Read { mnemonic, texture, channel } => {
                return Some(self.value(mnemonic, Kind::Read { texture, channel }, sources));
            }
            Intrinsic::Export { target, channel, saturates } => {
                let unsaturated =
                    sources[0].temp().and_then(|temp| self.saturated.get(&temp)).filter(|_| saturates);
                let value = *unsaturated.unwrap_or(&sources[0]);
                self.push(
                    if saturates { "fmov" } else { "mov" },
                    Kind::Lanes,
                    Dest::Output(target, channel),
                    &[value],
                );
            }
            Intrinsic::Scatter { mnemonic, target } => {
                self.push(mnemonic, Kind::Scatter, Dest::Output(target, 0), sources)
            }
        }
        None
    }

    fn compute(&mut self, mnemonic: &'static str, sources: &[Source]) -> Source {
        let [a, b, c] = [0, 1, 2].map(|place| sources[place.min(sources.len() - 1)]);
        match mnemonic {
            "mov" if !self.code.is_variable(a) => a,
            "fneg" => self.modifier(a.neg()),
            "fabs" => self.modifier(a.abs()),
            "fsat" => {
                let temp = self.code.temps.push(false);
                self.push("fmov", Kind::Lanes, Dest::Temp(temp), &[a]);
                self.code.ops.last_mut().expect("it has been pushed").saturates = true;
                self.saturated.insert(temp, a);
                Place::Temp(temp).into()
            }
            "fsub" => self.compute("fadd", &[a, b.neg()]),
            "fmsub" => self.compute("fmad", &[a, b, c.neg()]),
            "fnmad" => self.compute("fmad", &[a, b.neg(), c]),
            "fceil" => {
                let floor = self.compute("ffloor", &[a.neg()]);
                self.modifier(floor.neg())
            }
            "fround" => {
                let sum = self.compute("fadd", &[a.abs(), Source::float(WHOLE)]);
                let size = self.compute("fadd", &[sum, Source::float(-WHOLE)]);
                let sign = self.compute("and", &[a, Source::int(i32::MIN)]);
                let rounded = self.compute("or", &[size, sign]);
                let has_fraction = self.compute("flt", &[a.abs(), Source::float(WHOLE)]);
                self.compute("sel", &[has_fraction, rounded, a])
            }
            "abs" => {
                let opposite = self.compute("sub", &[Source::int(0), a]);
                self.compute("max", &[a, opposite])
            }
            "carry" => {
                let sum = self.compute("add", &[a, b]);
                self.compute("ltu", &[sum, a])
            }
            // The exponent of its f32. With the second bit cleared, rounding cannot reach the next power of two.
            "clz" => {
                let half = self.compute("shr", &[a, Source::int(1)]);
                let inverted = self.compute("xor", &[half, Source::int(-1)]);
                let thinned = self.compute("and", &[a, inverted]);
                let float = self.compute("utof", &[thinned]);
                let exponent = self.compute("shr", &[float, Source::int(23)]);
                let zeros = self.compute("sub", &[Source::int(127 + 31), exponent]);
                self.compute("min", &[zeros, Source::int(32)])
            }
            _ => self.value(mnemonic, Kind::of(mnemonic), sources),
        }
    }

    /// A move, for the readers that cannot take the modifiers themselves.
    fn modifier(&mut self, source: Source) -> Source {
        let moved = self.value("fmov", Kind::Lanes, &[source]);
        let inner = self.through_modifiers(source);
        self.modified.extend(moved.temp().map(|temp| (temp, inner)));
        moved
    }

    fn through_modifiers(&self, source: Source) -> Source {
        source.temp().and_then(|temp| self.modified.get(&temp)).map_or(source, |inner| inner.under(source))
    }

    fn value(&mut self, mnemonic: &'static str, kind: Kind, sources: &[Source]) -> Source {
        let key = (mnemonic, kind, Tuple::from(sources));
        if let Some(&known) = self.numbered.get(&key) {
            return known;
        }
        let temp = self.code.temps.push(false);
        self.push(mnemonic, kind, Dest::Temp(temp), sources);
        if !sources.iter().any(|&source| self.code.is_variable(source)) {
            self.numbered.insert(key, Place::Temp(temp).into());
        }
        Place::Temp(temp).into()
    }

    fn push(&mut self, mnemonic: &'static str, kind: Kind, dest: Dest, sources: &[Source]) {
        // Positions are even, which leaves room for copies.
        let (block, position) = (self.code.controls.len(), 2 * self.code.ops.len() as u32 + 2);
        let (dests, sources, origin) = (smallvec![dest], sources.into(), self.origin);
        let mut op = Op { mnemonic, kind, dests, sources, saturates: false, block, position, origin };
        if op.reads_floats() {
            op.sources.iter_mut().for_each(|source| *source = self.through_modifiers(*source));
        }
        // The signs of a product go to its constant if it has one, so that more lanes agree.
        if let ("fmul" | "fmad", [a, b, ..]) = (mnemonic, &mut op.sources[..])
            && (a.negated && (b.negated || b.is_constant()) || b.negated && a.is_constant())
        {
            (*a, *b) = (a.neg(), b.neg());
        }
        self.code.ops.push(op);
    }
}
