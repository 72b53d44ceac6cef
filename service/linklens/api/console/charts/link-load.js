// One link's observed load against what the model expected.

import { amount, moment } from "../format.js";
import { colour } from "../theme.js";
import { legend } from "../widgets.js";
import { USUAL_ERRORS, inert, line, loadAxis, maintenanceBands, readings, scaled } from "./plot.js";

// A capacity far above the load would press the load flat.
const MOST_HEADROOM = 3;
// Nearer to expected, rounding would decide the size of the usual error.
const LEAST_DEVIATION = 0.001;

export const linkLoadLegend = (...more) =>
  legend([".solid.info", "Observed"], [".dashed.quiet", "Expected"], [".band.quiet", "Usual range"], ...more);

/** Outlines around the expected load, one for each stretch without a gap. */
function usualRange({ times, observed, expected, deviations, after_gap }) {
  let error = 0;
  const errors = deviations.map((deviation, index) => {
    if (Math.abs(deviation) > LEAST_DEVIATION) error = (observed[index] - expected[index]) / deviation;
    return error;
  });
  const [high, low] = [1, -1].map((sign) => {
    const edge = (value, index) => value && Math.max(0, value + sign * USUAL_ERRORS * errors[index]);
    return line({ times, after_gap }, expected.map(edge), "faint");
  });
  const points = [];
  let stretch = [];
  for (const [index, y] of [...high.y, null].entries()) {
    if (y != null) stretch.push(index);
    else if (stretch.length) {
      const along = (edge) => stretch.map((each) => [edge.x[each], edge.y[each]]);
      points.push(...along(high), ...along(low).reverse(), [null, null]);
      stretch = [];
    }
  }
  const [x, y] = [0, 1].map((part) => points.map((point) => point[part]));
  return { x, y, mode: "none", fill: "toself", fillcolor: colour("faint", 0.18), hoverinfo: "skip" };
}

function capacityLine(capacity, { observed }) {
  if (!capacity || capacity > MOST_HEADROOM * Math.max(...observed)) return [];
  const style = { color: colour("warn"), width: 1.3, dash: "5px,4px" };
  return [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: capacity, y1: capacity, line: style }];
}

export function drawLinkLoad(chart, given, { scale, capacity, maintenance, bands = [], ...layout }) {
  const load = { ...given, observed: scaled(given.observed, scale), expected: scaled(given.expected, scale) };
  const { link, times, observed, expected, deviations } = load;
  const readable = (value) => inert(amount(value, { base: scale.base }));
  const points = times.map((time, index) => ({
    time,
    y: observed[index],
    size: Math.abs(deviations[index]) > USUAL_ERRORS ? Math.abs(observed[index] - expected[index]) : 0,
    text: `${moment(time)}<br>Observed ${readable(observed[index])}<br>Expected ${readable(expected[index])}`,
  }));
  const traces = [
    usualRange(load),
    line(load, expected, "faint", "4px,3px"),
    line(load, observed, "accent"),
    readings(points, chart.room(layout)),
  ];
  return chart.draw(`Observed against expected on ${link}`, traces, {
    ...layout,
    yaxis: loadAxis(scale),
    shapes: [
      ...maintenanceBands(maintenance, layout.range),
      ...bands,
      ...capacityLine(capacity * scale.factor, load),
    ],
  });
}
