// One file's diff. Only the blocks of rows near the screen are in the document.

import { get, imageAddress } from "./api.js";
import { layOut, renderRow } from "./diff-rows.js";
import { $, fill, h, memory, watchNearness } from "./dom.js";
import { button, bytes, count, loading, problem } from "./parts.js";
import { rowFinders, textOfRow } from "./place.js";

const BLOCK_ROWS = 60;
const ROW_HEIGHT = 20;
const NARROWEST_SPLIT = 1150;

// One file at a time: a browser has six connections, and the diffs themselves come first.
let colouring = Promise.resolve();

const preferredLayout = () =>
  memory.get("layout") ?? ($("#view").clientWidth < NARROWEST_SPLIT ? "unified" : "split");

export function layoutSwitch() {
  const buttons = Object.entries({ split: "Side by side", unified: "Unified" }).map(
    ([layout, label]) =>
      button(
        label,
        ({ target }) => {
          memory.set("layout", layout);
          buttons.forEach((one) => one.setAttribute("aria-pressed", one === target));
          dispatchEvent(new Event("layout"));
        },
        { "aria-pressed": String(layout === preferredLayout()) },
      ),
  );
  return h("span.layouts", { title: "Key: s" }, buttons);
}

function side(text) {
  const lines = text.split("\n");
  const isOpenEnded = lines.at(-1) !== "";
  return { lines: isOpenEnded ? lines : lines.slice(0, -1), isOpenEnded, colours: [] };
}

/** `opened` holds the folds that the reader has opened, which outlast one version of the diff. */
function textDiff(data, sources, options) {
  const { scroller, signal, layout: fixedLayout, unfolded = false, opened = new Set() } = options;
  const diff = { old: side(data.old), new: side(data.new), edits: data.edits, opened };
  const element = h("div.diff", {
    "--digits": String(String(Math.max(diff.old.lines.length, diff.new.lines.length)).length),
  });
  const rowsOf = new Map();
  const painted = new Set();
  let layout;

  const textOf = (row) => {
    const which = row.only ?? (row.new === null ? "old" : "new");
    return `${which} ${diff[which].lines[row[which]]}`;
  };

  function draw(row) {
    const drawn = renderRow(diff, row, layout);
    textOfRow.set(drawn, textOf(row));
    return drawn;
  }

  rowFinders.set(element, (text) =>
    [...rowsOf].flatMap(([block, rows]) => {
      const reveal = (row) => () => {
        if (!painted.has(block)) paint(block);
        return block.children[rows.indexOf(row)];
      };
      return rows.filter((row) => !row.hidden && textOf(row) === text).map(reveal);
    }),
  );

  function paint(block) {
    const fold = (row) =>
      button(`Show ${count(row.hidden, "unchanged line")}`, () => unfold(row), { class: "fold" });
    fill(
      block,
      rowsOf.get(block).map((row) => (row.hidden ? fold(row) : draw(row))),
    );
    block.style.height = "";
    painted.add(block);
  }
  const watcher = watchNearness(scroller, (block, isNear) => {
    if (!rowsOf.has(block)) return;
    if (isNear && !painted.has(block)) paint(block);
    else if (!isNear && block.offsetHeight && painted.delete(block)) {
      block.style.height = `${block.offsetHeight}px`;
      fill(block);
    }
  });

  function blocks(rows) {
    const made = [];
    for (let start = 0; start < rows.length; start += BLOCK_ROWS) {
      const block = h("div.block");
      rowsOf.set(block, rows.slice(start, start + BLOCK_ROWS));
      block.style.height = `${rowsOf.get(block).length * ROW_HEIGHT}px`;
      watcher.observe(block);
      made.push(block);
    }
    if (made.length) paint(made[0]);
    return made;
  }

  function unfold(fold) {
    diff.opened.add(fold.old);
    const block = [...painted].find((one) => rowsOf.get(one).includes(fold));
    block.replaceWith(
      ...blocks(rowsOf.get(block).flatMap((row) => (row === fold ? fold.rows() : row))),
    );
    painted.delete(block);
    rowsOf.delete(block);
  }

  function build() {
    const isOneSided = !data.old || !data.new || !data.edits.length;
    layout = element.dataset.layout = isOneSided ? "unified" : (fixedLayout ?? preferredLayout());
    watcher.disconnect();
    rowsOf.clear();
    painted.clear();
    fill(element, blocks(layOut(diff, layout, unfolded)));
  }

  build();
  if (!fixedLayout) addEventListener("layout", build, { signal });
  signal?.addEventListener("abort", () => watcher.disconnect());
  // Colours come later, and the diff is whole without them.
  colouring = colouring
    .then(() => get("syntax", sources, signal))
    .then(
      (colours) => {
        [diff.old.colours, diff.new.colours] = colours;
        painted.forEach(paint);
      },
      () => {},
    );
  return element;
}

function images(sources) {
  const { from, to, path, old_path } = sources;
  function figure(label, side, name) {
    const caption = h("figcaption", label);
    const image = h("img", {
      src: imageAddress({ ...sources, side }),
      alt: `${label}: ${name}`,
      onload: () => caption.append(` · ${image.naturalWidth} × ${image.naturalHeight}`),
      onerror: () => image.replaceWith(remark("This cannot be shown as an image.")),
    });
    return h("figure", caption, image);
  }
  return h(
    "div.images",
    from && figure("Before", "old", old_path ?? path),
    to && figure("After", "new", path),
  );
}

const remark = (...text) => h("p.remark", text);

async function content(file, options) {
  if (file.not_kept) return remark(`The content was not kept: ${file.not_kept}.`);
  const { path, old_path, change } = file;
  const sources = {
    ...file.selection,
    path,
    old_path,
    change,
    from: change !== "added" && file.from,
    to: change !== "deleted" && file.to,
    watching: true,
  };
  const data = await get("diff", sources, options.signal);
  const [before, after] = data.modes[0] ? data.modes : [file.old_mode, file.mode];
  return [
    data.link && h("div.gap", "A symbolic link. This is its target."),
    before && after && before !== after && h("div.gap", `The mode changed: ${before} → ${after}`),
    body(data, file, sources, options),
  ];
}

function body(data, file, sources, options) {
  const sizes = [file.old_size, file.size]
    .filter((size) => size != null)
    .map(bytes)
    .join(" → ");
  if (data.kind === "folder") return remark("A folder.");
  if (data.kind === "image") return images(sources);
  if (data.kind === "binary") return remark("A binary file", sizes && `: ${sizes}`, ".");
  if (data.kind === "large")
    return remark(
      `Text above ${bytes(data.limit)} is not shown here. `,
      h("code", "ckptfs diff"),
      " prints it.",
    );
  if (!data.old && !data.new) return remark("An empty file.");
  return textDiff(data, sources, options);
}

/** `file` has a change, its paths, the REFs `from` and `to`, and perhaps a `selection`. */
export function fileDiff(file, options) {
  const holder = h("div.content", loading());
  holder.ready = content(file, options)
    .catch(problem)
    .then((shown) => fill(holder, shown));
  return holder;
}
