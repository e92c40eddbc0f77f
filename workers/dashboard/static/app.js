// The frame around the pages, and the way between them. `live.js` and `saved.js` feed it.

import { followAddress, goBack, readAddress } from "./address.js";
import { howToAct } from "./controls.js";
import { h, onClick, patch, printable } from "./dom.js";
import { Feed } from "./feed.js";
import { FleetPage } from "./fleet.js";
import { icon } from "./icons.js";
import { callout } from "./parts.js";
import { PeerPage } from "./peer.js";
import { recall, remember } from "./storage.js";

const GOOD_NEWS_MS = 6000;
const NO_PAGE = "There is no such page, or none for this token.";

/**
 * A page has a `name`, a `label`, an `address` and an `element`. It may have `open(address)`,
 * `close()`, `press(key event)`, and `refresh()`, which resolves to an error or to null.
 */
export class App {
  tools = h("div", { class: "tools" });
  #state = h("span", { class: "state", role: "status" });
  #banner = h("div", { class: "banner", role: "alert" });
  #tabs = h("nav", { class: "tabs", "aria-label": "Pages" });
  #main = h("main");
  #toasts = h("div", { class: "toasts", role: "log" });
  #nowhere = { name: "none", element: h("p", { class: "page empty" }) };
  // Null until the server has said which this token may see.
  #pages = null;
  #current = null;

  constructor({ live, loadPeer, loadFleet }) {
    this.fleet = new FleetPage(loadFleet);
    this.peer = new PeerPage(loadPeer);
    this.feed = new Feed({ live });
    const brand = h("a", { class: "brand", href: "#" }, icon("logo"), "bluffwatch");
    this.tools.append(themeButton());
    this.#main.append(this.fleet.element, this.feed.element);
    document.body.append(
      h("header", { class: "masthead" }, brand, this.#tabs, this.#state, this.tools),
      this.#banner,
      this.#main,
      this.#toasts,
    );
    onClick(document.body, "back", goBack);
    addEventListener("keydown", (event) => this.#press(event));
    if (!live) this.#pages = [this.fleet, this.feed];
    followAddress((address) => this.#navigate(address));
  }

  /** The first is where an address that names no page leads. */
  offer(pages) {
    this.#pages = pages;
    this.#navigate(readAddress());
  }

  /** Resolves to the error if the page in view could not be loaded. */
  refresh(options) {
    // On a wide screen the feed's address shows the fleet too.
    return (this.#current === this.feed ? this.fleet : this.#current).refresh?.(options);
  }

  /** With `trouble`, a banner says it and everything on the page is marked as out of date. */
  showState(kind, label, trouble = null) {
    this.#state.dataset.kind = kind;
    patch(this.#state, label);
    patch(this.#banner, trouble && [icon("warning"), h("p", {}, trouble)]);
    document.body.classList.toggle("stale", Boolean(trouble));
  }

  /** Say how an act went. Bad news stays until it is dismissed. */
  tell(tone, text) {
    const dismiss = h("button", { class: "button" }, "Dismiss");
    const toast = h("div", { class: "toast" }, callout(tone, text), dismiss);
    dismiss.addEventListener("click", () => toast.remove());
    if (tone === "ended") setTimeout(() => toast.remove(), GOOD_NEWS_MS);
    this.#toasts.append(toast);
  }

  #pageAt({ peer, page }) {
    if (!this.#pages) return peer || page ? this.#nowhere : this.fleet;
    if (peer) return this.#pages.includes(this.fleet) ? this.peer : this.#nowhere;
    if (!page) return this.#pages[0];
    return this.#pages.find((each) => each.name === page) ?? this.#nowhere;
  }

  #navigate(address) {
    const [from, page] = [this.#current, this.#pageAt(address)];
    const isPeer = page === this.peer;
    const isFixed = (each) => each === this.fleet || each === this.feed;
    this.#current = page;
    if (from !== page) {
      from?.close?.();
      if (from && !isFixed(from)) from.element.remove();
      if (!isFixed(page)) this.feed.element.before(page.element);
    }
    document.body.dataset.page = isPeer ? "peer" : page.name;
    const title = isPeer ? printable(address.peer) : page !== this.fleet && page.label;
    document.title = title ? `${title} · bluffwatch` : "bluffwatch";
    patch(this.#nowhere.element, this.#pages && [NO_PAGE, howToAct()]);
    page.open?.(isPeer ? address.peer : address);
    if (from === this.peer && page === this.fleet) this.fleet.focusTable();
    const tab = (each) => {
      const isCurrent = each === (isPeer ? this.fleet : page);
      const attributes = { class: `tab-${each.name}`, "aria-current": isCurrent && "page" };
      return h("a", { ...attributes, href: each.address }, each.label);
    };
    patch(this.#tabs, this.#pages?.map(tab));
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.closest("input") || document.querySelector("dialog")) return;
    if (event.key === "Escape" && this.#current === this.peer) {
      goBack();
    } else if (event.key === "/" && this.#pages?.includes(this.fleet)) {
      event.preventDefault();
      if (this.#current !== this.fleet) {
        history.pushState({ fromInside: true }, "", this.fleet.address);
        this.#navigate(readAddress());
      }
      this.fleet.focusSearch();
    } else {
      this.#current.press?.(event);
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
