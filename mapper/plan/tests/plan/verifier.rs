//! The verifier on programs that have been corrupted by hand.

use mmap_plan::{Program, verify};

const SOUND: &str = "size 8x8 split
input 0 img: image<int> as u8
output 0 out: image<int> as u8
b0: WIDTH x HEIGHT of u8 in 0..=255, output 0
b1: WIDTH x HEIGHT of u8 in 0..=255, input 0
b2: WIDTH x HEIGHT of u8 in 0..=255
nest over WIDTH x HEIGHT {
    v0: image<int> in 0..=255 = load b1
    v1: image<int> in 0..=255 = read v0[x + 1, y] border nearest halo [0..=1, 0..=0]
    store b2, v1
    v2: int in 0..=255 = reduce.max v1
}
v3: bool = lt v2, 9
nest over WIDTH x HEIGHT {
    v4: image<int> in 0..=255 = load b2
    v5: image<int> in 0..=255 = min v4, v2
    store b0, v5
}
release b2
";

fn fault(text: &str) -> Option<String> {
    let program: Program = text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"));
    verify(&program).err().map(|fault| fault.to_string())
}

#[test]
fn each_corruption_is_named() {
    assert_eq!(fault(SOUND), None);
    for (sound, corrupt, expected) in [
        ("    store b2, v1\n", "", "b2 is read before it is written"),
        ("v3: bool", "release b2\nv3: bool", "b2 is read before it is written"),
        ("store b0, v5", "store b1, v5", "b1 is only for reading"),
        ("store b0, v5", "store b2, v5", "b2 is written twice"),
        ("store b2, v1", "store b2, v1\n    store b0, v1", "b0 is written twice"),
        ("store b0, v5", "store b0, v1", "is no stage of the nest"),
        ("store b0, v5", "v6: int in 0..=255 = reduce.max v5", "the output b0 is not written"),
        ("    store b0, v5\n", "", "a nest has no sink"),
        ("min v4, v2", "min v4, v1", "is no scalar that is defined here"),
        ("min v4, v2", "min v4, v3", "disagree"),
        ("x + 1", "x + 2", "reads beyond its halo"),
        ("b2: WIDTH x HEIGHT", "b2: 8 x 4", "b2 has the wrong domain"),
        ("release b2", "break if v3", "a break is in no loop"),
    ] {
        let found = fault(&SOUND.replace(sound, corrupt)).unwrap_or_default();
        assert!(found.contains(expected), "`{corrupt}` gives `{found}`");
    }
}
