// The fleet page: counts that also filter, a search box, and the table. The address holds its view.

import { addressOf, amendAddress } from "./address.js";
import { COLUMNS, columnNamed } from "./columns.js";
import { h, onClick, patch } from "./dom.js";
import { LONGEST_ID, count, plural } from "./format.js";
import { Grid } from "./grid.js";
import { icon } from "./icons.js";
import { legend, teamChip, tiles } from "./parts.js";
import { WholeFleet } from "./rows.js";
import { FILTERS, sizeOf } from "./status.js";

const TYPING_MS = 150;

export class FleetPage {
  name = "fleet";
  label = "Fleet";
  #tiles = h("div", { class: "tiles", role: "group", "aria-label": "Filter by status" });
  #team = h("span", { class: "scope" });
  #total = h("span", { class: "muted total", role: "status" });
  #search = h("input", {
    type: "search",
    placeholder: "Search",
    maxlength: LONGEST_ID,
    "aria-label": "Search peers",
    "aria-keyshortcuts": "/",
    spellcheck: "false",
    autocapitalize: "off",
  });
  #grid = new Grid((name) => this.#sortBy(name));
  #empty = h("div", { class: "empty" });
  #turns = h("span", { class: "controls" });
  element = h(
    "div",
    { class: "fleet" },
    this.#tiles,
    h(
      "section",
      { class: "panel" },
      h(
        "header",
        {},
        h("h1", {}, "Fleet"),
        this.#team,
        legend([
          ["says", "Says"],
          ["right", "Right"],
        ]),
        h("label", { class: "search" }, icon("search"), this.#search, h("kbd", {}, "/")),
      ),
      this.#grid.element,
      this.#empty,
      h("footer", {}, this.#total, this.#grid.notice, this.#turns),
    ),
  );
  #load;
  #loading = null;
  #typing = null;
  #view = {};
  // Set while the browser holds every peer.
  #whole = null;
  // What is drawn, and its view's address. Null at first: an unknown fleet is not an empty one.
  #page = null;
  #drawn = null;
  // Where the page before each began, since the server's cursors only lead forward.
  #earlier = new Map();

  /** `load(view, signal)` resolves to a WholeFleet or to a page. Without it, call `show`. */
  constructor(load = null) {
    this.#load = load;
    onClick(this.#tiles, "status", (status) =>
      this.#change({ status: status === this.#view.status ? null : status }),
    );
    onClick(this.#turns, "turn", (way) => this.#turn(way));
    this.#search.addEventListener("input", () => this.#change({ search: this.#search.value }));
    this.#search.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown" && event.key !== "Enter") return;
      event.preventDefault();
      this.#grid.enter();
    });
    this.#grid.element.addEventListener("keydown", (event) => {
      const way = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
      if (way && !event.altKey && !event.metaKey) this.#turn(way);
    });
  }

  get address() {
    return addressOf(this.#view);
  }

  open({ search = "", status, team, sort, reverse, from }) {
    this.#search.value = [...search].slice(0, LONGEST_ID).join("");
    this.#view = {
      search: this.#search.value,
      status: Object.hasOwn(FILTERS, status) ? status : null,
      team,
      sort: COLUMNS.some((column) => column.name === sort) ? sort : null,
      reverse,
      from,
    };
    this.#draw();
    this.refresh();
  }

  /** `fleet` is { peers, alerts }, with every peer. */
  show(fleet) {
    this.#whole = new WholeFleet(fleet);
    this.#draw();
  }

  /** Resolves to the error if the fleet could not be loaded. */
  async refresh() {
    if (!this.#load) return null;
    this.#loading?.abort();
    const { signal } = (this.#loading = new AbortController());
    const loaded = await this.#load(this.#view, signal).catch((error) => error);
    if (signal.aborted) return null;
    if (loaded instanceof Error && !loaded.isRefusal) return loaded;
    this.#whole = loaded instanceof WholeFleet ? loaded : null;
    this.#draw(loaded instanceof Error ? { rows: [], refusal: loaded.message } : loaded);
    return null;
  }

  focusSearch() {
    this.#search.select();
    this.#search.focus();
  }

  focusTable() {
    this.#grid.element.focus();
  }

  #change(changes) {
    this.#view = { ...this.#view, from: null, ...changes };
    amendAddress(this.#view);
    this.#draw();
    if (this.#whole) return;
    this.#loading?.abort();
    clearTimeout(this.#typing);
    this.#typing = setTimeout(() => this.refresh(), "search" in changes ? TYPING_MS : 0);
  }

  #sortBy(name) {
    const again = this.#whole && columnNamed(name) === columnNamed(this.#view.sort);
    this.#change({ sort: name, reverse: again && !this.#view.reverse ? "1" : null });
  }

  #turn(way) {
    if (this.#drawn !== this.address) return;
    const { from } = this.#view;
    const { next, previous } = this.#page;
    if (way === "previous" && from) {
      this.#change({ from: this.#whole ? previous : this.#earlier.get(from) });
    } else if (way === "next" && next != null) {
      this.#earlier.set(next, from);
      this.#change({ from: next });
    }
  }

  /** `loaded` is the server's page for the view. Until it comes the last one stays, marked busy. */
  #draw(loaded = null) {
    const view = this.#view;
    const page = this.#whole?.page(view) ?? loaded;
    if (page) {
      this.#grid.show(page.rows, { anew: this.#drawn !== this.address });
      [this.#page, this.#drawn] = [page, this.address];
    }
    const { rows = [], counts, paged } = this.#page ?? {};
    const canSort = (column) => !paged || column.order != null;
    const sorted = columnNamed(canSort(columnNamed(view.sort)) ? view.sort : null);
    const isReversed = Boolean(view.reverse) && !paged;
    this.#grid.showOrder(sorted, Boolean(sorted.figure) !== isReversed, canSort);
    this.#grid.element.ariaBusy = String(this.#drawn !== this.address);
    this.#search.title = paged ? "Part of an id, or a status" : "An id, finding, status or tool";
    const pressable = (name) => ({
      "data-status": name,
      "aria-pressed": `${name === view.status}`,
    });
    patch(this.#tiles, tiles(counts, "button", pressable, view.status));
    patch(this.#team, teamChip(view.team, { ...view, from: null }));
    patch(this.#total, counts && this.#howMany());
    patch(this.#empty, !rows.length && this.#whyEmpty());
    patch(this.#turns, this.#pager());
  }

  #howMany() {
    const { rows, counts, matched, next } = this.#page;
    const { search, status, from } = this.#view;
    const size = sizeOf(counts);
    const isAll = !from && next == null;
    const found = matched ?? (isAll ? rows.length : search ? null : (counts[status] ?? size));
    if (found == null) return `Some of the matches among ${plural(size, "peer")}`;
    return (found < size ? `${count(found)} of ` : "") + plural(size, "peer");
  }

  #pager() {
    const { from } = this.#view;
    const next = this.#page?.next;
    const turn = (way, label, can) =>
      h("button", { class: "button", "data-turn": way, "aria-disabled": String(!can) }, label);
    const isLost = from && !this.#whole && !this.#earlier.has(from);
    if (!from && next == null) return null;
    return [turn("previous", isLost ? "First" : "Previous", from), turn("next", "Next", next)];
  }

  #whyEmpty() {
    if (!this.#page) return h("p", {}, "Nothing is known about the fleet yet.");
    const { refusal, counts } = this.#page;
    if (refusal || this.#view.team || sizeOf(counts)) {
      const reset = h("a", { class: "link", href: "#" }, "Show every peer");
      return [h("p", {}, refusal ? `Not shown: ${refusal}` : "No peer matches."), reset];
    }
    return [
      h("h2", {}, "No peers yet"),
      h("p", {}, "A peer appears with its first event. Send a file of claims and outcomes:"),
      h("code", {}, "bluffwatch publish claims.csv"),
      h("p", {}, "Or watch a simulated fleet:"),
      h("code", {}, "bluffwatch demo"),
    ];
  }
}
