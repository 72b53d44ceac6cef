// One link: what is known of it, its load against the usual range, and its incidents.

import { ask, asking } from "../actions.js";
import { networkAddress } from "../address.js";
import { ApiError, request } from "../api.js";
import { drawLinkLoad, linkLoadLegend } from "../charts/link-load.js";
import { AXIS_WIDTH, SAMPLED, plot, whenChanged } from "../charts/plot.js";
import { h, update } from "../dom.js";
import { amount, moment, sentence } from "../format.js";
import { incidentsWithin } from "../parts/incident-table.js";
import { deviationText, linkBadge, shareText } from "../parts/link-facts.js";
import { askForMaintenance, comingWork } from "../parts/maintenance-form.js";
import { chosenRange, rangePicker, zoomTo } from "../parts/range.js";
import { card, facts, field, link, note, notice, numberField, numberOf } from "../widgets.js";

const MEGA = 1e6;
const STATES = {
  down: ["bad", "The port says that it is down."],
  shut: ["planned", "The port was shut on purpose."],
  missing: ["warn", "The newest window has no value for it."],
  waiting: ["info", "It has had no value yet."],
  ignored: ["quiet", "A group or the selection leaves it out, so it opens no incident."],
  retired: ["quiet", "It is out of service, and starts afresh if it reports again."],
};

function askToDescribe(name, { name: link, description, capacity }) {
  const megabits = capacity && capacity / MEGA;
  ask({
    title: `Describe ${link}`,
    confirm: "Save",
    content: [
      field("Description", h("input", { name: "description", value: description, maxlength: 200 })),
      numberField("Capacity (Mbit/s)", "megabits", megabits, { min: 0 }),
      note("What you change here goes before what the feed says. Empty a field to follow the feed again."),
    ],
    async work(values) {
      const [text, speed] = [values.description.trim() || null, numberOf(values.megabits)];
      const changed = {
        ...(text !== description && { description: text }),
        ...(speed !== megabits && { capacity: speed && speed * MEGA }),
      };
      await request("PATCH", `/${name}/links`, { body: { links: [{ name: link, ...changed }] } });
      return "The link is saved.";
    },
  });
}

function explanations({ state, last_gap, last_sample, kept_apart_from }) {
  const sample = last_sample && ` Its last sample came at ${moment(last_sample.time)}.`;
  return [
    STATES[state] && notice(...STATES[state]),
    last_gap &&
      notice("quiet", `Its latest gap, at ${moment(last_gap.time)}.`, sentence(last_gap.explanation), sample),
    kept_apart_from && note(`Another port is called ${kept_apart_from} too, so the two are kept apart.`),
  ];
}

function describe(network, found) {
  const { name, unit } = network;
  const reading = found.last_reading;
  const controls = h(
    "div.row",
    asking("Describe…", "admin", () => askToDescribe(name, found)),
    asking("Maintenance…", "write", () => askForMaintenance(name, { ...comingWork(), links: [found.name] })),
  );
  return [
    h(
      "div.stack.tight",
      h("div.row.apart", h("div.row", h("h2.headline", found.name), linkBadge(found)), controls),
      h("p.faint", found.description),
      explanations(found),
    ),
    facts(
      ["Last value", amount(reading?.value, unit), reading && `at ${moment(reading.time)}`],
      ["Expected", amount(found.expected, unit), "in the newest window"],
      ["Deviation", deviationText(found), "in its usual errors"],
      ["Capacity", amount(found.capacity, "bit/s"), found.share != null && `${shareText(found)} used`],
      [
        "Groups",
        found.groups.join(", ") || "None",
        link(networkAddress(name, "settings"), "Groups and budget"),
      ],
    ),
  ];
}

export function linkPage() {
  let shownNetwork;
  const head = h("section.card.stack");
  const picker = h("div.row");
  const chart = plot({ onZoom: (range) => zoomTo(shownNetwork, range) });
  const redraw = whenChanged();
  const remark = note();
  const incidents = h("div.stack.tight");
  const keys = linkLoadLegend([".dashed.warn", "Capacity, if near"], [".band.planned", "Maintenance"]);
  const history = h(
    "div.stack",
    { hidden: true },
    picker,
    card("Observed against expected", keys, chart.element, remark),
    card("Its incidents", null, incidents),
  );

  async function refreshChart({ network, get }, found, { start, end }) {
    const { maintenance } = await get("/maintenance", { link: found.name });
    const layout = { range: { start, end }, left: AXIS_WIDTH, height: 300, maintenance, unit: network.unit };
    // A capacity is in bit/s, which is also what values without a unit are taken for.
    const capacity = (network.unit ?? "bit/s") === "bit/s" && found.capacity;
    await redraw(network, [found.name, layout, capacity], async () => {
      const { links, buckets, complete } = await get("/charts/links", { start, end, link: found.name });
      update(remark, !complete && SAMPLED);
      await drawLinkLoad(chart, links[0], buckets, { ...layout, capacity });
    });
  }

  return {
    title: "Link",
    element: h("div.stack", head, history),
    async refresh(context) {
      const { network, query, get } = context;
      const [found] = query.name ? (await get("/links", { link: query.name })).links : [];
      if (!found) throw new ApiError(404, `there is no link named "${query.name ?? ""}"`);
      shownNetwork = network;
      update(head, describe(network, found));
      const isStored = [...network.links, ...network.state.retired_links].includes(found.name);
      history.hidden = !(isStored && network.state.last_window);
      if (history.hidden) return;
      const range = chosenRange(network, query);
      update(picker, rangePicker(network, range));
      update(incidents, await incidentsWithin(context, range, found.name));
      await refreshChart(context, found, range);
    },
  };
}
