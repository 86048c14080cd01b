//! Reads registers, write masks and swizzles.

use machine::assembly::{Checked, Components, Operand, Operation, Register};

use crate::code::Source;

/// Every register that an operation names.
pub fn registers(operation: &Operation) -> impl Iterator<Item = Register> {
    let named = operation.operands.iter().filter_map(|operand| match *operand {
        Operand::Address { base, .. } => base,
        _ => components(operand).map(|components| components.register),
    });
    named.chain(operation.guard.map(|guard| guard.register))
}

fn components(operand: &Operand) -> Option<Components> {
    match *operand {
        Operand::Register(register) => Some(Components::of(register)),
        Operand::Components(components) => Some(components),
        _ => None,
    }
}

pub fn is_not(operand: &Operand, expected: &str) -> String {
    match operand {
        Operand::Name(name) => format!("unknown name `{name}`; expected {expected}"),
        _ => format!("expected {expected}, found `{operand}`"),
    }
}

/// A register of one of some `files`, and the components of it that are written.
pub fn dest(operand: &Operand, files: &str, expected: &str) -> Checked<(Register, Vec<usize>)> {
    let Components { register, letters, .. } = components(operand)
        .filter(|it| files.contains(it.register.file) && !it.negated && !it.absolute)
        .ok_or_else(|| is_not(operand, expected))?;
    let mask = Vec::from_iter(letters.into_iter().flatten().map(usize::from));
    if (1..mask.len()).any(|place| mask[..place].contains(&mask[place])) {
        return Err(format!("`{operand}` writes a component twice"));
    }
    Ok((register, if mask.is_empty() { vec![0, 1, 2, 3] } else { mask }))
}

/// A source with as many components as are `implied`. It has those if it names none.
pub fn source(operand: &Operand, implied: &[usize], files: &str, is_float: bool) -> Checked<Source> {
    if let (&Operand::Immediate(bits), true) = (operand, files.contains('c')) {
        return Ok(Source {
            register: None,
            components: vec![bits; implied.len()],
            negated: false,
            absolute: false,
        });
    }
    let expected = match files {
        "t" => "a texture",
        "c" => "a constant register",
        _ => "a register, a constant or an input",
    };
    let Components { register, letters, negated, absolute } = components(operand)
        .filter(|it| files.contains(it.register.file))
        .ok_or_else(|| is_not(operand, expected))?;
    if (negated || absolute) && !is_float {
        return Err(format!("`{operand}` has a modifier, which only a source of f32 can have"));
    }
    let letters = Vec::from_iter(letters.into_iter().flatten().map(u32::from));
    let components = match letters[..] {
        [] => implied.iter().map(|&component| component as u32).collect(),
        [only] => vec![only; implied.len()],
        _ if letters.len() == implied.len() => letters,
        _ => {
            return Err(format!(
                "`{operand}` has {} components, but {} are read",
                letters.len(),
                implied.len()
            ));
        }
    };
    Ok(Source { register: Some(register), components, negated, absolute })
}

pub fn count(operation: &Operation, expected: usize) -> Checked<&[Operand]> {
    match operation.operands.len() {
        given if given == expected => Ok(&operation.operands),
        given => Err(format!("`{}` takes {expected} operands, not {given}", operation.mnemonic)),
    }
}

/// The components that a `set` or a `def` writes, counted through the constant registers, and the values.
pub fn assignment(operation: &Operation) -> Checked<(Vec<usize>, &[Operand])> {
    let form =
        || format!("`{}` takes a constant register, and a value for each component", operation.mnemonic);
    let (first, values) = operation.operands.split_first().ok_or_else(form)?;
    let (register, mask) = dest(first, "c", "a constant register")?;
    let places = Vec::from_iter(mask.iter().map(|component| 4 * register.index as usize + component));
    if places.len() == values.len() { Ok((places, values)) } else { Err(form()) }
}
