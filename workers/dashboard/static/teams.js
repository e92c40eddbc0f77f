// The teams, or one of them, and who was accused and cleared in a week.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { count, percent, plural, rate, someOf } from "./format.js";
import { field, question } from "./forms.js";
import {
  callout,
  card,
  nothing,
  peerLink,
  statusBadge,
  table,
  tiles,
  verdictItem,
} from "./parts.js";
import { FILTERS, countsOf, sizeOf } from "./status.js";

const DAY_MS = 86_400_000;
const PEERS_SHOWN = 20;
const COUNTED = ["halt", "accused", "warning", "unknown", "calibrated"];
const DAYS = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
const ENDS = {
  cleared: ["Cleared", "Later outcomes bore their confidence out."],
  retracted: ["Retracted", "The outcomes behind the accusation were corrected."],
  excused: ["Ended by an operator", "These were not cleared by outcomes."],
};

export const TEAMS = { name: "teams", label: "Teams", needs: "list_teams", cards };

/** The Monday on or before `day`. Weeks are in UTC, so a link shows everyone the same one. */
function mondayOf(day) {
  const time = /^[12]\d{3}-\d\d-\d\d$/.test(day) && Date.parse(day);
  const midnight = Math.floor((time || Date.now()) / DAY_MS) * DAY_MS;
  return midnight - ((new Date(midnight).getUTCDay() + 6) % 7) * DAY_MS;
}

function dayAfter(time, days) {
  return new Date(time + days * DAY_MS).toISOString().slice(0, 10);
}

function weekHeader(monday, { page, team }) {
  const step = (label, days) => {
    const href = addressOf({ page, team, week: dayAfter(monday, days) });
    return h("a", { class: "button", href }, label);
  };
  const day = h("input", { type: "date", name: "week", value: dayAfter(monday, 0) });
  const form = question({ page, team }, "Show", field("Week of", day));
  form.append(h("span", { class: "controls" }, step("Week before", -7), step("Week after", 7)));
  const days = DAYS.formatRange(monday, monday + 6 * DAY_MS);
  return h("div", { class: "period wide" }, h("h2", {}, `The week of ${days}, UTC`), form);
}

async function cards({ page, team, week }, signal) {
  const ask = (path, query) => get(path, { ...query, team }, { signal, slow: true });
  const monday = mondayOf(week);
  const [start, end] = [0, 7].map((days) => `${dayAfter(monday, days)}T00:00:00Z`);
  const [{ teams }, changes, members] = await Promise.all([
    ask("teams"),
    ask("accusations", { start, end }),
    team && ask("peers", { sort: "status", limit: PEERS_SHOWN }),
  ]);
  const thatWeek = [weekHeader(monday, { page, team }), weekCards(changes)];
  if (!team) return [teamsCard(teams, { page, week }), thatWeek];
  const filtered = (status) => ({ href: addressOf({ team, status }) });
  return [
    h("div", { class: "tiles wide" }, tiles(countsOf(members), "a", filtered)),
    thatWeek,
    membersCard(teams[0], members),
  ];
}

function teamsCard(teams, address) {
  const title = "Every team, now";
  if (!teams.length) {
    const how = [
      "The policy has no teams. Add ",
      h("code", {}, "[teams.NAME]"),
      " with its peers.",
    ];
    return card(title, { wide: true }, nothing(h("span", {}, how)));
  }
  const row = ({ name, peers, counts }) => [
    [
      h("a", { class: "name", href: addressOf({ ...address, team: name }) }, h("bdi", {}, name)),
      h("small", {}, someOf(peers)),
    ],
    count(sizeOf(counts)),
    ...COUNTED.map((status) =>
      h("span", { class: counts[status] ? `toned ${status}` : "muted" }, count(counts[status])),
    ),
  ];
  const headings = ["Team", ">Peers", ...COUNTED.map((status) => `>${FILTERS[status].label}`)];
  return card(title, { wide: true }, table("Peers by team and status", headings, teams.map(row)));
}

function weekCards({ changes, complete }) {
  const of = (kind) => changes.filter((each) => each.change === kind).map((each) => each.verdict);
  const listed = (title, about, verdicts) => {
    const peers = plural(new Set(verdicts.map((each) => each.peer_id)).size, "peer");
    const items = verdicts.map((each) => verdictItem(each, { named: true }));
    if (!items.length) return card(title, {}, nothing(complete ? "Nobody." : "None is listed."));
    return card(title, { about: `${peers}. ${about}` }, h("ol", { class: "verdicts" }, items));
  };
  const ends = Object.entries(ENDS).filter(([kind]) => kind === "cleared" || of(kind).length);
  return [
    !complete &&
      h(
        "div",
        { class: "wide" },
        callout("warning", "Some changes are missing: there are too many, or they are too old."),
      ),
    listed("Accused", "Each is shown as it was then.", of("accused")),
    h(
      "div",
      { class: "column" },
      ends.map(([kind, [title, about]]) => listed(title, about, of(kind))),
    ),
  ];
}

function membersCard(settings, { peers, counts }) {
  const { name: team, tolerance, target_error_rate: target } = settings;
  const about =
    `Those named ${someOf(settings.peers, 8)}. Their tolerance is ${count(100 * tolerance)} ` +
    `points, and their target error ${rate(target)}, or ` +
    `${rate(settings.critical_target_error_rate)} for critical claims. ` +
    "Checked and Wrong are of the claims that were approved.";
  const row = (peer) => [
    peerLink(peer.peer_id),
    statusBadge(peer),
    percent(peer.mean_confidence),
    percent(peer.accuracy),
    percent(peer.approved_share),
    count(peer.approved_checked),
    rate(peer.approved_error_rate),
  ];
  const headings = ["Peer", "Status", ">Says", ">Right", ">Approved", ">Checked", ">Wrong"];
  const link = (label, page) => h("a", { class: "button", href: addressOf({ page, team }) }, label);
  return card(
    "Peers, now",
    { about, wide: true },
    peers.length ? table("Peers, trouble first", headings, peers.map(row)) : nothing("None yet."),
    h(
      "div",
      { class: "controls" },
      link(`All ${plural(sizeOf(counts), "peer")}`),
      link("Its domains", "domains"),
      link("Its resolvers", "resolvers"),
      link("Its traces", "traces"),
    ),
  );
}
