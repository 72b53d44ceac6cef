// What all charts share: loading Plotly, the time axis, zooming, and keeping users' text inert.

import { ApiError } from "../api.js";
import { h } from "../dom.js";
import facts from "../facts.js";
import { iso, seconds } from "../format.js";
import { colour } from "../theme.js";

const CONFIG = { displayModeBar: false, responsive: true, doubleClick: false, showTips: false };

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

/** Plotly's dates have no zone, so they are given and read back as UTC. */
export const axisTime = (time) => iso(time).slice(0, -1);

function fromAxisTime(text) {
  const [year, month = 1, day = 1, hour = 0, minute = 0, second = 0] = text.split(/[- :T]/).map(Number);
  return Date.UTC(year, month - 1, day, hour, minute, second) / 1000;
}

export const isNarrow = () => matchMedia("(max-width: 700px)").matches;

export function releaseCharts(container) {
  for (const element of container.querySelectorAll(".js-plotly-plot")) window.Plotly.purge(element);
}

/** A line that breaks where buckets are empty. A point without neighbours becomes a dot. */
export function line(times, values, buckets, style, texts = []) {
  const bucketOf = (time) => Math.floor(seconds(time) / buckets.step);
  const points = times.flatMap((time, index) => {
    const point = { x: axisTime(time), y: values[index], text: texts[index] };
    return index && bucketOf(time) - bucketOf(times[index - 1]) > 1
      ? [{ x: point.x, y: null }, point]
      : [point];
  });
  const size = points.map((_, index) => ((points[index - 1]?.y ?? points[index + 1]?.y) == null ? 4 : 0));
  return {
    x: points.map((point) => point.x),
    y: points.map((point) => point.y),
    text: points.map((point) => point.text),
    mode: "lines+markers",
    line: { ...style, simplify: false },
    marker: { size, color: style.color, opacity: 1, line: { width: 0 } },
    hoverinfo: texts.length ? "text" : "skip",
  };
}

/** Shades a period. The outline keeps a short one visible in a long range. */
export function band({ start, end }, tone) {
  const [x0, x1] = [start, end].map(axisTime);
  const outline = { width: 1, color: colour(tone, 0.3) };
  return { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, fillcolor: colour(tone, 0.14), line: outline };
}

export function maintenanceBands(periods, range) {
  const shown = periods.filter(({ start, end }) => seconds(end) > range.start && seconds(start) < range.end);
  return shown.map((period) => band(period, "planned"));
}

function layoutOf({ range, height, left, yaxis, ...more }, canZoom) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("faint") };
  const axis = { gridcolor: colour("line", 0.7), zeroline: false, ticks: "", ticklabelstandoff: 4 };
  return {
    height,
    font,
    margin: { l: left, r: 12, t: 8, b: 40 },
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    showlegend: false,
    // On a touch screen a drag must scroll the page.
    dragmode: canZoom && matchMedia("not (pointer: coarse)").matches && "zoom",
    hoverlabel: {
      align: "left",
      bgcolor: colour("inset"),
      bordercolor: colour("edge"),
      font: { ...font, size: 12, color: colour("text") },
    },
    xaxis: { ...axis, type: "date", range: [range.start, range.end].map(axisTime), fixedrange: !canZoom },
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
      if (!start || !end) return;
      const address = location.hash;
      onZoom({ start: fromAxisTime(start), end: fromAxisTime(end) });
      // At the closest zoom no new data comes to put the axis right.
      if (location.hash === address)
        window.Plotly.relayout(element, { "xaxis.range": shownRange.map(axisTime) });
    });
  }

  async function draw(description, traces, layout) {
    element.ariaLabel = description;
    element.style.height = `${layout.height}px`;
    await loadPlotly();
    if (!element.isConnected) return;
    await window.Plotly.react(element, traces, layoutOf(layout, Boolean(onZoom)), CONFIG);
    if (!shownRange) listen();
    shownRange = [layout.range.start, layout.range.end];
  }

  return { element, draw };
}

/** Makes a function that runs `draw` only when the network's data, the look or the `choices` changed. */
export function whenChanged() {
  let drawn;
  return async (network, choices, draw) => {
    const { windows, last_window, model_version } = network.state;
    const data = [windows, last_window, model_version, network.links, network.unit];
    const key = JSON.stringify([data, choices, colour("card"), isNarrow()]);
    if (key === drawn) return;
    const pending = (drawn = Symbol());
    await draw();
    if (drawn === pending) drawn = key;
  };
}
