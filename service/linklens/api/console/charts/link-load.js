// One link's observed load against what the model expected.

import { amount, moment } from "../format.js";
import { colour } from "../theme.js";
import { legend } from "../widgets.js";
import { inert, line, maintenanceBands } from "./plot.js";

export function linkLoadLegend(...more) {
  return legend([".solid.info", "Observed"], [".dashed.quiet", "Expected"], ...more);
}

export function drawLinkLoad(chart, load, buckets, { unit, maintenance, bands = [], ...layout }) {
  const { link, times, observed, expected } = load;
  const readable = (value) => inert(amount(value, unit));
  const texts = times.map(
    (time, index) =>
      `${moment(time)}<br>Observed ${readable(observed[index])}<br>Expected ${readable(expected[index])}`,
  );
  const traces = [
    line(times, expected, buckets, { color: colour("faint"), width: 1.3, dash: "4px,3px" }),
    line(times, observed, buckets, { color: colour("accent"), width: 1.6 }, texts),
  ];
  return chart.draw(`Observed against expected on ${link}`, traces, {
    ...layout,
    hovermode: "x",
    yaxis: {
      rangemode: "tozero",
      exponentformat: "SI",
      minexponent: 2,
      title: { text: inert(unit ?? ""), standoff: 6 },
    },
    shapes: [...maintenanceBands(maintenance, layout.range), ...bands],
  });
}
