// The status bar, what to do when a folder is not protected, and mounting.
const path = require("node:path");
const vscode = require("vscode");
const { dotted, label, messageOf, notify, plural } = require("./text");

/** @import {Model} from "./model" */

const run = vscode.commands.executeCommand;
const reload = () => run("workbench.action.reloadWindow");
const LOOKS = {
  starting: "$(loading~spin) ckptfs",
  closed: "",
  untrusted: "$(workspace-untrusted) ckptfs: folder not trusted",
  broken: "$(error) ckptfs: cannot run",
  new: "$(unlock) Not protected",
  unmounted: "$(unlock) Not protected",
  dead: "$(error) Not protected: the mount died",
  failing: "$(error) Not protected",
  protected: "$(shield) Protected",
};

class Protection {
  #item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  #kind = "starting";
  #isMounting = false;

  /** @param {Model} model @param {vscode.ExtensionContext} context */
  constructor(model, context) {
    this.model = model;
    this.context = context;
    this.#item.name = "ckptfs";
    this.#item.command = "ckptfs.status";
    context.subscriptions.push(this.#item);
    model.onHistory(() => this.#draw());
    model.onState(() => this.#changed());
    for (const note of context.workspaceState.get("notes", [])) notify("Warning", note);
    context.workspaceState.update("notes", undefined);
  }

  #draw() {
    const { kind, warnings, guards = [] } = this.model.state;
    const count = this.model.review.reduce((sum, file) => sum + file.hunks.length, 0);
    const warned = kind === "protected" && warnings.length ? ` $(warning) ${warnings.length}` : "";
    const colour = kind === "unmounted" ? "warning" : LOOKS[kind].includes("error") && "error";
    const guarded = kind === "protected" && guards.length && plural(guards.length, "guard");
    const patterns = guarded ? [`Only you may change: ${label(guards.join("  "))}`] : [];
    this.#item.text = dotted(LOOKS[kind] + warned, guarded, count && `${count} to review`);
    this.#item.tooltip = ["ckptfs", ...patterns, ...warnings].join("\n\n");
    this.#item.backgroundColor = colour
      ? new vscode.ThemeColor(`statusBarItem.${colour}Background`)
      : undefined;
    if (kind === "closed") this.#item.hide();
    else this.#item.show();
  }

  #changed() {
    const { kind, fingerprint } = this.model.state;
    const was = this.#kind;
    this.#kind = kind;
    this.#draw();
    run("setContext", "ckptfs.state", kind);
    run("setContext", "ckptfs.hasHistory", this.model.hasHistory);
    if (kind === was || this.#isMounting) return;
    const isFirstSight = ["starting", "untrusted", "broken"].includes(was);
    if (
      isFirstSight &&
      fingerprint &&
      fingerprint !== this.context.extension.packageJSON.fingerprint
    ) {
      notify("Warning", "This extension is from another ckptfs. Run `ckptfs setup vscode` again.");
    }
    if (kind === "protected" && ["new", "unmounted", "dead"].includes(was)) {
      notify("Information", "ckptfs is mounted. Reload, so that the editor works through it.", {
        "Reload Window": reload,
      });
    } else if (["broken", "dead", "failing"].includes(kind)) {
      this.explain();
    } else if (["new", "unmounted"].includes(kind) && isFirstSight) {
      const offers = vscode.workspace.getConfiguration("ckptfs").get("offerToMount");
      if (offers && !this.context.workspaceState.get(`declined ${this.model.root}`)) this.explain();
    }
  }

  /** Say how things stand, with the next step. */
  explain() {
    const { kind, warnings } = this.model.state;
    const root = this.model.root;
    const name = path.basename(root);
    if (kind === "untrusted") {
      notify("Warning", "ckptfs does nothing in a folder that you have not trusted.", {
        "Manage Trust": () => run("workbench.trust.manage"),
      });
    } else if (kind === "broken") {
      notify("Error", warnings[0], {
        "Open Settings": () => run("workbench.action.openSettings", "ckptfs.path"),
        "Try Again": () => this.model.restart(),
      });
    } else if (kind === "dead") {
      const text = `The mount of ${name} has died. Your files are safe, but out of reach.`;
      notify("Error", text, { "Mount Again": () => this.mount() });
    } else if (kind === "new" || kind === "unmounted") {
      const text = `${name} is not protected. Mount ckptfs, to keep every version of every file?`;
      notify("Information", `${text} The window and its idle terminals then reload.`, {
        Mount: () => this.mount(),
        "Not for This Folder": () => this.context.workspaceState.update(`declined ${root}`, true),
      });
    } else {
      for (const warning of warnings) notify(kind === "failing" ? "Error" : "Warning", warning);
      if (kind === "protected") run("workbench.view.extension.ckptfs");
    }
  }

  async mount(force = false) {
    this.#isMounting = true;
    try {
      const { notes, shells, helpers } = await vscode.window.withProgress(
        { location: vscode.ProgressLocation.Window, title: "Mounting ckptfs" },
        () => this.model.call("mount", { host: process.pid, force }),
      );
      await this.context.workspaceState.update("notes", notes);
      await replaceTerminals(shells);
      helpers.forEach(end); // A remote's old extension host may outlive the reload.
    } catch (error) {
      this.#isMounting = false;
      const mayForce = messageOf(error).includes("--force");
      notify("Error", messageOf(error), mayForce ? { "Mount Anyway": () => this.mount(true) } : {});
      return;
    }
    // Language servers and file watchers still see the folder as it was. Unsaved edits survive.
    await reload();
    this.#isMounting = false;
  }
}

/** @param {number} pid */
function end(pid) {
  try {
    process.kill(pid);
  } catch {
    // It has ended by itself.
  }
}

/**
 * Terminals outlive a reload. Typing `cd .` into one could complete a half-typed command.
 * @param {{pid: number, cwd: string}[]} idle
 */
async function replaceTerminals(idle) {
  for (const terminal of [...vscode.window.terminals]) {
    /** @type {vscode.TerminalOptions} */
    const options = terminal.creationOptions;
    const pid = "pty" in options ? undefined : await terminal.processId;
    const shell = idle.find((each) => each.pid === pid);
    if (shell) {
      const fresh = vscode.window.createTerminal({ shellPath: options.shellPath, cwd: shell.cwd });
      await fresh.processId;
      terminal.dispose();
    }
  }
}

module.exports = { Protection };
