// The top of the page: whether the outputs are right, the figures, and what limits the run.

const MARKS = { good: "M8 12.5l3 3 5-6.5", bad: "M9 9l6 6M15 9l-6 6", plain: "M8 12h8" };

function verdictSection({ tone, headline, reason, findings, sides }) {
  const mark = svg("svg", { viewBox: "1 1 22 22", "aria-hidden": true }, svg("circle", { cx: 12, cy: 12, r: 10 }), svg("path", { d: MARKS[tone] }));
  const finding = ({ passed, subjects, text }) => {
    const names = subjects.map((subject, index) => [html("code", {}, subject), index + 1 < subjects.length ? ", " : ": "]);
    return html(passed ? "li.muted" : "li.bad", {}, names, text);
  };
  const header = html("header", {}, html(`h2.${tone}`, {}, mark, headline), reason && html("p.muted", {}, reason), html("ul", {}, findings.map(finding)));
  return html("section.stack", { id: "verdict" }, header, sides.length > 1 && html("p", {}, contest(sides)), sides.map(summary));
}

function contest([generated, hand]) {
  const ratio = (generated.cycles / hand.cycles).toFixed(2);
  const sentence = generated.cycles === hand.cycles ? "Both take the same cycles." : `The generated code takes ${ratio} times the cycles of the hand-written.`;
  return [html("strong", {}, sentence), data.comparison.is_same_code && " The listings are the same up to register names."];
}

function summary({ label, figures, stalls, limit }, index) {
  const figure = ({ label, value, note }) =>
    html("div", {}, html("dt.muted", {}, label), html("dd.value", {}, value), html("dd.muted.small", {}, note));
  const sentence = limit && html("p.limit", {}, html("strong", {}, limit[0]), " ", limit[1], costliest(data.sides[index]));
  const causes = stalls?.map(([cause, cycles, share]) => `${cause}, ${counted(cycles, "cycle")} (${share})`);
  const waits = causes?.length > 0 && html("p.limit.stalls", {}, html("strong", {}, "The stalls wait for "), `${causes.join("; ")}.`);
  return html("div.panel.summary", {}, label ? html("h3", {}, label) : null, html("dl.figures", {}, figures.map(figure)), sentence, waits);
}

function costliest(side) {
  const { lines, total, costliest } = sourceOf(side);
  return lines.length > 0 && ` The costliest is ${costliest.name}: ${percent(costliest.cycles, total)}.`;
}
