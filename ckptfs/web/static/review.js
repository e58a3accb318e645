// Agents' edits that nobody has looked at: keep or undo each, a file's, or all.

import { post } from "./api.js";
import { confirmAction } from "./dialog.js";
import { h, oneLine } from "./dom.js";
import { announceChange, kept, read, redrawn } from "./live.js";
import { complain, notify } from "./notices.js";
import {
  actor,
  button,
  changeMark,
  checkoutsLabel,
  count,
  empty,
  note,
  pathLabel,
  prose,
  somePaths,
} from "./parts.js";
import { patchView } from "./patch.js";
import { link, selectionOfRow } from "./route.js";
import { previewPlan } from "./undoing.js";

const LONGEST_COMMENT = 2000;

const idsOf = (files) => files.flatMap((file) => file.hunks.map((hunk) => hunk.id));
const named = (files) => `${count(idsOf(files).length, "hunk")} in ${somePaths(files)}`;

const change = (action, parameters) => post(action, parameters).finally(announceChange);

async function keep(files) {
  const ids = idsOf(files).join();
  await change("review-keep", { ids });
  notify(`Kept ${named(files)}.`, () => change("review-unkeep", { ids }));
}

/** The view stands still while the pointer rests on such a button, until it has been pressed. */
function atOnce(label, action, classes = "") {
  async function onclick({ currentTarget }) {
    currentTarget.disabled = true;
    await action().catch(complain);
    await redrawn();
    currentTarget.disabled = false;
  }
  return button(label, onclick, { class: `at-once ${classes}` });
}

function keepDialog(files) {
  const content = h("p", "No file changes. They leave this list, and that can be taken back.");
  confirmAction({
    title: `Keep ${named(files)}`,
    verb: "Keep",
    preview: () => ({ content, apply: () => keep(files) }),
  });
}

function commentDialog(file, hunk) {
  const field = h("textarea", { rows: 4, maxlength: LONGEST_COMMENT, "aria-label": "Comment" });
  async function apply() {
    const { scope, warnings } = await change("review-comment", { id: hunk.id, text: field.value });
    notify(`Commented on ${scope}.`);
    return warnings.length > 0 && warnings.map((text) => note("warn", prose(text)));
  }
  const content = [
    h("p.muted", `${hunk.actor} is told of it with its next prompt, along with these lines.`),
    h("div.file", patchView(hunk.patch)),
  ];
  confirmAction({
    title: `Comment on ${oneLine(file.path)}`,
    verb: "Comment",
    options: field,
    preview: () => ({ content, apply }),
  });
  field.focus();
}

const commentBox = (id, texts, ...about) =>
  h(
    "div.comments",
    h(
      "div",
      about,
      texts.map((text) => h("p", text)),
    ),
    atOnce("Withdraw", () => change("review-uncomment", { ids: id }), "plain"),
  );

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
    { "data-place": hunk.id },
    h(
      "header",
      hunk.turns.flatMap(credit),
      h(
        "span.tools",
        button("Comment…", () => commentDialog(file, hunk), { class: "plain" }),
        atOnce("Keep", () => keep(only)),
        button("Undo…", () => undoDialog(only)),
      ),
    ),
    patchView(hunk.patch),
    hunk.comments.length > 0 && commentBox(hunk.id, hunk.comments),
  );
}

const fileBox = (file) =>
  h(
    "details.file",
    { open: true, "data-path": file.path, "data-place": `file ${file.path}` },
    h(
      "summary",
      changeMark(file.change),
      pathLabel(file),
      h(
        "span.tools",
        h("a", { href: link("file", { path: file.path }) }, "History"),
        atOnce("Keep file", () => keep([file]), "plain"),
        button("Undo file…", () => undoDialog([file]), { class: "plain" }),
      ),
    ),
    file.hunks.map((hunk) => hunkBox(file, hunk)),
  );

export async function reviewView({ checkout }, signal) {
  const { files, total, comments } = await read(signal, "review", { checkout });
  const others = comments.length > 0 && [
    h("h2", "Other comments that wait for their agent"),
    comments.map(({ hunk, path, start, actor: name, text }) =>
      commentBox(hunk, [text], actor(name), " ", h("code", `${oneLine(path)}:${start}`)),
    ),
  ];
  if (!total) {
    return [
      empty("Nothing to review", "Agents' edits stay here until kept, undone or committed."),
      h("div.panel", others),
    ];
  }
  const shown = idsOf(files).length;
  const all = shown < total ? `these ${shown}` : "all";
  return [
    h(
      "header.heading",
      h("h1", "Review", checkoutsLabel({ where: checkout })),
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
      others,
    ),
  ];
}
