//! Chooses how each template is computed. Every form gives the bits that the template does.
//!
//! | Template | Form |
//! |---|---|
//! | A long run along a row | Lines of the results for 4, 16 and 64 neighbours |
//! | A long run down a column | A running sum, or a chain of minima or maxima of three rows |
//! | Integers, and the product of a column and a row | The column, then the row |
//! | An f32 sum with rows that repeat | Each row's sum once, in the language's order |
//! | Any other | Every tap, with one product for each distinct integer weight |

use std::collections::BTreeMap;
use std::sync::Arc;

use ir::taps::{is_rank_one, is_rectangle, rows, sum_order};
use ir::{Border, Combine, Elem, Filter, Kind, Literal, Range, Tap};
use num_integer::Integer;
use plan::{Buffer, Point, Reach};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Id, LineId, Node, Work};
use super::medians::median;

/// A shorter run is read tap by tap.
const LONG_RUN: usize = 8;
/// With no more taps, one loop is faster than two.
const MOST_UNSEPARATED: usize = 9;
/// An f32 template up to this side is added in reading order.
const SHORT_SIDE: i32 = 5;

/// An image whose neighbours are read.
#[derive(Clone, Copy)]
pub struct Window {
    pub source: Id,
    pub border: Border<Id>,
    /// Where its rows lie in memory, if they do.
    pub stored: Option<Buffer>,
}

/// The lines that hold an operation's results for some neighbours along a row, by their first line, weight and length.
#[derive(Default)]
pub struct Stencils(FxHashMap<(LineId, Elem, Literal, i32), LineId>);

/// A part of a sum along a row.
enum Term {
    /// Equal taps that have been added by halves. Their number is a power of two.
    Block(Tap, i32),
    Node(Id),
}

impl Window {
    fn computed(source: Id, border: Border<Id>) -> Self {
        Self { source, border, stored: None }
    }

    pub fn line(self, graph: &mut Graph) -> LineId {
        graph.line(self.source, Some(self.border))
    }

    pub fn shifted(self, graph: &mut Graph, offset: Point) -> Id {
        self.pixels(graph, &[Tap::unit(offset.x, offset.y)])[0]
    }

    /// The pixel under each tap. Rows in memory are only copied if they need margins.
    pub fn pixels(self, graph: &mut Graph, taps: &[Tap]) -> Vec<Id> {
        let stored =
            self.stored.filter(|_| self.border.constant().is_none() && taps.iter().all(|tap| tap.dx == 0));
        let pixel = |tap: &Tap| match stored {
            Some(_) if tap.dy == 0 => self.source,
            Some(buffer) => {
                let source = &graph.nodes[self.source];
                graph.add(Node::Load { buffer, dy: tap.dy, border: self.border }, source.kind, source.range)
            }
            None => {
                let line = self.line(graph);
                graph.tap(line, Point::new(tap.dx, tap.dy))
            }
        };
        taps.iter().map(pixel).collect()
    }
}

impl Stencils {
    pub fn filter(&mut self, graph: &mut Graph, filter: Filter, window: Window, taps: &Arc<[Tap]>) -> Id {
        let kind = graph.nodes[window.source].kind;
        let unweighted = || Vec::from_iter(taps.iter().map(|tap| Tap::unit(tap.dx, tap.dy)));
        match filter {
            Filter::Median => median(graph, window, taps),
            Filter::Linear if kind == Kind::Float => self.float_sum(graph, window, taps),
            Filter::Linear => self.in_any_order(graph, Elem::Add, window, taps),
            Filter::Min => self.in_any_order(graph, Combine::Min.elem(kind), window, &unweighted()),
            Filter::Max => self.in_any_order(graph, Combine::Max.elem(kind), window, &unweighted()),
        }
    }

    fn in_any_order(&mut self, graph: &mut Graph, elem: Elem, window: Window, taps: &[Tap]) -> Id {
        let growth = Reach::of_taps(taps).growth();
        if let Some([column, row]) =
            factors(taps).filter(|_| growth.area() > 0 && taps.len() > MOST_UNSEPARATED)
        {
            let columns = self.in_any_order(graph, elem, window, &column);
            let total = if elem == Elem::Add { column.iter().map(weight).sum() } else { 1 };
            let border = window.border.map(|fill| graph.with_int(Elem::Mul, fill, total));
            return self.in_any_order(graph, elem, Window::computed(columns, border), &row);
        }
        let follows = |a: &Tap, b: &Tap| {
            *b == if growth.x == 0 { Tap { dy: a.dy + 1, ..*a } } else { Tap { dx: a.dx + 1, ..*a } }
        };
        // The terms of each weight.
        let (mut terms, mut single) = (BTreeMap::<i64, Vec<Id>>::new(), Vec::new());
        for run in taps.chunk_by(follows) {
            let unweighted = Vec::from_iter(run.iter().map(|tap| Tap::unit(tap.dx, tap.dy)));
            let whole = match run[0] {
                _ if run.len() < LONG_RUN => None,
                Tap { dx: 0, .. } if growth.x == 0 => down_column(graph, elem, window, &unweighted),
                Tap { dy: 0, .. } if growth.x > 0 => Some(self.along_row(graph, elem, window, &unweighted)),
                _ => None,
            };
            match whole {
                Some(whole) => terms.entry(weight(&run[0])).or_default().push(whole),
                None => single.extend(run),
            }
        }
        for (tap, pixel) in single.iter().zip(window.pixels(graph, &single)) {
            terms.entry(weight(tap)).or_default().push(pixel);
        }
        // The negative weights come last, and are subtracted.
        let total = terms.into_iter().rev().fold(None, |total, (weight, terms)| {
            let term = combined(graph, elem, &terms);
            let (elem, weight) = if total.is_some() && weight < 0 {
                (Elem::Sub, weight.wrapping_neg())
            } else {
                (elem, weight)
            };
            let product = graph.with_int(Elem::Mul, term, weight);
            Some(total.map_or(product, |total| graph.elem(elem, &[total, product])))
        });
        total.expect("a template has a tap")
    }

    fn float_sum(&mut self, graph: &mut Graph, window: Window, taps: &[Tap]) -> Id {
        let growth = Reach::of_taps(taps).growth();
        if growth.x == 0 || growth.x.max(growth.y) < SHORT_SIDE {
            let pixels = window.pixels(graph, taps);
            return in_order(graph, taps, &pixels);
        }
        // The rows are added like the taps of a column, in which equal rows have equal weights.
        let level = |row: &[Tap]| Vec::from_iter(row.iter().map(|&tap| Tap { dy: 0, ..tap }));
        let (own_rows, levelled) = (Vec::from_iter(rows(taps)), Vec::from_iter(rows(taps).map(level)));
        let (mut column, mut sums) = (Vec::new(), FxHashMap::default());
        for (own, row) in own_rows.iter().zip(&levelled) {
            let (dy, first) = (own[0].dy, levelled.iter().position(|other| other == row).unwrap_or(0));
            let repeats = levelled.iter().filter(|other| *other == row).count() > 2 && row.len() > 2;
            let sum = if growth.y == 0 && dy == 0 {
                self.along_row(graph, Elem::Add, window, row)
            } else if repeats || has_long_run(row) {
                let sum = self.along_row(graph, Elem::Add, window, row);
                let border = window.border.map(|fill| in_order(graph, row, &vec![fill; row.len()]));
                Window::computed(sum, border).shifted(graph, Point::new(0, dy))
            } else {
                let pixels = window.pixels(graph, own);
                in_order(graph, own, &pixels)
            };
            column.push(Tap { dx: 0, dy, weight: Literal::Int(first as i64) });
            sums.insert(dy, sum);
        }
        sum_order(&column).fold(graph, &|_, tap| sums[&tap.dy], &|graph, a, b| graph.elem(Elem::Add, &[a, b]))
    }

    /// Combines the products of one row's taps, in the order of an f32 sum.
    fn along_row(&mut self, graph: &mut Graph, elem: Elem, window: Window, row: &[Tap]) -> Id {
        let (line, shares) = (window.line(graph), has_long_run(row));
        let node = |(stencils, graph): &mut (&mut Self, &mut Graph), term| match term {
            Term::Block(first, length) => stencils.block(graph, elem, line, first, length),
            Term::Node(id) => id,
        };
        let mut context = (self, graph);
        let total = sum_order(row).fold(
            &mut context,
            &|_, &tap| Term::Block(tap, 1),
            &|context, a, b| match (a, b) {
                (Term::Block(a, length), Term::Block(b, other))
                    if shares && length == other && b == (Tap { dx: a.dx + length, ..a }) =>
                {
                    Term::Block(a, 2 * length)
                }
                (a, b) => {
                    let operands = [node(context, a), node(context, b)];
                    Term::Node(context.1.elem(elem, &operands))
                }
            },
        );
        node(&mut context, total)
    }

    /// Combines `length` equal taps by halves. Every second level has a line, which all its blocks share.
    fn block(&mut self, graph: &mut Graph, elem: Elem, source: LineId, first: Tap, length: i32) -> Id {
        if length == 1 {
            let pixel = graph.tap(source, Point::new(first.dx, 0));
            return graph.with(Elem::Mul, pixel, first.weight);
        }
        let halves = |stencils: &mut Self, graph: &mut Graph, dx: i32| {
            let half = |dx| stencils.block(graph, elem, source, Tap { dx, ..first }, length / 2);
            let halves = [dx, dx + length / 2].map(half);
            graph.elem(elem, &halves)
        };
        if length.ilog2() % 2 == 1 {
            return halves(self, graph, first.dx);
        }
        let key = (source, elem, first.weight, length);
        if !self.0.contains_key(&key) {
            // The line of the level below is made first, so that the two do not nest.
            self.block(graph, elem, source, first, length / 4);
            let line = graph.extended_line(|graph| halves(self, graph, 0));
            self.0.insert(key, line);
        }
        graph.tap(self.0[&key], Point::new(first.dx, 0))
    }
}

fn weight(tap: &Tap) -> i64 {
    tap.weight.integer().unwrap_or(1)
}

fn has_long_run(row: &[Tap]) -> bool {
    row.chunk_by(|a, b| *b == Tap { dx: a.dx + 1, ..*a }).any(|run| run.len() >= LONG_RUN)
}

/// The column and the row whose product some integer taps are.
fn factors(taps: &[Tap]) -> Option<[Vec<Tap>; 2]> {
    (taps.iter().all(|tap| i32::try_from(weight(tap)).is_ok_and(|it| it != 0)) && is_rank_one(taps))
        .then_some(())?;
    let common = rows(taps).fold(0, |common, row| weight(&row[0]).gcd(&common));
    let tap = |dx, dy, weight| Tap { dx, dy, weight: Literal::Int(weight) };
    let column = Vec::from_iter(rows(taps).map(|row| tap(0, row[0].dy, weight(&row[0]) / common)));
    let row = rows(taps).next()?.iter().map(|it| tap(it.dx, 0, weight(it) / weight(&column[0]))).collect();
    Some([column, row])
}

fn combined(graph: &mut Graph, elem: Elem, terms: &[Id]) -> Id {
    terms[1..].iter().fold(terms[0], |total, &term| graph.elem(elem, &[total, term]))
}

/// The sum of the products of some taps and their pixels, in the language's order.
fn in_order(graph: &mut Graph, taps: &[Tap], pixels: &[Id]) -> Id {
    let pixels: FxHashMap<&Tap, Id> = taps.iter().zip(pixels.iter().copied()).collect();
    let product = |graph: &mut Graph, tap: &Tap| graph.with(Elem::Mul, pixels[tap], tap.weight);
    sum_order(taps).fold(graph, &product, &|graph, a, b| graph.elem(Elem::Add, &[a, b]))
}

/// Combines an unbroken run of the point's own column, if there is a faster way than tap by tap.
fn down_column(graph: &mut Graph, elem: Elem, mut window: Window, run: &[Tap]) -> Option<Id> {
    debug_assert!(is_rectangle(run));
    let rows = [run[0].dy, run[run.len() - 1].dy];
    if elem == Elem::Add {
        let source = window.line(graph);
        let range: Range = graph.lines[source].range.sum_of(1, run.len() as u64);
        let line = graph.phase(Work::RunningSum { source, rows }, Vec::new(), &[(Kind::Int, range)], None)[0];
        return Some(graph.tap(line, Point::ZERO));
    }
    // Symmetric steps compose under each border rule. Only the first needs to see a border's constant: if the whole run
    // leaves the image, so does the first step around the nearest row inside.
    let radius = Some(rows[1].min(-rows[0])).filter(|&radius| 2 * radius + 1 >= LONG_RUN as i32)?;
    let mut terms =
        window.pixels(graph, &Vec::from_iter(run.iter().copied().filter(|tap| tap.dy.abs() > radius)));
    let mut reached = 0;
    while reached < radius {
        let step = (2 * reached + 1).min(radius - reached);
        let pixels = window.pixels(graph, &[-step, 0, step].map(|dy| Tap::unit(0, dy)));
        let border = if window.border.constant().is_some() { Border::Nearest } else { window.border };
        (window, reached) = (Window::computed(combined(graph, elem, &pixels), border), reached + step);
    }
    terms.push(window.source);
    Some(combined(graph, elem, &terms))
}
