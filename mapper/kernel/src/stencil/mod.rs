//! Stencil planning: turns a filter over a padded image into the cheapest network of small steps.

mod dilation;
mod extremum;
mod linear;
mod magnitude;
mod median;
mod polynomial;
mod rectangle;

use ir::{Elem, Filter, Kind, Literal, Pass, Range, Tap};
use plan::{Point, Reach};

pub use self::magnitude::magnitude;
use crate::graph::{KernelBuilder, Node, Shifted};

/// Applies a template to an image that is padded or has margins, and notes how.
pub fn apply(builder: &mut KernelBuilder, filter: Filter, taps: &[Tap], padded: Node) -> Node {
    let result = planned(builder, filter, taps, padded);
    let result = builder.crop(result, Range::FULL);
    dilation::dilated(builder, result, padded)
}

fn planned(builder: &mut KernelBuilder, filter: Filter, taps: &[Tap], padded: Node) -> Shifted {
    let offsets: Vec<Point> = taps.iter().map(offset).collect();
    let planned = builder.passes.enabled(Pass::PlanTemplates);
    let (result, how) = match (filter, builder.graph[padded].kind) {
        _ if planned && let Some(by_runs) = rectangle::apply(builder, filter, taps, padded) => by_runs,
        (Filter::Linear, Kind::Float) => ordered_sum(builder, taps, padded),
        (Filter::Linear, _) => linear::apply(builder, taps, padded, planned),
        (Filter::Min, _) => extremum::apply(builder, ir::Combine::Min, &offsets, padded, planned),
        (Filter::Max, _) => extremum::apply(builder, ir::Combine::Max, &offsets, padded, planned),
        (Filter::Median, _) => median::apply(builder, &offsets, padded, planned),
    };
    let name = format!("{filter:?}").to_lowercase();
    builder.note(format!("{name} template of {} taps: {how}", taps.len()));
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

/// The extent for which a plan is costed. Large blocks are cut into strips, so their edges still matter.
fn costed_extent(builder: &KernelBuilder, padded: Node) -> Point {
    let extent = builder.graph[padded].grid.map_or(Point::ONE, |grid| grid.extent);
    Point::new(if builder.costs.vector_bytes.is_some() { 1 } else { extent.x.min(16) }, extent.y.min(16))
}

/// An f32 sum keeps M's order. Equal products and equal partial sums become one node, which neighbouring cells share.
fn ordered_sum(builder: &mut KernelBuilder, taps: &[Tap], padded: Node) -> (Shifted, String) {
    let product = |builder: &mut KernelBuilder, tap: &Tap| {
        let pixel = Shifted { node: padded, offset: offset(tap) };
        if tap.weight == Literal::float(1.0) {
            return pixel;
        }
        let weight = builder.constant(tap.weight);
        builder.elem_at(Elem::Mul, &[pixel, weight.into()])
    };
    let order = ir::taps::sum_order(taps);
    let how = if order.is_sequential() { "in reading order" } else { "by rows and runs" };
    (order.fold(builder, &product, &|builder, a, b| builder.elem_at(Elem::Add, &[a, b])), how.to_string())
}
