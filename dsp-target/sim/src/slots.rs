//! Which slots operations can take, and whether a number of them fit.

use machine::dsp::Slots;

/// The kinds of slot that a word has.
const KINDS: [(&str, Slot); 7] = [
    ("branch", Slot::Branch),
    ("scalar_alu", Slot::ScalarAlu),
    ("scalar_mac", Slot::ScalarMac),
    ("scalar_mem", Slot::ScalarMem),
    ("vector_alu", Slot::VectorAlu),
    ("vector_mac", Slot::VectorMac),
    ("vector_mem", Slot::VectorMem),
];

/// Where an operation can go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Branch,
    ScalarAlu,
    ScalarMac,
    /// The ALU or a multiply-add slot.
    ScalarEither,
    ScalarMem,
    VectorAlu,
    VectorMac,
    VectorEither,
    VectorMem,
}

impl Slot {
    pub fn is_vector(self) -> bool {
        matches!(self, Slot::VectorAlu | Slot::VectorMac | Slot::VectorEither | Slot::VectorMem)
    }
}

/// A number of operations for each [`Slot`].
#[derive(Clone, Copy, Default)]
pub struct Demand([u64; 9]);

/// Slots, and the operations that they must take.
pub struct Load {
    pub name: &'static str,
    pub operations: u64,
    pub slots: u64,
}

impl Demand {
    pub fn add(&mut self, slot: Slot) {
        self.0[slot as usize] += 1;
    }

    pub fn add_times(&mut self, other: &Demand, times: u64) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count * times);
    }

    pub fn without(mut self, other: &Demand) -> Demand {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum -= count);
        self
    }

    /// Operations fit in n words exactly if each of these loads does.
    pub fn loads(&self, slots: &Slots) -> impl Iterator<Item = Load> {
        let [_, scalar_alu, scalar_mac, scalar, _, vector_alu, vector_mac, vector, _] = self.0;
        let shared = [
            load(
                "scalar_alu` and `scalar_mac",
                scalar_alu + scalar_mac + scalar,
                slots.scalar_alu + slots.scalar_mac,
            ),
            load(
                "vector_alu` and `vector_mac",
                vector_alu + vector_mac + vector,
                slots.vector_alu + slots.vector_mac,
            ),
        ];
        self.without_choice(slots).into_iter().chain(shared)
    }

    /// The slots that one word's operations take. Those with a choice prefer a multiply-add slot.
    pub fn placed(mut self, slots: &Slots) -> Demand {
        for (either, mac, alu, mac_slots) in [
            (Slot::ScalarEither, Slot::ScalarMac, Slot::ScalarAlu, slots.scalar_mac),
            (Slot::VectorEither, Slot::VectorMac, Slot::VectorAlu, slots.vector_mac),
        ] {
            let wanted = self.0[mac as usize] + std::mem::take(&mut self.0[either as usize]);
            self.0[mac as usize] = wanted.min(mac_slots.into());
            self.0[alu as usize] += wanted.saturating_sub(mac_slots.into());
        }
        self
    }

    /// The name of the slot that each of one word's `operations`, which make this demand, is [placed](Self::placed) in.
    pub fn seats(mut self, operations: &[Slot], slots: &Slots) -> Vec<&'static str> {
        let placed = self.placed(slots);
        let mut either = |mac: Slot, alu: Slot| {
            let slot = if self.0[mac as usize] < placed.0[mac as usize] { mac } else { alu };
            self.add(slot);
            slot
        };
        let seats = operations.iter().map(|&slot| match slot {
            Slot::ScalarEither => either(Slot::ScalarMac, Slot::ScalarAlu),
            Slot::VectorEither => either(Slot::VectorMac, Slot::VectorAlu),
            _ => slot,
        });
        seats.filter_map(|seat| Some(KINDS.iter().find(|(_, slot)| *slot == seat)?.0)).collect()
    }

    /// Each kind of slot, with the operations that can go nowhere else.
    pub fn without_choice(&self, slots: &Slots) -> [Load; 7] {
        let &Slots { branch, scalar_alu, scalar_mac, scalar_mem, vector_alu, vector_mac, vector_mem } = slots;
        let counts = [branch, scalar_alu, scalar_mac, scalar_mem, vector_alu, vector_mac, vector_mem];
        std::array::from_fn(|kind| load(KINDS[kind].0, self.0[KINDS[kind].1 as usize], counts[kind]))
    }
}

fn load(name: &'static str, operations: u64, slots: u32) -> Load {
    Load { name, operations, slots: slots.into() }
}
