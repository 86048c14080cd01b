//! Whatever stops a run, old files stay whole and nothing else is left.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::scratch::{PIXELS, Scratch};

const TWO_OUTPUTS: &str = "output small: i32; output large: image<i32>; small = 1; large = X;";

#[test]
fn a_full_disk_on_the_second_output() {
    let mut scratch = Scratch::new();
    scratch.write("two.m", TWO_OUTPUTS);
    for name in ["small.npy", "large.npy"] {
        scratch.write(name, "old");
    }
    scratch.limit = Some("-f 4");
    scratch.refuses("two.m --target ref -o small=small.npy -o large=large.npy", "cannot write large.npy");
    assert_eq!([scratch.read("small.npy"), scratch.read("large.npy")], [b"old"; 2]);
}

#[test]
fn a_full_standard_output() {
    let scratch = Scratch::new();
    scratch.write("out.png", "old");
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = scratch.command("add.s -i in.png -o out.png").stdout(full).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write to standard output"));
    assert_eq!((output.status.code(), scratch.read("out.png")), (Some(2), b"old".into()));
}

#[test]
fn a_signal_while_the_files_are_written() {
    let scratch = Scratch::new();
    scratch.write("two.m", TWO_OUTPUTS);
    scratch.write("large.npy", "old");
    // Nobody reads the pipe, so the command waits there with the new `large.npy` ready beside the old.
    assert!(Command::new("mkfifo").arg(scratch.path("pipe.npy")).status().unwrap().success());
    let before = scratch.names();
    for signal in [2, 15] {
        let mut command = scratch.command("two.m --target ref -o large=large.npy -o small=pipe.npy");
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        while scratch.names() == before {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(5));
        }
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!((scratch.names(), scratch.read("large.npy")), (before.clone(), b"old".into()));
    }
}

#[test]
fn an_output_may_replace_its_input() {
    let scratch = Scratch::new();
    scratch.save_npy("in.npy", &[2, 3], &PIXELS);
    scratch.succeeds("add.m --target host -i in.npy -o in.npy");
    scratch.succeeds("add.s -i in.png -o in.png");
    let expected = PIXELS.map(|pixel| pixel.wrapping_add(1));
    assert_eq!(
        (&scratch.open_npy::<u8>("in.npy").1[..], scratch.open("in.png").as_bytes()),
        (&expected[..], &expected[..])
    );
}
