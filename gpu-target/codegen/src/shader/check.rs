//! Checks an allocated shader by following which value each component holds. It knows nothing of bundles or live ranges.

use rustc_hash::FxHashMap;

use super::allocate::Allocation;
use super::code::{Control, Dest, Source, Temp, operands};
use super::schedule::{Schedule, Word};

type Holders = FxHashMap<(u32, u8), Temp>;

pub fn check(schedule: &Schedule, allocation: &Allocation) -> Result<(), String> {
    let (mut holders, mut open) = (Holders::default(), Vec::new());
    for (place, word) in schedule.words.iter().enumerate() {
        step(word, allocation, &mut holders).map_err(|fault| format!("word {place} of a shader {fault}"))?;
        match word.control {
            Some((Control::Loop, _)) => open.push(place + 1),
            // The next iteration starts from what this one has left.
            Some((Control::Repeat, _)) => {
                let body =
                    &schedule.words[open.pop().ok_or("a shader closes a loop that is not open")?..=place];
                body.iter()
                    .try_for_each(|word| step(word, allocation, &mut holders))
                    .map_err(|fault| format!("a shader's loop {fault}"))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn step(word: &Word, allocation: &Allocation, holders: &mut Holders) -> Result<(), String> {
    let register = |source: Source| source.temp().map(|temp| allocation.places[temp].0);
    let condition = word.control.and_then(|(control, _)| control.condition());
    let tuples =
        word.instructions.iter().flat_map(|lanes| operands(lanes)).chain(condition.map(|it| [it][..].into()));
    for tuple in tuples {
        if tuple.iter().any(|&source| !source.goes_with(tuple[0]) || register(source) != register(tuple[0])) {
            return Err(format!("reads {} and others as one operand, from different registers", tuple[0]));
        }
        let mut temps = tuple.iter().filter_map(|source| source.temp());
        if let Some(lost) = temps.find(|temp| holders.get(&allocation.places[*temp]) != Some(temp)) {
            return Err(format!("reads {lost}, which its register does not hold"));
        }
    }
    for lanes in &word.instructions {
        let home = |dest: &Dest| match *dest {
            Dest::Temp(temp) => Ok(allocation.places[temp].0),
            Dest::Output(target, _) => Err(target),
        };
        if lanes.iter().flat_map(|lane| &lane.dests).any(|dest| home(dest) != home(&lanes[0].dests[0])) {
            return Err(format!("writes two registers with one `{}`", lanes[0].mnemonic));
        }
        holders
            .extend(lanes.iter().filter_map(|lane| lane.temp()).map(|temp| (allocation.places[temp], temp)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;
    use smallvec::smallvec;

    use super::super::code::{Kind, Op, Place};
    use super::*;

    /// One instruction, with a lane for each pair of a destination and a source. The source 9 is a literal.
    fn moves(lanes: &[(usize, usize)], control: Option<Control>) -> Word {
        let origin = ir::Origin::new(0);
        let lane = |&(dest, source): &(usize, usize)| Op {
            mnemonic: "mov",
            kind: Kind::Lanes,
            dests: smallvec![Dest::Temp(Temp::new(dest))],
            sources: smallvec![if source == 9 {
                Source::int(9)
            } else {
                Place::Temp(Temp::new(source)).into()
            }],
            saturates: false,
            block: 0,
            position: 0,
            origin,
        };
        Word { instructions: vec![lanes.iter().map(lane).collect()], control: control.map(|it| (it, origin)) }
    }

    fn verdict(places: [(u32, u8); 4]) -> Result<(), String> {
        let words = vec![
            moves(&[(0, 9), (1, 9)], Some(Control::Loop)),
            moves(&[(2, 0), (3, 1)], Some(Control::Repeat)),
        ];
        let schedule = Schedule { words, bundles: Default::default(), issues: 0.0, latency: 0.0 };
        let mut allocation = Allocation { places: Default::default(), registers: 2 };
        (0..4).for_each(|temp| allocation.places[Temp::new(temp)] = places[temp]);
        check(&schedule, &allocation)
    }

    #[test]
    fn corrupted_allocations_are_found() {
        assert_eq!(verdict([(0, 0), (0, 1), (0, 3), (0, 2)]), Ok(()));
        assert!(
            verdict([(0, 0), (0, 0), (1, 0), (1, 1)]).is_err_and(|fault| fault.contains("does not hold"))
        );
        assert!(
            verdict([(0, 0), (0, 1), (0, 2), (1, 0)]).is_err_and(|fault| fault.contains("two registers"))
        );
        assert!(
            verdict([(0, 0), (0, 1), (0, 1), (0, 2)]).is_err_and(|fault| fault.contains("loop reads %1"))
        );
    }
}
