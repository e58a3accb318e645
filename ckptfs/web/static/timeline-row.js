// One row of the log, as a card. Its intent and line counts are fetched once it is in view.

import { getWhenQuiet } from "./api.js";
import { $, fill, h, watchNearness } from "./dom.js";
import {
  actor,
  badge,
  badges,
  button,
  checkoutsLabel,
  clock,
  lineCounts,
  moment,
  tint,
} from "./parts.js";
import { link, selectionOf, selectionOfRow } from "./route.js";
import { undoRowDialog } from "./undoing.js";

const MOST_FILES_EXPLAINED = 200;
const MOST_STEPS = 4;

const entries = new WeakMap();
const waiting = new Set();
const unfolded = new Set();
let cards = new Map();
let isFetching = false;

/** The view that shows a row, and where the row stands. */
export function entryFor({ id, selection: own, refused, checkpoints, up_to, change }) {
  const selection = own ?? (refused.length ? selectionOfRow(id) : null);
  const view = selection?.turn || selection?.command ? "work" : "checkpoint";
  const parameters = selectionOf(selection ?? { ref: checkpoints.at(-1) ?? up_to });
  return { view, parameters, address: link(view, parameters), ref: up_to, change, checkpoints };
}

export const entryOf = (element) => entries.get(element);

const watcher = watchNearness(
  $("#timeline"),
  (element, isNear) => {
    if (isNear) waiting.add(element);
    else waiting.delete(element);
    fetchGists();
  },
  100,
);

async function fetchGists() {
  if (isFetching) return;
  isFetching = true;
  for (const element of waiting) {
    waiting.delete(element);
    watcher.unobserve(element);
    // The row is whole without it, and its own view names any failure.
    await getWhenQuiet("gist", { ...entryOf(element).parameters, watching: true }).then(
      (gist) => showGist(element, gist),
      () => {},
    );
  }
  isFetching = false;
}

function showGist(element, { symbols, intent, confidence, added, removed }) {
  if (symbols) element.querySelector(".changed.edits")?.replaceWith(changed({ changed: symbols }));
  fill(
    element.querySelector(".gist"),
    intent && badge(intent, "neutral", `Likely intent (${Math.round(confidence * 100)}%)`),
    lineCounts(added, removed),
  );
}

function anchor(row, classes, ...children) {
  const entry = entryFor(row);
  const element = h(
    `a.row${classes}${row.undone ? ".undone" : ""}${row.destructive ? ".destructive" : ""}`,
    { href: entry.address, "data-ref": row.kind === "checkpoint" && row.id },
    children,
  );
  entries.set(element, entry);
  return element;
}

/** Symbols may take the place of `.edits`, but must not hide a lost, git-ignored or guarded file. */
function changed({ changed, counts, refused }) {
  const isEdits = counts && !counts.deleted && !counts.quiet && !refused.length;
  return h(isEdits ? "span.changed.edits" : "span.changed", { title: changed }, changed);
}

const session = (row) =>
  row.session_mark && h("span.muted", { title: `Session ${row.session}` }, row.session_mark);

function head(row) {
  const files = Object.values(row.counts).reduce((sum, number) => sum + number, 0);
  const element = anchor(
    row,
    row.selection ? "" : ".idle",
    h("span.dot", { "--size": String(Math.min(3, Math.log10(files + 1) * 2)) }),
    h(
      "span.line",
      h("span.ref", row.id),
      h(row.prompt ? "span.prompt" : "span.title", { title: row.title }, row.prompt || row.title),
      row.kind === "command" && row.steps.length > 1 && badge(`×${row.steps.length}`),
      badges(row),
      h("time", { title: moment(row.started) }, clock(row.started)),
    ),
    (row.actor || row.changed) &&
      h(
        "span.line.effect",
        row.actor && actor(row.actor),
        session(row),
        checkoutsLabel(row),
        changed(row),
        h("span.gist"),
      ),
  );
  if (row.selection && files && files <= MOST_FILES_EXPLAINED) watcher.observe(element);
  return element;
}

function steps(turn) {
  const element = h("div.steps");
  function show() {
    const newest = turn.steps.toReversed().slice(0, unfolded.has(turn.id) ? Infinity : MOST_STEPS);
    const hidden = turn.steps.length - newest.length;
    const unfold = () => unfolded.add(turn.id) && show();
    return fill(
      element,
      newest.map((step) =>
        anchor(
          step,
          ".line",
          h("span.ref", step.id),
          h("span.title", { title: step.title }, step.title),
          changed(step),
        ),
      ),
      hidden > 0 && button(`${hidden} earlier`, unfold, { class: "plain" }),
    );
  }
  return show();
}

const card = (row) =>
  h(
    "section.card",
    { "data-kind": row.kind, "data-place": row.id, ...tint(row.actor) },
    h(
      "div.head",
      head(row),
      row.selection &&
        !row.undone &&
        button("Undo", () => undoRowDialog(row), {
          class: "plain",
          title: `Undo this, by ${row.actor}`,
        }),
    ),
    row.kind === "turn" && steps(row),
  );

/** A row that is as it was keeps its card. */
export function cardsFor(rows) {
  const texts = rows.map((row) => JSON.stringify(row));
  cards = new Map(texts.map((text, index) => [text, cards.get(text) ?? card(rows[index])]));
  return [...cards.values()];
}
