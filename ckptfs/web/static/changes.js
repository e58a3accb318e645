// One checkpoint, or two points compared: the heading, the actions and the tabs.

import {
  deleteDialog,
  exportDialog,
  nameDialog,
  restoreDialog,
  undoCheckpointDialog,
} from "./actions.js";
import { get } from "./api.js";
import { conversationPanel } from "./conversation.js";
import { fill, h } from "./dom.js";
import { filesPanel } from "./files.js";
import { meaningPanel } from "./meaning.js";
import { actor, badges, button, loading, moment, problem } from "./parts.js";
import { amend, current, go, link } from "./route.js";

const keyed = (label, key, onclick, more = {}) =>
  button(label, onclick, { "data-key": key, title: `Key: ${key}`, ...more });

function tabs(changes, parameters, signal) {
  const panels = [
    ["files", ["Files", h("span.count", changes.files.length.toLocaleString())], filesPanel],
    ["meaning", "Meaning", meaningPanel],
    ["conversation", "Conversation", conversationPanel],
  ];
  const holder = h("div.panel", { role: "tabpanel" });
  const built = [];
  const buttons = panels.map(([name, label], index) =>
    keyed(
      label,
      index + 1,
      () => {
        const { view } = current();
        // The first screen follows the newest checkpoint; a link to one of its tabs must not.
        if (view === "") return go("checkpoint", { ref: changes.to, tab: name });
        amend({ tab: index ? name : "" }, { silently: true });
        open(index);
      },
      { role: "tab" },
    ),
  );

  function open(index) {
    buttons.forEach((one, other) => one.setAttribute("aria-selected", other === index));
    if (!built[index]) {
      const box = (built[index] = h("div", loading()));
      panels[index][2](changes, parameters, signal)
        .catch(problem)
        .then((content) => fill(box, content));
    }
    fill(holder, built[index]);
  }
  open(
    Math.max(
      0,
      panels.findIndex(([name]) => name === parameters.tab),
    ),
  );
  return [h("div.tabs", { role: "tablist" }, buttons), holder];
}

export async function checkpointView(parameters, signal) {
  const changes = await get(
    "changes",
    { to: parameters.ref ?? "latest", all: parameters.all },
    signal,
  );
  const entry = changes.checkpoint;
  const { ref } = entry;
  const isSaved = entry.id !== null;
  const canUndo = !ref.includes(":") && entry.trigger !== "first copy";
  const commands = entry.commands.filter((command) => command !== entry.title);
  changes.link = (more) => link("checkpoint", { ref, all: parameters.all, ...more });
  return [
    h(
      "header.heading",
      h(
        "h1",
        h("span.ref", ref),
        h("span.words", { title: entry.title }, entry.title),
        badges(entry),
      ),
      h(
        "p.about",
        entry.actors.map(actor),
        h("span", moment(entry.time)),
        h("span", `trigger: ${entry.trigger}`),
        entry.branch && h("span", "on ", h("code", entry.branch)),
        entry.head && h("code", entry.head.slice(0, 8)),
      ),
      commands.length > 0 &&
        h("pre.commands", commands.map((command) => `$ ${command}`).join("\n")),
      h(
        "div.actions",
        keyed("Restore…", "r", () => restoreDialog(ref), { class: "primary" }),
        canUndo && keyed("Undo…", "u", () => undoCheckpointDialog(entry)),
        keyed("Compare with now", "c", () => go("compare", { from: ref, to: "now" })),
        isSaved && [
          keyed("Name…", "m", () => nameDialog(entry)),
          keyed("Export…", "e", () => exportDialog(ref)),
          keyed("Delete…", "x", () => deleteDialog(entry)),
        ],
      ),
    ),
    tabs(changes, parameters, signal),
  ];
}

export async function compareView(parameters, signal) {
  const { from = "latest", to = "now", all } = parameters;
  const fields = Object.entries({ From: from, To: to }).map(([label, value]) =>
    h("input", { value, "aria-label": label, required: true, spellcheck: "false" }),
  );
  function onsubmit(event) {
    event.preventDefault();
    go("compare", { from: fields[0].value.trim(), to: fields[1].value.trim() });
  }
  const heading = h(
    "header.heading",
    h("h1", `From ${from} to ${to}`),
    h(
      "p.about",
      "Give a number, a name, now, or a time such as @10m; or shift-click a second checkpoint.",
    ),
  );
  const form = h(
    "form.actions",
    { onsubmit },
    fields[0],
    "→",
    fields[1],
    h("button", "Compare"),
    button("Swap", () => go("compare", { from: to, to: from })),
  );
  heading.append(form);
  try {
    const changes = await get("changes", { from, to, all }, signal);
    changes.link = (more) => link("compare", { from, to, all, ...more });
    form.append(
      keyed(`Restore ${from}…`, "r", () => restoreDialog(changes.from)),
      keyed("Export…", "e", () =>
        exportDialog(`${changes.from}..${to === "now" ? "latest" : changes.to}`),
      ),
    );
    return [heading, tabs(changes, parameters, signal)];
  } catch (error) {
    return [heading, h("div.panel", problem(error))];
  }
}
