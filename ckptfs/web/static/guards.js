// The paths that agents may not change, as `ckptfs guard` has them.

import { post } from "./api.js";
import { fill, h, oneLine } from "./dom.js";
import { announceChange, kept } from "./live.js";
import { complain, notify } from "./notices.js";
import { button, note, problem, prose } from "./parts.js";
import { readStatus } from "./status.js";

const send = (pattern, remove) => post("guard", { pattern, remove }).finally(announceChange);

async function lift(pattern) {
  await send(pattern, true);
  notify(`Agents may change ${oneLine(pattern)} again.`, () => send(pattern, false));
}

function addForm() {
  const field = h("input", {
    type: "search",
    placeholder: ".env or migrations/",
    "aria-label": "Pattern",
    required: true,
    spellcheck: "false",
  });
  const said = h("div");
  async function onsubmit(event) {
    event.preventDefault();
    try {
      const { added, warnings } = await send(field.value.trim(), false);
      field.value = "";
      fill(
        said,
        warnings.map((text) => note("warn", prose(text))),
      );
      for (const one of added) notify(`${oneLine(one)} is guarded.`, () => send(one, true));
    } catch (failure) {
      field.defaultValue = field.value;
      fill(said, problem(failure));
    }
  }
  return h("div", h("form.toolbar", { onsubmit }, field, h("button", "Guard")), said);
}

export async function guardsView(_, signal) {
  const { guards } = await readStatus(signal);
  const item = (pattern) =>
    h(
      "div.item",
      h("span.path", oneLine(pattern)),
      h(
        "span.tools",
        button("Lift", () => lift(pattern).catch(complain)),
      ),
    );
  return h(
    "div.page",
    h("h1", "Guards"),
    h(
      "p.muted",
      "Agents cannot change the paths that match these patterns, and you still can. Write them as in .gitignore. An attempt gets a row in the timeline.",
    ),
    kept(signal, "form", addForm),
    guards.length ? h("div.list.guards", guards.map(item)) : h("p.muted", "Nothing is guarded."),
  );
}
