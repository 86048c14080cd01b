//! Region growing on rows of bits. Sweeps go down and up in turn until one changes nothing. Each row takes in
//! the row before it and the ends of its neighbouring words, and then fills the runs of each word.

use ir::{Kind, Range, Storage};
use kernel::graph::{BorderRule, KernelBuilder, Node, Shifted, View};
use lir::{Builder, Unit, Val, Var};
use plan::{PerAxis, Point, Reach};

use crate::bits::WORD_BITS;
use crate::dsp::Dsp;
use crate::stream::{Strip, StripWork};
use crate::walk::{Order, for_each_column, row_of};

const WORD: i64 = u32::MAX as i64;
const TOP_BIT: i64 = WORD_BITS as i64 - 1;
/// About how long one vector of a row takes.
const ROW_CYCLES: f64 = 32.0;

#[derive(Clone, Copy)]
struct Growth {
    dsp: Dsp,
    set: View,
    allowed: View,
    diagonal: bool,
}

impl Dsp {
    pub fn grow_region(
        self,
        builder: &mut KernelBuilder,
        [seed, allowed]: [Node; 2],
        diagonal: bool,
        home: View,
    ) -> Node {
        builder.note("a region grows by sweeps down and up its rows of bits");
        let seed = builder.and(seed, allowed);
        let ([set, allowed], has_seeds) = self.pack(builder, [seed, allowed]);
        let region = Growth { dsp: self, set, allowed, diagonal };
        let lir = &mut builder.lir;
        // The first sweep proves nothing, since none has gone the other way before it.
        let (has_turned, no, yes) =
            (lir.variable(Kind::Bool, Unit::Scalar, Range::BOOL), lir.bool(false), lir.bool(true));
        lir.set(has_turned, no);
        let scope = builder.enter_scope();
        builder.lir.begin_if(has_seeds);
        builder.lir.begin_loop();
        for backward in [false, true] {
            let is_settled = region.sweep(builder, backward);
            let lir = &mut builder.lir;
            let counts = if backward { yes } else { lir.get(has_turned) };
            let is_done = lir.and(is_settled, counts);
            lir.break_if(is_done);
        }
        builder.lir.set(has_turned, yes);
        builder.leave_scope(scope);
        builder.lir.end();
        builder.lir.end();
        self.unpack(builder, set, home)
    }
}

impl Growth {
    /// Gives whether nothing has changed.
    fn sweep(self, builder: &mut KernelBuilder, backward: bool) -> Val {
        let (grid, lanes, words) =
            (self.dsp.word_grid(), builder.costs.word_lanes(), Range::of(Storage::U32));
        let [set, allowed] = [self.set, self.allowed].map(|view| builder.load(grid, view, words));
        let start =
            if grid.extent.x > lanes as i32 { self.with_neighbouring_words(builder, set) } else { set };
        let (resident, zero) = (builder.resident_bytes, builder.lir.int(0));
        builder.lir.set_lanes(lanes);
        let carries = row_of(builder, grid.extent.x, Storage::U32, Some(zero));
        let changes = builder.lir.variable(Kind::Int, Unit::Vector, words);
        builder.lir.set(changes, zero);
        builder.lir.set_lanes(0);
        let mut body = |builder: &mut KernelBuilder, strip: &Strip| {
            self.sweep_strip(builder, strip, carries, changes, backward)
        };
        let (sources, cycles_per_pixel) =
            (&[set, allowed, start], ROW_CYCLES / f64::from(lanes.min(grid.extent.x as u32)));
        self.dsp.for_each_strip(
            builder,
            grid,
            StripWork {
                sources,
                targets: &[self.set],
                backward: PerAxis::new(false, backward),
                widest: None,
                column_lanes: None,
                needs_planes: false,
                cycles_per_pixel,
                loops_per_strip: 0.0,
                body: &mut body,
            },
        );
        builder.resident_bytes = resident;
        let has_changed = self.dsp.is_any_set(builder, changes);
        builder.lir.not(has_changed)
    }

    /// The set with what touches it from the words on either side, which carries it from one vector to the next.
    fn with_neighbouring_words(self, builder: &mut KernelBuilder, set: Node) -> Node {
        let (rows, zero) = (i32::from(self.diagonal), builder.lir.int(0));
        let reach = Reach::around([Point::new(-1, -rows), Point::new(1, rows)]);
        let padded = builder.pad(self.dsp.word_grid(), set, BorderRule::Constant(zero), reach);
        let [left, right] = [-1, 1].map(|x| {
            let words: Vec<Node> = (-rows..=rows)
                .map(|y| builder.crop(Shifted { node: padded, offset: Point::new(x, y) }, Range::FULL))
                .collect();
            words[1..].iter().fold(words[0], |all, &word| builder.or(all, word))
        });
        let (lowest, highest) = (builder.shr(left, TOP_BIT), builder.shl(right, TOP_BIT));
        let highest = builder.and(highest, WORD);
        let ends = builder.or(lowest, highest);
        builder.or(set, ends)
    }

    fn sweep_strip(
        self,
        builder: &mut KernelBuilder,
        strip: &Strip,
        carries: View,
        changes: Var,
        backward: bool,
    ) {
        let views @ [set, allowed, start, target] =
            [strip.sources[0], strip.sources[1], strip.sources[2], strip.targets[0]];
        builder.lir.set_lanes(builder.costs.word_lanes());
        for_each_column(builder, self.dsp.word_grid().extent.x, 1, false, |builder, column| {
            let (at_carry, inside) = (Some(column.start(builder, carries)), column.vectors[0].inside);
            let carry = builder.read_cell(carries, Point::ZERO, at_carry);
            let previous = builder.lir.variable(Kind::Int, Unit::Vector, Range::of(Storage::U32));
            builder.lir.set(previous, carry);
            let order = if backward { Order::Upward } else { Order::Downward };
            column.for_each_row(builder, strip, &views, order, |builder, at| {
                let mut read = |view: View, at| {
                    let words = builder.read_cell(view, Point::ZERO, at);
                    inside.map_or(words, |inside| builder.lir.select(inside, words, 0))
                };
                let (old, allowed) = (read(set, at[0]), read(allowed, at[1]));
                let start = if start == set { old } else { read(start, at[2]) };
                let lir = &mut builder.lir;
                let before = lir.get(previous);
                let new = self.row(lir, start, before, allowed);
                let (so_far, change) = (lir.get(changes), lir.xor(new, old));
                let so_far = lir.or(so_far, change);
                lir.set(changes, so_far);
                lir.set(previous, new);
                builder.write_cell(target, Point::ZERO, at[3], new, None);
            });
            let carry = builder.lir.get(previous);
            builder.write_cell(carries, Point::ZERO, at_carry, carry, None);
        });
        builder.lir.set_lanes(0);
    }

    fn row(self, lir: &mut Builder, start: Val, before: Val, allowed: Val) -> Val {
        let reached = lir.or(start, before);
        let own = lir.and(reached, allowed);
        // A diagonal step needs no allowed pixel on its way.
        let source = if self.diagonal { lir.or(own, before) } else { own };
        let (zero, lanes) = (lir.int(0), i64::from(lir.lanes()));
        let (left, right) = (
            lir.shuffle([zero, source], |lane| lane + lanes - 1),
            lir.shuffle([source, zero], |lane| lane + 1),
        );
        let mut beside = vec![lir.shr(left, TOP_BIT), lir.shl(right, TOP_BIT)];
        if self.diagonal {
            beside.extend([lir.shr(before, 1), lir.shl(before, 1)]);
        }
        let touched = beside.into_iter().fold(own, |all, bits| lir.or(all, bits));
        let seeds = lir.and(touched, allowed);
        fill_runs(lir, seeds, allowed)
    }
}

/// The runs of `allowed` that hold a seed. Upward, an addition's carries do it; downward, doubling steps.
fn fill_runs(lir: &mut Builder, seeds: Val, allowed: Val) -> Val {
    let carried = lir.add(allowed, seeds);
    let cleared = lir.xor(carried, -1);
    let above = lir.and(allowed, cleared);
    let (mut set, mut open) = (lir.or(seeds, above), allowed);
    for distance in (0..WORD_BITS.ilog2()).map(|level| 1i64 << level) {
        let moved = lir.shr(set, distance);
        let arrived = lir.and(moved, open);
        set = lir.or(set, arrived);
        let further = lir.shr(open, distance);
        open = lir.and(open, further);
    }
    lir.assume(set, Range::of(Storage::U32))
}
