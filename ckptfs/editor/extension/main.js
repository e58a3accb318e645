// Puts the parts together, and registers their commands.
const vscode = require("vscode");
const { Applying } = require("./applying");
const { checkpointCommands } = require("./checkpoints-view");
const { Documents, SCHEME, addressOf } = require("./documents");
const { guardCommands } = require("./guarding");
const { Marks } = require("./marks");
const { Model } = require("./model");
const { Protection } = require("./protection");
const { createReviewView } = require("./review-view");
const { reviewCommands } = require("./reviewing");
const { messageOf, notify } = require("./text");
const { versionCommands } = require("./versions");

/**
 * @typedef {object} Parts
 * @property {vscode.ExtensionContext} context
 * @property {Model} model
 * @property {Documents} documents
 * @property {Applying} applying
 * @property {Marks} marks
 *
 * @typedef {(...given: any[]) => unknown} Command
 */

const DOUBLE_CLICK_MS = 500;
const CHANGING = /^(keep|unkeep|uncomment|undo|restore)/;

/** Tells the menus and keys what can be done. @param {Parts} parts */
function setContexts({ model, documents }) {
  const { left, path } = documents.inView();
  const contexts = {
    showsVersion: left?.scheme === SCHEME && Boolean(addressOf(left).source?.ref),
    fileHasHunks: model.review.some((file) => file.path === path),
    hasHunks: model.review.length > 0,
  };
  for (const [name, value] of Object.entries(contexts)) {
    vscode.commands.executeCommand("setContext", `ckptfs.${name}`, value);
  }
}

/**
 * Drops the second half of a double click, which would repeat the action, or hit the row that has
 * moved under the pointer. @param {Command} run @returns {Command}
 */
function once(run) {
  let startedAt = 0;
  const underWay = new Set();
  return async (...given) => {
    const target = JSON.stringify(given);
    if (Date.now() - startedAt < DOUBLE_CLICK_MS || underWay.has(target)) return;
    startedAt = Date.now();
    underWay.add(target);
    try {
      await run(...given);
    } finally {
      underWay.delete(target);
    }
  };
}

/** @param {vscode.ExtensionContext} context */
function activate(context) {
  const model = new Model();
  const documents = new Documents(model);
  const protection = new Protection(model, context);
  const applying = new Applying(model, documents);
  const parts = { context, model, documents, applying, marks: new Marks(model, context) };
  /** @type {Record<string, Command>} */
  const commands = {
    status: () => protection.explain(),
    mount: () => protection.mount(),
    ...reviewCommands(parts),
    ...checkpointCommands(parts),
    ...versionCommands(parts),
    ...guardCommands(parts),
  };
  for (const name of Object.keys(commands)) {
    if (CHANGING.test(name)) commands[name] = once(commands[name]);
  }
  const tabs = vscode.window.tabGroups;
  context.subscriptions.push(
    model,
    createReviewView(model),
    vscode.workspace.registerFileSystemProvider(SCHEME, documents, {
      isReadonly: true,
      isCaseSensitive: true,
    }),
    ...[tabs.onDidChangeTabs, tabs.onDidChangeTabGroups, model.onHistory].map((on) =>
      on(() => setContexts(parts)),
    ),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("ckptfs.path")) model.restart();
    }),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`ckptfs.${name}`, async (...given) => {
        try {
          await run(...given);
        } catch (error) {
          notify("Error", messageOf(error));
        }
      }),
    ),
  );
}

module.exports = { activate };
