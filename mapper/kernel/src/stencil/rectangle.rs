//! Plans a rectangle with a long side as two templates, for a target that gives long windows stages of their own.
//!
//! The border rule is applied to the results of the rows, so no row outside the image is computed.
//!
//! ```text
//! box(15, 15) of pad(a)    =>    a column of 15 of pad(a row of 15 of pad(a))
//! ```

use ir::{Axis, Elem, Filter, Kind, Literal, Range, Tap};
use plan::{Point, Reach, Span};

use crate::graph::{BorderRule, KernelBuilder, Node, Pick, Shifted, Window};

/// `None` unless the taps fill a rectangle with one weight, and the target has a run for one of its sides.
pub fn apply(
    builder: &mut KernelBuilder,
    filter: Filter,
    taps: &[Tap],
    padded: Node,
) -> Option<(Shifted, String)> {
    let (reach, weight) = (Reach::of_taps(taps), taps[0].weight);
    let [row, column] = Axis::BOTH.map(|axis| {
        let length = reach[axis].growth() + 1;
        let pick = match filter {
            Filter::Linear => Pick::Sum,
            Filter::Min => Pick::Rank(0),
            _ => Pick::Rank(length - 1),
        };
        Window { pick, axis, length }
    });
    let is_box =
        (row.length * column.length) as usize == taps.len() && taps.iter().all(|tap| tap.weight == weight);
    if filter == Filter::Median || !is_box || !builder.is_run(row, padded) && !builder.is_run(column, padded)
    {
        return None;
    }
    // The optimiser has taken a box of f32 apart into runs, in M's order.
    let is_float_sum = filter == Filter::Linear && builder.graph[padded].kind == Kind::Float;
    if is_float_sum && row.length.min(column.length) > 1 {
        return None;
    }
    let mut first = Shifted { node: padded, offset: Point::along(Axis::X, reach.x.low) };
    if is_float_sum && weight != Literal::float(1.0) {
        let weight = builder.constant(weight);
        first = builder.elem_at(Elem::Mul, &[first, weight.into()]);
    }
    let mut rows = builder.window_or_run(row, first);
    let border = builder.graph.unpadded(padded).1;
    // No tile has the rows of the opposite edge at hand.
    let is_summed = filter == Filter::Linear && !is_float_sum;
    if row.length > 1 && column.length > 1 && border != BorderRule::Wrap {
        let border =
            border.map(|fill| if is_summed { builder.lir.mul(fill, i64::from(row.length)) } else { fill });
        let (image, span) = (builder.crop(rows, Range::FULL), reach.y.union(Span::default()));
        rows = builder.padded(image, border, Reach::new(Span::default(), span)).into();
    }
    let whole = builder.window_or_run(column, rows.moved(Point::along(Axis::Y, reach.y.low)));
    let sides = [(row, "row"), (column, "column")].into_iter().filter(|(side, _)| side.length > 1);
    let method =
        |side| if is_float_sum { "additions in M's order" } else { builder.method_name(side, padded) };
    let sides = sides.map(|(side, name)| format!("a {name} of {} by {}", side.length, method(side)));
    let how = sides.collect::<Vec<_>>().join(", then ");
    let scale = weight.integer().filter(|_| is_summed).unwrap_or(1);
    Some((builder.weighted_sum(&[(scale, whole)]), how))
}

impl KernelBuilder<'_> {
    /// The algorithm that `window_or_run` leads to.
    pub(super) fn method_name(&self, window: Window, source: Node) -> &'static str {
        match window.axis {
            _ if self.is_run(window, source) => "blocks and doubling",
            Axis::X
                if self.costs.vector_bytes.is_some()
                    || self.graph[source].grid.is_some_and(|it| it.channels > 1) =>
            {
                "its taps"
            }
            _ => window.method_name(),
        }
    }
}
