//! A sweep's rows as the data of its page.

use serde_json::{Value, json};

use super::PointResult;
use super::table::FIGURES;
use crate::page::{figure, grouped};
use crate::report::tidy;

const MOST_FINDINGS: usize = 12;

pub fn data(names: &[String], rows: &[PointResult], has_run: bool) -> Value {
    let tidied = |texts: &[String]| texts.iter().map(|text| tidy(text)).collect::<Value>();
    let first = rows.iter().find_map(PointResult::cost);
    let point = |row: &PointResult| {
        let figures: Value =
            FIGURES.into_iter().filter_map(|name| Some((name, row.figure(name)?.clone()))).collect();
        let error = row.figures.as_ref().err().map(|error| tidy(error));
        json!({"values": tidied(&row.values), "figures": figures, "speed_up": row.speed_up(first), "error": error})
    };
    let sweep = json!({"axes": tidied(names), "points": rows.iter().map(point).collect::<Value>()});
    json!({"subtitle": format!("sweep of {}", tidy(&names.join(" and "))), "verdict": verdict(names, rows, has_run), "sweep": sweep})
}

fn verdict(names: &[String], rows: &[PointResult], has_run: bool) -> Value {
    let fitting = rows.iter().filter(|row| row.figures.is_ok()).count();
    let validated = rows.iter().filter(|row| row.figure("validated") == Some(&true.into())).count();
    let mismatches = rows.iter().flat_map(|row| &row.mismatches).take(MOST_FINDINGS);
    let findings: Vec<_> =
        mismatches.map(|text| json!({"passed": false, "subjects": [], "text": tidy(text)})).collect();
    let (tone, headline, reason) = match () {
        () if !findings.is_empty() => ("bad", "Outputs differ", None),
        () if fitting == 0 => ("bad", "No point fits", Some("The table says why.")),
        () if validated == fitting => {
            ("good", "Validated", Some("Every point that fits agrees with the reference interpreter."))
        }
        () if has_run => (
            "plain",
            "Not validated",
            Some("--validate compares every point with the reference interpreter."),
        ),
        () => (
            "plain",
            "Mapped, not run",
            Some("With no -i, the cycles are those that the cost model predicts."),
        ),
    };
    let unfit =
        if fitting < rows.len() { format!("{} did not fit", rows.len() - fitting) } else { "all fit".into() };
    let mut figures = vec![figure("Points", grouped(rows.len() as u64), &unfit)];
    // Cycles and seconds do not compare, so the first point says which count.
    let measure = rows.iter().find_map(PointResult::cost).map(|(name, _)| name);
    let costs =
        rows.iter().filter_map(|row| Some((row, row.cost().filter(|(name, _)| Some(*name) == measure)?.1)));
    let by_cost = |a: &(&PointResult, f64), b: &(&PointResult, f64)| a.1.total_cmp(&b.1);
    for (label, (row, cost)) in ["Fastest", "Slowest"]
        .into_iter()
        .zip([costs.clone().min_by(by_cost), costs.max_by(by_cost)].into_iter().flatten())
    {
        let (label, value) = match measure {
            Some("run_seconds") => (label.into(), format!("{:.1} ms", 1e3 * cost)),
            _ => (format!("{label}, in cycles"), grouped(cost as u64)),
        };
        let settings: Vec<_> =
            names.iter().zip(&row.values).map(|(name, value)| format!("{name} = {value}")).collect();
        figures.push(figure(&label, value, &tidy(&settings.join("; "))));
    }
    json!({"tone": tone, "headline": headline, "reason": reason, "findings": findings, "sides": [{"figures": figures}]})
}
