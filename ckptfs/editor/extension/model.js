// What is known of the folder in view, kept fresh.
const path = require("node:path");
const vscode = require("vscode");
const { Child } = require("./child");
const { messageOf } = require("./text");

/** @import {ReviewFile, State} from "./types" */

const PULSE_MS = 200;
const STATE_MS = 10_000;

const nothingSeen = () => ({ mount: "?", history: "?", stateAt: 0, restUntil: 0 });

class Model {
  /** @type {State} */
  state = { kind: "starting", warnings: [] };
  /** @type {ReviewFile[]} */
  review = [];
  /** The REF of the files that the review's lines are counted in. */
  reviewRef = "";
  /** Why the review could not be read, if so. */
  reviewError = "";
  /** The window's folder, as the editor names it. It may be one checkout of the workspace. */
  folder = "";
  log = vscode.window.createOutputChannel("ckptfs");

  #stateChanged = new vscode.EventEmitter();
  #historyChanged = new vscode.EventEmitter();
  onState = this.#stateChanged.event;
  onHistory = this.#historyChanged.event;

  /** @type {Child | undefined} */
  #child;
  #seen = nothingSeen();
  #isLooking = false;
  #timer = setInterval(() => this.#look(), PULSE_MS);

  get hasHistory() {
    return ["unmounted", "dead", "failing", "protected"].includes(this.state.kind);
  }

  get root() {
    return this.state.root ?? this.folder;
  }

  /** Paths, given and returned, are from the root. @param {string} method */
  call(method, given = {}, folder = this.folder) {
    if (!vscode.workspace.isTrusted) throw new Error("Trust this folder to use ckptfs in it.");
    if (!folder) throw new Error("Open a folder to use ckptfs.");
    this.#child ??= new Child(this.log);
    return this.#child.call(method, folder, given);
  }

  /** As the editor names the file, which may be through a link. @param {string} file */
  uri(file) {
    const real = path.join(this.root, file);
    const inside = path.relative(this.state.folder ?? this.root, real);
    return vscode.Uri.file(inside.startsWith("../") ? real : path.join(this.folder, inside));
  }

  /** The reverse of `uri`. @param {vscode.Uri} uri */
  pathOf(uri) {
    if (uri.scheme !== "file" || !this.hasHistory) return undefined;
    const inside = path.relative(this.folder, uri.fsPath);
    const real = inside.startsWith("../") ? uri.fsPath : path.join(this.state.folder ?? "", inside);
    const file = path.relative(this.root, real);
    return file.startsWith("../") ? undefined : file;
  }

  /** A path as the person knows it, from the window's folder. @param {string} file */
  shown(file) {
    return path.relative(this.state.folder ?? this.root, path.join(this.root, file)) || ".";
  }

  readStateAgain() {
    this.#seen.stateAt = 0;
  }

  restart() {
    this.#child?.dispose();
    this.#child = undefined;
    this.#seen = nothingSeen();
  }

  /** Of several folders, it follows the one that has the active file. */
  #follow() {
    const tab = /** @type {any} */ (vscode.window.tabGroups.activeTabGroup.activeTab?.input);
    const active = vscode.window.activeTextEditor?.document.uri ?? tab?.uri;
    const folders = (vscode.workspace.workspaceFolders ?? []).map((each) => each.uri.fsPath);
    const current = active && vscode.workspace.getWorkspaceFolder(active)?.uri.fsPath;
    const folder = current ?? (folders.includes(this.folder) ? this.folder : (folders[0] ?? ""));
    if (folder === this.folder) return;
    this.folder = folder;
    this.#seen = nothingSeen();
    this.#setState({ kind: "starting", warnings: [] });
  }

  async #look() {
    if (this.#isLooking) return;
    this.#isLooking = true;
    try {
      this.#follow();
      if (!this.folder) this.#setState({ kind: "closed", warnings: [] });
      else if (!vscode.workspace.isTrusted) this.#setState({ kind: "untrusted", warnings: [] });
      else await this.#update();
    } catch (error) {
      // A child that dies after it has worked is replaced; one that never answered is not.
      if (this.#child?.failure && this.#seen.mount !== "?") this.restart();
      else this.#setState({ kind: "broken", warnings: [messageOf(error)] });
    } finally {
      this.#isLooking = false;
    }
  }

  async #update() {
    const seen = this.#seen;
    const pulse = await this.call("pulse");
    const isNewMount = pulse.mount !== seen.mount;
    if (isNewMount || Date.now() - seen.stateAt > STATE_MS) {
      Object.assign(seen, { mount: pulse.mount, stateAt: Date.now() });
      this.#setState(await this.call("state", { folder: this.folder }));
    }
    const started = Date.now();
    const isDue = isNewMount || (pulse.history !== seen.history && started >= seen.restUntil);
    if (this.hasHistory && isDue) {
      seen.history = pulse.history;
      try {
        const { files, ref } = await this.call("review");
        [this.review, this.reviewRef, this.reviewError] = [files, ref, ""];
      } catch (error) {
        [this.review, this.reviewError] = [[], messageOf(error)];
      }
      seen.restUntil = 2 * Date.now() - started; // A long build must not keep a core busy here.
      this.#historyChanged.fire(undefined);
    }
  }

  /** @param {State} state */
  #setState(state) {
    if (JSON.stringify(state) === JSON.stringify(this.state)) return;
    this.state = state;
    if (!this.hasHistory) {
      [this.review, this.reviewError, this.#seen.history] = [[], "", "?"];
      this.#historyChanged.fire(undefined);
    }
    this.#stateChanged.fire(undefined);
  }

  dispose() {
    clearInterval(this.#timer);
    this.#child?.dispose();
    this.log.dispose();
  }
}

module.exports = { Model };
