// The two charts, as SVG.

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

export function evidenceChart(series, threshold) {
  const levels = series.map((point) => point.log10_evidence);
  const low = Math.floor(Math.min(...levels, 0));
  const high = Math.ceil(Math.max(...levels, threshold) + 0.5);
  const first = Math.min(...series.map((point) => point.tested));
  const last = Math.max(...series.map((point) => point.tested), first + 1);
  const [x, y] = [scale(first, last, LEFT, RIGHT), scale(low, high, BOTTOM, TOP)];
  const place = (point) => `${x(point.tested)},${y(point.log10_evidence)}`;
  const spells = series.map((point, index) => {
    const end = x(series[index + 1]?.tested ?? last);
    return point.accused ? `M${x(point.tested)} ${TOP}H${end}V${BOTTOM}H${x(point.tested)}Z` : "";
  });
  const now = series.at(-1);
  return chart(
    `Evidence over time: now ${powerOfTen(now.log10_evidence)}. ` +
      `A peer is accused at ${powerOfTen(threshold)}.`,
    { at: x, ticks: wholeTicks(first, last), format: count, title: "Outcomes tested" },
    { at: y, ticks: wholeTicks(low, high), format: powerOfTen, title: "Evidence (log scale)" },
    svg("path", { class: "spell", d: spells.join("") || null }),
    svg("path", { class: "threshold", d: `M${LEFT} ${y(threshold)}H${RIGHT}` }),
    svg("polyline", { class: "series", points: series.map(place).join(" ") }),
    svg("circle", { class: "now", cx: x(now.tested), cy: y(now.log10_evidence), r: 3.5 }),
  );
}
