//! The checker passes right results, and refuses each kind of corruption.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::check;
use crate::cfg::Cfg;
use crate::cfg::testing::{opcode, parse};
use crate::mir::{Object, Op, Reg};
use crate::{layout, regalloc, schedule};

const SUM: &str = "ld v1 m0+0; ld v2 m0+4; xor v3 v1 v2; add v4 v3 v1; st m1+0 v4";
const LOOP: &str = "ld v1 m0+0; ld v2 m0+4; repeat 4; xor v2 v2 v1; add v3 v2 1; st m1+4 v3; end; st m1+0 v2";
const BRANCH: &str = "ld v1 m0+0; any s9 v1; ld v2 m0+4; if s9; xor v2 v2 v1; st m1+4 v2; end; st m1+0 v2";
const CROWDED: &str = "ld v1 m0+0; add v2 v1 1; add v3 v1 2; add v4 v1 3; add v5 v1 4; add v6 v1 5; \
                       st m1+0 v6; st m1+4 v5; st m1+8 v4; st m1+12 v3; st m1+16 v2";
const SCRATCH: &str = "ld v1 m0+0; add v2 v1 1; st m2+0 v1; st m3+0 v2; ld v3 m2+0; ld v4 m3+0; \
                       xor v5 v3 v4; st m1+0 v5";

#[derive(Clone)]
struct CheckedPair {
    before: Cfg<'static>,
    after: Cfg<'static>,
    numbers: SecondaryMap<Reg, u32>,
    addresses: SecondaryMap<Object, u64>,
}

impl CheckedPair {
    fn new(text: &str) -> Self {
        let (before, mut after) = (parse(text), parse(text));
        let (_, ranges) = regalloc::spill(&mut after, 0).unwrap();
        schedule::schedule(&mut after, &ranges, true);
        let numbers = regalloc::assign(&after, &ranges).unwrap();
        let addresses = layout::lay_out(&after, true).unwrap().addresses;
        let finished = Self { before, after, numbers, addresses };
        assert_eq!(finished.check(), Ok(()));
        finished
    }

    fn check(&self) -> Result<(), String> {
        check(&self.before, &self.after, &self.numbers, &self.addresses)
    }

    fn ops(&mut self, mnemonic: &str) -> impl Iterator<Item = &mut Op> {
        let wanted = opcode(mnemonic);
        self.after.blocks.iter_mut().flat_map(|block| &mut block.ops).filter(move |op| op.opcode == wanted)
    }

    fn share(&mut self, reg: usize, with: usize) {
        self.numbers[Reg::new(reg)] = self.numbers[Reg::new(with)];
    }
}

#[track_caller]
fn assert_refused(text: &str, complaint: &str, corrupt: impl FnOnce(&mut CheckedPair)) {
    let mut finished = CheckedPair::new(text);
    corrupt(&mut finished);
    let message = finished.check().unwrap_err();
    assert!(message.contains(complaint), "{message}");
}

#[test]
fn two_live_values_in_one_register() {
    assert_refused(SUM, "wrong value", |finished| finished.share(3, 1));
}

#[test]
fn a_register_lost_only_to_the_next_iteration() {
    assert_refused(LOOP, "wrong value", |finished| finished.share(3, 1));
}

#[test]
fn a_register_lost_only_if_a_branch_is_taken() {
    assert_refused(BRANCH, "wrong value", |finished| {
        // The arm's result goes to a register of its own, which the code after the arm then reads.
        let (old, new) = (Reg::new(2), finished.after.new_like(Reg::new(2)));
        finished.numbers[new] = 2;
        finished.ops("xor").for_each(|op| op.dests[0] = new);
        finished.ops("st").for_each(|op| op.rename(|reg| if reg == old { new } else { reg }));
    });
}

#[test]
fn a_use_in_the_word_of_its_definition() {
    assert_refused(SUM, "wrong value", |finished| {
        let issues = &mut finished.after.blocks[0].issues;
        issues[4].cycle = issues[3].cycle;
    });
}

#[test]
fn a_word_with_too_many_operations_for_a_slot() {
    assert_refused(SUM, "illegal word", |finished| finished.after.blocks[0].issues[1].cycle = 0);
}

#[test]
fn a_register_beyond_the_file() {
    assert_refused(SUM, "illegal word", |finished| finished.numbers[Reg::new(4)] = 3);
}

#[test]
fn a_restore_from_the_wrong_slot() {
    assert_refused(CROWDED, "wrong value", |finished| {
        let first_slot = finished.after.first_spill_slot;
        let addresses = finished.ops("ld").filter_map(|op| op.address.as_mut());
        let mut slots: Vec<_> = addresses.filter(|address| address.object.index() >= first_slot).collect();
        *slots[0] = *slots[1];
    });
}

#[test]
fn two_live_spill_slots_at_one_address() {
    assert_refused(CROWDED, "took its place", |finished| {
        let [first, second] = [0, 1].map(|slot| Object::new(finished.after.first_spill_slot + slot));
        finished.addresses[second] = finished.addresses[first];
    });
}

#[test]
fn two_live_objects_that_overlap() {
    assert_refused(SCRATCH, "took its place", |finished| {
        finished.addresses[Object::new(3)] = finished.addresses[Object::new(2)] + 8;
    });
}

#[test]
fn stores_to_one_place_in_the_wrong_order() {
    assert_refused("ld v1 m0+0; ld v2 m0+4; st m1+0 v1; st m1+0 v2", "wrong order", |finished| {
        finished.after.blocks[0].ops.swap(2, 3);
    });
}

#[test]
fn a_lost_guard() {
    assert_refused("ld v1 m0+0; lt p8 v1 9; (p8) add v1 v1 1; st m1+0 v1", "wrong value", |finished| {
        finished.ops("add").for_each(|op| op.guard = None);
    });
}

#[test]
fn any_operation_left_out() {
    for text in [SUM, LOOP, BRANCH, CROWDED, SCRATCH] {
        let whole = CheckedPair::new(text);
        for (index, block) in whole.after.blocks.iter().enumerate() {
            for position in 0..block.ops.len() {
                let mut finished = whole.clone();
                finished.after.blocks[index].issues.remove(position);
                let op = finished.after.blocks[index].ops.remove(position);
                assert!(finished.check().is_err(), "{text} without {op:?}");
            }
        }
    }
}
