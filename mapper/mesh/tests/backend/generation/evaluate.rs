//! Runs machine operations as they are written, one at a time.

use std::array::from_fn;

use codegen::mir::{Guard, Node, Object, Op, Operand, Reg};
use codegen::target::{Effect, TargetIsa};
use cranelift_entity::SecondaryMap;

use super::bench::{Bench, LANES};

/// A scalar is the same in all lanes.
type Lanes = [u32; LANES];

struct Evaluator<'a> {
    bench: &'a Bench,
    regs: SecondaryMap<Reg, Lanes>,
    memory: SecondaryMap<Object, [Vec<u8>; LANES]>,
}

struct Broke;

pub fn evaluate(bench: &Bench, input: &[u8]) -> Vec<u8> {
    let mut evaluator = Evaluator { bench, regs: SecondaryMap::new(), memory: SecondaryMap::new() };
    for (object, info) in &bench.function.objects {
        evaluator.memory[object] = from_fn(|_| vec![0; info.bytes as usize]);
    }
    evaluator.memory[bench.input] =
        from_fn(|lane| input.chunks(input.len() / LANES).nth(lane).unwrap().to_vec());
    assert!(evaluator.nodes(&bench.function.body).is_ok(), "a break stands in a loop");
    evaluator.memory[bench.output].concat()
}

impl Evaluator<'_> {
    fn holds(&self, guard: Option<Guard>, lane: usize) -> bool {
        guard.is_none_or(|guard| (self.regs[guard.reg][lane] != 0) != guard.negated)
    }

    fn read(&self, operand: Operand) -> Lanes {
        match operand {
            Operand::Reg(reg) => self.regs[reg],
            Operand::Int(value) => [value as u32; LANES],
            Operand::Float(bits) => [bits; LANES],
            Operand::Fixed(name) => from_fn(|lane| if name == "col" { lane as u32 } else { 0 }),
        }
    }

    fn nodes(&mut self, nodes: &[Node]) -> Result<(), Broke> {
        for node in nodes {
            match node {
                Node::Op(op) => self.op(op),
                Node::Loop { body, .. } => while self.nodes(body).is_ok() {},
                Node::Break { condition, .. } if self.holds(*condition, 0) => return Err(Broke),
                Node::Break { .. } => {}
                Node::Fork(_) => unreachable!("a mesh has one stream"),
                Node::If { condition, then, otherwise, .. } => {
                    self.nodes(if self.holds(Some(*condition), 0) { then } else { otherwise })?;
                }
                Node::Repeat(repeat) => {
                    for _ in 0..self.read(repeat.count)[0] {
                        if self.nodes(&repeat.body).is_err() {
                            break;
                        }
                        for &(pointer, step) in &repeat.steps {
                            self.regs[pointer] = self.regs[pointer].map(|at| at.wrapping_add_signed(step));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn op(&mut self, op: &Op) {
        let info = self.bench.isa.tables().opcodes[op.opcode];
        let sources: Vec<Lanes> = op.sources.iter().map(|&source| self.read(source)).collect();
        let enabled: Vec<usize> = (0..LANES).filter(|&lane| self.holds(op.guard, lane)).collect();
        if info.effect == Effect::Reduce {
            self.regs[op.dests[0]] = [enabled.iter().fold(0, |all, &lane| all | sources[0][lane]); LANES];
            return;
        }
        for lane in enabled {
            let results = match (info.effect, op.address) {
                (Effect::Load { bytes } | Effect::Store { bytes }, Some(address)) => {
                    let start = address
                        .base
                        .map_or(0, |base| self.regs[base][lane])
                        .wrapping_add_signed(address.offset);
                    let cells = &mut self.memory[address.object][lane][start as usize..][..bytes as usize];
                    if let Some(value) = sources.first() {
                        cells.copy_from_slice(&value[lane].to_le_bytes()[..bytes as usize]);
                    }
                    [cells.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte)), 0]
                }
                (Effect::Exchange, _) => [sources[0][(lane + 1) % LANES], 0],
                _ => compute(
                    info.mnemonic,
                    from_fn(|index| sources.get(index).map_or(0, |source| source[lane])),
                ),
            };
            op.dests.iter().zip(results).for_each(|(&dest, result)| self.regs[dest][lane] = result);
        }
    }
}

fn compute(mnemonic: &str, [a, b, c]: [u32; 3]) -> [u32; 2] {
    let result = match mnemonic {
        "mov" => a,
        "add" | "addco" => a.wrapping_add(b),
        "addci" => a.wrapping_add(b).wrapping_add(c),
        "sub" => a.wrapping_sub(b),
        "mul" => a.wrapping_mul(b),
        "mad" => a.wrapping_mul(b).wrapping_add(c),
        "divu" => a.checked_div(b).unwrap_or(0),
        "and" => a & b,
        "xor" => a ^ b,
        "shr" => a >> b,
        "minu" => a.min(b),
        "maxu" => a.max(b),
        "ltu" => (a < b).into(),
        "sel" => [c, b][usize::from(a != 0)],
        _ => panic!("the tests do not use `{mnemonic}`"),
    };
    [result, a.checked_add(b).is_none().into()]
}
