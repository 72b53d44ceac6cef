// The evidence for an incident: observed against expected on each of its links, and the score around it.

import { choose, linkAddress, networkAddress } from "../address.js";
import { drawLinkLoad, linkLoadLegend } from "../charts/link-load.js";
import { AXIS_WIDTH, band, plot, releaseCharts, whenChanged } from "../charts/plot.js";
import { drawTimeline } from "../charts/timeline.js";
import { h, update } from "../dom.js";
import { DAY, HOUR, amount, change, percent, seconds } from "../format.js";
import { card, choice, link, note } from "../widgets.js";
import { incidentPeriod } from "./incident-table.js";
import { rangeQuery } from "./range.js";

const MARGINS = new Map([
  ["±1h", HOUR],
  ["±6h", 6 * HOUR],
  ["±24h", DAY],
  ["±7d", 7 * DAY],
]);
// Enough windows on each side to show what is usual.
const USUAL_WINDOWS = 24;
const LAYOUT = { height: 190, left: AXIS_WIDTH };

function chosenMargin(network, query) {
  if (MARGINS.has(query.around)) return query.around;
  const names = [...MARGINS.keys()];
  return names.find((name) => MARGINS.get(name) >= USUAL_WINDOWS * network.window_seconds) ?? names.at(-1);
}

function rangeAround(network, period, margin) {
  const newest = seconds(network.state.last_window) + network.window_seconds;
  return { start: Math.max(0, period.start - margin), end: Math.min(period.end + margin, newest) };
}

function linkCaption(title, { observed, expected, share }, scale, isShared) {
  const [difference, load] =
    observed == null
      ? ["Missing", "No value"]
      : [change(observed - expected, scale), amount(observed, scale)];
  const part = isShared ? ` · ${percent(share)} of the change` : "";
  return [
    h("div.row.apart", title, h("strong", difference)),
    note(`${load}, expected ${amount(expected, scale)}${part}`),
  ];
}

function panel() {
  const chart = plot();
  const caption = h("figcaption");
  return { chart, caption, element: h("figure", caption, chart.element) };
}

/** A `cause` is drawn over the same period. */
export function incidentCharts(cause) {
  const margins = h("div.row");
  const grid = h("div.columns");
  const redraw = whenChanged();
  let panels = [];

  function arrange(count) {
    if (panels.length === count) return;
    releaseCharts(grid);
    panels = Array.from({ length: count }, panel);
    grid.replaceChildren(...panels.map((each) => each.element));
  }

  async function draw(network, incident, get, range, periods) {
    const names = incident.links.map((each) => each.link);
    const [timeline, loads] = await Promise.all([
      get("/charts/timeline", range),
      names.length && get("/charts/links", { ...range, link: names }),
    ]);
    // A window is drawn at its start, so the shade is moved by half a window to lie around its points.
    const { start, end } = incidentPeriod(network, incident);
    const half = network.window_seconds / 2;
    const layoutOf = (index) => ({
      ...LAYOUT,
      range,
      maintenance: periods.at(index).maintenance,
      bands: [band({ start: start - half, end: end - half }, "bad")],
    });
    arrange(names.length + 1);
    const title = (text, address) => h("h3", link(address, text));
    const overview = networkAddress(network.name, "", rangeQuery(range));
    update(
      panels.at(-1).caption,
      title("Score of the network", overview),
      note("A fault on one link need not make it alarm."),
    );
    // Where a counter shows the cause, the loads need not have changed.
    const isShared = names.length > 1 && !incident.evidence;
    await Promise.all([
      ...incident.links.map((each, index) => {
        const { caption, chart } = panels[index];
        const address = linkAddress(network.name, each.link, rangeQuery(range));
        update(caption, linkCaption(title(each.link, address), each, network.scale, isShared));
        const layout = { ...layoutOf(index), scale: network.scale };
        return drawLinkLoad(chart, loads.links[index], layout);
      }),
      drawTimeline(panels.at(-1).chart, timeline, layoutOf(-1)),
      cause?.draw({
        network,
        get,
        incident,
        range,
        layout: { ...LAYOUT, height: 320, range, bands: layoutOf(0).bands },
      }),
    ]);
  }

  const keys = linkLoadLegend([".band.bad", "Incident"], [".band.planned", "Maintenance"]);
  return {
    element: card(
      "Observed against expected",
      h("div.row.apart", keys, margins),
      grid,
      note("The figures are those of the peak window."),
    ),
    async refresh({ network, query, get }, incident) {
      const margin = chosenMargin(network, query);
      update(
        margins,
        choice("Time around the incident", [...MARGINS.keys()], margin, (around) => choose({ around })),
      );
      const range = rangeAround(network, incidentPeriod(network, incident), MARGINS.get(margin));
      // For each panel: its link's own maintenance, and last the whole network's.
      const periods = await Promise.all([
        ...incident.links.map((each) => get("/maintenance", { link: each.link })),
        get("/maintenance"),
      ]);
      await redraw(network, [incident.id, incident.links, range, periods], () =>
        draw(network, incident, get, range, periods),
      );
    },
  };
}
