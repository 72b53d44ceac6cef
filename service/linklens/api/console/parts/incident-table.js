// Incidents in a list, and the badges that tell their state.

import { networkAddress } from "../address.js";
import { h } from "../dom.js";
import { duration, fixed, moment, percent, seconds } from "../format.js";
import { badge, link, table } from "../widgets.js";

export const incidentAddress = (name, incident) => networkAddress(name, `incidents/${incident.id}`);

/** From the start of its first alarmed window to the end of its last, in Unix seconds. */
export function incidentPeriod(network, incident) {
  return { start: seconds(incident.start), end: seconds(incident.last_alarm) + network.window_seconds };
}

export function incidentLength(network, incident) {
  const { start, end } = incidentPeriod(network, incident);
  return duration(end - start);
}

export function incidentBadges(incident) {
  return h(
    "span.badges",
    incident.open && badge(incident.paged && !incident.muted ? "bad" : "warn", "Open"),
    incident.paged && badge("warn", `Paged, ${incident.severity}`),
    incident.mark === "real" && badge("bad", "Real"),
    incident.mark === "benign" && badge("good", "Benign"),
    incident.acknowledged && badge("quiet", "Acknowledged"),
    incident.muted && badge("planned", `Muted by ${incident.muted_by}`),
    incident.novel && badge("info", "Novel", "Nothing like it had been seen"),
    incident.outsized && badge("warn", "Outsized", "Far larger than its family"),
    incident.provisional && badge("quiet", "Provisional", "Found before a week of data was in"),
    incident.imported && badge("quiet", "Imported", "Found in imported history"),
  );
}

/** For a narrow column. */
export function incidentFeed(network, incidents) {
  const entry = (incident) =>
    h(
      "li",
      h(
        "div.row.small",
        h("strong", moment(incident.start)),
        h("span.faint", `${incidentLength(network, incident)}, score ${fixed(incident.peak_score)}`),
      ),
      h("a", { href: incidentAddress(network.name, incident) }, incident.summary),
      incidentBadges(incident),
    );
  return h("ul.feed", incidents.map(entry));
}

export function incidentTable(label, network, incidents, ...moreColumns) {
  const summary = (incident) => [
    link(incidentAddress(network.name, incident), incident.summary),
    incident.family_size > 1 && h("div.faint.small", incident.kinship),
  ];
  const priority = (incident) => incident.priority != null && percent(incident.priority);
  return table(
    label,
    incidents,
    ["Start", (incident) => moment(incident.start), ".when"],
    ["What happened", summary, ".prose"],
    ["Length", (incident) => incidentLength(network, incident), ".number.wide-only"],
    ["Score", (incident) => fixed(incident.peak_score), ".number.wide-only"],
    incidents.some(priority) && ["Priority", priority, ".number.wide-only"],
    ...moreColumns,
    ["State", incidentBadges],
  );
}
