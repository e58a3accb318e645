// The changed files: a tree, and beside it each file's diff, fetched as it comes into view.

import { restoreDialog } from "./actions.js";
import { fileDiff, layoutSwitch } from "./diff.js";
import { $, fill, h, oneLine, watchNearness } from "./dom.js";
import { button, changeMark, checkbox, count, empty, lineCounts, pathLabel } from "./parts.js";
import { amend, current, follow, link } from "./route.js";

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

function card(file, { from, to }) {
  const { path, change } = file;
  const restoring = (label, ref, target) =>
    button(label, () => restoreDialog(ref, target), {
      class: "plain",
      title: `Put this file back as it was at ${ref}`,
    });
  return h(
    "details.file",
    { open: true, "data-path": path },
    h(
      "summary",
      changeMark(change),
      pathLabel(file),
      lineCounts(file.added, file.removed),
      file.mode &&
        file.old_mode &&
        file.mode !== file.old_mode &&
        h("span.muted", `mode ${file.old_mode} → ${file.mode}`),
      file.type === "link" && h("span.muted", "symbolic link"),
      h(
        "span.tools",
        file.type !== "directory" && h("a", { href: link("file", { path }) }, "History"),
        change !== "added" && restoring("Restore before", from, file.old_path ?? path),
        change !== "deleted" && restoring("Restore after", to, path),
      ),
    ),
    h("div.pending"),
  );
}

export async function filesPanel(changes, parameters, signal) {
  const { files, unlisted, from, to } = changes;
  const showAll =
    (unlisted > 0 || parameters.all) &&
    checkbox(
      `Git-ignored and .git files${unlisted ? ` (${unlisted.toLocaleString()})` : ""}`,
      Boolean(parameters.all),
      (all) => follow(changes.link({ all })),
    );
  if (!files.length) {
    const why = changes.checkpoint
      ? "This checkpoint marks a moment; its files are those of the one before."
      : "The two points hold the same files.";
    return empty("No files changed", !unlisted && why, showAll);
  }

  const scroller = $("#view");
  const waiting = new Map();
  const watcher = watchNearness(scroller, (element, isNear) => {
    if (!isNear) return;
    watcher.unobserve(element);
    element
      .querySelector(".pending")
      .replaceWith(fileDiff({ ...waiting.get(element), from, to }, { scroller, signal }));
  });
  signal.addEventListener("abort", () => watcher.disconnect());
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
      if (current().view) amend({ file: file.path }, { silently: true });
      jump(file.path);
    }
    const anchor = h(
      "a",
      { href: changes.link({ file: file.path }), title: file.path, onclick },
      changeMark(file.change),
      h("span", oneLine(file.path.split("/").at(-1))),
    );
    const element = card(file, changes);
    places.set(file.path, { anchor, card: element });
    waiting.set(element, file);
    cards.append(element);
    watcher.observe(element);
    return anchor;
  }

  let limit = PAGE;
  const more = h("div");
  function show() {
    const matching = files.filter((file) =>
      file.path.toLowerCase().includes(filter.value.toLowerCase()),
    );
    const shown = matching.filter((file, index) => index < limit || file.path === parameters.file);
    watcher.disconnect();
    fill(cards);
    fill(tree, branches(folders(shown), leaf));
    const extend = () => {
      limit += PAGE;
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
  const filter = h("input", {
    type: "search",
    placeholder: "Filter files",
    "aria-label": "Filter files",
    oninput: show,
  });
  show();
  if (parameters.file) requestAnimationFrame(() => jump(parameters.file));

  const total = (key) => files.reduce((sum, file) => sum + (file[key] ?? 0), 0);
  return [
    h(
      "div.toolbar",
      filter,
      h("span.muted", count(files.length, "file")),
      lineCounts(total("added"), total("removed")),
      showAll,
      layoutSwitch(),
    ),
    h("div.files", tree, h("div", cards, more)),
  ];
}
