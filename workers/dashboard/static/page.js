// A page of cards about one question, which the address asks and the server answers.

import { addressOf } from "./address.js";
import { Aim } from "./aim.js";
import { h, patch } from "./dom.js";
import { when } from "./format.js";
import { teamChip } from "./parts.js";

const REFRESH_MS = 3000;
// Some questions read the whole fleet, and are asked again only after this many times as long.
const REST_PER_WORK = 30;

export class CardPage {
  #title = h("h1", { tabindex: -1 });
  #team = h("span", { class: "scope" });
  #age = h("span", { class: "muted age" });
  #choices = h("div", { class: "choices" });
  #content = h("div", { class: "cards" });
  element = h(
    "div",
    { class: "page" },
    h("header", {}, this.#title, this.#team, this.#age),
    this.#choices,
    this.#content,
  );
  #aim = new Aim(this.#content, () => this.#draw());
  #subject;
  #address = {};
  #loading = null;
  #due = 0;
  #answer = null;

  /**
   * A subject has a `name` for the address, a `label`, and the operation that it `needs`.
   * `cards(address, signal)` resolves to its cards, and `choices(address)` may give a form.
   */
  constructor(subject) {
    this.#subject = subject;
    [this.name, this.label, this.needs] = [subject.name, subject.label, subject.needs];
    this.address = addressOf({ page: this.name });
    patch(this.#title, this.label);
  }

  open(address) {
    this.close();
    [this.#address, this.#due] = [address, 0];
    patch(this.#team, teamChip(address.team, address));
    patch(this.#age);
    this.#choices.replaceChildren(this.#subject.choices?.(address) ?? "");
    this.#content.replaceChildren(said("Loading…"));
    this.#title.focus();
    this.refresh();
  }

  close() {
    this.#loading?.abort();
    this.#loading = this.#answer = null;
  }

  /** Resolves to the error if it could not be loaded. With `now`, even if it is not yet due. */
  async refresh({ now = false } = {}) {
    if (!now && (this.#loading || performance.now() < this.#due)) return null;
    const [began, isFirst] = [performance.now(), this.#age.textContent === ""];
    this.close();
    const { signal } = (this.#loading = new AbortController());
    const loaded = await this.#subject.cards(this.#address, signal).catch((error) => error);
    if (signal.aborted) return null;
    this.#loading = null;
    if (loaded instanceof Error && !loaded.isRefusal) {
      if (isFirst) patch(this.#content, said(`Not loaded. ${loaded.message}`));
      return loaded;
    }
    const work = performance.now() - began;
    this.#due = performance.now() + Math.max(REFRESH_MS, REST_PER_WORK * work);
    const cards = loaded instanceof Error ? said(`Not shown: ${loaded.message}`) : loaded;
    this.#answer = { cards, at: new Date() };
    if (isFirst || now || !this.#aim.held) this.#draw();
    return null;
  }

  #draw() {
    if (!this.#answer) return;
    patch(this.#content, this.#answer.cards);
    patch(this.#age, `As of ${when(this.#answer.at)}`);
    this.#answer = null;
  }
}

export function said(...text) {
  return h("p", { class: "empty wide" }, text);
}
