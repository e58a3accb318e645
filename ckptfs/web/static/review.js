// Agents' edits that nobody has looked at: keep or undo each, a file's, or all.

import { post } from "./api.js";
import { confirmAction } from "./dialog.js";
import { h } from "./dom.js";
import { announceChange, kept, read } from "./live.js";
import { notify } from "./notices.js";
import { actor, button, changeMark, count, empty, note, pathLabel, somePaths } from "./parts.js";
import { patchView } from "./patch.js";
import { link, selectionOfRow } from "./route.js";
import { previewPlan } from "./undoing.js";

const idsOf = (files) => files.flatMap((file) => file.hunks.map((hunk) => hunk.id));
const named = (files) => `${count(idsOf(files).length, "hunk")} in ${somePaths(files)}`;

async function keep(files) {
  await post("review-keep", { ids: idsOf(files).join() }).finally(announceChange);
  notify(`Kept ${named(files)}.`);
}

const keepAtOnce = (files) => keep(files).catch((failure) => notify(failure.message));

function keepDialog(files) {
  const content = h(
    "p",
    "No file changes. They leave this list; the timeline can still undo them.",
  );
  confirmAction({
    title: `Keep ${named(files)}`,
    verb: "Keep",
    preview: () => ({ content, apply: () => keep(files) }),
  });
}

function undoDialog(files) {
  const turns = files.flatMap((file) => file.hunks.flatMap((hunk) => hunk.turns));
  const by = [...new Set(turns.map((turn) => turn.actor))];
  confirmAction({
    title: `Undo work by ${by.join(" and ")}`,
    verb: "Undo",
    preview: () => previewPlan("review-undo", { ids: idsOf(files).join() }),
  });
}

const credit = ({ actor: name, turn, row, prompt }) => [
  actor(name),
  row && h("a.ref", { href: link("work", selectionOfRow(row)) }, row),
  turn && prompt && h("a.command", { href: link("work", { turn }), title: prompt }, prompt),
];

function hunkBox(file, hunk) {
  const only = [{ ...file, hunks: [hunk] }];
  return h(
    "section.hunk",
    h(
      "header",
      hunk.turns.flatMap(credit),
      h(
        "span.tools",
        button("Keep", () => keepAtOnce(only)),
        button("Undo…", () => undoDialog(only)),
      ),
    ),
    patchView(hunk.patch),
  );
}

const fileBox = (file) =>
  h(
    "details.file",
    { open: true, "data-path": file.path },
    h(
      "summary",
      changeMark(file.change),
      pathLabel(file),
      h(
        "span.tools",
        h("a", { href: link("file", { path: file.path }) }, "History"),
        button("Keep file", () => keepAtOnce([file]), { class: "plain" }),
        button("Undo file…", () => undoDialog([file]), { class: "plain" }),
      ),
    ),
    file.hunks.map((hunk) => hunkBox(file, hunk)),
  );

export async function reviewView(_, signal) {
  const { files, total } = await read(signal, "review");
  if (!total) {
    return empty("Nothing to review", "Agents' edits stay here until kept, undone or committed.");
  }
  const shown = idsOf(files).length;
  const all = shown < total ? `these ${shown}` : "all";
  return [
    h(
      "header.heading",
      h("h1", "Review"),
      h("p.about", `${count(total, "hunk")} by agents, still in the files and not yet committed.`),
      h(
        "div.actions",
        button(`Keep ${all}…`, () => keepDialog(files), { class: "primary" }),
        button(`Undo ${all}…`, () => undoDialog(files)),
      ),
    ),
    h(
      "div.panel",
      files.map((file) => kept(signal, file, () => fileBox(file))),
      shown < total && note("neutral", `${count(total - shown, "more hunk")} will follow these.`),
    ),
  ];
}
