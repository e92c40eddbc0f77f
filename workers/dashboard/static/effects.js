// What an act would change, as the server works it out on a copy. Nothing here is stored.
//
// An effect is { shown, gist, isNothing, peerIds }. Two with one `gist` are the same to a person.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { count, plural, when } from "./format.js";
import { statusBadge, table } from "./parts.js";
import { gravestFirst } from "./status.js";
import { headline, words } from "./words.js";

const PEERS_SHOWN = 30;

export async function effectOf(event, signal) {
  if (event.type !== "void_window") return onPeer(event, await post("preview", event, { signal }));
  const { type, ...window } = event;
  return ofVoid(await get("void-preview", window, { signal, slow: true }));
}

function fateOf(verdict, event) {
  if (verdict.status !== "firing") return verdict.status === "resolved" ? "Ends" : "Is retracted";
  if (event.type !== "acknowledge") return `Fires as ${words(verdict.directive).toLowerCase()}`;
  return verdict.acknowledged
    ? `Stands, and pages nobody until ${when(event.until)}`
    : "Pages again";
}

function onPeer(event, { before, after, verdicts, alerts }) {
  const changed = new Set(verdicts.map((each) => each.alert_id));
  const untouched = gravestFirst(alerts).filter((each) => !changed.has(each.alert_id));
  const rows = [
    ...verdicts.map((each) => [headline(each), fateOf(each, event)]),
    ...untouched.map((each) => [headline(each), "Stands as it is"]),
  ];
  const status =
    before.status === after.status
      ? ["Its status stays ", statusBadge(after)]
      : ["Its status goes from ", statusBadge(before), " to ", statusBadge(after)];
  const cells = rows.map(([name, fate]) => [h("bdi", {}, name), fate]);
  return {
    shown: [
      h("p", {}, status),
      rows.length ? table("Alerts", ["Alert", "Then"], cells) : h("p", {}, "No alert fires."),
    ],
    gist: JSON.stringify([after.status, rows]),
  };
}

function accusationOf({ accused_before: before, accused_after: after }) {
  if (before) return after ? "Stands" : "Retracted";
  return after ? "Begins" : null;
}

function ofVoid({ outcomes, retracted, peers }) {
  const changes = (peer) => peer.accused_before !== peer.accused_after;
  const listed = peers.toSorted((a, b) => changes(b) - changes(a));
  const begun = peers.filter((peer) => changes(peer) && peer.accused_after).length;
  const sum =
    `This takes out ${plural(outcomes, "outcome")} of ${plural(peers.length, "peer")}, and ` +
    `retracts ${plural(retracted, "accusation")}.` +
    (begun ? ` It begins ${plural(begun, "accusation")}.` : "") +
    (peers.length > PEERS_SHOWN ? ` The first ${PEERS_SHOWN} peers are listed.` : "");
  const row = (peer) => [
    h("bdi", {}, peer.peer_id),
    count(peer.outcomes),
    count(peer.failures),
    accusationOf(peer),
  ];
  const headings = ["Peer", ">Outcomes", ">False", "Accusation"];
  return {
    shown: outcomes
      ? [h("p", {}, sum), table("Peers", headings, listed.slice(0, PEERS_SHOWN).map(row))]
      : h("p", {}, "No outcome matches, so there is nothing to void."),
    gist: JSON.stringify([sum, listed.map(accusationOf)]),
    isNothing: !outcomes,
    peerIds: peers.map((peer) => peer.peer_id),
  };
}
