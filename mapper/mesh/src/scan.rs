//! Prefix scans. The totals of a block's lines cross the array together. What a PE receives from those before it, its
//! *carries*, starts the scans of its own lines or is added to them.

use ir::{Axis, Combine, Elem, Kind, Range, Storage};
use kernel::graph::{Action, Addressing, Grid, Kernel, KernelBuilder, Node, Region, Shifted, Sweep, View};
use kernel::lower::Scan;
use lir::{Builder, Val};
use plan::Point;

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// The registers that are reserved, and so cannot hold lines in flight.
const WORKING_REGISTERS: i32 = 8;
/// More lines at once would save few hops, and lengthen the code.
const MOST_LINES: i32 = 16;
/// The total of a line is spelt cell by cell up to this length. It bounds the code size.
const LONGEST_LISTED: i32 = 64;

/// A scan of values of one kind and range.
#[derive(Clone, Copy)]
struct Scanner {
    scan: Scan,
    kind: Kind,
    elem: Elem,
    neutral: Val,
    /// The ranges of the results within a block, and within the image.
    local: Range,
    whole: Range,
}

impl Scanner {
    fn link(self) -> Link {
        Link { axis: self.scan.axis, higher: self.scan.backward, edge: Some(self.neutral) }
    }

    fn join(self, lir: &mut Builder, a: Val, b: Val) -> Val {
        let joined = lir.elem(self.elem, &[a, b]);
        lir.assume(joined, self.whole)
    }

    fn join_all(self, builder: &mut KernelBuilder, values: impl IntoIterator<Item = Val>) -> Val {
        values.into_iter().reduce(|a, b| self.join(&mut builder.lir, a, b)).unwrap_or(self.neutral)
    }

    /// The positions in a line of `block`, in the order scanned.
    fn positions(self, block: Point) -> impl Iterator<Item = i32> {
        let Scan { axis, backward, .. } = self.scan;
        (0..block[axis]).map(move |step| if backward { block[axis] - 1 - step } else { step })
    }
}

impl Geometry {
    pub fn scan(&self, builder: &mut KernelBuilder, scan: Scan, source: Node) -> Node {
        let (Scan { combine, axis, backward }, grid) = (scan, self.pixels());
        let pass = self.pass(builder, scan, builder.graph[source].kind, builder.graph[source].range);
        let mut source = self.without_undefined(builder, scan, source);
        if self.block == Point::ONE {
            let own = builder.fold(grid, combine, source);
            let scanned = pass.link().chain(self.used(axis) - 1).combine(builder, combine, own);
            let view =
                builder.view_of_values(grid, Storage::holding(pass.kind, pass.whole), vec![Some(scanned)]);
            return builder.load(grid, view, pass.whole);
        }
        if builder.has_template(source) {
            source = builder.store(grid, source);
        }
        let view =
            builder.allocate_in_memory(grid, Storage::holding(pass.kind, pass.local), Default::default());
        let sweep = Sweep { combine, axis, backward, gate: None, inflow: None };
        let local = builder.sweep_into(sweep, grid, source, pass.local, view);
        if self.used(axis) == 1 {
            return local;
        }

        let end = Point::along(axis, if backward { 0 } else { self.block[axis] - 1 });
        let carries = self.carries(builder, pass, view, end);
        let scanned = builder.elem(pass.elem, &[carries, local]);
        builder.crop(scanned, pass.whole)
    }

    /// A scan from memory to `output`. It reads the block twice, for the lines' totals and then for the result, and so
    /// saves storing a scan of the block. `None` if the source is not stored, or its lines are long.
    pub fn scan_into(
        &self,
        builder: &mut KernelBuilder,
        scan: Scan,
        source: Node,
        output: View,
    ) -> Option<Node> {
        let (Scan { axis, .. }, grid) = (scan, self.pixels());
        let suits = builder.stored_view(source).is_some()
            && !grid.fits_registers()
            && (2..=LONGEST_LISTED).contains(&self.block[axis])
            && self.used(axis) > 1
            && !(scan.backward && self.is_ragged(axis));
        let (kind, range) = suits.then(|| (builder.graph[source].kind, builder.graph[source].range))?;
        let (pass, pixels) = (self.pass(builder, scan, kind, range), builder.in_memory(grid, source));
        let (across, totals) = (axis.other(), self.line_view(builder, pass, axis.other()));
        let start = |builder: &mut KernelBuilder, view: View, line: Val| {
            Some(builder.lir.mul(line, i64::from(builder.layout(view).strides[across])))
        };
        let pixel = |builder: &mut KernelBuilder, line: Val, position: i32| {
            let index = start(builder, pixels, line);
            let pixel = builder.read_cell(pixels, Point::along(axis, position), index);
            builder.lir.assume(pixel, range)
        };
        let lines = Repetition::new(self.block[across], 8 * self.block[axis]);
        lines.each(builder, |builder, line| {
            let cells = Vec::from_iter(pass.positions(self.block).map(|at| pixel(builder, line, at)));
            let (total, index) = (pass.join_all(builder, cells), start(builder, totals, line));
            builder.write_cell(totals, Point::ZERO, index, total, None);
        });
        let carries = self.carries(builder, pass, totals, Point::ZERO);
        let carries = builder.graph[carries].expr.view().expect("the carries are loaded");
        lines.each(builder, |builder, line| {
            let [carry, index] = [carries, output].map(|view| start(builder, view, line));
            let mut prefix = builder.read_cell(carries, Point::ZERO, carry);
            for position in pass.positions(self.block) {
                let own = pixel(builder, line, position);
                prefix = pass.join(&mut builder.lir, prefix, own);
                builder.write_cell(output, Point::along(axis, position), index, prefix, None);
            }
        });
        Some(builder.load(grid, output, pass.whole))
    }

    /// A forward scan that is right only in the image's last column or row.
    pub fn totals(&self, builder: &mut KernelBuilder, combine: Combine, axis: Axis, source: Node) -> Node {
        let (scan, grid, length) = (Scan { combine, axis, backward: false }, self.pixels(), self.block[axis]);
        if !(2..=LONGEST_LISTED).contains(&length) {
            return self.scan(builder, scan, source);
        }
        let pass = self.pass(builder, scan, builder.graph[source].kind, builder.graph[source].range);
        let source = if builder.has_template(source) { builder.store(grid, source) } else { source };
        // The cells past the image's edge are left out, as they are in a backward scan.
        let source = self.without_undefined(builder, Scan { backward: true, ..scan }, source);
        let cells = (1..length).map(|at| Shifted { node: source, offset: Point::along(axis, at) });
        let total = cells.fold(source.into(), |so_far, cell| builder.elem_at(pass.elem, &[so_far, cell]));
        let [own, all] = [(); 2].map(|()| self.line_view(builder, pass, axis.other()));
        let store_line = |builder: &mut KernelBuilder, view: View, value: Shifted| {
            let domain = Region::of(self.block.with(axis, 1));
            builder.flush();
            builder.run(Kernel { grid, domain, actions: vec![Action::store(view, value)] });
            builder.load(grid, view, pass.whole)
        };
        let local = store_line(builder, own, total);
        if self.used(axis) == 1 {
            return local;
        }
        let carries = self.carries(builder, pass, own, Point::ZERO);
        let totals = builder.elem(pass.elem, &[carries, local]);
        let totals = builder.crop(totals, pass.whole);
        store_line(builder, all, totals.into())
    }

    /// The carry of each line, whose total in this block is its cell `end` of `view`.
    fn carries(&self, builder: &mut KernelBuilder, pass: Scanner, view: View, end: Point) -> Node {
        let axis = pass.scan.axis;
        let (lines, stride) = (self.block[axis.other()], builder.layout(view).strides[axis.other()]);
        let carries = self.line_view(builder, pass, axis.other());
        let batches = (lines as u32).div_ceil(most_lines(builder, pass) as u32) as i32;
        let batch = (lines as u32).div_ceil(batches as u32) as i32;
        Repetition::new(batches, 8 * batch + self.used(axis)).step(batch).in_order().each(
            builder,
            |builder, first| {
                // The last batch may overlap the one before.
                let first = builder.lir.min(first, i64::from(lines - batch));
                self.carry(builder, pass, carries, (first, batch), stride, |builder, line| {
                    let total = builder.read_cell(view, end, Some(line));
                    builder.lir.assume(total, pass.local)
                });
            },
        );
        builder
            .note(format!("a scan: the totals of each block's lines cross the array, {batch} in a register"));
        builder.load(self.pixels(), carries, pass.whole)
    }

    /// Scans a small block along both axes. It is read three times: for the totals of its lines each way, and for the
    /// result. The second read overlaps the first scan's hops.
    pub fn scan_both_ways(
        &self,
        builder: &mut KernelBuilder,
        scans: [Scan; 2],
        source: Node,
        home: View,
    ) -> Node {
        let (grid, kind, range) = (self.pixels(), builder.graph[source].kind, builder.graph[source].range);
        let first = self.pass(builder, scans[0], kind, range);
        let second = self.pass(builder, scans[1], kind, first.whole);
        let is_small = Repetition::new(grid.extent.area() as i32, 8).is_unrolled(builder)
            && self.block.x.max(self.block.y) <= most_lines(builder, second);
        if !is_small || self.block == Point::ONE || self.used(Axis::X).min(self.used(Axis::Y)) == 1 {
            return scans.into_iter().fold(source, |source, scan| self.scan(builder, scan, source));
        }
        let source =
            scans.into_iter().fold(source, |source, scan| self.without_undefined(builder, scan, source));
        let (pixels, range) = (builder.in_memory(grid, source), builder.graph[source].range);
        let pixel = |builder: &mut KernelBuilder, cell: Point, index: Option<Val>| {
            let pixel = builder.read_cell(pixels, cell, index);
            builder.lir.assume(pixel, range)
        };
        let [along, across] = scans.map(|scan| scan.axis);
        let (lines, length, zero) = (self.block[across], self.block[along], builder.lir.int(0));

        let (before, stride) =
            (self.line_view(builder, first, across), builder.layout(pixels).strides[across]);
        let carries = self.carry(builder, first, before, (zero, lines), stride, |builder, line| {
            let cells: Vec<Val> =
                (0..length).map(|at| pixel(builder, Point::along(along, at), Some(line))).collect();
            first.join_all(builder, cells)
        });
        let beside = second.join_all(builder, carries);

        // The last line of the result, if there were no other blocks.
        let (last_line, mut total) = (self.line_view(builder, second, along), None);
        for at in first.positions(self.block) {
            let cells: Vec<Val> =
                (0..lines).map(|line| pixel(builder, Point::oriented(along, at, line), None)).collect();
            let so_far = second.join_all(builder, cells.into_iter().chain(total));
            builder.write_cell(last_line, Point::along(along, at), None, so_far, None);
            total = Some(so_far);
        }
        // Each line's first pixel joins its carry now, while the hops leave the memory idle.
        let start = first.positions(self.block).next().expect("a block has a pixel");
        for cell in (0..lines).map(|line| Point::oriented(along, start, line)) {
            let (carry, own) = (builder.read_cell(before, cell, None), pixel(builder, cell, None));
            let prefix = first.join(&mut builder.lir, carry, own);
            builder.write_cell(before, cell, None, prefix, None);
        }
        let (above, stride) =
            (self.line_view(builder, second, along), builder.layout(last_line).strides[along]);
        self.carry(builder, second, above, (zero, length), stride, |builder, at| {
            let own = builder.read_cell(last_line, Point::ZERO, Some(at));
            second.join(&mut builder.lir, own, beside)
        });

        let mut results = vec![None; length as usize];
        for line in second.positions(self.block) {
            let mut prefix = builder.read_cell(before, Point::along(across, line), None);
            for (result, at) in results.iter_mut().zip(first.positions(self.block)) {
                let cell = Point::oriented(along, at, line);
                if at != start {
                    let own = pixel(builder, cell, None);
                    prefix = first.join(&mut builder.lir, prefix, own);
                }
                let previous = result.unwrap_or_else(|| builder.read_cell(above, cell, None));
                let joined = second.join(&mut builder.lir, previous, prefix);
                builder.write_cell(home, cell, None, *result.insert(joined), None);
            }
        }
        builder.note(
            "two scans as one: the totals of a block's lines cross the array each way, in one register",
        );
        builder.load(grid, home, second.whole)
    }

    /// Writes the carries of `count` lines from `first` on, and returns them in no fixed order. `total` takes a line's
    /// number times `stride`.
    ///
    /// The lines share one register, because neighbouring PEs work on different ones. First each total moves on and
    /// takes in its line at `count` PEs. PEs that far apart then hold the same line, so a chain joins them. The results
    /// move on once more, to meet the partial totals of the first stage.
    fn carry(
        &self,
        builder: &mut KernelBuilder,
        pass: Scanner,
        carries: View,
        (first, count): (Val, i32),
        stride: i32,
        total: impl Fn(&mut KernelBuilder, Val) -> Val,
    ) -> Vec<Val> {
        let (axis, link) = (pass.scan.axis, pass.link());
        let (mut partials, mut window) = (Vec::new(), None);
        for line in self.rotating_lines(&mut builder.lir, pass.scan, (first, count), stride) {
            let (own, arrived) =
                (total(builder, line), window.map(|window| link.hop(&mut builder.lir, window, 1)));
            window = Some(pass.join_all(builder, [own].into_iter().chain(arrived)));
            partials.push(arrived);
        }
        let window = window.expect("there is a line");
        let windows = link.chain((self.used(axis) - 2) / count).every(count);
        let mut prefix = windows.fold(builder, pass.elem, [window; 2], pass.whole, |_, window| window);

        let stride = builder.layout(carries).strides[axis.other()];
        let lines = self.rotating_lines(&mut builder.lir, pass.scan, (first, count), stride);
        let finish = |(line, partial): (Val, Option<Val>)| {
            prefix = link.hop(&mut builder.lir, prefix, 1);
            let carry = pass.join_all(builder, [prefix].into_iter().chain(partial));
            builder.write_cell(carries, Point::ZERO, Some(line), carry, None);
            carry
        };
        lines.into_iter().zip(partials).map(finish).collect()
    }

    /// The line that each PE has in each step, times `stride`. It is the one that the PE before had a step ago.
    fn rotating_lines(
        &self,
        lir: &mut Builder,
        scan: Scan,
        (first, count): (Val, i32),
        stride: i32,
    ) -> Vec<Val> {
        let Scan { axis, backward, .. } = scan;
        let index = self.index(lir, axis);
        let position = if backward { lir.sub(i64::from(self.array[axis] - 1), index) } else { index };
        let offset = |lir: &mut Builder, position: Val| {
            let rotation = lir.rem(position, i64::from(count));
            let line = lir.add(rotation, first);
            lir.mul(line, i64::from(stride))
        };
        let mut lines = vec![offset(lir, position)];
        for step in 1..count {
            let at_edge = lir.int((-step).into());
            let edge = offset(lir, at_edge);
            lines.push(lir.neighbour(lines[step as usize - 1], axis, backward, Some(edge)));
        }
        lines
    }

    fn pass(&self, builder: &mut KernelBuilder, scan: Scan, kind: Kind, range: Range) -> Scanner {
        let Scan { combine, axis, .. } = scan;
        let of = |count: i32| if combine == Combine::Sum { range.sum_of(0, count as u64) } else { range };
        let neutral = builder.lir.constant(combine.identity(kind, range));
        Scanner {
            scan,
            kind,
            elem: combine.elem(kind),
            neutral,
            local: of(self.block[axis]),
            whole: of(self.size[axis]),
        }
    }

    /// The cells past the image's edge come last in a forward scan, but first in a backward one.
    fn without_undefined(&self, builder: &mut KernelBuilder, scan: Scan, source: Node) -> Node {
        if !scan.backward || !self.is_ragged(scan.axis) {
            return source;
        }
        let neutral = scan.combine.identity(builder.graph[source].kind, builder.graph[source].range);
        let (inside, neutral) =
            (self.inside_along(builder, self.pixels(), scan.axis), builder.constant(neutral));
        builder.select(inside, source, neutral)
    }

    /// A view that varies only along `axis`, for results of `pass`.
    fn line_view(&self, builder: &mut KernelBuilder, pass: Scanner, axis: Axis) -> View {
        let storage = Storage::holding(pass.kind, pass.whole);
        let row = builder.allocate_in_memory(
            Grid::pixels(Point::new(self.block[axis], 1)),
            storage,
            Default::default(),
        );
        let layout = builder.layout(row);
        builder.view_of(Addressing { strides: Point::along(axis, layout.strides.x), ..layout }, storage)
    }
}

/// How many lines can be in flight at once. Each keeps a partial total and an address.
fn most_lines(builder: &KernelBuilder, pass: Scanner) -> i32 {
    let each = builder.costs.words(pass.kind, pass.whole) as i32 + 1;
    ((builder.costs.registers as i32 - WORKING_REGISTERS) / each).clamp(1, MOST_LINES)
}
