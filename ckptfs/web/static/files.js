// The changed files: a tree, and beside it each file's diff, fetched as it comes into view.

import { fileDiff, layoutSwitch } from "./diff.js";
import { $, fill, h, oneLine, watchNearness } from "./dom.js";
import { kept } from "./live.js";
import {
  badge,
  button,
  changeMark,
  checkbox,
  count,
  empty,
  lineCounts,
  pathLabel,
} from "./parts.js";
import { keepingPlace } from "./place.js";
import { follow, link } from "./route.js";
import { undoDialog, versionDialog } from "./undoing.js";

const PAGE = 300;

function folders(files) {
  const root = { folders: new Map(), files: [] };
  for (const file of files) {
    let folder = root;
    for (const name of file.path.split("/").slice(0, -1)) {
      if (!folder.folders.has(name)) folder.folders.set(name, { folders: new Map(), files: [] });
      folder = folder.folders.get(name);
    }
    folder.files.push(file);
  }
  return root;
}

function branches(folder, leaf) {
  const below = [...folder.folders].map(([name, child]) => {
    while (!child.files.length && child.folders.size === 1) {
      const [[next, only]] = child.folders;
      [name, child] = [`${name}/${next}`, only];
    }
    return h(
      "details",
      { open: true },
      h("summary", { title: name }, oneLine(name)),
      branches(child, leaf),
    );
  });
  return [below, folder.files.map(leaf)];
}

/** Restoring a file would take others' edits with it, so somebody's work is undone instead. */
function tools({ path, old_path, change, type, undo_paths }, { from, to, selection, row }) {
  const tool = (label, title, onclick) => button(label, onclick, { class: "plain", title });
  const restoring = (label, ref, name) =>
    tool(label, `Put this file back as it was at ${ref}`, () =>
      versionDialog({ ref, path: name, with_name: Boolean(old_path) }),
    );
  const undoing = () =>
    undoDialog(`Undo work by ${row.actor} in ${oneLine(path)}`, [
      ["", { ...selection, path, original: undo_paths[1] }],
    ]);
  const isLocal = !to.includes(":");
  return h(
    "span.tools",
    type !== "directory" && h("a", { href: link("file", { path, of: isLocal && to }) }, "History"),
    selection
      ? tool("Undo", `Undo only these edits, by ${row.actor}`, undoing)
      : [
          change !== "added" && restoring("Restore before", from, old_path ?? path),
          change !== "deleted" && restoring("Restore after", to, path),
        ],
  );
}

/**
 * A file's card, which lasts while the file is listed. `update` gives it the file as it is now, and
 * a diff that has changed stays until the new one is ready. A git-ignored file may hold secrets,
 * so it starts closed.
 */
function card(signal, isFirst) {
  const scroller = $("#view");
  const summary = h("summary");
  const element = h("details.file", summary, h("div.pending"));
  const opened = new Set();
  let [described, shown, wanted, isNear] = [null, null, null, isFirst];
  let replaced = new AbortController();

  async function load() {
    if (!isNear || !element.open || shown === wanted.version) return;
    const isAgain = shown !== null;
    shown = wanted.version;
    const [former, own] = [replaced, (replaced = new AbortController())];
    const diff = fileDiff(wanted, {
      scroller,
      opened,
      signal: AbortSignal.any([signal, own.signal]),
    });
    if (!isAgain) return element.lastChild.replaceWith(diff);
    await diff.ready;
    if (own === replaced) keepingPlace(scroller, () => element.lastChild.replaceWith(diff));
    former.abort();
  }
  const watcher = watchNearness(scroller, (_, near) => {
    isNear = near;
    load();
  });
  watcher.observe(element);
  signal.addEventListener("abort", () => watcher.disconnect());
  element.addEventListener("toggle", load);

  function update(file, changes) {
    // Buttons that are made anew would lose the focus, and a click that is under way.
    if (JSON.stringify(file) === described) return;
    described = JSON.stringify(file);
    const { from, to, selection } = changes;
    if (!wanted) element.open = !file.ignored;
    wanted = { ...file, from, to, selection };
    element.dataset.path = file.path;
    element.dataset.place = `${file.change === "deleted"} ${file.path}`;
    fill(
      summary,
      changeMark(file.change),
      pathLabel(file),
      file.undo_paths[1] && h("span.muted", `moved from ${oneLine(file.undo_paths[1])}`),
      file.ignored && badge("git-ignored"),
      lineCounts(file.added, file.removed),
      tools(file, changes),
    );
    load();
  }
  return { element, update };
}

export function filesPanel(changes, parameters, signal) {
  const { files, unlisted } = changes;
  const showAll =
    (unlisted > 0 || parameters.all) &&
    checkbox(
      `Git-ignored and .git files${unlisted ? ` (${unlisted.toLocaleString()})` : ""}`,
      Boolean(parameters.all),
      (all) => follow(changes.link({ all })),
    );
  if (!files.length) {
    if (unlisted)
      return empty("Only git-ignored or .git files changed", changes.row?.changed, showAll);
    const why = changes.checkpoint
      ? "This checkpoint marks a moment; its files are those of the one before."
      : changes.row
        ? changes.row.changed
        : "The two points hold the same files.";
    return empty("No files changed", why, showAll);
  }

  // While the view stays, so do the filter and the diffs that are as they were.
  const state = kept(signal, changes.link(), () => ({
    limit: PAGE,
    listed: new Set([parameters.file]),
    filter: h("input", {
      type: "search",
      placeholder: "Filter files",
      "aria-label": "Filter files",
    }),
  }));
  const { filter } = state;
  const tree = h("nav.tree", { "aria-label": "Changed files" });
  const cards = h("div.cards");
  const places = new Map();

  function jump(path) {
    const place = places.get(path);
    if (!place) return;
    tree.querySelector("[aria-current]")?.removeAttribute("aria-current");
    place.anchor.setAttribute("aria-current", "true");
    place.anchor.scrollIntoView({ block: "nearest" });
    place.card.open = true;
    place.card.scrollIntoView();
  }

  function leaf(file) {
    function onclick(event) {
      event.preventDefault();
      changes.amend({ file: file.path });
      jump(file.path);
    }
    const anchor = h(
      "a",
      { href: changes.link({ file: file.path }), title: file.path, onclick },
      changeMark(file.change),
      h("span", oneLine(file.path.split("/").at(-1))),
    );
    // The first does not wait to be laid out: it is in view anyway.
    const key = [changes.link(), file.path, file.change === "deleted"];
    const { element, update } = kept(signal, key, () => card(signal, !cards.firstChild));
    update(file, changes);
    state.listed.add(file.path);
    places.set(file.path, { anchor, card: element });
    cards.append(element);
    return anchor;
  }

  const more = h("div");
  function show() {
    const matching = files.filter((file) =>
      file.path.toLowerCase().includes(filter.value.toLowerCase()),
    );
    const shown = matching.filter(
      (file, index) => index < state.limit || state.listed.has(file.path),
    );
    fill(cards);
    fill(tree, branches(folders(shown), leaf));
    const extend = () => {
      state.limit += PAGE;
      show();
    };
    fill(
      more,
      !matching.length && empty("No file matches"),
      shown.length < matching.length &&
        button(`Show more (${(matching.length - shown.length).toLocaleString()} left)`, extend, {
          class: "more",
        }),
    );
  }
  filter.oninput = () => {
    filter.defaultValue = filter.value;
    state.listed.clear();
    show();
  };
  show();
  if (parameters.file && !state.isShown) requestAnimationFrame(() => jump(parameters.file));
  state.isShown = true;

  const total = (key) => files.reduce((sum, file) => sum + (file[key] ?? 0), 0);
  return [
    h(
      "div.toolbar",
      filter,
      h("span.muted", count(files.length, "file")),
      changes.is_counted
        ? lineCounts(total("added"), total("removed"))
        : h("span.muted", `Lines are not counted above ${PAGE} files`),
      showAll,
      layoutSwitch(),
    ),
    h("div.files", tree, h("div", cards, more)),
  ];
}
