// What the two views share.
const path = require("node:path");
const vscode = require("vscode");
const { dotted, line, messageOf } = require("./text");

/** @import {ChangedPath} from "./types" */
/** @import {Model} from "./model" */
/** @typedef {vscode.TreeItem & {children?: () => Item[] | Promise<Item[]>}} Item */

/**
 * It is drawn again only if it differs, since that disturbs a menu or a tooltip that is open.
 * @param {string} id @param {() => Item[] | Promise<Item[]>} load
 */
function createTree(id, load) {
  const changed = new vscode.EventEmitter();
  /** @type {Item[]} */
  let top = [];
  let loading = Promise.resolve();
  let isQueued = false;
  /** @type {vscode.TreeDataProvider<Item>} */
  const treeDataProvider = {
    onDidChangeTreeData: changed.event,
    getTreeItem: (item) => item,
    getChildren: (item) => (item ? item.children?.() : top),
  };
  const view = vscode.window.createTreeView(id, { treeDataProvider });

  async function update() {
    isQueued = false;
    try {
      const items = await load();
      view.message = undefined;
      if (JSON.stringify(items) === JSON.stringify(top)) return;
      top = items;
    } catch (error) {
      [top, view.message] = [[], messageOf(error)];
    }
    changed.fire(undefined);
  }

  function refresh() {
    if (isQueued || !view.visible) return;
    isQueued = true;
    loading = loading.then(update);
  }

  view.onDidChangeVisibility(refresh);
  return { view, refresh };
}

/** @param {Model} model @param {ChangedPath} file @param {string} [note] @returns {Item} */
function fileItem(model, file, note) {
  const folder = path.dirname(model.shown(file.path));
  const change = file.old_path ? `renamed from ${model.shown(file.old_path)}` : file.change;
  return {
    label: line(path.basename(file.path)),
    description: line(dotted(folder !== "." && folder, change !== "modified" && change, note)),
    resourceUri: model.uri(file.path),
    iconPath: vscode.ThemeIcon.File,
  };
}

/**
 * While a view is being drawn again, the editor gives its commands no item.
 * @template T @param {(item: T) => unknown} run @returns {(item?: T) => unknown}
 */
function withItem(run) {
  return (item) => {
    if (!item) throw new Error("The list changed just then, and nothing was done. Choose again.");
    return run(item);
  };
}

module.exports = { createTree, fileItem, withItem };
