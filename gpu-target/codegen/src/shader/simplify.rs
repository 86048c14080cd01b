//! Removes moves: of variables, into outputs, and those that only saturate.
//!
//! ```text
//! %1 = fmul a, b; %2 = fmov.sat %1; o0.x = mov %2    =>    o0.x = fmul.sat a, b
//! ```

use cranelift_entity::SecondaryMap;
use ir::{Pass, Passes};
use rustc_hash::FxHashMap;

use super::code::{Code, Control, Dest, Kind, Op, Place, Source, Temp};

/// Where each temp is written and read, as places among the operations.
pub struct Mentions {
    pub writes: SecondaryMap<Temp, Vec<usize>>,
    pub reads: SecondaryMap<Temp, Vec<usize>>,
    is_condition: SecondaryMap<Temp, bool>,
}

impl Mentions {
    pub fn of(code: &Code) -> Self {
        let (writes, reads, is_condition) = Default::default();
        let mut mentions = Self { writes, reads, is_condition };
        for (place, op) in code.ops.iter().enumerate() {
            op.temp().into_iter().for_each(|temp| mentions.writes[temp].push(place));
            op.reads().for_each(|temp| mentions.reads[temp].push(place));
        }
        code.conditions().for_each(|temp| mentions.is_condition[temp] = true);
        mentions
    }

    /// The write of a temp that is no variable.
    pub fn definition(&self, code: &Code, temp: Temp) -> Option<usize> {
        self.writes[temp].first().copied().filter(|_| !code.temps[temp])
    }

    /// The write of a source that has no modifier and no other reader, if it is in the reader's block.
    pub fn private(&self, code: &Code, reader: &Op, source: Source) -> Option<usize> {
        let temp = source
            .temp()
            .filter(|&temp| source.is_plain() && self.reads[temp].len() == 1 && !self.is_condition[temp])?;
        self.definition(code, temp).filter(|&place| code.ops[place].block == reader.block)
    }

    /// Whether a temp is written after the place `from` and before `to`.
    pub fn is_written_between(&self, temp: Temp, from: usize, to: usize) -> bool {
        is_between(&self.writes[temp], from, to)
    }
}

fn is_between(places: &[usize], from: usize, to: usize) -> bool {
    places.get(places.partition_point(|&place| place <= from)).is_some_and(|&place| place < to)
}

pub fn simplify(code: &mut Code, passes: &Passes) {
    type Step = fn(&mut Code);
    let steps: [(Pass, Step); 4] = [
        (Pass::CopyPropagation, read_variables_in_place),
        (Pass::Select, fold_saturation),
        (Pass::CopyPropagation, write_variables_in_place),
        (Pass::Select, write_outputs_in_place),
    ];
    remove_dead(code);
    for (_, step) in steps.into_iter().filter(|&(pass, _)| passes.enabled(pass)) {
        step(code);
        remove_dead(code);
    }
}

/// An operation with no destination has been folded into another.
pub fn remove_dead(code: &mut Code) {
    let mut is_read = SecondaryMap::<Temp, bool>::new();
    code.conditions().for_each(|temp| is_read[temp] = true);
    for op in code.ops.iter_mut().rev() {
        let is_idle = op.mnemonic == "mov" && op.temp().is_some() && op.temp() == op.sources[0].temp();
        match op.temp() {
            Some(temp) if is_idle || !is_read[temp] && !code.temps[temp] => op.dests.clear(),
            _ if op.dests.is_empty() => {}
            _ => op.reads().for_each(|temp| is_read[temp] = true),
        }
    }
    code.ops.retain(|op| !op.dests.is_empty());
}

/// A reader of a copy of a variable reads the variable, unless that may have changed.
fn read_variables_in_place(code: &mut Code) {
    let mentions = Mentions::of(code);
    // For each block, the first block of the innermost loop around it.
    let mut open = vec![0];
    let mut loop_starts = vec![0];
    for (block, (control, _)) in code.controls.iter().enumerate() {
        match control {
            Control::Loop => open.push(block + 1),
            Control::Repeat => _ = open.pop(),
            _ => {}
        }
        loop_starts.extend(open.last());
    }
    for place in 0..code.ops.len() {
        let copy = &code.ops[place];
        let (Some(temp), Some(variable), block) = (copy.temp(), copy.sources[0].temp(), copy.block) else {
            continue;
        };
        if copy.mnemonic != "mov" || code.temps[temp] || !code.temps[variable] {
            continue;
        }
        for &reader in &mentions.reads[temp] {
            // In a later loop, a write after the reader comes before it too.
            let is_in_later_loop = loop_starts[code.ops[reader].block] > block;
            if !mentions.is_written_between(
                variable,
                place,
                if is_in_later_loop { usize::MAX } else { reader },
            ) {
                replace(&mut code.ops[reader], temp, variable);
            }
        }
    }
}

fn replace(op: &mut Op, old: Temp, new: Temp) {
    op.sources
        .iter_mut()
        .filter(|source| source.temp() == Some(old))
        .for_each(|source| source.place = Place::Temp(new));
}

fn fold_saturation(code: &mut Code) {
    let mentions = Mentions::of(code);
    for place in 0..code.ops.len() {
        let op = &code.ops[place];
        if (op.mnemonic, op.saturates) == ("fmov", true)
            && let Some(source) =
                mentions.private(code, op, op.sources[0]).filter(|&source| code.ops[source].gives_float())
            && !code.ops[source].dests.is_empty()
        {
            code.ops[source].dests = std::mem::take(&mut code.ops[place].dests);
            code.ops[source].saturates = true;
        }
    }
}

/// A value that is only moved into a variable is computed there, if nothing needs the old value after that.
fn write_variables_in_place(code: &mut Code) {
    let mut mentions = Mentions::of(code);
    for place in 0..code.ops.len() {
        let op = &code.ops[place];
        if let ("mov", Some(variable)) = (op.mnemonic, op.temp().filter(|&temp| code.temps[temp]))
            && let Some(source) = mentions.private(code, op, op.sources[0])
            && !is_between(&mentions.reads[variable], source, place)
            && !mentions.is_written_between(variable, source, place)
            && !matches!(code.ops[source].kind, Kind::Read { .. })
        {
            code.ops[source].dests = std::mem::take(&mut code.ops[place].dests);
            mentions.writes[variable]
                .iter_mut()
                .filter(|write| **write == place)
                .for_each(|write| *write = source);
        }
    }
}

/// A value that only goes to one target is computed there. The channels of a read go together or not at all.
fn write_outputs_in_place(code: &mut Code) {
    let mentions = Mentions::of(code);
    let target_of = |op: &Op| {
        let target = |&reader: &usize| match (&code.ops[reader], &code.ops[reader].dests[..]) {
            (
                Op { mnemonic: "mov" | "fmov", saturates: false, sources, block, .. },
                &[Dest::Output(target, _)],
            ) if sources[0].is_plain() && *block == op.block => Some(target),
            _ => None,
        };
        let temp = op.temp().filter(|&temp| !code.temps[temp] && !mentions.is_condition[temp])?;
        let first = target(mentions.reads[temp].first()?)?;
        mentions.reads[temp].iter().all(|reader| target(reader) == Some(first)).then_some(first)
    };
    let mut targets = Vec::from_iter(code.ops.iter().map(target_of));
    let mut texels = FxHashMap::<_, Vec<usize>>::default();
    for (place, op) in code.ops.iter().enumerate() {
        if let Kind::Read { texture, .. } = op.kind {
            texels.entry((texture, &op.sources)).or_default().push(place);
        }
    }
    for channels in texels.values() {
        if channels.iter().any(|&channel| targets[channel] != targets[channels[0]]) {
            channels.iter().for_each(|&channel| targets[channel] = None);
        }
    }
    for place in (0..code.ops.len()).filter(|&place| targets[place].is_some()) {
        let temp = code.ops[place].temp().expect("it has readers");
        let dests = mentions.reads[temp]
            .iter()
            .flat_map(|&reader| std::mem::take(&mut code.ops[reader].dests))
            .collect();
        code.ops[place].dests = dests;
    }
}
