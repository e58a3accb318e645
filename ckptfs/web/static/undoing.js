// Restore and undo: the preview of a plan, what came of it, and its way back.

import { Failure, post } from "./api.js";
import { confirmAction, option } from "./dialog.js";
import { fileDiff } from "./diff.js";
import { h, oneLine } from "./dom.js";
import { announceChange } from "./live.js";
import { notify } from "./notices.js";
import {
  actor,
  changeMark,
  checkoutOf,
  count,
  inPages,
  note,
  pathLabel,
  prose,
  somePaths,
} from "./parts.js";
import { patchView } from "./patch.js";

const MOST_OPEN = 3;

function reasons(title, items) {
  const item = (one) =>
    h(
      "div.item",
      pathLabel(one),
      h("span.muted", prose(one.reason), one.line && ` (line ${one.line})`),
      one.hint && h("span.muted", prose(one.hint)),
    );
  return items.length > 0 && [h("h3", title), inPages(h("div.list"), items, item, { size: 50 })];
}

/** A path that would change. It opens to show how, if `diff` is given. */
function plannedPath(change, diff, open) {
  const label = [changeMark(change.change), pathLabel(change)];
  if (!diff) return h("div.item", label);
  const details = h("details.planned", { open }, h("summary.item", label));
  details.addEventListener("toggle", () => details.append(diff(details)), { once: true });
  return details;
}

/** The name that a path has now, if the plan also renames one of its folders. */
function presentName({ path, old_path }, { changes }) {
  const folder = changes.findLast((one) => one.old_path && path.startsWith(`${one.path}/`));
  return old_path ?? (folder ? folder.old_path + path.slice(folder.path.length) : path);
}

function diffOf(change, plan, action, parameters) {
  if (!action.startsWith("restore")) {
    const patch = plan.patches && Object.hasOwn(plan.patches, change.path);
    return patch && (() => patchView(plan.patches[change.path]));
  }
  // A version comes from the name that the file had then, if it is the one that has another now.
  const path = action === "restore-version" && plan.changes.length === 1 && parameters.path;
  const names = { path: path || change.path, old_path: presentName(change, plan) };
  return (details) =>
    fileDiff(
      { ...change, ...names, from: "now", to: parameters.ref },
      { scroller: details.closest(".body"), layout: "unified" },
    );
}

/** What is left for the user to do, if anything. */
function remainder({ changes, conflicts, left_alone }) {
  const [marked, partly, skipped] = ["markers", "partly", "skipped"].map((result) =>
    conflicts.filter((one) => one.result === result),
  );
  const words = [
    marked.length && ` Conflict markers are in ${somePaths(marked)}.`,
    partly.length && ` The lines that clash stay in ${somePaths(partly)}.`,
    skipped.length && ` Skipped ${somePaths(skipped)}.`,
  ];
  const content = conflicts.length > 0 && [
    note("warn", `${count(changes.length, "path")} changed, but not all is done.`),
    reasons("Need attention: these now hold conflict markers", marked),
    reasons("Partly undone: these lines stay, and the rest of each file went back", partly),
    reasons("Skipped: these are as they were", [...skipped, ...left_alone]),
  ];
  return { words: words.filter(Boolean).join(""), content };
}

export async function previewPlan(action, parameters) {
  const plan = await post(action, { ...parameters, preview: true });
  const isRestore = action.startsWith("restore");
  const isBlocked = plan.conflicts.length > 0 && !parameters.markers && !parameters.skip;
  const isOpen = action !== "restore" && plan.changes.length <= MOST_OPEN;
  const item = (change) => plannedPath(change, diffOf(change, plan, action, parameters), isOpen);
  const content = [
    h(
      "p",
      isRestore ? "Goes back to " : "Reverses ",
      prose(plan.scope),
      ". The present state is saved first.",
    ),
    plan.actors?.length > 0 && h("p.about.whose", "Whose work goes:", plan.actors.map(actor)),
    plan.git.map((text) => h("p", prose(text))),
    plan.warnings.map((text) => note("warn", prose(text))),
    isBlocked && note("bad", "Later edits conflict with this, so it cannot be applied as it is."),
    reasons("Conflicts", plan.conflicts),
    plan.changes.length
      ? [
          h("h3", `${count(plan.changes.length, "path")} would change`),
          inPages(h("div.list.planned-paths"), plan.changes, item),
          !isRestore && !plan.patches && h("p.muted", "There are too many to show their diffs."),
        ]
      : !isBlocked && note("neutral", "Nothing would change."),
    reasons("Left alone", plan.left_alone),
  ];
  async function apply() {
    const outcome = await post(action, { ...parameters, plan: plan.plan });
    if (!outcome.applied) throw new Failure("A new edit conflicts with this. Nothing was changed.");
    const { row, changes } = outcome;
    const left = remainder(outcome);
    notify(
      isRestore
        ? `Restored ${somePaths(changes)} to ${outcome.scope}.${left.words}`
        : `Undid the work in ${somePaths(changes)}.${left.words}`,
      row && (() => undoDialog("Take this back", [["", { ref: row }]])),
    );
    announceChange();
    return left.content;
  }
  return { content, apply: !isBlocked && plan.changes.length ? apply : null };
}

export function restoreDialog({ ref, path, checkout }) {
  const [all, label] = option("Also overwrite git-ignored files");
  confirmAction({
    title: path ? `Restore ${oneLine(path)}` : `Restore everything to ${ref}`,
    verb: "Restore",
    options: !path && label,
    preview: () => previewPlan("restore", { ref, path, checkout, all: all.checked }),
  });
}

/** `version` is {ref, path}, and perhaps `file` and `with_name`, as `restore_version` has them. */
export function versionDialog(version) {
  confirmAction({
    title: `Restore a version of ${oneLine(version.file || version.path)}`,
    verb: "Restore",
    preview: () => previewPlan("restore-version", version),
  });
}

/** `choices` are pairs of a label and a selection. */
export function undoDialog(title, choices) {
  const radios = choices.map((_, index) =>
    h("input", { type: "radio", name: "scope", checked: index === 0 }),
  );
  const onConflict = h(
    "select",
    h("option", { value: "stop" }, "change nothing"),
    h("option", { value: "markers" }, "write conflict markers"),
    h("option", { value: "skip" }, "leave those lines, and undo the rest"),
  );
  const chosen = () => choices[radios.findIndex((radio) => radio.checked)][1];
  return confirmAction({
    title,
    verb: "Undo",
    options: [
      choices.length > 1 && choices.map(([text], index) => h("label.check", radios[index], text)),
      h("label.check", "Where later edits clash,", onConflict),
    ],
    preview: () => previewPlan("undo", { ...chosen(), [onConflict.value]: true }),
  });
}

const onwards = (by, since, checkout) => [
  `Everything by ${by} from here on`,
  { by, since, checkout },
];

/** Every choice is bound to the actor that the row is labelled with. */
export function undoRowDialog(row) {
  const { kind, selection, actor: by, session, back_to } = row;
  const isOwn = kind !== "thinned";
  const choices = [
    [`This ${kind}`, selection],
    isOwn && session && [`All by ${by} in this session`, { by, session }],
    isOwn && onwards(by, back_to, checkoutOf(row)),
  ];
  undoDialog(`Undo work by ${by}`, choices.filter(Boolean));
}

export function undoCheckpointDialog({ ref, actors, previous }) {
  undoDialog(`Undo checkpoint ${ref}`, [
    [`All of it${actors.length ? `, by ${actors.join(" and ")}` : ""}`, { ref }],
    ...(actors.length > 1 ? actors.map((by) => [`Only the part by ${by}`, { ref, by }]) : []),
    ...actors.map((by) => onwards(by, previous)),
  ]);
}
