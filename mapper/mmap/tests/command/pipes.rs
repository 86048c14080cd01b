//! `-`, for standard input and output.

use std::io::Write;
use std::process::{Output, Stdio};

use crate::scratch::{ADD_PROGRAM, PIXELS, Scratch};

pub fn piped(scratch: &Scratch, line: &str, input: &[u8]) -> Output {
    let mut command = scratch.command(line);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).ok();
    child.wait_with_output().unwrap()
}

#[test]
fn a_picture_passes_through_and_the_report_goes_to_stderr() {
    let scratch = Scratch::new();
    let output = piped(&scratch, "add.m --target mesh2 -i - -o - --json", &scratch.read("in.png"));
    assert_eq!(
        image::load_from_memory(&output.stdout).unwrap().as_bytes(),
        PIXELS.map(|pixel| pixel.wrapping_add(1))
    );
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&output.stderr).unwrap()["validated"], true);
}

#[test]
fn tables_frames_and_programs_pass_too() {
    let scratch = Scratch::new();
    let stdout = |line: &str, input: &[u8]| piped(&scratch, &format!("{line} --target ref"), input).stdout;
    assert_eq!(stdout("add.m -i - -o - --format csv", b"1;2\n3;4\n"), b"2,3\n4,5\n");
    assert_eq!(stdout("add.m -i - --raw 2x1 -o - --format raw", &[1, 2, 3, 4]), [2, 3, 4, 5]);
    assert_eq!(stdout("- -o -", b"output t: [u8; 2]; t = [7, 8];"), b"7\n8\n");
    scratch.write("pages.tif", stdout("add.m -i img=- --raw 2x1 -o out=-", &[1, 2, 3, 4]));
    assert_eq!(scratch.open_tiff::<u8>("pages.tif"), [2, 3, 4, 5]);
}

#[test]
fn nothing_is_sent_unless_the_run_succeeds() {
    let scratch = Scratch::new();
    for (line, input, cause) in [
        ("add.m -i - --raw 1x1:i8 -o - --format raw --json", &[1, 2, 255][..], "frame 2 of standard input"),
        ("add.m -i - -o -", &[], "standard input: the file is empty"),
        ("- -i - -o -", ADD_PROGRAM.as_bytes(), "named twice"),
        ("add.m -i in.png -o - --asm -", &[], "named for two results"),
    ] {
        let output = piped(&scratch, line, input);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && output.stdout.is_empty() && stderr.contains(cause),
            "{line}: {stderr}"
        );
    }
}
