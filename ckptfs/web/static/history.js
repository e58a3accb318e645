// A file's versions behind a slider, and the files that are gone.

import { fileDiff, layoutSwitch } from "./diff.js";
import { $, fill, h, oneLine } from "./dom.js";
import { kept, read } from "./live.js";
import {
  actor,
  button,
  bytes,
  changeMark,
  checkbox,
  count,
  empty,
  inPages,
  moment,
  note,
  pathLabel,
  tint,
} from "./parts.js";
import { onceScrolled } from "./place.js";
import { amend, go, link, selectionOfRow } from "./route.js";
import { restoreDialog, versionDialog } from "./undoing.js";

const SLIDING_MS = 80;
const MOST_TICKS = 200;

export async function fileView({ path, of, at, whole }, signal) {
  const versions = (await read(signal, "history", { path, of })).reverse();
  const wanted = versions.findIndex((version) => (at ? version.ref === at : version.shown));
  const last = versions.length - 1;
  const slider = h("input", {
    id: "version",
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
  const older = button("←", move(-1), {
    class: "repeats",
    "data-key": "[",
    "aria-label": "Older version",
  });
  const newer = button("→", move(1), {
    class: "repeats",
    "data-key": "]",
    "aria-label": "Newer version",
  });
  const restore = button(
    "Restore this version…",
    () => {
      const version = versions[slider.valueAsNumber];
      versionDialog({ ref: version.ref, path: version.path, file: !of && path });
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
      version.row
        ? h("a", { href: link("work", selectionOfRow(version.row)) }, version.row)
        : version.checkpoint &&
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

  const stay = () => amend({ at: versions[slider.valueAsNumber].ref }, { as: "note" });
  onceScrolled($("#view"), signal, stay);

  function slide() {
    describe();
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (signal.aborted) return;
      stay();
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
      versions[last].path !== path &&
        h(
          "p.about.renamed",
          h("span", "Later renamed to ", h("code", oneLine(versions[last].path))),
        ),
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
  const { files, more } = await read(signal, "deleted", { path, all });
  const folder = h("input", {
    type: "search",
    value: path,
    placeholder: "File, folder or *.py",
    id: "deleted-path",
    "aria-label": "Name or folder",
    onchange: () => go("deleted", { path: folder.value.trim(), all }),
  });
  const row = (file) =>
    h(
      "div.item",
      { "data-place": file.path },
      file.files
        ? h("b.path", `${oneLine(file.path)}/ `, h("span.muted", count(file.files, "file")))
        : h("a.path", { href: link("file", { path: file.path }) }, oneLine(file.path)),
      h("code.command.muted", { title: file.command }, file.command),
      actor(file.actor),
      h("span.muted", moment(file.time)),
      button("Restore…", () => restoreDialog({ ref: file.ref, path: file.path }), {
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
      ? inPages(h("div.list"), files, row, { reached: kept(signal, "reached", () => ({})) })
      : empty(
          "No deleted files",
          "Whatever is deleted appears here for as long as its history is kept.",
        ),
    more && note("neutral", "There are more. Give a name or a folder to narrow the list."),
  );
}
