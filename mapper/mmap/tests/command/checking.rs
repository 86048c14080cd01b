//! `mmap check --json`, as an editor uses it.

use serde_json::{Value, json};

use crate::pipes::piped;
use crate::scratch::{ADD_LISTING, Scratch};

fn range(start: [usize; 2], end: [usize; 2]) -> Value {
    json!({"start": {"line": start[0], "column": start[1]}, "end": {"line": end[0], "column": end[1]}})
}

#[test]
fn a_mistake_has_a_start_and_an_end() {
    let scratch = Scratch::new();
    // Columns count characters, and a byte-order mark is none.
    scratch.write("name.m", "\u{feff}output größe: i64; größe = weiß + 1;");
    scratch.write("lines.m", "output n: i64;\r\nif [1,\r\n  2] { n = 1; }");
    scratch.write("end.m", "output n: i64;\nn = (");
    scratch.write("bad.s", ADD_LISTING.replace("add r0", "ad r0"));
    let finished = scratch.exits(2, "check --json name.m add.m lines.m end.m bad.s absent.m").json();
    let ranges: Vec<_> =
        finished["errors"].as_array().unwrap().iter().map(|it| it["range"].clone()).collect();
    let expected =
        [range([1, 28], [1, 32]), range([2, 4], [3, 5]), range([2, 6], [2, 6]), range([10, 1], [11, 1])];
    assert_eq!(ranges, [&expected[..], &[Value::Null]].concat());
    assert_eq!(scratch.exits(0, "check --json add.m add.s").json(), json!({"errors": []}));
}

#[test]
fn unsaved_text_has_the_language_of_its_name() {
    let scratch = Scratch::new();
    let check = |name: &str, text: &str| {
        let finished = piped(&scratch, &format!("check - --json --stdin-name {name}"), text.as_bytes());
        serde_json::from_slice::<Value>(&finished.stdout).unwrap()["errors"].take()
    };
    assert_eq!(check("a.s", ADD_LISTING), json!([]));
    assert_eq!(check("a.vert", "void main() { gl_Position = vec4(0); }"), json!([]));
    assert_eq!(check("a.frag", "void main() { gl_FragColor = tint; }")[0]["range"], range([1, 30], [1, 34]));
}

#[test]
fn unsaved_text_finds_its_imports_and_a_mistake_there_names_the_call() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("src")).unwrap();
    scratch.write("src/lib.m", "fn twice(a) { return 2 * b; }");
    let text = "import \"lib.m\";\noutput n: i64;\nn = twice(3);";
    let finished = piped(&scratch, "check - --stdin-name src/new.m --json", text.as_bytes());
    let error = &serde_json::from_slice::<Value>(&finished.stdout).unwrap()["errors"][0];
    assert_eq!((&error["checked"], &error["place"]["file"]), (&json!("src/new.m"), &json!("src/lib.m")));
    assert_eq!(error["range"], range([1, 26], [1, 27]));
    assert_eq!(
        error["calls"],
        json!([{"function": "twice", "file": "src/new.m", "range": range([3, 5], [3, 13])}])
    );
}
