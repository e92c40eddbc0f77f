// Which peer is best in each domain.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { count, decimal, percent } from "./format.js";
import { field, idInput, question } from "./forms.js";
import { said } from "./page.js";
import { callout, card, intervalBar, peerLink, table } from "./parts.js";

const PEERS_IN_EACH = 5;
const PEERS_IN_ONE = 100;
const HEADINGS = ["Peer", ">Scored", ">Says", ">Right", ">95% interval", "0 to 100%", ">Brier"];

export const DOMAINS = { name: "domains", label: "Domains", needs: "list_domains", choices, cards };

function choices({ page, team, domain }) {
  const input = idInput("domain", domain, { placeholder: "Every domain" });
  return question({ page, team }, "Show", field("Domain", input));
}

async function cards({ page, team, domain }, signal) {
  const limit = domain ? PEERS_IN_ONE : PEERS_IN_EACH;
  const { domains, more } = await get("domains", { team, domain, limit }, { signal, slow: true });
  if (!domains.length) return said(`No claim has been scored${domain ? " in that domain" : ""}.`);
  const isAlone = (each) => !domain && each.peers.length === 1;
  return [
    h(
      "p",
      { class: "about wide" },
      "Peers are ranked by the low end of the 95% interval of how often they were right. " +
        "They may have had different questions: a comparison allows for that.",
    ),
    more && h("div", { class: "wide" }, callout("info", "There are more domains. Ask by name.")),
    domains.filter((each) => !isAlone(each)).map((each) => domainCard(each, limit, { page, team })),
    lonePeersCard(domains.filter(isAlone)),
  ];
}

function titleOf({ domain }) {
  return domain ?? "No domain";
}

function row(peer) {
  return [
    [peerLink(peer.peer_id), peer.judged && h("small", {}, "By a judge's word")],
    count(peer.scored),
    percent(peer.mean_confidence),
    percent(peer.accuracy),
    `${percent(peer.accuracy_low)} to ${percent(peer.accuracy_high)}`,
    intervalBar(peer.accuracy, peer.accuracy_low, peer.accuracy_high),
    decimal(peer.brier),
  ];
}

function lonePeersCard(rankings) {
  if (!rankings.length) return null;
  const title = "Domains with one peer";
  const rows = rankings.map((each) => [h("bdi", {}, titleOf(each)), ...row(each.peers[0])]);
  return card(title, { wide: true }, table("The only peer in each", ["Domain", ...HEADINGS], rows));
}

function leadOf({ peers, clear }) {
  if (peers.length === 1) return "Only one peer has outcomes here.";
  if (!clear) return "No clear best: the intervals overlap.";
  return [h("bdi", {}, peers[0].peer_id), " is clearly the most accurate."];
}

function domainCard(ranking, limit, address) {
  const { domain, peers } = ranking;
  const title = titleOf(ranking);
  const link = (label, parts) => h("a", { class: "button", href: addressOf(parts) }, label);
  const [b, a] = peers.map((peer) => peer.peer_id);
  const isCut = peers.length === limit;
  return card(
    title,
    { about: [leadOf(ranking), isCut && ` These are the first ${limit}.`], wide: true },
    h("div", { class: "ranking" }, table(`Peers in ${title}`, HEADINGS, peers.map(row))),
    domain != null &&
      a != null &&
      h(
        "div",
        { class: "controls" },
        link("Compare the first two", { page: "compare", a, b, domain }),
        isCut && limit < PEERS_IN_ONE && link("More peers", { ...address, domain }),
      ),
  );
}
