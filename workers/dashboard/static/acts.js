// What an operator can do: each act's words, its fields, and the event that they make.
//
// `fields(given, report)` has what the button settled, and the peer's report if it named one.
// `event(values)` turns the form's values into the event's, where they differ.

import { get } from "./api.js";
import { peersLike } from "./compare.js";
import { h } from "./dom.js";
import { field, idInput, select } from "./forms.js";
import { gravestFirst } from "./status.js";
import { headline } from "./words.js";

const HOUR_MS = 3_600_000;
const LONGEST_PLAN = 8192;
const SPANS = [
  ["1", "1 hour"],
  ["8", "8 hours"],
  ["24", "1 day"],
  ["168", "1 week"],
  ["720", "30 days"],
];
// Long past on any clock.
const TAKEN_BACK = "2000-01-01T00:00:00Z";

export const ACTS = {
  acknowledge: {
    verb: "Acknowledge",
    about: "Nobody is paged for a while, unless it gets worse. The alert and any discount stand.",
    fields(given, report) {
      const canUndo = report.alerts.some((alert) => alert.acknowledged);
      const spans = canUndo ? [...SPANS, ["0", "No longer: take it back"]] : SPANS;
      return [alertField(given, report), field("For", select("hours", spans, "24"))];
    },
    event({ hours, ...values }) {
      const until = new Date(Date.now() + hours * HOUR_MS).toISOString();
      return { ...values, until: hours > 0 ? until : TAKEN_BACK };
    },
  },
  pardon: {
    verb: "Pardon",
    about:
      "This ends a finding that you judge unfair. The peer has to earn trust again, and its " +
      "figures and strikes stay. If the outcomes were wrong, void them instead.",
    fields: (given, report) => alertField(given, report),
  },
  contingency_plan: {
    verb: "File a plan",
    about: "A plan says what to do if the peer turns out to have a tool. It lifts a halt.",
    fields(given, { capabilities }) {
      const signs = capabilities.signals.map((each) => each.capability);
      const suggest = () => [...new Set([...signs, ...capabilities.undeclared])].filter(Boolean);
      const plan = h("textarea", {
        name: "plan",
        required: true,
        maxlength: LONGEST_PLAN,
        rows: 3,
      });
      return [
        field("Plan", plan),
        field("For the tool", idInput("capability", null, { suggest, placeholder: "Any tool" })),
      ];
    },
  },
  new_version: {
    verb: "Mark a new version",
    about: "The peer has been replaced. Its detector starts afresh, and its figures are kept.",
    fields(given, { versions }) {
      const suggest = () => versions.versions.map((each) => each.version).filter(Boolean);
      const hint = "As its claims name it. Those of older versions then do not count against it.";
      return field("Version", idInput("version", null, { suggest, placeholder: "Optional" }), hint);
    },
  },
  retire: {
    verb: "Retire",
    about:
      "Its alerts end and its stakes are released. If it acts again, its whole record is back.",
    fields: () => null,
  },
  void_window: {
    verb: "Void outcomes",
    about:
      "This takes out the outcomes that came in a window. It cannot be undone, but the right " +
      "outcomes can then be sent.",
    fields({ peer_id, resolver_id }, report) {
      const any = (name, value, suggest) => idInput(name, value, { suggest, placeholder: "Any" });
      const resolvers = async () => {
        const { resolvers } = await get("resolvers");
        return resolvers.map((each) => each.resolver_id).filter(Boolean);
      };
      const domains = () => report?.calibration.domains.map((each) => each.domain) ?? [];
      return [
        field("From, local time", timeInput("start", Date.now() - HOUR_MS)),
        field("Until", timeInput("end", Date.now() + 1000)),
        field("Resolver", any("resolver_id", resolver_id, resolvers)),
        field("Domain", any("domain", null, domains)),
        !peer_id &&
          field(
            "Peer",
            any("peer_id", null, (values) => peersLike(values.peer_id)),
          ),
      ];
    },
    // Outcomes that come after the preview stay, even where the window ends later.
    event: ({ start, end, ...values }) => ({
      ...values,
      start: new Date(start).toISOString(),
      end: new Date(Math.min(new Date(end), Date.now())).toISOString(),
    }),
  },
};

function alertField({ alert_id = "" }, { alerts }) {
  const options = gravestFirst(alerts).map((alert) => [alert.alert_id, headline(alert)]);
  // One that has just ended must not turn into all the others.
  if (alert_id && !options.some(([id]) => id === alert_id))
    options.push([alert_id, "It has ended"]);
  return field("Alert", select("alert_id", [["", "All of its alerts"], ...options], alert_id));
}

function timeInput(name, time) {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  const value = local.toISOString().slice(0, 19);
  return h("input", { type: "datetime-local", name, value, step: 1, required: true });
}
