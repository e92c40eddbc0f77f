// A list that moves under the pointer sends a click to the wrong row, so it waits.

// A pointer left lying on a wall display must not hold it for ever.
const AT_REST_MS = 30_000;
// A finger leaves before its click arrives.
const AFTER_LEAVING_MS = 600;

/** `held` while somebody may be about to click in `element`. `release` is called afterwards. */
export class Aim {
  held = false;
  #timer = null;

  constructor(element, release) {
    const hold = (milliseconds) => () => {
      this.held = true;
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => {
        this.held = false;
        release();
      }, milliseconds);
    };
    element.addEventListener("pointermove", hold(AT_REST_MS));
    element.addEventListener("pointerdown", hold(AT_REST_MS));
    element.addEventListener("pointerleave", hold(AFTER_LEAVING_MS));
  }
}
