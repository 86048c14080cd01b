use mmap_gpu_sim::Statistics;

use crate::harness::run;

/// Three words of the controller, and the start of the draw.
const START: u64 = 3 + 200;

fn counted(settings: &[&str], [width, height]: [u32; 2], shader: &str) -> Statistics {
    let controller = format!(
        "bind t0, [&data], u8, 4, 32, 32 / bind o0, [&out], u8, 1, {width}, {height} / draw 0, {width}, {height}"
    );
    run(settings, &format!("{controller} / shader 0 / {shader}")).statistics
}

fn of_one_group(shader: &str) -> u64 {
    counted(&[], [2, 2], shader).cycles - START
}

#[test]
fn a_word_waits_for_the_components_that_it_reads() {
    assert_eq!(of_one_group("mov o0.x, 1"), 4);
    assert_eq!(of_one_group("mov r0.x, 1 / add r0.x, r0.x, 1 / mov o0.x, r0.x"), 4 + 4 + 4);
    assert_eq!(of_one_group("mov r0.x, 1 / mov r0.y, 2 / add o0.x, r0.x, r0.y"), 1 + 4 + 4);
    assert_eq!(of_one_group("fsqrt r0.x, 2.0 | mov r0.y, 1 / mov o0.x, r0.y"), 8);
    assert_eq!(of_one_group("fsqrt r0.x, 2.0 / mov o0.x, r0.x"), 8 + 4);
    assert_eq!(of_one_group("fsqrt r0.x, 2.0 | loop / break / repeat / mov o0.x, r0.x"), 8 + 4);
}

/// The group's two rows lie in two lines of 32 bytes, which take the bus 4 cycles.
#[test]
fn a_read_waits_for_its_lines_and_then_for_the_texture_unit() {
    assert_eq!(of_one_group("fetch o0.x, t0.x, v0"), 4 + 40);
    let twice = counted(&[], [2, 2], "fetch r0.xy, t0.x, v0 / and r0.xy, r0, 0 / fetch o0.x, t0.x, r0");
    assert_eq!((twice.cycles - START, twice.cache_reads, twice.cache_misses), (4 + 40 + 4 + 40, 3, 2));
    assert_eq!(twice.traffic_bytes, 2 * 32 + 4);
}

/// Each of 64 groups issues 4 words, 8 cycles apart.
#[test]
fn fewer_registers_hide_more_latency() {
    let cycles = |register: &str| {
        let shader = format!(
            ".alias a = {register} / fsqrt a.x, 2.0 / fsqrt a.x, a.x / fsqrt a.x, a.x / fsqrt o0.x, a.x"
        );
        counted(&["cores=1"], [16, 16], &shader).cycles - START
    };
    // Four groups fit, and the last starts 3 cycles after the first.
    assert_eq!(cycles("r63"), 16 * 4 * 8 + 3);
    assert_eq!(cycles("r0"), 64 * 4 + 7);
}

#[test]
fn the_cores_share_the_groups() {
    let shader = ".repeat 20 / mov o0.x, 1 / .end";
    let [one, four] = ["cores=1", "cores=4"].map(|cores| counted(&[cores], [32, 32], shader));
    assert_eq!([one.cycles, four.cycles], [START + 256 * 20 + 3, START + 64 * 20 + 3]);
    assert_eq!((four.issued, four.bottleneck, four.bound_cycles), ([256 * 20, 0, 0, 0], "vector", 64 * 20));
}

#[test]
fn the_bus_bounds_a_copy() {
    let copy = counted(&["bytes_per_cycle=2"], [32, 32], "fetch o0.x, t0.x, v0");
    assert_eq!((copy.traffic_bytes, copy.bottleneck), (32 * 32 * (4 + 1), "memory"));
    assert!((START + 2560..=START + 2560 + 40).contains(&copy.cycles), "{copy:?}");
}

#[test]
fn a_group_issues_both_arms_only_if_it_diverges() {
    let issued = |bit: u32| {
        let shader =
            format!("and r0.x, v0.x, {bit} / if r0.x / mov o0.x, 1 / else / fsqrt o0.x, 4.0 / endif");
        counted(&[], [4, 2], &shader).issued
    };
    assert_eq!(issued(1)[..2], [2 + 2, 2]);
    assert_eq!(issued(2)[..2], [2 + 1, 1]);
}

#[test]
fn the_controller_waits_for_memory_and_pays_for_branches() {
    assert_eq!(run(&[], "ld.32 s0, [0] / st.32 [&out], s0").statistics.cycles, 40 + 1);
    assert_eq!(run(&[], "jump on / mov s0, 0 / on: mov s0, 1").statistics.cycles, 1 + 1 + 1);
}
