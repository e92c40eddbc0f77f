// Figures and times for people. No data is a dash, never a zero.

export const NO_DATA = "–";
export const LONGEST_ID = 256;

const GROUPED = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const DATE_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});

export function count(value) {
  return value == null ? NO_DATA : GROUPED.format(value);
}

export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function decimal(value) {
  return value == null ? NO_DATA : value.toFixed(3);
}

/** Only certainty is shown as 0% or 100%. */
export function percent(value) {
  if (value == null) return NO_DATA;
  const whole = Math.round(value * 100);
  if (whole === 100 && value < 1) return ">99%";
  return whole === 0 && value > 0 ? "<1%" : `${whole}%`;
}

/** Finer than `percent`, for shares of a few points. */
export function rate(value) {
  return value == null ? NO_DATA : `${(100 * value).toFixed(1)}%`;
}

export function withSign(value, digits) {
  const size = Math.abs(value).toFixed(digits);
  return Number(size) ? `${value > 0 ? "+" : "−"}${size}` : size;
}

/** A difference between two shares, in signed percentage points. */
export function points(value) {
  return value == null ? NO_DATA : withSign(Math.round(value * 100), 0);
}

export function gapOf(figures) {
  return figures.accuracy == null ? null : figures.mean_confidence - figures.accuracy;
}

export function powerOfTen(exponent) {
  if (exponent > 6 || exponent < -3) return `1e${Math.round(exponent)}`;
  return (10 ** exponent).toLocaleString("en", { maximumSignificantDigits: 3 });
}

/** Local time, always with its date: a page stays open past midnight. The epoch means undated. */
export function when(at) {
  const date = new Date(at ?? 0);
  return date.getTime() ? DATE_TIME.format(date) : NO_DATA;
}

export function someOf(names, most = 3) {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${count(rest)} more` : "");
}
