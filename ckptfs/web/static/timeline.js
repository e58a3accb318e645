// The list: a window on the log's rows, and moving through it. The server decides what a row is.

import { $, fill, h, watchNearness } from "./dom.js";
import { live, read } from "./live.js";
import { button, count, day, empty, loading, problem } from "./parts.js";
import { notePlace } from "./place.js";
import { amend, current, FILTERS, follow, go } from "./route.js";
import { cardsFor, entryOf } from "./timeline-row.js";

const PAGE = 50;
const MOST_ROWS = 300;
// How many changes above an old row the window starts, and by how many it moves up.
const HEADROOM = 20;
const STRIDE = 200;

const list = $("#timeline");
const end = h("div.end");
let shown = { filters: null };
let page = { rows: [], more: false };
let drawn = Promise.resolve();
let replaced = new AbortController();
// What the view shows, newest first. A mark has an address, or a REF and its change.
let marks = [];
let marking = Promise.resolve();

const endWatcher = watchNearness(
  list,
  (_, isNear) => isNear && page.more && shown.limit <= page.rows.length && grow(),
);

export const readRows = (signal, { filters, top = null, limit = PAGE }) =>
  read(signal, "timeline", {
    ...filters,
    under: null,
    path: filters.under,
    top,
    limit,
    watching: true,
  });

/**
 * `top` is the change at which the window starts; without one it starts at the newest row.
 * `isFollowing` says that the reader did not ask for this.
 */
function show(changes, isFollowing = false) {
  shown = { ...shown, ...changes };
  replaced.abort();
  const { signal } = (replaced = new AbortController());
  return (drawn = live(signal, async (isAgain) => {
    const former = page;
    try {
      page = await readRows(signal, shown);
    } catch (error) {
      if (signal.aborted) return drawn;
      page = { rows: [], more: false };
      return fill(list, problem(error));
    }
    if (shown.top !== null && shown.top >= page.head) return show({ top: null });
    if ((isAgain || isFollowing) && hasLostRowsInView()) {
      page = former;
      // The window grows while it can, and then stays where it was.
      const isFull = shown.limit >= MOST_ROWS;
      return show(isFull ? { top: former.rows[0].change } : { limit: shown.limit + PAGE }, !isFull);
    }
    render();
  }));
}

/** Whether newer rows have pushed those that are being read out of the window. */
function hasLostRowsInView() {
  const { bottom } = list.getBoundingClientRect();
  const last = [...list.querySelectorAll(".head > .row")].findLast(
    (row) => row.getBoundingClientRect().top < bottom,
  );
  return page.more && list.scrollTop > 0 && last && entryOf(last).change < page.rows.at(-1).change;
}

const grow = () => shown.limit < MOST_ROWS && show({ limit: shown.limit + PAGE });

async function showOlder() {
  if (!page.more || (await grow())) return;
  await show({ top: Math.min(page.rows.at(-1).change, page.rows[0].change - 1), limit: PAGE });
  list.scrollTo(0, 0);
}

async function showNewer() {
  const newest = () => page.rows[0]?.change;
  for (const before = newest(); shown.top !== null && newest() === before;) {
    await show({ top: shown.top + STRIDE, limit: MOST_ROWS });
  }
}

export function applyFilters(filters) {
  if (JSON.stringify(filters) === JSON.stringify(shown.filters)) return;
  fill(list, loading());
  show({ filters, top: null, limit: PAGE });
}

function filterNote() {
  const { filters, top } = shown;
  const clear = () => amend(Object.fromEntries(FILTERS.map((key) => [key, ""])), { as: "step" });
  return h(
    "p.filtered",
    count(page.rows.length, "row"),
    (page.more || top !== null) && " so far",
    filters.session && ` in session ${filters.session}`,
    button("Clear filters", clear, { class: "plain" }),
  );
}

function render() {
  const { rows, more } = page;
  const isFiltered = Object.keys(shown.filters).length > 0;
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const goBack = notePlace(list);
  const days = rows.map((row) => day(row.started));
  fill(
    list,
    isFiltered && filterNote(),
    shown.top !== null && button("Show newer", showNewer, { class: "more" }),
    cardsFor(rows).map((card, index) => [
      days[index] !== days[index - 1] && h("h2.day", days[index]),
      card,
    ]),
    !rows.length &&
      (isFiltered
        ? empty("Nothing matches")
        : empty("Nothing yet", "The first row appears when the first copy ends.")),
    fill(end, more && button("Show older", showOlder, { class: "more" })),
  );
  goBack();
  focused?.focus({ preventScroll: true });
  endWatcher.unobserve(end);
  endWatcher.observe(end);
  highlight();
}

const allRows = () => [...list.querySelectorAll(".row")];

/** A checkpoint that has no row of its own is found at the work that it holds. */
function rowAt(mark) {
  const find = (test) => allRows().find((row) => test(entryOf(row)));
  return (
    mark &&
    (find((entry) => entry.address === mark.address) ??
      find((entry) => entry.ref === mark.ref) ??
      find((entry) => entry.checkpoints.includes(Number(mark.ref))))
  );
}

function highlight() {
  const marked = marks.map(rowAt);
  for (const row of allRows()) {
    if (marked.includes(row)) row.setAttribute("aria-current", "true");
    else row.removeAttribute("aria-current");
  }
  return marked[0];
}

/** Says what the view shows. With `reveal`, the list goes there. */
export async function select(wanted, { reveal = false } = {}) {
  marks = wanted;
  highlight();
  const [mark] = marks;
  if (!reveal || !mark) return;
  await drawn;
  const isMissing = () => marks === wanted && !rowAt(mark);
  const isBelow = (change) => page.more && change < page.rows.at(-1).change;
  if (isMissing() && (isBelow(mark.change) || mark.change > (shown.top ?? Infinity))) {
    await show({ top: mark.change + HEADROOM, limit: PAGE });
  }
  while (isMissing() && isBelow(mark.change - 1) && shown.limit < MOST_ROWS) await grow();
  if (marks === wanted) highlight()?.scrollIntoView({ block: "nearest" });
}

/** Until `promise` is done, only the address of the view is known. */
export function expectView(address, promise) {
  select([{ address }]);
  marking = promise;
}

async function anchorMark() {
  if (!rowAt(marks[0])) await marking;
  const row = rowAt(marks[0]);
  return marks[0]?.ref ? marks[0] : row && entryOf(row);
}

async function compareWith(entry, options) {
  const first = await anchorMark();
  if (!first) return follow(entry.address, options);
  const [from, to] = first.change < entry.change ? [first, entry] : [entry, first];
  go("compare", { from: from.ref, to: to.ref }, options);
}

function neighbour(mark, direction, isWanted) {
  const rows = allRows();
  const at = rows.indexOf(rowAt(mark));
  const isBeyond = (row, index) => {
    if (at >= 0) return Math.sign(index - at) === direction;
    const isOlder = !mark || entryOf(row).change <= mark.change;
    return isOlder === direction > 0;
  };
  const beyond = rows.filter((row, index) => isBeyond(row, index) && isWanted(entryOf(row)));
  return beyond.at(direction > 0 ? 0 : -1);
}

/** Moves the selection; with `extend`, moves the older end of a comparison. */
export async function step(direction, extend = false) {
  const first = await anchorMark();
  const mark = (extend && marks[1]) || first;
  const next = () => neighbour(mark, direction, (entry) => !extend || entry.ref !== mark?.ref);
  if (!next()) await (direction > 0 ? showOlder() : showNewer());
  const row = next();
  if (!row) return;
  row.scrollIntoView({ block: "nearest" });
  row.focus({ preventScroll: true });
  const entry = entryOf(row);
  if (extend) return compareWith(entry, { replace: true });
  select([entry]);
  go(entry.view, { ...entry.parameters, tab: current().parameters.tab }, { replace: true });
}

list.addEventListener("click", (event) => {
  const row = event.target.closest(".row");
  if (!row || !event.shiftKey) return;
  event.preventDefault();
  compareWith(entryOf(row));
});
list.addEventListener("keydown", (event) => {
  const direction = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!direction) return;
  event.preventDefault();
  step(direction, event.shiftKey);
});
