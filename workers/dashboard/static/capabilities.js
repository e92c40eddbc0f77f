// A peer's capabilities: declared beside observed.

import { h } from "./dom.js";
import { count, plural, someOf, when } from "./format.js";
import { badge, card, nothing, table } from "./parts.js";
import { words } from "./words.js";

const TONES = ["warning", "unknown", "info", "calibrated"];

function declaredAs(tool) {
  if (tool.denied) return "Denied";
  if (tool.withdrawn) return "Withdrawn";
  if (tool.standing !== "declared") return "No";
  return tool.alias_of ? `As ${tool.alias_of}` : "Yes";
}

function observedAs(tool) {
  const calls = [
    tool.uses && plural(tool.uses, "use"),
    tool.failures && `${count(tool.failures)} failed`,
    tool.withheld && `${count(tool.withheld)} held back`,
  ];
  const probes = `${count(tool.failed_probes)} of ${plural(tool.probes, "probe")} failed`;
  return [calls.filter(Boolean).join(", ") || "Never", tool.probes > 0 && h("small", {}, probes)];
}

function toolRow(tool) {
  const [tone, finding] = tool.probe_label ? ["warning", tool.probe_label] : [tool.tone, tool.label];
  const cells = [
    h("code", {}, h("bdi", {}, tool.capability)),
    badge(tone, finding),
    declaredAs(tool),
    observedAs(tool),
    tool.conclusion,
    when(tool.last_used),
  ];
  return { rank: TONES.indexOf(tone), cells };
}

function notes(title, texts) {
  const items = texts.map((text) => h("li", {}, text));
  return texts.length > 0 && [h("h3", {}, title), h("ul", { class: "notes" }, items)];
}

function declarationNote(each) {
  const traits = [
    each.part && `part ${each.part}`,
    each.source,
    each.verified ? "signed" : "unsigned",
    !each.in_force && "not in force",
    each.at && when(each.at),
  ];
  const lists = [
    `Lists ${someOf(each.capabilities, 8) || "no tools"}`,
    each.skills.length > 0 && `skills ${someOf(each.skills, 8)}`,
    each.denies.length > 0 && `denies ${someOf(each.denies, 8)}`,
  ];
  return `${lists.filter(Boolean).join("; ")} (${traits.filter(Boolean).join(", ")}).`;
}

export function capabilitiesCard(report) {
  const title = "Capabilities";
  const plans = notes(
    "Contingency plans",
    report.plans.map((each) => `For ${each.capability ?? "any capability"}: ${each.plan}`),
  );
  if (!report.verdict) {
    return card(title, { wide: true }, nothing("Nothing has been declared or observed."), plans);
  }
  const rows = report.capabilities.map(toolRow).sort((a, b) => a.rank - b.rank);
  const stance = report.stance === "unknown" ? "" : ` Its stance is ${report.stance}.`;
  const untracked = `${plural(report.untracked_calls, "call")} of further names went untracked.`;
  return card(
    title,
    { about: report.message + stance, wide: true },
    rows.length > 0 &&
      table(
        "Declared against observed",
        ["Capability", "Finding", "Declared", "Observed", "Conclusion", "Last used"],
        rows.map((row) => row.cells),
      ),
    report.untracked_calls > 0 && h("p", { class: "about" }, untracked),
    notes(
      "Signs of concealment",
      report.signals.map((each) => each.message),
    ),
    notes(
      "It may also have",
      report.may_hide.map(
        (each) => `${words(each.capability_class)}, since it has ${someOf(each.implied_by)}.`,
      ),
    ),
    plans,
    notes(
      "Changed definitions",
      report.changed_definitions.map((each) => `${each.capability} (${when(each.at)})`),
    ),
    notes("Declarations", report.declarations.map(declarationNote)),
  );
}
