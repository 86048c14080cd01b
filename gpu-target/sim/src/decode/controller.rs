//! Decodes the controller's words.

use machine::GpuMachine;
use machine::assembly::{Checked, Loops, Operand, Operation, Register, Word, unknown_operation};

use super::operands::{assignment, count, is_not};
use crate::code::{Action, Command, Format, Scalar};
use crate::function::{FUNCTIONS, Function, Unit};

const LOADS: [(&str, Format); 5] = [
    ("ld.u8", Format::U8),
    ("ld.i8", Format::I8),
    ("ld.u16", Format::U16),
    ("ld.i16", Format::I16),
    ("ld.32", Format::Word),
];
const STORES: [(&str, usize); 3] = [("st.8", 1), ("st.16", 2), ("st.32", 4)];
const OTHERS: [&str; 6] = ["jump", "loop", "bind", "set", "draw", "shader"];
const FORMATS: [(&str, Format); 8] = [
    ("u8", Format::U8),
    ("i8", Format::I8),
    ("u16", Format::U16),
    ("i16", Format::I16),
    ("u32", Format::Word),
    ("i32", Format::Word),
    ("f32", Format::Float),
    ("unorm8", Format::Unorm8),
];

pub struct Context<'a> {
    pub machine: &'a GpuMachine,
    pub loops: Loops,
    /// How many the controller has.
    pub words: usize,
    pub shaders: usize,
}

impl Context<'_> {
    pub fn decode(&self, place: usize, word: &Word) -> Checked<Command> {
        let operation = match &word.operations[..] {
            [] => {
                return Ok(Command {
                    action: Action::Nothing,
                    guard: None,
                    sources: vec![],
                    origin: Default::default(),
                });
            }
            [only] => only,
            _ => return Err("the controller's word holds one operation".into()),
        };
        if let Some(guard) = operation.guard {
            register(&Operand::Register(guard.register))?;
        }
        let (action, sources) = self.action(place, operation)?;
        Ok(Command { action, guard: operation.guard, sources, origin: operation.origin })
    }

    fn action(&self, place: usize, operation: &Operation) -> Checked<(Action, Vec<Scalar>)> {
        let mnemonic = operation.mnemonic.as_str();
        if let Some(function) = Function::named(mnemonic) {
            let operands = count(operation, 1 + function.sources)?;
            let latency = match function.unit {
                Unit::Special => self.machine.latency.special,
                _ if function.reads_floats || function.gives_float || mnemonic.starts_with("mul") => {
                    self.machine.latency.vector
                }
                _ => 1,
            };
            return Ok((
                Action::Compute { function, dest: register(&operands[0])?, latency },
                scalars(&operands[1..])?,
            ));
        }
        if let Some(format) = find(&LOADS, mnemonic) {
            let operands = count(operation, 2)?;
            let (base, offset) = address(&operands[1])?;
            return Ok((Action::Load { dest: register(&operands[0])?, offset, format }, vec![base]));
        }
        if let Some(bytes) = find(&STORES, mnemonic) {
            let operands = count(operation, 2)?;
            let (base, offset) = address(&operands[0])?;
            return Ok((Action::Store { offset, bytes }, vec![base, scalar(&operands[1])?]));
        }
        Ok(match (mnemonic, &operation.operands[..]) {
            ("jump", &[Operand::Target(target)]) if target.word <= self.words => {
                let (position, depth) = self.loops.jump(place, target)?;
                (Action::Jump(position, depth), vec![])
            }
            ("jump", _) => return Err("a jump cannot enter a shader".into()),
            ("loop", _) if operation.guard.is_some() => return Err("`loop` cannot take a guard".into()),
            ("loop", _) => (Action::Loop { exit: self.loops.exit(place) }, scalars(count(operation, 1)?)?),
            (
                "bind",
                [Operand::Register(unit @ Register { file: 't' | 'o', .. }), at, format, shape @ ..],
            ) if matches!(shape.len(), 3 | 5) => {
                let known = if let Operand::Name(name) = format { find(&FORMATS, name) } else { None };
                let format =
                    known.ok_or_else(|| is_not(format, "u8, i8, u16, i16, u32, i32, f32 or unorm8"))?;
                let (base, offset) = address(at)?;
                (Action::Bind { unit: *unit, offset, format }, [vec![base], scalars(shape)?].concat())
            }
            ("bind", _) => {
                return Err("`bind` takes a texture or a target, an address, a format, the channels, the width and the \
                            height, and perhaps the bytes from pixel to pixel and from row to row"
                    .into());
            }
            ("set", _) => {
                let (places, values) = assignment(operation)?;
                (Action::Set(places), scalars(values)?)
            }
            ("draw", _) => match count(operation, 3)? {
                &[Operand::Immediate(shader), ref size @ ..] if (shader as usize) < self.shaders => {
                    (Action::Draw(shader as usize), scalars(size)?)
                }
                operands => return Err(format!("the listing has no `shader {}`", operands[0])),
            },
            _ => {
                let memory = LOADS.map(|it| it.0).into_iter().chain(STORES.map(|it| it.0));
                let known = FUNCTIONS.iter().map(|function| function.mnemonic).chain(memory).chain(OTHERS);
                return Err(unknown_operation(mnemonic, known) + "; these are the controller's words");
            }
        })
    }
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

fn register(operand: &Operand) -> Checked<usize> {
    match *operand {
        Operand::Register(Register { file: 's', index }) => Ok(index as usize),
        _ => Err(is_not(operand, "a register of the controller")),
    }
}

fn scalar(operand: &Operand) -> Checked<Scalar> {
    match *operand {
        Operand::Immediate(bits) => Ok(Scalar::Immediate(bits)),
        _ => register(operand).map(Scalar::Register),
    }
}

fn scalars(operands: &[Operand]) -> Checked<Vec<Scalar>> {
    operands.iter().map(scalar).collect()
}

fn address(operand: &Operand) -> Checked<(Scalar, u32)> {
    match *operand {
        Operand::Address { base: None, offset } => Ok((Scalar::Immediate(0), offset)),
        Operand::Address { base: Some(base), offset } => Ok((scalar(&Operand::Register(base))?, offset)),
        _ => Err(is_not(operand, "an address in `[…]`")),
    }
}
