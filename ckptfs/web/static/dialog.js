// Dialogs, and the notices that offer to take an action back.

import { $, fill, h } from "./dom.js";
import { button, loading, problem } from "./parts.js";

const MOST_TOASTS = 3;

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

/**
 * Shows what an action would do, and does it when confirmed.
 * `preview()` gives {content, apply}, without `apply` if nothing can be done. It runs again
 * when one of the `options` changes, and after a failure.
 */
export function confirmAction({ title, verb, options, preview, danger = false }) {
  const shown = h("div.preview");
  const error = h("div");
  const confirm = h(danger ? "button.danger" : "button.primary", verb);
  const controls = h(
    "fieldset.options",
    { onchange: (event) => event.target.type === "text" || update() },
    options,
  );
  const form = h("form", { id: "action", onsubmit }, controls, error, shown);
  const dialog = openDialog(title, form);
  confirm.setAttribute("form", form.id);
  fill(
    dialog.querySelector("footer"),
    button("Cancel", () => dialog.close()),
    confirm,
  );
  let apply = null;
  let latest = 0;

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
    confirm.disabled = true;
    fill(error, h("p.loading", "Working…"));
    try {
      await apply();
      dialog.close();
    } catch (failure) {
      fill(error, problem(failure));
      if (dialog.open) update();
      else toast(failure.message);
    }
  }
  update();
}

export function toast(text, undo = null) {
  const message = h("span", text);
  async function takeBack() {
    try {
      await undo();
      notice.remove();
    } catch (failure) {
      fill(message, `${failure.message} ${failure.hint ?? ""}`);
    }
  }
  const dismiss = button("×", () => notice.remove(), { class: "plain", "aria-label": "Dismiss" });
  const notice = h("div.toast", message, undo && button("Undo", takeBack), dismiss);
  $("#toasts").append(notice);
  if ($("#toasts").children.length > MOST_TOASTS) $("#toasts").firstChild.remove();
}
