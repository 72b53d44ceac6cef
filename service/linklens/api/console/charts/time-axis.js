// An axis of Unix seconds, marked at round times of the chosen zone. Plotly's own dates know no zones.

import { DAY, HOUR, MINUTE } from "../format.js";
import { fromWallClock, wallClock } from "../zone.js";

const STEPS = [
  ...[1, 5, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14, 28, 56, 91, 182, 364].map((count) => count * DAY),
];
const TICK_PIXELS = 62;
const DAY_NAME = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

function tickTimes({ start, end }, step) {
  const [first, last] = [start, end].map((time) => Date.parse(`${wallClock(time)}Z`) / 1000 / step);
  const times = [];
  for (let count = Math.ceil(first); count <= last; count++)
    times.push(fromWallClock(new Date(count * step * 1000).toISOString().slice(0, 19)));
  // The hour that daylight saving skips falls on the next.
  return [...new Set(times)];
}

/** The finer part of a time, and the coarser that is shown only where it changes. */
function tickParts(time, step) {
  const clock = wallClock(time);
  const day = DAY_NAME.format(new Date(`${clock}Z`));
  return step < DAY ? [clock.slice(11, step < MINUTE ? 19 : 16), day] : [day, clock.slice(0, 4)];
}

export function timeAxis(range, pixels) {
  const least = ((range.end - range.start) * TICK_PIXELS) / pixels;
  const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const tickvals = tickTimes(range, step);
  const parts = tickvals.map((time) => tickParts(time, step));
  const ticktext = parts.map(([fine, coarse], index) =>
    coarse === parts[index - 1]?.[1] ? fine : `${fine}<br>${coarse}`,
  );
  return { type: "linear", range: [range.start, range.end], tickvals, ticktext, tickangle: 0 };
}
