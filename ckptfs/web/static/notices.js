// What was done from this page. The latest shows for a while; all can be taken back from the bar.

import { openDialog } from "./dialog.js";
import { $, fill, h } from "./dom.js";
import { badge, button, clock, prose } from "./parts.js";

const SHOWN_MS = 10_000;

const done = [];
let timer;

/** The action's present state, wherever it is shown. */
function content(action, redraw) {
  async function takeBack() {
    try {
      // It is false if the user thought better of it.
      action.isTakenBack = (await action.undo()) !== false;
      action.failure = null;
    } catch (failure) {
      action.failure = `${failure.message} ${failure.hint ?? ""}`;
    }
    redraw();
  }
  return [
    h("span.what", action.text, action.failure && h("span.minus", " ", prose(action.failure))),
    action.isTakenBack ? badge("taken back") : action.undo && button("Undo", takeBack),
  ];
}

function hide() {
  fill($("#toasts"));
}

function show(action) {
  const dismiss = button("×", hide, { class: "plain", "aria-label": "Dismiss" });
  const redraw = () => action === done[0] && show(action);
  fill($("#toasts"), h("div.toast", content(action, redraw), dismiss));
  clearTimeout(timer);
  timer = setTimeout(hide, SHOWN_MS);
}

export function notify(text, undo = null) {
  done.unshift({ text, undo, time: Date.now() });
  fill($("#done"), "Done here", h("span.count", done.length)).hidden = false;
  show(done[0]);
}

/** Says that something failed. Nothing was done, so it is not listed. */
export const complain = (failure) => show({ failure: `${failure.message} ${failure.hint ?? ""}` });

export function showDone() {
  const list = h("div.list.done");
  const draw = () =>
    fill(
      list,
      done.map((action) => h("div.item", h("time", clock(action.time)), content(action, draw))),
    );
  hide();
  openDialog("Done on this page", draw());
}
