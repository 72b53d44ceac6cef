// Each link's deviation from its expected load, over time.

import { counted, fixed, moment, seconds } from "../format.js";
import { colour } from "../theme.js";
import { AXIS_WIDTH, USUAL_ERRORS, inert, isNarrow, meantPoints } from "./plot.js";

// In usual errors. Colour is for what lies beyond the usual range.
const FULL = 8;
// A narrower cell can vanish between two pixels.
const CELL_PIXELS = 3;
const ROW_PIXELS = 14;
// Between a row and the next one's name.
const SPACING_PIXELS = 8;
const LEAST_PIXELS = 110;
const AXIS_PIXELS = 48;
const CHARACTER_PIXELS = 6.4;
const LONGEST_BESIDE = 36;

/**
 * Any part of a name can be the one that tells it from the next, so none is cut. Names that do not fit beside
 * their rows stand above them. The charts above and below take the same `left`, so that their times line up.
 */
export function labelPlacement(links) {
  const longest = links.reduce((most, name) => Math.max(most, name.length), 8);
  return isNarrow() || longest > LONGEST_BESIDE
    ? { left: AXIS_WIDTH, isAbove: true }
    : { left: Math.ceil(16 + CHARACTER_PIXELS * longest), isAbove: false };
}

export const mostColumns = (chart, layout) => Math.floor(chart.room(layout).pixels / CELL_PIXELS);

function labelLines(name, pixels) {
  return name.match(new RegExp(`.{1,${Math.max(1, Math.floor(pixels / CHARACTER_PIXELS))}}`, "gsu"));
}

function colourScale() {
  const calm = USUAL_ERRORS / FULL / 2;
  return [
    [0, colour("accent")],
    [0.5 - calm, colour("inset")],
    [0.5 + calm, colour("inset")],
    [1, colour("bad")],
  ];
}

function hoverTexts(name, deviations, edges, pixelsAt) {
  const sizes = deviations.map((value) => (Math.abs(value) > USUAL_ERRORS ? Math.abs(value) : 0));
  return meantPoints(edges.map(pixelsAt), sizes).map((index) => {
    const value = deviations[index];
    const side = value < 0 ? "below" : "above";
    return `${name}<br>${moment(edges[index])}<br>${fixed(Math.abs(value))} × its usual error ${side} expected`;
  });
}

/** A picked cell has its link's name as `customdata`. */
export function drawHeatmap(chart, { buckets, links, deviations }, { isAbove, ...layout }) {
  const { pixels, pixelsAt } = chart.room(layout);
  const edges = Array.from(
    { length: buckets.count + 1 },
    (_, index) => seconds(buckets.start) + index * buckets.step,
  );
  const lines = links.map((name) => labelLines(name, pixels));
  const labels = lines.map((each) => each.map(inert).join("<br>"));
  const labelPixels = isAbove ? ROW_PIXELS * Math.max(1, ...lines.map((each) => each.length)) : 0;
  const gap = labelPixels && labelPixels + SPACING_PIXELS;
  const rows = links.map((_, row) => row);
  const trace = {
    type: "heatmap",
    x: edges,
    y: rows,
    z: deviations,
    text: rows.map((row) => hoverTexts(labels[row], deviations[row], edges, pixelsAt)),
    customdata: links.map((name, row) => deviations[row].map(() => name)),
    zmin: -FULL,
    zmax: FULL,
    ygap: gap || 1,
    colorscale: colourScale(),
    showscale: false,
    hoverinfo: "text",
    hoverongaps: false,
  };
  const shift = labelPixels && (ROW_PIXELS + labelPixels) / 2 / (ROW_PIXELS + gap);
  return chart.draw(`Deviations of ${counted(links.length, "link")}`, buckets.count ? [trace] : [], {
    ...layout,
    hovermode: "closest",
    height: AXIS_PIXELS + Math.max(LEAST_PIXELS, (ROW_PIXELS + gap) * (links.length + shift)),
    yaxis: {
      range: [Math.max(1, links.length) - 0.5, -0.5 - shift],
      tickvals: rows.map((row) => row - shift),
      ticktext: labels,
      tickfont: { size: 10.5 },
      showgrid: false,
      ...(isAbove && { ticklabelposition: "inside", ticklabelstandoff: 0, ticklabeloverflow: "allow" }),
    },
  });
}
