// The commands of review. A lens or a row of the view gives them its files; a key gives nothing.
const vscode = require("vscode");
const { hunksOf } = require("./review-view");
const { line, messageOf, notify, plural, unlinked } = require("./text");
const { withItem } = require("./tree");

/** @import {Parts} from "./main" */
/** @import {ReviewFile} from "./types" */
/** @typedef {{files: ReviewFile[]} | undefined} Target */

/** @param {Parts} parts */
function reviewCommands({ model, documents, applying, marks }) {
  async function atCursor() {
    const editor = vscode.window.activeTextEditor;
    const here = editor && (await marks.at(editor.document, editor.selection.active.line));
    if (!here) throw new Error("The cursor is in no hunk. “ckptfs: Next Hunk” goes to one.");
    return [{ ...here.file, hunks: [here.hunk] }];
  }

  /** The active editor's hunks, top first. An image or a binary file has no such editor. */
  async function placed() {
    const editor = vscode.window.activeTextEditor;
    return editor ? marks.placed(editor.document) : [];
  }

  function activeFile() {
    const { path } = documents.inView();
    return model.review.filter((file) => file.path === path);
  }

  /** The active file, if its text in view has every hunk. */
  async function wholeFile() {
    const files = activeFile();
    if ((await placed()).every((each) => each.is_shown)) return files;
    throw new Error("The text in view lacks some of this file's hunks. Save or revert it first.");
  }

  /** @param {ReviewFile[]} files */
  const idsOf = (files) => hunksOf(files).map((hunk) => hunk.id);

  /** This window's Keeps, oldest first. @type {{ids: string[], folder: string}[]} */
  let keeps = [];

  /** @param {ReviewFile[]} files */
  async function keep(files) {
    if (!files.length) return;
    const kept = { ids: idsOf(files), folder: model.folder };
    try {
      const { scope } = await model.call("review_keep", { ids: kept.ids });
      keeps.push(kept);
      if (kept.ids.length === 1) return;
      notify("Information", `Kept ${line(scope)}.`, { "Take Back": () => unkeep(kept) });
    } catch (error) {
      // A button stays for a moment after its hunks are kept, and a second click is no error.
      if (String(kept.ids) !== String(keeps.at(-1)?.ids)) throw error;
    }
  }

  async function unkeep(kept = keeps.at(-1)) {
    keeps = keeps.filter((each) => each !== kept);
    const { scope } = await model.call(
      "review_unkeep",
      { ids: kept?.ids ?? "latest" },
      kept?.folder,
    );
    notify("Information", `To review again: ${line(scope)}.`);
  }

  /** @param {ReviewFile[]} files These hold one hunk. */
  async function comment(files) {
    const [{ id, actor }] = hunksOf(files);
    const prompt = unlinked(`${actor} is given the hunk and your comment at its next prompt.`);
    const text = await vscode.window.showInputBox({ prompt, ignoreFocusOut: true });
    if (!text?.trim()) return;
    try {
      const { warnings } = await model.call("review_comment", { hunk: id, text });
      for (const warning of warnings) notify("Warning", warning);
    } catch (error) {
      const copy = () => vscode.env.clipboard.writeText(text);
      notify("Error", messageOf(error), { "Copy the Comment": copy });
    }
  }

  /** @param {ReviewFile[]} files */
  async function undo(files) {
    if (!files.length) return;
    const ids = idsOf(files);
    const where = files.length > 1 ? plural(files.length, "file") : model.shown(files[0].path);
    const what = `${plural(ids.length, "hunk")} in ${where}`;
    await applying.run("review_undo", { ids }, what, { atOnce: ids.length === 1 });
  }

  /** @param {ReviewFile[]} files */
  const show = (files) =>
    documents.showChanges("to review", files, documents.untilNow({ moves: true }));

  /** @param {number | undefined} number */
  function goTo(number) {
    const editor = vscode.window.activeTextEditor;
    if (!editor || number === undefined) return;
    editor.selection = new vscode.Selection(number, 0, number, 0);
    editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }

  /** Opens a file at the first of the given hunks, or the last. @param {ReviewFile} file */
  async function open(file, index = 0) {
    if (file.change === "deleted") return show([file]);
    await vscode.commands.executeCommand("vscode.open", model.uri(file.path));
    const ids = idsOf([file]);
    goTo((await placed()).filter(({ hunk }) => ids.includes(hunk.id)).at(index)?.line);
  }

  /** On through this file, then into the next, and round. @param {1 | -1} step */
  async function move(step) {
    const cursor = vscode.window.activeTextEditor?.selection.active;
    const lastLine = (vscode.window.activeTextEditor?.document.lineCount ?? 1) - 1;
    const first = step > 0 ? 0 : -1;
    const beyond = (await placed())
      .filter(({ written }) => !written.includes(cursor?.line ?? 0))
      .map(({ line }) => Math.min(line, lastLine))
      .filter((line) => (line - (cursor?.line ?? 0)) * step > 0);
    if (beyond.length) return goTo(beyond.at(first));
    const files = [...new Map(model.review.map((file) => [file.path, file])).values()];
    const index = files.findIndex((file) => file.path === documents.inView().path);
    const file = files.at((index < 0 ? first : index + step) % files.length);
    return file ? open(file, first) : notify("Information", "Nothing to review.");
  }

  /** A key gives no argument. A row that gives none must not fall back on the cursor's hunk. */
  const onChosen =
    (/** @type {(files: ReviewFile[]) => unknown} */ run) =>
    async (/** @type {Target[]} */ ...given) =>
      given.length
        ? withItem((/** @type {Target & {}} */ { files }) => run(files))(given[0])
        : run(await atCursor());

  return {
    keep: onChosen(keep),
    unkeep: () => unkeep(),
    comment: onChosen(comment),
    uncomment: onChosen((files) => model.call("review_uncomment", { ids: idsOf(files) })),
    undoHunks: onChosen(undo),
    showHunks: (/** @type {Target} */ target) => show(target?.files ?? activeFile()),
    keepFile: async () => keep(await wholeFile()),
    undoFile: async () => undo(await wholeFile()),
    keepAll: () => keep(model.review),
    undoAll: () => undo(model.review),
    openHunk: open,
    nextHunk: () => move(1),
    previousHunk: () => move(-1),
  };
}

module.exports = { reviewCommands };
