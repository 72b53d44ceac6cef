// The score, the heatmap and one link's load, over one period.

import { attempt } from "../actions.js";
import { choose, linkAddress } from "../address.js";
import { request } from "../api.js";
import { drawHeatmap, labelPlacement, mostColumns } from "../charts/heatmap.js";
import { drawLinkLoad, linkLoadLegend } from "../charts/link-load.js";
import { SAMPLED, plot, whenChanged } from "../charts/plot.js";
import { drawTimeline } from "../charts/timeline.js";
import { searchBox } from "../choices.js";
import { h, update } from "../dom.js";
import { duration, seconds, whole } from "../format.js";
import { card, legend, link, note } from "../widgets.js";
import { incidentAddress } from "./incident-table.js";
import { rangeQuery, zoomTo } from "./range.js";

function openIncidentAt(name, time) {
  return attempt(async () => {
    // Events on different links can overlap.
    const query = { since: time, end: seconds(time) + 1, order: "desc" };
    const { incidents: ongoing } = await request("GET", `/${name}/incidents`, { query });
    const incident = ongoing.find((each) => each.peak_time === time) ?? ongoing[0];
    if (!incident)
      return "This alarm made no incident: it came late, or its size or direction is not wanted.";
    location.hash = incidentAddress(name, incident);
  });
}

function heatmapRemark({ links, matching, buckets, complete }) {
  if (!links.length) return "No link matches.";
  return [
    matching > links.length && `The ${links.length} of ${whole(matching)} links that paged or deviated most.`,
    `A cell is the largest deviation in ${duration(buckets.step)}, and blank without one. Click it to see the link.`,
    !complete && SAMPLED,
  ]
    .filter(Boolean)
    .join(" ");
}

function timelineCard(name, onZoom) {
  const chart = plot({ onZoom, onPick: ({ customdata }) => customdata && openIncidentAt(name, customdata) });
  const keys = [
    [".solid.info", "Score"],
    [".dashed.warn", "Limit"],
    [".dot.bad", "Alarm"],
    [".band.planned", "Maintenance"],
  ];
  const hint = h("span.faint.small.wide-only", "Drag to zoom. Click an alarm to open its incident.");
  return {
    element: card("Score", h("div.row.apart", hint, legend(...keys)), chart.element),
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
  const keys = legend([".block.bad", "Above expected"], [".block.info", "Below expected"]);
  const search = searchBox("links", "Filter links");
  const remark = note();
  return {
    element: card("Links", h("div.row.apart", keys, search.element), chart.element, remark),
    async draw({ heatmap, layout, isAbove }) {
      search.show();
      update(remark, heatmapRemark(heatmap));
      await drawHeatmap(chart, heatmap, { ...layout, isAbove });
    },
    bucketsFor: (layout) => mostColumns(chart, layout),
  };
}

function linkCard(onZoom) {
  const chart = plot({ onZoom });
  const select = h("select", { "aria-label": "Link", onchange: () => choose({ link: select.value }) });
  const remark = note();
  const controls = h("div.row.apart", linkLoadLegend(), select);
  return {
    element: card("Observed against expected", controls, chart.element, remark),
    async draw({ get, period, layout, network, maintenance, heatmap, shownLink }) {
      const names = [...new Set([shownLink, ...heatmap.links])].sort();
      update(
        select,
        names.map((value) => h("option", { value }, value)),
      );
      select.value = shownLink;
      const loads = await get("/charts/links", { ...period, link: shownLink });
      const more = link(linkAddress(network.name, shownLink, rangeQuery(period)), "More on this link");
      update(remark, !loads.complete && `${SAMPLED} `, more);
      await drawLinkLoad(chart, loads.links[0], {
        ...layout,
        height: 210,
        maintenance,
        scale: network.scale,
      });
    },
  };
}

export function overviewCharts(name) {
  let shownNetwork, heatmap;
  const onZoom = (range) => zoomTo(shownNetwork, range);
  const showLink = (link) => {
    choose({ link });
    load.element.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const cards = [timelineCard(name, onZoom), heatmapCard(onZoom, showLink), linkCard(onZoom)];
  const [score, grid, load] = cards.map((each) => ({ ...each, redraw: whenChanged() }));

  /** Which link is charted follows from the address and the data alone, so that all viewers get the same. */
  async function refreshLinks(view, pagedLink) {
    const { network, query, get, period, layout } = view;
    await grid.redraw(network, [period, query.links], async () => {
      const buckets = grid.bucketsFor(layout);
      heatmap = await get("/charts/heatmap", { ...period, buckets, containing: query.links });
      await grid.draw({ ...view, heatmap });
    });
    const names = [...network.links, ...network.state.retired_links];
    // The address may hold an earlier name.
    const currentName = async (link) =>
      !link || names.includes(link) ? link : (await get("/links", { link })).links[0]?.name;
    const wanted = [await currentName(query.link), await currentName(pagedLink), heatmap.leading, names[0]];
    const shownLink = wanted.find((each) => names.includes(each));
    const { maintenance } = await get("/maintenance", { link: shownLink });
    await load.redraw(network, [period, maintenance, heatmap.links, shownLink], () =>
      load.draw({ ...view, maintenance, heatmap, shownLink }),
    );
  }

  return {
    element: h("div.stack", score.element, grid.element, load.element),
    async refresh({ network, query, get }, { start, end }, pagedLink) {
      shownNetwork = network;
      const { maintenance } = await get("/maintenance");
      const period = { start, end };
      const { left, isAbove } = labelPlacement(network.links);
      const view = { network, query, get, period, maintenance, isAbove, layout: { range: period, left } };
      await Promise.all([
        score.redraw(network, [period, maintenance], () => score.draw(view)),
        refreshLinks(view, pagedLink),
      ]);
    },
  };
}
