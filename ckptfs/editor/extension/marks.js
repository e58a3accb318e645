// In the file itself: gutter marks, Keep and Undo over each hunk, and who wrote a line.
const vscode = require("vscode");
const { ago, codeBlock, dotted, label, line, some } = require("./text");

/** @import {Model} from "./model" */
/** @import {BlamedLine, Hunk, ReviewFile} from "./types" */
/** @typedef {{file: ReviewFile, hunk: Hunk, range: vscode.Range}} Placed */

const MOST_PATCH_LINES = 40;
const MOST_TURNS = 3;
const NOT_AGENTS = ["user", "outside", "unknown"];

/** @param {Hunk} hunk */
const editedLines = ({ patch }) => patch.split(/\r?\n/).filter((text) => /^[-+]/.test(text));

/** A rename, a mode, a binary file and folded lines have words instead. @param {Hunk} hunk */
const hasPatch = (hunk) => hunk.patch.startsWith("@@");

/** @param {Hunk} hunk */
function sizeOf(hunk) {
  const signs = editedLines(hunk).map((text) => text[0]);
  const added = signs.filter((sign) => sign === "+").length;
  return hasPatch(hunk) ? `+${added} −${signs.length - added}` : label(hunk.patch);
}

class Marks {
  #lensesChanged = new vscode.EventEmitter();
  onDidChangeCodeLenses = this.#lensesChanged.event;
  /** Each buffer's edits that the history lacks. @type {WeakMap<vscode.TextDocument, number[][]>} */
  #edits = new WeakMap();
  /** The edits of each buffer's last change. @type {WeakMap<vscode.TextDocument, number[][]>} */
  #lastEdits = new WeakMap();
  /** @type {Map<string, Promise<BlamedLine[]>>} */
  #blamed = new Map();

  /** @param {Model} model @param {vscode.ExtensionContext} context */
  constructor(model, context) {
    this.model = model;
    /** @param {string} icon @param {vscode.DecorationRenderOptions} more */
    const decoration = (icon, more) =>
      vscode.window.createTextEditorDecorationType({
        gutterIconPath: vscode.Uri.joinPath(context.extensionUri, icon),
        gutterIconSize: "contain",
        isWholeLine: true,
        overviewRulerColor: "#a371f7",
        overviewRulerLane: vscode.OverviewRulerLane.Left,
        ...more,
      });
    this.written = decoration("written.svg", {
      backgroundColor: new vscode.ThemeColor("diffEditor.insertedLineBackground"),
    });
    this.removed = decoration("removed.svg", {
      borderColor: new vscode.ThemeColor("editorGutter.deletedBackground"),
      borderStyle: "dashed",
      borderWidth: "1px 0 0 0",
    });
    model.onHistory(() => {
      this.#blamed.clear();
      for (const document of vscode.workspace.textDocuments) {
        if (!document.isDirty) this.#edits.delete(document);
      }
      this.#draw();
    });
    context.subscriptions.push(
      this.written,
      this.removed,
      vscode.languages.registerCodeLensProvider({ scheme: "file" }, this),
      vscode.languages.registerHoverProvider({ scheme: "file" }, this),
      vscode.window.onDidChangeVisibleTextEditors(() => this.#draw()),
      vscode.window.onDidChangeActiveTextEditor(() => this.#draw()),
      vscode.workspace.onDidChangeTextDocument((event) => this.#edited(event)),
    );
  }

  /** @param {vscode.TextDocumentChangeEvent} event */
  #edited({ document, contentChanges }) {
    if (document.uri.scheme !== "file") return;
    if (contentChanges.length) {
      const edits = contentChanges.map(({ range, text }) => [
        range.end.line + (range.end.character ? 1 : 0),
        text.split("\n").length - 1 - (range.end.line - range.start.line),
      ]);
      this.#lastEdits.set(document, edits);
      this.#edits.set(document, [...(this.#edits.get(document) ?? []), ...edits]);
    } else if (document.isDirty && !this.#edits.has(document)) {
      // The buffer was marked unsaved so late that its first keystroke was taken for a reload.
      this.#edits.set(document, this.#lastEdits.get(document) ?? []);
    } else return;
    // A first keystroke and a reload from disk look alike, until the buffer is marked unsaved.
    setTimeout(() => {
      if (!document.isDirty) this.#edits.delete(document);
      if (this.placed(document).length) this.#draw();
    }, 50);
  }

  /** Places a file's hunks in its buffer, top first. @param {vscode.TextDocument} document */
  placed(document) {
    const path = this.model.pathOf(document.uri);
    const edits = this.#edits.get(document) ?? [];
    /** @param {number} at */
    const moved = (at) => {
      const now = edits.reduce((n, [first, added]) => (n >= first ? n + added : n), at);
      return Math.max(0, Math.min(now, document.lineCount - 1));
    };
    const files = this.model.review.filter((f) => f.path === path && f.change !== "deleted");
    const placed = files.flatMap((file) =>
      file.hunks.map((hunk) => {
        const [first, last] = [hunk.start - 1, hunk.start - 2 + Math.max(hunk.lines, 1)].map(moved);
        return { file, hunk, range: new vscode.Range(first, 0, last, 0) };
      }),
    );
    return placed.sort((a, b) => a.range.start.line - b.range.start.line);
  }

  /**
   * Finds the hunk at a line. One that wrote the line comes before one that only stands there.
   * @param {vscode.TextDocument} document @param {number} number
   */
  at(document, number) {
    const here = this.placed(document).filter(
      (p) => p.range.start.line <= number && number <= p.range.end.line,
    );
    return here.find(({ hunk }) => hasPatch(hunk) && hunk.lines > 0) ?? here.at(0);
  }

  #draw() {
    for (const editor of vscode.window.visibleTextEditors) {
      const placed = this.placed(editor.document).filter(({ hunk }) => hasPatch(hunk));
      const ranges = (/** @type {boolean} */ hasLines) =>
        placed.filter(({ hunk }) => hunk.lines > 0 === hasLines).map(({ range }) => range);
      editor.setDecorations(this.written, ranges(true));
      editor.setDecorations(this.removed, ranges(false));
    }
    const active = vscode.window.activeTextEditor?.document;
    const hasHunks = Boolean(active && this.placed(active).length);
    vscode.commands.executeCommand("setContext", "ckptfs.fileHasHunks", hasHunks);
    vscode.commands.executeCommand("setContext", "ckptfs.hasHunks", this.model.review.length > 0);
    this.#lensesChanged.fire(undefined);
  }

  /** @param {vscode.TextDocument} document */
  provideCodeLenses(document) {
    return this.placed(document).flatMap(({ file, hunk, range }) => {
      const isNew = file.change === "added" && hunk.lines > 0;
      const size = isNew ? "new file" : sizeOf(hunk);
      const who = hunk.turns.map(({ actor, prompt }) =>
        label(prompt ? `${actor}: ${prompt}` : actor, 60),
      );
      const target = { files: [{ ...file, hunks: [hunk] }] };
      return [
        ["$(check)\u00a0Keep", "ckptfs.keep"],
        ["$(discard)\u00a0Undo", "ckptfs.undoHunks"],
        [dotted(size, ...some(who, MOST_TURNS)), "ckptfs.showHunks"],
      ].map(
        ([title, command]) => new vscode.CodeLens(range, { title, command, arguments: [target] }),
      );
    });
  }

  /** @param {vscode.TextDocument} document @param {vscode.Position} position */
  async provideHover(document, position) {
    if (!vscode.workspace.getConfiguration("ckptfs").get("hover")) return undefined;
    const here = this.at(document, position.line)?.hunk;
    // Whoever only reformatted or renamed a file did not write its lines.
    const hunk = here && hasPatch(here) ? here : undefined;
    const authors = hunk?.turns ?? (await this.#authorsOf(document, position.line));
    if (!authors.length) return undefined;
    const parts = authors.map((author) => {
      const when = "time" in author && ago(author.time);
      const why = author.prompt ? `for “${author.prompt}”` : "command" in author && author.command;
      const said = line(dotted(`Written by ${author.actor}`, author.row, when, why), 600);
      // `appendText` leaves addresses to become links.
      return new vscode.MarkdownString(said.replace(/[!-/:-@[-`{-~]/g, "\\$&"));
    });
    const edited = hunk ? editedLines(hunk) : [];
    if (edited.some((text) => text.startsWith("-"))) {
      parts.push(codeBlock(some(edited, MOST_PATCH_LINES).join("\n"), "diff"));
    }
    return new vscode.Hover(parts);
  }

  /**
   * Lists a line's author, if that is an agent.
   * @param {vscode.TextDocument} document @param {number} number
   */
  async #authorsOf(document, number) {
    const path = this.model.pathOf(document.uri);
    if (!path || document.isDirty) return [];
    // A file that is binary, too large or not kept has no authors to show.
    if (!this.#blamed.has(path))
      this.#blamed.set(
        path,
        this.model.call("blame", { path }).catch(() => []),
      );
    const found = (await this.#blamed.get(path))?.[number];
    return found && !NOT_AGENTS.includes(found.actor) ? [found] : [];
  }
}

module.exports = { Marks };
