// Requests to the server that sent the page.

import { recall, remember } from "./storage.js";

// A server that says nothing for this long counts as lost. A long poll gets its wait on top.
const PATIENCE_SECONDS = 20;
// For a question that reads every peer.
const SLOW_SECONDS = 180;

/** What `whoami` last said. */
export const identity = {};

let token = recall("sessionStorage", "token");

// A link from `bluffwatch dashboard` brings a token. It leaves the address bar and the history.
function takeTokenFromLink() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (!fragment.has("token")) return false;
  setToken(fragment.get("token"));
  fragment.delete("token");
  history.replaceState(history.state, "", `#${fragment}`);
  return true;
}

takeTokenFromLink();
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());

/** `status` is 0 when no usable answer came. */
export class ApiError extends Error {
  constructor(status, message, cause = null) {
    super(message, { cause });
    this.status = status;
  }

  /** The server is well, and the question was at fault. */
  get isRefusal() {
    return [400, 403, 404, 409, 413].includes(this.status);
  }
}

export function hasToken() {
  return token != null;
}

/** The token lasts as long as the tab. Null forgets it. */
export function setToken(value) {
  token = value;
  remember("sessionStorage", "token", value);
}

export async function identify(signal) {
  Object.assign(identity, await get("whoami", {}, { signal }));
}

/** Parameters with no value are left out. */
export function get(path, query = {}, { signal, slow = false } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const patience = (slow ? SLOW_SECONDS : PATIENCE_SECONDS) + (query.wait ?? 0);
  return request(`${path}?${new URLSearchParams(given)}`, { signal }, patience);
}

export function post(path, body, { signal } = {}) {
  return request(path, { method: "POST", body: JSON.stringify(body), signal }, PATIENCE_SECONDS);
}

/** The token goes only as a header, which no other site can make a browser send. */
async function request(path, { signal, ...given }, seconds) {
  const headers = { Accept: "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (given.body) headers["Content-Type"] = "application/json";
  const deadline = AbortSignal.timeout(1000 * seconds);
  const either = AbortSignal.any([deadline, signal ?? deadline]);
  const options = { ...given, headers, cache: "no-store", signal: either };
  // Relative, so that the dashboard works behind a proxy that adds a prefix.
  const response = await fetch(`v1/${path}`, options).catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  const body = await response.json().catch(() => null);
  if (!response.ok) {
    const message = body?.message ?? `The server answered ${response.status}.`;
    throw new ApiError(response.status, message, body?.cause);
  }
  if (body == null) throw new ApiError(0, "The answer was cut short, or was not JSON.");
  return body;
}
