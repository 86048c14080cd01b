//! Writes a nest over an image as a *pass*: phases that go down a band of rows together.
//!
//! ```c
//! for (int32_t y = top - 2; y < bottom; y++) {
//!     if (is_needed(y + 1, 1, top, height0)) pass0_phase0(f, y + 1, line_row(&lines[0], y + 1));
//!     if (y >= top) pass0_phase1(f, lines, y, ROW(uint8_t, f->out_edges, y));
//! }
//! ```
//!
//! Each phase is a function with one plain loop over a row. It has no test for a border, since the line buffers that it
//! reads have margins, and it writes through `restrict` pointers. That is what a C compiler needs to vectorise it.
//!
//! | Step | Module |
//! |---|---|
//! | Stages become nodes, lines and phases | `stages`, `stencils`, `medians`, `graph` |
//! | The order of the phases, their leads, and the sizes of the lines | `schedule` |
//! | Each phase's function | `row`, `phases`, `loops`, `sinks` |
//! | The band's function, and its call | This one |

mod graph;
mod loops;
mod medians;
mod phases;
mod row;
mod schedule;
mod sinks;
mod stages;
mod stencils;

use ir::{Axis, Border, LoopKind, Size, Value};
use plan::{Domain, Nest, Routine, Sink};

use self::graph::{Id, LineId, Work};
pub use self::loops::PATIENCE;
use self::row::{Pass, Row};
use self::schedule::{Schedule, Timing};
pub use self::sinks::accumulate;
use self::sinks::{Total, member};
use crate::arithmetic::c_type;
use crate::memory::overwritten;
use crate::prepare::runs_upwards;
use crate::symbols::{Symbols, columns, sides};
use crate::text::{Code, initialiser, plus, quotation};

/// Fewer pixels than this are not worth a thread.
const PIXELS_OF_A_BAND: u32 = 16_384;
/// A band is at least this many times as high as the rows that it computes beyond each edge.
const ROWS_FOR_EACH_OF_HALO: i32 = 4;

pub struct Written {
    pub functions: String,
    /// The scratch memory that a band needs, if any.
    pub bytes: Option<String>,
    /// The scalars that it reads from the frame.
    pub scalars: Vec<Value>,
}

/// Writes the call into `caller`, which returns `stopped` if the pass is.
pub fn write(
    symbols: &Symbols,
    nest: &Nest,
    size: Size,
    name: String,
    caller: &mut Code,
    stopped: &str,
) -> Written {
    let (mut graph, last, loaded) = stages::translate(symbols, nest, size);
    let schedule = Schedule::of(&mut graph, last);
    let pass = Pass { symbols, nest, name, size, graph, schedule, loaded };
    let totals = Vec::from_iter(nest.sinks.iter().filter_map(|sink| Some((sink, Total::of(&pass, sink)?))));
    let (name, lines) = (&pass.name, &pass.schedule.lines);

    let mut functions = String::new();
    let head = if totals.is_empty() { "0".into() } else { format!("sizeof(struct {name}_totals)") };
    if !totals.is_empty() {
        let mut members = Code::default();
        totals
            .iter()
            .for_each(|(sink, total)| members.line(format!("{} {};", total.c_type(), member(&pass, sink))));
        functions += &format!("struct {name}_totals {};\n\n", members.braced());
    }
    if !lines.is_empty() {
        let shapes = initialiser(lines.iter().map(|&line| pass.shape(line)));
        functions += &format!("static const struct line_shape {name}_lines[] = {shapes};\n\n");
    }
    let place = |lines_at: &str, scratch: &str| {
        format!(
            "place_lines({lines_at}, {name}_lines, {}, {}, {scratch}, {head})",
            lines.len(),
            columns(size)
        )
    };
    let band = pass.band(&place("lines", "scratch"), &totals, &mut functions);
    let parameters = ["const struct frame *f", "char *scratch", "int32_t top", "int32_t bottom"];
    functions += &band.function(&format!("static int {name}"), &parameters);

    let of_routines = nest.sinks.iter().flat_map(|sink| match sink {
        Sink::Call { routine, .. } => routine.scalars(),
        _ => Default::default(),
    });
    let mut scalars =
        Vec::from_iter(nest.stages.iter().flat_map(|stage| stage.expr.operands()).chain(of_routines));
    scalars.retain(|&it| symbols.program.is_scalar(it) && symbols.program.constants[it].is_none());
    scalars.sort_unstable();
    scalars.dedup();
    scalars.iter().for_each(|&it| caller.line(format!("f->{0} = {0};", symbols.scalar(it).text)));
    pass.call(&totals, caller, stopped);

    let bytes = if lines.is_empty() {
        (!totals.is_empty()).then(|| head.clone())
    } else {
        Some(place("NULL", "NULL"))
    };
    Written { functions, bytes, scalars }
}

impl Pass<'_> {
    fn fill(&self, line: LineId) -> Option<Id> {
        self.graph.lines[line].border.and_then(Border::constant)
    }

    /// A `struct line_shape`.
    fn shape(&self, line: LineId) -> String {
        let shape = self.schedule.shapes[line];
        let [left, right] = [-shape.margins.low, shape.margins.high].map(|pixels| pixels * self.cells());
        format!(
            "{{{}, {}, {left}, {right}, {}}}",
            shape.element_bytes,
            shape.rows,
            u8::from(self.fill(line).is_some())
        )
    }

    /// Adds the functions of the phases, and gives the code that calls them.
    fn band(&self, placing: &str, totals: &[(&Sink, Total)], functions: &mut String) -> Code {
        let (lines, lead) = (&self.schedule.lines, self.schedule.lead());
        let fills = Vec::from_iter(lines.iter().filter_map(|&line| self.fill(line)));
        let mut code = Row::new(self, Timing::default(), &fills, self.nest.origin).code;
        if !lines.is_empty() {
            code.line(format!("struct line lines[{}];", lines.len()));
            code.line(format!("{placing};"));
        }
        for (line, fill) in lines.iter().filter_map(|&line| Some((line, self.fill(line)?))) {
            let (name, storage) = (self.line_name(line) + "_fill", self.graph.lines[line].storage());
            code.pointer(c_type(storage), &name, format!("fill_row({})", self.line_address(line)));
            let over_row = self.over_row(self.schedule.shapes[line].margins);
            code.line(format!("{over_row} {name}[x] = {};", self.operand(fill).to(storage)));
        }
        code.pointer(format!("struct {}_totals", self.name), "totals", "(void *)scratch");
        totals.iter().for_each(|(sink, total)| {
            code.line(format!("totals->{} = {};", member(self, sink), total.identity()))
        });

        code.open(match runs_upwards(self.nest) {
            true => "for (int32_t y = bottom - 1; y >= top; y--)".into(),
            false => format!("for (int32_t y = {}; y < bottom; y++)", plus("top", -2 * lead)),
        });
        for (number, &id) in self.schedule.order.iter().enumerate() {
            let (phase, timing) = (&self.graph.phases[id], self.schedule.timings[id]);
            let fills = phase.lines.iter().filter_map(|&line| self.fill(line));
            let mut row = Row::new(
                self,
                timing,
                &Vec::from_iter(phase.roots.iter().copied().chain(fills)),
                phase.origin,
            );
            match &phase.work {
                Work::Sinks(values) => row.sinks(phase, values),
                _ => row.fill_lines(phase),
            }
            let (name, y) = (format!("{}_phase{number}", self.name), plus("y", timing.lead));
            let common =
                [("const struct frame *f", "f"), ("const struct line *lines", "lines"), ("int32_t y", &y)];
            let parameters =
                Vec::from_iter(common.map(|it| (it.0.into(), it.1.into())).into_iter().chain(row.parameters));
            row.may_stop.then(|| row.code.line("return 1;"));
            let head = format!("APART static {} {name}", if row.may_stop { "int" } else { "void" });
            let (function, arguments) = row.code.function_of_some(&head, &parameters);
            *functions += &format!("{}\n{function}", quotation(&self.symbols.program.module, phase.origin));

            let is_due = match timing.lead {
                _ if lead == 0 => None,
                own if own == 0 || timing.is_periodic => Some(format!("y >= {}", plus("top", -2 * own))),
                own => Some(format!("is_needed({y}, {own}, top, {})", self.height())),
            };
            code.line(match (is_due, row.may_stop) {
                (None, false) => format!("{name}({arguments});"),
                (None, true) => format!("if (!{name}({arguments})) return 0;"),
                (Some(is_due), false) => format!("if ({is_due}) {name}({arguments});"),
                (Some(is_due), true) => format!("if ({is_due} && !{name}({arguments})) return 0;"),
            });
        }
        code.close();
        code.line("return 1;");
        code
    }

    /// Whether one thread must take all the rows.
    fn is_serial(&self) -> bool {
        let recurrence = self.nest.recurrence().map(|looped| looped.body.kind);
        matches!(recurrence, Some(LoopKind::Recurrence { axis: Axis::Y, .. }))
            || match self.nest.sinks[0] {
                Sink::Call { routine: Routine::Scan(_, way, _), .. } => way.axis == Axis::Y,
                Sink::Call { routine, .. } => matches!(routine, Routine::Histogram(_) | Routine::Scatter(_)),
                Sink::Store { .. } | Sink::Reduce { .. } => false,
            }
    }

    fn call(&self, totals: &[(&Sink, Total)], code: &mut Code, stopped: &str) {
        let (symbols, name, height) = (self.symbols, &self.name, self.height());
        if let Sink::Call {
            routine: Routine::Histogram(_) | Routine::Scatter(_), buffer: Some(cells), ..
        } = self.nest.sinks[0]
        {
            code.line(match symbols.program.buffers[cells].domain {
                Domain::Image(size) => {
                    let ([width, height], bytes) = (sides(size), symbols.storage(cells).bytes());
                    format!("clear_image(f->{}, (size_t){width} * {bytes}, {height});", symbols.image(cells))
                }
                _ => format!("memset({0}, 0, sizeof {0});", symbols.variable(cells)),
            });
        }
        let rows = match self.nest.sinks[0] {
            Sink::Call { routine: Routine::Pixel(at), .. } => {
                format!("fold_nearest({}, {height}), 1, 1", symbols.scalar(at.y).text)
            }
            _ if self.is_serial() => format!("0, {height}, {height}"),
            _ => {
                let least = 1 + ROWS_FOR_EACH_OF_HALO * self.schedule.lead();
                format!("0, {height}, {PIXELS_OF_A_BAND} / {} + {least}", self.width())
            }
        };
        let run = format!("share_rows(f, &f->crew, {name}, {rows})");
        if totals.is_empty() {
            code.line(format!("if (!{run}) return {stopped};"));
        } else {
            code.line(format!("const int32_t {name}_bands = {run};"));
            code.line(format!("if (!{name}_bands) return {stopped};"));
            code.pointer(format!("struct {name}_totals"), &format!("{name}_all"), "head_of(&f->crew, 0)");
        }
        let whole = |sink| format!("{name}_all->{}", member(self, sink));
        if matches!(self.nest.sinks[0], Sink::Reduce { .. }) {
            code.open(format!("for (int32_t band = 1; band < {name}_bands; band++)"));
            code.pointer(format!("const struct {name}_totals"), "part", "head_of(&f->crew, band)");
            totals.iter().for_each(|(sink, it)| {
                code.line(it.merge(&whole(sink), &format!("part->{}", member(self, sink))))
            });
            code.close();
        }
        for (sink, total) in totals {
            let result = symbols.scalar(sink.result().expect("it has a total"));
            code.constant(c_type(result.storage), &result.text, total.result(&whole(sink), result.storage));
        }
        for buffer in overwritten(self.nest) {
            let spare = symbols.memory.spare(buffer);
            code.line(format!("swap_images(&f->{}, &f->temporary[{spare}]);", symbols.image(buffer)));
        }
    }
}
