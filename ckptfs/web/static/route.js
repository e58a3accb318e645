// The address after `#` holds the view, its parameters and the timeline's filters.

import { queryString } from "./api.js";

export const FILTERS = ["text", "by", "under", "session", "line", "only"];
const RAW_BYTE = "%u";

function decode(text) {
  const piece = (part, index) =>
    index % 2
      ? String.fromCharCode(0xdc00 + parseInt(part, 16))
      : new URLSearchParams(`v=${part}`).get("v");
  return text
    .split(/%u([89a-f][0-9a-f])/)
    .map(piece)
    .join("");
}

export function current() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const route = { view, parameters: {}, filters: {} };
  for (const [, key, value] of query.matchAll(/(\w+)=([^&]*)/g)) {
    (FILTERS.includes(key) ? route.filters : route.parameters)[key] = decode(value);
  }
  return route;
}

/** The filters are added when the link is followed, so that it never holds stale ones. */
export const link = (view, parameters = {}) =>
  `#/${view}?${queryString(parameters, RAW_BYTE)}`.replace(/\?$/, "");

export function follow(address, { replace = false } = {}) {
  const filters = queryString(current().filters, RAW_BYTE);
  const full = filters ? address + (address.includes("?") ? "&" : "?") + filters : address;
  if (replace) location.replace(full);
  else location.hash = full;
}

export const go = (view, parameters, options) => follow(link(view, parameters), options);

/** The part of the parameters that says whose changes are meant, always in this order. */
export const selectionOf = ({ turn, command, ref }) => ({ turn, command, ref });

/** The selection that a row's id stands for, as the timeline spells it. */
export const selectionOfRow = (id) => (/^t/i.test(id) ? { turn: id.slice(1) } : { command: id });

/**
 * Changes some parameters or filters of the present address: as a "replacement", as a "step" that
 * Back returns from, or as a "note" of what the view already shows. That may name its `view`.
 */
export function amend(changes, { as = "replacement", view = current().view } = {}) {
  const { parameters, filters } = current();
  const address = link(view, { ...parameters, ...filters, ...changes });
  if (as === "step") location.hash = address;
  else if (as === "replacement") location.replace(address);
  else {
    history.replaceState(null, "", address);
    dispatchEvent(new Event("amended"));
  }
}
