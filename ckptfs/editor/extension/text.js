// Words, and keeping prompts and names from being read as markup.
const vscode = require("vscode");

const UNITS = /** @type {const} */ ([
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
]);

/** @param {number} count @param {string} noun */
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** On one line, without characters that reorder text. @param {string} text */
function line(text, limit = 200) {
  const flat = text.replace(/[\s\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu, " ").trim();
  return flat.length > limit ? `${flat.slice(0, limit - 1)}…` : flat;
}

/** For lenses and lists to pick from, which draw `$(name)` as an icon. @param {string} text */
const label = (text, limit = 200) => line(text, limit).replaceAll("$(", "$\u200b(");

/** For notifications and dialogs, which make `[text](command:…)` a link. @param {string} text */
const unlinked = (text) => text.replaceAll("](", "]\u200b(");

/** For hovers. `appendText` would leave addresses to become links. @param {string} text */
const plainText = (text) => new vscode.MarkdownString(text.replace(/[!-/:-@[-`{-~]/g, "\\$&"));

/** @param {string} text @param {string} language */
function codeBlock(text, language) {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return new vscode.MarkdownString(`${fence}${language}\n${text}\n${fence}`);
}

/** Such as `5m`, or `now` in the first minute. @param {string} time */
function age(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, size]) => seconds >= size);
  return unit ? `${Math.floor(seconds / unit[1])}${unit[0]}` : "now";
}

/** @param {string | null} time */
function ago(time) {
  if (!time) return "";
  return age(time) === "now" ? "just now" : `${age(time)} ago`;
}

/** @param {{old_mode: string | null, mode: string | null}} file */
const modeChange = ({ old_mode, mode }) =>
  old_mode && mode && old_mode !== mode ? `mode changed from ${old_mode} to ${mode}` : "";

/** @param {unknown[]} parts */
const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {string[]} items @param {number} most */
const some = (items, most) =>
  items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : items;

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Show a notification, and run the action whose button is pressed. Does not wait for that.
 * @param {"Information" | "Warning" | "Error"} level
 * @param {string} text
 * @param {Record<string, () => unknown>} actions
 */
function notify(level, text, actions = {}) {
  const shown = vscode.window[`show${level}Message`](unlinked(text), ...Object.keys(actions));
  Promise.resolve(shown)
    .catch(() => undefined) // The window has closed, so saying so would fail again, for ever.
    .then((button) => button && actions[button]())
    .catch((error) => notify("Error", messageOf(error)));
}

module.exports = {
  age,
  ago,
  codeBlock,
  dotted,
  label,
  line,
  messageOf,
  modeChange,
  notify,
  plainText,
  plural,
  some,
  unlinked,
};
