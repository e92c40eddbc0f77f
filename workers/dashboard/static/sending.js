// Sending events. A cluster takes them first, and may refuse them later, so that is listened for.

import { ApiError, get, identity, post } from "./api.js";

const LISTEN_MS = 120_000;
const WAIT_SECONDS = 10;
const REST_MS = 500;

// Each is { event, refused, until }.
const unsettled = new Set();
let listening = null;

/** Resolves to whether they are already folded. `refused(rejection)` hears of a later refusal. */
export async function send(events, refused) {
  const until = Date.now() + LISTEN_MS;
  const sent =
    identity.runtime === "cluster" ? events.map((event) => ({ event, refused, until })) : [];
  for (const each of sent) unsettled.add(each);
  try {
    if (sent.length) await (listening ??= startListening());
    const { rejected, folded } = await post("events", events);
    if (rejected.length) throw new ApiError(400, rejected[0].message, rejected[0].cause);
    return folded;
  } catch (error) {
    for (const each of sent) unsettled.delete(each);
    throw error;
  }
}

async function startListening() {
  try {
    listen((await get("rejections", { cursor: "end" })).cursor);
  } catch (error) {
    listening = null;
    throw error;
  }
}

async function listen(start) {
  for (let cursor = start; unsettled.size;) {
    // After a failure it asks again from the same place.
    const page = await get("rejections", { cursor, wait: WAIT_SECONDS }).catch(() => null);
    cursor = page?.cursor ?? cursor;
    for (const each of unsettled) {
      const rejection = page?.rejections.find((one) => isAbout(one, each.event));
      if (rejection) each.refused(rejection);
      if (rejection || each.until < Date.now()) unsettled.delete(each);
    }
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
  }
  listening = null;
}

function isAbout({ peer_id, sender_id, payload }, event) {
  const has = (id) => payload.includes(JSON.stringify(id));
  if (event.event_id) return has(event.event_id);
  return peer_id === event.peer_id && sender_id === event.resolver_id && has(event.claim_id);
}
