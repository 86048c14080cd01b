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
    const shading = (channel) => (isDifference ? differenceShading(picture) : picture.shading(isPhoto(card) ? [0, 255] : undefined, channel));
    const text = (x, y) => (isDifference && picture.values[picture.index(x, y)] === FAINTEST_DIFFERENCE ? "±0" : picture.pixelText(x, y));
    return { card, picture, shading, text, painted: picture.paint(shading(null)), pixel: html("span.pixel.mono") };
  });
  const [title, channels, remark, position] = [html("h3.grow"), html("span"), note(), html("p.mono", { "aria-live": "polite" })];
  let chosen;
  const viewer = new Viewer(entries[0].picture.size, (x, y) => {
    // A coarser picture does not hold this pixel, and a neighbour's value would mislead.
    const holds = ({ step }) => x % step === 0 && y % step === 0;
    for (const entry of entries) entry.pixel.textContent = holds(entry.picture) ? entry.text(x, y) : "";
    position.textContent = `x = ${x}, y = ${y}: ${chosen.text(x, y)}`;
  });
  const choose = (index) => {
    const { card, picture, shading, painted, text } = (chosen = entries[index]);
    const names = Array.from({ length: picture.channels }, (_, channel) => `Element ${channel}`);
    const offset = Number(picture.isColour());
    const showChannel = (item) => viewer.show(picture, picture.paint(shading(item < offset ? null : item - offset)), text);
    refill(title, html("code", {}, card.name), html("span.muted", {}, ` ${card.place ?? card.role}`));
    refill(channels, picture.channels > 1 && menu("Element", offset ? ["Colour", ...names] : names, showChannel));
    remark.textContent = description(card, picture) + "Drag to pan; the arrow keys move the cursor, and + and − zoom.";
    viewer.show(picture, painted, text);
    if (card.first) viewer.moveTo(card.first, true);
  };
  const label = ({ card, picture, painted, pixel }) => {
    const thumbnail = html(picture.columns < 128 ? "canvas.blocky" : "canvas", { width: picture.columns, height: picture.rows });
    thumbnail.getContext("2d").drawImage(painted, 0, 0);
    const facts = [card.type, extent(card)].map((fact) => fact && html(card.type ? "span.muted.small" : "span.bad.small", {}, fact));
    return [thumbnail, html("span", {}, html("code", {}, card.name), html("span.muted", {}, ` ${card.role}`)), facts, pixel];
  };
  const first = ["difference", "output"].map((role) => cards.findIndex((card) => card.role === role)).find((index) => index >= 0) ?? 0;
  choose(first);
  const screen = html("div.panel.padded.stack.viewer", {}, html("div.row", {}, title, channels, viewer.controls), viewer.canvas, html("div", {}, position, remark));
  const style = `--aspect: ${clamp(viewer.size[0] / viewer.size[1], 1, 2)}`;
  return html("div.images", { style }, screen, choices(["div.cards", "label.panel.card"], "Images", entries.map(label), choose, first));
}

function description(card, picture) {
  if (card.role === "difference") {
    const pooling = picture.step > 1 ? `Each cell is the greatest of ${picture.step} × ${picture.step} pixels. ` : "";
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

function scalarTable(cards) {
  const row = (card) => {
    const { name, role, type, count, elements, bars } = card;
    const written = elements.join(", ") + (count > elements.length ? ", …" : "");
    const chart = bars && svg("svg", { class: "bars", viewBox: `0 0 ${bars.length} 100`, preserveAspectRatio: "none", "aria-hidden": true }, svg("path", { d: barPath(bars) }));
    return html(
      "tr",
      {},
      html("td", {}, html("code", {}, html("strong", {}, name)), html("span.muted", {}, ` ${role}`)),
      html("td.mono.muted", {}, type),
      html("td.mono", {}, type.startsWith("[") ? `[${written}]` : written, chart),
      html("td.muted.small", {}, (card.range[0] !== card.range[1] || card.bits > 0) && html("div", {}, extent(card)), proof(card)),
    );
  };
  return table("ruled", [["Name"], ["Type"], ["Value"], ["Range"]], cards.map(row));
}
