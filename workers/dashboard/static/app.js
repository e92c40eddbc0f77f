// The frame around the pages, and the way between them. `live.js` and `saved.js` feed it.

import { followAddress, goBack } from "./address.js";
import { h, onClick, patch, printable } from "./dom.js";
import { Feed } from "./feed.js";
import { FleetPage } from "./fleet.js";
import { icon } from "./icons.js";
import { PeerPage } from "./peer.js";
import { recall, remember } from "./storage.js";

export class App {
  fleet = new FleetPage();
  tools = h("div", { class: "tools" });
  #state = h("span", { class: "state", role: "status" });
  #banner = h("div", { class: "banner", role: "alert" });
  #tabs = h("nav", { class: "tabs", "aria-label": "Pages" });

  constructor({ live, loadPeer }) {
    this.peer = new PeerPage(loadPeer);
    this.feed = new Feed({ live });
    const brand = h("a", { class: "brand", href: "#" }, icon("logo"), "bluffwatch");
    this.tools.append(themeButton());
    document.body.append(
      h("header", { class: "masthead" }, brand, this.#tabs, this.#state, this.tools),
      this.#banner,
      h("main", {}, this.fleet.element, this.peer.element, this.feed.element),
    );
    onClick(document.body, "back", goBack);
    addEventListener("keydown", (event) => this.#press(event));
    followAddress(() => this.#navigate());
  }

  /** With `trouble`, a banner says it and everything on the page is marked as out of date. */
  showState(kind, label, trouble = null) {
    this.#state.dataset.kind = kind;
    patch(this.#state, label);
    patch(this.#banner, trouble && [icon("warning"), h("p", {}, trouble)]);
    document.body.classList.toggle("stale", Boolean(trouble));
  }

  #navigate() {
    const address = new URLSearchParams(location.hash.slice(1));
    const peerId = address.get("peer");
    const page = peerId ? "peer" : address.has("verdicts") ? "verdicts" : "fleet";
    const from = document.body.dataset.page;
    document.body.dataset.page = page;
    document.title = peerId ? `${printable(peerId)} · bluffwatch` : "bluffwatch";
    const tab = (name, href, current) => h("a", { href, "aria-current": current && "page" }, name);
    const onFeed = page === "verdicts";
    patch(this.#tabs, tab("Fleet", "#", !onFeed), tab("Verdicts", "#verdicts", onFeed));
    if (peerId) this.peer.open(peerId);
    else this.peer.close();
    if (from === "peer" && page === "fleet") this.fleet.focusTable();
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input, dialog")) return;
    const page = document.body.dataset.page;
    if (event.key === "Escape" && page === "peer") goBack();
    if (event.key === "/") {
      event.preventDefault();
      if (page !== "fleet") {
        history.pushState(null, "", "#");
        this.#navigate();
      }
      this.fleet.focusSearch();
    }
  }
}

function themeButton() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = h("button", { class: "button", "aria-label": "Dark theme" }, icon("theme"));
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const show = (theme) => {
    root.dataset.theme = theme ?? "";
    button.ariaPressed = String(isDark());
  };
  button.addEventListener("click", () => {
    // Choosing what the system has goes back to following it.
    const theme = isDark() !== system.matches ? null : isDark() ? "light" : "dark";
    remember("localStorage", "theme", theme);
    show(theme);
  });
  system.addEventListener("change", () => show(root.dataset.theme));
  show(recall("localStorage", "theme"));
  return button;
}
