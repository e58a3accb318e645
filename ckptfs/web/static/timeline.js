// The list of checkpoints: its filters, its pages, and its groups.

import { undoDialog } from "./actions.js";
import { get } from "./api.js";
import { $, fill, h, watchNearness } from "./dom.js";
import { actor, button, count, day, empty, loading, problem, tint } from "./parts.js";
import { amend, current, FILTERS, go, link } from "./route.js";
import { rowFor } from "./timeline-row.js";

const PAGE = 50;
const MOST_REFRESHED = 200;
const TYPING_MS = 250;

const list = $("#timeline");
const form = $("#filters");
const end = h("div.end");
let filters = null;
let entries = [];
let isComplete = false;
let selected = [];
// Loads run one after another, so that each builds on the entries of the one before.
let queue = Promise.resolve();
let replaced = new AbortController();

const endWatcher = watchNearness(list, (_, isNear) => isNear && loadOlder());

function load(work) {
  const { signal } = replaced;
  const fetchPage = (more) =>
    get("log", { ...filters, under: null, path: filters.under, ...more }, signal);
  queue = queue
    .then(() => work(fetchPage))
    .catch((error) => {
      if (signal.aborted) return;
      if (entries.length) fill(end, problem(error));
      else fill(list, problem(error));
    });
  return queue;
}

export const firstPage = () => queue.then(() => entries);

export function reload() {
  replaced.abort();
  replaced = new AbortController();
  return load(async (fetchPage) => {
    const limit = Math.min(Math.max(entries.length, PAGE), MOST_REFRESHED);
    entries = [];
    entries = await fetchPage({ limit });
    isComplete = entries.length < limit;
    render();
    if (!list.scrollTop) list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  });
}

export const refresh = () =>
  load(async (fetchPage) => {
    const limit = Math.min(entries.length + PAGE, MOST_REFRESHED);
    const fresh = await fetchPage({ limit });
    const joint = entries.findIndex((entry) => entry.id === fresh.at(-1)?.id);
    const older = joint < 0 || fresh.length < limit ? [] : entries.slice(joint + 1);
    if (!older.length) isComplete = fresh.length < limit;
    const merged = [...fresh, ...older];
    if (entries.length && JSON.stringify(merged) === JSON.stringify(entries)) return;
    entries = merged;
    render();
  });

const loadOlder = () =>
  load(async (fetchPage) => {
    if (isComplete || !entries.length) return;
    const older = await fetchPage({ limit: PAGE, before: entries.at(-1).id });
    isComplete = older.length < PAGE;
    entries = [...entries, ...older];
    render();
  });

export function applyFilters(wanted) {
  if (JSON.stringify(wanted) === JSON.stringify(filters)) return;
  filters = wanted;
  for (const field of form.elements) {
    if (field.value.trim() !== (filters[field.name] ?? "")) field.value = filters[field.name] ?? "";
  }
  fill(list, loading());
  reload();
}

export function offerChoices({ actors, lines }) {
  for (const [name, label, choices] of [
    ["by", "Anyone", actors],
    ["line", "This workspace", lines],
  ]) {
    const menu = form.elements[name];
    const values = [...new Set(["", ...choices, filters[name] ?? ""])];
    if (String(values) === String([...menu.options].map((option) => option.value))) continue;
    fill(
      menu,
      values.map((value) => h("option", { value }, value || label)),
    ).value = filters[name] ?? "";
  }
  form.elements.line.hidden = !lines.length;
}

/** Splits a list wherever `apart(previous, next)` holds. */
function runs(items, apart) {
  const found = [];
  items.forEach((item, index) =>
    index && !apart(items[index - 1], item) ? found.at(-1).push(item) : found.push([item]),
  );
  return found;
}

/** A checkpoint that only precedes a restore has no session; it stays with that restore. */
function sessions(ofDay) {
  let session = ofDay[0].session;
  return runs(ofDay, (_, older) => {
    if (!older.session && older.trigger === "before restore") return false;
    const isNew = older.session !== session;
    session = older.session;
    return isNew;
  });
}

function sessionGroup(group) {
  const { session } = group[0];
  const who =
    group.findLast((entry) => entry.trigger !== "prompt" && entry.actors.length)?.actors[0] ??
    group[0].actors[0];
  const header =
    session &&
    h(
      "header",
      actor(who),
      button(
        `session ${session.replace(/^([0-9a-f]{8})-[0-9a-f-]{27}$/, "$1")}`,
        () => amend({ session }),
        { class: "plain id", title: "Show only this session" },
      ),
      !filters.line &&
        button("Undo", () => undoDialog([["This session", { session }]]), {
          class: "plain",
          title: "Undo this session",
        }),
    );
  // Newest first, so a turn begins with its reply and ends with its prompt.
  const turns = runs(
    group,
    (newer, older) => newer.trigger === "prompt" || older.trigger === "turn",
  );
  return h("section.session", tint(who), header, turns.map(turnGroup));
}

function turnGroup(turn) {
  const prompt = turn.find(
    (entry) => ["prompt", "turn"].includes(entry.trigger) && entry.summary,
  )?.summary;
  const [to, from] = [turn[0].ref, turn.at(-1).ref];
  const href = from !== to && turn.at(-1).trigger === "prompt" && link("compare", { from, to });
  return h(
    "div.turn",
    prompt && h("a.prompt", { href, title: prompt }, prompt),
    turn.map((entry) => rowFor(entry, compareWith)),
  );
}

function render() {
  const isFiltered = Object.keys(filters).length > 0;
  const clear = button(
    "Clear filters",
    () => amend(Object.fromEntries(FILTERS.map((key) => [key, ""]))),
    { class: "plain" },
  );
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const anchor =
    list.scrollTop > 0 &&
    [...list.querySelectorAll(".row")].find((row) => row.offsetTop >= list.scrollTop);
  const offset = anchor ? anchor.offsetTop - list.scrollTop : 0;
  const days = runs(entries, (newer, older) => day(newer.time) !== day(older.time));
  fill(
    list,
    isFiltered &&
      h(
        "p.filtered",
        `${count(entries.length, "checkpoint")}${isComplete ? "" : " so far"}`,
        filters.session && ` in session ${filters.session}`,
        clear,
      ),
    days.map((ofDay) => [h("h2.day", day(ofDay[0].time)), sessions(ofDay).map(sessionGroup)]),
    !entries.length &&
      (isFiltered
        ? empty("Nothing matches")
        : empty("No checkpoints yet", "The first appears when the first copy ends.")),
    fill(end, !isComplete && loading()),
  );
  if (anchor?.isConnected) list.scrollTop = anchor.offsetTop - offset;
  focused?.focus({ preventScroll: true });
  endWatcher.unobserve(end);
  endWatcher.observe(end);
  select(...selected);
}

export function select(...refs) {
  const isNew = refs[0] !== selected[0];
  selected = refs;
  for (const row of list.querySelectorAll(".row")) {
    if (refs.includes(row.dataset.ref)) row.setAttribute("aria-current", "true");
    else row.removeAttribute("aria-current");
    if (isNew && row.dataset.ref === refs[0]) row.scrollIntoView({ block: "nearest" });
  }
}

const indexOf = (ref) => entries.findIndex((entry) => entry.ref === ref);

function compareWith(ref, options) {
  const [first] = selected;
  if (!first || first === ref) return go("checkpoint", { ref }, options);
  const [to, from] = indexOf(first) < indexOf(ref) ? [first, ref] : [ref, first];
  go("compare", { from, to }, options);
}

/** Moves the selection; with `extend`, moves the older end of a comparison. */
export function step(direction, extend = false) {
  const entry = entries[indexOf((extend && selected[1]) || selected[0]) + direction];
  if (!entry) return;
  const row = list.querySelector(`[data-ref="${CSS.escape(entry.ref)}"]`);
  row?.scrollIntoView({ block: "nearest" });
  row?.focus({ preventScroll: true });
  if (extend) return compareWith(entry.ref, { replace: true });
  select(entry.ref);
  go("checkpoint", { ref: entry.ref, tab: current().parameters.tab }, { replace: true });
}

let typing;
const submit = () =>
  amend(Object.fromEntries([...form.elements].map((field) => [field.name, field.value.trim()])));
form.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(submit, TYPING_MS);
});
form.addEventListener("submit", (event) => event.preventDefault());
list.addEventListener("keydown", (event) => {
  const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!direction) return;
  event.preventDefault();
  step(direction, event.shiftKey);
});
