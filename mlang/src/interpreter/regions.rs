//! Connected regions, by flood fill.

use std::collections::VecDeque;

use super::Grid;
use crate::program::Connectivity;

/// The first four are the neighbours under 4-connectivity.
const NEIGHBOURS: [(isize, isize); 8] =
    [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, -1), (-1, 1), (1, 1)];

/// Offers `start` to `claim`, and then the neighbours of every pixel that it takes. `claim` must take
/// no pixel twice. Going breadth first keeps only the advancing front in memory.
fn flood(start: usize, connectivity: Connectivity, grid: Grid, mut claim: impl FnMut(usize) -> bool) {
    let neighbours = &NEIGHBOURS[..if connectivity == Connectivity::Four { 4 } else { 8 }];
    if !claim(start) {
        return;
    }
    let mut front = VecDeque::from([(start % grid.width, start / grid.width)]);
    while let Some((x, y)) = front.pop_front() {
        for &(dx, dy) in neighbours {
            let (x, y) = (x.wrapping_add_signed(dx), y.wrapping_add_signed(dy));
            if x < grid.width && y < grid.height && claim(y * grid.width + x) {
                front.push_back((x, y));
            }
        }
    }
}

pub fn grow(seed: &[bool], allowed: &[bool], connectivity: Connectivity, grid: Grid) -> Vec<bool> {
    let mut region = vec![false; allowed.len()];
    for start in (0..seed.len()).filter(|&pixel| seed[pixel]) {
        flood(start, connectivity, grid, |pixel| {
            allowed[pixel] && !std::mem::replace(&mut region[pixel], true)
        });
    }
    region
}

pub fn label(mask: &[bool], connectivity: Connectivity, grid: Grid) -> Vec<i64> {
    let mut labels = vec![0; mask.len()];
    let mut regions = 0;
    for start in 0..mask.len() {
        if mask[start] && labels[start] == 0 {
            regions += 1;
            flood(start, connectivity, grid, |pixel| {
                let is_new = mask[pixel] && labels[pixel] == 0;
                if is_new {
                    labels[pixel] = regions;
                }
                is_new
            });
        }
    }
    labels
}
