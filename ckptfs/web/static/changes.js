// A checkpoint, somebody's work, or two points compared: the heading, the actions and the tabs.

import { deleteDialog, exportDialog, nameDialog } from "./actions.js";
import { $, fill, h, oneLine } from "./dom.js";
import { filesPanel } from "./files.js";
import { kept, read } from "./live.js";
import {
  actor,
  badges,
  button,
  checkoutOf,
  checkoutsLabel,
  loading,
  moment,
  note,
  problem,
} from "./parts.js";
import { keepingPlace, onceScrolled } from "./place.js";
import { amend, go, link, selectionOf } from "./route.js";
import { restoreDialog, undoCheckpointDialog, undoRowDialog } from "./undoing.js";

const MOST_LINKED = 12;
const MOVING = /^\s*(latest|@)/i;

const keyed = (label, key, onclick, more = {}) =>
  button(label, onclick, { "data-key": key, title: `Key: ${key}`, ...more });

/** Gives the changes an address. A view follows the newest work or REF only until it is used. */
function addressed(changes, signal, view, fixed) {
  changes.link = (more) => link(view, { ...fixed, ...more });
  changes.amend = (more) => amend({ ...fixed, ...more }, { as: "note", view });
  onceScrolled($("#view"), signal, changes.amend);
}

const lazily =
  (name) =>
  async (...given) =>
    (await import(`./${name}.js`))[`${name}Panel`](...given);

function tabs(changes, parameters, signal) {
  const panels = [
    ["files", ["Files", h("span.count", changes.files.length.toLocaleString())], filesPanel],
    ["meaning", "Meaning", lazily("meaning")],
    ["conversation", "Conversation", lazily("conversation")],
  ];
  const holder = h("div.panel", { role: "tabpanel" });
  const built = [];
  const buttons = panels.map(([name, label], index) =>
    keyed(
      label,
      index + 1,
      () => {
        changes.amend({ tab: index ? name : "" });
        open(index);
      },
      { role: "tab" },
    ),
  );

  /** What such a panel shows stays until its next content is ready. */
  function awaited(index, panel) {
    const box = kept(signal, [index, changes.link()], () => h("div", loading()));
    kept(
      signal,
      [index, changes.link(), changes.from, changes.to, changes.row?.checkpoints],
      () => {
        const coming = (box.coming = panel().catch(problem));
        return coming.then(
          (content) => box.coming === coming && keepingPlace($("#view"), () => fill(box, content)),
        );
      },
    );
    return box;
  }

  function open(index) {
    buttons.forEach((one, other) => one.setAttribute("aria-selected", other === index));
    const panel = () => panels[index][2](changes, parameters, signal);
    built[index] ??= index ? awaited(index, panel) : panel();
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

/** What a row destroyed, and what guards kept it from doing. */
function harm({ effects, more_effects, refused }) {
  const lines = (tone, texts) =>
    texts.length > 0 &&
    h(
      "ul.note.harm",
      { "data-tone": tone },
      texts.map((text) => h("li", oneLine(text))),
    );
  const more = more_effects ? [`and ${more_effects.toLocaleString()} more`] : [];
  return [
    lines("bad", [...effects.map((effect) => effect.sentence), ...more]),
    lines(
      "warn",
      refused.map(
        ({ action, path, guard }) => `refused to ${action} ${path}, by the guard ${guard}`,
      ),
    ),
  ];
}

export async function workView(parameters, signal, mark) {
  const selection = selectionOf(parameters);
  const changes = await read(signal, "work", { ...selection, all: parameters.all });
  const { row } = changes;
  const { session, checkpoints } = row;
  changes.selection = selection;
  addressed(changes, signal, "work", { ...selection, all: parameters.all });
  mark({ address: link("work", selection), ref: row.up_to, change: row.change });
  const checkout = checkoutOf(row);
  const title = row.prompt || row.title;
  const label = `${row.id} by ${row.actor}`;
  return [
    h(
      "header.heading",
      h("h1", h("span.words", { title }, title), badges(row)),
      h(
        "p.about",
        actor(row.actor),
        h("span", moment(row.started)),
        h("span.ref", row.id),
        checkoutsLabel(row),
        checkout && h("a", { href: link("review", { checkout }) }, "review there"),
        session &&
          button(
            `session ${session.replace(/^([0-9a-f]{8})-[0-9a-f-]{27}$/, "$1")}`,
            () => amend({ session }, { as: "step" }),
            { class: "link", title: "Show only this session" },
          ),
        checkpoints.length > 0 &&
          h(
            "span",
            checkpoints.length > 1 ? "checkpoints" : "checkpoint",
            checkpoints.length > MOST_LINKED && " …",
            checkpoints
              .slice(-MOST_LINKED)
              .map((ref) => [" ", h("a", { href: link("checkpoint", { ref }) }, ref)]),
          ),
        row.unsaved && h("span", "kept, but not yet in a checkpoint"),
      ),
      changes.notes.map((text) => note("warn", text)),
      harm(row),
      row.selection &&
        h(
          "div.actions",
          keyed("Undo…", "u", () => undoRowDialog(row), { class: "primary" }),
          keyed("Restore to before…", "r", () => restoreDialog({ ref: row.back_to, checkout })),
          keyed("Compare with now", "c", () =>
            go("compare", { from: row.back_to, to: "now", checkout }),
          ),
          keyed("Export…", "e", () => exportDialog(label, { ...selection, refs: selection.ref })),
        ),
    ),
    tabs(changes, parameters, signal),
  ];
}

export async function checkpointView(parameters, signal, mark) {
  const { ref: to = "latest", all } = parameters;
  const changes = await read(signal, "changes", { to, all });
  const entry = changes.checkpoint;
  const { ref } = entry;
  const isSaved = entry.id !== null;
  const canUndo = !ref.includes(":") && entry.trigger !== "first copy";
  const commands = entry.commands.filter((command) => command !== entry.title);
  addressed(changes, signal, "checkpoint", { ref, all });
  mark({ ...changes.ends[0], address: link("checkpoint", { ref }) });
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
        keyed("Restore…", "r", () => restoreDialog({ ref }), { class: "primary" }),
        canUndo && keyed("Undo…", "u", () => undoCheckpointDialog(entry)),
        keyed("Compare with now", "c", () => go("compare", { from: ref, to: "now" })),
        isSaved && [
          keyed("Name…", "m", () => nameDialog(entry)),
          keyed("Export…", "e", () => exportDialog(ref, { refs: ref })),
          keyed("Delete…", "x", () => deleteDialog(entry)),
        ],
      ),
    ),
    tabs(changes, parameters, signal),
  ];
}

export async function compareView(parameters, signal, mark) {
  const { from = "latest", to = "now", all, checkout } = parameters;
  const fields = Object.entries({ From: from, To: to }).map(([label, value]) =>
    h("input", { id: label, value, "aria-label": label, required: true, spellcheck: "false" }),
  );
  function onsubmit(event) {
    event.preventDefault();
    go("compare", { from: fields[0].value.trim(), to: fields[1].value.trim(), checkout });
  }
  const heading = h(
    "header.heading",
    h("h1", `From ${from} to ${to}`, checkoutsLabel({ where: checkout })),
    h(
      "p.about",
      "Give a number, a name, now, or a time such as @10m; or shift-click a second row.",
    ),
  );
  const form = h(
    "form.actions",
    { onsubmit },
    fields[0],
    "→",
    fields[1],
    h("button", "Compare"),
    button("Swap", () => go("compare", { from: to, to: from, checkout })),
  );
  heading.append(form);
  try {
    const changes = await read(signal, "changes", { from, to, all, checkout });
    const still = (typed, ref) => (MOVING.test(typed) ? ref : typed);
    const ends = { from: still(from, changes.from), to: still(to, changes.to) };
    addressed(changes, signal, "compare", { ...ends, all, checkout });
    mark(...changes.ends.map((end) => ({ ...end, address: link("checkpoint", { ref: end.ref }) })));
    form.append(
      keyed(`Restore ${from}…`, "r", () => restoreDialog({ ref: changes.from, checkout })),
      keyed("Export…", "e", () => exportDialog(changes.span, { refs: changes.span })),
    );
    return [heading, tabs(changes, parameters, signal)];
  } catch (error) {
    return [heading, h("div.panel", problem(error))];
  }
}
