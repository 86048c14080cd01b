// The words of generated and hand-written code, side by side.

function comparisonSection({ pairs, count }) {
  const sides = data.sides.map((side) => new Map(side.assembly.words.map((word) => [word[0], word])));
  const mnemonics = (word) => word?.[4].map(([, , text]) => text.replace(/^\(.*?\) /, "").split(" ")[0]).sort().join();
  const cells = (word) => [
    html("td.number.tight.muted.divide", {}, word?.[0]),
    html("td.number.tight", {}, word && grouped(word[2])),
    html("td.number.tight.stalled", {}, word?.[3] > 0 && grouped(word[3])),
    html("td.wrap", { style: "width: 40%" }, word && (word[4].map(([, , text]) => text).join(" | ") || "nop")),
  ];
  const shown = pairs.filter((pair) => pair.every((index, side) => index === null || sides[side].has(index)));
  const rows = shown.map((pair) => {
    const words = pair.map((index, side) => sides[side].get(index));
    return html(mnemonics(words[0]) === mnemonics(words[1]) ? "tr.marked" : "tr", {}, words.map(cells));
  });
  const headings = ["Generated", "Hand-written"].flatMap((name) => [["Word", "number.divide"], ["Cycles", "number"], ["Stalled", "number"], [name]]);
  return section(
    "Listings side by side",
    "Lined up with the fewest changes. In a shaded row, both words have the same mnemonics.",
    html("div.panel.paired", {}, scroller("Both listings", table("listing.mono", headings, rows))),
    shown.length < count && note(`The page leaves out ${counted(count - shown.length, "row")}; --align prints all.`),
  );
}
