// Each link's deviation from its expected load, over time.

import { counted, fixed, moment, seconds } from "../format.js";
import { colour } from "../theme.js";
import { legend } from "../widgets.js";
import { axisTime, inert, isNarrow } from "./plot.js";

// In usual residuals. Most of a calm link's peaks stay below the first, and should not draw the eye.
const CALM = 2;
const FULL = 8;
const ROW_PIXELS = 14;
const LEAST_PIXELS = 110;
const AXIS_PIXELS = 48;
const CHARACTER_PIXELS = 6.4;

export function heatmapLegend() {
  return legend([".block.bad", "Above expected"], [".block.info", "Below expected"]);
}

const longestLabel = () => (isNarrow() ? 13 : 30);

/** The width for the links' names. The charts above and below take it too, so that their times line up. */
export function labelWidth(links) {
  const longest = links.reduce((most, name) => Math.max(most, name.length), 8);
  return Math.ceil(16 + CHARACTER_PIXELS * Math.min(longest, longestLabel()));
}

/** Names tend to differ at both ends: the router first, the port and the direction last. */
function label(name) {
  const characters = [...name];
  if (characters.length <= longestLabel()) return name;
  const half = Math.floor((longestLabel() - 1) / 2);
  return [...characters.slice(0, half), "…", ...characters.slice(-half)].join("");
}

function colourScale() {
  const calm = CALM / FULL / 2;
  return [
    [0, colour("accent")],
    [0.5 - calm, colour("inset")],
    [0.5 + calm, colour("inset")],
    [1, colour("bad")],
  ];
}

/** A picked cell has its link's name as `customdata`. */
export function drawHeatmap(chart, { buckets, links, deviations }, layout) {
  const edges = Array.from(
    { length: buckets.count + 1 },
    (_, index) => seconds(buckets.start) + index * buckets.step,
  );
  const moments = edges.map(moment);
  const hoverText = (name) => (value, index) =>
    `${inert(name)}<br>${moments[index]}<br>${fixed(Math.abs(value))} × its usual error ${value < 0 ? "below" : "above"} expected`;
  const rows = links.map((_, row) => row);
  const trace = {
    type: "heatmap",
    x: edges.map(axisTime),
    y: rows,
    z: deviations,
    text: links.map((name, row) => deviations[row].map(hoverText(name))),
    customdata: links.map((name, row) => deviations[row].map(() => name)),
    zmin: -FULL,
    zmax: FULL,
    ygap: 1,
    colorscale: colourScale(),
    showscale: false,
    hoverinfo: "text",
    hoverongaps: false,
  };
  return chart.draw(`Deviations of ${counted(links.length, "link")}`, buckets.count ? [trace] : [], {
    ...layout,
    height: AXIS_PIXELS + Math.max(LEAST_PIXELS, ROW_PIXELS * links.length),
    yaxis: {
      range: [Math.max(1, links.length) - 0.5, -0.5],
      tickvals: rows,
      ticktext: links.map((name) => inert(label(name))),
      tickfont: { size: 10.5 },
      showgrid: false,
    },
  });
}
