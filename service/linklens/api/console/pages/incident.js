// One incident: what happened, the evidence, and what the operator can do about it.

import { attempt } from "../actions.js";
import { request } from "../api.js";
import { h, update } from "../dom.js";
import { percent } from "../format.js";
import { incidentCharts } from "../parts/incident-charts.js";
import { incidentFacts, incidentHeadline } from "../parts/incident-facts.js";
import { incidentPeriod, incidentTable } from "../parts/incident-table.js";
import { askForMaintenance } from "../parts/maintenance-form.js";
import { button, card, empty } from "../widgets.js";

function controls(network, incident) {
  const toggle = (label, isOn, body, message) => {
    const review = async () => {
      await request("PATCH", `/${network.name}/incidents/${incident.id}`, { body });
      return message;
    };
    return button(label, () => attempt(review), { kind: "toggle", "aria-pressed": isOn });
  };
  const markAs = (mark) =>
    incident.mark === mark
      ? toggle(`Mark ${mark}`, true, { mark: null }, "The mark is removed.")
      : toggle(`Mark ${mark}`, false, { mark }, `Marked ${mark}.`);
  const accept = async () => {
    await request("POST", `/${network.name}/incidents/${incident.id}/accept`);
    return "The present load is the new normal.";
  };
  const acknowledged = !incident.acknowledged;
  const period = { ...incidentPeriod(network, incident), note: `Incident ${incident.id}` };
  return h(
    "div.row",
    toggle(
      "Acknowledge",
      incident.acknowledged,
      { acknowledged },
      acknowledged ? "Acknowledged." : "No longer acknowledged.",
    ),
    h("div.joined", markAs("real"), markAs("benign")),
    incident.open && button("Accept as normal", () => attempt(accept)),
    button("Make it maintenance…", () => askForMaintenance(network.name, period)),
  );
}

export function incidentPage(name, id) {
  const head = h("section.card.stack");
  const charts = incidentCharts();
  const similar = h("div");

  async function refreshSimilar({ network, get }) {
    const { incidents } = await get(`/incidents/${id}/similar`);
    const shared = ["Links in common", (each) => percent(each.similarity), ".number.wide-only"];
    update(
      similar,
      incidents.length
        ? incidentTable("Similar incidents", network, incidents, shared)
        : empty("No other incident was on these links."),
    );
  }

  return {
    title: `Incident ${id}`,
    element: h("div.stack", head, charts.element, card("Incidents like this one", null, similar)),
    async refresh(context) {
      const { network, get } = context;
      const incident = await get(`/incidents/${id}`);
      update(
        head,
        incidentHeadline(network, incident),
        incidentFacts(network, incident),
        controls(network, incident),
      );
      await Promise.all([charts.refresh(context, incident), refreshSimilar(context)]);
    },
  };
}
