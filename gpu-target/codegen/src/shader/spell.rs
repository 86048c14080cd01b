//! Finds one instruction for several operations. Each can be spelt in several ways that give the same bits, so they
//! need not be alike.
//!
//! ```text
//! 1 - u    v    a * k    a - b        fmad(u, -1, 1)    fmad(v, 1, -0)    fmad(a, k, -0)    fmad(b, -1, a)
//! ```

use smallvec::{SmallVec, smallvec};

use super::bundles::Bundles;
use super::code::{Dest, Kind, Op, Source};

const COMMUTATIVE: [&str; 20] = [
    "fadd", "fmul", "fmad", "fmin", "fmax", "feq", "fne", "fseq", "fsne", "add", "mul", "mulh", "mulhu",
    "and", "or", "xor", "min", "max", "minu", "maxu",
];

/// The lanes of an instruction, each with its place among the candidates.
pub type Lanes = SmallVec<[(usize, Op); 4]>;

/// Operations can only share an instruction if this is the same.
pub fn family(op: &Op) -> &'static str {
    match op.mnemonic {
        "fmov" | "fadd" | "fmul" => "fmad",
        "mov" | "sub" => "add",
        other => other,
    }
}

/// The plainest comes first.
fn spellings(op: &Op) -> SmallVec<[Op; 8]> {
    let (one, zero) = (Source::float(1.0), Source::float(-0.0));
    let times_one = |a: Source, c| if a.negated { [a.neg(), one.neg(), c] } else { [a, one, c] };
    let mut all: SmallVec<[Op; 8]> = smallvec![op.clone()];
    match (op.mnemonic, &op.sources[..]) {
        ("fmov", &[a]) => all.extend([
            op.respelt("fadd", &[a, zero]),
            op.respelt("fmul", &times_one(a, zero)[..2]),
            op.respelt("fmad", &times_one(a, zero)),
        ]),
        ("fadd", &[a, b]) => {
            all.extend([times_one(b, a), times_one(a, b)].map(|sources| op.respelt("fmad", &sources)))
        }
        ("fmul", &[a, b]) => all.push(op.respelt("fmad", &[a, b, zero])),
        ("mov", &[a]) => {
            all.extend(["add", "sub"].map(|mnemonic| op.respelt(mnemonic, &[a, Source::int(0)])))
        }
        _ => {}
    }
    for place in 0..all.len() {
        if COMMUTATIVE.contains(&all[place].mnemonic) && all[place].sources[0] != all[place].sources[1] {
            let mut swapped = all[place].clone();
            swapped.sources.swap(0, 1);
            all.push(swapped);
        }
    }
    all
}

/// Makes `other` a lane beside `first`, if their registers allow that.
fn join(bundles: &mut Bundles, first: &Op, other: &Op) -> bool {
    (first.mnemonic, first.saturates) == (other.mnemonic, other.saturates)
        && bundles.attempt(|bundles| {
            let has_one_dest = match (first.dests[0], other.dests[0]) {
                (Dest::Temp(a), Dest::Temp(b)) => a != b && bundles.join(a, b),
                (Dest::Output(a, _), Dest::Output(b, _)) => a == b,
                _ => false,
            };
            has_one_dest
                && first.sources.iter().zip(&other.sources).all(|(&a, &b)| bundles.join_sources(a, b))
        })
}

/// The best instruction for the first candidate and some of the others, which must not depend on each other.
/// `affinity` says how well two sources go into one operand. The bundles are joined as the result needs.
pub fn instruction(
    candidates: &[&Op],
    bundles: &mut Bundles,
    affinity: &dyn Fn(&Bundles, Source, Source) -> u32,
) -> Lanes {
    let leader = candidates[0];
    let is_related = |other: &&Op| other.kind == Kind::Lanes && family(other) == family(leader);
    if leader.kind != Kind::Lanes || !candidates[1..].iter().any(is_related) {
        return smallvec![(0, leader.clone())];
    }
    let spelt = Vec::from_iter(
        candidates.iter().map(|op| if is_related(op) { spellings(op) } else { SmallVec::new() }),
    );
    let beside = |first: &Op, bundles: &mut Bundles| {
        let (mut lanes, mut total, mut width): (Lanes, _, _) =
            (smallvec![(0, first.clone())], 0, first.dests.len());
        for (place, ways) in spelt.iter().enumerate().skip(1) {
            let score = |way: &Op| {
                first.sources.iter().zip(&way.sources).map(|(&a, &b)| affinity(bundles, a, b)).sum::<u32>()
            };
            let fits = |way: &&Op| way.mnemonic == first.mnemonic && width + way.dests.len() <= 4;
            let mut ways =
                SmallVec::<[_; 8]>::from_iter(ways.iter().filter(fits).map(|way| (score(way), way)));
            ways.sort_by_key(|&(score, _)| std::cmp::Reverse(score));
            if let Some(&(score, way)) = ways.iter().find(|(_, way)| join(bundles, first, way)) {
                lanes.push((place, way.clone()));
                (total, width) = (total + score, width + way.dests.len());
            }
        }
        (lanes, total)
    };
    let mark = bundles.mark();
    let best = spelt[0].iter().min_by_key(|first| {
        let (lanes, score) = beside(first, bundles);
        bundles.undo(mark);
        (std::cmp::Reverse(lanes.len()), first.sources.len(), std::cmp::Reverse(score))
    });
    beside(best.expect("it has a spelling"), bundles).0
}

/// A source that is the other one, or already shares its register, costs nothing.
pub fn nearness(bundles: &Bundles, a: Source, b: Source) -> u32 {
    match a.temp().zip(b.temp()) {
        Some((a, b)) if bundles.root(a) != bundles.root(b) => 0,
        _ => 4 * u32::from(a.goes_with(b)),
    }
}
