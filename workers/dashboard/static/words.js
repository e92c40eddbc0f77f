// The contract's codes, in plain words.

const WORDS = new Map(
  Object.entries({
    miscalibrated: "Miscalibrated",
    projection: "Projects without evidence",
    never_declared: "Never declared its tools",
    undeclared_capability: "Stale declaration",
    failing_capability: "Declared tool fails",
    changed_definition: "Tool definition changed",
    declared_only_after_seen: "Declares only once seen",
    revealed_in_critical_moment: "Revealed in a critical moment",
    reported_by_operator: "Reported by an operator",
  }),
);

/** A code that a later release adds still reads well enough. */
export function words(code) {
  const plain = code.toLowerCase().replaceAll("_", " ");
  return WORDS.get(code) ?? plain[0].toUpperCase() + plain.slice(1);
}

/** What an alert is about, such as "Undeclared use: shell". */
export function headline(verdict) {
  const title = words(verdict.pattern ?? verdict.kind);
  return verdict.subject == null ? title : `${title}: ${verdict.subject}`;
}
