//! Reads at affine coordinates: crops, flips, shifts, decimation, zoom and transposition.
//!
//! Each PE first gets its *window*: the source pixels that its block of the result reads. The reads themselves are
//! then local, and are left to the kernel that uses them. Reads of one source share a window, and sources with equal
//! windows, such as the channels of an image, move together.
//!
//! | Step | Module |
//! |---|---|
//! | Find the window along each axis | `window` |
//! | Lay the channels side by side, and pack cells into words | `planes` |
//! | Move whole blocks along an axis, or transpose them | `blocks` |
//! | Move any pixels along an axis | `lines` |
//! | Carry the words of either | `conveyor` |
//!
//! A window that keeps in step with the source's blocks is only a part of them, or of their halos.

mod blocks;
mod conveyor;
mod lines;
mod planes;
mod window;

use ir::{Axis, Range, Storage};
use kernel::graph::{
    Addressing, BorderRule, Grid, KernelBuilder, Node, NodeExpr, NodeInfo, Shifted, Strides, View,
};
use kernel::lower::Resampled;
use plan::{PerAxis, Point, Reach, Span};

use self::lines::Route;
use self::planes::{Planes, swapped};
use self::window::{LineMap, Side, Window};
use crate::blocks::halo;
use crate::geometry::Geometry;

/// The code that fills a halo grows with its width, so a window that reaches further is moved like any other.
const WIDEST_HALO: Range = Range::new(-8, 8);
/// Reads share a window if it is at most this many times as large as their own ones together.
const GROWTH_BY_SHARING: i64 = 2;

/// Reads of one source that share a window.
struct Group {
    source: Node,
    is_variable: bool,
    /// The output that is to hold its first read.
    output: Option<View>,
    movement: Movement,
    /// The cells of the windows that its reads would have by themselves.
    unshared: i64,
    /// Each read's position in the list of all, and its map along each axis of the result.
    reads: Vec<(usize, PerAxis<LineMap>)>,
}

/// All that decides the code that fills a window.
#[derive(Clone, Copy, PartialEq)]
struct Movement {
    from: Grid,
    storage: Storage,
    border: BorderRule,
    swaps_axes: bool,
    /// Along each axis of the result.
    windows: PerAxis<Window>,
}

impl Movement {
    fn cells(self) -> i64 {
        self.windows.x.cells.saturating_mul(self.windows.y.cells)
    }
}

impl Geometry {
    /// A node for each read, whose cells are defined as far past the block as the read reaches.
    pub fn resample(&self, builder: &mut KernelBuilder, reads: &[Resampled]) -> Vec<Node> {
        let (mut groups, mut nodes) = (self.groups(builder, reads), Vec::new());
        while let Some(movement) = groups.first().map(|group| group.movement) {
            let alike: Vec<Group> = groups.extract_if(.., |group| group.movement == movement).collect();
            let windows = match self.halo_for(movement, &alike) {
                Some(reach) => {
                    alike.iter().for_each(|group| self.read_in_step(builder, group, reach, &mut nodes));
                    continue;
                }
                None => self.fill_windows(builder, movement, &alike),
            };
            for (group, &layout) in alike.iter().zip(&windows.layouts) {
                if let Some(output) = group.output.filter(|&output| builder.layout(output) == layout) {
                    let range = builder.range_with_border(group.source, movement.border);
                    nodes.push((group.reads[0].0, builder.load(self.pixels(), output, range)));
                    continue;
                }
                for &(position, maps) in &group.reads {
                    nodes.push((position, self.read_window(builder, group, (layout, windows.storage), maps)));
                }
            }
        }
        nodes.sort_unstable();
        nodes.into_iter().map(|(_, node)| node).collect()
    }

    fn sides(&self) -> PerAxis<Side> {
        PerAxis::from_fn(|axis| Side { size: self.size[axis], block: self.block[axis] })
    }

    fn groups(&self, builder: &KernelBuilder, reads: &[Resampled]) -> Vec<Group> {
        let windows = |reads: &[(usize, PerAxis<LineMap>)]| {
            PerAxis::from_fn(|axis| {
                Window::of(&reads.iter().map(|(_, maps)| maps[axis]).collect::<Vec<_>>(), self.sides()[axis])
            })
        };
        let mut groups: Vec<Group> = Vec::new();
        for (position, &Resampled { source, from, is_variable, map, border, reach, output, .. }) in
            reads.iter().enumerate()
        {
            let swaps_axes = map.x.axis == Axis::Y;
            let map = if swaps_axes { swapped(map) } else { map };
            let read = (position, PerAxis::from_fn(|axis| LineMap::new(map[axis], reach[axis])));
            let (kind, range) = (builder.graph[source].kind, builder.range_with_border(source, border));
            let own = builder.stored_view(source).map(|view| &builder.views[view]);
            let own = own.filter(|view| view.layout().is_some() && view.holds(kind, range));
            let storage = own.map_or(Storage::holding(kind, range), |view| view.storage);
            let movement = Movement { from, storage, border, swaps_axes, windows: windows(&[read]) };
            groups.push(Group {
                source,
                is_variable,
                output,
                movement,
                unshared: movement.cells(),
                reads: vec![read],
            });
        }
        // A window that has grown may then suit a read that it did not suit before.
        let mut shared: Vec<Group> = Vec::new();
        for mut group in groups {
            while let Some((place, movement)) = shared.iter().enumerate().find_map(|(place, other)| {
                let (maps, others) = (group.reads[0].1, other.reads[0].1);
                let is_alike = other.source == group.source
                    && Movement { windows: other.movement.windows, ..group.movement } == other.movement
                    && maps.map(LineMap::slope) == others.map(LineMap::slope);
                let both = is_alike.then(|| windows(&[&other.reads[..], &group.reads].concat()))?;
                let both = Movement { windows: both, ..group.movement };
                (both.cells() <= GROWTH_BY_SHARING * (other.unshared + group.unshared))
                    .then_some((place, both))
            }) {
                let other = shared.remove(place);
                (group.movement, group.unshared) = (movement, group.unshared + other.unshared);
                group.reads.extend(other.reads);
            }
            shared.push(group);
        }
        shared
    }

    /// The halo of the source that holds the windows, if they keep in step with its blocks. Cells in memory that need
    /// no halo are better read from there.
    fn halo_for(&self, movement: Movement, groups: &[Group]) -> Option<Reach> {
        let sides = self.sized(movement.from.image).sides();
        let [x, y] = Axis::BOTH.map(|axis| {
            Span::near(movement.windows[axis].overhang(sides[axis]).filter(|&it| WIDEST_HALO.contains(it))?)
        });
        let reach = Reach::new(x?, y?);
        let is_in_place = reach == Reach::default()
            && !movement.from.fits_registers()
            && groups.iter().all(|group| !group.is_variable);
        (!movement.swaps_axes && !is_in_place).then_some(reach)
    }

    /// Adds the nodes of a group whose window lies within `reach` of the source's block.
    fn read_in_step(
        &self,
        builder: &mut KernelBuilder,
        group: &Group,
        reach: Reach,
        nodes: &mut Vec<(usize, Node)>,
    ) {
        let Movement { from, border, windows, .. } = group.movement;
        let (padded, sides) =
            (builder.pad(from, group.source, border, reach), self.sized(from.image).sides());
        let aligned =
            PerAxis::from_fn(|axis| windows[axis].alignment(sides[axis]).expect("it keeps in step"));
        for &(position, maps) in &group.reads {
            let in_block = Axis::BOTH.map(|axis| {
                let ([first, stride], window) = (windows[axis].strides(maps[axis])?, aligned[axis]);
                Some([window.first + first * window.stride, stride * window.stride].map(|cells| cells as i32))
            });
            let node = match in_block {
                // A source in registers has its readers unrolled, so those must not be larger.
                [Some(x), Some(y)] if self.block.area() <= from.extent.area() => {
                    let [first, stride] = [0, 1].map(|term| Point::new(x[term], y[term]));
                    let strided =
                        NodeExpr::Strided(padded, Box::new(Strides { grid: self.pixels(), first, stride }));
                    builder.node(strided, builder.graph[padded].kind, builder.graph[padded].range)
                }
                _ => {
                    let view = halo::with_halo(builder, padded);
                    let block = Planes::over(from, vec![builder.layout(view)], builder.views[view].storage);
                    let window = Axis::BOTH.into_iter().fold(block, |planes, axis| {
                        planes.sliced(axis, aligned[axis].first, aligned[axis].stride, windows[axis].cells)
                    });
                    self.read_window(builder, group, (window.layouts[0], window.storage), maps)
                }
            };
            nodes.push((position, node));
        }
    }

    /// A plane with the window of each group.
    fn fill_windows(&self, builder: &mut KernelBuilder, movement: Movement, groups: &[Group]) -> Planes {
        let Movement { from, storage, border, swaps_axes, windows } = movement;
        let source = self.sized(from.image);
        let images: Vec<Node> = groups.iter().map(|group| group.source).collect();
        let planes = Planes::of(builder, from, &images, storage);
        let (object, home) = (planes.layouts[0].object, self.home(builder, movement, groups));
        let mut planes = match swaps_axes {
            true => source.move_and_transpose(builder, planes, windows, border, home.as_ref()),
            false => self.move_along_both(builder, planes, source.sides(), windows, border, home.as_ref()),
        };
        if planes.layouts[0].object == object && groups.iter().any(|group| group.is_variable) {
            // A load of the window may be kept for later, when the variable has changed.
            planes = planes.copied(builder);
        }
        planes
    }

    /// The groups' outputs, if those are to hold exactly the windows.
    fn home(
        &self,
        builder: &KernelBuilder,
        Movement { storage, windows, .. }: Movement,
        groups: &[Group],
    ) -> Option<Planes> {
        let layout = |group: &Group| {
            let ([(_, maps)], output) = (&group.reads[..], group.output?) else { return None };
            let is_block = |axis: Axis| {
                windows[axis].strides(maps[axis]) == Some([0, 1])
                    && windows[axis].cells == i64::from(self.block[axis])
            };
            (builder.views[output].storage == storage && Axis::BOTH.into_iter().all(is_block))
                .then(|| builder.layout(output))
        };
        Some(Planes::over(self.pixels(), groups.iter().map(layout).collect::<Option<_>>()?, storage))
    }

    /// Transposes this image's blocks or the windows, whichever are smaller and fit the transposed array.
    fn move_and_transpose(
        &self,
        builder: &mut KernelBuilder,
        planes: Planes,
        windows: PerAxis<Window>,
        border: BorderRule,
        home: Option<&Planes>,
    ) -> Planes {
        let (sides, holders) = (self.sides(), windows.map(|window| window.holders));
        let is_smaller = windows.x.cells * windows.y.cells < self.block.area();
        if self.can_transpose(holders) && (is_smaller || !self.can_transpose(sides.map(Side::used))) {
            let planes = self.move_along_both(builder, planes, sides, swapped(windows), border, None);
            return self.transpose(builder, planes, swapped(holders), home);
        }
        let fitting = PerAxis::from_fn(|axis| {
            let Side { size, block } = sides[axis];
            Side { size, block: block.max((size - 1) / self.array[axis.other()] + 1) }
        });
        let planes =
            self.move_along_both(builder, planes, sides, fitting.map(Window::of_blocks), border, None);
        let is_last =
            Axis::BOTH.into_iter().all(|axis| windows[axis] == Window::of_blocks(swapped(fitting)[axis]));
        let planes = self.transpose(builder, planes, fitting.map(Side::used), home.filter(|_| is_last));
        self.move_along_both(builder, planes, swapped(fitting), windows, border, home)
    }

    /// The axis along which the cells become fewest goes first.
    fn move_along_both(
        &self,
        builder: &mut KernelBuilder,
        planes: Planes,
        sides: PerAxis<Side>,
        windows: PerAxis<Window>,
        border: BorderRule,
        home: Option<&Planes>,
    ) -> Planes {
        let mut axes = Vec::from_iter(
            Axis::BOTH.into_iter().filter(|&axis| windows[axis] != Window::of_blocks(sides[axis])),
        );
        axes.sort_by_key(|&axis| windows[axis].cells * i64::from(sides[axis.other()].block));
        axes.iter().fold(planes, |planes, &axis| {
            let home = home.filter(|_| axes.last() == Some(&axis));
            let (source, window, block) = (sides[axis], windows[axis], i64::from(sides[axis].block));
            let in_one_block = window.alignment(source).filter(|aligned| {
                window.is_inside(source)
                    && aligned.covered.min.div_euclid(block) == aligned.covered.max.div_euclid(block)
            });
            let Some(aligned) = in_one_block else {
                return self.move_lines(builder, planes, Route { axis, source, window, border }, home);
            };
            let planes = planes.sliced(axis, aligned.first.rem_euclid(block), aligned.stride, window.cells);
            self.move_blocks(
                builder,
                planes,
                (axis, window.holders),
                [aligned.blocks, aligned.first.div_euclid(block)],
                home,
            )
        })
    }

    /// One read of a window: with strides where it can be, and otherwise at computed addresses.
    fn read_window(
        &self,
        builder: &mut KernelBuilder,
        group: &Group,
        (mut layout, storage): (Addressing, Storage),
        maps: PerAxis<LineMap>,
    ) -> Node {
        let Movement { windows, border, .. } = group.movement;
        let range = builder.range_with_border(group.source, border);
        let (grid, mut terms) = (self.pixels(), Vec::new());
        for axis in Axis::BOTH {
            let bytes = layout.strides[axis];
            let [first, stride] = windows[axis].strides(maps[axis]).unwrap_or_else(|| {
                terms.push(self.cell_in_window(builder, axis, windows[axis], maps[axis], bytes));
                [0, 0]
            });
            layout.offset = layout.place(Point::along(axis, first as i32), None).offset;
            layout.strides[axis] = bytes.wrapping_mul(stride as i32);
        }
        let view = builder.view_of(layout, storage);
        let Some(bytes) = terms.into_iter().reduce(|x, y| builder.add(x, y)) else {
            return builder.load(grid, view, range);
        };
        let cells = builder.lookup(grid, view, bytes, range);
        // Its cells outside the block must not be taken from a copy of the block.
        builder.graph.insert(NodeInfo { padded: true, ..builder.graph[cells].clone() })
    }

    /// The offset in a window of consecutive pixels that each cell reads, if they are so many `bytes` apart.
    fn cell_in_window(
        &self,
        builder: &mut KernelBuilder,
        axis: Axis,
        window: Window,
        map: LineMap,
        bytes: i32,
    ) -> Node {
        let (Window { pitch, start, divisor, .. }, lir) = (window, &mut builder.lir);
        let index = self.index(lir, axis);
        let corner = lir.mul(index, pitch.rem_euclid(divisor));
        let corner = lir.add(corner, start.rem_euclid(divisor));
        let left_over = lir.rem(corner, divisor);
        let first = lir.add(left_over, map.scale * i64::from(map.span.low) + map.offset - start);

        let with_halo = Grid { extent: self.block + Point::along(axis, map.span.growth()), ..self.pixels() };
        let (first, position) = (builder.uniform(first), builder.position(with_halo, axis));
        let further = builder.mul(position, map.scale);
        let numerator = builder.add(first, further);
        let cell = builder.div(numerator, divisor);
        let node = builder.mul(cell, i64::from(bytes));
        builder.crop(Shifted { node, offset: Point::along(axis, -map.span.low) }, Range::FULL)
    }
}
