//! Hops and the global OR, on arrays of one tile, of several, and with a short last tile.

use crate::harness::{r0, r0_on, run_on, s0, words};

const SIZES: [(usize, usize); 7] = [(1, 1), (3, 2), (1, 300), (32, 17), (64, 64), (100, 5), (300, 3)];
const NUMBER_THE_PES: &str =
    "mov r1, col\nmad r0, row, COLUMNS, r1\nadd r1, r0, 100000\nadd r2, r0, 200000\n";

#[test]
fn each_pe_takes_its_neighbours_value_or_the_edge() {
    let directions = [("north", 0, -1), ("south", 0, 1), ("east", 1, 0), ("west", -1, 0)];
    for ((columns, rows), (direction, dx, dy)) in
        SIZES.into_iter().flat_map(|size| directions.map(|d| (size, d)))
    {
        let (width, height) = (columns as i32, rows as i32);
        for (source, source_base) in [("r0", 0), ("r1", 100_000)] {
            for edge in ["", ", 7", ", s1", ", r0", ", r2"] {
                let expected = (0..width * height).map(|own| {
                    let (x, y) = (own % width + dx, own / width + dy);
                    let inside = (0..width).contains(&x) && (0..height).contains(&y);
                    match edge {
                        ", 7" | ", s1" if !inside => 7,
                        ", r0" if !inside => own,
                        ", r2" if !inside => own + 200_000,
                        _ => source_base + y.rem_euclid(height) * width + x.rem_euclid(width),
                    }
                });
                let hop = format!("get.{direction} r0, {source}{edge}");
                let found = r0_on((columns, rows), "", &format!("{NUMBER_THE_PES}mov s1, 7\n{hop}"));
                assert!(
                    found.into_iter().eq(expected.map(|value| value as u32)),
                    "{hop} on {columns}x{rows}"
                );
            }
        }
    }
}

#[test]
fn a_guard_on_a_hop_is_the_receivers() {
    assert_eq!(r0("mov r0, col\neq p0, col, 1\n(p0) get.east r0, r0"), [0, 2, 2, 3]);
    assert_eq!(r0_on((1, 4), "", "mov r0, row\neq p0, row, 1\n(!p0) get.north r0, r0"), [3, 1, 1, 2]);
}

#[test]
fn a_global_or_takes_the_enabled_pes() {
    assert_eq!(s0("shl r0, 1, col\ngor s0, r0"), 0b111);
    assert_eq!(s0("shl r0, 1, col\neq p0, col, 1\n(!p0) gor s0, r0"), 0b101);
    assert_eq!(s0("mov r0, 1\nmov p0, 0\n(p0) gor s0, r0"), 0);
    assert_eq!(s0("mov r0, 1 | mov s0, 5\n(!s0) gor s0, r0"), 5);
    for size in SIZES {
        let any = |test: &str| {
            let body = format!("{NUMBER_THE_PES}{test}\ngor s0, p0\nst.32 [0], s0");
            words(&run_on(size, "", &body).outputs[1])[0]
        };
        assert_eq!([any("eq p0, r0, ROWS * COLUMNS - 1"), any("geu p0, r0, ROWS * COLUMNS")], [1, 0]);
    }
}

#[test]
fn results_and_cycles_do_not_depend_on_the_threads() {
    let body = format!(
        "{NUMBER_THE_PES}loop 3\nloop 3000\nmad r0, r0, 31, r1 | get.west r1, r0\nendloop\nget.south r0, r0\nendloop\n\
         st.32 [0], r0"
    );
    let run = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| run_on((64, 61), "", &body))
    };
    assert_eq!(run(1), run(5));
}
