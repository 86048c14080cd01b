//! The order in which `correlate` adds its f32 products.

/// A run of up to so many equal terms is added like any other terms, and so is a template of up to this side.
const SHORT: usize = 5;

/// A non-zero entry of a template: `(dx, dy, weight)`.
type Tap = (i64, i64, f32);

/// The additions as pairs of taps `(to, from)`. Each adds what has gathered at `from` to what has at `to`, and the
/// first tap ends with the sum.
pub fn additions(taps: &[Tap]) -> Vec<(usize, usize)> {
    let is_short = |offset: fn(&Tap) -> i64| {
        taps.iter().all(|a| taps.iter().all(|b| offset(a) - offset(b) < SHORT as i64))
    };
    if is_short(|tap| tap.0) && is_short(|tap| tap.1) {
        return (1..taps.len()).map(|from| (0, from)).collect();
    }
    let (mut additions, places): (_, Vec<usize>) = (Vec::new(), (0..taps.len()).collect());
    let rows: Vec<&[usize]> = places.chunk_by(|&a, &b| taps[a].1 == taps[b].1).collect();
    for row in &rows {
        add_line(row, |a, b| taps[b] == (taps[a].0 + 1, taps[a].1, taps[a].2), &mut additions);
    }
    let row_at = |start: usize| taps[start..].iter().take_while(move |tap| tap.1 == taps[start].1);
    let starts: Vec<usize> = rows.iter().map(|row| row[0]).collect();
    let repeats = |a, b| row_at(a).map(|&(dx, dy, weight)| (dx, dy + 1, weight)).eq(row_at(b).copied());
    add_line(&starts, repeats, &mut additions);
    additions
}

fn add_line(line: &[usize], repeats: impl Fn(usize, usize) -> bool, additions: &mut Vec<(usize, usize)>) {
    for run in line.chunk_by(|&a, &b| repeats(a, b)) {
        let terms = if run.len() > SHORT {
            add_by_halves(run, additions);
            &run[..1]
        } else {
            run
        };
        additions.extend(terms.iter().filter(|&&term| term != line[0]).map(|&term| (line[0], term)));
    }
}

/// Adds pairs, then pairs of pairs, and so on.
fn add_by_halves(run: &[usize], additions: &mut Vec<(usize, usize)>) {
    for half in (0..).map(|level| 1 << level).take_while(|&half| half < run.len()) {
        additions.extend(run.chunks(2 * half).filter_map(|pair| Some((pair[0], *pair.get(half)?))));
    }
}
