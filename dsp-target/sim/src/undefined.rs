//! What registers and memory hold before a program writes them.

/// Words that are fixed, so that runs repeat, but differ from each other and from those of any other `seed`.
pub fn undefined_words(seed: u8) -> impl Iterator<Item = u64> {
    ((u64::from(seed) << 56) + 1..).map(|index| {
        let mixed = index.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9).swap_bytes()
    })
}

pub fn fill_undefined(bytes: &mut [u8], seed: u8) {
    let (words, rest) = bytes.as_chunks_mut();
    words.iter_mut().zip(undefined_words(seed)).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
    rest.fill(0xA5);
}
