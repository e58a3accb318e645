// Protection and disk use: in the bar, and in full.

import { $, fill, h } from "./dom.js";
import { offerChoices } from "./filters.js";
import { live, read } from "./live.js";
import { bytes, count, inPages, note, pathLabel, prose } from "./parts.js";
import { link } from "./route.js";

export const readStatus = (signal) => read(signal, "status", { brief: true });

function verdict(status) {
  if (!status.protected) return ["bad", "Not protected"];
  if (!status.baseline_done)
    return ["good", `Protected, copying (${count(status.progress.files ?? 0, "file")})`];
  return status.warnings.length
    ? ["warn", `Protected, ${count(status.warnings.length, "warning")}`]
    : ["good", "Protected"];
}

function showInBar(tone, text, problems, ...more) {
  fill($("#protection"), h("span.state", { "data-tone": tone }, text), more);
  fill($("#banner"), prose(problems)).hidden = !problems;
}

function showStatus(status) {
  const { name, checkout, store_bytes, max_store_size } = status;
  const place = checkout && checkout !== "." ? `${name}/${checkout}` : name;
  fill($("#workspace"), place);
  document.title = `${place} · ckptfs`;
  offerChoices(status);
  const use = h(
    "span.use",
    {
      title: `History on disk; the limit is ${bytes(max_store_size)} beyond one copy of the files`,
    },
    h("span.meter", { "--used": `${(100 * store_bytes) / (max_store_size || 1)}%` }),
    bytes(store_bytes),
  );
  showInBar(...verdict(status), status.problems.join(" "), use);
}

export function showProtection() {
  const { signal } = new AbortController();
  const showFailure = ({ isOffline, message, hint }) =>
    showInBar("bad", isOffline ? "Not connected" : "Status unknown", `${message} ${hint ?? ""}`);
  live(signal, () => readStatus(signal).then(showStatus, showFailure));
}

export async function statusView(_, signal) {
  const status = await readStatus(signal);
  const unsaved = h(
    "a",
    { href: link("compare", { from: "latest", to: "now" }) },
    count(status.pending, "path"),
  );
  const facts = {
    Workspace: h("code", status.root),
    Store: h("code", status.store),
    "Disk use": `${bytes(status.store_bytes)}; the limit is ${bytes(status.max_store_size)} beyond one copy of the files`,
    "Old copies": status.largest.map((each) => `${bytes(each.bytes)} of ${each.path}`).join(", "),
    "Undo reaches back to": status.undo_since && new Date(status.undo_since).toLocaleString(),
    "Changed since the latest checkpoint": status.pending
      ? unsaved
      : status.pids.recorder
        ? "nothing"
        : "unknown",
    "Forked from": status.forked_from,
  };
  return h(
    "div.page",
    h("h1", verdict(status)[1]),
    status.warnings.map((text) =>
      note(status.problems.includes(text) ? "bad" : "warn", prose(text)),
    ),
    h(
      "dl.facts",
      Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
    ),
    h("h2", "Not kept"),
    status.not_kept.length
      ? inPages(h("div.list"), status.not_kept, (entry) =>
          h("div.item", pathLabel(entry), h("span.muted", entry.reason)),
        )
      : h("p.muted", "Nothing is left out."),
  );
}
