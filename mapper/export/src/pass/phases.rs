//! Writes the phases that fill line buffers.

use ir::taps::extent;
use ir::{Axis, Border, Tap};
use plan::{Buffer, Reach, Span};

use super::graph::{Id, LineId, Phase, Work};
use super::loops::in_lanes;
use super::row::{Row, rule};
use super::schedule::{BINS_IN_A_GROUP, tile_side};
use crate::arithmetic::c_type;
use crate::symbols::{columns, sides};
use crate::text::{initialiser, plus, times};

impl Row<'_> {
    pub fn fill_lines(&mut self, phase: &Phase) {
        let (pass, line) = (self.pass, phase.lines[0]);
        match phase.work {
            Work::Fill => {
                let names = Vec::from_iter(phase.lines.iter().map(|&line| self.takes_line(line)));
                self.open_row(self.timing.columns);
                for ((name, &line), &root) in names.iter().zip(&phase.lines).zip(&phase.roots) {
                    self.code.line(format!(
                        "{name}[x] = {};",
                        pass.operand(root).to(pass.graph.lines[line].storage())
                    ));
                }
                self.code.close();
                phase.lines.iter().for_each(|&line| self.pad(line));
            }
            Work::Strided { buffer, scale, border } => {
                self.strided(line, buffer, scale, border, &phase.roots)
            }
            Work::Transposed { buffer, scales } => self.transposed(line, buffer, scales, &phase.roots),
            Work::RunningSum { source, rows } => self.running_sum(line, source, rows),
            Work::ColumnMedian { source, reach } => self.column_median([line, phase.lines[1]], source, reach),
            Work::Median { source, ref taps } => self.median([line, phase.lines[1]], source, taps),
            Work::Loop { ref looped, ref inputs, ref results } => {
                in_lanes(self, phase, looped, inputs, results)
            }
            Work::Sinks(_) => unreachable!("the last phase fills no line"),
        }
    }

    /// Fills the margins of the row that has just been written.
    fn pad(&mut self, line: LineId) {
        let (pass, name) = (self.pass, self.pass.line_name(line));
        let (Span { low, high }, cells) = (pass.schedule.shapes[line].margins, pass.cells());
        match pass.graph.lines[line].border.filter(|_| (low, high) != (0, 0)) {
            None => {}
            Some(Border::Constant(fill)) => {
                let fill = pass.operand(fill).to(pass.graph.lines[line].storage());
                for (start, count) in
                    [((low * cells).to_string(), -low * cells), (columns(pass.size), high * cells)]
                {
                    let each = format!("for (int32_t n = 0; n < {count}; n++) {name}[{start} + n] = {fill};");
                    (count > 0).then(|| self.code.line(each));
                }
            }
            Some(border) => {
                let bytes = pass.graph.lines[line].storage().bytes() as i32 * cells;
                self.code.line(format!(
                    "pad_row({name}, {bytes}, {}, {}, {high}, {});",
                    pass.width(),
                    -low,
                    rule(border)
                ));
            }
        }
    }

    /// Declares `first`, the row at which the phase starts.
    fn takes_first_row(&mut self) {
        let start = plus("top", -self.timing.lead);
        let is_free = self.timing.is_periodic || self.timing.lead == 0;
        let first = if is_free { start } else { format!("{start} > 0 ? {start} : 0") };
        self.parameters.push(("int32_t first".into(), first));
    }

    /// The columns whose positions lie inside the source have a loop of their own.
    fn strided(&mut self, line: LineId, buffer: Buffer, scale: i64, border: Border<Id>, roots: &[Id]) {
        let (pass, name) = (self.pass, self.takes_line(line));
        let (symbols, storage, width) = (pass.symbols, pass.graph.lines[line].storage(), pass.width());
        let (ty, [length, _]) =
            (format!("const {}", c_type(symbols.storage(buffer))), sides(symbols.size(buffer)));
        let row = format!("ROW({ty}, f->{}, {})", symbols.image(buffer), pass.operand(roots[0]).text);
        self.code.pointer(&ty, "row", row);
        self.code.constant("int64_t", "offset", pass.operand(roots[1]).text);
        let rising = if scale > 0 { "offset".into() } else { format!("{length} - 1 - offset") };
        for (bound, limit) in [("start", "0"), ("end", &length)] {
            self.code.constant(
                "int32_t",
                bound,
                format!("columns_below({limit}, {}, {rising}, {width})", scale.abs()),
            );
        }
        let position = format!("offset {} {}", if scale > 0 { '+' } else { '-' }, times("x", scale.abs()));
        let pixel =
            |x: &str| symbols.element(buffer, format!("row[{}]", symbols.place(buffer, x))).to(storage);
        let outside = match border {
            Border::Constant(fill) => pass.operand(fill).to(storage),
            _ => pixel(&format!("{}({position}, {length})", rule(border))),
        };
        for (from, to, value) in
            [("0", "start", &outside), ("start", "end", &pixel(&position)), ("end", &width, &outside)]
        {
            self.code.line(format!("for (int64_t x = {from}; x < {to}; x++) {name}[x] = {value};"));
        }
    }

    /// A square tile is transposed by interleaving its two halves once for each bit of its side, which vectorises.
    fn transposed(&mut self, line: LineId, buffer: Buffer, scales: [i64; 2], roots: &[Id]) {
        let (pass, symbols) = (self.pass, self.pass.symbols);
        let (storage, stored) = (pass.graph.lines[line].storage(), c_type(symbols.storage(buffer)));
        let (ty, side, lengths) = (c_type(storage), tile_side(storage), sides(symbols.size(buffer)));
        let [column, row] = [(0, "(int64_t)(y + n)"), (1, "(int64_t)(left + x)")].map(|(axis, own)| {
            format!(
                "fold_nearest({} * {own} + {}, {})",
                scales[axis],
                pass.operand(roots[axis]).text,
                lengths[axis]
            )
        });
        let (width, area, each) =
            (pass.width(), side * side, format!("for (int32_t n = 0; n < {side}; n++)"));
        let step = scales[0] * i64::from(symbols.program.buffers[buffer].layout.channel().1);
        self.takes_first_row();
        let code = &mut self.code;
        code.line(format!("if ((y - first) % {side} != 0) return;"));
        code.line(format!("{ty} tile0[{area}], tile1[{area}], *rows[{side}];"));
        code.line(format!("ptrdiff_t places[{side}];"));
        code.line(format!("{each} rows[n] = line_row({}, y + n);", pass.line_address(line)));
        code.line(format!("{each} places[n] = {};", symbols.place(buffer, &column)));
        code.constant(
            "int",
            "is_inside",
            format!("places[{}] - places[0] == {}", side - 1, i64::from(side - 1) * step),
        );
        code.open(format!("for (int32_t left = 0; left < {width}; left += {side})"));
        code.open(format!("for (int32_t x = 0; x < {side}; x++)"));
        code.pointer(
            format!("const {stored}"),
            "row",
            format!("ROW(const {stored}, f->{}, {row})", symbols.image(buffer)),
        );
        for (test, place) in [
            ("if (is_inside)", format!("places[0] + {}", times("n", step))),
            ("if (!is_inside)", "places[n]".into()),
        ] {
            let pixel = symbols.element(buffer, format!("row[{place}]")).to(storage);
            code.line(format!("{test} {each} tile0[{side} * x + n] = {pixel};"));
        }
        code.close();
        for round in 0..side.ilog2() {
            let (from, to) = (round % 2, (round + 1) % 2);
            code.open(format!("for (int32_t n = 0; n < {}; n++)", area / 2));
            code.line(format!("tile{to}[2 * n] = tile{from}[n];"));
            code.line(format!("tile{to}[2 * n + 1] = tile{from}[n + {}];", area / 2));
            code.close();
        }
        // A row of a line is whole cache lines long, so a last tile of bytes fits.
        let count = if storage.bytes() == 1 {
            side.to_string()
        } else {
            format!("(size_t)({width} - left < {side} ? {width} - left : {side})")
        };
        code.line(format!(
            "{each} memcpy(rows[n] + left, &tile{}[{side} * n], {count} * sizeof({ty}));",
            side.ilog2() % 2
        ));
        code.close();
    }

    fn column_median(&mut self, lines: [LineId; 2], source: LineId, reach: Reach) {
        let (pass, [name, counts]) = (self.pass, lines.map(|line| self.takes_line(line)));
        let (Span { low, high }, width) = (reach.x, pass.width());
        let (first, count) = (format!("{counts} + 256 * {low}"), plus(&width, high - low));
        let row = |y: &str| format!("(const uint8_t *){} + {low}", pass.row_of(source, y));
        self.takes_first_row();
        self.code.open("if (y == first)");
        self.code.line(format!("memset({first}, 0, 256 * (size_t)({count}));"));
        let (above, below) = (reach.y.low, reach.y.high);
        self.code.line(format!(
            "for (int32_t dy = {above}; dy <= {below}; dy++) add_to_columns({first}, {}, {count});",
            row("y + dy")
        ));
        self.code.otherwise();
        let [entering, leaving] = [below, above - 1].map(|dy| row(&plus("y", dy)));
        self.code.line(format!("move_columns({first}, {entering}, {leaving}, {count});"));
        self.code.close();
        let (span, rank) = (high - low + 1, (reach.growth() + plan::Point::ONE).area() / 2);
        self.code.line(format!("ranks_of_columns({name}, {first}, {width}, {span}, {rank});"));
    }

    /// The sums are modular, so the row that leaves may be subtracted at any time.
    fn running_sum(&mut self, line: LineId, source: LineId, [first, last]: [i32; 2]) {
        let (pass, name) = (self.pass, self.takes_line(line));
        let (storage, over_row) = (pass.graph.lines[line].storage(), pass.over_row(Span::at(0)));
        let (ty, term) = (c_type(storage), format!("const {}", c_type(pass.graph.lines[source].storage())));
        let modular = ["", "", "(uint32_t)", "(uint64_t)"][storage.bytes().ilog2() as usize];
        self.takes_first_row();
        self.code.open("if (y == first)");
        self.code.line(format!("{over_row} {name}[x] = 0;"));
        self.code.open(format!("for (int32_t dy = {first}; dy <= {last}; dy++)"));
        self.code.pointer(&term, "row", pass.row_of(source, "y + dy"));
        self.code.line(format!("{over_row} {name}[x] = ({ty})({modular}{name}[x] + {modular}row[x]);"));
        self.code.close();
        self.code.otherwise();
        self.code.pointer(format!("const {ty}"), "above", pass.row_of(line, "y - 1"));
        self.code.pointer(&term, "entering", pass.row_of(source, &plus("y", last)));
        self.code.pointer(&term, "leaving", pass.row_of(source, &plus("y", first - 1)));
        let sum = format!("{modular}above[x] + {modular}entering[x] - {modular}leaving[x]");
        self.code.line(format!("{over_row} {name}[x] = ({ty})({sum});"));
        self.code.close();
    }

    /// Huang's method: the histogram of the window changes only at its edges, and the median moves from where it was.
    fn median(&mut self, lines: [LineId; 2], source: LineId, taps: &[Tap]) {
        let (pass, [name, counts]) = (self.pass, lines.map(|line| self.takes_line(line)));
        let (range, ty) = (pass.graph.lines[source].range, c_type(pass.graph.lines[source].storage()));
        let (rows, rank, step) = (extent(taps, Axis::Y), taps.len() / 2, BINS_IN_A_GROUP);
        let (groups, has_groups) = ((range.max - range.min) / step + 1, range.max - range.min > 255);
        let runs = Vec::from_iter(taps.chunk_by(|a, b| (b.dx, b.dy) == (a.dx + 1, a.dy)));
        let entry = |run: &&[Tap]| {
            format!("{{{}, {}, {}}}", i64::from(run[0].dy) - rows.min, run[0].dx, run[run.len() - 1].dx)
        };
        let code = &mut self.code;
        code.line(format!(
            "static const struct {{ int16_t row, first, last; }} runs[] = {};",
            initialiser(runs.iter().map(entry))
        ));
        code.line(format!("const {ty} *rows[{}];", rows.max - rows.min + 1));
        let row = pass.row_of(source, &plus("y + n", rows.min));
        code.line(format!("for (int32_t n = 0; n <= {}; n++) rows[n] = {row};", rows.max - rows.min));
        code.pointer("uint16_t", "groups", format!("{counts} + {}", groups * step));
        code.line(format!("memset({counts}, 0, {} * sizeof *{counts});", groups * (step + 1)));
        let each_run = format!("for (int32_t n = 0; n < {}; n++)", runs.len());
        let count = |code: &mut crate::text::Code, bin: &str, x: &str, change: &str| {
            code.constant("int32_t", bin, plus(&format!("rows[runs[n].row][{x}]"), -range.min));
            code.line(format!("{counts}[{bin}]{change};"));
            has_groups.then(|| code.line(format!("groups[{bin} / {step}]{change};")));
        };
        code.open(&each_run);
        code.open("for (int32_t dx = runs[n].first; dx <= runs[n].last; dx++)");
        count(code, "bin", "dx", "++");
        code.close();
        code.close();
        code.line("int32_t median = 0, below = 0;");
        code.open("for (int32_t x = 0;; x++)");
        code.open(format!("while (below > {rank})"));
        if has_groups {
            code.open(format!(
                "while (median % {step} == 0 && below - groups[median / {step} - 1] > {rank})"
            ));
            code.line(format!("median -= {step};"));
            code.line(format!("below -= groups[median / {step}];"));
            code.close();
        }
        code.line(format!("below -= {counts}[--median];"));
        code.close();
        code.open(format!("while (below + {counts}[median] <= {rank})"));
        code.line(format!("below += {counts}[median++];"));
        if has_groups {
            code.open(format!("while (median % {step} == 0 && below + groups[median / {step}] <= {rank})"));
            code.line(format!("below += groups[median / {step}];"));
            code.line(format!("median += {step};"));
            code.close();
        }
        code.close();
        code.line(format!("{name}[x] = ({ty})({});", plus("median", range.min)));
        code.line(format!("if (x + 1 == {}) break;", pass.width()));
        code.open(&each_run);
        count(code, "leaving", "x + runs[n].first", "--");
        count(code, "entering", "x + runs[n].last + 1", "++");
        code.line("below += (entering < median) - (leaving < median);");
        code.close();
        code.close();
    }
}
