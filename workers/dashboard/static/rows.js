// The fleet's rows, and a page of them picked here, for a fleet that the browser holds whole.
//
// A view is the fleet's part of the address: { search, status, team, sort, reverse, from }.

import { columnNamed } from "./columns.js";
import { FILTERS, findingsOf, isIn, statusOf } from "./status.js";

export const PAGE_OF_ROWS = 100;

const byName = new Intl.Collator("en", { numeric: true }).compare;

/** The same for every spelling of a name: in any case or width, with or without accents. */
export function folded(text) {
  const bare = text.normalize("NFKD").replace(/[\p{Mn}\p{Cf}]/gu, "");
  return bare.toLowerCase().toUpperCase();
}

/** `alerts` lists what fires, for each peer that has any. */
export function rowsOf(peers, alerts) {
  const firing = new Map(alerts.map((each) => [each.peer_id, each.alerts]));
  return peers.map((peer) => ({
    peer,
    status: statusOf(peer),
    findings: findingsOf(peer, firing.get(peer.peer_id) ?? []),
  }));
}

export class WholeFleet {
  #rows;

  constructor({ peers, alerts }) {
    const named = peers.toSorted((a, b) => byName(a.peer_id, b.peer_id));
    this.#rows = rowsOf(named, alerts).map((row, order) => {
      const { peer_id, team, undeclared } = row.peer;
      const filters = Object.keys(FILTERS).filter((name) => isIn(name, row.peer));
      const labels = filters.map((name) => FILTERS[name].label);
      const text = folded([peer_id, team, ...labels, ...row.findings, ...undeclared].join("\n"));
      return { ...row, order, filters, text, name: folded(peer_id) };
    });
  }

  /** Gives { rows, next, counts, matched, previous }. `counts` are by filter, within the team. */
  page({ search = "", status, team, sort, reverse, from }) {
    const ours = this.#rows.filter((row) => !team || row.peer.team === team);
    const counts = Object.fromEntries(Object.keys(FILTERS).map((name) => [name, 0]));
    for (const row of ours) for (const name of row.filters) counts[name] += 1;

    const sought = folded(search.trim());
    const terms = sought.split(/\s+/);
    const takes = (row) =>
      (!status || row.filters.includes(status)) &&
      (sought.endsWith("*")
        ? row.name.startsWith(sought.slice(0, -1))
        : terms.every((term) => row.text.includes(term)));
    const nearness = (row) => (row.peer.peer_id === search.trim()) + (row.name === sought);
    const inOrder = orderOf(columnNamed(sort), reverse);
    const rows = ours.filter(takes).sort((a, b) => nearness(b) - nearness(a) || inOrder(a, b));

    const start = Number(from) > 0 && Number(from) < rows.length ? Math.floor(from) : 0;
    const end = start + PAGE_OF_ROWS;
    return {
      rows: rows.slice(start, end),
      counts,
      matched: rows.length,
      previous: start > PAGE_OF_ROWS ? start - PAGE_OF_ROWS : null,
      next: end < rows.length ? end : null,
    };
  }
}

/** Rows with no data come last, and doubtful ones just before, whichever way the rest run. */
function orderOf({ value, figure, isDoubtful = () => false }, reverse) {
  const sign = Boolean(figure) === Boolean(reverse) ? 1 : -1;
  return (a, b) => {
    const [first, second] = [value(a), value(b)];
    const weaker = (first == null) - (second == null) || isDoubtful(a) - isDoubtful(b);
    return weaker || sign * (first - second) || a.order - b.order;
  };
}
