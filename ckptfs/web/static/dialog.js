// Dialogs.

import { fill, h } from "./dom.js";
import { button, loading, problem } from "./parts.js";

let forms = 0;

export function option(label) {
  const box = h("input", { type: "checkbox" });
  return [box, h("label.check", box, label)];
}

export function openDialog(title, ...content) {
  const footer = h(
    "footer",
    button("Close", () => dialog.close()),
  );
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", title),
    h("div.body", content),
    footer,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Work that has begun cannot be called off, so the dialog must not seem to do that. */
async function holdingOpen(dialog, work) {
  const ended = new AbortController();
  const options = { signal: ended.signal, capture: true };
  addEventListener("keydown", (event) => event.key === "Escape" && event.preventDefault(), options);
  dialog.addEventListener("cancel", (event) => event.preventDefault(), options);
  try {
    return await work();
  } finally {
    ended.abort();
  }
}

/**
 * Shows what an action would do, and does it when confirmed. Resolves with whether it was done.
 * `preview()` gives {content, apply}, without `apply` if nothing can be done. It runs again
 * when one of the `options` changes, and after a failure. What `apply` gives stays to be read.
 */
export function confirmAction({ title, verb, options, preview, danger = false }) {
  const shown = h("div.preview");
  const error = h("div");
  const id = `action-${++forms}`;
  const confirm = h(danger ? "button.danger" : "button.primary", { form: id }, verb);
  const cancel = button("Cancel", () => dialog.close());
  const controls = h(
    "fieldset.options",
    { onchange: (event) => event.target.type.startsWith("text") || update() },
    options,
  );
  const form = h("form", { id, onsubmit }, controls, error, shown);
  const dialog = openDialog(title, form);
  const footer = fill(dialog.querySelector("footer"), cancel, confirm);
  let apply = null;
  let latest = 0;
  let isDone = false;

  async function update() {
    const turn = ++latest;
    confirm.disabled = true;
    fill(shown, loading());
    const result = await Promise.resolve()
      .then(preview)
      .catch((failure) => ({ content: problem(failure) }));
    if (turn !== latest) return;
    fill(shown, result.content);
    apply = result.apply;
    confirm.disabled = !apply;
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (confirm.disabled) return;
    const focused = document.activeElement;
    confirm.disabled = controls.disabled = true;
    fill(footer, h("span.muted", { role: "status" }, "Working… This cannot be stopped part way."));
    try {
      const result = await holdingOpen(dialog, apply);
      isDone = true;
      if (!result) return dialog.close();
      fill(form, result);
      fill(footer, fill(cancel, "Close"));
      cancel.focus();
    } catch (failure) {
      controls.disabled = false;
      fill(error, problem(failure));
      fill(footer, cancel, confirm);
      focused.focus();
      update();
    }
  }
  update();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(isDone)));
}
