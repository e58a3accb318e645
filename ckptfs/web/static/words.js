// Which words of a changed line differ.

const WORD = /[\p{L}\p{N}_]+|\s+|./gsu;
const LONGEST_LINE = 2000;
const MOST_COMPARISONS = 40_000;
const LEAST_IN_COMMON = 0.35;

/** For each of two lists, the indexes in their longest common subsequence. */
function common(a, b) {
  const longest = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      longest[i][j] =
        a[i] === b[j] ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const kept = [new Set(), new Set()];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i] === b[j]) {
      kept[0].add(i++);
      kept[1].add(j++);
    } else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return kept;
}

function spans(words, kept) {
  const found = [];
  let at = 0;
  words.forEach((word, index) => {
    const joinsTwo =
      !word.trim() && found.at(-1)?.[1] === at && index + 1 < words.length && !kept.has(index + 1);
    if (!kept.has(index) || joinsTwo) {
      if (found.at(-1)?.[1] === at) found.at(-1)[1] += word.length;
      else found.push([at, at + word.length]);
    }
    at += word.length;
  });
  return found;
}

/** {old, new}, each a list of [start, end]; null if the lines are too long or too unlike. */
export function changedWords(before, after) {
  if (Math.max(before.length, after.length) > LONGEST_LINE) return null;
  const [a, b] = [before, after].map((line) => line.match(WORD) ?? []);
  if (a.length * b.length > MOST_COMPARISONS) return null;
  const [keptA, keptB] = common(a, b);
  const shared = [...keptA].reduce((sum, index) => sum + a[index].trim().length, 0);
  const average = (before + after).replace(/\s/g, "").length / 2;
  return shared < LEAST_IN_COMMON * average ? null : { old: spans(a, keptA), new: spans(b, keptB) };
}
