// Starts the page, shows the view that the address names, and keeps it current.

import { checkpointView, compareView, workView } from "./changes.js";
import { $, fill, h, memory } from "./dom.js";
import { showFilters } from "./filters.js";
import { listenForKeys, showKeys } from "./keys.js";
import { live, watch } from "./live.js";
import { showDone } from "./notices.js";
import { button, empty, loading, prose } from "./parts.js";
import { notePlace } from "./place.js";
import { current, follow, link, selectionOf } from "./route.js";
import { showProtection, statusView } from "./status.js";
import { entryFor } from "./timeline-row.js";
import * as timeline from "./timeline.js";

// The first screen does not wait for these.
const later =
  (file, name) =>
  async (...given) =>
    (await import(`./${file}.js`))[name](...given);

// A view takes its parameters, the signal of its life, and a function that marks it in the list.
const VIEWS = new Map([
  ["", homeView],
  ["checkpoint", checkpointView],
  ["work", workView],
  ["compare", compareView],
  ["review", later("review", "reviewView")],
  ["file", later("history", "fileView")],
  ["deleted", later("history", "deletedView")],
  ["guards", later("guards", "guardsView")],
  ["settings", later("settings", "settingsView")],
  ["status", statusView],
]);
const SECTIONS = {
  "": "Timeline",
  review: "Review",
  compare: "Compare",
  deleted: "Deleted",
  guards: "Guards",
  settings: "Settings",
};

const pane = $("#view");
let shown = null;
let leaving = new AbortController();

async function homeView(parameters, signal, mark) {
  const { rows } = await timeline.readRows(signal, current());
  const newest = rows.find((row) => row.selection) ?? rows[0];
  if (!newest) return empty("Nothing to show", "The newest work that the list has appears here.");
  const entry = entryFor(newest);
  return VIEWS.get(entry.view)({ ...parameters, ...entry.parameters }, signal, mark);
}

/** Only the first screen depends on the filters. */
function viewKey() {
  const { view, parameters, filters } = current();
  return link(view, view ? parameters : { ...parameters, ...filters });
}

async function draw(signal, isAgain) {
  const { view, parameters } = current();
  // Noted first: what is kept moves to the new drawing as that is built.
  const goBack = isAgain ? notePlace(pane) : () => pane.scrollTo(0, 0);
  const treeTop = isAgain && $(".tree")?.scrollTop;
  const focused = isAgain && pane.querySelector(":focus");
  let marked;
  const mark = (...marks) => (marked = timeline.select(marks, { reveal: !isAgain }));
  let content;
  try {
    content = VIEWS.has(view)
      ? await VIEWS.get(view)(parameters, signal, mark)
      : empty("There is no such page");
  } catch (error) {
    content = empty(prose(error.message), prose(error.hint ?? ""), button("Try again", showView));
  }
  if (signal.aborted) return;
  fill(pane, content);
  goBack();
  if (treeTop) $(".tree")?.scrollTo(0, treeTop);
  const heir = focused && (focused.isConnected ? focused : document.getElementById(focused.id));
  if (heir) heir.focus({ preventScroll: true });
  pane.ariaBusy = null;
  await marked;
}

/** What is being typed must not be lost, and a button that acts at once must stay what it is. */
function isInUse(hasActed) {
  if (!hasActed && pane.querySelector(".at-once:hover")) return true;
  const field = pane.querySelector("input:read-write:focus");
  return Boolean(field) && field.value !== field.defaultValue;
}

function showView() {
  const { view, parameters } = current();
  shown = viewKey();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  document.body.dataset.view = view || "home";
  const section = ["checkpoint", "work"].includes(view) ? "" : view;
  fill(
    $("#sections"),
    Object.entries(SECTIONS).map(([name, label]) =>
      h("a", { href: link(name), "aria-current": name === section && "page" }, label),
    ),
  );
  pane.ariaBusy = "true";
  setTimeout(() => !signal.aborted && pane.ariaBusy && fill(pane, loading()), 200);
  const drawn = live(signal, (isAgain) => draw(signal, isAgain), isInUse);
  timeline.expectView(link(view, selectionOf(parameters)), drawn);
}

function navigate() {
  const { filters } = current();
  showFilters(filters);
  timeline.applyFilters(filters);
  if (viewKey() !== shown) showView();
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  memory.set("theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

function followLink(event) {
  const address = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!address || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey)
    return;
  event.preventDefault();
  follow(address);
}

/** The second click of a double one would act again, or on whatever has come to be there. */
function dropSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button:not(.repeats)")) return;
  event.preventDefault();
  event.stopPropagation();
}

document.documentElement.dataset.theme = memory.get("theme") ?? "";
$("#theme").addEventListener("click", switchTheme);
$("#help").addEventListener("click", showKeys);
$("#done").addEventListener("click", showDone);
addEventListener("click", dropSecondClick, { capture: true });
addEventListener("click", followLink);
addEventListener("hashchange", navigate);
addEventListener("amended", () => (shown = viewKey()));
listenForKeys();
navigate();
showProtection();
watch();
