// The current file's versions, the deleted files, and the timeline in a browser.
const { createInterface } = require("node:readline");
const vscode = require("vscode");
const { start } = require("./child");
const { addressOf } = require("./documents");
const { ago, dotted, label, notify, plural } = require("./text");

/** @import {Parts} from "./main" */
/** @import {Version} from "./types" */

const MOST_LISTED = 2000;

/** @param {Version[]} versions @param {(version: Version) => string} name @param {string} title */
async function pick(versions, name, title) {
  const items = versions.map((version) => ({
    version,
    label: label(name(version)),
    description: label(dotted(version.row, version.actor, ago(version.time), version.command)),
  }));
  const placeHolder =
    versions.length < MOST_LISTED ? title : `${title} (the newest ${MOST_LISTED})`;
  return (await vscode.window.showQuickPick(items, { placeHolder, matchOnDescription: true }))
    ?.version;
}

/** @param {Parts} parts */
function versionCommands({ context, model, documents, applying }) {
  /** The address of each folder's page, while it is served. @type {Map<string, Promise<string>>} */
  const pages = new Map();

  /** @param {string} folder @returns {Promise<string>} */
  const servePage = (folder) =>
    new Promise((resolve, reject) => {
      const server = start("-C", folder, "ui", "--no-open");
      let said = "";
      context.subscriptions.push({ dispose: () => server.kill() });
      createInterface(server.stdout).once("line", resolve);
      server.stderr.on("data", (data) => (said = `${said}${data}`.slice(-1000)));
      server.on("error", reject).on("close", () => {
        pages.delete(folder);
        reject(new Error(said));
      });
    });

  return {
    /** @param {unknown} given The explorer gives a file; a view's title gives its selected row. */
    async fileVersions(given) {
      const path = given instanceof vscode.Uri ? model.pathOf(given) : documents.inView().path;
      if (!path) throw new Error("Open a file of the protected folder first.");
      /** @type {Version[]} */
      const every = await model.call("history", { path, limit: MOST_LISTED });
      const kept = every.filter((version) => version.size !== null && !version.not_kept);
      const version = await pick(
        kept,
        (v) => v.ref,
        `Compare ${model.shown(path)} with one of its versions`,
      );
      if (!version) return;
      const file = { path, old_path: version.path, change: "modified" };
      const sides = documents.untilNow({ ref: version.ref });
      await documents.showChanges(`${version.ref} ↔ now`, [file], sides);
    },

    /** The version on the left of the active diff. */
    restoreVersion() {
      const { left, path: file } = documents.inView();
      if (!left || !file) return;
      const { folder, path, source } = addressOf(left);
      const options = { ref: source.ref, path, file };
      return applying.run("restore_version", options, `${model.shown(file)} to ${source.ref}`, {
        folder,
      });
    },

    async deletedFiles() {
      const gone = await model.call("deleted", { limit: MOST_LISTED });
      if (!gone.length) return notify("Information", "No file has been deleted.");
      /** @param {Version} version */
      const name = ({ path, files }) =>
        model.shown(path) + (files ? `/ (${plural(files, "file")})` : "");
      const version = await pick(gone, name, "Bring back a deleted file or folder");
      if (!version) return;
      await applying.run("restore", { ref: version.ref, paths: [version.path] }, name(version));
    },

    async openTimeline() {
      const page = pages.get(model.folder) ?? servePage(model.folder);
      pages.set(model.folder, page);
      const address = await page;
      // A desktop editor forwards a remote's port. One in a browser would move the page to a path.
      if (vscode.env.uiKind === vscode.UIKind.Desktop) {
        return vscode.env.openExternal(vscode.Uri.parse(address));
      }
      notify("Information", `The timeline is at ${address} on the workspace's machine.`, {
        "Copy Address": () => vscode.env.clipboard.writeText(address),
      });
    },
  };
}

module.exports = { versionCommands };
