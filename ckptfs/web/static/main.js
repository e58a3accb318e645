// Starts the page, shows the view that the address names, and keeps it current.

import { get, rememberToken } from "./api.js";
import { checkpointView, compareView } from "./changes.js";
import { $, fill, h, memory } from "./dom.js";
import { deletedView, fileView } from "./history.js";
import { listenForKeys, showKeys } from "./keys.js";
import { button, empty, loading, prose } from "./parts.js";
import { current, follow, link } from "./route.js";
import { settingsView } from "./settings.js";
import { refreshStatus, showConnection, statusView } from "./status.js";
import * as timeline from "./timeline.js";

const WATCH_MS = 1000;
const STATUS_MS = 3000;
const VIEWS = new Map([
  ["", homeView],
  ["checkpoint", checkpointView],
  ["compare", compareView],
  ["file", fileView],
  ["deleted", deletedView],
  ["settings", settingsView],
  ["status", statusView],
]);
const SECTIONS = { "": "Timeline", compare: "Compare", deleted: "Deleted", settings: "Settings" };

let shown = null;
let leaving = new AbortController();

async function homeView(parameters, signal) {
  const entries = await timeline.firstPage();
  const newest = entries.find((entry) => Object.values(entry.counts).some(Boolean)) ?? entries[0];
  if (!newest) return empty("No checkpoint to show", "Choose one in the timeline when it appears.");
  timeline.select(newest.ref);
  return checkpointView({ ref: newest.ref, ...parameters }, signal);
}

function viewKey() {
  const { view, parameters } = current();
  return link(view, parameters);
}

async function showView() {
  const { view, parameters } = current();
  shown = viewKey();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  document.body.dataset.view = view || "home";
  const section = view === "checkpoint" ? "" : view;
  fill(
    $("#sections"),
    Object.entries(SECTIONS).map(([name, label]) =>
      h("a", { href: link(name), "aria-current": name === section && "page" }, label),
    ),
  );
  timeline.select(...(view === "compare" ? [parameters.to, parameters.from] : [parameters.ref]));

  const slow = setTimeout(() => signal.aborted || fill($("#view"), loading()), 200);
  let content;
  try {
    content = VIEWS.has(view)
      ? await VIEWS.get(view)(parameters, signal)
      : empty("There is no such page");
  } catch (error) {
    content = empty(prose(error.message), prose(error.hint ?? ""), button("Try again", showView));
  }
  clearTimeout(slow);
  if (!signal.aborted) fill($("#view"), content).scrollTo(0, 0);
}

function navigate() {
  timeline.applyFilters(current().filters);
  if (viewKey() !== shown) showView();
}

async function watch() {
  let seen = null;
  let statusDue = 0;
  for (;;) {
    try {
      const revision = await get("revision");
      rememberToken();
      if (revision !== seen) await timeline.refresh();
      seen = revision;
      if (Date.now() > statusDue) {
        await refreshStatus();
        statusDue = Date.now() + STATUS_MS;
      }
      showConnection(null);
    } catch (error) {
      [seen, statusDue] = [null, 0];
      showConnection(error);
    }
    await new Promise((resolve) => setTimeout(resolve, WATCH_MS));
    if (document.hidden) {
      await new Promise((resolve) =>
        document.addEventListener("visibilitychange", resolve, { once: true }),
      );
    }
  }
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

document.documentElement.dataset.theme = memory.get("theme") ?? "";
$("#theme").addEventListener("click", switchTheme);
$("#help").addEventListener("click", showKeys);
addEventListener("click", followLink);
addEventListener("hashchange", navigate);
addEventListener("amended", () => (shown = viewKey()));
addEventListener("changed", () => {
  timeline.reload();
  showView();
});
listenForKeys();
navigate();
watch();
