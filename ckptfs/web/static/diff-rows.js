// From a file's edits to rows, and from a row to elements.
// A row has the line indexes `old` and `new`; a changed one may lack either.

import { h } from "./dom.js";
import { changedWords } from "./words.js";

const CONTEXT = 3;
const SHORTEST_FOLD = 4;
const LONGEST_LINE = 5000;

const range = (length, make) => Array.from({ length }, (_, index) => make(index));
const unchanged = (old, now, length) =>
  range(length, (index) => ({ old: old + index, new: now + index }));

function between(diff, old, now, length, [lead, trail], unfolded) {
  const hidden = length - lead - trail;
  if (unfolded || hidden < SHORTEST_FOLD || diff.opened.has(old + lead))
    return unchanged(old, now, length);
  const fold = { hidden, old: old + lead, rows: () => unchanged(old + lead, now + lead, hidden) };
  return [
    ...unchanged(old, now, lead),
    fold,
    ...unchanged(old + length - trail, now + length - trail, trail),
  ];
}

function edited([old, removed, now, added], layout) {
  const pair = (index) => ({
    changed: true,
    old: index < removed ? old + index : null,
    new: index < added ? now + index : null,
  });
  if (layout === "split") return range(Math.max(removed, added), pair);
  return [
    ...range(removed, (index) => ({ ...pair(index), only: "old" })),
    ...range(added, (index) => ({ ...pair(index), only: "new" })),
  ];
}

export function layOut(diff, layout, unfolded) {
  const parts = [];
  let [old, now] = [0, 0];
  for (const edit of diff.edits) {
    parts.push(
      between(diff, old, now, edit[0] - old, [parts.length ? CONTEXT : 0, CONTEXT], unfolded),
      edited(edit, layout),
    );
    [old, now] = [edit[0] + edit[1], edit[2] + edit[3]];
  }
  parts.push(
    between(diff, old, now, diff.old.lines.length - old, [parts.length ? CONTEXT : 0, 0], unfolded),
  );
  return parts.flat();
}

/** Cuts text wherever a colour or a changed word starts or ends. Both lists are in order. */
function pieces(text, colours, words) {
  const edges = [
    ...new Set([0, text.length, ...[...colours, ...words].flatMap(([start, end]) => [start, end])]),
  ]
    .filter((edge) => edge <= text.length)
    .sort((a, b) => a - b);
  let [colour, word] = [0, 0];
  return edges.slice(0, -1).map((start, index) => {
    while (colours[colour]?.[1] <= start) colour++;
    while (words[word]?.[1] <= start) word++;
    const piece = text.slice(start, edges[index + 1]);
    const coloured =
      colours[colour]?.[0] <= start ? h(`span.syntax-${colours[colour][2]}`, piece) : piece;
    return words[word]?.[0] <= start ? h("mark", coloured) : coloured;
  });
}

function code(diff, row, which, words) {
  const index = row[which];
  if (index === null) return h("span.code.absent");
  const { lines, colours, isOpenEnded } = diff[which];
  const other = which === "old" ? "new" : "old";
  // A carriage return is shown only where it is what changed.
  const keepsReturn =
    row.changed && row[other] !== null && !diff[other].lines[row[other]].endsWith("\r");
  const text = keepsReturn ? lines[index] : lines[index].replace(/\r$/, "");
  const indent = text.match(/^\s*/)[0].replaceAll("\t", "    ").length;
  return h(
    `span.code.${row.changed ? which : "same"}`,
    { "--indent": `${indent}ch` },
    pieces(text.slice(0, LONGEST_LINE), colours[index] ?? [], words?.[which] ?? []),
    text.length > LONGEST_LINE &&
      h("span.aside", `${(text.length - LONGEST_LINE).toLocaleString()} more characters`),
    row.changed && isOpenEnded && index === lines.length - 1 && h("span.aside", "no line end"),
  );
}

export function renderRow(diff, row, layout) {
  const isPair = row.changed && row.old !== null && row.new !== null;
  const words = isPair ? changedWords(diff.old.lines[row.old], diff.new.lines[row.new]) : null;
  function number(which) {
    const isShown = row[which] !== null && (row.only ?? which) === which;
    const tone = row.only ?? (!row.changed ? "same" : isShown ? which : "absent");
    return h(`span.number.${tone}`, { "data-number": isShown && row[which] + 1 });
  }
  return layout === "split"
    ? h(
        "div.diff-row",
        number("old"),
        code(diff, row, "old", words),
        number("new"),
        code(diff, row, "new", words),
      )
    : h("div.diff-row", number("old"), number("new"), code(diff, row, row.only ?? "new", words));
}
