// What all charts share: loading Plotly, zooming, pointing, and keeping users' text inert.

import { ApiError } from "../api.js";
import { h } from "../dom.js";
import facts from "../facts.js";
import { seconds } from "../format.js";
import { colour } from "../theme.js";
import { zoneName } from "../zone.js";
import { timeAxis } from "./time-axis.js";

const CONFIG = { displayModeBar: false, responsive: true, doubleClick: false, showTips: false };
const RIGHT_MARGIN = 12;
const FINGER_PIXELS = 14;
const POINTER_PIXELS = 4;

export const AXIS_WIDTH = 52;
/** A load within so many of its usual errors is nothing to look at. */
export const USUAL_ERRORS = 3;
export const SAMPLED =
  "Over so long a period, this draws on the highest-scoring windows. Zoom in for all of them.";

let loading;

/** Plotly is megabytes, so pages without a chart do not wait for it. */
function loadPlotly() {
  return (loading ??= new Promise((resolve, reject) => {
    const onerror = () => {
      loading = null;
      reject(new ApiError(0));
    };
    document.head.append(
      h("script", { src: `console/plotly-${facts.plotlyVersion}.js`, onload: resolve, onerror }),
    );
  }));
}

/** Plotly reads tags, entities, %{templates} and $TeX$ in its text, and decodes numeric entities last. */
export const inert = (text) => text.replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`);

const isTouched = () => matchMedia("(pointer: coarse)").matches;

export const isNarrow = () => matchMedia("(max-width: 700px)").matches;

export function releaseCharts(container) {
  for (const element of container.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(element);
}

/** In the unit without a prefix, so that the axis can add its own. */
export const scaled = (values, { factor }) => values.map((value) => value && value * factor);

export function loadAxis({ base }) {
  return {
    rangemode: "tozero",
    exponentformat: "SI",
    minexponent: 2,
    title: { text: inert(base), standoff: 6 },
  };
}

/** A line that breaks before each point that is `after_gap`. A point without neighbours becomes a dot. */
export function line({ times, after_gap }, values, tone, dash) {
  const color = colour(tone);
  const points = times.flatMap((time, index) => {
    const point = { x: seconds(time), y: values[index] };
    return after_gap[index] ? [{ x: point.x, y: null }, point] : [point];
  });
  const size = points.map((_, index) => ((points[index - 1]?.y ?? points[index + 1]?.y) == null ? 4 : 0));
  return {
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    mode: "lines+markers",
    line: { color, dash, width: dash ? 1.3 : 1.5, simplify: false },
    marker: { size, color, opacity: 1, line: { width: 0 } },
    hoverinfo: "skip",
  };
}

/**
 * For each point, the one that is meant by pointing at it. Nobody aims at the calm beside a spike, so that is
 * the largest within reach if the point is under half of it. Calm points have a size of 0.
 */
export function meantPoints(places, sizes) {
  const reach = isTouched() ? FINGER_PIXELS : POINTER_PIXELS;
  return sizes.map((size, own) => {
    let largest = own;
    for (const step of [-1, 1])
      for (let other = own; Math.abs(places[other] - places[own]) <= reach; other += step)
        if (sizes[other] > sizes[largest]) largest = other;
    return sizes[largest] > 2 * size ? largest : own;
  });
}

/** An unseen trace that answers the pointer, from points of {time, y, size, text, picked}. */
export function readings(points, { pixelsAt }) {
  const meant = meantPoints(
    points.map(({ time }) => pixelsAt(seconds(time))),
    points.map(({ size }) => size),
  );
  const kept = points.filter((_, index) => meant[index] === index);
  return {
    x: kept.map(({ time }) => seconds(time)),
    y: kept.map(({ y }) => y),
    text: kept.map(({ text }) => text),
    customdata: kept.map(({ picked }) => picked),
    mode: "markers",
    marker: { opacity: 0, size: 1 },
    hoverinfo: "text",
  };
}

/** Shades a period. The outline keeps a short one visible in a long range. */
export function band({ start, end }, tone) {
  const [x0, x1] = [start, end].map(seconds);
  const outline = { width: 1, color: colour(tone, 0.3) };
  return { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, fillcolor: colour(tone, 0.14), line: outline };
}

export function maintenanceBands(periods, range) {
  const spans = periods.flatMap((each) => each.occurrences.map(([start, end]) => ({ start, end })));
  const shown = spans.filter(({ start, end }) => seconds(end) > range.start && seconds(start) < range.end);
  return shown.map((period) => band(period, "planned"));
}

function layoutOf({ range, height, left, yaxis, ...more }, pixels, canZoom) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("faint") };
  const axis = { gridcolor: colour("line", 0.7), zeroline: false, ticks: "", ticklabelstandoff: 4 };
  return {
    height,
    font,
    margin: { l: left, r: RIGHT_MARGIN, t: 8, b: 40 },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    showlegend: false,
    hovermode: "x",
    // On a touch screen a drag must scroll the page.
    dragmode: canZoom && !isTouched() && "zoom",
    hoverlabel: {
      align: "left",
      bgcolor: colour("inset"),
      bordercolor: colour("edge"),
      font: { ...font, size: 12, color: colour("text") },
    },
    xaxis: { ...axis, ...timeAxis(range, pixels), fixedrange: !canZoom },
    yaxis: { ...axis, fixedrange: true, ...yaxis },
    ...more,
  };
}

/** `onZoom` gets {start, end}, and `onPick` the point that was clicked. */
export function plot({ onZoom, onPick } = {}) {
  const element = h("div.plot", { role: "img" });
  let shownRange;

  function listen() {
    element.on("plotly_click", ({ points }) => onPick?.(points[0]));
    element.on("plotly_relayout", ({ "xaxis.range[0]": start, "xaxis.range[1]": end }) => {
      if (start == null || end == null) return;
      const address = location.hash;
      onZoom({ start, end });
      // At the closest zoom no new data comes to put the axis right.
      if (location.hash === address) window.Plotly.relayout(element, { "xaxis.range": [...shownRange] });
    });
  }

  /** The width within the axes, and where in it a time falls. */
  function room({ range, left }) {
    const pixels = Math.max(100, element.clientWidth - left - RIGHT_MARGIN);
    const pixelsAt = (time) => ((time - range.start) / (range.end - range.start)) * pixels;
    return { pixels, pixelsAt };
  }

  async function draw(description, traces, layout) {
    element.ariaLabel = description;
    element.style.height = `${layout.height}px`;
    await loadPlotly();
    if (!element.isConnected) return;
    await window.Plotly.react(
      element,
      traces,
      layoutOf(layout, room(layout).pixels, Boolean(onZoom)),
      CONFIG,
    );
    if (!shownRange) listen();
    shownRange = [layout.range.start, layout.range.end];
  }

  return { element, room, draw };
}

/** Makes a function that runs `draw` only when the network's data, the look or the `choices` changed. */
export function whenChanged() {
  let drawn;
  return async (network, choices, draw) => {
    const { windows, last_window, model_version } = network.state;
    const data = [windows, last_window, model_version, network.links, network.unit];
    const key = JSON.stringify([data, choices, colour("card"), innerWidth, zoneName()]);
    if (key === drawn) return;
    const pending = (drawn = Symbol());
    await draw();
    if (drawn === pending) drawn = key;
  };
}
