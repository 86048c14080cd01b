//! The registers that hold each scalar, in the roles that its readers need.

use codegen::mir::{Address, File, Guard, Operand, Reg};
use cranelift_entity::EntityRef;

use super::Translator;
use crate::isa::{ADDRESSES, MASKS, SCALARS, VECTORS};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum VectorRole {
    /// This multiple of the value, in an address register.
    Address(i32),
    /// In every lane of 32 bits.
    Lanes,
    /// A mask that is empty if the value is 0, for a jump.
    Test,
    /// A mask that is either empty or full, for a guard.
    Enable,
}

impl Translator<'_> {
    /// The multiples of a scalar that are needed, as factors, and its other needed roles.
    pub(super) fn forms(&self, reg: Reg) -> (Vec<i32>, Vec<VectorRole>) {
        let (mut factors, mut others) = (Vec::new(), Vec::new());
        for &form in self.needs.get(&reg).into_iter().flatten() {
            if let VectorRole::Address(factor) = form { factors.push(factor) } else { others.push(form) }
        }
        (factors, others)
    }

    pub(super) fn is_scalar(&self, reg: Reg) -> bool {
        let regs = &self.planner.function.regs;
        *regs.get(reg).unwrap_or_else(|| &self.added[reg.index() - regs.len()]) == SCALARS
    }

    /// The register that holds a scalar in one role, which is marked as needed. Other registers map to themselves.
    pub(super) fn name(&mut self, reg: Reg, form: VectorRole) -> Reg {
        if !self.is_scalar(reg) {
            return reg;
        }
        self.needs.entry(reg).or_default().insert(form);
        let file = match form {
            VectorRole::Address(_) => ADDRESSES,
            VectorRole::Lanes => VECTORS,
            VectorRole::Test | VectorRole::Enable => MASKS,
        };
        self.names.get(&(reg, form)).copied().unwrap_or_else(|| {
            let name = self.add(file);
            self.names.insert((reg, form), name);
            name
        })
    }

    pub(super) fn add(&mut self, file: File) -> Reg {
        self.added.push(file);
        Reg::new(self.planner.function.regs.len() + self.added.len() - 1)
    }

    /// A constant is rematerialised at each use, since address registers cannot be spilled.
    pub(super) fn operand(&mut self, operand: Operand, form: VectorRole) -> Operand {
        let (Some(reg), values) = (operand.reg(), &self.planner.values) else { return operand };
        Operand::Reg(match (form, values.constant(operand), values.address(operand)) {
            (VectorRole::Address(1), Some(value), _) => {
                self.compute("amov", ADDRESSES, &[Operand::Int(value)])
            }
            (VectorRole::Lanes, Some(value), _) => self.compute("vmov.32", VECTORS, &[Operand::Int(value)]),
            (VectorRole::Address(1), _, Some(&(object, ref offsets)))
                if let Some(offset) = offsets.constant() =>
            {
                let dest = self.add(ADDRESSES);
                self.point(dest, Address { object, base: None, offset });
                dest
            }
            (VectorRole::Address(factor), None, _) if let Some(dest) = self.look_up_again(reg, factor) => {
                dest
            }
            _ => self.name(reg, form),
        })
    }

    pub(super) fn guard(&mut self, guard: Guard, form: VectorRole) -> Guard {
        Guard { reg: self.name(guard.reg, form), ..guard }
    }

    pub(super) fn address(&mut self, address: Address) -> Address {
        let base =
            address.base.and_then(|base| self.operand(Operand::Reg(base), VectorRole::Address(1)).reg());
        Address { base, ..address }
    }
}
