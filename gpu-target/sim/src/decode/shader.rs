//! Decodes one shader, and pairs the words that open and close its blocks.

use std::collections::BTreeSet;

use machine::GpuMachine;
use machine::assembly::{self, Checked, Operand, Word, unknown_operation};
use machine::simulation::Fault;

use super::operands::{assignment, count, dest, is_not, registers, source};
use super::waits;
use crate::code::{Control, Kind, Operation, Shader, ShaderWord};
use crate::function::{FUNCTIONS, Function, Unit};
use crate::statistics::SLOTS;

const VECTOR: usize = 0;
const SPECIAL: usize = 1;
const TEXTURE: usize = 2;
const CONTROL: usize = 3;

/// The files that a source can lie in.
const READABLE: &str = "rcv";
const OTHERS: &str = "fdot2 fdot3 fdot4 ldc def fetch fetch.wrap sample sample.wrap sample.proj sample.proj.wrap \
                      scatter.add scatter.min scatter.max scatter.minu scatter.maxu \
                      if ifnot else endif loop repeat break continue discard";

/// `words` end with the shader, whose `shader N` is the word `head`.
pub fn decode(
    words: &[Word],
    head: usize,
    machine: &GpuMachine,
    seats: &mut [Vec<&'static str>],
) -> Result<Shader, Fault> {
    let mut shader = Shader { first_word: head + 1, ..Shader::default() };
    for (word, seats) in words.iter().zip(seats).skip(head + 1) {
        let origin = word.operations.first().unwrap_or(&words[head].operations[0]).origin;
        let fault = |message| Fault { origin, message };
        match &word.operations[..] {
            [only] if only.mnemonic == "def" && only.guard.is_none() && shader.words.is_empty() => {
                shader.literals.extend(literals(only).map_err(fault)?);
                shader.first_word += 1;
            }
            _ => {
                let decoded = decode_word(word, machine, &mut shader.operations, seats).map_err(fault)?;
                shader.words.push(ShaderWord { origin, ..decoded });
            }
        }
    }
    pair_blocks(&mut shader.words)?;
    take_stock(&mut shader, &words[head..], machine)
        .map_err(|message| Fault { origin: words[head].operations[0].origin, message })?;
    waits::find(&mut shader);
    Ok(shader)
}

fn literals(operation: &assembly::Operation) -> Checked<Vec<(usize, u32)>> {
    let (places, values) = assignment(operation)?;
    let literal = |(place, value): (usize, &Operand)| match *value {
        Operand::Immediate(bits) => Ok((place, bits)),
        _ => Err(is_not(value, "a number")),
    };
    places.into_iter().zip(values).map(literal).collect()
}

fn decode_word(
    word: &Word,
    machine: &GpuMachine,
    counted: &mut usize,
    seats: &mut [&'static str],
) -> Checked<ShaderWord> {
    let (mut decoded, slots) = (ShaderWord::default(), machine.slots);
    for (written, seat) in word.operations.iter().zip(seats) {
        if written.guard.is_some() {
            return Err("a shader's operation cannot take a guard; use `if` or `sel`".into());
        }
        let slot = match control(written)? {
            Some(control) => {
                decoded.control = Some(control);
                CONTROL
            }
            None => {
                let (operation, slot) = operation(written, machine, *counted)?;
                let clashes = |other: &Operation| {
                    other.dest == operation.dest && other.mask.iter().any(|it| operation.mask.contains(it))
                };
                // Scattered writes combine with what is there, so none is lost.
                if !matches!(operation.kind, Kind::Scatter(_)) && decoded.operations.iter().any(clashes) {
                    return Err(format!(
                        "two operations of the word write one component of `{}`",
                        operation.dest
                    ));
                }
                decoded.operations.push(operation);
                *counted += 1;
                slot
            }
        };
        (*seat, decoded.slots[slot]) = (SLOTS[slot], decoded.slots[slot] + 1);
        let room = [slots.vector, slots.special, slots.texture, slots.control][slot];
        if u32::from(decoded.slots[slot]) > room {
            return Err(format!(
                "the word has more operations for the {seat} slot than the {room} that it holds"
            ));
        }
        decoded.named.extend(registers(written));
    }
    Ok(decoded)
}

fn control(operation: &assembly::Operation) -> Checked<Option<Control>> {
    let control = match operation.mnemonic.as_str() {
        mnemonic @ ("if" | "ifnot") => {
            let condition = source(&count(operation, 1)?[0], &[0], READABLE, false)?;
            return Ok(Some(Control::If { condition, negated: mnemonic == "ifnot" }));
        }
        "else" => Control::Else,
        "endif" => Control::EndIf,
        "loop" => Control::Loop,
        "repeat" => Control::Repeat(0),
        "break" => Control::Break,
        "continue" => Control::Continue,
        "discard" => Control::Discard,
        _ => return Ok(None),
    };
    count(operation, 0).map(|_| Some(control))
}

/// Also gives its slot.
fn operation(
    written: &assembly::Operation,
    machine: &GpuMachine,
    number: usize,
) -> Checked<(Operation, usize)> {
    let mnemonic = written.mnemonic.strip_suffix(".sat").unwrap_or(&written.mnemonic);
    let (kind, slot, sources) = kind(mnemonic)?;
    let saturates = mnemonic != written.mnemonic;
    if saturates && !matches!(kind, Kind::Dot | Kind::Compute(Function { gives_float: true, .. })) {
        return Err(format!("`{mnemonic}` gives no f32, so it cannot saturate"));
    }
    let operands = count(written, 1 + sources)?;
    let (dest, mask) = match kind {
        Kind::Scatter(_) => dest(&operands[0], "o", "a target")?,
        _ => dest(&operands[0], "ro", "a register or a target")?,
    };
    let read =
        |place: usize, implied: &[usize], is_float| source(&operands[place], implied, READABLE, is_float);
    let first = |count: usize| &[0, 1, 2, 3][..count];
    let sources = match kind {
        Kind::Compute(function) => {
            let implied = if slot == SPECIAL { first(1) } else { &mask };
            (1..=sources).map(|place| read(place, implied, function.reads_floats)).collect::<Checked<_>>()?
        }
        Kind::Dot => {
            let length = usize::from(mnemonic.as_bytes()[4] - b'0');
            vec![read(1, first(length), true)?, read(2, first(length), true)?]
        }
        Kind::LoadConstant if matches!(operands[1], Operand::Immediate(_)) => {
            return Err(is_not(&operands[1], "a constant register"));
        }
        Kind::LoadConstant => vec![source(&operands[1], &mask, "c", false)?, read(2, first(1), false)?],
        Kind::Read { filters, .. } => {
            let coordinates = first(2 + usize::from(mnemonic.contains(".proj")));
            vec![source(&operands[1], &mask, "t", false)?, read(2, coordinates, filters)?]
        }
        Kind::Scatter(_) => vec![read(1, first(2), false)?, read(2, &mask, false)?],
    };
    let latency = [machine.latency.vector, machine.latency.special, machine.latency.texture][slot];
    Ok((Operation { number, kind, dest, mask, saturates, sources, latency }, slot))
}

/// With the slot, and the number of sources.
fn kind(mnemonic: &str) -> Checked<(Kind, usize, usize)> {
    let scatter = |combine| (Kind::Scatter(combine), TEXTURE, 2);
    Ok(match mnemonic {
        "fdot2" | "fdot3" | "fdot4" => (Kind::Dot, VECTOR, 2),
        "ldc" => (Kind::LoadConstant, VECTOR, 2),
        "fetch" | "fetch.wrap" | "sample" | "sample.wrap" | "sample.proj" | "sample.proj.wrap" => (
            Kind::Read { filters: mnemonic.starts_with('s'), wraps: mnemonic.ends_with(".wrap") },
            TEXTURE,
            2,
        ),
        "scatter.add" => scatter(u32::wrapping_add),
        "scatter.minu" => scatter(u32::min),
        "scatter.maxu" => scatter(u32::max),
        "scatter.min" => scatter(|a, b| (a as i32).min(b as i32) as u32),
        "scatter.max" => scatter(|a, b| (a as i32).max(b as i32) as u32),
        "def" => return Err("`def` stands alone in its word, before the shader's first operation".into()),
        _ => match Function::named(mnemonic) {
            Some(Function { unit: Unit::Controller, .. }) => {
                return Err(format!("only the controller has `{mnemonic}`"));
            }
            Some(function) => (
                Kind::Compute(function),
                if function.unit == Unit::Special { SPECIAL } else { VECTOR },
                function.sources,
            ),
            None => {
                let known = FUNCTIONS.iter().filter(|it| it.unit != Unit::Controller).map(|it| it.mnemonic);
                return Err(unknown_operation(mnemonic, known.chain(OTHERS.split_whitespace())));
            }
        },
    })
}

fn pair_blocks(words: &mut [ShaderWord]) -> Result<(), Fault> {
    // For each word, the one that opens the block after it.
    let (mut open, mut loops, mut openers) = (Vec::<usize>::new(), 0, Vec::new());
    let mut closers = vec![0; words.len()];
    for place in 0..words.len() {
        let fault = |message: &str| Err(Fault { origin: words[place].origin, message: message.into() });
        let opener = open.last().copied();
        let closes = match (&words[place].control, opener.and_then(|opener| words[opener].control.as_ref())) {
            (Some(Control::Else), Some(Control::If { .. }))
            | (Some(Control::EndIf), Some(Control::If { .. } | Control::Else))
            | (Some(Control::Repeat(_)), Some(Control::Loop)) => open.pop(),
            (Some(Control::Else | Control::EndIf), _) => return fault("no `if` is open here"),
            (Some(Control::Repeat(_)), _) => return fault("`repeat` must close a `loop`"),
            (Some(Control::Break | Control::Continue), _) if loops == 0 => {
                return fault("no `loop` is open here");
            }
            _ => None,
        };
        closes.into_iter().for_each(|opener| closers[opener] = place);
        match &mut words[place].control {
            Some(Control::Repeat(body)) => (*body, loops) = (opener.unwrap_or(0) + 1, loops - 1),
            Some(Control::If { .. } | Control::Else) => open.push(place),
            Some(Control::Loop) => {
                open.push(place);
                loops += 1;
            }
            _ => {}
        }
        openers.push(open.last().copied());
    }
    if let Some(&opener) = open.last() {
        return Err(Fault {
            origin: words[opener].origin,
            message: "no `endif` or `repeat` closes this block".into(),
        });
    }
    let end = words.len();
    words
        .iter_mut()
        .zip(openers)
        .for_each(|(word, opener)| word.closer = opener.map_or(end, |it| closers[it]));
    Ok(())
}

/// Finds the registers and the images that a shader uses. Each different immediate takes a constant's component.
fn take_stock(shader: &mut Shader, written: &[Word], machine: &GpuMachine) -> Checked<()> {
    let named = || written.iter().flat_map(|word| &word.operations).flat_map(registers);
    let used = |file| named().filter(|it| it.file == file).map(|it| it.index + 1).max().unwrap_or(0);
    let operations = || shader.words.iter().flat_map(|word| &word.operations);
    let immediates = operations().flat_map(|it| &it.sources).filter(|source| source.register.is_none());
    let immediates = BTreeSet::from_iter(immediates.map(|source| source.components[0]));
    let (constants, limit) =
        (u64::from(used('c')) + immediates.len().div_ceil(4) as u64, machine.limits().registers('c'));
    if constants > limit.size {
        return Err(format!("the shader {}", limit.shortage(constants)));
    }
    let targets = |scatters: bool| {
        let writes =
            operations().filter(|it| it.dest.file == 'o' && matches!(it.kind, Kind::Scatter(_)) == scatters);
        Vec::from_iter(BTreeSet::from_iter(writes.map(|operation| operation.dest.index as usize)))
    };
    let (plain, scattered) = (targets(false), targets(true));
    if let Some(both) = plain.iter().find(|target| scattered.contains(target)) {
        return Err(format!("the shader both writes `o{both}` and scatters into it"));
    }
    let textures = BTreeSet::from_iter(named().filter(|it| it.file == 't').map(|it| it.index as usize));
    (shader.registers, shader.targets, shader.scattered) = (used('r'), plain, scattered);
    shader.textures = textures.into_iter().collect();
    Ok(())
}
