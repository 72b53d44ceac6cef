// One link: what is known of it, its load against the usual range, and its incidents.

import { ask, asking } from "../actions.js";
import { linkAddress, networkAddress } from "../address.js";
import { ApiError, send } from "../api.js";
import { drawLinkLoad, linkLoadLegend } from "../charts/link-load.js";
import { AXIS_WIDTH, SAMPLED, plot, whenChanged } from "../charts/plot.js";
import { SIGNALS, drawSignal } from "../charts/signals.js";
import { h, update } from "../dom.js";
import { BITS, amount, capitalised, moment, sentence } from "../format.js";
import { incidentAddress, incidentsWithin } from "../parts/incident-table.js";
import { deviationText, linkTone, shareText } from "../parts/link-facts.js";
import { askForMaintenance, comingWork, silenceButtons } from "../parts/maintenance-form.js";
import { chosenRange, rangePicker, zoomTo } from "../parts/range.js";
import { card, facts, hiddenCard, link, note, notice, numberField, numberOf, textField } from "../widgets.js";

const MEGA = 1e6;

function askToDescribe(name, { name: link, description, capacity }) {
  const megabits = capacity && capacity / MEGA;
  ask({
    title: `Describe ${link}`,
    confirm: "Save",
    content: [
      textField("Description", "description", description),
      numberField("Capacity (Mbit/s)", "megabits", megabits, { above: 0 }),
      note("What you change here goes before what the feed says. Empty a field to follow the feed again."),
    ],
    work(values) {
      const [text, speed] = [values.description.trim() || null, numberOf(values.megabits)];
      const changed = {
        ...(text !== description && { description: text }),
        ...(speed !== megabits && { capacity: speed && speed * MEGA }),
      };
      return send("PATCH", `/${name}/links`, "The link is saved.", { links: [{ name: link, ...changed }] });
    },
  });
}

const withMoments = (text) => text.replace(/\d{4}-\d\d-\d\dT[\d:]{8}Z/g, moment);

function explanations(name, found) {
  const { condition, reason, incident: id, last_gap, last_sample, kept_apart_from } = found;
  const incident = id && link(incidentAddress(name, { id }), `See incident ${id}`);
  const sample = last_sample && ` Its last sample came at ${moment(last_sample.time)}.`;
  return [
    notice(linkTone(found), `${capitalised(condition)}.`, withMoments(reason), " ", incident),
    last_gap &&
      notice("quiet", `Its latest gap, at ${moment(last_gap.time)}.`, sentence(last_gap.explanation), sample),
    kept_apart_from && note(`Another port is called ${kept_apart_from} too, so the two are kept apart.`),
  ];
}

function describe(network, found) {
  const { name, scale } = network;
  const reading = found.last_reading;
  const other = (each) => link(linkAddress(name, each), each);
  const controls = h(
    "div.row",
    asking("Describe…", "admin", () => askToDescribe(name, found)),
    silenceButtons(name, { links: [found.name.replace(/:(in|out)$/, "")] }),
    asking("Maintenance…", "write", () => askForMaintenance(name, { ...comingWork(), links: [found.name] })),
  );
  return [
    h(
      "div.stack.tight",
      h("div.row.apart", h("h2.headline", found.name), controls),
      h("p.faint", found.description),
      explanations(name, found),
    ),
    facts(
      ["Last value", amount(reading?.value, scale), reading && `at ${moment(reading.time)}`],
      ["Expected", amount(found.expected, scale), "in the newest window"],
      ["Deviation", deviationText(found), "in its usual errors"],
      ["Capacity", amount(found.capacity, BITS), found.share != null && `${shareText(found)} used`],
      ...Object.keys(SIGNALS).map(
        (signal) => found[signal] != null && [capitalised(signal), amount(found[signal]), "a second"],
      ),
      found.far_end && ["Far end", other(found.far_end), link(networkAddress(name, "map"), "See the map")],
      found.bundle && ["Bundle", other(found.bundle)],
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
  const onZoom = (range) => zoomTo(shownNetwork, range);
  const chart = plot({ onZoom });
  const redraw = whenChanged();
  const remark = note();
  const incidents = h("div.stack.tight");
  const keys = linkLoadLegend([".dashed.warn", "Capacity, if near"], [".band.planned", "Maintenance"]);
  const signals = Object.keys(SIGNALS).map((signal) => {
    const own = plot({ onZoom });
    return { signal, chart: own, element: hiddenCard(capitalised(signal), null, own.element) };
  });
  const history = h(
    "div.stack",
    { hidden: true },
    picker,
    card("Observed against expected", keys, chart.element, remark),
    h(
      "div.columns.filled",
      signals.map((each) => each.element),
    ),
    card("Its incidents", null, incidents),
  );

  async function refreshChart({ network, get }, found, { start, end }) {
    const { maintenance } = await get("/maintenance", { link: found.name });
    const { scale } = network;
    const layout = { range: { start, end }, left: AXIS_WIDTH };
    const capacity = found.capacity * scale.per_bit;
    const read = (signal) => get("/charts/links", { start, end, link: found.name, signal });

    async function drawLoad() {
      const { links, complete } = await read();
      update(remark, !complete && SAMPLED);
      await drawLinkLoad(chart, links[0], { ...layout, height: 300, maintenance, scale, capacity });
    }

    // All are shown or hidden first, since a chart's ticks depend on the width that its siblings leave it.
    async function drawCounts() {
      const counts = await Promise.all(signals.map(async ({ signal }) => (await read(signal)).links[0]));
      for (const [at, { element }] of signals.entries()) {
        element.hidden = counts[at].observed.every((value) => value == null);
      }
      for (const [at, { signal, chart: own, element }] of signals.entries()) {
        if (!element.hidden) await drawSignal(own, counts[at], signal, { ...layout, height: 190 });
      }
    }

    await redraw(network, [found.name, layout, maintenance, capacity], () =>
      Promise.all([drawLoad(), drawCounts()]),
    );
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
