//! What registers and memory hold before a program writes them.

/// The undefined value of word `word` of PE `element`: fixed, so that runs repeat, but different everywhere.
#[inline(always)]
pub fn undefined_word(element: u32, word: u32) -> u32 {
    let mixed = element.wrapping_mul(0x9E37_79B1) ^ word.wrapping_add(1).wrapping_mul(0x85EB_CA6B);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0xC2B2_AE35);
    mixed ^ mixed >> 16
}

/// The controller's undefined values.
pub fn undefined_controller_words() -> impl Iterator<Item = u32> {
    (0..).map(|word| undefined_word(u32::MAX, word))
}
