//! A sweep's rows as a table, as CSV and as JSON.

use serde_json::{Map, Value, json};

use super::PointResult;

/// The figures that tables show, where any point has them.
pub const FIGURES: [&str; 10] = [
    "cycles",
    "total_cycles",
    "predicted_cycles",
    "bound_cycles",
    "stall_cycles",
    "dma_bytes",
    "traffic_bytes",
    "instructions",
    "run_seconds",
    "validated",
];

impl PointResult {
    pub fn figure(&self, name: &str) -> Option<&Value> {
        let figures = self.figures.as_ref().ok()?;
        // The simulator's own time says nothing of the machine.
        let is_beside_the_point = match name {
            "run_seconds" => figures.contains_key("cycles"),
            "validated" => figures["run_seconds"].is_null(),
            _ => false,
        };
        figures.get(name).filter(|value| !value.is_null() && !is_beside_the_point)
    }

    /// The figure that the sweep is about, and its name.
    pub fn cost(&self) -> Option<(&'static str, f64)> {
        ["cycles", "predicted_cycles", "run_seconds"]
            .into_iter()
            .find_map(|name| Some((name, self.figure(name)?.as_f64()?)))
    }

    /// Over the [cost](PointResult::cost) of the `first` point that has one, if the two are of one kind.
    pub fn speed_up(&self, first: Option<(&str, f64)>) -> Option<f64> {
        let (first, own) = first.zip(self.cost()).filter(|(first, own)| first.0 == own.0 && own.1 > 0.0)?;
        Some(first.1 / own.1)
    }
}

/// The headings, and then each row's cells. The last column says why a point has no figures.
fn cells(names: &[String], rows: &[PointResult], shows_outputs: bool) -> Vec<Vec<String>> {
    let shown: Vec<&str> =
        FIGURES.into_iter().filter(|name| rows.iter().any(|row| row.figure(name).is_some())).collect();
    let first = rows.iter().find_map(PointResult::cost);
    let scalars = rows.iter().find_map(|row| row.figure("outputs")?.as_object()).filter(|_| shows_outputs);
    let scalars: Vec<&str> = scalars
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_array())
        .map(|(name, _)| name.as_str())
        .collect();
    let cells = |row: &PointResult| {
        let outputs = scalars.iter().map(|name| row.figure("outputs")?.get(name));
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let figures = outputs.chain(shown.iter().map(|name| row.figure(name))).map(|value| value.map(text));
        let speed_up = row.speed_up(first).map(|ratio| format!("{ratio:.2}"));
        let rest =
            figures.chain([speed_up, row.figures.as_ref().err().cloned()]).map(Option::unwrap_or_default);
        row.values.iter().cloned().chain(rest).collect()
    };
    let headings = names
        .iter()
        .cloned()
        .chain(scalars.iter().chain(&shown).chain(&["speed_up", "error"]).map(|&name| name.into()));
    [headings.collect()].into_iter().chain(rows.iter().map(cells)).collect()
}

pub fn text(names: &[String], rows: &[PointResult], shows_outputs: bool) -> String {
    let cells = cells(names, rows, shows_outputs);
    let width = |column: usize| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..cells[0].len() - 1).map(width).collect();
    let line = |(number, row): (usize, &Vec<String>)| {
        let error = row.last().filter(|error| number > 0 && !error.is_empty());
        let shown = if error.is_some() { names.len() } else { widths.len() };
        let aligned = row.iter().zip(&widths).take(shown).map(|(cell, width)| format!("{cell:>width$}"));
        aligned
            .chain(error.map(|error| error.replace(char::is_control, " ")))
            .collect::<Vec<_>>()
            .join("  ")
            .trim_end()
            .to_owned()
            + "\n"
    };
    cells.iter().enumerate().map(line).collect()
}

pub fn csv(names: &[String], rows: &[PointResult], shows_outputs: bool) -> String {
    // A spreadsheet would take such a cell for a formula.
    let as_text = |cell: &String| match cell.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && cell.parse::<f64>().is_err()
    {
        true => format!("'{cell}"),
        false => cell.clone(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in cells(names, rows, shows_outputs) {
        writer.write_record(row.iter().map(as_text)).expect("memory takes rows of one length");
    }
    String::from_utf8(writer.into_inner().expect("memory takes them")).expect("the cells are text")
}

pub fn json(names: &[String], rows: &[PointResult]) -> Map<String, Value> {
    let value = |text: &String| text.parse::<i64>().map_or_else(|_| json!(text), Value::from);
    let point = |row: &PointResult| {
        let values: Map<_, _> = names.iter().cloned().zip(row.values.iter().map(value)).collect();
        let mut object = Map::from_iter([("point".into(), values.into())]);
        object.extend(
            row.figures.clone().unwrap_or_else(|error| Map::from_iter([("error".into(), error.into())])),
        );
        Value::from(object)
    };
    Map::from_iter([("points".into(), rows.iter().map(point).collect())])
}
