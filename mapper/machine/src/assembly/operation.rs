//! Reads one operation: its guard, mnemonic and operands.

use super::expression::{evaluate, evaluate_prefix};
use super::layout::Label;
use super::scope::Scopes;
use super::source::{check_name, first_word, split_list};
use super::value::Value;
use super::{Checked, Guard, Operand, Operation, Origin};

/// Also returns the label of a `jump`, which becomes its operand once all labels are known.
pub fn parse(
    guard: Option<Guard>,
    text: &str,
    origin: Origin,
    scopes: &Scopes,
) -> Checked<(Operation, Option<Label>)> {
    let (mnemonic, operands) = first_word(text);
    check_name(mnemonic).map_err(|_| format!("expected an operation, found `{text}`"))?;
    let mut operation = Operation { guard, mnemonic: mnemonic.into(), operands: vec![], origin };
    if mnemonic == "jump" {
        return Ok((operation, Some(label(operands, scopes)?)));
    }
    for text in split_list(operands, ',') {
        operation.operands.push(operand(evaluate(text, scopes)?)?);
    }
    Ok((operation, None))
}

pub fn guard<'a>(text: &'a str, scopes: &Scopes) -> Checked<(Option<Guard>, &'a str)> {
    let Some(text) = text.strip_prefix('(').map(str::trim_start) else { return Ok((None, text)) };
    let (register, rest) = evaluate_prefix(text.strip_prefix('!').unwrap_or(text), scopes)?;
    let rest = rest.strip_prefix(')').ok_or("the guard has no `)`")?;
    Ok((Some(Guard { register: register.register()?, negated: text.starts_with('!') }), rest.trim_start()))
}

/// Labels have a name space of their own, but can also be passed to macros.
fn label(text: &str, scopes: &Scopes) -> Checked<Label> {
    let name = check_name(text).map_err(|_| format!("`jump` needs a label, not `{text}`"))?;
    Ok(match scopes.value_of(name) {
        Value::Word(name, scope) => (name, scope),
        _ => (name.into(), scopes.label_scope(false)),
    })
}

fn operand(value: Value) -> Checked<Operand> {
    Ok(match value {
        Value::Integer(number) => Operand::Immediate(bits(number)?),
        Value::Float(number) => Operand::Immediate(number.to_bits()),
        Value::Register(register) => Operand::Register(register),
        Value::Components(components) => Operand::Components(components),
        Value::Address(base, offset) => Operand::Address { base, offset: bits(offset)? },
        Value::Word(name, _) => Operand::Name(name),
        Value::Displaced(..) => {
            return Err(format!(
                "`{value}` is no operand; write an address in `[…]`, and a register as `r{{i + 1}}`"
            ));
        }
    })
}

fn bits(number: i64) -> Checked<u32> {
    let fits = (i32::MIN.into()..=u32::MAX.into()).contains(&number);
    if fits { Ok(number as u32) } else { Err(format!("{number} does not fit 32 bits")) }
}
