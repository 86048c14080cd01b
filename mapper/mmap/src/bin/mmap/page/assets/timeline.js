// How busy each part of the machine is over time.

/** For each kind of track, what its two colours mean. */
const TRACK_WORDS = {
  unit: ["busy", "stalled"],
  dma: ["moving", "latency"],
  coupling: ["loose", "switching"],
  kernel: ["running", ""],
};

function timelineSection() {
  return section("Timeline", "A bar's height is the share of those cycles. Point at the chart, or use the arrow keys on it.", bySide(timelineView));
}

/** Round numbers from 0 to `most`, about `count` of them. */
function ticks(most, count) {
  const power = 10 ** Math.floor(Math.log10(most / count));
  const step = [1, 2, 5, 10].map((times) => times * power).find((step) => most / step <= count);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => Number((index * step).toPrecision(12)));
}

function timelineView(side) {
  const { cycles, bin_cycles: width, tracks, lines, forks, omitted } = side.timeline;
  if (cycles === 0) return note("No word ran.");
  const figures = tracks.map((_, index) => html("span.number.muted.small", { style: `grid-row: ${index + 1}` }));
  const rows = tracks.map(({ kind, name, detail, work, wait }, index) => {
    const style = `grid-row: ${index + 1}`;
    const paths = [svg("path", { class: "work", d: barPath(work.shares) }), svg("path", { class: "wait", d: barPath(wait.shares, (bin) => work.shares[bin]) })];
    const isThin = kind === "kernel" || kind === "coupling";
    const chart = svg("svg", { style, class: isThin && "thin", viewBox: `0 0 ${cycles / width} 100`, preserveAspectRatio: "none", "aria-hidden": true }, paths);
    return [html("span.name", { style, title: detail }, kind === "kernel" ? [html("span.muted", {}, "kernel "), html("code", {}, name)] : name), chart, figures[index]];
  });
  const [cursor, readout] = [html("div"), html("p.grow")];
  const show = (bin) => {
    const isWhole = bin === null;
    const [first, end] = isWhole ? [0, cycles] : [bin * width, Math.min((bin + 1) * width, cycles)];
    const share = (series) => (isWhole ? percent(series.cycles, cycles) : `${series.shares[bin]}%`);
    tracks.forEach(({ kind, work, wait }, index) => {
      const waiting = share(wait) !== "0%" && html("div.stalled", {}, `${share(wait)} ${TRACK_WORDS[kind][1]}`);
      refill(figures[index], `${share(work)} ${TRACK_WORDS[kind][0]}`, waiting);
    });
    const line = sourceOf(side).byId.get(lines[bin]);
    readout.textContent = isWhole ? `The whole run, of ${counted(cycles, "cycle")}` : cycleSpan(first, end) + (line ? `, in ${line.name}` : "");
    if (isWhole && forks > 0) readout.append(`, with ${counted(forks, "fork")} into loosely coupled mode`);
    cursor.hidden = isWhole;
    cursor.style.left = `${(50 * (first + end)) / cycles}%`;
    slider.setAttribute("aria-valuetext", readout.textContent);
  };
  const follow = () => show(slider.valueAsNumber);
  const slider = html("input", {
    type: "range",
    "aria-label": "Time",
    max: lines.length - 1,
    value: 0,
    input: follow,
    focus: follow,
    blur: () => show(null),
    pointerleave: () => show(null),
    pointermove: ({ offsetX }) => {
      slider.value = Math.floor(((offsetX / slider.clientWidth) * cycles) / width);
      follow();
    },
  });
  show(null);
  const tick = (cycle) => html("span", { style: `left: ${(100 * cycle) / cycles}%` }, grouped(cycle));
  const axis = html("div.ticks.muted.small", { style: `grid-row: ${tracks.length + 1}` }, ticks(cycles, 8).filter(Number.isInteger).map(tick));
  const scrub = html("div.scrub.choice", { style: `grid-row: 1 / ${tracks.length + 1}` }, slider, cursor);
  return html(
    "div.panel.padded.stack",
    {},
    html("div.row", {}, readout, html("span.row.muted.small", {}, key("var(--work)", "Working"), key("var(--wait)", "Waiting"))),
    html("div.timeline", {}, rows, scrub, axis),
    omitted > 0 && note(`The page leaves out ${counted(omitted, "more kernel call")}; --json lists all.`),
  );
}

const cycleSpan = (first, end) => (end - first > 1 ? `Cycles ${grouped(first)} to ${grouped(end - 1)}` : `Cycle ${grouped(first)}`);
