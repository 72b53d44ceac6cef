// The score, the heatmap and one link's load, over one period.

import { attempt } from "../actions.js";
import { choose } from "../address.js";
import { request } from "../api.js";
import { drawHeatmap, heatmapLegend, labelWidth } from "../charts/heatmap.js";
import { drawLinkLoad, linkLoadLegend } from "../charts/link-load.js";
import { plot, whenChanged } from "../charts/plot.js";
import { drawTimeline, timelineLegend } from "../charts/timeline.js";
import { searchBox } from "../choices.js";
import { h, update } from "../dom.js";
import { duration, seconds, whole } from "../format.js";
import { card, note } from "../widgets.js";
import { incidentAddress } from "./incident-table.js";
import { zoomTo } from "./range.js";

const SAMPLED = "Over so long a period, this draws on the highest-scoring windows. Zoom in for all of them.";

function openIncidentAt(name, time) {
  return attempt(async () => {
    const query = { end: seconds(time) + 1, order: "desc", limit: 100 };
    const { incidents } = await request("GET", `/${name}/incidents`, { query });
    // Events on different links can overlap.
    const ongoing = incidents.filter((each) => each.last_alarm >= time);
    const incident = ongoing.find((each) => each.peak_time === time) ?? ongoing[0];
    if (!incident)
      return "This alarm made no incident: it came late, or its size or direction is not wanted.";
    location.hash = incidentAddress(name, incident);
  });
}

function heatmapRemark({ links, matching, buckets, complete }) {
  if (!links.length) return "No link matches.";
  return [
    matching > links.length && `The ${links.length} of ${whole(matching)} links that deviated most.`,
    `A cell is the largest deviation in ${duration(buckets.step)}, and blank without one. Click it to see the link.`,
    !complete && SAMPLED,
  ]
    .filter(Boolean)
    .join(" ");
}

function timelineCard(name, onZoom) {
  const chart = plot({ onZoom, onPick: ({ customdata }) => customdata && openIncidentAt(name, customdata) });
  const hint = h("span.faint.small.wide-only", "Drag to zoom. Click an alarm to open its incident.");
  return {
    element: card("Score", h("div.row.apart", hint, timelineLegend()), chart.element),
    async draw({ get, period, layout, maintenance }) {
      await drawTimeline(chart, await get("/charts/timeline", period), {
        ...layout,
        height: 210,
        maintenance,
      });
    },
  };
}

function heatmapCard(onZoom, onPickLink) {
  const chart = plot({ onZoom, onPick: ({ customdata }) => onPickLink(customdata) });
  const search = searchBox("links", { placeholder: "Filter links", "aria-label": "Filter links" });
  const remark = note();
  return {
    element: card("Links", h("div.row.apart", heatmapLegend(), search.element), chart.element, remark),
    async draw({ get, period, layout, query }) {
      search.show(query);
      const heatmap = await get("/charts/heatmap", { ...period, containing: query.links });
      update(remark, heatmapRemark(heatmap));
      await drawHeatmap(chart, heatmap, layout);
    },
  };
}

function linkCard(onZoom) {
  const chart = plot({ onZoom });
  const select = h("select", { "aria-label": "Link", onchange: () => choose({ link: select.value }) });
  const remark = note();
  return {
    element: card(
      "Observed against expected",
      h("div.row.apart", linkLoadLegend(), select),
      chart.element,
      remark,
    ),
    async draw({ get, period, layout, query, network, maintenance, suggestedLink }) {
      const names = [...network.links, ...network.state.retired_links].sort();
      const link = [query.link, select.value, suggestedLink].find((each) => names.includes(each)) ?? names[0];
      update(
        select,
        names.map((value) => h("option", { value }, value)),
      );
      select.value = link;
      const { links, buckets, complete } = await get("/charts/links", { ...period, link });
      update(remark, !complete && SAMPLED);
      await drawLinkLoad(chart, links[0], buckets, {
        ...layout,
        height: 210,
        maintenance,
        unit: network.unit,
      });
    },
  };
}

export function overviewCharts(name) {
  let shownNetwork;
  const onZoom = (range) => zoomTo(shownNetwork, range);
  const load = linkCard(onZoom);
  const showLink = (link) => {
    choose({ link });
    load.element.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  // Each card with the choice in the address that it alone depends on.
  const cards = [[timelineCard(name, onZoom)], [heatmapCard(onZoom, showLink), "links"], [load, "link"]].map(
    ([each, choice]) => ({ ...each, choice, redraw: whenChanged() }),
  );
  return {
    element: h(
      "div.stack",
      cards.map((each) => each.element),
    ),
    /** `suggestedLink` is shown until the operator chooses one. */
    async refresh({ network, query, get }, { start, end }, suggestedLink) {
      shownNetwork = network;
      const { maintenance } = await get("/maintenance");
      const period = { start, end };
      const layout = { range: period, left: labelWidth(network.links) };
      const view = { network, query, get, period, maintenance, layout, suggestedLink };
      await Promise.all(
        cards.map(({ redraw, draw, choice }) =>
          redraw(network, [period, maintenance, query[choice]], () => draw(view)),
        ),
      );
    },
  };
}
