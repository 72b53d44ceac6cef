// One network at a glance.

import { networkAddress } from "../address.js";
import { h, update } from "../dom.js";
import { ago, counted, duration, fixed, moment, percent, whole } from "../format.js";
import { conditionNotices, droppedSamples, silence } from "../parts/conditions.js";
import { firstData } from "../parts/first-data.js";
import { incidentAddress, incidentFeed } from "../parts/incident-table.js";
import { overviewCharts } from "../parts/overview-charts.js";
import { chosenRange, rangePicker } from "../parts/range.js";
import { card, empty, facts, link, notice } from "../widgets.js";

const LISTED_INCIDENTS = 10;

function figures({ name, state, alpha, window_seconds }) {
  const { score, score_limit } = state.last_verdict ?? {};
  const reporting = state.link_count - state.missing_links.length;
  const dropped = droppedSamples(state);
  return facts(
    ["Newest window", moment(state.last_window), state.received_at && `data came ${ago(silence(state))}`],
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
  const [tone, title] = incident.muted ? ["planned", "Open incident, muted"] : ["bad", "Open incident"];
  return notice(
    tone,
    `${title}, since ${moment(incident.start)}.`,
    link(incidentAddress(name, incident), incident.summary),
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

export function overviewPage(name) {
  const notices = h("div.stack.tight");
  const summary = h("div.card");
  const picker = h("div.row");
  const charts = overviewCharts(name);
  const latest = h("div");
  const everyIncident = link(networkAddress(name, "incidents"), "All incidents");
  const incidents = card("Latest in this period", everyIncident, latest);
  const body = h("div.stack", { hidden: true }, summary, picker, h("div.beside", charts.element, incidents));

  async function refreshIncidents({ network, get }, { start, end }) {
    const [open, page] = await Promise.all([
      get("/incidents", { open: true }),
      get("/incidents", { start, end, order: "desc", limit: LISTED_INCIDENTS }),
    ]);
    update(
      notices,
      open.incidents.map((each) => openNotice(name, each)),
      conditionNotices(network),
    );
    update(latest, page.incidents.length ? incidentFeed(network, page.incidents) : empty("No incidents."));
    return page.incidents[0];
  }

  return {
    element: h("div.stack", notices, body),
    async refresh(context) {
      const { network, query } = context;
      body.hidden = !network.state.last_window;
      if (body.hidden) return update(notices, waitingForWindows(network));
      const range = chosenRange(network, query);
      update(summary, figures(network));
      update(picker, rangePicker(network, range));
      const newest = await refreshIncidents(context, range);
      await charts.refresh(context, range, newest?.links[0]?.link);
    },
  };
}
