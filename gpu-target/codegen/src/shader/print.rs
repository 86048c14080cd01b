//! Prints a shader, and gives its literals and uniforms their places in the constant registers.

use cranelift_entity::PrimaryMap;
use ir::{Origin, SourceLine};
use machine::assembly::{Components, Operand};
use rustc_hash::{FxHashMap, FxHashSet};

use super::allocate::Allocation;
use super::code::{Control, Dest, Kind, Op, Place, Tuple, operands};
use super::schedule::Schedule;

pub struct ShaderText {
    /// What follows `shader N`.
    pub lines: String,
    /// Where each operation of each word comes from. The definitions of literals have `None`.
    pub origins: Vec<Vec<Option<Origin>>>,
    /// Components of the constant registers, each with the number of its uniform and whether that is negated.
    pub uniforms: Vec<(u32, u32, bool)>,
    /// How many constant registers it needs.
    pub constants: u64,
}

struct Printer<'a> {
    allocation: &'a Allocation,
    constants: Vec<Vec<Place>>,
    /// The constant registers that have each value.
    homes: FxHashMap<Place, Vec<usize>>,
    immediates: FxHashSet<u32>,
    /// The literals that are read as f32.
    floats: FxHashSet<u32>,
}

pub fn print(
    schedule: &Schedule,
    allocation: &Allocation,
    sources: &PrimaryMap<Origin, SourceLine>,
) -> ShaderText {
    let (constants, homes, immediates, floats) = Default::default();
    let mut printer = Printer { allocation, constants, homes, immediates, floats };
    let (mut body, mut origins, mut quoted, mut depth) = (String::new(), Vec::new(), FxHashSet::default(), 1);
    for word in &schedule.words {
        let mut parts = Vec::from_iter(
            word.instructions.iter().map(|lanes| (printer.instruction(lanes), lanes[0].origin)),
        );
        parts.extend(word.control.map(|(control, origin)| {
            let condition =
                control.condition().map(|it| format!(" {}", printer.operand(&[it][..].into(), false)));
            (format!("{}{}", control.mnemonic(), condition.unwrap_or_default()), origin)
        }));
        let control = word.control.map(|it| it.0);
        let closes = usize::from(matches!(control, Some(Control::Else | Control::EndIf | Control::Repeat)));
        let indent = "    ".repeat((depth - if word.instructions.is_empty() { closes } else { 0 }).min(5));
        for source in parts
            .iter()
            .filter_map(|part| sources.get(part.1))
            .filter(|it| quoted.insert((it.file.clone(), it.line)))
        {
            body += &format!("{indent}{}\n", codegen::quote(source));
        }
        let texts = Vec::from_iter(parts.iter().map(|part| format!("{:36}", part.0)));
        body += &format!("{indent}{}\n", texts.join(" | ").trim_end());
        origins.push(parts.iter().map(|part| Some(part.1)).collect());
        depth = depth - closes
            + usize::from(matches!(control, Some(Control::If { .. } | Control::Else | Control::Loop)));
    }
    let (definitions, uniforms) = printer.definitions();
    ShaderText {
        origins: definitions.iter().map(|_| vec![None]).chain(origins).collect(),
        lines: definitions.concat() + &body,
        uniforms,
        constants: (printer.constants.len() + printer.immediates.len().div_ceil(4)) as u64,
    }
}

/// One letter stands for several that are alike.
fn letters(components: impl Iterator<Item = u8>) -> String {
    let letters = String::from_iter(components.map(|component| Components::LETTERS[usize::from(component)]));
    if letters.bytes().all(|letter| letter == letters.as_bytes()[0]) { letters[..1].into() } else { letters }
}

impl Printer<'_> {
    fn instruction(&mut self, lanes: &[Op]) -> String {
        let place = |dest: &Dest| match *dest {
            Dest::Temp(temp) => ('r', self.allocation.places[temp].0, self.allocation.places[temp].1),
            Dest::Output(target, channel) => ('o', target.into(), channel),
        };
        // A lane for each component, in the order of the write mask.
        let each = lanes
            .iter()
            .flat_map(|lane| lane.dests.iter().map(|&dest| Op { dests: [dest].into(), ..lane.clone() }));
        let mut lanes = Vec::from_iter(each);
        lanes.sort_by_key(|lane| place(&lane.dests[0]));
        let (first, (file, register, _)) = (&lanes[0], place(&lanes[0].dests[0]));
        let mut texts =
            vec![format!("{file}{register}.{}", letters(lanes.iter().map(|lane| place(&lane.dests[0]).2)))];
        if let Kind::Read { texture, .. } = first.kind {
            let channels = lanes.iter().filter_map(|lane| {
                if let Kind::Read { channel, .. } = lane.kind { Some(channel) } else { None }
            });
            texts.push(format!("t{texture}.{}", letters(channels)));
        }
        let is_float = first.reads_floats() || first.mnemonic.starts_with("sample");
        texts.extend(operands(&lanes).iter().map(|tuple| self.operand(tuple, is_float)));
        format!("{}{} {}", first.mnemonic, if first.saturates { ".sat" } else { "" }, texts.join(", "))
    }

    fn operand(&mut self, tuple: &Tuple, is_float: bool) -> String {
        let places = Vec::from_iter(tuple.iter().map(|source| source.place));
        for place in &places {
            if let (&Place::Literal(bits), true) = (place, is_float) {
                self.floats.insert(bits);
            }
        }
        let register = match places[0] {
            Place::Literal(bits) if places.iter().all(|&place| place == places[0]) => {
                self.immediates.insert(bits);
                return number(bits, is_float);
            }
            Place::Temp(temp) => ('r', self.allocation.places[temp].0 as usize),
            Place::Input(register, _) => ('v', register.into()),
            Place::Literal(_) | Place::Uniform(..) => ('c', self.constant_register(&places)),
        };
        let component = |place: &Place| match *place {
            Place::Temp(temp) => self.allocation.places[temp].1,
            Place::Input(_, component) => component,
            _ => self.constants[register.1]
                .iter()
                .position(|held| held == place)
                .expect("it has been put there") as u8,
        };
        tuple[0].modified(format!("{}{}.{}", register.0, register.1, letters(places.iter().map(component))))
    }

    /// One that has some of the values and room for the rest, or else one of the last few with room, or a new one.
    fn constant_register(&mut self, places: &[Place]) -> usize {
        let missing = |held: &[Place]| {
            let is_new = |&at: &usize| !held.contains(&places[at]) && !places[..at].contains(&places[at]);
            Vec::from_iter((0..places.len()).filter(is_new).map(|at| places[at]))
        };
        let count = self.constants.len();
        let known = places
            .iter()
            .filter_map(|place| self.homes.get(place))
            .flat_map(|homes| homes.iter().rev().take(16));
        let candidates = known
            .copied()
            .chain(count.saturating_sub(4)..count)
            .map(|it| (missing(&self.constants[it]).len(), it));
        let register = candidates
            .filter(|&(more, it)| self.constants[it].len() + more <= 4)
            .min()
            .map_or(count, |best| best.1);
        self.constants.resize(count.max(register + 1), Vec::new());
        for place in missing(&self.constants[register]) {
            self.constants[register].push(place);
            self.homes.entry(place).or_default().push(register);
        }
        register
    }

    /// The lines that define the literals, and the places of the uniforms.
    fn definitions(&self) -> (Vec<String>, Vec<(u32, u32, bool)>) {
        let (mut lines, mut uniforms) = (Vec::new(), Vec::new());
        for (register, places) in (0..).zip(&self.constants) {
            let (mut mask, mut values) = (String::new(), String::new());
            for (component, &place) in (0..).zip(places) {
                match place {
                    Place::Uniform(number, negated) => {
                        uniforms.push((4 * register + component, number, negated))
                    }
                    Place::Literal(bits) => {
                        mask.push(Components::LETTERS[component as usize]);
                        values += &format!(", {}", number(bits, self.floats.contains(&bits)));
                    }
                    Place::Temp(_) | Place::Input(..) => unreachable!("it is no constant"),
                }
            }
            lines.extend((!mask.is_empty()).then(|| format!("    def c{register}.{mask}{values}\n")));
        }
        (lines, uniforms)
    }
}

fn number(bits: u32, is_float: bool) -> String {
    match f32::from_bits(bits) {
        float if is_float && float.is_finite() => format!("{float:?}"),
        _ => Operand::Immediate(bits).to_string(),
    }
}
