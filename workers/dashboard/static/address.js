// The address says what is shown, so a reload, a shared link and Back all find the same page.

/** Parts with no value are left out. */
export function addressOf(parts) {
  return `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;
}

export function peerAddress(peerId) {
  return addressOf({ peer: peerId });
}

export function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** Change the address in place, so that Back does not step through every letter of a search. */
export function amendAddress(parts) {
  history.replaceState(history.state, "", addressOf(parts));
}

/** Call `show` now, and with each new address. */
export function followAddress(show) {
  const arrive = (fromInside) => {
    if (history.state == null) history.replaceState({ fromInside }, "");
    show(readAddress());
  };
  addEventListener("hashchange", () => arrive(true));
  arrive(false);
}

/** The browser's Back, unless that would leave the dashboard. */
export function goBack() {
  if (history.state?.fromInside) history.back();
  else location.replace("#");
}
