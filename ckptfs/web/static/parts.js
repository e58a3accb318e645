// Small pieces that several views show.

import { h, oneLine } from "./dom.js";

export const count = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(size || 1) / 10));
  const amount = size / 1024 ** power;
  return `${Number(amount.toFixed(amount < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => (time ? format.format(new Date(time)) : "time unknown");
};
export const clock = formatter({ timeStyle: "short", hourCycle: "h23" });
export const day = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

const HUES = new Map(
  Object.entries({ user: 255, claude: 50, codex: 160, gemini: 305, cursor: 205, opencode: 115 }),
);

/** The attribute that colours an element and its children. */
export function tint(name) {
  if (!name || name === "outside") return { "--chroma": "0" };
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
  return { "--hue": String(HUES.get(name) ?? (hash * 47) % 360), "--chroma": "0.14" };
}

export const actor = (name) => h("span.actor", tint(name), name ?? "unknown");
export const badge = (text, tone = "neutral", title = null) =>
  h("span.badge", { "data-tone": tone, title }, text);
export const button = (label, onclick, more = {}) =>
  h("button", { type: "button", onclick, ...more }, label);

export function checkbox(label, checked, onchange) {
  const box = h("input", { type: "checkbox", checked, onchange: () => onchange(box.checked) });
  return h("label.check", box, label);
}

const LETTERS = { added: "A", modified: "M", deleted: "D", renamed: "R", moved: "R" };
export const changeMark = (change) =>
  h("span.change", { "data-change": change, title: change }, LETTERS[change] ?? "M");

export const pathLabel = ({ path, old_path }) =>
  h(
    "span.path",
    old_path && old_path !== path && h("span.muted", `${oneLine(old_path)} → `),
    oneLine(path),
  );

export function somePaths(items) {
  const paths = [...new Set(items.map((item) => oneLine(item.path)))];
  return paths.slice(0, 2).join(", ") + (paths.length > 2 ? ` and ${paths.length - 2} more` : "");
}

export const lineCounts = (added, removed) =>
  h(
    "span.lines",
    added > 0 && h("span.plus", `+${added.toLocaleString()}`),
    removed > 0 && h("span.minus", `−${removed.toLocaleString()}`),
  );

const VERDICT_TONES = { good: "good", bad: "bad", "first bad": "bad" };

export function badges(entry) {
  return [
    entry.undone && badge("undone"),
    entry.ended === null && badge("working", "good", "This turn is under way"),
    entry.destructive &&
      badge("destructive", "bad", entry.effects.map((effect) => effect.sentence).join("\n")),
    entry.refused?.length > 0 && badge("refused", "warn", "A guard stopped a change"),
    entry.interrupted && badge("interrupted", "warn"),
    entry.name && badge(entry.name, "accent", "Name"),
    entry.trigger === "risky" &&
      badge("risky", "warn", "Saved just before a command that destroyed files"),
    entry.verdict && badge(`bisect: ${entry.verdict}`, VERDICT_TONES[entry.verdict]),
    entry.tags.map((tag) => badge(`#${tag}`)),
  ];
}

/** The checkouts that a row changed, where the workspace has several. */
export const checkoutsLabel = ({ where }) =>
  where && h("span.checkout", { title: `Checkout: ${where}` }, oneLine(where));

/** What is done from a row is done in its checkout, if it has just one. */
export const checkoutOf = ({ checkouts }) => checkouts.length === 1 && checkouts[0].path;

/** The server's messages put commands between backticks. */
export const prose = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const empty = (title, ...more) =>
  h(
    "div.empty",
    h("h2", title),
    more.filter(Boolean).map((part) => h("p", part)),
  );
export const note = (tone, ...text) => h("p.note", { "data-tone": tone }, text);
export const problem = (error) =>
  h("p.note", { "data-tone": "bad", role: "alert" }, prose(`${error.message} ${error.hint ?? ""}`));
export const loading = () => h("p.loading", "Loading…");

/**
 * A long list, of which only the start is built until more is asked for. Where it is drawn again,
 * `reached` remembers the last path that was built, so that the list goes at least as far.
 */
export function inPages(container, items, render, { size = 200, reached = {} } = {}) {
  let shown = 0;
  const more = button("", () => extend(size), { class: "more repeats" });
  function extend(number) {
    more.remove();
    container.append(...items.slice(shown, (shown += number)).map(render));
    reached.path = items[Math.min(shown, items.length) - 1]?.path;
    more.textContent = `Show more (${(items.length - shown).toLocaleString()} left)`;
    if (shown < items.length) container.append(more);
  }
  extend(Math.max(size, items.findIndex((item) => reached.path && item.path === reached.path) + 1));
  return container;
}
