// What a change means: what to look at, its intent, its symbols and what it may affect.

import { get } from "./api.js";
import { h, svg } from "./dom.js";
import { badge, changeMark, empty, inPages, note, pathLabel, prose } from "./parts.js";

const TONES = { low: "good", medium: "neutral", high: "warn", critical: "bad" };
const NODE = { width: 210, height: 26, gap: 8, column: 290, top: 26, letters: 27 };
const MOST_NODES = 8;
const MOST_HIGHLIGHTS = 5;

const byRank = (items) => items.toSorted((a, b) => a.rank - b.rank);

const section = (title, items, render) =>
  items.length > 0 && [
    h("h2", title),
    inPages(h("div.list"), items, (item) => h("div.item", render(item)), { size: 40 }),
  ];

/** Three columns: files that use the changed ones, those, and what they newly or no longer import. */
function picture({ files, impact, links }) {
  const changed = new Set(files.map((file) => file.path));
  const edges = [
    ...links.map(([from, to]) => ({ from, to, change: "kept" })),
    ...impact.imports.map(({ path, target, change }) => ({ from: path, to: target, change })),
    ...impact.dependencies
      .filter((one) => one.source === "import")
      .map(({ path, name, change }) => ({ from: path, to: name, change })),
  ];
  if (!edges.length) return null;
  const ends = (key, isChanged) =>
    edges.map((edge) => edge[key]).filter((path) => changed.has(path) === isChanged);
  const columns = [
    ["Used by", ends("from", false)],
    ["Changed", [...ends("to", true), ...ends("from", true)]],
    ["Imports added or removed", ends("to", false)],
  ]
    .map(([title, paths]) => [title, [...new Set(paths)]])
    .filter(([, paths]) => paths.length);
  const step = NODE.height + NODE.gap;
  const rows = Math.max(...columns.map(([, paths]) => Math.min(paths.length, MOST_NODES + 1)));
  const places = new Map();
  const nodes = columns.map(([title, paths], column) => {
    const x = column * NODE.column + 1;
    const top = NODE.top + ((rows - Math.min(paths.length, MOST_NODES + 1)) * step) / 2;
    const boxes = paths.slice(0, MOST_NODES).map((path, index) => {
      const y = top + index * step;
      places.set(`${title} ${path}`, { x, y: y + NODE.height / 2 });
      const label = path.length > NODE.letters ? `…${path.slice(1 - NODE.letters)}` : path;
      return svg(
        title === "Changed" ? "g.changed-node" : "g",
        svg("title", path),
        svg("rect", { x, y, width: NODE.width, height: NODE.height, rx: 5 }),
        svg("text", { x: x + 8, y: y + 17 }, label),
      );
    });
    const more =
      paths.length > MOST_NODES &&
      svg(
        "text.caption",
        { x: x + 8, y: top + MOST_NODES * step + 14 },
        `and ${paths.length - MOST_NODES} more`,
      );
    return [svg("text.caption", { x, y: 12 }, title), boxes, more];
  });
  const curves = edges.map(({ from, to, change }) => {
    const a = places.get(`Changed ${from}`) ?? places.get(`Used by ${from}`);
    const b = places.get(`Changed ${to}`) ?? places.get(`Imports added or removed ${to}`);
    if (!a || !b) return null;
    const [start, end] = [a.x + NODE.width, a.x === b.x ? b.x + NODE.width : b.x];
    const bend = start + (NODE.column - NODE.width) / 2;
    return svg("path", {
      d: `M${start} ${a.y}C${bend} ${a.y} ${bend} ${b.y} ${end} ${b.y}`,
      "data-change": change,
    });
  });
  const [width, height] = [columns.length * NODE.column - 40, NODE.top + rows * step];
  return [
    h("h2", "Dependencies"),
    svg(
      "svg.graph",
      {
        viewBox: `0 0 ${width} ${height}`,
        width,
        role: "img",
        "aria-label": "Affected dependencies",
      },
      curves,
      nodes,
    ),
  ];
}

export async function meaningPanel(changes, _, signal) {
  const found = await get(
    "explain",
    { ...changes.selection, from: !changes.checkpoint && changes.from, to: changes.to },
    signal,
  );
  const { intent, impact } = found;
  if (!found.files.length)
    return empty("Nothing to explain", "No file changed here, apart from any that git ignores.");
  const place = (path, line) =>
    h("a.where", { href: changes.link({ file: path }) }, path, line && `:${line}`);
  const bullets = (items) =>
    items.length > 0 &&
    h(
      "ul",
      [...new Set(items)].map((text) => h("li", prose(text))),
    );
  const named = (one, ...more) => [
    changeMark(one.change),
    h("span.path", one.name),
    h("span.muted", more),
    place(one.path, one.line),
  ];
  const highlight = (one) =>
    h(
      "div.item",
      badge(one.significance, TONES[one.significance]),
      h("span", prose(one.text)),
      place(one.path),
    );
  const chance = `${Math.round(intent.confidence * 100)}%`;
  const folded = found.files.filter((file) => file.folded);
  const isFolded = (one) => folded.some((file) => file.path === one.path);
  return h(
    "div.meaning",
    h("h2.headline", prose(found.headline || found.summary)),
    found.highlights.length > 0 &&
      inPages(h("div.list.highlights"), found.highlights, highlight, { size: MOST_HIGHLIGHTS }),
    h(
      "div.verdicts",
      h(
        "section",
        h(
          "h2",
          "Intent ",
          intent.likely
            ? [badge(intent.kind, "accent"), h("span.muted", ` ${chance} likely`)]
            : h("span.muted", "unclear"),
        ),
        bullets([
          ...(intent.likely ? intent.evidence : []),
          ...intent.refactorings.map((one) => one.description),
          ...intent.decisions,
        ]),
      ),
      h(
        "section",
        h("h2", "Impact ", badge(impact.significance, TONES[impact.significance])),
        bullets(
          [
            !found.highlights.length && impact.reason,
            impact.layers.length && `Layers: ${impact.layers.join(", ")}`,
          ].filter(Boolean),
        ),
      ),
    ),
    impact.cycles.map((cycle) => note("warn", `A new import cycle: ${cycle.join(" → ")}`)),
    section("Symbols", byRank(found.symbols), (one) => [
      named(one, one.kind, one.old_name && one.old_name !== one.name && `, was ${one.old_name}`),
      one.old_signature &&
        h(
          "pre.signature",
          h("span.minus", `− ${one.old_signature}\n`),
          h("span.plus", `+ ${one.signature}`),
        ),
    ]),
    section(
      "Files, the most important first",
      byRank(found.files.filter((file) => !file.folded)),
      (file) => [
        changeMark(file.change),
        h("a", { href: changes.link({ file: file.path }) }, pathLabel(file)),
        h("span.muted", file.role, file.note && `; ${file.note}`),
      ],
    ),
    picture(found),
    section("Callers that may be affected", impact.callers, (one) => [
      h("span.path", one.symbol || "top level"),
      h("span.muted", `${one.certain ? "uses" : "may use"} ${one.uses} (${one.reason})`),
      one.updated && badge("updated", "good"),
      h("span.where", `${one.path}:${one.line}`),
    ]),
    section("Interfaces", impact.boundaries, (one) => named(one, one.kind)),
    section("Packages", impact.dependencies, (one) =>
      named(one, [one.old_version, one.version].filter(Boolean).join(" → ")),
    ),
    section("Patterns", impact.patterns, (one) => named(one, one.symbol)),
    section("Tests to run", impact.tests, (path) => pathLabel({ path })),
    section(
      "Only formatting or comments",
      [
        ...folded.map(({ path, cosmetic }) => ({ path, name: "the whole file", change: cosmetic })),
        ...found.cosmetic.filter((one) => !isFolded(one)),
      ],
      (one) => named(one, one.change),
    ),
    found.notes.map((text) => note("neutral", prose(text))),
  );
}
