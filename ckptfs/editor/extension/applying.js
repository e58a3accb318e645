// Restore and undo: a preview, a question, and a way back.
const vscode = require("vscode");
const { line, notify, plural, some, unlinked } = require("./text");

/** @import {Documents} from "./documents" */
/** @import {Model} from "./model" */
/** @import {Outcome} from "./types" */
/** @typedef {"restore" | "undo" | "review_undo"} Action */

const MOST_LISTED = 12;
const SHOW_PATCH = "Show Patch";
/** @type {Record<string, object>} */
const PAST_CONFLICTS = {
  "Undo the Rest": { skip_conflicts: true },
  "Write Conflict Markers": { markers: true },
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

/** @param {Outcome} outcome */
function details({ changes, conflicts, left_alone, warnings }) {
  const lists = [
    warnings,
    conflicts.map((c) => `conflict in ${c.path}${c.line ? `:${c.line}` : ""}: ${c.reason}`),
    changes.map((c) => `${c.change}  ${c.old_path ? `${c.old_path} → ` : ""}${c.path}`),
    left_alone.map((each) => `left alone, ${each.reason}: ${each.path}  ${each.hint}`.trim()),
  ];
  const shown = lists.map((list) => some(list, MOST_LISTED).map((item) => line(item, 400)));
  return shown.flatMap((list) => (list.length ? [list.join("\n")] : [])).join("\n\n");
}

/** @param {string} question @param {Outcome} preview @param {string[]} buttons */
function ask(question, preview, ...buttons) {
  const options = { modal: true, detail: unlinked(details(preview)) };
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
   * @param {{root?: string, atOnce?: boolean}} how `atOnce` asks only if there is a warning.
   * @returns {Promise<void>}
   */
  async run(action, options, what, { root = this.model.root, atOnce = false } = {}) {
    /** @type {(method: string, more?: object) => Promise<Outcome>} */
    const call = (method, more) =>
      this.model.call(method, { action, options, unsaved: unsavedFiles(), ...more }, root);
    const verb = action === "restore" ? "Restore" : "Undo";
    const preview = await call("preview");
    if (preview.conflicts.length && !options.skip_conflicts && !options.markers) {
      const ways = action === "undo" ? Object.keys(PAST_CONFLICTS) : [];
      const count = plural(preview.conflicts.length, "conflict");
      const way = await ask(`Cannot ${verb.toLowerCase()} ${what}: ${count}.`, preview, ...ways);
      if (way) await this.run(action, { ...options, ...PAST_CONFLICTS[way] }, what, { root });
      return;
    }
    if (!preview.changes.length && !options.conversation && !options.conversation_only) {
      return notify("Information", `Nothing to change. ${details(preview)}`);
    }
    if (!atOnce || preview.warnings.length) {
      const hasPatch = action !== "review_undo" && preview.changes.length;
      const answer = await ask(
        `${verb} ${what}?`,
        preview,
        verb,
        ...(hasPatch ? [SHOW_PATCH] : []),
      );
      if (answer === SHOW_PATCH) {
        const { patch } = await call("preview", { options: { ...options, patch: true } });
        await this.documents.showReport(`${verb} preview.diff`, patch ?? "");
        const goOn = () => this.run(action, options, what, { root });
        notify("Information", `${verb} ${line(what)}?`, { [`${verb}…`]: goOn });
      }
      if (answer !== verb) return;
    }
    const outcome = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: `ckptfs: ${verb}` },
      () => call("apply", { plan: preview.plan }),
    );
    if (!outcome.applied) throw new Error(`Nothing was changed. ${details(outcome)}`);
    this.#report(outcome, preview, `${action === "restore" ? "Restored" : "Undid"} ${what}`, root);
  }

  /** @param {Outcome} outcome @param {Outcome} preview @param {string} done @param {string} root */
  #report({ after, resume, warnings }, preview, done, root) {
    for (const warning of warnings) {
      if (!preview.warnings.includes(warning)) notify("Warning", warning);
    }
    if (after) {
      const takeBack = () => this.run("undo", { ref: after }, "that", { root, atOnce: true });
      notify("Information", `${line(done)}.`, { "Take Back": takeBack });
    }
    if (resume) {
      notify("Information", `To resume the conversation: ${resume}`, {
        "Resume in Terminal": () => {
          const terminal = vscode.window.createTerminal({ cwd: root });
          terminal.show();
          terminal.sendText(resume);
        },
      });
    }
  }
}

module.exports = { Applying };
