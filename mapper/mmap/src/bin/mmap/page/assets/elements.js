// Small builders of elements. Every string becomes a text node or an attribute's value, and never markup.

const data = JSON.parse(document.getElementById("data").textContent);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child !== false && child != null) element.append(child);
  return element;
}

/** `tag` may carry classes, as in `td.number.muted`. An attribute that is a function listens to that event. */
function html(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), { class: classes.join(" ") || null, ...attributes }, children);
}

function svg(name, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

const grouped = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const note = (...text) => html("p.muted.small", {}, text);
const key = (colour, text) => html("span", {}, html("span.key", { style: `background: ${colour}` }), text);

function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  return share > 0 && share < 0.5 ? "<1%" : `${Math.round(share)}%`;
}

/** The first word of `title` names the section in the navigation. */
function section(title, explanation, ...children) {
  const heading = html("header", {}, html("h2", {}, title), explanation && html("p.muted", {}, explanation));
  return html("section", { id: title.split(" ")[0].toLowerCase() }, heading, html("div.stack", {}, children));
}

function table(classes, headings, rows) {
  const heading = ([text, style]) => html(style ? `th.${style}` : "th", { scope: "col" }, text);
  return html(`table.${classes}`, {}, html("thead", {}, html("tr", {}, headings.map(heading))), html("tbody", {}, rows));
}

/** A region that the keyboard can scroll. */
const scroller = (label, ...children) => html("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, children);

let radioGroups = 0;

/** Radio buttons, so that the arrow keys work. Each of `contents` fills one label. */
function choices(tags, label, contents, choose, first = 0) {
  const name = `group${radioGroups++}`;
  const input = (index) => html("input", { type: "radio", name, checked: index === first, change: () => choose(index) });
  const choice = (content, index) => html(`${tags[1]}.choice`, {}, input(index), content);
  return html(tags[0], { role: "radiogroup", "aria-label": label }, contents.map(choice));
}

const segments = (label, names, choose) => choices(["div.segments", "label"], label, names, choose);

function menu(label, names, choose, first = 0) {
  const options = names.map((name, index) => html("option", { selected: index === first }, name));
  return html("select", { "aria-label": label, change: (event) => choose(event.target.selectedIndex) }, options);
}

/** What `build` makes of a run, with a switch if the page has two. */
function bySide(build) {
  const views = data.sides.map(build);
  const show = (chosen) => views.forEach((view, index) => (view.hidden = index !== chosen));
  show(0);
  return [views.length > 1 && segments("Whose code", data.sides.map((side) => side.label), show), views];
}

/** A path of bars, one unit wide, that stand on `floor` and are as high as `heights`. */
function barPath(heights, floor = () => 0) {
  const top = heights.map((height, index) => `V${100 - floor(index) - height}H${index + 1}`);
  const bottom = heights.map((_, index) => `V${100 - floor(index)}H${index}`).reverse();
  return `M0 100${top.join("")}${bottom.join("")}Z`;
}
