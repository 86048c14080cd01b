//! With `--json`, an error is JSON too.

use serde_json::json;

use crate::scratch::{ADD_LISTING, Scratch};

#[test]
fn each_kind_has_its_place_and_its_remedy() {
    let scratch = Scratch::new();
    scratch.write("typo.m", "input img: image<u8>;\noutput n: i64;\nn = sum(imh);");
    scratch.write("bad.s", ADD_LISTING.replace("add r0", "ad r0"));
    scratch.write("bad.csv", "1,2\n3,x\n");
    let at = |file, line, column| json!({"file": file, "line": line, "column": column});
    for (line, kind, place, remedy) in [
        ("typo.m", "program", at("typo.m", json!(3), json!(9)), "did you mean `img`?"),
        ("check add.m typo.m", "program", at("typo.m", json!(3), json!(9)), "did you mean `img`?"),
        ("bad.s", "listing", at("bad.s", json!(10), json!(null)), "did you mean `add`?"),
        ("add.m -i bad.csv", "file", at("bad.csv", json!(2), json!(2)), "correct the cell"),
        ("add.m --run", "usage", json!(null), "add -i img=FILE"),
        ("add.m --targte host", "usage", json!({"flag": "--targte"}), "--target"),
        ("add.m --size 3", "usage", json!({"flag": "--size"}), "--help"),
    ] {
        let finished = scratch.exits(2, &format!("{line} --json"));
        let error = finished.json();
        assert_eq!((&error["kind"], &error["place"]), (&json!(kind), &place), "{line}");
        assert!(error["error"].is_string() && error["remedy"].as_str().unwrap().contains(remedy), "{error}");
        assert_eq!(scratch.exits(2, line).stdout, "");
        assert!(finished.stderr.contains("error: "));
    }
}

#[test]
fn a_timeout_a_mismatch_and_a_failed_batch_are_one_object_each() {
    let scratch = Scratch::new();
    scratch.write("endless.m", "output n: i64; while true { n = 1 - n; }");
    assert_eq!(
        scratch.exits(2, "endless.m --target ref --run --timeout 0.1 --json").json()["kind"],
        "timeout"
    );
    assert!(scratch.exits(1, "add.m -i in.png --expect in.png --json").json()["mismatches"][0].is_string());
    let batch = scratch.exits(2, "add.m --target ref -i in.png absent.png -o out/ --json").json();
    assert_eq!((&batch["failed"], &batch["files"][1]["place"]["file"]), (&json!(1), &json!("absent.png")));
}
