// The source with its cycles, and the code of the chosen line.

/** A run's lines as objects, with their total cycles and the most costly one. */
function sourceOf(side) {
  if (side.unpacked) return side.unpacked;
  const { files } = side.source;
  const lines = side.source.lines.map(([id, file, number, text, cycles, stalls, remarks]) => {
    return { id, file: files[file], number, text, cycles, stalls, remarks, name: file === 0 ? `line ${number}` : `${files[file]}:${number}` };
  });
  const weight = (line) => line.cycles || Math.sign(line.remarks.length) / 2;
  const costliest = lines.reduce((best, line) => (weight(line) > weight(best) ? line : best), lines[0]);
  const total = (side.timeline?.cycles ?? 0) + (side.loose_cycles ?? 0) - (side.idle_cycles ?? 0);
  return (side.unpacked = { lines, costliest, total, byId: new Map(lines.map((line) => [line.id, line])) });
}

function sourceSection() {
  const [first] = data.sides;
  const explanation = first.assembly
    ? "The operations of a word share its cycles equally. Choose a line to see its words."
    : first.listing && "Choose a line to see what the mapper made of it.";
  return section(first.assembly ? "Source and cycles" : "Source", explanation, bySide(sourceView));
}

function sourceView(side, number) {
  const { lines, costliest, total } = sourceOf(side);
  const detail = side.assembly ? wordsPanel(side) : side.listing && listingPanel(side.listing);
  const width = (cycles) => html("span", { style: `width: ${(100 * cycles) / costliest.cycles}%` });
  const costCells = ({ cycles, stalls }) => [
    html("td.number.tight", {}, cycles > 0 && grouped(cycles)),
    html("td.number.tight.muted", {}, cycles > 0 && percent(cycles, total)),
    html("td.tight", {}, cycles > 0 && html("div.meter", { title: `${grouped(stalls)} stalled` }, width(cycles - stalls), width(stalls))),
  ];
  const rows = lines.map((line, index) => {
    const start = line.text.indexOf(side.is_listing ? ";" : "//");
    const text = start < 0 ? line.text : [line.text.slice(0, start), html("span.muted", {}, line.text.slice(start))];
    const cells = [side.assembly && costCells(line), html("td.number.tight.muted", {}, line.number), html("td.wrap", {}, text)];
    return html("tr", detail ? { id: `line-${number}-${line.id}`, "aria-selected": "false", click: () => choose(index) } : {}, cells);
  });
  const withFiles = rows.map((row, index) => {
    const isNew = index > 0 && lines[index].file !== lines[index - 1].file;
    return [isNew && html("tr.gap", {}, html("td", { colspan: 5 }, lines[index].file)), row];
  });
  const headings = [...(side.assembly ? [["Cycles", "number"], ["Share", "number"], [""]] : []), ["Line", "number"], [lines[0]?.file]];
  const list = scroller("Source", table(detail ? "listing.source.mono" : "listing.mono", headings, withFiles));
  let chosen = 0;
  const choose = (index) => {
    rows[chosen].setAttribute("aria-selected", "false");
    chosen = clamp(index, 0, rows.length - 1);
    rows[chosen].setAttribute("aria-selected", "true");
    list.setAttribute("aria-activedescendant", rows[chosen].id);
    reveal(list, rows[chosen]);
    detail.show(lines[chosen]);
  };
  const keydown = (event) => {
    const move = { ArrowUp: -1, ArrowDown: 1, PageUp: -15, PageDown: 15, Home: -Infinity, End: Infinity }[event.key];
    if (!move) return;
    event.preventDefault();
    choose(chosen + move);
  };
  if (detail && rows.length > 0) {
    fill(list, { role: "grid", keydown }, []);
    choose(lines.indexOf(costliest));
    new ResizeObserver(() => choose(chosen)).observe(list);
  }
  return html(
    "div.stack",
    {},
    html("div.panel", {}, list),
    side.loose_cycles > 0 && note(`The ${grouped(side.loose_cycles)} loosely coupled cycles count once for each unit, less the ${grouped(side.idle_cycles)} in which one waits for the other.`),
    side.source.omitted > 0 && note(`The page leaves out ${counted(side.source.omitted, "cheaper line")}; --profile lists all.`),
    detail?.element,
  );
}

/** Scrolls a box to one of its rows, and leaves the page where it is. */
function reveal(box, row) {
  const margin = Math.min(3 * row.offsetHeight + 32, box.clientHeight / 3);
  box.scrollTop = clamp(box.scrollTop, row.offsetTop + row.offsetHeight + margin - box.clientHeight, row.offsetTop - margin);
}

function caption(line, figures, control) {
  const title = html("h3.grow", {}, line.name.replace(/^line /, "Line "), html("span.muted", {}, figures));
  const withCode = (remark) => remark.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
  return [html("div.row", {}, title, control), html("ul.muted.small", {}, line.remarks.map((remark) => html("li", {}, withCode(remark))))];
}

function wordsPanel({ assembly: { words, slots, omitted } }) {
  const [heading, body] = [html("div.caption.stack"), scroller("Instruction words")];
  const everything = html("input", { type: "checkbox", change: () => show(shown) });
  const control = html("label.row.muted.small", {}, everything, "All words");
  let shown;
  const show = (line) => {
    shown = line;
    const isOwn = (word) => word[4].some((operation) => operation[1] === line.id);
    const [own, hadFocus] = [words.filter(isOwn), document.activeElement === everything];
    // The line opens at its innermost loop.
    const hottest = greatest(own.map((word) => word[1]));
    const listed = everything.checked ? words : own;
    const used = slots.map((_, slot) => slot).filter((slot) => listed.some((word) => word[4].some((operation) => operation[0] === slot)));
    const rows = listed.map(([index, issues, , stalls, operations], position) => {
      const cell = (slot) => {
        const seated = operations.filter((operation) => operation[0] === slot);
        return html("td.slot", {}, seated.map(([, id, text]) => html(id === line.id ? "div" : "div.muted", {}, text)));
      };
      const skipped = position > 0 ? index - listed[position - 1][0] - 1 : 0;
      const figures = [html("td.number.tight.muted", {}, index), html("td.number.tight", {}, grouped(issues)), html("td.number.tight.stalled", {}, stalls > 0 && grouped(stalls))];
      return [
        skipped > 0 && html("tr.gap", {}, html("td", { colspan: 3 + used.length }, counted(skipped, "other word"))),
        html(`tr${everything.checked && isOwn(listed[position]) ? ".marked" : ""}${issues === hottest ? ".hot" : ""}`, {}, figures, used.map(cell)),
      ];
    });
    const figures = ` · ${counted(line.cycles, "cycle")}, ${grouped(line.stalls)} stalled, in ${counted(own.length, "word")}`;
    refill(heading, caption(line, own.length > 0 || line.cycles > 0 ? figures : " has no operations of its own", control));
    if (hadFocus) everything.focus();
    const headings = [["Word", "number"], ["Issued", "number"], ["Stalled", "number"], ...used.map((slot) => [slots[slot]])];
    refill(body, listed.length > 0 && table("listing.mono", headings, rows)).hidden = listed.length === 0;
    body.scrollTop = (rows[listed.indexOf(own.find((word) => word[1] === hottest))]?.[1].offsetTop ?? 0) - 56;
  };
  const footnote = note("Grey operations come from other lines. ", omitted > 0 && `The page leaves out ${counted(omitted, "cheaper word")}; --asm saves all.`);
  return { show, element: [html("div.panel.words", {}, heading, body), footnote] };
}

/** A listing that counts no cycles. Its comments name the source lines. */
function listingPanel({ lines, omitted }) {
  const rows = lines.map((text) => html("tr", {}, html(/^\s*(;|\/\/)/.test(text) ? "td.muted" : "td", {}, text || " ")));
  const [heading, body] = [html("div.caption.stack"), scroller("Listing", html("table.listing.mono", {}, html("tbody", {}, rows)))];
  const show = (line) => {
    refill(heading, caption(line));
    rows.forEach((row, index) => row.classList.toggle("marked", lines[index].includes(`${line.file}:${line.number}:`)));
    body.scrollTop = (body.querySelector(".marked")?.offsetTop ?? 0) - 24;
  };
  return { show, element: [html("div.panel", {}, heading, body), omitted > 0 && note(`${counted(omitted, "more line")} follow; --asm saves all.`)] };
}
