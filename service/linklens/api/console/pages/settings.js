// How a network's feed is doing, how it is set up, and the way to delete it.

import { ask } from "../actions.js";
import { request } from "../api.js";
import { h, update } from "../dom.js";
import served from "../facts.js";
import { ago, amount, counted, duration, moment, percent, some, whole } from "../format.js";
import { silence } from "../parts/conditions.js";
import { button, card, empty, facts, field, note, table } from "../widgets.js";

const MOST_NAMED_LINKS = 100;
const DIRECTIONS = { both: "Rises and drops", rise: "Rises only", drop: "Drops only" };

function feedCard({ state }) {
  const named = (title, names) =>
    names.length > 0 && h("p", h("strong", title), " ", some(names, MOST_NAMED_LINKS));
  return card(
    "Feed",
    null,
    facts(
      ["Data last came", state.received_at ? ago(silence(state)) : "Never"],
      ["First window", moment(state.first_window)],
      ["Newest window", moment(state.last_window)],
      ["Windows", whole(state.windows), `${whole(state.late_windows)} came late`],
      ["Links", whole(state.link_count)],
    ),
    state.refusals && h("p", h("strong", `Refused on ${moment(state.refusals.time)}:`), " ", state.refusals.detail),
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

function settingsCard(network) {
  const { minimum_size, retention_days, routing, unit } = network;
  return card(
    "Settings",
    null,
    facts(
      ["Method", network.method, `components: ${network.components}`],
      ["α", percent(network.alpha), "of calm windows may alarm"],
      ["Window", duration(network.window_seconds), unit && `values in ${unit}`],
      [
        "Incidents",
        DIRECTIONS[network.direction],
        minimum_size ? `from ${amount(minimum_size, unit)}` : "of any size",
      ],
      ["Routing", routing ? counted(Object.keys(routing).length, "flow") : "None"],
      ["Data is kept", retention_days ? counted(retention_days, "day") : "For good"],
    ),
    note("Change them with ", h("code", `PUT /v1/networks/${network.name}`), "."),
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
  const content = h("div.stack");
  const deletion = button("Delete network…", () => confirmDeletion(name), { kind: "danger" });
  return {
    element: h("div.stack", content, h("div.row", deletion)),
    refresh: ({ network }) => update(content, feedCard(network), droppedCard(network), settingsCard(network)),
  };
}
