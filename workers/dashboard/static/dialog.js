// Carrying out an act: its effect is shown first, and what is sent is what was shown.

import { ACTS } from "./acts.js";
import { get, identity } from "./api.js";
import { h, onClick, patch } from "./dom.js";
import { effectOf } from "./effects.js";
import { field, valuesOf } from "./forms.js";
import { callout } from "./parts.js";
import { send } from "./sending.js";

const LONGEST_REASON = 500;
const TYPING_MS = 250;

/** `given` is a button's part of the event. `tell(tone, text)` reports how it went. */
export async function openAct(given, tell) {
  try {
    const report = given.peer_id && (await get("peer", { peer_id: given.peer_id }));
    if (!document.querySelector("dialog")) new ActDialog(given, report, tell);
  } catch (error) {
    tell("accused", `Nothing was done. ${error.message}`);
  }
}

class ActDialog {
  #fields = h("form", { class: "fields" });
  #effect = h("section", { class: "effect", "aria-label": "Effect", "aria-live": "polite" });
  #reason = h("input", { required: true, maxlength: LONGEST_REASON, pattern: ".*\\S.*" });
  #confirm = h("button", { class: "button primary" });
  #element = h("dialog", { class: "act", "aria-labelledby": "act-title" });
  #act;
  #fixed;
  #tell;
  // The event whose effect is on the screen, with its id and that effect. Only this can be sent.
  #seen = null;
  #looking = null;
  #typing = null;

  constructor(given, report, tell) {
    const { type, peer_id } = given;
    [this.#act, this.#fixed, this.#tell] = [ACTS[type], { type, peer_id }, tell];
    const { verb, about, fields } = this.#act;
    const cancel = h("button", { class: "button", type: "button" }, "Cancel");
    const ending = h(
      "form",
      {},
      field("Reason", this.#reason, "It is kept in the record, with your token's name."),
      h("div", { class: "controls" }, cancel, this.#confirm),
    );
    patch(this.#fields, fields(given, report));
    patch(
      this.#element,
      h("h2", { id: "act-title" }, verb, peer_id && [": ", h("bdi", {}, peer_id)]),
      h("p", { class: "about" }, about),
      this.#fields,
      this.#effect,
      ending,
    );
    this.#fields.addEventListener("input", () => this.#changed());
    this.#element.addEventListener("submit", (event) => {
      event.preventDefault();
      if (event.target === ending) this.#send();
    });
    onClick(this.#effect, "look", () => this.#fields.reportValidity() && this.#look());
    cancel.addEventListener("click", () => this.#element.close());
    this.#element.addEventListener("close", () => {
      this.#forget();
      this.#element.remove();
    });
    document.body.append(this.#element);
    this.#element.showModal();
    this.#changed();
  }

  #forget() {
    this.#seen = null;
    this.#confirm.ariaDisabled = "true";
    this.#looking?.abort();
    clearTimeout(this.#typing);
  }

  #changed() {
    this.#forget();
    // The whole fleet is read only when that is asked for.
    if (this.#fields.checkValidity() && this.#event().peer_id) {
      this.#show(h("p", { class: "muted" }, "Working it out…"));
      this.#typing = setTimeout(() => this.#look(), TYPING_MS);
    } else {
      this.#show(lookButton());
    }
  }

  #event() {
    const values = valuesOf(this.#fields);
    return { ...this.#fixed, ...(this.#act.event?.(values) ?? values) };
  }

  #show(...content) {
    patch(this.#effect, h("h3", {}, "Effect"), content);
    patch(this.#confirm, this.#act.verb);
  }

  /** Resolves to the effect, or else shows why not. */
  async #preview(event) {
    this.#forget();
    const { signal } = (this.#looking = new AbortController());
    const effect = await effectOf(event, signal).catch((error) => error);
    if (signal.aborted) return null;
    if (!(effect instanceof Error)) return effect;
    this.#show(callout("accused", `This cannot be done: ${effect.message}`), lookButton());
    return null;
  }

  #offer(seen, notice = null) {
    this.#show(notice, seen.effect.shown);
    this.#seen = seen.effect.isNothing ? null : seen;
    this.#confirm.ariaDisabled = String(!this.#seen);
  }

  async #look() {
    const event = this.#event();
    this.#show(h("p", { class: "muted" }, "Working it out…"));
    const effect = await this.#preview(event);
    if (effect) this.#offer({ event, effect, id: randomId() });
  }

  async #send() {
    if (!this.#seen) return;
    const { event, effect: seen, id } = this.#seen;
    patch(this.#confirm, "Working…");
    // The peer may have changed while the reason was typed.
    const effect = await this.#preview(event);
    if (!effect) return;
    if (effect.gist !== seen.gist) {
      const notice = callout("warning", "The effect has changed. Nothing was sent: look again.");
      return this.#offer({ event, effect, id }, notice);
    }
    const { verb } = this.#act;
    const whole = { ...event, reason: this.#reason.value.trim(), event_id: id };
    // A team's token may not speak for the fleet, so it names each of its peers.
    const isSplit = !event.peer_id && identity.teams != null;
    const events = isSplit ? effect.peerIds.map((peer_id) => ({ ...whole, peer_id })) : [whole];
    const refused = ({ message }) => this.#tell("accused", `${verb} was refused: ${message}`);
    try {
      const folded = await send(events, refused);
      this.#element.close();
      this.#tell("ended", `${verb}: ${folded ? "done" : "sent, and shown once a worker has it"}.`);
    } catch (error) {
      const doubt = error.isRefusal ? "Refused" : "It may not have arrived, so send it again";
      if (!this.#element.open) return this.#tell("accused", `${doubt}: ${error.message}`);
      this.#offer({ event, effect, id }, callout("accused", `${doubt}: ${error.message}`));
    }
  }
}

function lookButton() {
  return h("button", { class: "button", "data-look": "" }, "Show the effect");
}

/** `crypto.randomUUID` is missing from a page that came over plain HTTP. */
function randomId() {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}
