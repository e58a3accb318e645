// Restore and undo: a preview, a question, and a way back.
const vscode = require("vscode");
const { line, notify, plural, some, unlinked } = require("./text");

/** @import {Documents} from "./documents" */
/** @import {Model} from "./model" */
/** @import {ChangedPath, Outcome} from "./types" */
/** @typedef {"restore" | "restore_version" | "undo" | "review_undo"} Action */

const MOST_LISTED = 12;
const MOST_NAMED = 3;
const SHOW_PATCH = "Show Patch";
/** @type {Record<string, object>} */
const PAST_CONFLICTS = {
  "Undo the Rest": { skip_conflicts: true },
  "Write Conflict Markers": { markers: true },
};
const RESULTS = {
  skipped: "the file stays as it is",
  partly: "these lines stay, and the file's other lines are undone",
  markers: "the file gets conflict markers",
};

/** Tabs also know of notebooks and custom editors; documents, of files that have no tab. */
function unsavedFiles() {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  const uris = [
    ...vscode.workspace.textDocuments.filter((each) => each.isDirty).map((each) => each.uri),
    ...tabs.filter((tab) => tab.isDirty).map((tab) => /** @type {any} */ (tab.input)?.uri),
  ];
  return [...new Set(uris.filter((uri) => uri?.scheme === "file").map((uri) => uri.fsPath))];
}

/** @param {Model} model @param {ChangedPath} file */
const changeOf = (model, { change, old_path, path }) =>
  `${change} ${old_path ? `${model.shown(old_path)} → ` : ""}${model.shown(path)}`;

/**
 * @param {Model} model @param {Outcome} outcome
 * @param {boolean} goesAhead Whether it does so despite conflicts.
 */
function details(model, { changes, conflicts, git, left_alone, warnings }, goesAhead = false) {
  const lists = [
    warnings,
    conflicts.map(({ path, line, reason, result }) => {
      const then = goesAhead ? `; ${RESULTS[result]}` : "";
      return `conflict in ${model.shown(path)}${line ? `:${line}` : ""}: ${reason}${then}`;
    }),
    changes.map((file) => changeOf(model, file)),
    git,
    left_alone.map(
      ({ reason, path, hint }) => `left alone, ${reason}: ${model.shown(path)}  ${hint}`,
    ),
  ];
  const shown = lists.map((list) => some(list, MOST_LISTED).map((item) => line(item, 400)));
  return shown.flatMap((list) => (list.length ? [list.join("\n")] : [])).join("\n\n");
}

/** @param {string} question @param {string} detail @param {string[]} buttons */
function ask(question, detail, ...buttons) {
  const options = { modal: true, detail: unlinked(detail) };
  return vscode.window.showWarningMessage(unlinked(line(question)), options, ...buttons);
}

class Applying {
  /** @param {Model} model @param {Documents} documents */
  constructor(model, documents) {
    this.model = model;
    this.documents = documents;
  }

  /**
   * @param {Action} action
   * @param {Record<string, unknown>} options As the API's method of that name takes them.
   * @param {string} what Completes "Undo …?" or "Restore …?".
   * @param {{folder?: string, atOnce?: boolean, isTakingBack?: boolean}} how `atOnce` asks only if
   *   there is a warning.
   * @returns {Promise<void>}
   */
  async run(action, options, what, { folder = this.model.folder, atOnce, isTakingBack } = {}) {
    /** @type {(more?: object) => Promise<Outcome>} */
    const act = (more) =>
      this.model.call("act", { action, options, unsaved: unsavedFiles(), ...more }, folder);
    const [verb, did] = action.startsWith("restore") ? ["Restore", "Restored"] : ["Undo", "Undid"];
    /** @param {Outcome} preview */
    const apply = async (preview) => {
      const outcome = await vscode.window.withProgress(
        { location: vscode.ProgressLocation.Window, title: `ckptfs: ${verb}` },
        () => act({ plan: preview.plan }),
      );
      if (!outcome.applied) throw new Error(`Nothing was changed. ${details(this.model, outcome)}`);
      const changes = some(
        outcome.changes.map((file) => changeOf(this.model, file)),
        MOST_NAMED,
      ).join(", ");
      this.#report(
        outcome,
        preview,
        isTakingBack ? `Took that back: ${changes}` : `${did} ${what}`,
        folder,
      );
    };

    const preview = await act();
    if (preview.conflicts.length && !options.skip_conflicts && !options.markers) {
      const ways = action === "undo" ? Object.keys(PAST_CONFLICTS) : [];
      const count = plural(preview.conflicts.length, "conflict");
      const way = await ask(
        `Cannot ${verb.toLowerCase()} ${what}: ${count}.`,
        details(this.model, preview),
        ...ways,
      );
      if (way)
        await this.run(action, { ...options, ...PAST_CONFLICTS[way] }, what, {
          folder,
          isTakingBack,
        });
      return;
    }
    if (!preview.changes.length && !options.conversation && !options.conversation_only) {
      return notify("Information", `Nothing to change. ${details(this.model, preview, true)}`);
    }
    if (atOnce && !preview.warnings.length) return apply(preview);
    const buttons = preview.changes.length ? [verb, SHOW_PATCH] : [verb];
    const answer = await ask(`${verb} ${what}?`, details(this.model, preview, true), ...buttons);
    if (answer === verb) await apply(preview);
    if (answer === SHOW_PATCH) {
      const shown = await act({ options: { ...options, patch: true } });
      await this.documents.showPatch(`${verb} preview.diff`, shown.plan, shown.patch ?? "");
      notify("Information", `${verb} ${line(what)}, as in this patch?`, {
        [verb]: () => apply(shown),
      });
    }
  }

  /** @param {Outcome} outcome @param {Outcome} preview @param {string} done @param {string} folder */
  #report({ row, resume, warnings }, preview, done, folder) {
    for (const warning of warnings) {
      if (!preview.warnings.includes(warning)) notify("Warning", warning);
    }
    if (row) {
      const how = { folder, atOnce: true, isTakingBack: true };
      const takeBack = () => this.run("undo", { ref: row }, row, how);
      notify("Information", `${line(done)}.`, { "Take Back": takeBack });
    }
    if (resume) {
      notify("Information", `To resume the conversation: ${resume}`, {
        "Resume in Terminal": () => {
          const terminal = vscode.window.createTerminal({ cwd: folder });
          terminal.show();
          terminal.sendText(resume);
        },
      });
    }
  }
}

module.exports = { Applying };
