//! Matches the operands of an operation against the forms of its mnemonic.

use machine::assembly::{Operand, Operation};

use super::Checked;
use crate::isa::{Field, Instruction, VECTOR_FILES, look_up};

/// The form of the operation's mnemonic that its operands fit.
pub fn instruction(operation: &Operation) -> Checked<&'static Instruction> {
    let forms = look_up(&operation.mnemonic)?;
    choose(forms, &operation.operands).map_err(|cause| format!("in `{operation}`: {cause}"))
}

/// The bytes in each lane of a vector register, as the operand at `position` of a legal operation.
pub fn lane_bytes(operation: &Operation, position: usize) -> usize {
    let bytes = instruction(operation).map_or(0, |form| match written(form).nth(position) {
        Some(Field::Out(_)) => form.width,
        Some(Field::Half) => form.source_width / 2,
        _ => form.source_width,
    });
    if bytes == 0 { size_of::<u32>() } else { bytes }
}

fn choose(forms: &'static [Instruction], operands: &[Operand]) -> Checked<&'static Instruction> {
    let mut mismatch = None;
    for form in forms.iter().filter(|form| written(form).count() == operands.len()) {
        match written(form).zip(operands).find(|&(field, operand)| !fits(field, operand)) {
            Some((field, operand)) => mismatch = mismatch.or(Some(unexpected(field, operand))),
            None if operands.iter().filter(|operand| matches!(operand, Operand::Immediate(_))).count()
                > 1 =>
            {
                return Err("an operation has at most one immediate".into());
            }
            None => return Ok(form),
        }
    }
    Err(mismatch.unwrap_or_else(|| {
        let mut counts: Vec<_> = forms.iter().map(|form| written(form).count().to_string()).collect();
        counts.dedup();
        format!("the number of operands must be {}, not {}", counts.join(" or "), operands.len())
    }))
}

pub fn is_written(field: Field) -> bool {
    !matches!(field, Field::ReadsShared | Field::WritesShared)
}

fn written(form: &Instruction) -> impl Iterator<Item = Field> {
    form.fields.iter().copied().filter(|&field| is_written(field))
}

fn fits(field: Field, operand: &Operand) -> bool {
    match (field, operand) {
        (Field::Half, _) => fits(Field::Value(VECTOR_FILES), operand),
        (Field::Out(files) | Field::In(files) | Field::Value(files), Operand::Register(register)) => {
            files.contains(register.file)
        }
        (Field::Constant(most), &Operand::Immediate(value)) => value <= most,
        (Field::Address(files), Operand::Address { base, .. }) => {
            base.is_none_or(|base| files.contains(base.file))
        }
        (Field::Value(_), Operand::Immediate(_)) | (Field::Label, Operand::Target(_)) => true,
        _ => false,
    }
}

fn unexpected(field: Field, operand: &Operand) -> String {
    let register = |files| match files {
        VECTOR_FILES => "a vector register",
        "m" => "a mask",
        "s" => "an s register",
        "a" => "an a register",
        _ => "an s or a register",
    };
    let expected = match field {
        Field::Out(files) | Field::In(files) => register(files).into(),
        Field::Value(files) => format!("{} or an immediate", register(files)),
        Field::Half => return unexpected(Field::Value(VECTOR_FILES), operand),
        Field::Constant(most) => format!("a constant from 0 to {most}"),
        Field::Address(files) => format!("an address in `[…]`, whose base can be {}", register(files)),
        Field::Label | Field::ReadsShared | Field::WritesShared => "a label".into(),
    };
    match operand {
        Operand::Name(name) => format!("unknown name `{name}`"),
        Operand::Register(register) if register.file == 's' && field == Field::Value(VECTOR_FILES) => {
            format!("expected {expected}, found `{operand}`; broadcast it first, with `vsplat`")
        }
        _ => format!("expected {expected}, found `{operand}`"),
    }
}
