//! Dual-mode scheduling: runs serial and vector tasks side by side. `docs/internals/tasks.md` is its guide.
//!
//! It works on the selected operations, where each loop's registers, objects and costs are known.
//!
//! | Step | Module |
//! |---|---|
//! | Cut the code into tasks and glue | `pieces`, `uses` |
//! | Find the scalars that are known before the run | `values` |
//! | Find what each task needs, and ask the cost model | `graph`, `costs` |
//! | Let a dependent pair overlap | `strips`, `iterations` |
//! | Choose the modes and the switches | `switches` |
//! | Emit the forks, with a stream that the VU can follow alone | `phases`, `vector_stream` |

mod costs;
mod dma;
mod explain;
mod graph;
mod iterations;
mod phases;
mod pieces;
mod strips;
mod switches;
mod uses;
mod values;
mod vector_stream;

use codegen::mir::{File, Function, Node, Op, Opcode, Reg, Repeat, Unit};
use codegen::target::{Coupling, StreamSync};
use codegen::{ParameterDefaults, Predictor, Uncoupler};
use cranelift_entity::PrimaryMap;
use ir::{Note, Origin};

use self::costs::Setting;
use self::explain::Numbering;
use self::iterations::Staggered;
use self::pieces::Piece;
use self::switches::{CouplingPhase, Set};
use self::uses::Mentions;
use self::values::Values;
use crate::isa::{ADDRESSES, Isa, SCALARS};

/// Bounds the search. Each prediction is charged the function's registers, and each piece its nodes.
const MOST_WORK: usize = 1 << 21;

impl Uncoupler for Isa {
    fn uncouple(
        &self,
        function: &Function,
        predictor: &Predictor,
        defaults: &ParameterDefaults,
        notes: &mut Vec<Note>,
    ) -> Option<Function> {
        let Function { regs, groups, objects, body } = function;
        if !has_both_kinds(function, body) {
            return None;
        }
        let mentions = Mentions::of(body);
        let mut planner = Uncoupling {
            isa: self,
            predictor,
            function: Function {
                regs: regs.clone(),
                groups: groups.clone(),
                objects: objects.clone(),
                body: Vec::new(),
            },
            values: Values::of(self, predictor.meanings(), &mentions, body),
            setting: Setting::of(self, function, defaults),
            mentions,
            origin: body[0].origin(),
            work: 0,
        };
        let planned = planner.plan(body, &mut Numbering::default());
        notes.extend(planned.notes);
        Some(Function { body: planned.nodes?, ..planner.function })
    }
}

impl Coupling for Isa {
    fn stream_sync(&self) -> StreamSync {
        self.stream_sync
    }

    fn in_vector_stream(&self, op: &Op, regs: &PrimaryMap<Reg, File>) -> Opcode {
        match self.mnemonic(op) {
            "jump" => self.opcode("jump:vector"),
            "loop" => self.opcode("loop:vector"),
            "add" => self.opcode(if regs[op.dests[0]] == ADDRESSES { "aadd" } else { "vadd.32" }),
            _ => op.opcode,
        }
    }

    fn stand_ins(&self) -> Vec<(Opcode, Opcode)> {
        vector_stream::stand_ins().map(|(scalar, own)| (self.opcode(own), self.opcode(scalar))).collect()
    }
}

/// Whether one loop has vectors and another has none. For most programs the pass stops here.
fn has_both_kinds(function: &Function, nodes: &[Node]) -> bool {
    let mut found = [false; 2];
    let mut visit = |node: &Node| {
        if matches!(node, Node::Repeat(_) | Node::Loop { .. }) {
            let mut has_vectors = false;
            node.walk(&mut |node| node.registers(|reg, _| has_vectors |= function.regs[reg] != SCALARS));
            found[usize::from(has_vectors)] = true;
        }
    };
    nodes.iter().for_each(|node| node.walk(&mut visit));
    found == [true; 2]
}

struct Uncoupling<'a> {
    isa: &'a Isa,
    predictor: &'a Predictor<'a>,
    /// The registers and the objects, without a body.
    function: Function,
    mentions: Mentions,
    values: Values,
    setting: Setting,
    /// The origin of operations that belong to no line of the program.
    origin: Origin,
    work: usize,
}

/// The result of planning some nodes.
#[derive(Default)]
struct Planned {
    /// A faster form, if there is one.
    nodes: Option<Vec<Node>>,
    notes: Vec<Note>,
}

impl Planned {
    /// Takes over a part's notes, and returns its faster form. The whole has a faster form only if some part does.
    fn absorb(&mut self, part: Planned) -> Option<Vec<Node>> {
        self.notes.extend(part.notes);
        part.nodes.inspect(|_| _ = self.nodes.get_or_insert_default())
    }

    fn with_form(self, nodes: Vec<Node>) -> Self {
        Self { nodes: self.nodes.map(|_| nodes), ..self }
    }
}

impl Uncoupling<'_> {
    fn has_time(&self) -> bool {
        self.work < MOST_WORK
    }

    /// No transfer may be in flight before the nodes.
    fn plan(&mut self, nodes: &[Node], numbering: &mut Numbering) -> Planned {
        let (mut whole, mut output) = (Planned::default(), Vec::new());
        if !self.has_time() || !has_both_kinds(&self.function, nodes) {
            return whole;
        }
        nodes.iter().for_each(|node| node.walk(&mut |_| self.work += 1));
        let mut pieces = self.pieces(nodes).into_iter().peekable();
        while let Some(first) = pieces.next() {
            // Nothing moves across a break.
            let stays = |piece: &Piece| piece.nodes.iter().any(Node::breaks);
            let (mut room, mut run) = (if stays(&first) { 0 } else { Set::BITS - 1 }, vec![first]);
            while let Some(next) = pieces.next_if(|next| room > 0 && !stays(next)) {
                room -= u32::from(next.is_task());
                run.push(next);
            }
            let plain: Vec<Node> = run.iter().flat_map(|piece| piece.nodes.clone()).collect();
            output.extend(whole.absorb(self.plan_run(run, numbering)).unwrap_or(plain));
        }
        whole.with_form(output)
    }

    fn plan_run(&mut self, pieces: Vec<Piece>, numbering: &mut Numbering) -> Planned {
        let tasks = pieces.iter().filter(|piece| piece.is_task()).enumerate();
        let insides =
            tasks.map(|(task, piece)| self.plan_inside(piece, &mut numbering.inside(task))).collect();
        let graph = self.task_graph(pieces, insides);
        let phases = graph.schedule().phases();
        let notes = graph.explain(&phases, numbering);
        numbering.earlier += graph.tasks.len();
        let is_changed = |phase: &CouplingPhase| !matches!(*phase, CouplingPhase::Tight(task) if graph.details[task].inside.nodes.is_none());
        match phases.iter().any(is_changed).then(|| self.emit_phases(&graph, &phases)) {
            Some(None) => Planned::default(),
            nodes => Planned { nodes: nodes.flatten(), notes },
        }
    }

    /// Looks for forks inside a loop or a branch.
    fn plan_inside(&mut self, piece: &Piece, numbering: &mut Numbering) -> Planned {
        match &piece.nodes[..] {
            _ if piece.is_serial => Planned::default(),
            [Node::Repeat(repeat)] => self.plan_repeat(repeat, numbering),
            [node] => {
                let (mut node, mut whole) = (node.clone(), Planned::default());
                for body in node.bodies_mut() {
                    if let Some(faster) = whole.absorb(self.plan(body, numbering)) {
                        *body = faster;
                    }
                }
                whole.with_form(vec![node])
            }
            _ => Planned::default(),
        }
    }

    /// The fastest of the loop as it is, and with either unit's part an iteration late.
    fn plan_repeat(&mut self, repeat: &Repeat, numbering: &Numbering) -> Planned {
        if !has_both_kinds(&self.function, &repeat.body) {
            return Planned::default();
        }
        let (pieces, original) = (self.pieces(&repeat.body), [Node::Repeat(repeat.clone())]);
        let plain = Staggered { before: Vec::new(), repeat: repeat.clone(), after: Vec::new() };
        let (mut best, mut least) = (Planned::default(), None);
        for late in [None, Some(Unit::Scalar), Some(Unit::Vector)] {
            let form = late.map_or_else(|| Some(plain.clone()), |unit| self.stagger(repeat, &pieces, unit));
            let Some(Staggered { before, repeat, after }) = form else { continue };
            let Planned { nodes, mut notes } = self.plan(&repeat.body, &mut numbering.clone());
            let Some(body) = nodes else {
                best.notes.extend(notes.into_iter().filter(|_| late.is_none()));
                continue;
            };
            if let Some(note) =
                notes.iter_mut().find(|note| Some(note.origin) == after.first().map(Node::origin))
            {
                note.text += "; it runs an iteration late, beside the next one's work";
            }
            let nodes = [before, vec![Node::Repeat(Repeat { body, ..repeat })], after].concat();
            let mut cycles = |form: &[Node]| self.cost(&original, form).map_or(u64::MAX, |cost| cost.cycles);
            let (to_beat, own) = (*least.get_or_insert_with(|| cycles(&original)), cycles(&nodes));
            if own < to_beat {
                (best, least) = (Planned { nodes: Some(nodes), notes }, Some(own));
            }
        }
        best
    }
}
