//! Recurrences along lines: those that a program's `scan` describes, and prefix scans.
//!
//! No lane ever needs another's value. Down the image the lanes are neighbouring columns, and across it they are
//! neighbouring rows, reached by indexed accesses. The loops are in `lines`, and what a step reads in `inputs`.

mod inputs;
mod lines;

use ir::{Axis, Combine, Elem, Kind, Op, Range, Storage, Value};
use kernel::Work;
use kernel::graph::{KernelBuilder, Node, TypedLoop, View};
use kernel::loops::pointwise::{self, LoopEmitter, Vals};
use kernel::lower::{Recurrence, Scan};
use lir::{Type, Unit, Val};
use plan::PerAxis;
use rustc_hash::FxHashMap;

use self::inputs::Inputs;
use self::lines::{Lines, Start};
use crate::dsp::Dsp;

/// The totals of all the lines stay on the chip if they take at most `1 / TOTALS_SHARE` of its memory.
const TOTALS_SHARE: u64 = 8;

/// Prefix scans with the same operator, at most one along each axis.
pub struct Scans<'s> {
    pub scans: &'s [Scan],
    pub source: Node,
    /// Where the result may be left.
    pub home: Option<View>,
    /// Whether a zero pixel stays zero and restarts the scan (a segmented scan).
    pub stops_at_zero: bool,
}

impl Dsp {
    pub fn scan(self, builder: &mut KernelBuilder, scans: &[Scan], source: Node, home: Option<View>) -> Node {
        self.scans(builder, Scans { scans, source, home, stops_at_zero: false })
    }

    pub fn scans(self, builder: &mut KernelBuilder, scans: Scans) -> Node {
        self.prefixes(builder, scans, false)
    }

    /// A forward scan whose result is defined only in its last column or row.
    pub fn totals(self, builder: &mut KernelBuilder, combine: Combine, axis: Axis, source: Node) -> Node {
        let scans = &[Scan { combine, axis, backward: false }];
        let fits = 8 * self.size[axis.other()] as u64 <= builder.costs.memory / TOTALS_SHARE;
        self.prefixes(builder, Scans { scans, source, home: None, stops_at_zero: false }, fits)
    }

    fn prefixes(self, builder: &mut KernelBuilder, scans: Scans, is_last_only: bool) -> Node {
        let Scans { scans, source, home, stops_at_zero } = scans;
        let (combine, kind, each) =
            (scans[0].combine, builder.graph[source].kind, builder.graph[source].range);
        let pixels: u64 = scans.iter().map(|scan| self.size[scan.axis] as u64).product();
        let range = if combine == Combine::Sum { each.sum_of(0, pixels) } else { each };
        let neutral = builder.lir.constant(combine.identity(kind, range));
        let target = self.target(builder, home, kind, range);
        let step = |builder: &mut KernelBuilder, before: &[Val], here: &[Val], _| {
            let lir = &mut builder.lir;
            let combined = lir.elem(combine.elem(kind), &[before[0], here[0]]);
            let goes_on = if stops_at_zero { lir.ne(here[0], 0) } else { lir.bool(true) };
            vec![lir.select(goes_on, combined, neutral)]
        };
        let lines = Lines {
            sources: &[source],
            results: &[Type { kind, unit: Unit::Vector, range }],
            targets: &[(0, target)][..usize::from(!is_last_only)],
            totals: is_last_only.then_some(target),
            backward: PerAxis::from_fn(|axis| scans.iter().find(|it| it.axis == axis).map(|it| it.backward)),
            start: Start::Before(neutral),
            step: &step,
            work: Work::arithmetic(builder.costs.words(kind, range)),
            latency: 1.0,
        };
        lines.run(builder, self);
        builder.load(self.grid(), target, range)
    }

    pub fn recurrence(self, builder: &mut KernelBuilder, recurrence: Recurrence) -> Vec<Node> {
        let Recurrence { direction, step: looped, inputs, results: wanted, .. } = recurrence;
        let carried = &looped.body.carried;
        let results =
            Vec::from_iter(carried.iter().map(|it| Type { unit: Unit::Vector, ..looped.types[&it.result] }));
        let target = |&(place, home): &(usize, Option<View>)| {
            (place, self.target(builder, home, results[place].kind, results[place].range))
        };
        let targets: Vec<(usize, View)> = wanted.iter().map(target).collect();

        let inputs = Inputs::new(builder, inputs);
        let first = |builder: &mut KernelBuilder, pixel: &[Val]| {
            let values = inputs.values(builder, pixel);
            let place = |init| looped.inputs.binary_search(init).expect("it is an input");
            carried.iter().map(|carried| values[place(&carried.init)]).collect()
        };
        let step = |builder: &mut KernelBuilder, before: &[Val], pixel: &[Val], occupied| {
            let values = inputs.values(builder, pixel).into_iter().map(|it| Vals::from_elem(it, 1)).collect();
            LoopEmitter::new(builder, looped, 1, values, occupied).iteration(before)
        };
        let lines = Lines {
            sources: &inputs.sources,
            results: &results,
            targets: &targets,
            totals: None,
            backward: PerAxis::oriented(direction.axis, Some(direction.backward), None),
            start: Start::First(&first),
            step: &step,
            work: inputs.work(builder)
                + pointwise::iteration_work(builder, looped, builder.costs.word_lanes()),
            latency: self.step_latency(looped),
        };
        lines.run(builder, self);
        targets.iter().map(|&(place, view)| builder.load(self.grid(), view, results[place].range)).collect()
    }

    fn target(self, builder: &mut KernelBuilder, home: Option<View>, kind: Kind, range: Range) -> View {
        let home = home.filter(|&home| builder.views[home].holds(kind, range));
        home.unwrap_or_else(|| builder.allocate(self.grid(), Storage::holding(kind, range)))
    }

    /// The cycles of the longest chain from one result of a recurrence to the next.
    fn step_latency(self, looped: &TypedLoop) -> f64 {
        let mut ready: FxHashMap<Value, u32> = looped.body.carried.iter().map(|it| (it.current, 0)).collect();
        looped.body.body.walk_ops(|dest, op| {
            let Some(start) = op.operands().iter().filter_map(|operand| ready.get(operand).copied()).max()
            else {
                return;
            };
            let latency = match (op, looped.types[&dest].kind) {
                (Op::Elem(Elem::Div | Elem::Rem | Elem::Sqrt, _), _) => self.latency.divide,
                (Op::Elem(Elem::Mul, _), _) => self.latency.multiply,
                (Op::Index { .. }, _) => self.latency.vector_load + self.latency.multiply,
                (_, Kind::Float) => self.latency.f32,
                _ => self.latency.integer,
            };
            ready.insert(dest, start + latency);
        });
        ready.into_values().fold(1, u32::max).into()
    }
}
