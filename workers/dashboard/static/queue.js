// One person's way through the spot checks: what waits, what they said, and what became of it.

import { identity } from "./api.js";
import { send } from "./sending.js";

/**
 * An entry is { review, state, said, revision, trouble, settled }. Its state is `waiting`,
 * `skipped`, `sending`, `sent` or `failed`. It is `settled` if the server lists it no longer.
 */
export class Queue {
  /** The claim on the screen. Only the person moves it on, so a key never answers an unseen one. */
  current = null;
  /** Those that have been skipped or answered, in that order. */
  handled = [];
  #waiting = [];
  #sending = Promise.resolve();
  #changed;

  /** `changed()` is called when an answer is recorded or refused. */
  constructor(changed) {
    this.#changed = changed;
  }

  /** How many are still to be shown. */
  get ahead() {
    return this.#waiting.length;
  }

  inState(...states) {
    return this.handled.filter((entry) => states.includes(entry.state));
  }

  /** Take the server's list, oldest first. */
  update(reviews) {
    const listed = new Map(reviews.map((review) => [keyOf(review), review]));
    for (const entry of new Set([...this.handled, this.current].filter(Boolean))) {
      const key = keyOf(entry.review);
      entry.review = listed.get(key) ?? entry.review;
      entry.settled = !listed.delete(key);
    }
    this.#waiting = [...listed.values()].map((review) => ({ review, state: "waiting" }));
    this.current ??= this.#waiting.shift() ?? null;
  }

  /** `said` is { outcome } or { answer }. */
  answer(said) {
    const entry = this.current;
    const isRepeat = JSON.stringify(said) === JSON.stringify(entry.said) && !entry.isDisputed;
    // A higher revision replaces an outcome. The same one, sent again, counts once.
    const revision = entry.said ? entry.revision + !isRepeat : 0;
    Object.assign(entry, { said, revision, state: "sending", trouble: null, isDisputed: false });
    const { peer_id, claim_id } = entry.review;
    const resolver_id = identity.subject_id ?? identity.name;
    const event = { type: "resolution", peer_id, claim_id, resolver_id, revision, ...said };
    const settle = (changes) => {
      if (entry.revision === revision) Object.assign(entry, changes);
      this.#changed();
    };
    const fail = ({ message, cause }) =>
      settle({ state: "failed", trouble: message, isDisputed: cause === "conflict" });
    // One at a time, so that a correction cannot overtake what it corrects.
    this.#sending = this.#sending
      .then(() => send([event], fail))
      .then(() => settle(entry.trouble ? {} : { state: "sent" }), fail);
    this.#moveOn();
  }

  skip() {
    if (this.current.state === "waiting") this.current.state = "skipped";
    this.#moveOn();
  }

  /** Show the claim that was handled before this one, or with a `step` of 1, after it. */
  step(step) {
    const place = this.handled.indexOf(this.current);
    if (place >= 0 && place + step === this.handled.length) this.#moveOn();
    else this.revisit(this.handled[(place < 0 ? this.handled.length : place) + step]);
  }

  revisit(entry) {
    if (!entry) return;
    if (this.current?.state === "waiting") this.#waiting.unshift(this.current);
    this.current = entry;
  }

  /** Put the skipped claims back in the queue. */
  unskip() {
    const again = this.inState("skipped").filter((entry) => !entry.settled);
    this.handled = this.handled.filter((entry) => entry.state !== "skipped");
    for (const entry of again) entry.state = "waiting";
    this.#waiting.unshift(...again);
    this.current ??= this.#waiting.shift() ?? null;
  }

  #moveOn() {
    if (!this.handled.includes(this.current)) this.handled.push(this.current);
    this.current = this.#waiting.shift() ?? null;
  }
}

function keyOf({ peer_id, claim_id, claimed_at }) {
  return JSON.stringify([peer_id, claim_id, claimed_at]);
}
