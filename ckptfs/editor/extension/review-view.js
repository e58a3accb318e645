// The Review view: what awaits review, by turn and file.
const vscode = require("vscode");
const { hasPatch } = require("./marks");
const { dotted, line, plural } = require("./text");
const { createTree, fileItem } = require("./tree");

/** @import {Model} from "./model" */
/** @import {Hunk, ReviewFile} from "./types" */

/** @param {ReviewFile[]} files */
const hunksOf = (files) => files.flatMap((file) => file.hunks);

/** Newest first. An agent without hooks has one group. @param {ReviewFile[]} review */
function byTurn(review) {
  const keyOf = (/** @type {Hunk} */ hunk) => `${hunk.actor} ${hunk.turn}`;
  const samples = new Map(hunksOf(review).map((hunk) => [keyOf(hunk), hunk]));
  return [...samples]
    .sort(([, a], [, b]) => (b.turn ?? 0) - (a.turn ?? 0))
    .map(([key, { actor, prompt, turn, row }]) => {
      const own = review.map((f) => ({ ...f, hunks: f.hunks.filter((h) => keyOf(h) === key) }));
      const files = own.filter((file) => file.hunks.length);
      return { key, actor, prompt, row: turn && row, files };
    });
}

/** @param {ReviewFile} file */
function noteOn({ change, hunks }) {
  const comments = hunks.flatMap((hunk) => hunk.comments).length;
  const size =
    hunks.length > 1 || hasPatch(hunks[0]) ? plural(hunks.length, "hunk") : hunks[0].patch;
  return dotted(change === "modified" && size, comments && plural(comments, "comment"));
}

/** @param {Model} model @param {string} key The turn's. @param {ReviewFile[]} files */
function itemsOf(model, key, files) {
  /** @param {ReviewFile} file */
  const itemOf = (file) => ({
    ...fileItem(model, file, noteOn(file)),
    id: `${key} ${file.change} ${file.path}`,
    contextValue: file.hunks.length > 1 ? "hunks" : "hunk",
    files: [file],
    command: { title: "Open", command: "ckptfs.openHunk", arguments: [file] },
  });
  const folders = new Set(files.flatMap((file) => file.gone_folder ?? []));
  const folderItems = [...folders].map((path) => {
    const inside = files.filter((file) => file.gone_folder === path);
    const folder = { path, change: "deleted", old_path: null };
    return {
      ...fileItem(model, folder, plural(inside.length, "file")),
      id: `${key} folder ${path}`,
      iconPath: new vscode.ThemeIcon("folder-library"),
      collapsibleState: vscode.TreeItemCollapsibleState.Collapsed,
      contextValue: "hunks",
      files: inside,
      children: () => inside.map(itemOf),
    };
  });
  return [...folderItems, ...files.filter((file) => !file.gone_folder).map(itemOf)];
}

/** @param {Model} model */
function createReviewView(model) {
  const { view, refresh } = createTree("ckptfs.review", () => {
    if (model.reviewError) throw new Error(model.reviewError);
    return byTurn(model.review).map(({ key, actor, prompt, row, files }) => ({
      id: key,
      label: line(dotted(row ? `${row} ${actor}` : actor, prompt)),
      description: plural(hunksOf(files).length, "hunk"),
      tooltip: `${actor}: ${prompt ?? "no prompt is on record"}`,
      iconPath: new vscode.ThemeIcon("sparkle"),
      collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      contextValue: "hunks",
      files,
      children: () => itemsOf(model, key, files),
    }));
  });
  model.onHistory(() => {
    const value = hunksOf(model.review).length;
    view.badge = { value, tooltip: `${plural(value, "hunk")} to review` };
    refresh();
  });
  return view;
}

module.exports = { createReviewView, hunksOf };
