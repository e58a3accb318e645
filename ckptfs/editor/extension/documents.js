// Past versions and reports as read-only files, and the editor's own diff between them.
const vscode = require("vscode");
const { line, messageOf, modeChange, notify, plural, some } = require("./text");

/** @import {Model} from "./model" */
/** @import {ChangedPath, Listing, Selection} from "./types" */
/** @typedef {(file: ChangedPath) => [vscode.Uri, vscode.Uri]} Sides */

const SCHEME = "ckptfs";
const MOST_IN_WORDS = 5;
const ENDED = "This preview has ended. Choose the action again for a new one.\n";

function readOnly() {
  throw vscode.FileSystemError.NoPermissions("The history cannot be edited.");
}

/** @implements {vscode.FileSystemProvider} */
class Documents {
  #changed = /** @type {vscode.EventEmitter<vscode.FileChangeEvent[]>} */ (
    new vscode.EventEmitter()
  );
  #changedAt = Date.now();
  /** The patch that was last asked for. It may hold secrets, so it is only in memory. */
  #preview = { plan: "", patch: "" };
  /** A tab does not tell its sides if they are images. @type {Map<string, vscode.Uri[]>} */
  #sidesByLabel = new Map();
  onDidChangeFile = this.#changed.event;
  createDirectory = readOnly;
  writeFile = readOnly;
  delete = readOnly;
  rename = readOnly;
  readDirectory = () => [];
  watch = () => new vscode.Disposable(() => {});

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    model.onHistory(() => {
      this.#changedAt = Date.now();
      const open = vscode.workspace.textDocuments.map((document) => document.uri);
      const moving = open.filter((uri) => uri.scheme === SCHEME && addressOf(uri).source?.moves);
      this.#changed.fire(moving.map((uri) => ({ type: vscode.FileChangeType.Changed, uri })));
    });
  }

  stat() {
    return { type: vscode.FileType.File, ctime: 0, mtime: this.#changedAt, size: 0 };
  }

  /** @param {vscode.Uri} uri */
  async readFile(uri) {
    const { folder, path, source, plan, explain } = addressOf(uri);
    if (plan) return Buffer.from(plan === this.#preview.plan ? this.#preview.patch : ENDED);
    try {
      if (explain) return Buffer.from(await this.model.call("explain", explain, folder));
      if (!source) return Buffer.alloc(0);
      const data = await this.model.call("content", { path, source }, folder);
      return Buffer.from(data, "base64");
    } catch (error) {
      throw vscode.FileSystemError.Unavailable(messageOf(error));
    }
  }

  /** Without a source it is empty. @param {string} path @param {object} [source] */
  uri(path, source) {
    return uriOf(this.model.shown(path), { folder: this.model.folder, path, source });
  }

  /** @param {string} name @param {Selection | null} selection */
  async showExplanation(name, selection) {
    const address = { folder: this.model.folder, explain: { selection } };
    await vscode.window.showTextDocument(uriOf(name, address));
  }

  /** @param {string} name @param {string} plan @param {string} patch */
  async showPatch(name, plan, patch) {
    this.#preview = { plan, patch };
    await vscode.window.showTextDocument(uriOf(name, { plan }));
  }

  /** The file in the active tab, or the two sides of its diff, whether text or not. */
  inView() {
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
    /** @type {any} */
    const input = tab?.input;
    /** @type {(vscode.Uri | undefined)[]} */
    const sides = input?.uri
      ? [undefined, input.uri]
      : input?.modified
        ? [input.original, input.modified]
        : (this.#sidesByLabel.get(tab?.label ?? "") ?? []);
    const [left, uri = vscode.window.activeTextEditor?.document.uri] = sides;
    const isPast = uri?.scheme === SCHEME && addressOf(uri).folder === this.model.folder;
    return { left, path: isPast ? addressOf(uri).path : uri && this.model.pathOf(uri) };
  }

  /** Only the selection's own edits. @param {Selection} selection @param {boolean} moves */
  around(selection, moves) {
    /** @type {Sides} */
    return ({ path, old_path, change }) => [
      this.uri(old_path ?? path, { selection, path, change, side: 0, moves }),
      this.uri(path, { selection, path, change, side: 1, moves }),
    ];
  }

  /** From a source to the file itself, which can be edited there. @param {object} source */
  untilNow(source) {
    /** @type {Sides} */
    return ({ path, old_path, change }) => {
      const left = this.uri(old_path ?? path, change === "added" ? undefined : source);
      if (change === "deleted") return [left, this.uri(path)];
      // The editor marks a file as renamed unless its sides have the same path.
      return [left.with({ path: this.model.uri(old_path ?? path).path }), this.model.uri(path)];
    };
  }

  /** @param {string} title @param {ChangedPath[]} files @param {Sides} sides */
  async showChanges(title, files, sides) {
    if (files.length > 1) {
      const each = files.map((file) => [this.model.uri(file.path), ...sides(file)]);
      await vscode.commands.executeCommand("vscode.changes", line(title, 60), each);
    } else if (files.length) {
      const name = `${line(this.model.shown(files[0].path))} (${line(title, 40)})`;
      this.#sidesByLabel.set(name, sides(files[0]));
      await vscode.commands.executeCommand("vscode.diff", ...sides(files[0]), name);
    }
  }

  /**
   * Opens the diffs of a list, and says in words what they cannot show.
   * @param {string} title @param {Listing} listing @param {Sides} sides
   * @param {() => unknown} [showAll]
   */
  async showListing(title, { files, is_counted, notes, unlisted }, sides, showAll = () => {}) {
    const inWords = files.flatMap((file) => {
      // A diff of several files silently leaves out those that are not text.
      const isLeftOut = is_counted && files.length > 1 && file.added === null;
      const kind = file.type === "directory" ? "folder" : isLeftOut && "binary file";
      const words = modeChange(file) || (kind && `${kind} ${file.change}`);
      return words ? [`${line(this.model.shown(file.path))}: ${words}.`] : [];
    });
    const said = [...notes, ...some(inWords, MOST_IN_WORDS)];
    if (said.length) notify("Information", said.join(" "));
    if (unlisted) {
      const left = `Not shown: ${plural(unlisted, "file")} that git ignores, or in .git.`;
      notify("Information", left, { "Show All": showAll });
    } else if (!files.length) notify("Information", `No file differs: ${line(title)}.`);
    const withContent = files.filter((file) => file.type !== "directory");
    await this.showChanges(title, withContent, sides);
  }
}

/**
 * The address is the URI's authority, since the editor refuses to preview an image whose URI has a
 * query. It is in hexadecimal, since an authority has no letter case.
 * @param {string} file @param {object} address
 */
function uriOf(file, address) {
  const authority = Buffer.from(JSON.stringify(address)).toString("hex");
  return vscode.Uri.from({ scheme: SCHEME, authority, path: `/${file}` });
}

/** @param {vscode.Uri} uri */
const addressOf = (uri) => JSON.parse(Buffer.from(uri.authority, "hex").toString() || "{}");

module.exports = { Documents, SCHEME, addressOf };
