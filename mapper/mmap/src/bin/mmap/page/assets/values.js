// Inputs, outputs, differences and named values: the images beside a viewer, and the others in a table.

/** What a difference of no distance, such as that of the two zeros, is stored as. */
const FAINTEST_DIFFERENCE = 2 ** -126;

function valuesSection() {
  const [images, others] = [true, false].map((wanted) => data.cards.filter((card) => "picture" in card === wanted));
  const hasLocals = data.cards.some((card) => card.place);
  return section(
    "Values",
    hasLocals && "Each let and var is shown as the reference interpreter last computed it.",
    images.length > 0 && imageBrowser(images),
    others.length > 0 && html("div.panel", {}, scroller("Scalars and tables", scalarTable(others))),
    data.omitted > 0 && note(`The page leaves out ${counted(data.omitted, "more value")}; --dump writes any of them.`),
  );
}

const span = ([least, most]) => (least === most ? least : `${least} ${least === "false" ? "or" : "to"} ${most}`);

/** Such as `0 to 200, 8 bits`. */
function extent({ range, bits, role, count }) {
  if (role === "difference") return `${counted(count, "pixel")} ${count === 1 ? "differs" : "differ"}`;
  return span(range) + (bits ? `, ${counted(bits, "bit")}` : "");
}

/** Bytes are shown as they are, unless that would be too dark to see. */
const isPhoto = (card) => pictures[card.picture].element === "u8" && !card.place && Number(card.range[1]) >= 128;

const proof = ({ proved }) => (proved ? `For any input: ${extent(proved)}. ` : "");

function imageBrowser(cards) {
  const entries = cards.map((card) => {
    const picture = pictures[card.picture];
    const isDifference = card.role === "difference";
    const range = isPhoto(card) ? [0, 255] : picture.extremes();
    const paint = (part, channel) => part.paint(isDifference ? differenceShading(part) : part.shading(range, channel));
    const layers = (channel) => [picture, ...picture.details].map((part) => ({ picture: part, canvas: paint(part, channel) }));
    const text = (x, y, part = picture.finest(x, y)) => (isDifference && part.values[part.index(x, y)] === FAINTEST_DIFFERENCE ? "±0" : part.pixelText(x, y));
    return { card, picture, layers, text, painted: layers(null), pixel: html("span.pixel.mono") };
  });
  const [title, channels, remark, position] = [html("h3.grow"), html("span"), note(), html("p.mono.grow", { "aria-live": "polite" })];
  const wrong = cards.filter((card) => card.first);
  const isAlike = (entry, other) => String(entry.picture.size) === String(other.picture.size);
  const hasSizes = entries.some((entry) => !isAlike(entry, entries[0]));
  let chosen;
  const viewer = new Viewer(entries[0].picture.size, (x, y) => {
    // A coarser picture, or one of another size, does not hold this pixel, and a neighbour's value would mislead.
    for (const entry of entries) entry.pixel.textContent = isAlike(entry, chosen) && entry.picture.holds(x, y) ? entry.text(x, y) : "";
    position.textContent = `x = ${x}, y = ${y}: ${chosen.text(x, y)}`;
  });
  const inspectFirstWrong = () => {
    const card = chosen.card.first ? chosen.card : (wrong.find(({ name }) => name === chosen.card.name) ?? wrong[0]);
    if (!isAlike(entries[cards.indexOf(card)], chosen)) list.querySelectorAll("input")[cards.indexOf(card)].click();
    viewer.inspect(card.first);
  };
  const inspect = wrong.length > 0 && html("button", { "aria-label": "First difference", click: inspectFirstWrong }, "First difference");
  const choose = (index) => {
    const { card, picture, layers, painted, text } = (chosen = entries[index]);
    const names = Array.from({ length: picture.channels }, (_, channel) => `Element ${channel}`);
    const offset = Number(picture.isColour());
    const showChannel = (item) => viewer.show(layers(item < offset ? null : item - offset), text);
    refill(title, html("code", {}, card.name), html("span.muted", {}, ` ${card.place ?? card.role}`));
    refill(channels, picture.channels > 1 && menu("Element", offset ? ["Colour", ...names] : names, showChannel));
    remark.textContent = description(card, picture) + "Drag to pan. A click or the arrow keys pin a pixel, and + and − zoom on it.";
    viewer.show(painted, text);
    if (card.first) viewer.pin(card.first);
  };
  const label = ({ card, picture, painted, pixel }) => {
    const thumbnail = html(picture.columns < 128 ? "canvas.blocky" : "canvas", { width: picture.columns, height: picture.rows });
    thumbnail.getContext("2d").drawImage(painted[0].canvas, 0, 0);
    const facts = [card.type, card.type && hasSizes && picture.size.join(" × "), extent(card)].map((fact) => fact && html(card.type ? "span.muted.small" : "span.bad.small", {}, fact));
    return [thumbnail, html("span", {}, html("code", {}, card.name), html("span.muted", {}, ` ${card.role}`)), facts, pixel];
  };
  const first = ["difference", "output"].map((role) => cards.findIndex((card) => card.role === role)).find((index) => index >= 0) ?? 0;
  choose(first);
  const readout = html("div.row.readout", {}, position, viewer.unpinButton, inspect);
  const screen = html("div.panel.padded.stack.viewer", {}, html("div.row", {}, title, channels, viewer.controls), viewer.canvas, html("div", {}, readout, remark));
  const style = `--aspect: ${clamp(viewer.size[0] / viewer.size[1], 1, 2)}`;
  const list = choices(["div.cards", "label.panel.card"], "Images", entries.map(label), choose, first);
  return html("div.images", { style }, screen, list);
}

function description(card, picture) {
  if (card.role === "difference") {
    const pooling = picture.step > 1 ? `Each cell is the greatest of ${picture.step} × ${picture.step} pixels, except round the first difference. ` : "";
    return `Red is where it differs from ${card.against}, and a value is by how much. ${pooling}`;
  }
  const isStretched = !isPhoto(card) && picture.element !== "bool";
  const nan = picture.values.some(Number.isNaN) ? "NaN is magenta. " : "";
  return proof(card) + (isStretched ? "The least value is black, and the greatest white. " : "") + nan + sampling(picture);
}

/** Each wrong pixel has a dim halo, so that a single one can be found. */
function differenceShading(picture) {
  const { columns, rows, values } = picture;
  const cell = Math.ceil(Math.max(columns, rows) / 48);
  const cellOf = (index) => Math.floor(index / columns / cell) * columns + Math.floor((index % columns) / cell);
  const marked = new Set();
  values.forEach((value, index) => value > 0 && marked.add(cellOf(index)));
  return (index) => (values[index] > 0 ? [255, 92, 82] : marked.has(cellOf(index)) ? [92, 34, 34] : [22, 24, 28]);
}

const barChart = (bars) => bars && svg("svg", { class: "bars", viewBox: `0 0 ${bars.length} 100`, preserveAspectRatio: "none", "aria-hidden": true }, svg("path", { d: barPath(bars) }));

/** Where a table differs. Its marks line up with the bars of the rows above. */
function differenceRow({ name, against, count, entries, bars }) {
  const entry = ([place, found, expected]) => html("div", {}, `${place} is ${found}, expected ${expected}`);
  return html(
    "tr.differs",
    {},
    html("td", {}, html("code", {}, html("strong", {}, name)), html("span.muted", {}, " difference")),
    html("td"),
    html("td.mono", {}, barChart(bars), entries.map(entry), count > entries.length && html("div.muted", {}, `and ${grouped(count - entries.length)} more`)),
    html("td.small", {}, `${counted(count, "element")} ${count === 1 ? "differs" : "differ"} from ${against}`),
  );
}

function scalarTable(cards) {
  const row = (card) => {
    if (card.role === "difference") return differenceRow(card);
    const { name, role, type, count, elements, bars } = card;
    const written = elements.join(", ") + (count > elements.length ? ", …" : "");
    return html(
      "tr",
      {},
      html("td", {}, html("code", {}, html("strong", {}, name)), html("span.muted", {}, ` ${role}`)),
      html("td.mono.muted", {}, type),
      html("td.mono", {}, type.startsWith("[") ? `[${written}]` : written, barChart(bars)),
      html("td.muted.small", {}, (card.range[0] !== card.range[1] || card.bits > 0) && html("div", {}, extent(card)), proof(card)),
    );
  };
  return table("ruled", [["Name"], ["Type"], ["Value"], ["Range"]], cards.map(row));
}
