//! Plans a rectangle with a long side as two templates, for a target that gives long windows stages of their own.
//!
//! The border rule is applied to the results of the rows, so no row outside the image is computed.
//!
//! ```text
//! box(15, 15) of pad(a)    =>    a column of 15 of pad(a row of 15 of pad(a))
//! ```

use ir::{Axis, Filter, Kind, Range, Tap};
use plan::{Point, Reach, Span};

use crate::graph::{BorderRule, KernelBuilder, Node, Pick, Shifted, Window};

/// `None` unless the taps fill a rectangle with one weight, and the target has a run for one of its sides.
pub fn apply(
    builder: &mut KernelBuilder,
    filter: Filter,
    taps: &[Tap],
    padded: Node,
) -> Option<(Shifted, String)> {
    let reach = Reach::of_taps(taps);
    let extent = reach.growth() + Point::ONE;
    let weight = match filter {
        Filter::Linear if builder.graph[padded].kind == Kind::Int => {
            taps[0].weight.integer().filter(|_| taps.iter().all(|tap| tap.weight == taps[0].weight))?
        }
        Filter::Min | Filter::Max => 1,
        _ => return None,
    };
    let [row, column] = Axis::BOTH.map(|axis| {
        let pick = match filter {
            Filter::Linear => Pick::Sum,
            Filter::Min => Pick::Rank(0),
            _ => Pick::Rank(extent[axis] - 1),
        };
        Window { pick, axis, length: extent[axis] }
    });
    if extent.area() != taps.len() as i64 || !builder.is_run(row) && !builder.is_run(column) {
        return None;
    }
    let first = Shifted { node: padded, offset: Point::along(Axis::X, reach.x.low) };
    let (mut rows, border) = (builder.window_or_run(row, first), builder.graph.unpadded(padded).1);
    // No tile has the rows of the opposite edge at hand.
    if row.length > 1 && reach.y != Span::default() && border != BorderRule::Wrap {
        let scale = if filter == Filter::Linear { i64::from(row.length) } else { 1 };
        let border = border.map(|fill| if scale > 1 { builder.lir.mul(fill, scale) } else { fill });
        let (image, span) = (builder.crop(rows, Range::FULL), reach.y.union(Span::default()));
        rows = builder.padded(image, border, Reach::new(Span::default(), span)).into();
    }
    let whole = builder.window_or_run(column, rows.moved(Point::along(Axis::Y, reach.y.low)));
    let sides = [(row, "row"), (column, "column")].into_iter().filter(|(side, _)| side.length > 1);
    let sides =
        sides.map(|(side, name)| format!("a {name} of {} by {}", side.length, builder.method_name(side)));
    let how = sides.collect::<Vec<_>>().join(", then ");
    Some((builder.weighted_sum(&[(weight, whole)]), how))
}

impl KernelBuilder<'_> {
    /// The algorithm that `window_or_run` leads to.
    pub(super) fn method_name(&self, window: Window) -> &'static str {
        match window.axis {
            _ if self.is_run(window) => "blocks and doubling",
            Axis::X if self.costs.vector_bytes.is_some() => "its taps",
            _ => window.method_name(),
        }
    }
}
