//! The middle value under a template.

use super::neighbours::Patch;

/// Up to so many values are looked at anew for each pixel.
const FEW: usize = 25;

/// For each corner of the patch, the median of the pixels that lie at the rising `offsets` from it.
pub fn of<T: Copy + Ord>(patch: &Patch<T>, offsets: &[usize]) -> Vec<T> {
    if offsets.len() > FEW {
        return by_counts(patch, offsets);
    }
    let mut window = Vec::new();
    let median = |corner: usize| {
        window.clear();
        window.extend(offsets.iter().map(|offset| patch.pixels[corner + offset]));
        *window.select_nth_unstable(offsets.len() / 2).1
    };
    (0..patch.corners()).map(median).collect()
}

/// Counts how often each value lies under the template. A step to the right changes only the ends of its runs.
fn by_counts<T: Copy + Ord>(patch: &Patch<T>, offsets: &[usize]) -> Vec<T> {
    let mut values = patch.pixels.clone();
    values.sort_unstable();
    values.dedup();
    let ranks: Vec<usize> = patch.pixels.iter().map(|pixel| values.partition_point(|v| v < pixel)).collect();
    let ends: Vec<(usize, usize)> =
        offsets.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect();
    let mut counts = vec![0; values.len()];
    offsets.iter().for_each(|&offset| counts[ranks[offset]] += 1);
    // `below` pixels have a rank under `middle`.
    let (half, mut middle, mut below) = (offsets.len() / 2, 0, 0);
    let median = |corner: usize| {
        for (first, last) in if corner == 0 { &[][..] } else { &ends } {
            let (leaving, entering) = (ranks[corner - 1 + first], ranks[corner + last]);
            counts[leaving] -= 1;
            counts[entering] += 1;
            below = below + usize::from(entering < middle) - usize::from(leaving < middle);
        }
        while below > half {
            middle -= 1;
            below -= counts[middle];
        }
        while below + counts[middle] <= half {
            below += counts[middle];
            middle += 1;
        }
        values[middle]
    };
    (0..patch.corners()).map(median).collect()
}
