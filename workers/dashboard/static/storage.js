// Browser storage, which private windows and sandboxed frames may refuse.

export function recall(store, key) {
  try {
    return window[store].getItem(`bluffwatch.${key}`);
  } catch {
    return null;
  }
}

/** A null value forgets the key. */
export function remember(store, key, value) {
  try {
    if (value == null) window[store].removeItem(`bluffwatch.${key}`);
    else window[store].setItem(`bluffwatch.${key}`, value);
  } catch {
    // The choice then lasts until the page is reloaded.
  }
}
