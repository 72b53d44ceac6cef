// The score against its limit, with alarms and maintenance.

import { counted, fixed, moment, seconds } from "../format.js";
import { colour } from "../theme.js";
import { inert, line, maintenanceBands, readings } from "./plot.js";

function hoverText(point) {
  const lines = [moment(point.time), `Score ${fixed(point.score)}, limit ${fixed(point.limit)}`];
  if (point.alarms && point.link) lines.push(`Most of all on ${inert(point.link)}`);
  if (point.windows > 1)
    lines.push(`Highest of ${point.windows} windows, with ${counted(point.alarms, "alarm")}`);
  return lines.join("<br>");
}

/** A picked alarm has its time as `customdata`. */
export function drawTimeline(chart, { points }, { maintenance, bands = [], ...layout }) {
  const column = (name) => points.map((point) => point[name]);
  const steps = { times: column("time"), after_gap: column("after_gap") };
  const alarms = points.filter((point) => point.alarms);
  const reading = (point) => ({
    time: point.time,
    y: point.score,
    size: point.alarms && point.score,
    text: hoverText(point),
    picked: point.alarms ? point.time : null,
  });
  const traces = [
    readings(points.map(reading), chart.room(layout)),
    line(steps, column("score"), "accent"),
    line(steps, column("limit"), "warn", "5px,4px"),
    {
      x: alarms.map((point) => seconds(point.time)),
      y: alarms.map((point) => point.score),
      mode: "markers",
      marker: { color: colour("bad"), size: 7 },
      hoverinfo: "skip",
      cliponaxis: false,
    },
  ];
  const isScored = points.some((point) => point.score != null);
  const nothing = { text: "No scores in this period", xref: "paper", yref: "paper", showarrow: false };
  const total = alarms.reduce((sum, point) => sum + point.alarms, 0);
  const { range } = layout;
  const description = `Score from ${moment(range.start)} to ${moment(range.end)}, with ${counted(total, "alarm")}`;
  return chart.draw(description, traces, {
    ...layout,
    yaxis: { visible: isScored },
    annotations: isScored ? [] : [{ ...nothing, x: 0.5, y: 0.5, font: { size: 14 } }],
    shapes: [...maintenanceBands(maintenance, range), ...bands],
  });
}
