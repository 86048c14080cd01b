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
    if filter == Filter::Median || !is_box || !builder.is_run(row) && !builder.is_run(column) {
        return None;
    }
    // An f32 is rounded after its product, so only an integer's weight can wait until the end.
    let (is_sum, mut source) = (filter == Filter::Linear, Shifted::from(padded));
    let is_float_sum = is_sum && builder.graph[padded].kind == Kind::Float;
    let factor = (is_float_sum && weight != Literal::float(1.0)).then(|| builder.constant(weight));
    let row_of = |builder: &mut KernelBuilder, source: Shifted, is_run: bool| {
        let terms = factor.map_or(source, |factor| builder.elem_at(Elem::Mul, &[source, factor.into()]));
        line(builder, row, terms, is_run)
    };
    source = row_of(builder, source.moved(Point::along(Axis::X, reach.x.low)), builder.is_run(row));
    let border = builder.graph.unpadded(padded).1;
    // No tile has the rows of the opposite edge at hand.
    if (row.length > 1 || factor.is_some()) && reach.y != Span::default() && border != BorderRule::Wrap {
        let border = border.map(|fill| match (is_sum, is_float_sum) {
            (false, _) => fill,
            (true, false) => builder.lir.mul(fill, i64::from(row.length)),
            (true, true) => {
                let fill = builder.uniform(fill);
                let sum = row_of(builder, fill.into(), false);
                builder.as_uniform(sum.node).expect("its terms are")
            }
        });
        let (image, span) = (builder.crop(source, Range::FULL), reach.y.union(Span::default()));
        source = builder.padded(image, border, Reach::new(Span::default(), span)).into();
    }
    let whole =
        line(builder, column, source.moved(Point::along(Axis::Y, reach.y.low)), builder.is_run(column));
    let sides = [(row, "row"), (column, "column")].into_iter().filter(|(side, _)| side.length > 1);
    let method = |side| if is_float_sum { "additions in M's order" } else { builder.method_name(side) };
    let sides = sides.map(|(side, name)| format!("a {name} of {} by {}", side.length, method(side)));
    let how = sides.collect::<Vec<_>>().join(", then ");
    let scale = weight.integer().filter(|_| is_sum).unwrap_or(1);
    Some((builder.weighted_sum(&[(scale, whole)]), how))
}

/// A window from `source` on. A short sum of f32 is spelt out, since a window would change its order.
fn line(builder: &mut KernelBuilder, window: Window, source: Shifted, is_run: bool) -> Shifted {
    if is_run || window.pick != Pick::Sum || builder.graph[source.node].kind != Kind::Float {
        return builder.window_or_run(window, source);
    }
    let taps = Vec::from_iter((0..window.length).map(|step| Tap::unit(step, 0)));
    let cell = |_: &mut KernelBuilder, tap: &Tap| source.moved(Point::along(window.axis, tap.dx));
    ir::taps::sum_order(&taps).fold(builder, &cell, &|builder, a, b| builder.elem_at(Elem::Add, &[a, b]))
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
