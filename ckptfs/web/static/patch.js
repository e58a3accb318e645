// Hunks in git's format, drawn as a file's diff is.

import { h } from "./dom.js";
import { rowFinders, textOfRow } from "./place.js";

const TONES = { "-": "old", "+": "new", " ": "same" };

export function patchView(patch) {
  const at = { old: 0, new: 0 };
  function row(line, index) {
    const start = line.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (start) [at.old, at.new] = start.slice(1).map(Number);
    const tone = TONES[line[0]];
    if (start) return index > 0 && h("div.gap", "⋯");
    if (!tone) return h("div.gap", line.replace(/^\\ /, ""));
    const number = (side) =>
      h(`span.number.${tone}`, { "data-number": [side, "same"].includes(tone) && at[side]++ });
    const text = line.slice(1).replace(/\r$/, "");
    const element = h("div.diff-row", number("old"), number("new"), h(`span.code.${tone}`, text));
    textOfRow.set(element, line);
    return element;
  }
  const rows = patch.split("\n").filter(Boolean).map(row);
  const diff = h("div.diff", { "--digits": String(String(Math.max(at.old, at.new)).length) }, rows);
  rowFinders.set(diff, (text) =>
    rows.filter((one) => textOfRow.get(one) === text).map((one) => () => one),
  );
  return diff;
}
