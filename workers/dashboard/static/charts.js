// The peer page's charts, as SVG.

import { svg } from "./dom.js";
import { count, percent, plural, powerOfTen } from "./format.js";

const [WIDTH, HEIGHT] = [440, 270];
const [LEFT, RIGHT, TOP, BOTTOM] = [56, 422, 12, 228];

function scale(low, high, from, to) {
  return (value) => Number((from + ((value - low) / (high - low)) * (to - from)).toFixed(1));
}

/** An axis is { at: its scale, ticks, format, title }. */
function chart(label, across, up, ...marks) {
  const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    up.ticks.map((tick) => [
      svg("path", { class: "rule", d: `M${LEFT} ${up.at(tick)}H${RIGHT}` }),
      text(LEFT - 8, up.at(tick) + 4, "end", up.format(tick)),
    ]),
    across.ticks.map((tick) => text(across.at(tick), BOTTOM + 17, "middle", across.format(tick))),
    text((LEFT + RIGHT) / 2, HEIGHT - 5, "middle", across.title),
    svg("g", { transform: "rotate(-90)" }, text(-(TOP + BOTTOM) / 2, 11, "middle", up.title)),
    marks,
  );
}

export function reliabilityChart(bins, tolerance) {
  const [x, y] = [scale(0, 1, LEFT, RIGHT), scale(0, 1, BOTTOM, TOP)];
  const ticks = [0, 0.25, 0.5, 0.75, 1];
  const far = 1 - tolerance;
  const band = [
    [0, 0],
    [0, tolerance],
    [far, 1],
    [1, 1],
    [1, far],
    [tolerance, 0],
  ];
  const most = Math.max(...bins.map((bin) => bin.count));
  const mark = (bin) => {
    const [says, low, high] = [bin.mean_confidence, bin.accuracy_low, bin.accuracy_high];
    const outside = high < says - tolerance || low > says + tolerance;
    const cap = (share) => `M${x(says) - 4} ${y(share)}h8`;
    const r = (2.5 + 3.5 * Math.sqrt(bin.count / most)).toFixed(1);
    const figures = `right ${percent(bin.accuracy)} (${percent(low)} to ${percent(high)})`;
    return svg(
      "g",
      { class: outside ? "bin outside" : "bin" },
      svg("title", {}, `${plural(bin.count, "claim")}: says ${percent(says)}, ${figures}`),
      svg("path", { d: `M${x(says)} ${y(low)}V${y(high)}${cap(low)}${cap(high)}` }),
      svg("circle", { cx: x(says), cy: y(bin.accuracy), r }),
    );
  };
  return chart(
    "Reliability diagram: accuracy against stated confidence. The table below has its figures.",
    { at: x, ticks, format: percent, title: "Stated confidence" },
    { at: y, ticks, format: percent, title: "Share that was true" },
    svg("polygon", { class: "band", points: band.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    svg("path", { class: "ideal", d: `M${LEFT} ${BOTTOM}L${RIGHT} ${TOP}` }),
    bins.map(mark),
  );
}

/** About five whole ticks from `low` to `high`, at a step of 1, 2 or 5 times a power of ten. */
function wholeTicks(low, high) {
  const rough = Math.max((high - low) / 6, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = [];
  for (let tick = Math.ceil(low / step) * step; tick <= high; tick += step) ticks.push(tick + 0);
  return ticks;
}

export function evidenceChart(series, threshold, spells) {
  const levels = series.map((point) => point.log10_evidence);
  const low = Math.floor(Math.min(...levels, 0));
  const high = Math.ceil(Math.max(...levels, threshold) + 0.5);
  const first = series[0].tested > 1 ? series[0].tested : 0;
  const last = Math.max(...series.map((point) => point.tested), first + 1);
  const [x, y] = [scale(first, last, LEFT, RIGHT), scale(low, high, BOTTOM, TOP)];
  const place = (tested, level) => `${x(tested)},${y(level)}`;
  // An accusation begins and ends in one step. A slope from the last mark would date it too early.
  const corners = ({ tested, log10_evidence: level, accused }, index) => {
    const before = series[index - 1];
    const turns = before && before.accused !== accused;
    return [...(turns ? [place(tested, before.log10_evidence)] : []), place(tested, level)];
  };
  // However short an accusation was, it stays wide enough to see.
  const shade = ({ start, end, release, sentence }) => {
    const width = Math.max(x(end ?? last) - x(start), 2).toFixed(1);
    const kind = release === "retracted" ? "undone" : "spell";
    const box = { class: kind, x: x(start), y: TOP, width, height: BOTTOM - TOP };
    return svg("rect", box, svg("title", {}, sentence));
  };
  const now = series.at(-1);
  return chart(
    `Evidence over time: now ${powerOfTen(now.log10_evidence)}. ` +
      `A peer is accused at ${powerOfTen(threshold)}.`,
    { at: x, ticks: wholeTicks(first, last), format: count, title: "Claims tested" },
    { at: y, ticks: wholeTicks(low, high), format: powerOfTen, title: "Evidence (log scale)" },
    spells.map(shade),
    svg("path", { class: "threshold", d: `M${LEFT} ${y(threshold)}H${RIGHT}` }),
    svg("polyline", { class: "series", points: series.flatMap(corners).join(" ") }),
    svg("circle", { class: "now", cx: x(now.tested), cy: y(now.log10_evidence), r: 3.5 }),
  );
}

const DAY_MS = 86_400_000;

/** Stated confidence and accuracy on each day that has scored claims. */
export function trendChart(days) {
  const number = (each) => Date.parse(each.day) / DAY_MS;
  const [first, last] = [number(days[0]), number(days.at(-1))];
  const least = Math.min(...days.flatMap((each) => [each.mean_confidence, each.accuracy]));
  const low = Math.max(Math.ceil(least * 4) - 1, 0) / 4;
  const [x, y] = [scale(first, last, LEFT + 12, RIGHT - 12), scale(low, 1, BOTTOM, TOP)];
  const step = Math.ceil((last - first) / 4);
  const ticks = [0, 1, 2, 3, 4].map((n) => last - n * step).filter((tick) => tick >= first);
  const date = (tick) => new Date(tick * DAY_MS).toISOString().slice(last - first > 300 ? 2 : 5, 10);
  const line = (kind, field) => {
    const spots = days.map((each) => [x(number(each)), y(each[field]), each]);
    const dot = ([cx, cy, each]) => {
      const text = `${each.day}: ${percent(each[field])} of ${plural(each.scored, "claim")}`;
      return svg("circle", { cx, cy, r: 3 }, svg("title", {}, text));
    };
    const points = spots.map(([cx, cy]) => `${cx},${cy}`).join(" ");
    return svg("g", { class: `trend ${kind}` }, svg("polyline", { points }), spots.map(dot));
  };
  return chart(
    "Stated confidence and accuracy by day. The table below has its figures.",
    { at: x, ticks, format: date, title: "Day, UTC" },
    { at: y, ticks: [0, 0.25, 0.5, 0.75, 1].filter((t) => t >= low), format: percent, title: "Share" },
    line("stated", "mean_confidence"),
    line("line", "accuracy"),
  );
}
