// The Checkpoints view: the log by turn, and what can be done with a row.
const path = require("node:path");
const vscode = require("vscode");
const { age, dotted, line, modeChange, notify } = require("./text");
const { createTree, fileItem, withItem } = require("./tree");

/** @import {Parts} from "./main" */
/** @import {Model} from "./model" */
/** @import {ListedFile, Listing, Row} from "./types" */
/** @typedef {{row: Row, file?: ListedFile}} Target */

const PAGE = 50;
const AGEING_MS = 60_000;
const ICONS = { turn: "sparkle", command: "terminal", checkpoint: "bookmark", thinned: "layers" };

/** @param {Model} model @param {Row} row */
async function filesOf(model, row) {
  /** @type {Listing} */
  const { files } = await model.call("of_row", { selection: row.selection });
  return files.map((file) => ({
    ...fileItem(model, file, modeChange(file)),
    id: `${row.id} ${file.change} ${file.path}`,
    contextValue: file.change === "added" ? "changes" : "file changes",
    row,
    file,
    command: { title: "Open Changes", command: "ckptfs.openChanges", arguments: [{ row, file }] },
  }));
}

/** Who, when and which file come first, since a narrow view cuts off the rest. @param {Row} row */
function labelOf(row) {
  const who = row.session_mark ? `${row.actor}/${row.session_mark}` : row.actor;
  const named = [...row.effects, ...row.refused, ...row.files];
  const [first, second] = new Set(named.map((each) => each.path));
  const file = first && path.basename(first) + (second ? ", …" : "");
  const when = row.ended ? age(row.ended) : "under way";
  return line(dotted(`${row.id} ${who ?? ""}`, when, row.name ?? file, row.undone && "undone"));
}

/** @param {string} name */
const warningIcon = (name) =>
  new vscode.ThemeIcon(name, new vscode.ThemeColor("list.warningForeground"));

/** Lists what a row destroyed or was refused, above its files. @param {Row} row */
function warningsOf({ effects, more_effects, refused }) {
  const destroyed = effects.map((effect) => effect.sentence);
  if (more_effects) destroyed.push(`and ${more_effects} more`);
  const stopped = refused.map((it) => `refused to ${it.action} ${it.path}, guarded by ${it.guard}`);
  return [
    ...destroyed.map((text) => ({ label: line(text), iconPath: warningIcon("warning") })),
    ...stopped.map((text) => ({ label: line(text), iconPath: warningIcon("lock") })),
  ];
}

/** @param {Model} model @param {Row} row */
function rowItem(model, row) {
  const warnings = warningsOf(row);
  const isElsewhere = row.checkouts.some((checkout) => model.shown(checkout.path) !== ".");
  const hasFiles = Boolean(row.selection && row.files.length);
  const { Collapsed, None } = vscode.TreeItemCollapsibleState;
  const can = [row.selection && "changes", row.checkpoints.length && "checkpoint"];
  const time = new Date(row.started).toLocaleString();
  return {
    id: row.id,
    row,
    label: labelOf(row),
    description: line(dotted(isElsewhere && row.where, row.prompt || row.title)),
    tooltip: [
      row.title,
      dotted(row.id, row.actor, row.where, time),
      row.changed,
      ...warnings.map((w) => w.label),
    ].join("\n"),
    iconPath:
      warnings[0]?.iconPath ?? new vscode.ThemeIcon(row.ended ? ICONS[row.kind] : "loading~spin"),
    collapsibleState: hasFiles || warnings.length ? Collapsed : None,
    contextValue: ["row", row.kind === "turn" && "turn", ...can].filter(Boolean).join(" "),
    children: async () => [...warnings, ...(hasFiles ? await filesOf(model, row) : [])],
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
  /** To go back before a row is to do so in the checkout that it changed. @param {Row} row */
  const folderOf = ({ checkouts }) =>
    checkouts.length === 1 ? path.join(model.root, checkouts[0].path) : model.folder;

  /** @param {Target} target */
  async function openChanges({ row, file }, all = false) {
    const { selection } = row;
    if (!selection) throw new Error("Retention has dropped the record of these changes.");
    const listing = file
      ? { files: [file], is_counted: false, notes: [], unlisted: 0 }
      : await model.call("of_row", { selection, all });
    if (listing.files.length) listing.unlisted = 0; // The rest is the noise of git and of builds.
    const sides = documents.around(selection, !row.ended);
    await documents.showListing(titleOf(row), listing, sides, () => openChanges({ row }, true));
  }

  /** @param {Target} target */
  async function compareWithNow({ row }, all = false) {
    const listing = await model.call("between", { start: row.back_to, all }, folderOf(row));
    const sides = documents.untilNow({ ref: row.back_to });
    const showAll = () => compareWithNow({ row }, true);
    await documents.showListing(`${momentOf(row)} ↔ now`, listing, sides, showAll);
  }

  const onRows = {
    openChanges,
    compareWithNow,

    /** @param {Target} target */
    async explain({ row }) {
      await documents.showExplanation(`Explanation of ${row.id}.txt`, row.selection);
    },

    /** @param {Target} target */
    async name({ row }) {
      const ref = row.checkpoints.at(-1);
      const prompt = `A name for checkpoint ${ref}. Named checkpoints are kept for good.`;
      const former = await model.call("name_of", { ref });
      const typed = await vscode.window.showInputBox({ prompt, value: former ?? "" });
      if (typed === undefined) return;
      const { folder } = model;
      const { name } = await model.call("rename", { ref, name: typed, former }, folder);
      if (!former || name === former) return;
      notify("Information", `Checkpoint ${ref} is no longer called ${former}.`, {
        "Take Back": () => model.call("rename", { ref, name: former, former: name }, folder),
      });
    },

    /** @param {Target} target */
    restore({ row, file }) {
      const ref = row.back_to;
      const what = `${file ? model.shown(file.path) : "the files"} to ${momentOf(row)}`;
      if (!file) return applying.run("restore", { ref }, what, { folder: folderOf(row) });
      const version = { ref, path: file.old_path ?? file.path, with_name: Boolean(file.old_path) };
      return applying.run("restore_version", version, what);
    },

    /** @param {Target} target */
    async restoreConversation({ row }) {
      const choice = await vscode.window.showQuickPick([
        { label: "The conversation and the files", options: { conversation: true } },
        { label: "Only the conversation", options: { conversation_only: true } },
      ]);
      if (!choice) return;
      const what = `${choice.label.toLowerCase()} to ${momentOf(row)}`;
      await applying.run("restore", { ref: row.back_to, ...choice.options }, what, {
        folder: folderOf(row),
      });
    },

    /** @param {Target} target */
    undo({ row, file }) {
      const options = { ...row.selection, ...(file && { paths: file.undo_paths }) };
      return applying.run(
        "undo",
        options,
        titleOf(row) + (file ? ` in ${model.shown(file.path)}` : ""),
      );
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
