//! Takes bytes and halves out of a word by a store and a load, where the memory slot has room.
//!
//! ```text
//! x = (w >> 8) & 255    =>    store.32 t, w; x = load.u8 t + 1
//! ```

use codegen::mir::{ObjectInfo, Role, Unit};
use cranelift_entity::SecondaryMap;
use ir::{Kind, Storage};
use lir::{Access, Op, Sign, Val, Word};
use rustc_hash::FxHashMap;

use super::survey::{BlockSurvey, Legalised, RawBuilder};

/// A part of a word that a load can read.
#[derive(Clone, Copy)]
struct Field {
    word: Val,
    offset: i32,
    storage: Storage,
    /// The operations that take it out.
    operations: i32,
}

/// The function with as many fields loaded as leave the arithmetic the busier slot of each block, if there are any.
pub(super) fn rewrite(survey: &BlockSurvey) -> Option<Legalised> {
    let mut excess = FxHashMap::<u32, i32>::default();
    for &value in &survey.live {
        *excess.entry(survey.block[value]).or_default() += match survey.inst(value).op {
            Op::Load(access) | Op::Store(access) => {
                -i32::from(survey.function.objects[access.object].unit == Unit::Vector)
            }
            // An addition often comes free with a product.
            _ => i32::from(survey.word(value).is_some_and(|word| word != Word::Add)),
        };
    }
    let (mut writer, mut values) = (RawBuilder::like(survey), SecondaryMap::<Val, Option<Val>>::new());
    let (mut saved, mut constructs) = (FxHashMap::default(), Vec::<Val>::new());
    for &value in &survey.live {
        let (inst, block) = (survey.inst(value), survey.block[value]);
        let (new, room) = (
            |old: Val| values[old].expect("a value is made before it is used"),
            excess.entry(block).or_default(),
        );
        writer.origin = inst.origin;
        let cost =
            |field: &Field| field.operations + 1 + i32::from(!saved.contains_key(&(block, field.word)));
        let made = match field(survey, value).filter(|field| cost(field) <= *room) {
            None => writer.copy(inst, inst.args.map(|arg| arg.map(new))),
            Some(field) => {
                *room -= cost(&field);
                writer.note("a store and a load take a word apart, to spare the arithmetic");
                let whole = *saved.entry((block, field.word)).or_insert_with(|| {
                    let object =
                        writer.function.objects.push(ObjectInfo::new(Unit::Vector, 4, Role::Scratch));
                    let whole = Access { object, offset: 0, storage: Storage::I32, stride: 1 };
                    writer.vector(Op::Store(whole), [None, Some(new(field.word)), None], Kind::Int);
                    whole
                });
                writer.share_memory_in(&constructs);
                let load = Op::Load(Access { offset: field.offset, storage: field.storage, ..whole });
                writer.copy(&lir::Inst { op: load, ..*inst }, [None; 3])
            }
        };
        match inst.op {
            Op::Repeat { .. } | Op::Loop | Op::If => constructs.push(made),
            Op::End => _ = constructs.pop(),
            _ => {}
        }
        values[value] = Some(made);
    }
    writer.finish()
}

fn field(survey: &BlockSurvey, value: Val) -> Option<Field> {
    let with_constant = |word: Word, value: Val| {
        let inst = survey.word(value).filter(|&own| own == word).map(|_| survey.inst(value))?;
        Some((inst.arg(0), survey.function.integer(inst.arg(1))?))
    };
    let shifted = |value: Val| with_constant(Word::Shr(Sign::Unsigned), value);
    let (word, shift, bits, operations) = match with_constant(Word::And, value) {
        Some((inner, mask @ (0xFF | 0xFFFF))) => {
            match shifted(inner).filter(|_| survey.is_private(inner, value)) {
                Some((word, shift)) => (word, shift, mask.count_ones().into(), 2),
                None => (inner, 0, mask.count_ones().into(), 1),
            }
        }
        _ => shifted(value).map(|(word, shift)| (word, shift, 32 - shift, 1))?,
    };
    let storage = [(8, Storage::U8), (16, Storage::U16)].into_iter().find(|&(own, _)| own == bits)?.1;
    let is_aligned = shift % bits == 0 && (0..32).contains(&shift);
    (is_aligned && !matches!(survey.inst(word).op, Op::LaneIndex(_))).then_some(Field {
        word,
        offset: shift as i32 / 8,
        storage,
        operations,
    })
}
