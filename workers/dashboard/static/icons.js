// Line icons on a 16-unit grid. They decorate: the words beside them carry the meaning.

import { svg } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  halt: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4ZM5.25 8h5.5",
  accused: `${RING}M5.9 5.9l4.2 4.2m0-4.2l-4.2 4.2`,
  warning: "M8 2l6.5 11.5h-13ZM8 6.6v3M8 11.5v.1",
  unknown: "M5.5 5.7a2.5 2.5 0 1 1 3.9 2.1C8.5 8.4 8 8.9 8 10M8 12.8v.1",
  calibrated: `${RING}M5.25 8.2l1.9 1.9l3.6-4`,
  retired: `${RING}M3.7 12.3l8.6-8.6`,
  info: `${RING}M8 7.5V11M8 5.1v.1`,
  ended: "M3 8.5l3.3 3.3L13 4.5",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 1 0 0-9.5M10.5 10.5l3.5 3.5",
  back: "M9.5 3.5L5 8l4.5 4.5",
  close: "M4.5 4.5l7 7m0-7l-7 7",
  discount: "M2 4.5l4.5 4.5l2.5-2.5l5 5m0-3.5v3.5h-3.5",
  theme: "M13.5 9.5A6 6 0 0 1 6.5 2.5a6 6 0 1 0 7 7Z",
  logo: "M3 13L13 3M3 13c4 0 7.5-1 10-4",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
