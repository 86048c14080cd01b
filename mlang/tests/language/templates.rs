//! Templates against their pixels taken one at a time, on an image of several patches.

use super::{accepted, results};

const IMAGES: [&str; 3] =
    ["(X * 7919 + Y * Y * 104729) % 1009 - 500", "(X * Y + X / 3) % 5", "[X * X % 251, (X + Y * Y) % 17]"];
const BORDERS: [&str; 5] = ["nearest", "mirror", "reflect", "wrap", "3"];
const TEMPLATES: [&str; 5] = [
    "box(13, 7)",
    "disk(4)",
    "[[(x * y + x / 7) % 3 for x in 0..8] for y in 0..6]",
    "[[min(x, 2) * min(y, 1) for x in 0..9] for y in 0..8]",
    "[[0, 0, 1], [2, 1, 0]]",
];

#[test]
fn a_template_gives_what_its_shifts_do() {
    for (index, (template, border)) in TEMPLATES.iter().zip(BORDERS).enumerate() {
        let image = IMAGES[index % IMAGES.len()];
        let program = accepted(&format!(
            "output same: [bool; 4];
            let a = {image};
            let T = {template};
            let middle = median(a, T, {border});
            var total: image<[i64; 2]> = 0;
            var least: image<[i64; 2]> = 9999;
            var greatest: image<[i64; 2]> = -9999;
            var under: image<[i64; 2]> = 0;
            var up_to: image<[i64; 2]> = 0;
            var taps: i64 = 0;
            for y in 0..len(T) {{ for x in 0..len(T[0]) {{ if T[y][x] != 0 {{
                let seen = a@(x - len(T[0]) / 2, y - len(T) / 2, {border});
                total += T[y][x] * seen;
                least = min(least, seen);
                greatest = max(greatest, seen);
                under += i64(seen < middle);
                up_to += i64(seen <= middle);
                taps += 1;
            }} }} }}
            same = [
                all(all(total == correlate(a, T, {border}))),
                all(all(least == erode(a, T, {border}))),
                all(all(greatest == dilate(a, T, {border}))),
                all(all(under <= taps / 2)) && all(all(up_to > taps / 2)),
            ];"
        ));
        let all_true = results(&accepted("output same: [bool; 4]; same = true;"), 1, 1);
        for (width, height) in [(261, 67), (3, 2)] {
            assert_eq!(results(&program, width, height), all_true, "{template} at {width}x{height}");
        }
    }
}
