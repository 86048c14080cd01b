//! A small machine, and programs for it written as text.
//!
//! Its files are predicates `p`, vector words `v` and scalar words `s`. A register's number is its index, so no
//! two files share a number. `m0` is the input, `m1` the output, and `m2` and `m3` are scratch.

use std::sync::LazyLock;

use cranelift_entity::{EntityRef, PrimaryMap};
use ir::Origin;

use super::Cfg;
use super::build::flatten;
use crate::mir::{
    Address, File, Function, Guard, Node, Object, ObjectInfo, Op, Opcode, Operand, Reg, Repeat, Role, Unit,
};
use crate::target::{
    Arithmetic, Effect, FileInfo, Limit, OpcodeInfo, SlotInfo, Spill, SpillHome, Tables, TargetIsa,
};

const PREFIXES: [&str; 3] = ["p", "v", "s"];
const WORDS: File = File::numbered(1);
const REGISTERS_IN_A_FILE: u64 = 3;
const NAMED_REGISTERS: usize = 20;

struct Toy(Tables);

static TOY: LazyLock<Toy> = LazyLock::new(|| {
    let limit = |size| Limit::fixed(size, "things");
    let file = |prefix, unit, bits, spill| FileInfo {
        prefix,
        registers: limit(REGISTERS_IN_A_FILE),
        unit,
        bits,
        spill,
    };
    let opcodes = [
        ("jump", 2, Effect::Control),
        ("loop", 2, Effect::Control),
        ("mov", 0, Effect::Copy),
        ("add", 0, Effect::Add),
        ("xor", 0, Effect::Compute),
        ("lt", 0, Effect::Compute),
        ("ne", 0, Effect::Compute),
        ("get", 0, Effect::Exchange),
        ("any", 0, Effect::Reduce),
        ("ld", 1, Effect::Load { bytes: 4 }),
        ("st", 1, Effect::Store { bytes: 4 }),
    ];
    let info = |(mnemonic, slot, effect): (_, u32, _)| OpcodeInfo {
        mnemonic,
        slots: 1 << slot,
        latency: 1,
        holds: None,
        effect,
    };
    Toy(Tables {
        slots: ["alu", "mem", "control"].map(|name| SlotInfo { name, count: 1 }).into(),
        pools: Vec::new(),
        files: PrimaryMap::from_iter([
            file("p", Unit::Vector, 1, Spill::Into(WORDS)),
            file("v", Unit::Vector, 32, Spill::Memory { bytes: 4 }),
            file("s", Unit::Scalar, 32, Spill::Memory { bytes: 4 }),
        ]),
        opcodes: opcodes.into_iter().map(info).collect(),
        jump: Opcode::new(0),
        repeat: Opcode::new(1),
        branch_penalty: 1,
        instruction_words: limit(1000),
        scalar_memory: limit(1000),
        vector_memory: limit(1000),
        external_memory: limit(0),
        dma: None,
    })
});

pub fn opcode(mnemonic: &str) -> Opcode {
    TOY.0.opcodes.iter().find(|(_, info)| info.mnemonic == mnemonic).expect("a known mnemonic").0
}

fn access(mnemonic: &str, home: SpillHome, dests: &[Reg], sources: &[Operand], origin: Origin) -> Op {
    let SpillHome::Memory(address) = home else { panic!("the tests spill no predicate") };
    Op { address: Some(address), ..Op::new(opcode(mnemonic), dests, sources, origin) }
}

impl TargetIsa for Toy {
    fn tables(&self) -> &Tables {
        &self.0
    }

    /// An operation takes one immediate, and a store none.
    fn accepts(&self, op: &Op, _: &PrimaryMap<Reg, File>) -> bool {
        op.sources.iter().filter(|source| source.reg().is_none()).count() <= op.dests.len().min(1)
    }

    fn copy(&self, dest: Reg, _: File, source: Operand, origin: Origin) -> Op {
        Op::new(opcode("mov"), &[dest], &[source], origin)
    }

    fn save(&self, home: SpillHome, source: Reg, _: File, origin: Origin) -> Op {
        access("st", home, &[], &[Operand::Reg(source)], origin)
    }

    fn restore(&self, dest: Reg, _: File, home: SpillHome, origin: Origin) -> Op {
        match home {
            SpillHome::Reg(word) => {
                Op::new(opcode("ne"), &[dest], &[Operand::Reg(word), Operand::Int(0)], origin)
            }
            SpillHome::Memory(_) => access("ld", home, &[dest], &[], origin),
        }
    }

    fn arithmetic(&self, operation: Arithmetic) -> Opcode {
        assert_eq!(operation, Arithmetic::Add, "the tests' loops have constant counts");
        opcode("add")
    }

    fn print(&self, op: &Op, dests: &[String], sources: &[String], address: Option<&str>) -> String {
        let words = dests.iter().map(String::as_str).chain(address).chain(sources.iter().map(String::as_str));
        words.fold(self.0.opcodes[op.opcode].mnemonic.into(), |text, word| format!("{text} {word}"))
    }
}

/// Reads statements such as `(!p1) add v2 v3 7`, `ld v2 m0+4`, `group v2 v3`, and `repeat 4` or `if s5` up to
/// `end`, with `;` between them.
pub fn parse(text: &str) -> Cfg<'static> {
    let roles = [Role::Input, Role::Output, Role::Scratch, Role::Scratch];
    let mut function = Function {
        regs: PrimaryMap::from_iter([WORDS; NAMED_REGISTERS]),
        objects: roles.into_iter().map(|role| ObjectInfo::new(Unit::Vector, 64, role)).collect(),
        ..Function::default()
    };
    function.body = nodes(&mut function, &mut text.split(';'));
    flatten(function, &*TOY)
}

fn nodes(function: &mut Function, statements: &mut std::str::Split<char>) -> Vec<Node> {
    let (mut body, origin) = (Vec::new(), Origin::new(0));
    while let Some(statement) = statements.next() {
        match statement.split_whitespace().collect::<Vec<_>>()[..] {
            ["end"] => break,
            ["group", ref members @ ..] => {
                let group = members.iter().map(|name| reg(function, name)).collect();
                function.groups.push(group);
            }
            ["repeat", count] => body.push(Node::Repeat(Repeat {
                count: Operand::Int(count.parse().unwrap()),
                steps: Vec::new(),
                independent: false,
                expected: None,
                body: nodes(function, statements),
                origin,
            })),
            ["if", flag] => body.push(Node::If {
                condition: Guard { reg: reg(function, flag), negated: false },
                then: nodes(function, statements),
                otherwise: Vec::new(),
                origin,
            }),
            ref words => body.push(Node::Op(op(function, words))),
        }
    }
    body
}

fn op(function: &mut Function, words: &[&str]) -> Op {
    if let Some(guard) = words[0].strip_prefix('(') {
        let guard =
            Guard { reg: reg(function, guard.trim_matches(['!', ')'])), negated: guard.starts_with('!') };
        return Op { guard: Some(guard), ..op(function, &words[1..]) };
    }
    let mut op = Op::new(opcode(words[0]), &[], &[], Origin::new(0));
    for (position, word) in words[1..].iter().enumerate() {
        if let Some((object, offset)) = word.strip_prefix('m').and_then(|place| place.split_once('+')) {
            let object = Object::new(object.parse().unwrap());
            op.address = Some(Address { object, base: None, offset: offset.parse().unwrap() });
        } else if position == 0 {
            op.dests.push(reg(function, word));
        } else {
            op.sources.push(word.parse().map_or_else(|_| Operand::Reg(reg(function, word)), Operand::Int));
        }
    }
    op
}

fn reg(function: &mut Function, name: &str) -> Reg {
    let (prefix, number) = name.split_at(1);
    let reg = Reg::new(number.parse().unwrap());
    function.regs[reg] = File::new(PREFIXES.iter().position(|&known| known == prefix).unwrap());
    reg
}

/// The operations of all blocks, in the form that [`parse`] reads.
pub fn print(cfg: &Cfg) -> Vec<String> {
    let name = |reg: Reg| format!("{}{}", PREFIXES[cfg.regs[reg].index()], reg.index());
    let text = |op: &Op| {
        let dests: Vec<String> = op.dests.iter().map(|&dest| name(dest)).collect();
        let sources: Vec<String> = op.sources.iter().map(|source| source.text(name)).collect();
        let address = op.address.map(|address| format!("{}+{}", address.object, address.offset));
        let guard = op.guard.map_or(String::new(), |guard| guard.text(&name(guard.reg)));
        guard + &TOY.print(op, &dests, &sources, address.as_deref())
    };
    cfg.blocks.iter().flat_map(|block| &block.ops).map(text).collect()
}
