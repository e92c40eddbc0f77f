// Reading the fleet from the server: a small one whole, and a large one a page at a time.

import { get } from "./api.js";
import { columnNamed } from "./columns.js";
import { PAGE_OF_ROWS, WholeFleet, folded, rowsOf } from "./rows.js";
import { FILTERS, countsOf, sizeOf } from "./status.js";

// Up to this size the browser does the work, and so can search findings and sort by any column.
const WHOLE_FLEET = 1000;

/** Resolves to a WholeFleet, or to the view's page, in the form that a WholeFleet gives. */
export async function loadFleet(view, signal) {
  const ask = (query) => get("peers", query, { signal });
  if (sizeOf((await ask({ limit: 1 })).counts) <= WHOLE_FLEET) {
    const whole = await ask({ limit: WHOLE_FLEET, alerts: true });
    if (whole.cursor == null) return new WholeFleet(whole);
  }
  const sort = columnNamed(view.sort).order ?? "status";
  const common = { ...filterOf(view), sort, team: view.team, alerts: true, cursor: view.from };
  const rows = [];
  // A search that finds little comes in short pages.
  for (let { cursor } = common; ;) {
    const page = await ask({ ...common, cursor, limit: PAGE_OF_ROWS - rows.length });
    rows.push(...rowsOf(page.peers, page.alerts));
    cursor = page.cursor;
    if (cursor == null || rows.length === PAGE_OF_ROWS) {
      const named = view.from || common.search ? [] : await exactlyNamed(view, ask);
      const rest = rows.filter((row) => row.peer.peer_id !== named[0]?.peer.peer_id);
      return { rows: [...named, ...rest], next: cursor, counts: countsOf(page), paged: true };
    }
  }
}

/** The server searches ids alone, so a search for a filter's label stands for that filter. */
function filterOf({ search = "", status }) {
  const isSought = (name) =>
    [name, FILTERS[name].label].map(folded).includes(folded(search.trim()));
  const sought = status ? null : Object.keys(FILTERS).find(isSought);
  const filter = status ?? sought;
  const narrowed = filter === "discount" ? { discount: true } : { status: filter };
  return sought ? narrowed : { ...narrowed, search: search.trim() };
}

/** A peer that is called "halt" still comes first in a search for it. */
async function exactlyNamed({ search = "", team }, ask) {
  const name = search.trim();
  if (!name) return [];
  const { peers, alerts } = await ask({ search: `${name}*`, team, limit: 1, alerts: true });
  return rowsOf(peers, alerts).filter((row) => row.peer.peer_id === name);
}
