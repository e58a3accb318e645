// The Checkpoints view: the log by turn, and what can be done with a row.
const vscode = require("vscode");
const { ago, dotted, line, notify } = require("./text");
const { createTree, fileItem, withItem } = require("./tree");

/** @import {Parts} from "./main" */
/** @import {Model} from "./model" */
/** @import {ChangedPath, Row} from "./types" */
/** @typedef {{row: Row, file?: ChangedPath}} Target */

const PAGE = 50;
const AGEING_MS = 60_000;
const ICONS = { turn: "sparkle", command: "terminal", checkpoint: "bookmark", thinned: "layers" };

/** @param {Model} model @param {Row} row */
function rowItem(model, row) {
  const { id } = row;
  const who = row.session_mark ? `${row.actor}/${row.session_mark}` : row.actor;
  const { Collapsed, None } = vscode.TreeItemCollapsibleState;
  const when = row.ended ? ago(row.ended) : "under way";
  const can = [row.selection && "changes", row.checkpoints.length && "checkpoint"];
  const time = new Date(row.started).toLocaleString();
  return {
    id,
    row,
    label: line(dotted(id, row.name ?? (row.prompt || row.title))),
    description: line(dotted(row.undone && "undone", who, when, row.changed)),
    tooltip: [row.title, dotted(id, who, time), row.changed].join("\n"),
    iconPath: new vscode.ThemeIcon(row.ended ? ICONS[row.kind] : "loading~spin"),
    collapsibleState: row.files.length ? Collapsed : None,
    contextValue: ["row", row.kind === "turn" && "turn", ...can].filter(Boolean).join(" "),
    children: row.files.map((file) => ({
      ...fileItem(model, file),
      id: `${id} ${file.path}`,
      contextValue: "file changes",
      row,
      file,
      command: { title: "Open Changes", command: "ckptfs.openChanges", arguments: [{ row, file }] },
    })),
  };
}

/** @param {Parts} parts */
function checkpointCommands({ context, model, documents, applying }) {
  let limit = PAGE;
  const older = { label: "Show older…", command: { title: "Show", command: "ckptfs.showOlder" } };
  const { view, refresh } = createTree("ckptfs.checkpoints", async () => {
    /** @type {{rows: Row[], next?: string}} */
    const page = model.hasHistory ? await model.call("timeline", { limit }) : { rows: [] };
    return [...page.rows.map((row) => rowItem(model, row)), ...(page.next ? [older] : [])];
  });
  const ageing = setInterval(refresh, AGEING_MS);
  context.subscriptions.push(view, model.onHistory(refresh), {
    dispose: () => clearInterval(ageing),
  });

  /** @param {Row} row */
  const titleOf = (row) => line(row.name ?? (row.prompt ? `“${row.prompt}”` : row.title), 80);
  /** @param {Row} row */
  const momentOf = (row) =>
    row.kind === "checkpoint" ? `checkpoint ${row.name ?? row.id}` : `before ${titleOf(row)}`;
  /** @param {Target} target */
  const pathsOf = ({ file }) => (file ? [file.path, file.old_path].filter(Boolean) : []);

  const onRows = {
    /** @param {Target} target */
    async openChanges({ row, file }) {
      const { selection } = row;
      if (!selection) throw new Error("Retention has dropped the record of these changes.");
      const files = file ? [file] : await model.call("changes", { selection, since: null });
      await documents.showChanges(titleOf(row), files, documents.around(selection, !row.ended));
    },

    /** @param {Target} target */
    async compareWithNow({ row }) {
      const files = await model.call("changes", { selection: null, since: row.back_to });
      const sides = documents.untilNow({ ref: row.back_to });
      await documents.showChanges(`${momentOf(row)} ↔ now`, files, sides);
    },

    /** @param {Target} target */
    async explain({ row }) {
      const text = await vscode.window.withProgress(
        { location: { viewId: "ckptfs.checkpoints" } },
        () => model.call("explain", { selection: row.selection }),
      );
      await documents.showReport("Explanation.txt", text);
    },

    /** @param {Target} target */
    async name({ row }) {
      const ref = row.checkpoints.at(-1);
      const prompt = `A name for checkpoint ${ref}. Named checkpoints are kept for good.`;
      const name = await vscode.window.showInputBox({ prompt, value: row.name ?? "" });
      if (name !== undefined) await model.call("name", { ref, name: name.trim() || null });
    },

    /** @param {Target} target */
    restore(target) {
      const what = `${target.file?.path ?? "the files"} to ${momentOf(target.row)}`;
      return applying.run("restore", { ref: target.row.back_to, paths: pathsOf(target) }, what);
    },

    /** @param {Target} target */
    async restoreConversation({ row }) {
      const choice = await vscode.window.showQuickPick([
        { label: "The conversation and the files", options: { conversation: true } },
        { label: "Only the conversation", options: { conversation_only: true } },
      ]);
      if (!choice) return;
      const what = `${choice.label.toLowerCase()} to ${momentOf(row)}`;
      await applying.run("restore", { ref: row.back_to, ...choice.options }, what);
    },

    /** @param {Target} target */
    undo(target) {
      const { row, file } = target;
      const options = { ...row.selection, ...(file && { paths: pathsOf(target) }) };
      return applying.run("undo", options, titleOf(row) + (file ? ` in ${file.path}` : ""));
    },
  };

  return {
    ...Object.fromEntries(Object.entries(onRows).map(([name, run]) => [name, withItem(run)])),

    showOlder() {
      limit += PAGE;
      refresh();
    },

    async save() {
      const prompt = "A name for the checkpoint, or none. Named checkpoints are kept for good.";
      const name = await vscode.window.showInputBox({ prompt });
      if (name === undefined) return;
      const { id } = await model.call("save", { name: name.trim() || null });
      const isWhole = !vscode.workspace.textDocuments.some((document) => document.isDirty);
      notify("Information", `Saved checkpoint ${id}${isWhole ? "" : ", without unsaved edits"}.`);
    },
  };
}

module.exports = { checkpointCommands };
