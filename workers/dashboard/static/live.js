// The live dashboard: follows the server, and says so when it cannot.

import { ApiError, get, hasToken, identify, identity, setToken } from "./api.js";
import { App } from "./app.js";
import { COMPARE } from "./compare.js";
import { grant, may } from "./controls.js";
import { openAct } from "./dialog.js";
import { h, onClick, patch } from "./dom.js";
import { DOMAINS } from "./domains.js";
import { FEED_LENGTH } from "./feed.js";
import { LONGEST_ID, when } from "./format.js";
import { JOURNAL_PAGE } from "./journal.js";
import { CardPage } from "./page.js";
import { loadFleet } from "./paging.js";
import { RESOLVERS } from "./resolvers.js";
import { ReviewPage } from "./review.js";
import { TEAMS } from "./teams.js";
import { askForToken } from "./token.js";
import { TRACES } from "./traces.js";

const REFRESH_MS = 1000;
// A slow answer is asked for less often, so that one tab takes a tenth of the server at most.
const REST_PER_WORK = 9;
const LONGEST_REST_MS = 15_000;
const FEED_REST_MS = 250;
const LARGEST_PAGE = 10_000;
const WAIT_SECONDS = 25;
const RETRY_MS = [500, 1000, 2000, 5000];

let lastHeard = null;
let failures = 0;
const who = h("span", { class: "who" });
const signOut = h("button", { class: "button", hidden: true }, "Sign out");
const app = new App({ live: true, loadPeer, loadFleet });
const cardPages = [TEAMS, DOMAINS, COMPARE, RESOLVERS, TRACES].map((each) => new CardPage(each));
const ownPages = [new ReviewPage(), ...cardPages];

async function loadPeer(peer_id, offset) {
  if ([...peer_id].length > LONGEST_ID) {
    return { absent: `No peer has this id: one has at most ${LONGEST_ID} characters.` };
  }
  try {
    const report = await get("peer", { peer_id });
    const journal = report.evidence.journal_rows
      ? await get("journal", { peer_id, offset, limit: JOURNAL_PAGE })
      : { rows: [] };
    return { report, journal };
  } catch (error) {
    if (error.cause === "unknown_peer") return { absent: "No event has named this peer." };
    if (error.isRefusal) return { absent: `Not shown: ${error.message}` };
    throw error;
  }
}

/** A hidden tab rests until it is seen again. */
async function rest(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) {
    if (!failures) app.showState("waiting", "Catching up");
    await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
  }
  signal?.throwIfAborted();
}

/** Offer the pages and controls that the token has a right to. */
async function signIn(signal) {
  const known = JSON.stringify(identity);
  await identify(signal);
  grant(identity);
  const allowed = ownPages.filter((page) => may(page.needs));
  const pages = may("list_peers") ? [app.fleet, ...allowed, app.feed] : allowed;
  if (!pages.length) throw new ApiError(403, `the role ${identity.role} has no pages here`);
  if (JSON.stringify(identity) !== known) app.offer(pages);
  const { guest, name, role } = identity;
  patch(who, guest ? "Read only" : [name && `${name}, `, role]);
  who.title = guest ? "`bluffwatch dashboard` prints a link that can act and review." : "";
  signOut.hidden = !hasToken();
}

/** Runs from a fresh start until a request fails. */
async function follow(signal) {
  await signIn(signal);
  await Promise.all([followPage(signal), may("list_peers") && followVerdicts(signal)]);
}

async function followPage(signal) {
  for (;;) {
    const began = performance.now();
    const error = await app.refresh();
    if (error) throw error;
    signal.throwIfAborted();
    [lastHeard, failures] = [new Date(), 0];
    app.showState("live", "Live");
    const work = performance.now() - began;
    await rest(Math.min(Math.max(REFRESH_MS, REST_PER_WORK * work), LONGEST_REST_MS), signal);
  }
}

async function followVerdicts(signal) {
  // A cluster gives the last of each partition.
  const recent = await get("verdicts", { last: FEED_LENGTH, limit: LARGEST_PAGE }, { signal });
  app.feed.reset(recent.verdicts.toSorted((a, b) => new Date(a.at) - new Date(b.at)));
  for (let { cursor } = recent; ;) {
    const page = await get("verdicts", { cursor, wait: WAIT_SECONDS }, { signal });
    cursor = page.cursor;
    app.feed.add(page.verdicts);
    if (!page.more) await rest(FEED_REST_MS, signal);
  }
}

function showTrouble(error) {
  const age = lastHeard ? ` What you see is from ${when(lastHeard)}, and may be wrong now.` : "";
  const cause = error.message.replace(/\.?$/, ".");
  if (error.status === 0) {
    app.showState("lost", "Disconnected", `Connection lost. ${cause}${age} Trying again.`);
  } else {
    const status = error.status ? ` (${error.status})` : "";
    app.showState("lost", "Unavailable", `Unavailable${status}: ${cause}${age} Trying again.`);
  }
}

async function run() {
  app.showState("waiting", "Connecting");
  for (;;) {
    const attempt = new AbortController();
    const error = await follow(attempt.signal).catch((thrown) => thrown);
    attempt.abort();
    if (error.status === 401 || error.status === 403) {
      app.showState("lost", "Signed out", lastHeard && "The server no longer accepts this tab.");
      setToken(await askForToken(hasToken() && `That token was refused: ${error.message}`));
      // What the last token could see must not stay for this one.
      if (lastHeard) return location.reload();
    } else {
      showTrouble(error);
      await rest(RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)]);
    }
  }
}

onClick(document.body, "act", (given) =>
  openAct(JSON.parse(given), (tone, text) => {
    app.tell(tone, text);
    app.refresh({ now: true });
  }),
);
signOut.addEventListener("click", () => {
  setToken(null);
  location.reload();
});
app.tools.prepend(who, signOut);
run();
