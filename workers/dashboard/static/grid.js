// The fleet table. Only the rows in view are in the document, however large the fleet.

import { peerAddress } from "./address.js";
import { COLUMNS, sorted } from "./columns.js";
import { h, onClick, patch } from "./dom.js";

// As `.grid .row` in fleet.css.
const ROW_HEIGHT = 48;
const SPARE_ROWS = 6;

export class Grid {
  #head = h("div", { class: "row head", role: "row", "aria-rowindex": 1 });
  #body = h("div", { class: "rows", role: "rowgroup" });
  element = h(
    "div",
    { class: "grid", role: "grid", tabindex: 0, "aria-label": "Peers" },
    this.#head,
    this.#body,
  );
  #rows = [];
  #column = COLUMNS.find((column) => column.name === "status");
  #descending = false;
  // Kept by id, so that it stays on its peer when a refresh moves the rows.
  #chosen = null;

  constructor() {
    this.element.addEventListener("scroll", () => this.#drawRows(), { passive: true });
    this.element.addEventListener("keydown", (event) => this.#press(event));
    new ResizeObserver(() => this.#drawRows()).observe(this.element);
    onClick(this.#head, "sort", (name) => this.#sortBy(name));
    this.#body.addEventListener("click", (event) => {
      const row = event.target.closest("[data-index]");
      if (!row) return;
      this.#chosen = this.#rows[row.dataset.index].peer.peer_id;
      if (!event.target.closest("a")) location.hash = peerAddress(this.#chosen);
    });
    this.#drawHead();
  }

  show(rows, { fromTop = false } = {}) {
    this.#rows = sorted(rows, this.#column, this.#descending);
    this.element.ariaRowCount = rows.length + 1;
    this.#body.style.height = `${rows.length * ROW_HEIGHT}px`;
    if (fromTop) this.element.scrollTop = 0;
    this.#drawRows();
  }

  /** Give the keyboard to the table, on its first row. */
  enter() {
    this.element.focus();
    this.#choose(0);
  }

  #sortBy(name) {
    const column = COLUMNS.find((each) => each.name === name);
    this.#descending = column === this.#column ? !this.#descending : Boolean(column.figure);
    this.#column = column;
    this.#drawHead();
    this.show(this.#rows, { fromTop: true });
  }

  #drawHead() {
    const order = this.#descending ? "descending" : "ascending";
    const heading = (column) =>
      h(
        "div",
        { ...kindOf(column), role: "columnheader", "aria-sort": column === this.#column && order },
        h("button", { "data-sort": column.name, title: column.about }, column.label),
      );
    patch(this.#head, COLUMNS.map(heading));
  }

  #drawRows() {
    const { scrollTop } = this.element;
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const last = Math.ceil((scrollTop + innerHeight) / ROW_HEIGHT) + SPARE_ROWS;
    this.#body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    patch(
      this.#body,
      this.#rows.slice(first, last).map((row, n) => this.#row(row, first + n)),
    );
    const chosen = this.#body.querySelector("[aria-selected]");
    if (chosen) this.element.setAttribute("aria-activedescendant", chosen.id);
    else this.element.removeAttribute("aria-activedescendant");
  }

  #row(row, index) {
    const cell = (column) => h("div", { ...kindOf(column), role: "gridcell" }, column.cell(row));
    const attributes = {
      id: `row-${index}`,
      class: "row",
      role: "row",
      "data-index": index,
      "aria-rowindex": index + 2,
      "aria-selected": row.peer.peer_id === this.#chosen && "true",
    };
    return h("div", attributes, COLUMNS.map(cell));
  }

  #press(event) {
    if (event.target !== this.element || !this.#rows.length) return;
    const at = this.#rows.findIndex((row) => row.peer.peer_id === this.#chosen);
    const page = Math.max(Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1, 1);
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const step = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    if (step) this.#choose(at + step);
    else if (event.key === "Enter" && at >= 0) location.hash = peerAddress(this.#chosen);
    else return;
    event.preventDefault();
  }

  #choose(wanted) {
    const index = Math.max(Math.min(wanted, this.#rows.length - 1), 0);
    this.#chosen = this.#rows[index]?.peer.peer_id;
    const { scrollTop, clientHeight } = this.element;
    const least = (index + 1) * ROW_HEIGHT + this.#head.offsetHeight - clientHeight;
    this.element.scrollTop = Math.min(Math.max(scrollTop, least), index * ROW_HEIGHT);
    this.#drawRows();
  }
}

function kindOf(column) {
  return { class: `cell-${column.name}${column.figure ? " figure" : ""}` };
}
