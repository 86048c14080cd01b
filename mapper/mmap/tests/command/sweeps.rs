//! `mmap sweep`, and shell completions.

use crate::scratch::Scratch;

#[test]
fn each_point_has_the_cycles_of_its_own_run() {
    let scratch = Scratch::new();
    scratch.save_corner(32, 24);
    let report = scratch
        .succeeds("sweep add.m -i corner.png --vary rows,columns=2,4 --vary latency.load=2,5 --json")
        .json();
    let points = report["points"].as_array().unwrap();
    assert_eq!(points.len(), 4);
    for (point, (side, load)) in points.iter().zip([(2, 2), (2, 5), (4, 2), (4, 5)]) {
        let alone = scratch
            .succeeds(&format!("add.m -i corner.png --target mesh{side} --set latency.load={load} --json"));
        assert_eq!(point["point"], serde_json::json!({"rows,columns": side, "latency.load": load}));
        assert_eq!((&point["cycles"], &point["validated"]), (&alone.json()["cycles"], &true.into()));
    }
}

#[test]
fn a_varied_size_cuts_or_repeats_the_input() {
    let scratch = Scratch::new();
    scratch.copy_sample("total.m");
    let report = scratch
        .succeeds("sweep total.m -i in.png --vary size=2x1,6x4 --vary target=mesh2,ddmp --json")
        .json();
    let totals = report["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point["outputs"].as_object().unwrap().values().next());
    assert_eq!(
        totals.map(|total| total.unwrap().as_i64().unwrap()).collect::<Vec<_>>(),
        [10, 10, 2480, 2480]
    );
}

#[test]
fn a_point_that_does_not_fit_is_a_row_that_says_why() {
    let scratch = Scratch::new();
    let line = "sweep add.m -i in.png --target mesh1 --vary memory=2,64";
    let table = scratch.succeeds(line).stdout;
    let rows: Vec<_> = table.lines().collect();
    assert!(rows.len() == 3 && rows[1].contains("--set memory") && rows[2].contains("true"), "{table}");
    let text = scratch.succeeds(&format!("{line} --csv")).stdout;
    let records: Vec<_> =
        csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((&records[0][0], &records[0][1]), ("2", ""));
    assert!(records[0].iter().next_back().unwrap().contains("--set memory"));
}

#[test]
fn a_value_stays_text_in_a_spreadsheet() {
    let scratch = Scratch::new();
    scratch.write("=SUM(A1).toml", scratch.succeeds("targets mesh2").stdout);
    let text = scratch.succeeds("sweep add.m -i in.png --vary target==SUM(A1).toml --csv").stdout;
    assert!(text.lines().nth(1).unwrap().starts_with("'=SUM"), "{text}");
}

#[test]
fn a_mistaken_sweep_is_refused_whole() {
    let scratch = Scratch::new();
    scratch.refuses("sweep add.m --vary rowz=2,4", "rowz");
    scratch.refuses("sweep add.m --vary rows", "KEY=VALUE");
    scratch.refuses("sweep add.m --vary rows=2 --vary rows,columns=4", "varied twice");
    scratch.refuses("sweep add.s --vary registers=8", "needs an M program");
}

#[test]
fn completions_know_the_flags() {
    let script = Scratch::new().succeeds("completions bash").stdout;
    assert!(script.contains("--vary") && script.contains("time-tile"));
}
