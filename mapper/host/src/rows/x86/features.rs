//! Which x86-64 extensions generated code may use.

use iced_x86::CpuidFeature::{self, *};
use iced_x86::Instruction;
use machine::host::Isa;

/// What every x86-64 processor has.
const BASELINE: [CpuidFeature; 8] = [INTEL8086, INTEL186, INTEL286, INTEL386, X64, CMOV, SSE, SSE2];

/// The extensions that a path needs, by name, and whether this processor has each.
fn needed(isa: Isa) -> impl Iterator<Item = (CpuidFeature, &'static str, bool)> {
    macro_rules! detect {
        ($($feature:ident $name:tt),*) => { [$(($feature, $name, is_x86_feature_detected!($name))),*] };
    }
    let avx512 = detect!(AVX512F "avx512f", AVX512BW "avx512bw", AVX512DQ "avx512dq", AVX512VL "avx512vl");
    detect!(AVX2 "avx2", AVX "avx").into_iter().chain(avx512.into_iter().filter(move |_| isa == Isa::Avx512))
}

pub fn missing_feature(isa: Isa) -> Option<&'static str> {
    needed(isa).find(|&(.., is_present)| !is_present).map(|(_, name, _)| name)
}

/// The extensions that belong to a path and were detected.
pub struct Features(Vec<CpuidFeature>);

impl Features {
    pub fn detect(isa: Isa) -> Self {
        let optional =
            (AVX512_VBMI, "avx512vbmi", isa == Isa::Avx512 && routines::processor::permutes_bytes());
        let present = needed(isa).chain([optional]).filter(|&(.., is_present)| is_present);
        Self(present.map(|(feature, ..)| feature).chain(BASELINE).collect())
    }

    /// Panics at an instruction that would end the process on some processor, even if this one could run it.
    pub fn assert_has(&self, instruction: &Instruction) {
        for feature in instruction.cpuid_features() {
            assert!(
                self.0.contains(feature),
                "{:?} needs {feature:?}, which was not detected",
                instruction.code()
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::Mnemonic;

    use super::super::assembler::{Assembler, vector};
    use super::*;

    fn encode(mnemonic: Mnemonic, last_register: u32) -> Vec<u8> {
        let mut assembler = Assembler::new(32, Features(vec![AVX, AVX2]));
        assembler.op(mnemonic, &[0, 1, last_register].map(|number| vector(number, 32)));
        assembler.encode()
    }

    #[test]
    fn an_instruction_of_the_set_is_encoded() {
        assert_eq!(encode(Mnemonic::Vpaddd, 2), [0xC5, 0xF5, 0xFE, 0xC2]);
    }

    #[test]
    #[should_panic(expected = "needs AVX512")]
    fn an_instruction_of_another_set_is_refused() {
        encode(Mnemonic::Vpermb, 2);
    }

    #[test]
    #[should_panic(expected = "needs AVX512")]
    fn a_register_of_another_set_is_refused() {
        encode(Mnemonic::Vpaddd, 16);
    }

    #[test]
    fn the_avx2_path_gets_nothing_of_avx512() {
        let Features(features) = Features::detect(Isa::Avx2);
        assert!(![AVX512F, AVX512VL, AVX512_VBMI].iter().any(|feature| features.contains(feature)));
    }
}
