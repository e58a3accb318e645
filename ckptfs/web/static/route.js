// The address after `#` holds the view, its parameters and the timeline's filters.

import { queryString } from "./api.js";

export const FILTERS = ["text", "by", "under", "session", "line"];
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

/** Changes some parameters or filters of the present address; `silently`, the view stays. */
export function amend(changes, { silently = false } = {}) {
  const { view, parameters, filters } = current();
  const address = link(view, { ...parameters, ...filters, ...changes });
  if (!silently) return location.replace(address);
  history.replaceState(null, "", address);
  dispatchEvent(new Event("amended"));
}

/** Tells every part of the page that the history was changed from here. */
export const announceChange = () => dispatchEvent(new Event("changed"));
