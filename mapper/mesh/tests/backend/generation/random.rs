//! Random programs give the same output on the simulator as evaluated directly, in the estimated cycles.

use codegen::mir::{File, Guard, Node, Object, Operand, Reg, Repeat};
use ir::{Origin, Pass, Passes};
use mmap_mesh::isa::{PREDICATES, REGISTERS, SCALARS};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::bench::Bench;

const BYTES: i32 = 256;
const MOST_TRIPS: i32 = 23;
const MACHINES: [&[&str]; 6] = [
    &[],
    &["registers=12"],
    &["registers=4", "predicates=2", "controller.registers=3"],
    &["registers=7", "predicates=3", "controller.registers=6", "latency.load=5"],
    &["slots.alu=2", "slots.mem=2", "slots.control=2", "latency.integer=2", "controller.branch_penalty=6"],
    &["registers=64", "latency.hop=3", "instruction_words=1500"],
];

struct Generator {
    bench: Bench,
    random: ChaCha8Rng,
    /// The registers in scope. The statements that follow may write them again.
    visible: Vec<Reg>,
    pointers: Vec<Reg>,
    objects: Vec<Object>,
    /// In a loop of independent iterations, its pointer, through which alone it stores.
    own_pointer: Option<Reg>,
    branches: bool,
}

impl Generator {
    fn below(&mut self, limit: i32) -> i32 {
        self.random.random_range(0..limit)
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as i32) as usize]
    }

    /// Mostly a recent register.
    fn pick(&mut self, file: File) -> Reg {
        let regs: Vec<Reg> =
            self.visible.iter().copied().filter(|&reg| self.bench.function.regs[reg] == file).collect();
        let span = self.one_of(&[2, 6, regs.len()]);
        self.one_of(&regs[regs.len().saturating_sub(span)..])
    }

    fn source(&mut self, file: File) -> Operand {
        Operand::Reg(self.pick(file))
    }

    fn broadcast(&mut self) -> Operand {
        match self.below(8) {
            0 => Operand::Int(self.below(100)),
            1 => self.source(SCALARS),
            2 => Operand::Fixed("col"),
            3 if !self.pointers.is_empty() && self.below(4) == 0 => {
                Operand::Reg(self.one_of(&self.pointers.clone()))
            }
            _ => self.source(REGISTERS),
        }
    }

    fn guard(&mut self, file: File) -> Guard {
        Guard { reg: self.pick(file), negated: self.below(2) == 0 }
    }

    /// Writes a new register, or an old one, which may then be guarded.
    fn assign(&mut self, file: File, mnemonic: &str, sources: &[Operand]) {
        if self.below(3) > 0 {
            let dest = self.bench.value(file, mnemonic, sources);
            return self.visible.push(dest);
        }
        let dest = self.pick(file);
        let guard_file = if file == SCALARS && mnemonic != "gor" { SCALARS } else { PREDICATES };
        let guard = (self.below(3) == 0).then(|| self.guard(guard_file));
        self.bench.op(mnemonic, &[dest], sources).guard = guard;
    }

    fn access(&mut self, is_store: bool) {
        let (load, store, width) =
            self.one_of(&[("ld.u8", "st.8", 1), ("ld.u16", "st.16", 2), ("ld.32", "st.32", 4)]);
        let mut object = self.one_of(&self.objects.clone());
        let mut offset = self.below(12 / width) * width;
        let mut base = match self.below(4) {
            0 => None,
            1 => {
                let sources = [self.source(REGISTERS), Operand::Int(12)];
                Some(self.bench.value(REGISTERS, "and", &sources))
            }
            _ => self.pointers.last().copied(),
        };
        if self.own_pointer.is_some() && (is_store || object == self.bench.output) {
            (object, base, offset) = (self.bench.output, self.own_pointer, offset % 4);
        }
        if is_store {
            let (value, guard) = (self.pick(REGISTERS), (self.below(4) == 0).then(|| self.guard(PREDICATES)));
            self.bench.store(store, object, base, offset, value).guard = guard;
        } else {
            let value = self.bench.load(load, object, base, offset);
            self.visible.push(value);
        }
    }

    fn operation(&mut self) {
        let [a, b] = [self.source(REGISTERS), self.broadcast()];
        let [p, q, s, c] = [PREDICATES, PREDICATES, SCALARS, REGISTERS].map(|file| self.source(file));
        let number = Operand::Int(self.below(50));
        match self.below(32) {
            0..8 => {
                let mnemonic = self.one_of(&["add", "add", "sub", "xor", "mul"]);
                self.assign(REGISTERS, mnemonic, &[a, b]);
            }
            8..12 => self.access(false),
            12..16 => self.access(true),
            16..18 => self.assign(REGISTERS, "mov", &[b]),
            18..21 => {
                let (dest, other) = (self.pick(REGISTERS), self.pick(REGISTERS));
                self.bench.op("mov", &[dest], &[Operand::Reg(other)]);
                self.bench.op("mov", &[other], &[a]);
            }
            21 => self.assign(REGISTERS, "get.east", &[a]),
            22 => self.assign(REGISTERS, "mad", &[a, b, c]),
            23 => self.assign(REGISTERS, "sel", &[p, a, b]),
            24 | 25 => self.assign(PREDICATES, "ltu", &[a, b]),
            26 => self.assign(PREDICATES, "xor", &[p, q]),
            27 => {
                let (file, source) =
                    self.one_of(&[(PREDICATES, p), (REGISTERS, p), (SCALARS, s), (SCALARS, number)]);
                self.assign(file, "mov", &[source]);
            }
            28 => self.assign(SCALARS, "add", &[s, number]),
            29 => self.assign(SCALARS, "gor", &[a]),
            30 if self.below(3) == 0 => self.assign(REGISTERS, "divu", &[a, b]),
            _ => {
                let (low, carry) = (self.bench.reg(REGISTERS), self.bench.reg(PREDICATES));
                self.bench.op("addco", &[low, carry], &[a, b]);
                let high = self.bench.value(REGISTERS, "addci", &[c, a, Operand::Reg(carry)]);
                self.bench.function.groups.push(vec![low, high]);
                self.visible.extend([low, high]);
            }
        }
    }

    fn condition(&mut self) -> Guard {
        let sources = [self.source(SCALARS), Operand::Int(1 << self.below(3))];
        Guard { reg: self.bench.value(SCALARS, "and", &sources), negated: self.below(2) == 0 }
    }

    fn statements(&mut self, depth: i32, in_loop: bool) {
        let (origin, length) = (Origin::from_u32(0), self.one_of(&[2, 5, 12, 40]));
        for _ in 0..=self.below(length) {
            let node = match if depth > 0 && self.own_pointer.is_none() { self.below(16) } else { i32::MAX } {
                0 | 1 => self.repeat(depth),
                2 if self.branches => {
                    let condition = self.condition();
                    let [then, otherwise] =
                        [(); 2].map(|()| self.scope(|this| this.statements(depth - 1, in_loop)));
                    Node::If {
                        condition,
                        then,
                        otherwise: if self.below(2) == 0 { otherwise } else { vec![] },
                        origin,
                    }
                }
                3 if self.branches => self.open_loop(depth),
                4 if self.branches && in_loop => Node::Break { condition: Some(self.condition()), origin },
                _ => {
                    self.operation();
                    continue;
                }
            };
            self.bench.function.body.push(node);
        }
    }

    fn scope(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Node> {
        let (start, visible) = (self.bench.function.body.len(), self.visible.len());
        build(self);
        self.visible.truncate(visible);
        self.bench.since(start)
    }

    fn repeat(&mut self, depth: i32) -> Node {
        let inner_depth = self.below(depth);
        let mut count = Operand::Int(self.below(if inner_depth == 0 { MOST_TRIPS } else { 4 }));
        if self.branches && self.below(3) == 0 {
            let sources = [self.source(SCALARS), Operand::Int(if inner_depth == 0 { 15 } else { 3 })];
            count = Operand::Reg(self.bench.value(SCALARS, "and", &sources));
        }
        let (start, step) = self.one_of(&[(0, 4), (0, 8), (4 * MOST_TRIPS, -4)]);
        let pointer = self.bench.value(SCALARS, "mov", &[Operand::Int(start)]);
        let independent = inner_depth == 0 && self.below(2) == 0;
        self.pointers.push(pointer);
        self.own_pointer = independent.then_some(pointer);
        let body = self.scope(|this| this.statements(inner_depth, true));
        self.pointers.pop();
        self.own_pointer = None;
        Node::Repeat(Repeat {
            count,
            steps: vec![(pointer, step)],
            independent,
            expected: None,
            body,
            origin: Origin::from_u32(0),
        })
    }

    fn open_loop(&mut self, depth: i32) -> Node {
        let (origin, trips) = (Origin::from_u32(0), Operand::Int(1 + self.below(3)));
        let left = self.bench.value(SCALARS, "mov", &[trips]);
        let body = self.scope(|this| {
            this.statements(depth - 1, true);
            this.bench.op("sub", &[left], &[Operand::Reg(left), Operand::Int(1)]);
            this.bench
                .function
                .body
                .push(Node::Break { condition: Some(Guard { reg: left, negated: true }), origin });
            if this.below(2) == 0 {
                this.statements(0, true);
            }
        });
        Node::Loop { body, origin }
    }
}

fn program(seed: u64, branches: bool) -> Bench {
    let mut bench = Bench::new(BYTES as u64, MACHINES[seed as usize % MACHINES.len()]);
    let objects = vec![bench.input, bench.scratch(BYTES as u64), bench.scratch(BYTES as u64), bench.output];
    for &object in &objects[1..] {
        bench.repeat(Operand::Int(BYTES / 4), 4, |bench, at| {
            let word = bench.load("ld.32", bench.input, at, 0);
            bench.store("st.32", object, at, 0, word);
        });
    }
    let [a, b] = [0, 4].map(|offset| bench.load("ld.32", bench.input, None, offset));
    let predicate = bench.value(PREDICATES, "ltu", &[Operand::Reg(a), Operand::Reg(b)]);
    let visible = vec![a, b, predicate, bench.value(SCALARS, "gor", &[Operand::Reg(a)])];
    let random = ChaCha8Rng::seed_from_u64(seed);
    let mut generator =
        Generator { bench, random, visible, pointers: vec![], objects, own_pointer: None, branches };
    (0..3).for_each(|_| generator.statements(3, false));
    for place in 0..generator.below(16) {
        let value = generator.pick(REGISTERS);
        generator.bench.store("st.32", generator.bench.output, None, BYTES - 4 - 4 * place, value);
    }
    generator.bench
}

fn check(seed: u64, branches: bool) {
    const PASSES: [Pass; 6] = [
        Pass::CopyPropagation,
        Pass::DeadCode,
        Pass::Schedule,
        Pass::Pipeline,
        Pass::Unroll,
        Pass::ReuseMemory,
    ];
    let bench = program(seed, branches);
    let fewer = PASSES.get(seed as usize % 7).map_or(Passes::none(), |&pass| Passes::all().without(pass));
    for passes in [Passes::all(), fewer] {
        let (code, cycles) = match bench.run(passes) {
            // A guarded operation on predicates can name four of them.
            Err(failure)
                if failure.contains("--set instruction_words") || failure.contains("--set predicates") =>
            {
                continue;
            }
            result => result.unwrap_or_else(|failure| panic!("seed {seed}, {passes:?}: {failure}")),
        };
        assert!(
            branches || code.estimated_cycles == cycles,
            "seed {seed}: {cycles} cycles, not {}",
            code.estimated_cycles
        );
        assert!(
            code.loops.iter().all(|report| report.ii >= report.min_ii),
            "seed {seed}: {:?}\n{}",
            code.loops,
            code.text
        );
    }
}

const SEEDS: u64 = 126;

#[test]
fn counted_loops_give_the_same_output_in_the_estimated_cycles() {
    (0..SEEDS).for_each(|seed| check(seed, false));
}

#[test]
fn branches_and_open_loops_give_the_same_output() {
    (SEEDS..2 * SEEDS).for_each(|seed| check(seed, true));
}
