//! Builds a function and, beside it, the values that it should compute. Then runs it on the simulator.

use array_sim::{Program, RunOptions};
use codegen::mir::{Object, Role, Unit};
use cranelift_entity::PrimaryMap;
use ir::{Axis, Elem, Kind, Literal, Passes, Range, Storage};
use lir::{Builder, Place, Val};
use machine::Machine;
use mmap_mesh::isa::Isa;

use super::samples::{Class, Random, sample};

const SIDE: usize = 4;
/// Each value is computed for this many cases: in one loop, and on the PEs also across lanes.
const CASES: usize = 128;
/// Each iteration has this many inputs and outputs of 8 bytes at most.
const SLOTS: usize = 64;

/// A value, and what it is in each case.
#[derive(Clone)]
pub struct Checked {
    pub value: Val,
    pub cases: Vec<Literal>,
}

pub struct Bench {
    pub builder: Builder,
    passes: Passes,
    unit: Unit,
    lanes: usize,
    cursor: Val,
    objects: [Object; 3],
    inputs: Vec<Vec<Literal>>,
    uniforms: Vec<Literal>,
    outputs: Vec<(Checked, Storage)>,
}

impl Bench {
    pub fn new(unit: Unit, passes: Passes) -> Self {
        let lanes = if unit == Unit::Vector { SIDE * SIDE } else { 1 };
        let (iterations, stride) = (CASES / lanes, 8 * SLOTS);
        let mut builder = Builder::new(&passes);
        let bytes = (iterations * stride) as u64;
        let objects = [
            (unit, bytes, Role::Input),
            (Unit::Scalar, stride as u64, Role::Input),
            (unit, bytes, Role::Output),
        ]
        .map(|(unit, bytes, role)| builder.object(unit, bytes, role));
        let [start, count] = [0, iterations as i64].map(|value| builder.int(value));
        builder.begin_repeat(count, true);
        let cursor = builder.induction(start, stride as i32, Range::new(0, bytes as i64));
        let (inputs, uniforms, outputs) = Default::default();
        Self { builder, passes, unit, lanes, cursor, objects, inputs, uniforms, outputs }
    }

    pub fn input(&mut self, random: &mut Random, class: Class) -> Checked {
        let cases: Vec<_> = (0..CASES).map(|_| sample(random, class)).collect();
        let place = self.slot(self.objects[0], self.inputs.len());
        self.inputs.push(cases.clone());
        Checked { value: self.load(place, class), cases }
    }

    /// A scalar that is the same in every case, which the compiler does not know.
    pub fn uniform(&mut self, random: &mut Random, class: Class) -> Checked {
        let literal = sample(random, class);
        let place = Place { index: None, ..self.slot(self.objects[1], self.uniforms.len()) };
        self.uniforms.push(literal);
        Checked { value: self.load(place, class), cases: vec![literal; CASES] }
    }

    pub fn constant(&mut self, literal: Literal) -> Checked {
        Checked { value: self.builder.constant(literal), cases: vec![literal; CASES] }
    }

    pub fn elem(&mut self, elem: Elem, operands: &[&Checked]) -> Checked {
        let values: Vec<_> = operands.iter().map(|operand| operand.value).collect();
        let fold =
            |case: usize| elem.fold(&operands.iter().map(|operand| operand.cases[case]).collect::<Vec<_>>());
        Checked { value: self.builder.elem(elem, &values), cases: (0..CASES).map(fold).collect() }
    }

    pub fn with(&mut self, elem: Elem, operand: &Checked, constant: i64) -> Checked {
        let constant = self.constant(Literal::Int(constant));
        self.elem(elem, &[operand, &constant])
    }

    pub fn neighbour(&mut self, of: &Checked, axis: Axis, higher: bool, edge: Option<&Checked>) -> Checked {
        let stride = CASES / self.lanes * if axis == Axis::X { 1 } else { SIDE };
        let case = |case: usize| {
            let here = case / stride % SIDE;
            let there = (here + if higher { 1 } else { SIDE - 1 }) % SIDE;
            match edge {
                Some(edge) if here.abs_diff(there) > 1 => edge.cases[case],
                _ => of.cases[case - here * stride + there * stride],
            }
        };
        let value = self.builder.neighbour(of.value, axis, higher, edge.map(|edge| edge.value));
        Checked { value, cases: (0..CASES).map(case).collect() }
    }

    pub fn any_lane(&mut self, of: &Checked, guard: Option<&Checked>) -> Checked {
        let iterations = CASES / self.lanes;
        let case = |case: usize| {
            let lanes = (case % iterations..CASES).step_by(iterations);
            let enabled =
                lanes.filter(|&lane| guard.is_none_or(|guard| guard.cases[lane] == Literal::Bool(true)));
            Literal::of_kind(of.cases[0].kind(), enabled.fold(0, |all, lane| all | bits(of.cases[lane])))
        };
        let value = self.builder.any_lane(of.value, guard.map(|guard| guard.value));
        Checked { value, cases: (0..CASES).map(case).collect() }
    }

    /// Checks the whole value.
    pub fn output(&mut self, checked: &Checked) {
        self.output_as(checked, storage_of((self.builder.kind(checked.value), Range::FULL)));
    }

    /// Checks as many low bytes as `storage` has.
    pub fn output_as(&mut self, checked: &Checked, storage: Storage) {
        let place = self.slot(self.objects[2], self.outputs.len());
        self.builder.store(place, storage, checked.value, None);
        self.outputs.push((checked.clone(), storage));
    }

    pub fn run(mut self) {
        self.builder.end();
        let function = std::mem::replace(&mut self.builder, Builder::new(&self.passes)).finish();
        let Machine::Mesh(machine) = Machine::preset(&format!("mesh{SIDE}")).unwrap() else {
            panic!("not a mesh")
        };
        let isa = Isa::new(&machine);
        let selected = codegen::select(&function, &isa, &self.passes)
            .unwrap_or_else(|error| panic!("{error}\n{function}"));
        let code = codegen::generate(selected, &isa, self.passes, &PrimaryMap::new())
            .unwrap_or_else(|error| panic!("{error}\n{function}"));
        let listing = self.header(&code) + &code.text;
        let slots = |case: usize| (0..SLOTS).map(move |slot| (slot, case));
        let inputs =
            (0..CASES).flat_map(slots).map(|(slot, case)| self.inputs.get(slot).map(|cases| cases[case]));
        let (inputs, uniforms) =
            (encode(inputs), encode((0..SLOTS).map(|slot| self.uniforms.get(slot).copied())));
        let program =
            Program::assemble(&listing, "test.s").unwrap_or_else(|error| panic!("{error}\n{listing}"));
        let run =
            program.run(&[("cases", &inputs), ("uniforms", &uniforms)], &RunOptions::default()).unwrap();
        for (slot, case) in (0..CASES).flat_map(slots).filter(|&(slot, _)| slot < self.outputs.len()) {
            let (Checked { value, cases }, storage) = &self.outputs[slot];
            let found = &run.outputs[0][8 * (case * SLOTS + slot)..][..storage.bytes() as usize];
            let is_nan = *storage == Storage::F32 && f32::from_le_bytes(found.try_into().unwrap()).is_nan();
            assert!(
                bits(cases[case]).to_le_bytes().starts_with(found) || (is_nan && cases[case].real().is_nan()),
                "{function}\n{listing}\n{value} is {found:?}, not {}, for {:?} and {:?}",
                cases[case],
                self.inputs.iter().map(|cases| cases[case]).collect::<Vec<_>>(),
                self.uniforms,
            );
        }
    }

    fn header(&self, code: &codegen::Code) -> String {
        let [cases, uniforms, results] = self.objects.map(|object| code.addresses[object]);
        let (ty, memory) = match self.unit {
            Unit::Vector => ("image<i64>".to_string(), "pe"),
            Unit::Scalar | Unit::External => (format!("[i64; {}]", CASES * SLOTS), "controller"),
        };
        let lines = [
            format!(".format 1\n.machine mesh{SIDE}\n.size {}x{SIDE}", CASES * SLOTS / SIDE),
            format!(".memory {}\n.controller_memory {}", code.vector_memory, code.scalar_memory),
            format!(".input cases: {ty} at {memory} {cases}"),
            format!(".input uniforms: [i64; {SLOTS}] at controller {uniforms}"),
            format!(".output results: {ty} at {memory} {results}\n"),
        ];
        lines.join("\n")
    }

    fn slot(&self, object: Object, number: usize) -> Place {
        assert!(number < SLOTS);
        Place { object, index: Some(self.cursor), offset: 8 * number as i32 }
    }

    fn load(&mut self, place: Place, class: Class) -> Val {
        let value = self.builder.load(place, storage_of(class));
        self.builder.assume(value, class.1)
    }
}

fn storage_of((kind, range): Class) -> Storage {
    match kind {
        Kind::Bool => Storage::Bool,
        Kind::Int => range.storage(),
        Kind::Float => Storage::F32,
    }
}

fn bits(literal: Literal) -> i64 {
    match literal {
        Literal::Float(bits) => bits.into(),
        _ => literal.integer().unwrap(),
    }
}

fn encode(slots: impl Iterator<Item = Option<Literal>>) -> Vec<u8> {
    slots.flat_map(|slot| slot.map_or(0, bits).to_le_bytes()).collect()
}
