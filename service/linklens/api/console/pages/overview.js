// One network at a glance.

import { networkAddress } from "../address.js";
import { h, update } from "../dom.js";
import { counted, duration, fixed, moment, percent, whole } from "../format.js";
import { conditionNotices, droppedSamples, since } from "../parts/conditions.js";
import { firstData, unreadFeed } from "../parts/first-data.js";
import { incidentAddress, incidentsWithin, ownership, severityTone } from "../parts/incident-table.js";
import { overviewCharts } from "../parts/overview-charts.js";
import { chosenRange, rangePicker } from "../parts/range.js";
import { card, facts, link, notice } from "../widgets.js";

// Open incidents and the absence of data have notices of their own.
const TOLD_OTHERWISE = ["paging", "incident", "unusual", "empty", "normal"];

function figures({ name, state, alpha, window_seconds }) {
  const { score, score_limit } = state.last_verdict ?? {};
  const reporting = state.link_count - state.missing_links.length;
  const dropped = droppedSamples(state);
  return facts(
    [
      "Newest window",
      moment(state.last_window),
      state.received_at && `data came ${since(state.received_at)}`,
    ],
    ["Its score", fixed(score), score != null && `limit ${fixed(score_limit)}, for α = ${percent(alpha)}`],
    [
      "Links reporting",
      `${whole(reporting)} of ${whole(state.link_count)}`,
      `every ${duration(window_seconds)}`,
    ],
    [
      "Incidents",
      whole(state.incidents),
      `${counted(state.alarms, "alarm")} in ${counted(state.windows, "window")}`,
    ],
    [
      "Model",
      state.model_version ? `Version ${state.model_version}` : "None yet",
      state.model_time && `of ${moment(state.model_time)}`,
    ],
    dropped && ["Dropped samples", whole(dropped), link(networkAddress(name, "settings"), "See why")],
  );
}

function openNotice(name, incident) {
  const live = incident.paged ? [severityTone(incident), "Open page"] : ["quiet", "Open incident"];
  const [tone, title] = incident.muted ? ["planned", "Open incident, muted"] : live;
  return notice(
    tone,
    `${title}, since ${moment(incident.start)}.`,
    link(incidentAddress(name, incident), incident.summary),
    ownership(incident),
  );
}

function waitingForWindows({ name, state }) {
  const dropped = droppedSamples(state);
  const why = link(networkAddress(name, "settings"), "See why");
  return [
    state.received_at &&
      notice("info", "Samples are coming in.", "The first window appears once it is complete."),
    dropped > 0 && notice("warn", `${counted(dropped, "sample")} reached no window.`, why),
    firstData(name),
  ];
}

/** Of the latest pages in a period: an open one, or else a critical one, and among those the largest. */
async function gravestLink({ get }, { start, end }) {
  const { incidents } = await get("/incidents", { since: start, end, paged: true, order: "desc", limit: 25 });
  const isCritical = (each) => each.severity === "critical";
  const graver = (one, other) =>
    other.open - one.open || isCritical(other) - isCritical(one) || Math.abs(other.size) - Math.abs(one.size);
  return incidents.filter((each) => !each.muted).sort(graver)[0]?.links[0]?.link;
}

export function overviewPage(name) {
  const notices = h("div.stack.tight");
  const summary = h("div.card");
  const picker = h("div.row");
  const charts = overviewCharts(name);
  const latest = h("div.stack.tight");
  const everyIncident = link(networkAddress(name, "incidents"), "All incidents");
  const incidents = card("In this period", everyIncident, latest);
  const body = h("div.stack", { hidden: true }, summary, picker, h("div.beside", charts.element, incidents));

  async function refreshIncidents(context, range) {
    const { network } = context;
    const { incidents: open, open_incidents: count } = network.standing;
    update(
      notices,
      open.map((each) => openNotice(name, each)),
      count > open.length && link(networkAddress(name, "incidents", { show: "open" }), `All ${count} open`),
      conditionNotices(network, (word) => !TOLD_OTHERWISE.includes(word)),
      unreadFeed(network),
    );
    update(latest, await incidentsWithin(context, range));
  }

  return {
    element: h("div.stack", notices, body),
    async refresh(context) {
      const { network, query } = context;
      body.hidden = !network.state.last_window;
      if (body.hidden) return update(notices, unreadFeed(network) || waitingForWindows(network));
      const range = chosenRange(network, query);
      update(summary, figures(network));
      update(picker, rangePicker(network, range));
      const [pagedLink] = await Promise.all([gravestLink(context, range), refreshIncidents(context, range)]);
      await charts.refresh(context, range, pagedLink);
    },
  };
}
