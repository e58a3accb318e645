// Guards: the paths that only the person may change.
const vscode = require("vscode");
const { label, line, notify, unlinked } = require("./text");

/** @import {Parts} from "./main" */

const ADD = "$(add) Guard a pattern…";

/** @param {Parts} parts */
function guardCommands({ model }) {
  /** @param {string[]} patterns @param {boolean} remove */
  async function change(patterns, remove, folder = model.folder) {
    const { added, removed, warnings } = await model.call("guard", { patterns, remove }, folder);
    model.readStateAgain();
    for (const warning of warnings) notify("Warning", warning);
    const changed = [...added, ...removed];
    if (!changed.length) return notify("Information", "That is guarded already.");
    const said = `Agents can ${remove ? "now" : "no longer"} change ${line(changed.join(", "))}.`;
    notify("Information", said, { "Take Back": () => change(changed, !remove, folder) });
  }

  return {
    async guards() {
      /** @type {{patterns: string[]}} */
      const { patterns } = await model.call("guard");
      const lifts = patterns.map((pattern) => ({
        label: `$(lock) ${label(pattern)}`,
        description: "choose to lift it",
        pattern,
      }));
      const choice = await vscode.window.showQuickPick([{ label: ADD, pattern: "" }, ...lifts], {
        placeHolder: "Only you may change a guarded path",
      });
      if (!choice) return;
      if (choice.pattern) return change([choice.pattern], true);
      const prompt = `A pattern as in a .gitignore, for all of ${unlinked(line(model.root))}.`;
      const pattern = await vscode.window.showInputBox({ prompt, placeHolder: ".env*" });
      if (pattern?.trim()) await change([pattern], false);
    },

    /** @param {vscode.Uri} uri @param {vscode.Uri[]} selected */
    guardFiles: (uri, selected = [uri]) =>
      change(
        selected.map((each) => each.fsPath),
        false,
        vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath,
      ),
  };
}

module.exports = { guardCommands };
