// An incident in one line and a few figures.

import { networkAddress } from "../address.js";
import { h } from "../dom.js";
import { change, counted, moment, percent } from "../format.js";
import { facts, link, notice } from "../widgets.js";
import { incidentAddress, incidentBadges, incidentLength, ownership } from "./incident-table.js";

const NAMED_PLACES = 4;
const KINDS = {
  down: "Down",
  reroute: "Down, and rerouted",
  missing: "No readings",
  flood: "Flood",
  loss: "Packet loss",
  errors: "Errors",
  saturation: "Full",
  drop: "Drop",
  rise: "Rise",
};

export function incidentHeadline(network, incident) {
  const { name } = network;
  const family = link(networkAddress(name, `families/${incident.family}`), "See its family");
  const places = incident.place
    .slice(0, NAMED_PLACES)
    .map((text) => link(networkAddress(name, "links", { text }), text));
  const more = incident.place.length - places.length;
  return h(
    "div.stack.tight",
    h(
      "div.row",
      h("a.faint", { href: incidentAddress(name, incident) }, `Incident ${incident.id}`),
      h("span.faint", `· ${KINDS[incident.kind]}`),
      incidentBadges(incident),
    ),
    h("h2.headline", incident.summary),
    places.length > 0 && h("p.row", "Place:", places, more > 0 && `and ${more} more`),
    ownership(incident),
    incident.unpaged_because && notice("quiet", "Paged nobody.", incident.unpaged_because),
    h("p.faint", incident.kinship, ". ", family),
  );
}

export function incidentFacts(network, incident) {
  const where = incident.flow ? incident.flow.flow : incident.links[0]?.link;
  const hasPriority = incident.priority != null;
  return facts(
    ["Start", moment(incident.start), incident.open ? "still open" : `until ${moment(incident.end)}`],
    ["Paged", incident.paged ? moment(incident.paged_at) : "No", incident.group && `group ${incident.group}`],
    ["Length", incidentLength(network, incident), `seen in ${counted(incident.alarms, "window")}`],
    incident.kind !== "errors" && ["Size", change(incident.size, network.scale), where],
    ["Peak", moment(incident.peak_time), "its worst window"],
    [
      "Priority",
      hasPriority ? percent(incident.priority) : "–",
      hasPriority ? "learned from your marks" : "comes with the first mark",
    ],
  );
}
