// A file's versions behind a slider, and the files that are gone.

import { restoreDialog } from "./actions.js";
import { get } from "./api.js";
import { fileDiff, layoutSwitch } from "./diff.js";
import { $, fill, h, oneLine } from "./dom.js";
import {
  actor,
  button,
  bytes,
  changeMark,
  checkbox,
  empty,
  inPages,
  moment,
  note,
  pathLabel,
  tint,
} from "./parts.js";
import { amend, go, link } from "./route.js";

const SLIDING_MS = 80;
const MOST_TICKS = 200;

/** git and some editors write a file by deleting and adding it; people think of that as one edit. */
function withoutReplacements(versions) {
  const replaces = (gone, next) =>
    gone?.change === "deleted" &&
    next?.change === "added" &&
    gone.command === next.command &&
    gone.checkpoint === next.checkpoint;
  return versions
    .map((version, index) =>
      replaces(versions[index - 1], version) ? { ...version, change: "modified" } : version,
    )
    .filter((_, index) => !replaces(versions[index], versions[index + 1]));
}

export async function fileView({ path, at, whole }, signal) {
  const versions = withoutReplacements((await get("history", { path }, signal)).reverse());
  const wanted = versions.findIndex((version) => version.ref === at);
  const last = versions.length - 1;
  const slider = h("input", {
    type: "range",
    min: 0,
    max: last,
    value: wanted < 0 ? last : wanted,
    "aria-label": "Version",
    oninput: slide,
  });
  const about = h("p.about");
  const title = h("div.file-title");
  const body = h("div");
  const move = (by) => () => {
    slider.value = slider.valueAsNumber + by;
    slide();
  };
  const older = button("←", move(-1), { "data-key": "[", "aria-label": "Older version" });
  const newer = button("→", move(1), { "data-key": "]", "aria-label": "Newer version" });
  const restore = button(
    "Restore this version…",
    () => {
      const version = versions[slider.valueAsNumber];
      restoreDialog(version.ref, version.path);
    },
    { class: "primary", "data-key": "r" },
  );
  let moved = new AbortController();
  let timer;

  function describe() {
    const index = slider.valueAsNumber;
    const version = versions[index];
    [older.disabled, newer.disabled] = [index === 0, index === last];
    restore.disabled = version.change === "deleted" || Boolean(version.not_kept);
    fill(
      about,
      h("b", `Version ${index + 1} of ${versions.length}`),
      actor(version.actor),
      h("span", moment(version.time)),
      version.checkpoint &&
        h(
          "a",
          { href: link("checkpoint", { ref: version.checkpoint }) },
          `checkpoint ${version.checkpoint}`,
        ),
      version.command && h("code.command", { title: version.command }, version.command),
    );
  }

  async function showDiff() {
    moved.abort();
    moved = new AbortController();
    const own = AbortSignal.any([signal, moved.signal]);
    const version = versions[slider.valueAsNumber];
    const before = versions[slider.valueAsNumber - 1];
    const hasBefore = before && before.change !== "deleted" && !before.not_kept;
    const file = {
      ...version,
      from: hasBefore && before.ref,
      to: version.ref,
      old_path: before?.path,
      old_size: before?.size,
    };
    const diff = fileDiff(file, { scroller: $("#view"), signal: own, unfolded: Boolean(whole) });
    await diff.ready;
    if (own.aborted) return;
    fill(
      title,
      changeMark(version.change),
      pathLabel(version),
      h("span.muted", version.ref),
      version.size !== null && h("span.muted", bytes(version.size)),
    );
    fill(body, diff);
  }

  function slide() {
    describe();
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (signal.aborted) return;
      amend({ at: versions[slider.valueAsNumber].ref }, { silently: true });
      showDiff();
    }, SLIDING_MS);
  }

  describe();
  await showDiff();
  const ticks =
    versions.length <= MOST_TICKS &&
    h(
      "div.ticks",
      versions.map((version) => h("span", tint(version.actor))),
    );
  return [
    h(
      "header.heading",
      h("h1", h("span.words", oneLine(path))),
      h("div.slider", older, h("div.track", slider, ticks), newer),
      about,
    ),
    h(
      "div.panel",
      h(
        "div.toolbar",
        restore,
        checkbox("Whole file", Boolean(whole), (checked) => amend({ whole: checked })),
        layoutSwitch(),
      ),
      h("div.file", title, body),
    ),
  ];
}

export async function deletedView({ path, all }, signal) {
  const { files, more } = await get("deleted", { path, all }, signal);
  const folder = h("input", {
    type: "search",
    value: path,
    placeholder: "Only in this folder",
    "aria-label": "Folder",
    onchange: () => go("deleted", { path: folder.value.trim(), all }),
  });
  const row = (file) =>
    h(
      "div.item",
      h("a.path", { href: link("file", { path: file.path }) }, oneLine(file.path)),
      h("code.command.muted", { title: file.command }, file.command),
      actor(file.actor),
      h("span.muted", moment(file.time)),
      button("Restore…", () => restoreDialog(file.ref, file.path), {
        disabled: Boolean(file.not_kept),
        title: file.not_kept && `Not kept: ${file.not_kept}`,
      }),
    );
  return h(
    "div.page.deleted",
    h("h1", "Deleted files"),
    h(
      "div.toolbar",
      folder,
      checkbox("Temporary and .git files too", Boolean(all), (checked) =>
        go("deleted", { path, all: checked }),
      ),
    ),
    files.length
      ? inPages(h("div.list"), files, row)
      : empty(
          "No deleted files",
          "Whatever is deleted appears here for as long as its history is kept.",
        ),
    more && note("neutral", "There are more. Give a folder to narrow the list."),
  );
}
