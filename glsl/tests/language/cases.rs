//! Runs the cases in `results.txt` and `mistakes.txt`.

use ir::{Costs, Elem, Op, Passes};
use mlang::SourceFile;
use mmap_glsl::validate;

use crate::corpus::{cases, whole};
use crate::{link, reds};

fn valid() -> impl Iterator<Item = (&'static str, mlang::Program, &'static str)> {
    cases(include_str!("results.txt")).map(|(title, source, expected)| {
        (
            title,
            link(&whole(title, source), None).unwrap_or_else(|mistake| panic!("{title}: {mistake}")),
            expected,
        )
    })
}

#[test]
fn shaders_give_the_results_worked_out_by_hand() {
    let faults = Vec::from_iter(valid().filter_map(|(title, program, expected)| {
        let found = reds(&program, &[("f", "2.5"), ("i", "3"), ("b", "true")]);
        let found = Vec::from_iter(found.iter().map(i64::to_string)).join(" ");
        (found != expected).then(|| format!("{title}: {found}, expected {expected}"))
    }));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn mistakes_are_reported_at_their_place() {
    let mut faults = Vec::new();
    for (title, source, expected) in cases(include_str!("mistakes.txt")) {
        let verdict = validate(SourceFile::new("p.frag", whole(title, source)), title.starts_with("vertex"));
        let report = verdict.map_or_else(|mistake| mistake.to_string(), |()| "accepted".into());
        let missing = expected.lines().filter(|fragment| !report.contains(fragment));
        faults.extend(missing.map(|fragment| format!("{title}: no `{fragment}` in\n{report}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

/// In these builds the IR is verified after each pass.
#[test]
fn approximations_stay_whole_only_for_a_machine_that_has_them() {
    for approximates in [false, true] {
        let (mut samples, mut sines) = (0, 0);
        for (title, program, _) in valid() {
            let sizes = program.resolve_sizes([4, 1], &[[4, 1]]).unwrap();
            let mut module = ir::lower_for(&program, &sizes, Costs { approximates, ..Costs::default() });
            ir::optimise(&mut module, &Passes::all());
            ir::legalise(&mut module, &Passes::all());
            let text = module.to_string();
            assert_eq!(text.parse::<ir::Module>().unwrap().to_string(), text, "{title}");
            module.body.walk_ops(|_, op| {
                samples += usize::from(matches!(op, Op::Sample { .. }));
                sines += usize::from(matches!(op, Op::Elem(Elem::Sin, _)));
            });
        }
        assert_eq!((samples, sines), if approximates { (5, 1) } else { (0, 0) });
    }
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let clean =
        "#version 100\n// größe\n#define LEVEL 0.2\nvoid main() {\n gl_FragColor = vec4(LEVEL); /* 图 */ }";
    let saved = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(' ', "\t"),
        format!("\u{feff}{clean}"),
    ];
    for source in saved {
        assert_eq!(reds(&link(&source, None).unwrap(), &[]), [51; 4]);
    }
}
