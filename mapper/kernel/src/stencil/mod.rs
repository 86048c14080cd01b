//! Template planning: turns a filter over a padded image into the cheapest network of small steps.

mod extremum;
mod linear;
mod magnitude;
mod median;
mod polynomial;

use ir::{Elem, Filter, Kind, Literal, Pass, Range, Tap};

pub use self::magnitude::magnitude;
use crate::nest::{Nests, Node, Point, Reach, Read};

impl Nests<'_> {
    /// Applies a template to an image that is padded or has margins, and notes the plan.
    pub fn template(&mut self, filter: Filter, taps: &[Tap], padded: Node) -> Node {
        let result = planned(self, filter, taps, padded);
        self.crop(result, Range::FULL)
    }
}

fn planned(nests: &mut Nests, filter: Filter, taps: &[Tap], padded: Node) -> Read {
    let offsets: Vec<Point> = taps.iter().map(offset).collect();
    let planned = nests.passes.enabled(Pass::PlanTemplates);
    let (result, how) = match (filter, nests.graph[padded].kind) {
        (Filter::Linear, Kind::Float) => ordered_sum(nests, taps, padded),
        (Filter::Linear, _) => linear::apply(nests, taps, padded, planned),
        (Filter::Min, _) => extremum::apply(nests, ir::Combine::Min, &offsets, padded, planned),
        (Filter::Max, _) => extremum::apply(nests, ir::Combine::Max, &offsets, padded, planned),
        (Filter::Median, _) => median::apply(nests, &offsets, padded, planned),
    };
    let name = format!("{filter:?}").to_lowercase();
    nests.note(format!("{name} template of {} taps: {how}", taps.len()));
    result
}

fn offset(tap: &Tap) -> Point {
    Point::new(tap.dx, tap.dy)
}

/// The extent of the rectangle that the offsets fill, if they do.
fn rectangle(offsets: &[Point]) -> Option<Point> {
    let extent = Reach::around(offsets.iter().copied()).growth() + Point::ONE;
    (extent.area() == offsets.len() as i64).then_some(extent)
}

/// The cells that a plan is costed for: large blocks are cut into strips, so their edges do not vanish.
fn costed_extent(nests: &Nests, padded: Node) -> Point {
    let extent = nests.graph[padded].grid.map_or(Point::ONE, |grid| grid.extent);
    Point::new(if nests.costs.streaming.is_some() { 1 } else { extent.x.min(16) }, extent.y.min(16))
}

/// An f32 sum keeps M's order. Equal products and equal partial sums become one node, which neighbouring cells share.
fn ordered_sum(nests: &mut Nests, taps: &[Tap], padded: Node) -> (Read, String) {
    let product = |nests: &mut Nests, tap: &Tap| {
        let pixel = Read { node: padded, offset: offset(tap) };
        if tap.weight == Literal::float(1.0) {
            return pixel;
        }
        let weight = nests.constant(tap.weight);
        nests.elem_at(Elem::Mul, &[pixel, weight.into()])
    };
    let order = ir::taps::sum_order(taps);
    let how = if order.is_sequential() { "in reading order" } else { "by rows and runs" };
    (order.fold(nests, &product, &|nests, a, b| nests.elem_at(Elem::Add, &[a, b])), how.to_string())
}
