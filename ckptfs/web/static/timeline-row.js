// One checkpoint in the list. Its intent and line counts are fetched once it is in view.

import { getWhenQuiet } from "./api.js";
import { $, fill, h, watchNearness } from "./dom.js";
import { badge, badges, clock, lineCounts, moment, tint } from "./parts.js";
import { link } from "./route.js";

const MOST_FILES_EXPLAINED = 200;
const TITLES = new Map([
  ["prompt", "Before the prompt"],
  ["turn", "End of the turn"],
]);

const rows = new Map();
const waiting = new Set();
let isFetching = false;

const watcher = watchNearness(
  $("#timeline"),
  (row, isNear) => {
    if (isNear) waiting.add(row);
    else waiting.delete(row);
    fetchGists();
  },
  100,
);

async function fetchGists() {
  if (isFetching) return;
  isFetching = true;
  for (const row of waiting) {
    waiting.delete(row);
    watcher.unobserve(row);
    // The row is whole without it, and the checkpoint's own view names any failure.
    await getWhenQuiet("gist", { ref: row.dataset.ref }).then(
      (gist) => showGist(row, gist),
      () => {},
    );
  }
  isFetching = false;
}

function showGist(row, { symbols, intent, confidence, added, removed }) {
  if (symbols) fill(row.querySelector(".changed"), symbols);
  fill(
    row.querySelector(".gist"),
    intent && badge(intent, "neutral", `Likely intent (${Math.round(confidence * 100)}%)`),
    lineCounts(added, removed),
  );
}

function build(entry, compareWith) {
  const { added, modified, deleted, renamed } = entry.counts;
  const files = added + modified + deleted + renamed;
  function onclick(event) {
    if (!event.shiftKey) return;
    event.preventDefault();
    compareWith(entry.ref);
  }
  const isIdle = !Object.values(entry.counts).some(Boolean);
  const row = h(
    isIdle ? "a.row.idle" : "a.row",
    {
      href: link("checkpoint", { ref: entry.ref }),
      "data-ref": entry.ref,
      "data-trigger": entry.trigger,
      onclick,
      ...tint(entry.actors[0]),
    },
    h("span.dot", {
      "--size": String(Math.min(3, Math.log10(files + 1) * 2)),
      title: entry.actors.join(", "),
    }),
    h(
      "span.line",
      h("span.ref", entry.id),
      h("span.title", { title: entry.title }, TITLES.get(entry.trigger) ?? entry.title),
      badges(entry),
      h("time", { title: moment(entry.time) }, clock(entry.time)),
    ),
    !isIdle &&
      h("span.line", h("span.changed", { title: entry.changed }, entry.changed), h("span.gist")),
  );
  if (files && files <= MOST_FILES_EXPLAINED && entry.trigger !== "first copy")
    watcher.observe(row);
  return row;
}

export function rowFor(entry, compareWith) {
  const text = JSON.stringify(entry);
  if (rows.get(entry.ref)?.text !== text)
    rows.set(entry.ref, { text, row: build(entry, compareWith) });
  return rows.get(entry.ref).row;
}
