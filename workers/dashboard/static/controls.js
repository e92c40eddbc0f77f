// The operator's buttons. They only name an act: `dialog.js` previews it, and sends it.

import { addressOf } from "./address.js";
import { h } from "./dom.js";

// A saved report never has any.
let rights = new Set();
let isGuest = false;

/** `identity` is the server's answer to `whoami`. */
export function grant(identity) {
  rights = new Set([...identity.may_send, ...identity.may_use]);
  isGuest = identity.guest;
}

/** Whether this token may send a type of event, or use an operation of the API. */
export function may(name) {
  return rights.has(name);
}

/** `given` holds the fields of the event that the button's place already settles. */
export function control(type, label, given = {}) {
  const attributes = { class: "button", "data-act": JSON.stringify({ type, ...given }) };
  return may(type) && h("button", attributes, label);
}

function toolbar(label, ...tools) {
  if (!tools.some(Boolean)) return null;
  return h("div", { class: "controls wide", role: "group", "aria-label": label }, tools);
}

export function alertControls({ peer_id, alert_id, acknowledged }) {
  const given = { peer_id, alert_id };
  return toolbar(
    "Act on this alert",
    control("acknowledge", acknowledged ? "Change acknowledgement" : "Acknowledge", given),
    control("pardon", "Pardon", given),
  );
}

/** For a visitor to a server that has no tokens. */
export function howToAct() {
  const command = h("code", {}, "bluffwatch dashboard");
  return isGuest && h("span", { class: "muted" }, "To act or review, open the link from ", command);
}

export function peerControls({ peer_id, alerts, retired }) {
  const compare = { class: "button", href: addressOf({ page: "compare", a: peer_id }) };
  return toolbar(
    "Act on this peer",
    alerts.length > 0 && control("acknowledge", "Acknowledge…", { peer_id }),
    alerts.length > 0 && control("pardon", "Pardon…", { peer_id }),
    control("contingency_plan", "File a plan…", { peer_id }),
    control("new_version", "New version…", { peer_id }),
    !retired && control("retire", "Retire…", { peer_id }),
    control("void_window", "Void outcomes…", { peer_id }),
    may("compare") && h("a", compare, "Compare"),
    howToAct(),
  );
}
