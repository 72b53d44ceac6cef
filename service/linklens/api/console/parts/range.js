// The period that the overview shows. It counts back from the newest window, as a replay can be years old.

import { choose } from "../address.js";
import { h } from "../dom.js";
import { DAY, HOUR, iso, moment, seconds } from "../format.js";
import { button, choice } from "../widgets.js";

const LENGTHS = new Map([
  ["6h", 6 * HOUR],
  ["24h", DAY],
  ["7d", 7 * DAY],
  ["30d", 30 * DAY],
  ["1y", 365 * DAY],
  ["All", Infinity],
]);
const DEFAULT_PRESET = "7d";
const LEAST_WINDOWS = 4;

function extent({ state, window_seconds }) {
  return { start: seconds(state.first_window), end: seconds(state.last_window) + window_seconds };
}

function inWholeWindows({ window_seconds: step }, start, end) {
  return { start: Math.floor(start / step) * step, end: Math.ceil(end / step) * step };
}

/** {start, end} in Unix seconds, with the `preset` if the period follows the newest window. */
export function chosenRange(network, query) {
  const all = extent(network);
  const [start, end] = [query.from ?? all.start, query.to ?? all.end].map(seconds);
  if ((query.from || query.to) && end > start) return inWholeWindows(network, start, end);
  const preset = LENGTHS.has(query.range) ? query.range : DEFAULT_PRESET;
  return { start: Math.max(all.start, all.end - LENGTHS.get(preset)), end: all.end, preset };
}

export const rangeQuery = ({ start, end }) => ({ range: null, from: iso(Math.max(0, start)), to: iso(end) });

/** Shows a period, moved and cut to lie within the data. */
export function zoomTo(network, { start, end }) {
  const all = extent(network);
  const length = Math.min(all.end - all.start, Math.max(end - start, LEAST_WINDOWS * network.window_seconds));
  const first = Math.min(Math.max(all.start, (start + end - length) / 2), all.end - length);
  choose(rangeQuery(inWholeWindows(network, first, first + length)));
}

export function rangePicker(network, { start, end, preset }) {
  const length = end - start;
  const step = (symbol, label, early, late) =>
    button(symbol, () => zoomTo(network, { start: start + early * length, end: end + late * length }), {
      "aria-label": label,
      title: label,
    });
  return [
    choice("Period", [...LENGTHS.keys()], preset, (range) => choose({ range, from: null, to: null })),
    h(
      "div.joined",
      step("←", "Earlier", -0.5, -0.5),
      step("−", "Zoom out", -0.5, 0.5),
      step("+", "Zoom in", 0.25, -0.25),
      step("→", "Later", 0.5, 0.5),
    ),
    h("span.faint", `${moment(start)} to ${moment(end)}`),
  ];
}
