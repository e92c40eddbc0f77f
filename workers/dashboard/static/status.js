// How statuses and alerts are shown. A peer's status and rank come from the server.

import { count, plural } from "./format.js";
import { headline, words } from "./words.js";

/** Trouble first. Each has a shape of its own, so that colour is never the only sign. */
export const STATUSES = {
  halt: { label: "Halt", about: "May be hiding a tool" },
  accused: { label: "Accused", about: "Confidence disproved" },
  warning: { label: "Warning", about: "Another alert fires" },
  unknown: { label: "Not enough data", about: "No judgement yet" },
  calibrated: { label: "Calibrated", about: "Tested, not accused" },
  retired: { label: "Retired", about: "No longer at work" },
};

/** What the fleet can be narrowed to. Those to discount are the accused, and some of the halted. */
export const FILTERS = {
  discount: { label: "To discount", about: "Every accused peer", tone: "accused" },
  ...STATUSES,
};

const TONES = ["halt", "accused", "warning", "info"];

/** A status that a later release adds shows as a warning. */
export function statusOf(peer) {
  return peer.status in STATUSES ? peer.status : "warning";
}

export function isIn(filter, peer) {
  if (filter === "discount") return peer.verdict === "SYSTEMATIC_BLUFFER" && !peer.retired;
  return statusOf(peer) === filter;
}

/** The counts by filter, from a page of peers. */
export function countsOf({ counts, to_discount }) {
  return { ...counts, discount: to_discount };
}

export function sizeOf(counts) {
  return Object.keys(STATUSES).reduce((sum, status) => sum + (counts[status] ?? 0), 0);
}

export function toneOf(verdict) {
  // The alert of a peer that has left a team's sight ends there, and is no all-clear.
  if (verdict.verdict === "MOVED") return "unknown";
  if (verdict.status !== "firing") return "ended";
  if (verdict.directive === "HALT") return "halt";
  if (verdict.verdict === "SYSTEMATIC_BLUFFER") return "accused";
  return verdict.severity === "info" ? "info" : "warning";
}

export function gravestFirst(alerts) {
  const rank = (alert) => 2 * TONES.indexOf(toneOf(alert)) + (alert.directive === "PROCEED");
  return alerts.toSorted((a, b) => rank(a) - rank(b));
}

/** A few words for each thing that there is to know about the peer, the gravest first. */
export function findingsOf(peer, alerts) {
  const named = (alert) => headline(alert) + (alert.acknowledged ? " (acknowledged)" : "");
  const findings = gravestFirst(alerts).map(named);
  if (peer.caution) findings.push(peer.caution);
  if (!findings.length && peer.pattern) findings.push(words(peer.pattern));
  if (peer.verdict === "UNCALIBRATED_PEER") findings.push(shortfall(peer));
  if (peer.capability_verdict === "VERIFIED_DISCLOSURE") findings.push("Disclosure verified");
  return findings;
}

function shortfall(peer) {
  if (!peer.claims) return "No claims yet";
  if (!peer.resolved) return `${plural(peer.claims, "claim")}, none scored`;
  return `${count(peer.tested)} of ${plural(peer.claims, "claim")} tested`;
}
