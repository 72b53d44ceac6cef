// How a network's feed is doing, how it is set up, and the way to delete it.

import { ask, asking } from "../actions.js";
import { networkAddress } from "../address.js";
import { ApiError, request, send } from "../api.js";
import { h, update } from "../dom.js";
import served from "../facts.js";
import { amount, counted, duration, moment, percent, some, whole } from "../format.js";
import { since } from "../parts/conditions.js";
import { groupsCard } from "../parts/groups.js";
import {
  card,
  checkbox,
  empty,
  facts,
  field,
  linesField,
  linesOf,
  link,
  note,
  numberField,
  table,
} from "../widgets.js";

const ALPHAS = { above: 0, below: 50, required: true };
const MOST_NAMED_LINKS = 100;
const DIRECTIONS = { both: "Rises and drops", rise: "Rises only", drop: "Drops only" };

function feedCard({ state }) {
  const named = (title, names) =>
    names.length > 0 && h("p", h("strong", title), " ", some(names, MOST_NAMED_LINKS));
  return card(
    "Feed",
    null,
    facts(
      ["Last usable data", since(state.received_at)],
      ["First window", moment(state.first_window)],
      ["Newest window", moment(state.last_window)],
      ["Windows", whole(state.windows), `${whole(state.late_windows)} came late`],
      ["Links", whole(state.link_count)],
    ),
    state.refusals &&
      h("p", h("strong", `Refused on ${moment(state.refusals.time)}:`), " ", state.refusals.detail),
    named("Missing from the newest window:", state.missing_links),
    named("Retired:", state.retired_links),
  );
}

function droppedCard({ state }) {
  const latest = (loss) => (loss ? (loss.example ?? "") : "Harmless");
  const rows = Object.entries(state.dropped).sort(([, one], [, other]) => other - one);
  const reasons = table(
    "Dropped samples",
    rows,
    ["Reason", ([reason]) => h("code", reason)],
    ["Samples", ([, count]) => whole(count), ".number"],
    ["Meaning", ([reason]) => served.dropReasons[reason], ".prose"],
    ["Latest", ([reason]) => latest(state.losses.find((loss) => loss.reason === reason)), ".prose"],
  );
  return card("Dropped samples", null, rows.length ? reasons : empty("No sample has been dropped."));
}

const cableLines = (cables) => cables.map((ports) => ports.join(" = "));

function cablesOf(text) {
  return linesOf(text).map((line) => {
    const ports = line.split(line.includes(" = ") ? " = " : "=").map((port) => port.trim());
    if (ports.length === 2 && ports.every(Boolean)) return ports;
    throw new ApiError(422, `write each cable as two ports, such as r1:et0 = r2:et3, not "${line}"`);
  });
}

function askForSettings(network) {
  const percentage = Number((100 * network.alpha).toPrecision(12));
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) => h("option", { value }));
  const zone = h("input", { name: "timezone", value: network.timezone, required: true, list: "zones" });
  const positive = { min: 0, max: 10_000, required: true };
  ask({
    title: "Change the settings",
    confirm: "Save",
    content: [
      numberField(
        "Pages a week, besides those for harm (pages_per_week)",
        "budget",
        network.pages_per_week,
        positive,
      ),
      numberField("α: the calm windows that may alarm, in per cent", "alpha", percentage, ALPHAS),
      field("Time zone of the traffic's daily cycle", zone),
      h("datalist", { id: "zones" }, zones),
      checkbox("explained", "Let explained changes page too (page_explained)", network.page_explained),
      linesField(
        "Cables that the traffic does not show, as PORT = PORT",
        "cables",
        cableLines(network.cables),
      ),
      linesField("Pairs of ports that are no cable", "not_cables", cableLines(network.not_cables)),
    ],
    work(values) {
      const given = {
        pages_per_week: Number(values.budget),
        alpha: Number((values.alpha / 100).toPrecision(12)),
        timezone: values.timezone.trim(),
        page_explained: Boolean(values.explained),
        cables: cablesOf(values.cables),
        not_cables: cablesOf(values.not_cables),
      };
      // What was left alone is not sent, so that it cannot undo a colleague's change.
      const changed = Object.entries(given).filter(
        ([setting, value]) => JSON.stringify(value) !== JSON.stringify(network[setting]),
      );
      return send("PUT", `/${network.name}`, "The settings are saved.", Object.fromEntries(changed));
    },
  });
}

function settingsCard(network) {
  const { minimum_size, retention_days, routing, unit, scale, page_explained, cables, not_cables } = network;
  return card(
    "Settings",
    asking("Change settings…", "admin", () => askForSettings(network)),
    facts(
      ["Budget", `${counted(network.pages_per_week, "page")} a week`, "besides those for harm"],
      [
        "Explained changes",
        page_explained ? "Can page" : "Only listed",
        "such as traffic that moved and fits",
      ],
      [
        "Cables",
        cables.length + not_cables.length
          ? `${cables.length} added, ${not_cables.length} denied`
          : "As learned",
        link(networkAddress(network.name, "map"), "See the map"),
      ],
      ["α", percent(network.alpha), "of calm windows may alarm"],
      ["Time zone", network.timezone.split(/(?<=\/)/).map((part) => [part, h("wbr")]), "of the daily cycle"],
      ["Method", network.method, `components: ${network.components}`],
      ["Window", duration(network.window_seconds), unit && `values in ${unit}`],
      [
        "Incidents",
        DIRECTIONS[network.direction],
        minimum_size ? `from ${amount(minimum_size, scale)}` : "of any size",
      ],
      ["Routing", routing ? counted(Object.keys(routing).length, "flow") : "None"],
      ["Data is kept", retention_days ? counted(retention_days, "day") : "For good"],
    ),
    note("The others are changed with ", h("code", `PUT /v1/networks/${network.name}`), "."),
  );
}

function confirmDeletion(name) {
  // A dot is the only character of a name that a pattern reads differently.
  const input = h("input", {
    required: true,
    pattern: name.replaceAll(".", "\\."),
    title: name,
    autocomplete: "off",
  });
  ask({
    title: `Delete ${name}?`,
    confirm: "Delete network",
    kind: "danger",
    content: [
      h(
        "p",
        "Its windows, models, incidents and marks are deleted for good. A feed that goes on sending starts it afresh.",
      ),
      field(`Type ${name} to confirm`, input),
    ],
    async work() {
      await request("DELETE", `/${name}`);
      location.hash = "#/";
      return `${name} is deleted.`;
    },
  });
}

export function settingsPage(name) {
  const element = h("div.stack");
  return {
    element,
    refresh: ({ network }) =>
      update(
        element,
        settingsCard(network),
        groupsCard(network),
        feedCard(network),
        droppedCard(network),
        h(
          "div.row",
          asking("Delete network…", "admin", () => confirmDeletion(name), { kind: "danger" }),
        ),
      ),
  };
}
