//! Dual-mode scheduling: runs serial and vector tasks side by side. `docs/tasks.md` describes it.
//!
//! It works on the selected operations, where each loop's registers, objects and costs are known.
//!
//! | Step | Module |
//! |---|---|
//! | Cut the code into tasks and glue | `pieces`, `uses` |
//! | Find what each task needs, and ask the cost model | `graph`, `costs` |
//! | Let a dependent pair overlap | `strips`, `iterations` |
//! | Choose the modes and the switches | `switches` |
//! | Write the forks out, with a stream that the VU can follow alone | `phases`, `vector_stream`, `lanes` |

mod costs;
mod explain;
mod graph;
mod iterations;
mod lanes;
mod phases;
mod pieces;
mod strips;
mod switches;
mod uses;
mod vector_stream;

use backend::Note;
use backend::mir::{Coupling, File, Function, Node, Op, Opcode, Reg, Repeat, Unit};
use cranelift_entity::PrimaryMap;

use self::iterations::Staggered;
use self::pieces::Piece;
use self::switches::{Graph, Phase, Set};
use self::uses::{Mentions, breaks};
use crate::isa::{Isa, SCALARS};

impl Coupling for Isa {
    fn uncouple(&self, function: &Function, notes: &mut Vec<Note>) -> Option<Function> {
        if !has_both_kinds(function, &function.body) {
            return None;
        }
        let outline = Function {
            regs: function.regs.clone(),
            groups: function.groups.clone(),
            objects: function.objects.clone(),
            body: Vec::new(),
        };
        let mut planner = Planner {
            isa: self,
            function: outline,
            mentions: Mentions::of(&function.body),
            notes: Vec::new(),
        };
        let body = planner.plan(&function.body);
        notes.append(&mut planner.notes);
        Some(Function { body: body?, ..planner.function })
    }

    fn switch_cycles(&self) -> u32 {
        self.switch_cycles
    }

    fn fork(&self) -> Opcode {
        self.switches[0]
    }

    fn join(&self) -> Opcode {
        self.switches[1]
    }

    fn in_vector_stream(&self, op: Op, regs: &mut PrimaryMap<Reg, File>, output: &mut Vec<Op>) {
        lanes::own_form(self, op, regs, output);
    }
}

/// Whether some loop has vectors and another has none. Most programs end here.
fn has_both_kinds(function: &Function, nodes: &[Node]) -> bool {
    let mut found = [false; 2];
    let mut visit = |node: &Node| {
        if matches!(node, Node::Repeat(_) | Node::Loop { .. }) {
            let mut has_vectors = false;
            node.walk(&mut |node| {
                uses::registers(node, |reg, _| has_vectors |= function.regs[reg] != SCALARS)
            });
            found[usize::from(has_vectors)] = true;
        }
    };
    nodes.iter().for_each(|node| node.walk(&mut visit));
    found == [true; 2]
}

struct Planner<'a> {
    isa: &'a Isa,
    /// The registers and the objects, without a body.
    function: Function,
    mentions: Mentions,
    /// One for each task that has been planned.
    notes: Vec<Note>,
}

impl Planner<'_> {
    fn add_registers(&mut self, files: Vec<File>) {
        files.into_iter().for_each(|file| _ = self.function.regs.push(file));
    }

    /// A faster form of some nodes, before which no transfer is under way.
    fn plan(&mut self, nodes: &[Node]) -> Option<Vec<Node>> {
        if !has_both_kinds(&self.function, nodes) {
            return None;
        }
        let (mut output, mut is_changed) = (Vec::new(), false);
        let mut pieces = self.pieces(nodes).into_iter().peekable();
        while let Some(first) = pieces.next() {
            // Nothing passes a break.
            let stays = |piece: &Piece| piece.nodes.iter().any(breaks);
            let (mut room, mut run) = (if stays(&first) { 0 } else { Set::BITS - 1 }, vec![first]);
            while let Some(next) = pieces.next_if(|next| room > 0 && !stays(next)) {
                room -= u32::from(next.is_task());
                run.push(next);
            }
            let plain: Vec<Node> = run.iter().flat_map(|piece| piece.nodes.clone()).collect();
            let planned = self.plan_run(run);
            is_changed |= planned.is_some();
            output.extend(planned.unwrap_or(plain));
        }
        is_changed.then_some(output)
    }

    fn plan_run(&mut self, pieces: Vec<Piece>) -> Option<Vec<Node>> {
        let forked: Vec<Option<Vec<Node>>> = pieces.iter().map(|piece| self.plan_inside(piece)).collect();
        let has_task = |is_serial| pieces.iter().any(|piece| piece.is_task() && piece.is_serial == is_serial);
        if !(has_task(true) && has_task(false)) && forked.iter().all(Option::is_none) {
            return None;
        }
        let graph = self.task_graph(pieces, forked);
        let phases = Graph { tasks: &graph.tasks, switch: self.isa.switch_cycles.into() }.schedule();
        self.notes.extend(self.explain(&graph, &phases, self.notes.len() + 1));
        let is_changed =
            |phase: &Phase| !matches!(*phase, Phase::Tight(task) if graph.details[task].forked.is_none());
        phases.iter().any(is_changed).then(|| self.write_out(&graph, &phases))?
    }

    /// A faster form of a loop or a branch, with forks inside it.
    fn plan_inside(&mut self, piece: &Piece) -> Option<Vec<Node>> {
        match &piece.nodes[..] {
            _ if piece.is_serial => None,
            [Node::Repeat(repeat)] => self.plan_repeat(repeat),
            [node] => {
                let (mut node, mut is_changed) = (node.clone(), false);
                for body in node.bodies_mut() {
                    if let Some(planned) = self.plan(body) {
                        (*body, is_changed) = (planned, true);
                    }
                }
                is_changed.then(|| vec![node])
            }
            _ => None,
        }
    }

    /// The fastest of the loop as it is, and with either unit's part an iteration late.
    fn plan_repeat(&mut self, repeat: &Repeat) -> Option<Vec<Node>> {
        if !has_both_kinds(&self.function, &repeat.body) {
            return None;
        }
        let (pieces, first_note) = (self.pieces(&repeat.body), self.notes.len());
        let plain = Staggered { before: Vec::new(), repeat: repeat.clone(), after: Vec::new() };
        let mut best = (self.cost(&[Node::Repeat(repeat.clone())]).cycles, None, Vec::new());
        for late in [None, Some(Unit::Scalar), Some(Unit::Vector)] {
            let form = late.map_or_else(|| Some(plain.clone()), |unit| self.stagger(repeat, &pieces, unit));
            let Some(Staggered { before, repeat, after }) = form else { continue };
            let body = self.plan(&repeat.body);
            let mut notes = self.notes.split_off(first_note);
            if let Some(note) =
                notes.iter_mut().find(|note| Some(note.origin) == after.first().map(Node::origin))
            {
                note.text += "; it runs an iteration late, beside the next one's work";
            }
            let nodes =
                body.map(|body| [before, vec![Node::Repeat(Repeat { body, ..repeat })], after].concat());
            match nodes.map(|nodes| (self.cost(&nodes).cycles, nodes)) {
                Some((cycles, nodes)) if cycles < best.0 => best = (cycles, Some(nodes), notes),
                None if late.is_none() => best.2 = notes,
                _ => {}
            }
        }
        self.notes.extend(best.2);
        best.1
    }
}
