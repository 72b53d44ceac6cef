// Incidents in a list, and the badges that tell their state.

import { networkAddress } from "../address.js";
import { h } from "../dom.js";
import { capitalised, duration, moment, percent, seconds } from "../format.js";
import { badge, empty, link, note, table } from "../widgets.js";
import { rangeQuery } from "./range.js";

const LISTED = 10;
// The ways to close without being back to normal.
const ENDINGS = {
  accepted: "Its load is the new normal",
  learned: "The change has lasted, and now counts as normal",
  superseded: "Its link has another fault, with an incident of its own",
  withdrawn: "The windows did not bear out what the polls had shown",
  retired: "Its links are retired or ignored",
  shut: "Its port was shut on purpose",
};

export const incidentAddress = (name, incident) => networkAddress(name, `incidents/${incident.id}`);

/** From the start of its first window to the end of its last, in Unix seconds. */
export function incidentPeriod(network, incident) {
  return { start: seconds(incident.start), end: seconds(incident.last_alarm) + network.window_seconds };
}

export function incidentLength(network, incident) {
  const { start, end } = incidentPeriod(network, incident);
  return duration(end - start);
}

export const severityTone = ({ severity }) => (severity === "critical" ? "bad" : "warn");

export const severityBadge = (incident) => badge(severityTone(incident), capitalised(incident.severity));

/** Who has taken or silenced it, and whether it has paused, in a line. */
export function ownership({ acknowledged_at, acknowledged_by, note, silenced, calm_since }) {
  const by = (who) => (who ? ` by ${who}` : "");
  const said = [
    acknowledged_at && `Taken${by(acknowledged_by)} at ${moment(acknowledged_at)}${note ? `: ${note}` : ""}`,
    silenced && `Silenced${by(silenced.by)} until ${moment(silenced.until)}`,
    calm_since && `Calm since ${moment(calm_since)}, and open in case it comes back`,
  ].filter(Boolean);
  return said.length > 0 && h("span.wrapping.faint.small", said.join(" · "));
}

export function incidentBadges(incident) {
  const ending = ENDINGS[incident.closed_as];
  return h(
    "span.badges",
    incident.open && badge(incident.paged && !incident.muted ? "bad" : "warn", "Open"),
    incident.paged && badge(severityTone(incident), `Paged, ${incident.severity}`),
    incident.unconfirmed && badge("quiet", "Unconfirmed", "Seen in samples, before their window closed"),
    ending && badge("quiet", capitalised(incident.closed_as), ending),
    incident.mark === "real" && badge("bad", "Real"),
    incident.mark === "benign" && badge("good", "Benign"),
    incident.acknowledged && badge("quiet", "Acknowledged"),
    incident.muted && badge("planned", incident.silenced ? "Silenced" : `Muted by ${incident.muted_by}`),
    incident.novel && badge("info", "Novel", "Nothing like it had been seen"),
    incident.outsized && badge("warn", "Outsized", "Far larger than its family"),
    incident.provisional && badge("quiet", "Provisional", "Found before a week of data was in"),
    incident.imported && badge("quiet", "Imported", "Found in imported history"),
  );
}

function incidentFeed(network, incidents) {
  const entry = (incident) =>
    h(
      "li",
      h(
        "div.row.small",
        h("strong", moment(incident.start)),
        h("span.faint", incidentLength(network, incident)),
      ),
      h("a", { href: incidentAddress(network.name, incident) }, incident.summary),
      incidentBadges(incident),
      ownership(incident),
    );
  return h("ul.feed", incidents.map(entry));
}

/** The latest of those that touch a period, on one link or on any. */
export async function incidentsWithin({ network, get }, range, onLink) {
  const query = { since: range.start, end: range.end, link: onLink, order: "desc", limit: LISTED };
  const { incidents, next } = await get("/incidents", query);
  const all = networkAddress(network.name, "incidents", { ...rangeQuery(range), text: onLink });
  return [
    next && note(`These are the latest ${incidents.length}. `, link(all, "See all of this period")),
    incidents.length ? incidentFeed(network, incidents) : !next && empty("No incidents in this period."),
  ];
}

export function incidentTable(label, network, incidents, ...moreColumns) {
  const summary = (incident) => [
    link(incidentAddress(network.name, incident), incident.summary),
    h("div.faint.small", `Incident ${incident.id}`, incident.family_size > 1 && ` · ${incident.kinship}`),
    ownership(incident),
  ];
  const priority = (incident) => incident.priority != null && percent(incident.priority);
  return table(
    label,
    incidents,
    ["Start", (incident) => moment(incident.start), ".when"],
    ["What happened", summary, ".prose"],
    ["Length", (incident) => incidentLength(network, incident), ".number.wide-only"],
    incidents.some(priority) && ["Priority", priority, ".number.wide-only"],
    ...moreColumns,
    ["State", incidentBadges],
  );
}
