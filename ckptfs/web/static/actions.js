// Name, delete and export: each with its preview and its way back.

import { get, post, request } from "./api.js";
import { confirmAction, option } from "./dialog.js";
import { h } from "./dom.js";
import { announceChange } from "./live.js";
import { notify } from "./notices.js";
import { bytes, count, inPages, moment, note, pathLabel } from "./parts.js";
import { go } from "./route.js";

const summary = (entry) =>
  h(
    "div.list",
    h(
      "div.item",
      h("b", entry.ref),
      h("span.path", entry.title),
      h("span.muted", moment(entry.time)),
    ),
  );

export function nameDialog(entry) {
  const field = h("input", {
    type: "text",
    value: entry.name,
    placeholder: "before-refactor",
    "aria-label": "Name",
    spellcheck: "false",
  });
  const rename = (name, former) =>
    post("name", { ref: entry.ref, name, former }).finally(announceChange);
  async function apply() {
    const name = field.value.trim();
    await rename(name, entry.name);
    notify(
      name ? `Checkpoint ${entry.ref} is named ${name}.` : `Checkpoint ${entry.ref} has no name.`,
      () => rename(entry.name, name),
    );
  }
  const content = [
    summary(entry),
    h(
      "p.muted",
      "A named checkpoint is kept for good. Leave the field empty to take its name away.",
    ),
  ];
  confirmAction({
    title: `Name checkpoint ${entry.ref}`,
    verb: "Save name",
    options: field,
    preview: () => ({ content, apply }),
  });
  field.select();
}

export function deleteDialog(entry) {
  const { ref } = entry;
  async function revive() {
    await post("revive", { ref });
    go("checkpoint", { ref });
    announceChange();
  }
  async function apply() {
    await post("delete", { ref });
    go("");
    announceChange();
    notify(`Checkpoint ${ref} is deleted.`, revive);
  }
  const content = [
    summary(entry),
    h(
      "p",
      "No file changes. Its changes become part of the next checkpoint, and retention may drop the versions that only it holds.",
    ),
    entry.name && note("warn", `Its name, ${entry.name}, goes with it.`),
  ];
  confirmAction({
    title: `Delete checkpoint ${ref}`,
    verb: "Delete",
    danger: true,
    preview: () => ({ content, apply }),
  });
}

/** `chosen` is {refs}, with a turn or a command if there is one. */
export function exportDialog(label, chosen) {
  const extras = Object.entries({
    explanation: option("With the explanation"),
    commands: option("With command lines"),
    conversation: option("With the conversation"),
    ignored: option("With git-ignored files, which may hold secrets"),
  });
  async function preview() {
    const parameters = {
      ...chosen,
      ...Object.fromEntries(extras.map(([key, [box]]) => [key, box.checked])),
    };
    const [sent, status] = await Promise.all([
      post("export", { ...parameters, preview: true }),
      get("status"),
    ]);
    const download = `${status.name}-${label.replace(/\W+/g, "-")}.checkpoint`;
    const paths = (title, items) =>
      items.length > 0 && [
        h("h3", title),
        inPages(h("div.list"), items, (path) => h("div.item", pathLabel({ path })), { size: 50 }),
      ];
    const content = [
      h(
        "p",
        h("code", download),
        ` will hold ${count(sent.checkpoints.length, "checkpoint")}, ${count(sent.files, "file")}`,
        ` and ${count(sent.conversations, "conversation")}: ${bytes(sent.bytes)} before compression.`,
      ),
      sent.masked > 0 && h("p", `${count(sent.masked, "secret")} will be masked.`),
      h(
        "p.muted",
        "Checkpoints are whole trees. Unsaved changes that belong here are saved first.",
      ),
      paths("Git-ignored files that go in", sent.ignored),
      paths("Left out", sent.left_out),
    ];
    async function apply() {
      const href = URL.createObjectURL(await (await request("POST", "export", parameters)).blob());
      h("a", { href, download }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      notify(`Downloaded ${download}. To take it back, delete that file.`);
    }
    return { content, apply };
  }
  confirmAction({
    title: `Export ${label}`,
    verb: "Download",
    options: extras.map(([, [, label]]) => label),
    preview,
  });
}
