// Protection and disk use: in the bar, and in full.

import { get } from "./api.js";
import { $, fill, h } from "./dom.js";
import { bytes, count, inPages, note, pathLabel, prose } from "./parts.js";
import { link } from "./route.js";
import { offerChoices } from "./timeline.js";

let latest = null;
let shown = "";

function verdict(status) {
  if (!status.protected) return ["bad", "Not protected"];
  if (!status.baseline_done)
    return ["good", `Protected, copying (${count(status.progress.files ?? 0, "file")})`];
  return status.warnings.length
    ? ["warn", `Protected, ${count(status.warnings.length, "warning")}`]
    : ["good", "Protected"];
}

export async function refreshStatus() {
  latest = await get("status");
  fill($("#workspace"), latest.name);
  document.title = `${latest.name} · ckptfs`;
  offerChoices(latest);
}

export function showConnection(failure) {
  const [tone, text] = failure ? ["bad", "Not connected"] : verdict(latest);
  const problems = failure ? `${failure.message} ${failure.hint ?? ""}` : latest.problems.join(" ");
  const use = !failure && bytes(latest.store_bytes);
  if (shown === (shown = [text, problems, use, latest?.max_store_size].join())) return;
  fill(
    $("#protection"),
    h("span.state", { "data-tone": tone }, text),
    use &&
      h(
        "span.use",
        {
          title: `History on disk; the limit is ${bytes(latest.max_store_size)} beyond one copy of the files`,
        },
        h("span.meter", {
          "--used": `${(100 * latest.store_bytes) / (latest.max_store_size || 1)}%`,
        }),
        use,
      ),
  );
  fill($("#banner"), prose(problems)).hidden = !problems;
}

export async function statusView(_, signal) {
  const status = await get("status", {}, signal);
  const unsaved = h(
    "a",
    { href: link("compare", { from: "latest", to: "now" }) },
    count(status.pending, "path"),
  );
  const facts = {
    Workspace: h("code", status.root),
    Store: h("code", status.store),
    "Disk use": `${bytes(status.store_bytes)}; the limit is ${bytes(status.max_store_size)} beyond one copy of the files`,
    "Changed since the latest checkpoint": status.pending
      ? unsaved
      : status.mounted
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
