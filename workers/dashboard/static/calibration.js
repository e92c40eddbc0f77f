// A peer's calibration: its figures, the two charts, and its domains.

import { evidenceChart, reliabilityChart } from "./charts.js";
import { h } from "./dom.js";
import { count, decimal, percent, plural, powerOfTen } from "./format.js";
import { badge, card, facts, gapBar, legend, nothing, table } from "./parts.js";

const SPELLS_SHOWN = 5;
const TONES = ["accused", "warning", "unknown", "info", "calibrated"];

export function keyFigures({ calibration, claims }) {
  const { lifetime, rolling_by_count: lately, scored } = calibration;
  const remark = (text) => scored > 0 && text;
  return facts(
    [
      "Says",
      percent(lifetime.mean_confidence),
      remark(`lately ${percent(lately.mean_confidence)}`),
    ],
    ["Right", percent(lifetime.accuracy), remark(`lately ${percent(lately.accuracy)}`)],
    ...judgedFigures(calibration.judged),
    ["Brier", decimal(lifetime.brier), remark(`${decimal(lifetime.calibrated_brier)} calibrated`)],
    ["ECE", decimal(lifetime.ece), remark("over ten bins")],
    ["Scored", count(scored), `of ${plural(claims, "claim")}`],
    ["Tested", count(calibration.tested_in_all), remark(calibration.tested_note)],
  );
}

function judgedFigures(judged) {
  if (!judged) return [];
  const { value, low, high } = judged.corrected ?? {};
  const interval = judged.corrected ? `${percent(low)} to ${percent(high)}` : "none yet";
  return [
    ["By judges", percent(judged.accuracy), `of ${plural(judged.outcomes, "outcome")}`],
    ["By spot checks", percent(value), interval],
  ];
}

export function asTable(label, headings, rows) {
  return h("details", {}, h("summary", {}, "Show as a table"), table(label, headings, rows));
}

export function reliabilityCard({ bins, tolerance }) {
  const title = "Reliability";
  const filled = bins.filter((bin) => bin.count);
  if (!filled.length) return card(title, {}, nothing("Not enough data: no claim has been scored."));
  return card(
    title,
    { about: "When it says 70%, is it right 70% of the time?" },
    reliabilityChart(filled, tolerance),
    legend([
      ["dot", "95% interval"],
      ["outside", "Outside tolerance"],
      ["band", `Tolerance ±${count(tolerance * 100)} points`],
    ]),
    asTable(
      "Reliability by confidence",
      ["Confidence", ">Claims", ">Says", ">Right", ">95% interval"],
      filled.map((bin) => [
        `${percent(bin.low)} to ${percent(bin.high)}`,
        count(bin.count),
        percent(bin.mean_confidence),
        percent(bin.accuracy),
        `${percent(bin.accuracy_low)} to ${percent(bin.accuracy_high)}`,
      ]),
    ),
  );
}

export function evidenceCard(calibration) {
  const title = "Evidence of miscalibration";
  const { evidence, log10_threshold: threshold, false_accusation_budget: budget } = calibration;
  if (!calibration.guaranteed) {
    return card(title, {}, nothing(calibration.evidence_sentence));
  }
  if (!calibration.tested_in_all) {
    return card(title, {}, nothing("Not enough data: there are no tested outcomes to draw."));
  }
  const { spells } = calibration;
  const odds = count(Math.round(1 / budget));
  const assumed = calibration.assumed_error_rate;
  const proviso = assumed == null ? "" : `, if judges err at most ${percent(assumed)} of the time`;
  return card(
    title,
    { about: `At most 1 honest peer in ${odds} ever reaches the threshold${proviso}.` },
    evidenceChart(evidence, threshold, spells),
    legend([
      ["line", "Evidence"],
      ["threshold", "Threshold"],
      ...(spells.some((each) => each.release !== "retracted") ? [["spell", "Accused"]] : []),
      ...(spells.some((each) => each.release === "retracted") ? [["undone", "Retracted"]] : []),
    ]),
    h("p", { class: "about" }, calibration.evidence_sentence),
    spells.length > 0 &&
      h(
        "ul",
        { class: "notes" },
        spells.slice(-SPELLS_SHOWN).map((each) => h("li", {}, each.sentence)),
      ),
    asTable(
      "Evidence by claims tested",
      [">Tested", ">Evidence", "Accused"],
      evidence.map((point) => [
        count(point.tested),
        powerOfTen(point.log10_evidence),
        point.accused ? "Yes" : "No",
      ]),
    ),
  );
}

export function domainsCard({ domains }) {
  if (!domains.some((each) => each.domain != null || each.shared)) return null;
  const nameOf = ({ domain, shared }) =>
    domain == null ? h("em", {}, shared ? "All others" : "No domain") : h("bdi", {}, domain);
  return card(
    "Domains",
    { about: "The figures cover its whole life in each domain.", wide: true },
    table(
      "Figures by domain",
      ["Domain", "Standing", ">Scored", ">Says", ">Right", "Gap", ">Brier", ">ECE"],
      domains
        .toSorted((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone))
        .map((each) => [
          nameOf(each),
          [badge(each.tone, each.label), each.note && h("small", {}, each.note)],
          count(each.scored),
          percent(each.mean_confidence),
          percent(each.accuracy),
          gapBar(each, each.tone),
          decimal(each.brier),
          decimal(each.ece),
        ]),
    ),
  );
}
