//! The cards of a page: inputs, outputs, differences and named values, and the films of loops.

use mmap_compiler::inspection::{Film, Growth, Local, Place, Watched};
use mmap_compiler::{Array, Number, Port};
use serde_json::{Value, json};

use super::gallery::Gallery;
use crate::check::Check;
use crate::report::tidy;

/// Of a table.
const MOST_WRITTEN: usize = 24;
const MOST_BARS: usize = 256;

/// An input, a parameter or an output.
pub fn of_port(gallery: &mut Gallery, port: &Port, value: &Array, role: &str) -> Value {
    let mut card = card(port, role, range_of(value));
    match port.is_image {
        true => card["picture"] = gallery.add_whole(port, value).into(),
        false => tabulate(&mut card, value),
    }
    card
}

pub fn of_local(gallery: &mut Gallery, Local { name, preview, range, bits }: &Local) -> Value {
    let mut card = card(&name.port, &format!("line {}", name.place.line), *range);
    match name.port.is_image {
        true => card["picture"] = gallery.add_previews(&[preview]).into(),
        false => tabulate(&mut card, &preview.array),
    }
    card["place"] = place(&name.place);
    card["bits"] = json!(bits);
    card["proved"] = json!(
        name.proved.map(|(range, bits)| json!({"range": range.map(|end| end.to_string()), "bits": bits}))
    );
    card
}

/// What a check that failed compared, and where they differ. The output of a single run has its card already.
pub fn of_failure(gallery: &mut Gallery, check: &Check) -> Vec<Value> {
    let Some(difference) = &check.difference else { return Vec::new() };
    let mut cards =
        Vec::from_iter(check.author.map(|author| of_port(gallery, check.port, &check.found, author)));
    cards.push(of_port(gallery, check.port, check.expected, "expected"));
    if check.port.is_image {
        cards.push(json!({
            "name": tidy(&check.port.name), "role": "difference", "against": tidy(&check.against),
            "picture": gallery.add_difference(check), "count": difference.count, "first": [difference.first[1], difference.first[0]],
        }));
    } else if !check.port.shape.is_empty() {
        cards.push(table_difference(check, difference.count));
    }
    cards
}

/// The first elements that differ, and for a long table which of its bars hold any.
fn table_difference(check: &Check, count: usize) -> Value {
    let (shape, length) = (&check.port.shape, check.expected.numbers().len());
    let pairs = check.found.numbers().zip(check.expected.numbers()).enumerate();
    let wrong = pairs.filter(|&(_, (found, expected))| !check.tolerance.accepts(found, expected));
    let entry = |(index, (found, expected)): (usize, (Number, Number))| {
        let along = |axis: usize| index / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        let place: String = (0..shape.len()).map(|axis| format!("[{}]", along(axis))).collect();
        json!([place, found.to_string(), expected.to_string()])
    };
    let mut card = json!({
        "name": tidy(&check.port.name), "role": "difference", "against": tidy(&check.against), "count": count,
        "entries": wrong.clone().take(MOST_WRITTEN).map(entry).collect::<Value>(),
    });
    if length > MOST_WRITTEN {
        let group = length.div_ceil(MOST_BARS);
        let mut bars = vec![0; length.div_ceil(group)];
        wrong.for_each(|(index, _)| bars[index / group] = 100);
        card["bars"] = bars.into();
    }
    card
}

pub fn films(gallery: &mut Gallery, watched: &Watched) -> Vec<Value> {
    let mut films = Vec::new();
    for Growth { place: at, steps, last } in &watched.growths {
        let codes = json!({"barred": Growth::BARRED, "unreached": Growth::UNREACHED, "seed": Growth::SEED});
        films.push(json!({"name": "grow", "place": place(at), "picture": gallery.add_previews(&[steps]), "steps": last, "codes": codes}));
    }
    for Film { port, place: at, frames } in &watched.films {
        let (rounds, previews): (Vec<u64>, Vec<_>) =
            frames.iter().map(|(rounds, preview)| (*rounds, preview)).unzip();
        let picture = gallery.add_previews(&previews);
        films.push(
            json!({"name": tidy(&port.name), "place": place(at), "picture": picture, "rounds": rounds}),
        );
    }
    films
}

fn place(place: &Place) -> Value {
    tidy(&place.to_string()).into()
}

fn card(port: &Port, role: &str, range: [Number; 2]) -> Value {
    let declared = Port::new("", port.element, &port.shape, port.is_image).to_string();
    json!({
        "name": tidy(&port.name), "role": role, "type": declared.trim_start_matches([':', ' ']),
        "range": range.map(|end| end.to_string()),
    })
}

/// Without NaN, unless there is nothing else.
fn range_of(value: &Array) -> [Number; 2] {
    let is_less = |a: Number, b: Number| match (a, b) {
        (Number::Float(a), Number::Float(b)) => a < b,
        _ => a.to_i64() < b.to_i64(),
    };
    let widen = |[least, most]: [Number; 2], [next, _]: [Number; 2]| {
        [if is_less(next, least) { next } else { least }, if is_less(most, next) { next } else { most }]
    };
    let numbers = value.numbers().filter(|number| !number.to_f64().is_nan());
    numbers.map(|number| [number; 2]).reduce(widen).unwrap_or([Number::Float(f64::NAN); 2])
}

/// Prints a scalar or the start of a table, and draws a long table as bars from 0 to 100.
fn tabulate(card: &mut Value, value: &Array) {
    let count = value.numbers().len();
    card["count"] = count.into();
    card["elements"] = value.numbers().take(MOST_WRITTEN).map(|number| number.to_string()).collect();
    if count > MOST_WRITTEN {
        let numbers: Vec<f64> = value
            .numbers()
            .map(Number::to_f64)
            .map(|number| if number.is_finite() { number } else { 0.0 })
            .collect();
        let [least, most] = [f64::min, f64::max].map(|choose| numbers.iter().copied().fold(0.0, choose));
        let peaks = numbers
            .chunks(count.div_ceil(MOST_BARS))
            .map(|group| group.iter().copied().fold(least, f64::max));
        card["bars"] = peaks.map(|peak| (100.0 * (peak - least) / (most - least)).ceil() as u8).collect();
    }
}
