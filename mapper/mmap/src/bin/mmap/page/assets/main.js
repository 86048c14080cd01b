// Puts the page together.

function runSections() {
  return [
    data.comparison && comparisonSection(data.comparison),
    data.cards.length > 0 && valuesSection(),
    sourceSection(),
    data.sides[0].timeline && timelineSection(),
    playersSection(),
  ];
}

const sections = [verdictSection(data.verdict), ...(data.sweep ? sweepSections(data.sweep) : runSections())].filter(Boolean);
const links = sections.map(({ id }) => html("a", { href: `#${id}` }, id[0].toUpperCase() + id.slice(1)));
const title = [html("h1", { title: data.title }, data.title), html("span.muted", {}, data.subtitle)];

document.title = `${data.title}: ${data.verdict.headline}`;
document.body.append(
  html("header.top", {}, html("div.row", {}, title, html("nav.row", { "aria-label": "Sections" }, links))),
  html("main", {}, sections),
  html("footer.muted.small", {}, `Made by mmap ${data.version}`),
);
