// A sweep: one figure plotted against one of the things varied, and a table of all points.

const FIGURE_NAMES = {
  cycles: "Cycles",
  predicted_cycles: "Predicted cycles",
  run_seconds: "Run time, s",
  bound_cycles: "Busiest slot",
  stall_cycles: "Stall cycles",
  dma_bytes: "DMA bytes",
  instructions: "Instruction words",
};
const MOST_SERIES = 8;
const PLOT = { width: 1100, height: 400, left: 84, right: 16, top: 24, bottom: 68 };

const figureText = (value) => (Number.isInteger(value) ? grouped(value) : String(Number(value.toPrecision(3))));

function sweepSections({ axes, points }) {
  const figures = Object.keys(FIGURE_NAMES).filter((name) => points.some((point) => name in point.figures));
  return [figures.length > 0 && plotSection(axes, points, figures), section("Points", "A speed-up is over the first point that fits.", pointTable(axes, points, figures))];
}

function plotSection(axes, points, figures) {
  const valuesOf = (axis) => [...new Set(points.map((point) => point.values[axis]))];
  const counts = axes.map((_, axis) => valuesOf(axis).length);
  const state = { figure: 0, axis: counts.indexOf(greatest(counts)), scale: null };
  const [chart, scales] = [html("div.stack"), html("span")];
  const draw = () => refill(chart, plot(axes, points, figures[state.figure], state.axis, valuesOf(state.axis), state.scale === 1));
  const change = (field) => (index) => {
    state[field] = index;
    if (field === "figure") {
      const values = points.map((point) => point.figures[figures[index]]).filter((value) => value !== undefined);
      state.scale = Number(values.every((value) => value > 0 && 12 * Math.min(...values) < greatest(values)));
      refill(scales, choices(["div.segments", "label"], "Scale", ["Linear", "Logarithmic"], change("scale"), state.scale));
    }
    draw();
  };
  change("figure")(0);
  const against = axes.length > 1 ? menu("Against", axes, change("axis"), state.axis) : axes[0];
  const controls = html("div.row", {}, menu("Figure", figures.map((name) => FIGURE_NAMES[name]), change("figure")), html("span.muted", {}, "against"), against, html("span.grow"), scales);
  return section("Plot", null, html("div.panel.padded.stack", {}, controls, chart));
}

/** Where values go from 0 to 1, and the values to mark. */
function verticalScale(values, isLogarithmic) {
  const positive = values.filter((value) => value > 0);
  if (!isLogarithmic || positive.length === 0) {
    const most = 1.08 * (greatest(values) || 1);
    return { place: (value) => value / most, marks: ticks(most, 6) };
  }
  const [low, high] = [Math.log10(Math.min(...positive)) - 0.1, Math.log10(greatest(positive)) + 0.1];
  const decades = Array.from({ length: Math.ceil(high) - Math.floor(low) }, (_, index) => Math.floor(low) + index);
  const place = (value) => Math.max((Math.log10(value) - low) / (high - low), 0);
  const marks = decades.flatMap((decade) => (high - low > 4 ? [1] : [1, 2, 5]).map((digit) => Number(`${digit}e${decade}`)));
  return { place, marks: marks.filter((mark) => place(mark) > 0 && place(mark) <= 1) };
}

function plot(axes, points, figure, axis, labels, isLogarithmic) {
  const { width, height, left, right, top, bottom } = PLOT;
  const nameOf = (point) => axes.flatMap((name, index) => (index === axis ? [] : `${name} = ${point.values[index]}`)).join("; ");
  const names = [...new Set(points.map(nameOf))];
  const series = names.slice(0, MOST_SERIES).map((name) => points.filter((point) => nameOf(point) === name));
  const drawn = series.length === 1 && figure === "cycles" ? [figure, "bound_cycles"] : [figure];
  const { place, marks } = verticalScale(series.flat().flatMap((point) => drawn.flatMap((name) => point.figures[name] ?? [])), isLogarithmic);
  const x = (label) => left + ((width - left - right) * (labels.indexOf(label) + 0.5)) / labels.length;
  const y = (value) => height - bottom - (height - bottom - top) * place(value);
  const text = (content, x, y, attributes) => svg("text", { x, y, "text-anchor": "middle", ...attributes }, content);
  const path = (line, name) => {
    const moves = line.map((point, index) => name in point.figures && `${name in (line[index - 1]?.figures ?? {}) ? "L" : "M"}${x(point.values[axis])} ${y(point.figures[name])}`);
    return svg("path", { class: name === figure ? "line" : "line bound", d: moves.filter(Boolean).join("") });
  };
  const mark = (point) => {
    const [across, value] = [x(point.values[axis]), point.figures[figure]];
    if (point.error) return text(["×", svg("title", {}, point.error)], across, height - bottom + 40, { style: "fill: currentColor; font-size: 18px" });
    if (value === undefined) return null;
    const dot = svg("circle", { cx: across, cy: y(value), r: labels.length > 40 ? 3 : 5 }, svg("title", {}, `${point.values.join(", ")}: ${figureText(value)}`));
    return [dot, series.length === 1 && labels.length <= 12 && text(figureText(value), across + 8, y(value) - 10, { class: "label", "text-anchor": "start" })];
  };
  const colour = (index) => `var(--series-${index})`;
  // Lines that coincide would hide each other.
  const nudge = (index) => (index - (series.length - 1) / 2) * Math.min(8, 60 / labels.length);
  const rule = (value) => svg("line", { class: "grid", x1: left, x2: width - right, y1: value, y2: value });
  const image = svg(
    "svg",
    { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${FIGURE_NAMES[figure]} against ${axes[axis]}. The table below has the figures.` },
    rule(height - bottom),
    marks.map((value) => [rule(y(value)), text(figureText(value), left - 10, y(value) + 4, { "text-anchor": "end" })]),
    labels.map((label, index) => index % Math.ceil(labels.length / 12) === 0 && text(label.length > 16 ? `…${label.slice(-15)}` : label, x(label), height - bottom + 20)),
    text(axes[axis], (left + width - right) / 2, height - 6),
    series.map((line, index) => svg("g", { style: `color: ${colour(index)}`, transform: `translate(${nudge(index)})` }, drawn.map((name) => path(line, name)), line.map(mark))),
  );
  const legend = [
    series.length > 1 && series.map((_, index) => key(colour(index), names[index])),
    drawn.length > 1 && html("span", {}, "The dashed line is the work of the busiest slot."),
    points.some((point) => point.error) && html("span", {}, "× did not fit."),
    names.length > series.length && html("span", {}, `The table has ${counted(names.length - series.length, "more line")}.`),
  ];
  return [html("div", { style: "overflow-x: auto" }, image), html("div.row.muted.small", {}, legend)];
}

function pointTable(axes, points, figures) {
  const row = ({ values, figures: own, speed_up: speedUp, error }) => {
    const cells = figures.map((name) => html("td.number", {}, name in own && figureText(own[name])));
    const outcome = [cells, html("td.number", {}, speedUp && `${speedUp.toFixed(2)}×`), html("td.muted", {}, own.validated ? "yes" : "no")];
    return html("tr", {}, values.map((value) => html("td.mono", {}, value)), error ? html("td.muted", { colspan: figures.length + 2 }, error) : outcome);
  };
  const headings = [...axes.map((name) => [name]), ...figures.map((name) => [FIGURE_NAMES[name], "number"]), ["Speed-up", "number"], ["Validated"]];
  return html("div.panel", {}, scroller("Points", table("ruled", headings, points.map(row))));
}
