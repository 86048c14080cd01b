//! Cycle counts of typical code, against bounds worked out by hand.

use codegen::mir::{Guard, Node, Operand, Reg, Unit};
use codegen::{Code, Error, LoopLimit, Resource};
use ir::{Origin, Pass, Passes};
use mmap_mesh::isa::{PREDICATES, REGISTERS, SCALARS};

use super::bench::Bench;

pub fn run(bench: &Bench) -> (Code, u64) {
    bench.run(Passes::all()).unwrap_or_else(|failure| panic!("{failure}"))
}

fn threshold(bench: &mut Bench, base: Option<Reg>, offset: i32) {
    let pixel = bench.load("ld.u8", bench.input, base, offset);
    let is_dark = bench.value(REGISTERS, "ltu", &[Operand::Reg(pixel), Operand::Int(128)]);
    bench.store("st.8", bench.output, base, offset, is_dark);
}

/// A binomial filter on 8 by 8 pixels, as sums of pairs, row by row. Returns its ALU operations.
fn blur(bench: &mut Bench) -> u64 {
    let (mut row_above, mut pairs_above): (Vec<Reg>, Vec<Reg>) = (vec![], vec![]);
    let add_pairs = |bench: &mut Bench, row: Vec<Reg>| -> Vec<Reg> {
        let beyond = bench.compute("get.east", &[row[0]]);
        (0..8).map(|x| bench.compute("add", &[row[x], *row.get(x + 1).unwrap_or(&beyond)])).collect()
    };
    for y in 0..10 {
        let pixels = (0..8).map(|x| bench.load("ld.u8", bench.input, None, y % 8 * 8 + x)).collect();
        let pairs = add_pairs(bench, pixels);
        let row = add_pairs(bench, pairs);
        let mut pairs = vec![];
        for (x, &above) in row_above.iter().enumerate() {
            pairs.push(bench.compute("add", &[above, row[x]]));
            if let Some(&pair_above) = pairs_above.get(x) {
                let sum = bench.compute("add", &[pair_above, pairs[x]]);
                let mean = bench.value(REGISTERS, "shr", &[Operand::Reg(sum), Operand::Int(4)]);
                bench.store("st.8", bench.output, None, (y - 2) * 8 + x as i32, mean);
            }
        }
        (row_above, pairs_above) = (row, pairs);
    }
    10 * 16 + 9 * 8 + 8 * 16
}

#[test]
fn a_block_keeps_the_memory_slot_full() {
    for registers in ["registers=32", "registers=6"] {
        let mut bench = Bench::new(64, &[registers]);
        (0..64).for_each(|offset| threshold(&mut bench, None, offset));
        assert_eq!(run(&bench).1, 128);
    }
}

#[test]
fn a_block_keeps_the_alu_full() {
    let mut bench = Bench::new(64, &[]);
    let operations = blur(&mut bench);
    let (code, cycles) = run(&bench);
    // Two loads come before the first sum, and a store after the last.
    assert_eq!((cycles, code.spills.saves), (3 + operations + 1, 0));
}

#[test]
fn spills_hide_behind_the_alu() {
    let mut bench = Bench::new(64, &["registers=20"]);
    let operations = blur(&mut bench);
    let (code, cycles) = run(&bench);
    assert!(code.spills.saves > 0 && cycles <= operations * 11 / 10, "{cycles} cycles");
}

#[test]
fn loaded_values_and_constants_are_not_saved() {
    let mut bench = Bench::new(32, &["registers=8"]);
    let mut values: Vec<Reg> = (0..16).map(|offset| bench.load("ld.u8", bench.input, None, offset)).collect();
    values.extend((0..16).map(|constant| bench.value(REGISTERS, "mov", &[Operand::Int(constant)])));
    (0..).zip(values).for_each(|(offset, value)| _ = bench.store("st.8", bench.output, None, offset, value));
    let (code, _) = run(&bench);
    assert!(code.spills.saves == 0 && code.spills.restores > 0);
}

#[test]
fn a_loop_overlaps_its_iterations() {
    let mut bench = Bench::new(1000, &[]);
    bench.repeat(Operand::Int(1000), 1, |bench, at| threshold(bench, at, 0));
    let (code, cycles) = run(&bench);
    let report = &code.loops[0];
    assert_eq!((report.ii, report.min_ii, report.limit), (2, 2, LoopLimit::Slot("mem")));
    assert!(cycles <= 2002 && code.words <= 16, "{cycles} cycles, {} words", code.words);
}

#[test]
fn a_count_known_at_run_time_is_pipelined_too() {
    let mut bench = Bench::new(1000, &[]);
    let count = bench.value(SCALARS, "add", &[Operand::Int(1000), Operand::Int(0)]);
    let count = bench.value(SCALARS, "and", &[Operand::Reg(count), Operand::Reg(count)]);
    bench.repeat(Operand::Reg(count), 1, |bench, at| threshold(bench, at, 0));
    let (code, cycles) = run(&bench);
    assert!(code.loops[0].ii == 2 && cycles <= 2020, "{cycles} cycles");
}

#[test]
fn a_chain_of_hops_takes_one_cycle_a_hop() {
    let mut bench = Bench::new(4, &[]);
    let travelling = bench.load("ld.32", bench.input, None, 0);
    let total = bench.compute("mov", &[travelling]);
    bench.repeat(Operand::Int(63), 0, |bench, _| {
        let next = bench.compute("get.east", &[travelling]);
        let sum = bench.compute("add", &[total, next]);
        bench.op("mov", &[travelling], &[Operand::Reg(next)]);
        bench.op("mov", &[total], &[Operand::Reg(sum)]);
    });
    bench.store("st.32", bench.output, None, 0, total);
    // A load, the hops, the last sum and a store.
    assert_eq!(run(&bench).1, 2 + 63 + 1 + 1);
}

/// The sum of the last `width` pixels.
fn sliding_window(settings: &[&str], width: usize) -> Bench {
    let mut bench = Bench::new(500, settings);
    let window: Vec<Reg> = (1..width).map(|_| bench.value(REGISTERS, "mov", &[Operand::Int(0)])).collect();
    bench.repeat(Operand::Int(500), 1, |bench, at| {
        let pixel = bench.load("ld.u8", bench.input, at, 0);
        let sum = window.iter().fold(pixel, |sum, &old| bench.compute("add", &[sum, old]));
        bench.store("st.8", bench.output, at, 0, sum);
        for (&old, &newer) in window.iter().zip(window[1..].iter().chain([&pixel])) {
            bench.op("mov", &[old], &[Operand::Reg(newer)]);
        }
    });
    bench
}

#[test]
fn a_sliding_window_needs_no_copies() {
    for width in [3, 5, 15] {
        let (code, _) = run(&sliding_window(&[], width));
        assert_eq!(code.loops[0].ii, width as u64 - 1);
    }
}

#[test]
fn a_small_instruction_memory_stops_unrolling() {
    let (code, _) = run(&sliding_window(&["instruction_words=24"], 5));
    assert_eq!(code.loops[0].unroll, 1);
    let error = sliding_window(&["instruction_words=4"], 5).generate(Passes::all()).unwrap_err();
    assert!(matches!(error, Error::TooBig { resource: Resource::InstructionWords, .. }));
}

#[test]
fn a_recurrence_is_reported() {
    let mut bench = Bench::new(4, &[]);
    let power = bench.load("ld.32", bench.input, None, 0);
    bench.repeat(Operand::Int(10), 0, |bench, _| {
        let square = bench.compute("mul", &[power, power]);
        bench.op("add", &[power], &[Operand::Reg(square), Operand::Int(1)]);
    });
    bench.store("st.32", bench.output, None, 0, power);
    let report = run(&bench).0.loops.remove(0);
    assert_eq!((report.ii, report.min_ii, report.limit), (3, 3, LoopLimit::Recurrence(Origin::from_u32(0))));
}

#[test]
fn a_long_chain_through_many_iterations_is_no_recurrence() {
    let mut bench = Bench::new(4, &["registers=128", "slots.alu=16", "latency.multiply=8"]);
    let links: Vec<Reg> = (0..30).map(|_| bench.load("ld.32", bench.input, None, 0)).collect();
    bench.repeat(Operand::Int(100), 0, |bench, _| {
        for pair in links.windows(2) {
            bench.op("mul", &[pair[0]], &[Operand::Reg(pair[1]), Operand::Int(3)]);
        }
    });
    bench.store("st.32", bench.output, None, 0, links[0]);
    // Each product waits 8 cycles for one of the iteration before, but none depends on itself.
    let report = run(&bench).0.loops.remove(0);
    assert_eq!((report.min_ii, report.limit), (2, LoopLimit::Slot("alu")));
}

#[test]
fn a_guarded_update_in_an_open_loop_stays_in_place() {
    let mut bench = Bench::new(4, &[]);
    let origin = Origin::from_u32(0);
    let level = bench.load("ld.u8", bench.input, None, 0);
    let start = bench.function.body.len();
    let is_low = bench.value(PREDICATES, "ltu", &[Operand::Reg(level), Operand::Int(300)]);
    let next = bench.compute("mov", &[level]);
    bench.op("add", &[next], &[Operand::Reg(level), Operand::Int(7)]).guard =
        Some(Guard { reg: is_low, negated: false });
    bench.op("mov", &[level], &[Operand::Reg(next)]);
    let any = bench.value(SCALARS, "gor", &[Operand::Reg(is_low)]);
    bench.function.body.push(Node::Break { condition: Some(Guard { reg: any, negated: true }), origin });
    let body = bench.since(start);
    bench.function.body.push(Node::Loop { body, origin });
    bench.store("st.32", bench.output, None, 0, level);
    let (code, _) = run(&bench);
    assert!(!code.text.contains("mov") && code.words == 5, "{}", code.text);
}

#[test]
fn dead_memory_is_used_again() {
    let mut bench = Bench::new(64, &[]);
    let stages = [bench.input, bench.scratch(64), bench.scratch(64), bench.scratch(64), bench.output];
    for pair in stages.windows(2) {
        bench.repeat(Operand::Int(64), 1, |bench, at| {
            let pixel = bench.load("ld.u8", pair[0], at, 0);
            bench.store("st.8", pair[1], at, 0, pixel);
        });
    }
    assert!(run(&bench).0.vector_memory <= 3 * 64);
    assert_eq!(bench.generate(Passes::all().without(Pass::ReuseMemory)).unwrap().vector_memory, 5 * 64);
}

#[test]
fn a_machine_that_is_too_small_is_told_what_it_lacks() {
    let refusal = |setting| {
        let mut bench = Bench::new(64, &[setting]);
        blur(&mut bench);
        let error = bench.generate(Passes::all()).unwrap_err();
        let Error::TooBig { resource, .. } = error else { panic!("{error}") };
        (resource, error.to_string())
    };
    let (resource, message) = refusal("registers=1");
    assert!(
        resource == Resource::Registers(REGISTERS) && message.contains("`--set registers=2`"),
        "{message}"
    );
    let (resource, message) = refusal("memory=100");
    assert!(
        resource == Resource::Memory(Unit::Vector) && message.contains("`--set memory=128`"),
        "{message}"
    );
}

#[test]
fn without_scheduling_each_word_holds_one_operation() {
    let mut bench = Bench::new(8, &[]);
    (0..8).for_each(|offset| threshold(&mut bench, None, offset));
    let (code, _) = bench.run(Passes::all().without(Pass::Schedule)).unwrap();
    assert_eq!((code.words, run(&bench).0.words), (24, 16));
}

#[test]
fn without_pipelining_an_iteration_waits_for_the_one_before() {
    let mut bench = Bench::new(100, &[]);
    bench.repeat(Operand::Int(100), 1, |bench, at| threshold(bench, at, 0));
    let (code, _) = bench.run(Passes::all().without(Pass::Pipeline)).unwrap();
    // A load of two cycles, a comparison and a store.
    assert_eq!((code.loops[0].ii, code.loops[0].stages), (4, 1));
    assert!(run(&bench).0.loops[0].stages > 1);
}

#[test]
fn without_copy_propagation_the_copies_stay() {
    let mut bench = Bench::new(1, &[]);
    let pixel = bench.load("ld.u8", bench.input, None, 0);
    let copy = (0..3).fold(pixel, |value, _| bench.compute("mov", &[value]));
    bench.store("st.8", bench.output, None, 0, copy);
    let copies = |passes| bench.run(passes).unwrap().0.text.matches("mov").count();
    assert_eq!([Passes::all(), Passes::all().without(Pass::CopyPropagation)].map(copies), [0, 3]);
}

#[test]
fn a_long_body_that_is_short_of_registers_still_overlaps_the_next() {
    let mut bench = Bench::new(400, &["registers=12"]);
    bench.repeat(Operand::Int(100), 4, |bench, at| {
        // Eight products at once fill the registers, and then a chain of them leaves half the slots empty.
        let word = bench.load("ld.32", bench.input, at, 0);
        let mut wide: Vec<Reg> =
            (3..11).map(|k| bench.value(REGISTERS, "mul", &[Operand::Reg(word), Operand::Int(k)])).collect();
        for _ in 0..6 {
            wide = wide.iter().map(|&value| bench.compute("mad", &[value, value, word])).collect();
        }
        let sum = wide.into_iter().reduce(|sum, value| bench.compute("add", &[sum, value])).unwrap();
        let power = (0..40).fold(sum, |power, _| bench.compute("mad", &[power, power, sum]));
        bench.store("st.32", bench.output, at, 0, power);
    });
    let report = run(&bench).0.loops.remove(0);
    // Without overlap, the chain adds 40 empty cycles.
    assert!(report.min_ii == 8 * 7 + 7 + 40 && report.ii <= report.min_ii + 10, "{report:?}");
}

#[test]
fn where_words_are_short_the_busiest_loop_is_still_pipelined() {
    let mut bench = Bench::new(1000, &["instruction_words=60"]);
    for (trips, steps) in [(10, 40), (1000, 1)] {
        bench.repeat(Operand::Int(trips), 1, |bench, at| {
            let pixel = bench.load("ld.u8", bench.input, at, 0);
            let result = (0..steps).fold(pixel, |sum, _| bench.compute("add", &[sum, pixel]));
            bench.store("st.8", bench.output, at, 0, result);
        });
    }
    let loops = run(&bench).0.loops;
    assert_eq!((loops[0].stages, loops[1].ii), (1, 2));
}

#[test]
fn values_are_spilled_so_that_slow_chains_can_overlap() {
    let mut bench = Bench::new(64, &["registers=8"]);
    let kept: Vec<Reg> = (0..7).map(|word| bench.load("ld.32", bench.input, None, 4 * word)).collect();
    let kept: Vec<Reg> = kept.into_iter().map(|word| bench.compute("add", &[word, word])).collect();
    for word in 7..16 {
        let start = bench.load("ld.32", bench.input, None, 4 * word);
        let end = (0..20).fold(start, |value, _| bench.compute("mul", &[value, value]));
        bench.store("st.32", bench.output, None, 4 * word, end);
    }
    // These are live all along, which leaves one register for the chains, and so a wait after each product.
    let last = bench.load("ld.32", bench.output, None, 60);
    for (word, value) in (0..).zip(kept) {
        let sum = bench.compute("add", &[value, last]);
        bench.store("st.32", bench.output, None, 4 * word, sum);
    }
    let cycles = run(&bench).1;
    assert!(cycles < 9 * 20 * 3 / 2, "{cycles} cycles");
}

#[test]
fn the_words_of_a_pair_lie_side_by_side() {
    let mut bench = Bench::new(12, &[]);
    let [low, other, high] = [0, 4, 8].map(|offset| bench.load("ld.32", bench.input, None, offset));
    bench.function.groups.push(vec![low, high]);
    let sum = bench.compute("mad", &[low, high, other]);
    [0, 4, 8].into_iter().for_each(|offset| _ = bench.store("st.32", bench.output, None, offset, sum));
    let text = run(&bench).0.text;
    assert!(text.contains(", r0, r1, r2"), "{text}");
}
