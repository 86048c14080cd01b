//! Register allocation by component: a linear scan over the bundles, in which each value keeps a live range of its own.
//!
//! ```text
//! a vec3, a scalar that dies early, and a later scalar    =>    r0.xyz, r0.w, r0.w
//! ```
//!
//! There is no memory to spill to. The scheduler keeps the pressure down, and a draw that still needs too many
//! registers is split.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::code::{Control, Temp};
use super::schedule::Schedule;

/// Word `w` reads at the moment `2w` and writes at `2w + 1`.
type LiveRange = (usize, usize);

pub struct Allocation {
    /// The register and the component of each temp.
    pub places: SecondaryMap<Temp, (u32, u8)>,
    pub registers: u32,
}

/// For each component, the live ranges that it holds: their ends, by their starts.
type Register = [BTreeMap<usize, usize>; 4];

/// Unless bundles may `share` registers, each takes a whole one.
pub fn allocate(schedule: &Schedule, shares: bool) -> Allocation {
    let mut bundles = BTreeMap::<Temp, Vec<(Temp, LiveRange)>>::new();
    for (temp, range) in live_ranges(schedule).iter() {
        range
            .iter()
            .for_each(|&range| bundles.entry(schedule.bundles.root(temp)).or_default().push((temp, range)));
    }
    let mut bundles = Vec::from_iter(bundles.into_values());
    bundles.sort_by_key(|members| {
        (members.iter().map(|member| member.1.0).min(), std::cmp::Reverse(members.len()))
    });
    let (mut registers, mut places) = (Vec::<Register>::new(), SecondaryMap::new());
    for members in bundles {
        let mut ranges = Vec::from_iter(members.iter().map(|member| member.1));
        if !shares {
            ranges =
                vec![ranges.iter().fold(ranges[0], |all, range| (all.0.min(range.0), all.1.max(range.1))); 4];
        }
        // The fullest register that has room leaves the others to wider bundles.
        let fits = registers
            .iter()
            .enumerate()
            .filter_map(|(number, register)| Some((number, assign(register, &ranges, 0)?)));
        let free = |number: usize| registers[number].iter().filter(|held| is_free(held, ranges[0])).count();
        let (number, components) = fits
            .min_by_key(|&(number, _)| free(number))
            .unwrap_or((registers.len(), vec![3, 2, 1, 0][4 - ranges.len()..].to_vec()));
        registers.resize(registers.len().max(number + 1), Register::default());
        for (place, (&(start, end), &component)) in ranges.iter().zip(components.iter().rev()).enumerate() {
            registers[number][usize::from(component)].insert(start, end);
            members.get(place).into_iter().for_each(|&(temp, _)| places[temp] = (number as u32, component));
        }
    }
    Allocation { places, registers: registers.len() as u32 }
}

fn is_free(held: &BTreeMap<usize, usize>, (start, end): LiveRange) -> bool {
    held.range(..=end).next_back().is_none_or(|(_, &last)| last < start)
}

/// A component for each range, from the last to the first. Those with a bit in `taken` are ruled out.
fn assign(register: &Register, ranges: &[LiveRange], taken: u8) -> Option<Vec<u8>> {
    let Some((&first, rest)) = ranges.split_first() else { return Some(Vec::new()) };
    let mut open = (0..4).filter(|&component| {
        taken >> component & 1 == 0 && is_free(&register[usize::from(component)], first)
    });
    open.find_map(|component| {
        let mut components = assign(register, rest, taken | 1 << component)?;
        components.push(component);
        Some(components)
    })
}

/// A value that is mentioned both inside a loop and outside it lives through the whole loop.
fn live_ranges(schedule: &Schedule) -> SecondaryMap<Temp, Option<LiveRange>> {
    let (mut ranges, mut open, mut loops) =
        (SecondaryMap::<Temp, Option<LiveRange>>::new(), Vec::new(), Vec::new());
    for (place, word) in schedule.words.iter().enumerate() {
        let (control, ops) = (word.control.map(|it| it.0), || word.instructions.iter().flatten());
        let reads = ops().flat_map(|op| op.reads()).chain(control.and_then(|it| it.condition()?.temp()));
        let writes = ops().filter_map(|op| op.temp());
        for (temp, moment) in
            reads.map(|temp| (temp, 2 * place)).chain(writes.map(|temp| (temp, 2 * place + 1)))
        {
            ranges[temp].get_or_insert((moment, moment)).1 = moment;
        }
        match control {
            Some(Control::Loop) => open.push(2 * place + 2),
            Some(Control::Repeat) => loops.extend(open.pop().map(|start| (start, 2 * place + 1))),
            _ => {}
        }
    }
    for range in ranges.values_mut().flatten() {
        for &(start, end) in &loops {
            if (start..=end).contains(&range.0) != (start..=end).contains(&range.1) {
                *range = (range.0.min(start), range.1.max(end));
            }
        }
    }
    ranges
}
