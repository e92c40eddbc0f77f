// Each resolver's record.

import { get } from "./api.js";
import { control } from "./controls.js";
import { h } from "./dom.js";
import { count, percent, plural, when } from "./format.js";
import { said } from "./page.js";
import { badge, callout, card, table } from "./parts.js";
import { words } from "./words.js";

const WHEN = "If outcomes were wrong for a while, take them out. You see the effect first.";

export const RESOLVERS = { name: "resolvers", label: "Resolvers", needs: "list_resolvers", cards };

async function cards({ team }, signal) {
  const { resolvers } = await get("resolvers", { team }, { signal });
  const repair = control("void_window", "Void outcomes…");
  const about =
    "A resolver passes a claim when it calls it true. Agreement is with the reviews of spot " +
    "checks: it describes the resolver, and accuses no peer.";
  const headings = ["Resolver", "Standing", ">Outcomes", ">Passes", ">Agrees on true"];
  return [
    resolvers.length
      ? card(
          "Records",
          { about, wide: true },
          resolvers.filter((each) => each.jump).map(jumpNotice),
          table(
            "Resolvers' records",
            [...headings, ">Agrees on false", ...(repair ? ["Repair"] : [])],
            resolvers.toSorted((a, b) => b.jump - a.jump).map((each) => row(each, repair)),
          ),
        )
      : said("No named resolver has given an outcome yet."),
    repair && h("div", { class: "controls wide" }, repair, h("span", { class: "muted" }, WHEN)),
  ];
}

function nameOf({ resolver_id }) {
  return resolver_id == null ? h("em", {}, "Unnamed") : h("bdi", { class: "toned" }, resolver_id);
}

function jumpNotice(record) {
  const rates = `${percent(record.earlier_pass_rate)} to ${percent(record.recent_pass_rate)}`;
  return callout("warning", nameOf(record), ` may be broken: its pass rate went from ${rates}.`);
}

function agreement(estimate) {
  if (!estimate) return null;
  const { value, low, high } = estimate;
  const remark = `${percent(low)} to ${percent(high)}, ${plural(estimate.count, "check")}`;
  return [percent(value), h("small", {}, remark)];
}

function row(record, canRepair) {
  const { resolver_id, kind, error_rate: errs, recent_pass_rate: lately } = record;
  const isJudge = errs != null;
  const remark = isJudge ? `Taken to err at most ${percent(errs)}` : kind && words(kind);
  const cells = [
    [nameOf(record), h("small", {}, `Last heard ${when(record.last_at)}`)],
    [badge(isJudge ? "unknown" : "info", isJudge ? "Judge" : "Trusted"), h("small", {}, remark)],
    count(record.outcomes),
    [percent(record.pass_rate), lately != null && h("small", {}, `lately ${percent(lately)}`)],
    agreement(record.agrees_when_true),
    agreement(record.agrees_when_false),
  ];
  if (canRepair) cells.push(resolver_id && control("void_window", "Void…", { resolver_id }));
  return cells;
}
