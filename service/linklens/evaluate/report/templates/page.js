const HEATMAP = { range: 10, rowPixels: 14, cellPixels: 2, characterPixels: 6.7, side: 4 };

const config = {
  displaylogo: false,
  doubleClick: "reset",
  // Only these buttons: Plotly's own list has one that uploads the chart.
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};

function plot(element, data, layout) {
  // A finger that crosses a chart scrolls the page, until the zoom button is tapped.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  Plotly.newPlot(element, data, { template: { layout: look.layout }, height: 360, ...layout, width: element.clientWidth, dragmode }, config);
}

function drawFigure(element, { data, layout }) {
  plot(element, data, layout);
}

function drawLink(element, { x0, dx, start, end, paged, observed, expected, format }) {
  // A value holds from the start of its window to that of the next.
  const trace = (name, y, line) => ({ name, x0, dx, y, mode: "lines", line: { shape: "hv", width: 1.5, ...line } });
  const upright = { yref: "paper", y0: 0, y1: 1 };
  const shapes = [{ ...upright, type: "rect", x0: start, x1: end, fillcolor: look.red, opacity: 0.12, line: { width: 0 } }];
  if (paged) shapes.push({ ...upright, type: "line", x0: paged, x1: paged, line: { color: look.red, width: 1 } });
  const traces = [expected && trace("Expected", expected, { color: look.grey, dash: "dot" }), trace("Observed", observed, { color: look.blue })];
  plot(element, traces.filter(Boolean), {
    height: 220,
    shapes,
    hovermode: "x unified",
    // More ticks would be slanted, and take half of the height.
    xaxis: { type: "date", nticks: 4, tickangle: 0 },
    yaxis: { rangemode: "tozero", tickformat: format },
  });
}

function unpack({ dtype, bdata }) {
  const bytes = Uint8Array.from(atob(bdata), (character) => character.charCodeAt(0));
  return new { f4: Float32Array, f8: Float64Array }[dtype](bytes.buffer);
}

// Plotly reads a number on a date axis in the reader's own zone, and a text as it is.
const toText = (seconds) => new Date(seconds * 1000).toISOString().slice(0, -1);
function toSeconds(text) {
  const [year, month = 1, day = 1, hour = 0, minute = 0, second = 0] = text.split(/[-T :]/).map(Number);
  return Date.UTC(year, month - 1, day, hour, minute) / 1000 + second;
}

/** One link's extremes in `count` equal cells of the period, so that no event is too short to see. */
function extremes(edges, values, [from, to], count) {
  const cells = Array(count).fill(null);
  const place = (time) => ((time - from) * count) / (to - from);
  values.forEach((value, span) => {
    if (Number.isNaN(value)) return;
    const stop = Math.min(place(edges[span + 1]), count);
    for (let cell = Math.max(Math.floor(place(edges[span])), 0); cell < stop; cell++) {
      if (Math.abs(value) >= Math.abs(cells[cell])) cells[cell] = value;
    }
  });
  return cells;
}

/** Each link's name stands in full above its strip, on as many lines as it takes. */
function heatmapRows(links, width) {
  const pieces = new RegExp(`.{1,${Math.floor(width / HEATMAP.characterPixels)}}`, "gsu");
  // Plotly reads tags in labels, links among them.
  const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  let row = -1;
  return links.map((link) => {
    const lines = link.match(pieces).map(plain);
    return { label: lines.join("<br>"), row: (row += lines.length + 1) };
  });
}

function heatmapLayout(rows, period) {
  const count = rows.at(-1).row + 1;
  const label = { x: 0, xref: "paper", xanchor: "left", yanchor: "bottom", align: "left", showarrow: false, borderpad: 0 };
  const unknown = { type: "rect", xref: "paper", x0: 0, x1: 1, layer: "below", fillcolor: "#bcc3cb", line: { width: 0 } };
  return {
    height: count * HEATMAP.rowPixels + 100,
    margin: { l: HEATMAP.side, r: HEATMAP.side, t: 55, b: 45 },
    xaxis: { type: "date", range: period.map(toText), showgrid: false, ticks: "outside" },
    yaxis: { visible: false, fixedrange: true, range: [count - 0.5, -0.5] },
    annotations: rows.map(({ label: text, row }) => ({ ...label, text, y: row - 0.3, font: { family: "monospace", size: 11 } })),
    shapes: rows.map(({ row }) => ({ ...unknown, y0: row - 0.35, y1: row + 0.35 })),
  };
}

function drawHeatmap(element, cells) {
  const [edges, values] = [cells.edges, cells.values].map(unpack);
  const width = element.clientWidth - 2 * HEATMAP.side;
  const [rows, count, spans] = [heatmapRows(cells.links, width), Math.floor(width / HEATMAP.cellPixels), edges.length - 1];
  const cellsOf = (period) => {
    const z = Array.from({ length: rows.at(-1).row + 1 }, () => Array(count).fill(null));
    rows.forEach(({ row }, link) => (z[row] = extremes(edges, values.subarray(link * spans, (link + 1) * spans), period, count)));
    const seconds = (period[1] - period[0]) / count;
    return { z, x0: toText(period[0] + seconds / 2), dx: seconds * 1000 };
  };
  const whole = [edges[0], edges.at(-1)];
  const heatmap = {
    type: "heatmap",
    zmin: -HEATMAP.range,
    zmax: HEATMAP.range,
    // Ordinary noise stays pale, so that events stand out.
    colorscale: [[0, look.blue], [0.38, "#ecf1f5"], [0.5, "#f2f2f2"], [0.62, "#f6efe9"], [1, look.red]],
    colorbar: { orientation: "h", x: 0, xanchor: "left", y: 1, yanchor: "bottom", len: 200, lenmode: "pixels", thickness: 10, outlinewidth: 0 },
    ygap: 4,
    hoverongaps: false,
    hovertemplate: "%{x|%Y-%m-%d %H:%M}<br>%{z:+.1f} usual deviations<extra></extra>",
  };
  plot(element, [{ ...heatmap, ...cellsOf(whole) }], heatmapLayout(rows, whole));
  element.on("plotly_relayout", () => {
    const { z, x0, dx } = cellsOf(element.layout.xaxis.range.map(toSeconds));
    Plotly.restyle(element, { z: [z], x0, dx });
  });
}

const drawnWidths = new Map();

function draw(element) {
  if (!element.clientWidth || element.clientWidth === drawnWidths.get(element)) return;
  drawnWidths.set(element, element.clientWidth);
  const content = JSON.parse(element.nextElementSibling.textContent);
  ({ figure: drawFigure, link: drawLink, heatmap: drawHeatmap })[element.dataset.kind](element, content);
}

const charts = document.querySelectorAll(".chart");
// Drawing changes a chart's height, which must not happen while sizes are being reported.
const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => setTimeout(draw, 0, target)));
charts.forEach((element) => resized.observe(element));

addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  charts.forEach(draw);
});
addEventListener("afterprint", () => document.documentElement.classList.remove("printing"));

addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#incident-"]');
  if (link) document.querySelector(link.getAttribute("href")).open = true;
});
