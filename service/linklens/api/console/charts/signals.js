// A link's packets, errors and discards, and the loss on a cable or in a device.

import { amount, moment, percent } from "../format.js";
import { inert, line, loadAxis, readings, scaled } from "./plot.js";

export const SIGNALS = {
  packets: { factor: 1, base: "packet/s" },
  errors: { factor: 1, base: "error/s" },
  discards: { factor: 1, base: "discard/s" },
};

/** Each of `lines` is [values, tone, dash]. The first answers the pointer. */
function drawLines(chart, description, steps, lines, textAt, { bands = [], ...layout }) {
  const [[values]] = lines;
  const point = (time, at) => ({ time, y: values[at], size: 0, text: `${moment(time)}<br>${textAt(at)}` });
  const traces = lines.map((each) => line(steps, ...each)).reverse();
  traces.push(readings(steps.times.map(point), chart.room(layout)));
  return chart.draw(description, traces, { ...layout, shapes: bands });
}

export function drawSignal(chart, load, signal, given) {
  const textAt = (index) => amount(load.observed[index], SIGNALS[signal]);
  // The prefix in "1.5m" would be read as millions.
  const isRare = load.observed.every((value) => value < 1);
  const layout = { ...given, yaxis: { ...loadAxis(SIGNALS[signal]), ...(isRare && { tickformat: "~g" }) } };
  return drawLines(chart, `The ${signal} of ${load.link}`, load, [[load.observed, "accent"]], textAt, layout);
}

/** The two ends on one chart, and on another their difference, which is often too small to see on the first. */
export function drawPassage([ends, loss], passage, place, { scale, ...layout }) {
  const { sent, arrived, in_packets } = passage;
  const unit = in_packets ? SIGNALS.packets : scale;
  const yaxis = loadAxis(unit);
  const lost = sent.map((value, index) => (value ? 1 - arrived[index] / value : null));
  const both = (index) =>
    `In ${inert(amount(sent[index], unit))}<br>Out ${inert(amount(arrived[index], unit))}`;
  const lines = [
    [scaled(arrived, unit), "accent"],
    [scaled(sent, unit), "faint", "4px,3px"],
  ];
  return Promise.all([
    drawLines(ends, `What went into and came out of ${place}`, passage, lines, both, { ...layout, yaxis }),
    drawLines(loss, `The share lost at ${place}`, passage, [[lost, "bad"]], (index) => percent(lost[index]), {
      ...layout,
      yaxis: { rangemode: "tozero", tickformat: ".2~p" },
    }),
  ]);
}
