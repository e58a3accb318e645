// In the file itself: gutter marks, Keep and Undo over each hunk, and who wrote a line.
const vscode = require("vscode");
const { ago, codeBlock, dotted, label, line, plainText, some } = require("./text");

/** @import {Model} from "./model" */
/** @import {BlamedLine, Hunk, Place, ReviewFile} from "./types" */
/** @typedef {Place & {file: ReviewFile, hunk: Hunk}} Placed */

const MOST_PATCH_LINES = 40;
const MOST_TURNS = 3;
const TYPING_PAUSE_MS = 100;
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

/** @param {number} number */
const rangeOf = (number) => new vscode.Range(number, 0, number, 0);

class Marks {
  #lensesChanged = new vscode.EventEmitter();
  onDidChangeCodeLenses = this.#lensesChanged.event;
  /** @type {WeakMap<vscode.TextDocument, {key: string, found: Promise<Place[]>}>} */
  #places = new WeakMap();
  /** @type {NodeJS.Timeout | undefined} */
  #typing;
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
      this.#draw();
    });
    context.subscriptions.push(
      this.written,
      this.removed,
      vscode.languages.registerCodeLensProvider({ scheme: "file" }, this),
      vscode.languages.registerHoverProvider({ scheme: "file" }, this),
      vscode.window.onDidChangeVisibleTextEditors(() => this.#draw()),
      vscode.workspace.onDidChangeTextDocument(({ document }) => {
        if (!this.#hunksIn(document).length) return;
        clearTimeout(this.#typing);
        this.#typing = setTimeout(() => this.#draw(), TYPING_PAUSE_MS);
      }),
    );
  }

  /** @param {vscode.TextDocument} document */
  #hunksIn(document) {
    const path = this.model.pathOf(document.uri);
    const files = this.model.review.filter((f) => f.path === path && f.change !== "deleted");
    return files.flatMap((file) => file.hunks.map((hunk) => ({ file, hunk })));
  }

  /** @param {vscode.TextDocument} document */
  #keyOf(document) {
    const ids = this.#hunksIn(document).map(({ hunk }) => hunk.id);
    return `${document.version} ${document.isDirty} ${this.model.reviewRef} ${ids}`;
  }

  /**
   * Finds a file's hunks in its buffer, top first. It goes by the text, because a buffer may have
   * lines that the file lacks, and lack what an agent has written since.
   * @param {vscode.TextDocument} document @returns {Promise<Placed[]>}
   */
  async placed(document) {
    const [each, key] = [this.#hunksIn(document), this.#keyOf(document)];
    if (!each.length) return [];
    let known = this.#places.get(document);
    if (known?.key !== key) {
      const found = this.model.call("place", {
        path: each[0].file.path,
        ref: this.model.reviewRef,
        hunks: each.map(({ hunk }) => hunk),
        unsaved: document.isDirty ? document.getText() : null,
      });
      known = { key, found: found.catch(() => []) }; // A version that is not kept has no marks.
      this.#places.set(document, known);
    }
    const placed = (await known.found).map((place, index) => ({ ...place, ...each[index] }));
    return placed.sort((a, b) => a.line - b.line);
  }

  /**
   * Finds the hunk at a line. One that wrote the line comes before one that only stands there.
   * @param {vscode.TextDocument} document @param {number} number
   */
  async at(document, number) {
    const here = (await this.placed(document)).filter(
      (p) => p.is_shown && (p.line === number || p.written.includes(number)),
    );
    return here.find(({ hunk }) => hasPatch(hunk) && hunk.lines > 0) ?? here.at(0);
  }

  #draw() {
    vscode.window.visibleTextEditors.forEach(async (editor) => {
      const key = this.#keyOf(editor.document);
      const placed = await this.placed(editor.document);
      if (key !== this.#keyOf(editor.document)) return; // A later drawing follows.
      const shown = placed.filter((p) => p.is_shown && hasPatch(p.hunk));
      const removals = shown.filter((p) => !p.written.length).map((p) => p.line);
      editor.setDecorations(this.written, shown.flatMap((p) => p.written).map(rangeOf));
      editor.setDecorations(this.removed, removals.map(rangeOf));
    });
    this.#lensesChanged.fire(undefined);
  }

  /** @param {vscode.TextDocument} document */
  async provideCodeLenses(document) {
    return (await this.placed(document)).flatMap(({ file, hunk, line: number, is_shown }) => {
      const range = rangeOf(Math.min(number, document.lineCount - 1));
      if (!is_shown) {
        const title = `$(warning)\u00a0${label(hunk.actor)}'s edit here differs from your unsaved text`;
        const command = "workbench.files.action.compareWithSaved";
        const note = new vscode.CodeLens(range, { title, command, arguments: [document.uri] });
        return document.isDirty ? [note] : [];
      }
      const isNew = file.change === "added" && hunk.lines > 0;
      const size = isNew ? "new file" : sizeOf(hunk);
      const who = hunk.turns.map(({ actor, prompt }) =>
        label(prompt ? `${actor}: ${prompt}` : actor, 60),
      );
      const target = { files: [{ ...file, hunks: [hunk] }] };
      return [
        ["$(check)\u00a0Keep", "ckptfs.keep"],
        ["$(discard)\u00a0Undo", "ckptfs.undoHunks"],
        ["$(comment)\u00a0Comment", "ckptfs.comment"],
        ...(hunk.comments.length
          ? [[`Withdraw “${label(hunk.comments.join("; "), 30)}”`, "ckptfs.uncomment"]]
          : []),
        [dotted(size, ...some(who, MOST_TURNS)), "ckptfs.showHunks"],
      ].map(
        ([title, command]) => new vscode.CodeLens(range, { title, command, arguments: [target] }),
      );
    });
  }

  /** @param {vscode.TextDocument} document @param {vscode.Position} position */
  async provideHover(document, position) {
    if (!vscode.workspace.getConfiguration("ckptfs").get("hover")) return undefined;
    const here = await this.at(document, position.line);
    // Whoever only reformatted or renamed a file did not write its lines.
    const hunk = here && hasPatch(here.hunk) ? here.hunk : undefined;
    const authors = hunk?.turns ?? (await this.#authorsOf(document, position.line));
    const verb = hunk?.lines === 0 ? "Lines above removed" : "Written";
    if (!authors.length) return undefined;
    const parts = authors.map((author) => {
      const when = "time" in author && ago(author.time);
      const why = author.prompt ? `for “${author.prompt}”` : "command" in author && author.command;
      const said = line(dotted(`${verb} by ${author.actor}`, author.row, when, why), 600);
      return plainText(said);
    });
    parts.push(...(hunk?.comments ?? []).map((text) => plainText(`Your comment: ${text}`)));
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

module.exports = { Marks, hasPatch };
