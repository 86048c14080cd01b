//! Builds a function together with the values that it must compute.

use codegen::mir::{Object, Role, Unit};
use codegen::{Code, Compiler};
use cranelift_entity::PrimaryMap;
use dsp_sim::{Program, RunOptions};
use ir::{Elem, Kind, Literal, Passes, Range, Storage};
use lir::{Builder, Place, TransferInfo, TransferRows, Val};
use machine::Machine;
use mmap_dsp_isa::Isa;

pub const LANES: [u32; 3] = [16, 32, 64];
pub const INTEGERS: [Storage; 7] =
    [Storage::U8, Storage::I8, Storage::U16, Storage::I16, Storage::U32, Storage::I32, Storage::I64];
const VECTOR_BYTES: usize = 1 << 17;
const SCALAR_BYTES: usize = 1 << 12;
/// What a load may read past its last lane.
const SLACK: usize = 512;

/// A value, and what each of its lanes must hold.
#[derive(Clone)]
pub struct Known {
    pub val: Val,
    pub lanes: Vec<Literal>,
}

/// An object on the chip, which is filled before the function and read back after it.
pub struct Memory {
    pub object: Object,
    before: Vec<u8>,
    pub after: Vec<u8>,
    /// Where each part starts, and what it is.
    parts: Vec<(usize, String)>,
    used: usize,
}

impl Memory {
    pub fn reserve(&mut self, bytes: usize, what: &str) -> usize {
        let start = self.used;
        self.parts.push((start, what.into()));
        self.used += bytes.next_multiple_of(8);
        assert!(self.used + SLACK <= self.before.len(), "the bench is full");
        start
    }

    pub fn preset(&mut self, at: usize, storage: Storage, value: Literal) {
        self.expect(at, storage, value);
        let bytes = at..at + storage.bytes() as usize;
        self.before[bytes.clone()].copy_from_slice(&self.after[bytes]);
    }

    pub fn expect(&mut self, at: usize, storage: Storage, value: Literal) {
        let bits = if let Literal::Float(bits) = value { bits.into() } else { value.integer().unwrap() };
        let bytes = storage.bytes() as usize;
        self.after[at..at + bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
    }

    pub fn place(&self, offset: usize, index: Option<Val>) -> Place {
        Place { object: self.object, index, offset: offset as i32 }
    }
}

pub struct Bench {
    pub builder: Builder,
    pub vectors: Memory,
    pub scalars: Memory,
    /// A scalar that is 0 unknown to the compiler, by which the inputs are indexed.
    pub index: Option<Val>,
    sources: [Object; 2],
    passes: Passes,
    seed: u64,
}

fn copy(builder: &mut Builder, from: Object, to: Object, bytes: usize) {
    let rows = |object| TransferRows { object, offset: 0, pitch: 0 };
    let (zero, one) = (builder.int(0), builder.int(1));
    builder.transfer(
        TransferInfo { from: rows(from), to: rows(to), row_bytes: bytes as i32 },
        zero,
        zero,
        one,
    );
}

impl Bench {
    pub fn new(lanes: u32, passes: Passes, seed: u64) -> Self {
        let mut builder = Builder::new(&passes);
        builder.set_lanes(lanes);
        let [(vectors, first), (scalars, second)] =
            [(Unit::Vector, VECTOR_BYTES), (Unit::Scalar, SCALAR_BYTES)].map(|(unit, bytes)| {
                let source = builder.object(Unit::External, bytes as u64, Role::Input);
                let object = builder.object(unit, bytes as u64, Role::Scratch);
                copy(&mut builder, source, object, bytes);
                let filler = vec![0xA5; bytes];
                (Memory { object, before: filler.clone(), after: filler, parts: Vec::new(), used: 0 }, source)
            });
        builder.await_transfers(0);
        Self { builder, vectors, scalars, index: None, sources: [first, second], passes, seed }
    }

    pub fn lanes(&self) -> usize {
        self.builder.lanes() as usize
    }

    pub fn random(&mut self) -> u64 {
        self.seed = self.seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.seed ^ self.seed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.random() % bound as u64) as usize
    }

    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// The ends of the range and small values come often.
    pub fn literal(&mut self, storage: Storage) -> Literal {
        let any = self.random() as i64 >> self.below(64);
        if storage == Storage::F32 {
            let special = self.one_of(&[0.0, -0.0, 0.5, 2.5, -1.5, 1e30, f32::INFINITY, f32::NAN]);
            let scaled = any as f32 / 8.0;
            return Literal::float(self.one_of(&[special, scaled, scaled]));
        }
        let Range { min, max } = Range::of(storage);
        let wrapped = (i128::from(any) - i128::from(min)).rem_euclid(i128::from(max) - i128::from(min) + 1);
        let (any, small) = ((wrapped + i128::from(min)) as i64, (self.below(41) as i64 - 4).clamp(min, max));
        Literal::of_kind(storage.kind(), self.one_of(&[min, max, small, small, any, any, any, any]))
    }

    pub fn vector(&mut self, storage: Storage) -> Known {
        self.strided(storage, 1)
    }

    pub fn strided(&mut self, storage: Storage, stride: u32) -> Known {
        let (count, pitch) = (self.lanes(), (stride * storage.bytes()) as usize);
        let mut lanes: Vec<Literal> = (0..count).map(|_| self.literal(storage)).collect();
        if stride == 0 {
            lanes = vec![lanes[0]; count];
        }
        let at = self.vectors.reserve(count * pitch + 8, "an input");
        lanes
            .iter()
            .enumerate()
            .for_each(|(lane, &value)| self.vectors.preset(at + lane * pitch, storage, value));
        Known { val: self.builder.load_strided(self.vectors.place(at, self.index), storage, stride), lanes }
    }

    pub fn scalar(&mut self, storage: Storage) -> Known {
        let (value, at) = (self.literal(storage), self.scalars.reserve(8, "an input"));
        self.scalars.preset(at, storage, value);
        Known {
            val: self.builder.load(self.scalars.place(at, None), storage),
            lanes: vec![value; self.lanes()],
        }
    }

    pub fn constant(&mut self, value: Literal) -> Known {
        Known { val: self.builder.constant(value), lanes: vec![value; self.lanes()] }
    }

    pub fn int(&mut self, value: i64) -> Known {
        self.constant(Literal::Int(value))
    }

    pub fn elem(&mut self, elem: Elem, operands: &[&Known]) -> Known {
        let vals: Vec<Val> = operands.iter().map(|known| known.val).collect();
        let fold =
            |lane: usize| elem.fold(&operands.iter().map(|known| known.lanes[lane]).collect::<Vec<_>>());
        Known { val: self.builder.elem(elem, &vals), lanes: (0..self.lanes()).map(fold).collect() }
    }

    /// A storage type that holds the whole value.
    pub fn storage(&self, known: &Known) -> Storage {
        match self.builder.kind(known.val) {
            Kind::Bool => Storage::Bool,
            Kind::Float => Storage::F32,
            Kind::Int => self.builder.range(known.val).storage(),
        }
    }

    /// All NaNs count as one value, which an addition of -0 gives while it keeps the others.
    pub fn check(&mut self, known: &Known, what: &str) {
        let zero = self.constant(Literal::float(-0.0));
        let is_float = self.builder.kind(known.val) == Kind::Float;
        let known = &if is_float { self.elem(Elem::Add, &[known, &zero]) } else { known.clone() };
        self.store(known, self.storage(known), 1, None, what);
    }

    pub fn store(&mut self, known: &Known, storage: Storage, stride: u32, guard: Option<&Known>, what: &str) {
        let pitch = (stride * storage.bytes()) as usize;
        let at = self.vectors.reserve(self.lanes() * pitch + 8, what);
        for (lane, &value) in known.lanes.iter().enumerate() {
            if guard.is_none_or(|guard| guard.lanes[lane] == Literal::Bool(true)) {
                self.vectors.expect(at + lane * pitch, storage, value);
            }
        }
        let place = self.vectors.place(at, None);
        self.builder.store_strided(place, storage, stride, known.val, guard.map(|guard| guard.val));
    }

    pub fn check_scalar(&mut self, val: Val, value: Literal, what: &str) {
        let storage = self.storage(&Known { val, lanes: Vec::new() });
        let at = self.scalars.reserve(8, what);
        self.scalars.expect(at, storage, value);
        self.builder.store(self.scalars.place(at, None), storage, val, None);
    }

    /// Compiles and runs the function on a machine with these overrides, and compares all of both memories.
    pub fn run(mut self, overrides: &[&str]) -> Code {
        let (lanes, memories) = (self.lanes(), [&self.vectors, &self.scalars]);
        let results = memories.map(|memory| {
            let result = self.builder.object(Unit::External, memory.after.len() as u64, Role::Output);
            copy(&mut self.builder, memory.object, result, memory.after.len());
            result
        });
        self.builder.await_transfers(0);
        memories.iter().for_each(|memory| self.builder.keep(memory.object));
        let mut machine = Machine::preset("ddmp").unwrap();
        overrides.iter().for_each(|assignment| machine.set(assignment).unwrap());
        let Machine::Dsp(dsp) = &machine else { panic!("the preset is a DSP") };
        let (isa, origins) = (Isa::new(dsp), PrimaryMap::new());
        let version = Compiler::new(&isa, &self.passes, &origins).compile(&self.builder.finish()).unwrap();

        let code = &version.code;
        let mut text = String::from(".format 1\n.machine ddmp\n");
        text.extend(overrides.iter().map(|assignment| format!(".set {assignment}\n")));
        text +=
            &format!(".size 1x1\n.memory {}\n.scalar_memory {}\n", code.vector_memory, code.scalar_memory);
        text += &format!(".external_memory {}\n", code.external_memory);
        for (at, memory) in memories.iter().enumerate() {
            for (role, object) in [("input", self.sources[at]), ("output", results[at])] {
                let (bytes, address) = (memory.after.len(), code.addresses[object]);
                text += &format!(".{role} {role}{at}: [u8; {bytes}] at external {address}\n");
            }
        }
        for (object, info) in version.objects() {
            if let Role::Data(bytes) = &info.role {
                let values: String = bytes.iter().map(|byte| format!(", {byte}")).collect();
                text += &format!(".data {}, u8{values}\n", code.addresses[object]);
            }
        }
        let program =
            Program::assemble(&(text + &code.text), "bench.s").unwrap_or_else(|error| panic!("{error}"));
        let inputs = [("input0", &memories[0].before[..]), ("input1", &memories[1].before[..])];
        let run = program.run(&inputs, &RunOptions::default()).unwrap_or_else(|error| panic!("{error}"));
        for (memory, found) in memories.iter().zip(&run.outputs) {
            if let Some(at) = found.iter().zip(&memory.after).position(|(found, expected)| found != expected)
            {
                let (start, what) = memory.parts.iter().rfind(|(start, _)| *start <= at).unwrap();
                let [found, expected] = [found, &memory.after].map(|bytes| &bytes[at..at + 8]);
                panic!("{what}, {lanes} lanes, at {start} + {}: {found:?}, not {expected:?}", at - start);
            }
        }
        version.code
    }
}
