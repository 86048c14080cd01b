//! The operands that each kind of instruction takes, and the work that it becomes.

use machine::assembly::{Operand, Operation, Origin, Register};

use super::Checked;
use super::instruction_set::{Instruction, PredicateUse, Unit};
use super::registers::{ARRAY_DIVIDER, CONTROLLER_DIVIDER};
use super::word::{WordBuilder, register_in, unexpected};
use crate::access::Access;
use crate::code::{Action, ControlAction, Direction, Flow, FlowAction, Hop, MemoryAccess, Plane, Scalar};
use crate::function::Function;

/// An arithmetic operation with its operands sorted out.
struct Arithmetic<'a> {
    function: Function,
    form: PredicateUse,
    latency: u32,
    destination: Register,
    /// The second destination, and its function.
    carry: Option<(&'a Operand, Function)>,
    sources: &'a [Operand],
}

impl WordBuilder<'_> {
    pub fn instruction(&mut self, instruction: Instruction, operation: &Operation) -> Checked<()> {
        let origin = operation.origin;
        match (instruction, operation.operands.as_slice()) {
            (Instruction::Arithmetic(function, form, unit), operands) => {
                self.arithmetic(function, form, unit, operands)
            }
            (Instruction::Memory(access), [address, value]) if access.is_store => {
                self.memory(access, value, address, origin)
            }
            (Instruction::Memory(access), [value, address]) => self.memory(access, value, address, origin),
            (Instruction::Get(from), [destination, source]) => self.get(from, destination, source, None),
            (Instruction::Get(from), [destination, source, edge]) => {
                self.get(from, destination, source, Some(edge))
            }
            (Instruction::GlobalOr, [destination, source]) => self.global_or(destination, source),
            (Instruction::Jump, [Operand::Target(target)]) => {
                let (target, depth) = self.loops.jump(self.index, *target)?;
                self.flow(FlowAction::Jump { target, depth })
            }
            (Instruction::Loop, [count]) => {
                let count = self.scalar(count)?;
                self.flow(FlowAction::Loop { count, exit: self.loops.exit(self.index) })
            }
            (Instruction::Memory(_) | Instruction::GlobalOr, _) => Err("expected 2 operands".into()),
            (Instruction::Get(_), _) => Err("expected 2 or 3 operands".into()),
            (Instruction::Jump | Instruction::Loop, _) => Err("expected 1 operand".into()),
        }
    }

    fn arithmetic(
        &mut self,
        function: Function,
        form: PredicateUse,
        unit: Unit,
        operands: &[Operand],
    ) -> Checked<()> {
        let destinations = if matches!(form, PredicateUse::CarryOut(_)) { 2 } else { 1 };
        if operands.len() != destinations + function.arity() {
            return Err(format!("expected {} operands", destinations + function.arity()));
        }
        let files = if matches!(form, PredicateUse::Logic(_) | PredicateUse::Compare) { "rps" } else { "rs" };
        let destination = register_in(&operands[0], files)?;
        let latency = unit.latency(&self.machine.latency);
        let on_controller = destination.file == 's';
        if unit == Unit::Divider {
            let divider = if on_controller { CONTROLLER_DIVIDER } else { ARRAY_DIVIDER };
            if self.word.waits_for.contains(&divider) {
                return Err("the divider takes only one operation in a word".into());
            }
            self.word.waits_for.push(divider);
            self.word.occupies.push((divider, latency));
        }
        let carry = if let PredicateUse::CarryOut(carry) = form { Some((&operands[1], carry)) } else { None };
        let arithmetic =
            Arithmetic { function, form, latency, destination, carry, sources: &operands[destinations..] };
        if on_controller { self.controller_arithmetic(arithmetic) } else { self.array_arithmetic(arithmetic) }
    }

    fn controller_arithmetic(&mut self, arithmetic: Arithmetic) -> Checked<()> {
        self.word.slots.control += 1;
        if arithmetic.sources.iter().filter(|source| matches!(source, Operand::Immediate(_))).count() > 1 {
            return Err("an operation has at most one immediate".into());
        }
        let mut sources = [Scalar(0); 3];
        for (source, operand) in sources.iter_mut().zip(arithmetic.sources) {
            *source = self.scalar(operand)?;
        }
        let mut compute = |register: Register, function| {
            self.write(register, arithmetic.latency)?;
            self.push_control(ControlAction::Compute {
                function,
                destination: Scalar(register.index),
                sources,
            })
        };
        compute(arithmetic.destination, arithmetic.function)?;
        arithmetic.carry.map_or(Ok(()), |(carry, function)| compute(register_in(carry, "s")?, function))
    }

    fn array_arithmetic(&mut self, arithmetic: Arithmetic) -> Checked<()> {
        self.word.slots.alu += 1;
        let mut sources = [Plane::BROADCAST; 3];
        for (position, source) in sources.iter_mut().enumerate().take(arithmetic.sources.len()) {
            *source = self.array_source(&arithmetic, position)?;
        }
        let Arithmetic { function, form, latency, destination, carry, .. } = arithmetic;
        let function = match form {
            PredicateUse::Logic(on_predicates) if destination.file == 'p' => on_predicates,
            _ => function,
        };
        self.push_array_write(destination, latency, Action::Compute(function, sources))?;
        carry.map_or(Ok(()), |(carry, function)| {
            self.push_array_write(register_in(carry, "p")?, latency, Action::Compute(function, sources))
        })
    }

    fn array_source(&mut self, arithmetic: &Arithmetic, position: usize) -> Checked<Plane> {
        let operand = &arithmetic.sources[position];
        let needs_predicate = match arithmetic.form {
            PredicateUse::Logic(_) => arithmetic.destination.file == 'p',
            PredicateUse::Conditional(condition) => condition == position,
            _ => false,
        };
        match (arithmetic.function, operand) {
            (Function::Move, Operand::Register(Register { file: 'p', .. })) => self.plane(operand, "p"),
            (Function::Move, Operand::Immediate(0 | 1))
            | (Function::Select, Operand::Register(Register { file: 's', .. })) => {
                self.plane_or_broadcast(operand)
            }
            _ if needs_predicate => self.plane(operand, "p"),
            (_, Operand::Name(name)) if name == "row" => Ok(Plane::ROW),
            (_, Operand::Name(name)) if name == "col" => Ok(Plane::COLUMN),
            _ => self.plane_or_broadcast(operand),
        }
    }

    fn memory(&mut self, access: Access, value: &Operand, address: &Operand, origin: Origin) -> Checked<()> {
        let Operand::Address { base, offset } = *address else {
            return Err(unexpected(address, "an address in `[…]`"));
        };
        let base = base.map_or(Operand::Immediate(0), Operand::Register);
        let register = register_in(value, "rs")?;
        let latency = self.machine.latency.load;
        if register.file == 's' {
            self.word.slots.control += 1;
            if access.is_store { self.read(register) } else { self.write(register, latency) }?;
            let (value, base) = (Scalar(register.index), self.scalar(&base)?);
            return self.push_control(ControlAction::Memory { access, value, base, offset, origin });
        }
        self.word.slots.mem += 1;
        let base = self.plane_or_broadcast(&base)?;
        let value = if access.is_store { self.plane(value, "r")? } else { Plane::BROADCAST };
        let action = Action::Memory(MemoryAccess { access, base, offset, value, origin });
        if access.is_store {
            self.push_array(None, action);
            return Ok(());
        }
        self.push_array_write(register, latency, action)
    }

    fn get(
        &mut self,
        from: Direction,
        destination: &Operand,
        source: &Operand,
        edge: Option<&Operand>,
    ) -> Checked<()> {
        self.word.slots.net += 1;
        let destination = register_in(destination, "r")?;
        let source = self.plane(source, "r")?;
        let edge = edge.map(|edge| self.plane_or_broadcast(edge)).transpose()?;
        self.push_array_write(destination, self.machine.latency.hop, Action::Hop(Hop { from, source, edge }))
    }

    fn global_or(&mut self, destination: &Operand, source: &Operand) -> Checked<()> {
        self.word.slots.net += 1;
        let destination = register_in(destination, "s")?;
        let source = self.plane(source, "rp")?;
        self.write(destination, self.machine.latency.global_or)?;
        self.push_array(None, Action::GlobalOr { source, result: Scalar(destination.index) });
        Ok(())
    }

    fn flow(&mut self, action: FlowAction) -> Checked<()> {
        self.word.slots.control += 1;
        let flow = Flow { enable: self.controller_guard()?, action };
        self.word
            .flow
            .replace(flow)
            .map_or(Ok(()), |_| Err("a word holds at most one `jump` or `loop`".into()))
    }
}
