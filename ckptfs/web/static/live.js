// The one way to stay current: a part of the page is drawn again when what it `read` has changed.

import { get } from "./api.js";

const WATCH_MS = 1000;
const CLOCKED_MS = 2500;
// These change while the history does not.
const CLOCKED = ["status", "settings"];
// Two parts read these, and must agree.
const SHARED = ["status", "timeline"];

const parts = new Map();
const underWay = new Map();
let epoch = 0;
let actedAt = 0;

/** Never fails: a failure is an answer too. */
function ask(name, parameters, signal) {
  const key = JSON.stringify([name, parameters, epoch]);
  if (underWay.has(key)) return underWay.get(key);
  const asked = { name, parameters, epoch, time: performance.now() };
  const isShared = SHARED.includes(name);
  const answer = get(name, parameters, isShared ? undefined : signal)
    .then(
      (value) => ({ ...asked, text: JSON.stringify(value) }),
      (failure) => ({ ...asked, text: failure.message, failure }),
    )
    .finally(() => underWay.delete(key));
  if (isShared) underWay.set(key, answer);
  return answer;
}

/**
 * Calls `draw(isAgain)` until `signal` aborts. It is not called again while `isHeld(hasActed)`,
 * which is told whether the reader has done something since the last time.
 */
export function live(signal, draw, isHeld = () => false) {
  const part = { draw, isHeld, answers: new Map(), kept: new Map(), isBusy: true };
  parts.set(signal, part);
  signal.addEventListener("abort", () => parts.delete(signal));
  return draw(false).finally(() => (part.isBusy = false));
}

/** A request whose answer may change, for the part that `signal` belongs to. */
export async function read(signal, name, parameters = {}) {
  const part = parts.get(signal);
  const key = JSON.stringify([name, parameters]);
  const answer = part?.known?.get(key) ?? (await ask(name, parameters, signal));
  signal.throwIfAborted();
  part.answers.set(key, answer);
  if (answer.failure) throw answer.failure;
  return JSON.parse(answer.text);
}

/** What `make` gave for this key when the part was last drawn, so that it keeps its state. */
export function kept(signal, key, make) {
  const part = parts.get(signal);
  const text = JSON.stringify(key);
  const value = part?.kept.get(text) ?? part?.keptBefore?.get(text) ?? make();
  part?.kept.set(text, value);
  return value;
}

const isOld = (answer) =>
  CLOCKED.includes(answer.name)
    ? answer.time < Math.max(actedAt, performance.now() - CLOCKED_MS)
    : answer.epoch < epoch;

const isHeld = (part) => part.isHeld([...part.answers.values()].some((one) => one.time < actedAt));

async function check(part, signal) {
  const known = new Map(part.answers);
  for (const [key, answer] of known) {
    if (!isOld(answer)) continue;
    const fresh = await ask(answer.name, { ...answer.parameters, watching: true }, signal);
    // Without a server, what is shown stays, and the status says why.
    if (!fresh.failure?.isOffline || answer.name === "status") known.set(key, fresh);
  }
  if (signal.aborted || isHeld(part)) return;
  if ([...known].every(([key, { text }]) => text === part.answers.get(key).text)) {
    known.forEach((answer, key) => part.answers.set(key, answer));
    return;
  }
  Object.assign(part, { known, answers: new Map(), keptBefore: part.kept, kept: new Map() });
  await part.draw(true);
  part.known = null;
}

function checkAll() {
  for (const [signal, part] of parts) {
    if (part.isBusy || isHeld(part)) continue;
    part.isBusy = true;
    part.checked = check(part, signal).finally(() => (part.isBusy = false));
  }
}

/** Resolves once every part shows what has been done from this page so far. */
export async function redrawn() {
  const checked = () => Promise.all([...parts.values()].map((part) => part.checked));
  await checked();
  checkAll();
  await checked();
}

/** For a change that was made from this page. */
export function announceChange() {
  [epoch, actedAt] = [epoch + 1, performance.now()];
  checkAll();
}

export async function watch() {
  let seen = null;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, WATCH_MS));
    if (document.hidden) {
      await new Promise((resolve) =>
        document.addEventListener("visibilitychange", resolve, { once: true }),
      );
    }
    const revision = await get("revision").catch(() => null);
    if (revision !== seen) epoch++;
    seen = revision;
    checkAll();
  }
}
