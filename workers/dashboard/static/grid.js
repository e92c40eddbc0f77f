// One page of the fleet's table.

import { peerAddress } from "./address.js";
import { Aim } from "./aim.js";
import { COLUMNS } from "./columns.js";
import { h, onClick, patch } from "./dom.js";
import { PAGE_OF_ROWS } from "./rows.js";

const ROWS_IN_A_STRIDE = 10;

export class Grid {
  #head = h("div", { class: "row head", role: "row" });
  #body = h("div", { class: "rows", role: "rowgroup" });
  element = h(
    "div",
    { class: "grid", role: "grid", tabindex: 0, "aria-label": "Peers" },
    this.#head,
    this.#body,
  );
  /** Says so while the rows are not in their true order. */
  notice = h("span", { class: "held", role: "status" });
  #aim = new Aim(this.#body, () => this.show(this.#latest));
  #latest = [];
  #rows = [];
  // Kept by id, so that it stays on its peer when a refresh moves the rows.
  #chosen = null;

  constructor(sortBy) {
    this.element.addEventListener("keydown", (event) => this.#press(event));
    onClick(this.#head, "sort", sortBy);
    this.#body.addEventListener("click", (event) => {
      const row = event.target.closest("[data-peer]");
      if (!row) return;
      this.#chosen = row.dataset.peer;
      if (!event.target.closest("a")) location.hash = peerAddress(this.#chosen);
    });
  }

  /** Only the columns that `canSort` takes are buttons. */
  showOrder(sorted, descending, canSort) {
    const order = descending ? "descending" : "ascending";
    const heading = (column) => {
      const { name, label, about } = column;
      return h(
        "div",
        { ...kindOf(column), role: "columnheader", "aria-sort": column === sorted && order },
        canSort(column)
          ? h("button", { "data-sort": name, title: about }, label)
          : h("span", { title: about }, label),
      );
    };
    patch(this.#head, COLUMNS.map(heading));
  }

  /** `anew` is for rows that the reader asked for. Any others keep their places under a pointer. */
  show(rows, { anew = false } = {}) {
    this.#latest = rows;
    this.#rows = this.#aim.held && !anew ? inPlaceOf(this.#rows, rows) : rows;
    const moved = this.#rows.some((row, index) => row !== rows[index]);
    patch(this.notice, moved && "Order held while you point at it");
    this.#draw();
    if (anew) this.element.scrollTop = 0;
  }

  /** Give the keyboard to the table, on its first row. */
  enter() {
    this.element.focus();
    this.#choose(0);
  }

  #draw() {
    const drawn = this.#rows.map((row, index) => this.#row(row, index));
    patch(this.#body, drawn);
    const chosen = this.#body.querySelector("[aria-selected]");
    if (chosen) this.element.setAttribute("aria-activedescendant", chosen.id);
    else this.element.removeAttribute("aria-activedescendant");
  }

  #row(row, index) {
    const cell = (column) => h("div", { ...kindOf(column), role: "gridcell" }, column.cell(row));
    const attributes = {
      id: `row-${index}`,
      class: row.gone ? "row gone" : "row",
      role: "row",
      "data-peer": row.peer.peer_id,
      "aria-selected": row.peer.peer_id === this.#chosen && "true",
    };
    return h("div", attributes, COLUMNS.map(cell));
  }

  #press(event) {
    if (event.target !== this.element || !this.#rows.length) return;
    const at = this.#rows.findIndex((row) => row.peer.peer_id === this.#chosen);
    const strides = { PageDown: ROWS_IN_A_STRIDE, PageUp: -ROWS_IN_A_STRIDE };
    const step = { ArrowDown: 1, ArrowUp: -1, ...strides, Home: -Infinity, End: Infinity }[
      event.key
    ];
    if (step) this.#choose(at + step);
    else if (event.key === "Enter" && at >= 0) location.hash = peerAddress(this.#chosen);
    else return;
    event.preventDefault();
  }

  #choose(wanted) {
    const index = Math.max(Math.min(wanted, this.#rows.length - 1), 0);
    this.#chosen = this.#rows[index]?.peer.peer_id;
    this.#draw();
    this.#body.children[index]?.scrollIntoView({ block: "nearest" });
  }
}

/** The fresh rows in the old order. One that has left keeps its place, and newcomers go last. */
function inPlaceOf(old, rows) {
  const fresh = new Map(rows.map((row) => [row.peer.peer_id, row]));
  const gone = (row) => ({ ...row, gone: true, findings: ["No longer in this list"] });
  const kept = old.map((row) => fresh.get(row.peer.peer_id) ?? gone(row));
  const newcomers = rows.filter((row) => !kept.includes(row));
  return [...kept, ...newcomers].slice(0, Math.max(kept.length, PAGE_OF_ROWS));
}

function kindOf(column) {
  return { class: `cell-${column.name}${column.figure ? " figure" : ""}` };
}
