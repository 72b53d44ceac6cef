// Where an incident's cause is, and the counters that show it.

import { ApiError } from "../api.js";
import { plot } from "../charts/plot.js";
import { drawPassage, drawSignal } from "../charts/signals.js";
import { h, update } from "../dom.js";
import { capitalised, moment } from "../format.js";
import { hiddenCard, legend, note } from "../widgets.js";
import { linkedMap } from "./linked-map.js";

export function incidentCause(name) {
  const view = linkedMap(name);
  const remark = note();
  const where = hiddenCard("Where", null, view.element, remark);
  const charts = [plot(), plot()];
  const [title, keys] = [h("span"), h("div")];
  const evidence = [
    hiddenCard(title, keys, charts[0].element),
    hiddenCard("The share that was lost", null, charts[1].element),
  ];

  function showEvidence(count, heading, ...legendKeys) {
    evidence.forEach((each, index) => (each.hidden = index >= count));
    update(title, heading);
    update(keys, legend(...legendKeys));
  }

  async function drawLoss({ network, get, incident, range, layout }) {
    const place = incident.evidence.at;
    const isDevice = incident.place.includes(place);
    const passage = await get("/charts/passage", { ...range, place }).catch((error) => {
      // The wiring has changed since.
      if (!(error instanceof ApiError && error.status === 404)) throw error;
    });
    if (!passage) return showEvidence(0);
    const [sent, arrived] = isDevice ? ["Taken in", "Sent on"] : ["Sent", "Received"];
    const heading = isDevice ? `Into and out of ${place}` : `The two ends of ${place}`;
    showEvidence(2, heading, [".dashed.quiet", sent], [".solid.info", arrived]);
    await drawPassage(charts, passage, place, { ...layout, scale: network.scale });
  }

  async function drawCounts({ get, incident, range, layout }) {
    const { counter: signal, at: link } = incident.evidence ?? {};
    const [load] = signal ? (await get("/charts/links", { ...range, link, signal })).links : [];
    if (!load?.observed.some(Boolean)) return showEvidence(0);
    showEvidence(1, `${capitalised(signal)} on ${link}`);
    await drawSignal(charts[0], load, signal, layout);
  }

  async function drawMap({ get, incident }) {
    const map = await get("/map", { incident: incident.id });
    where.hidden = !map.trunks.length;
    update(remark, `The wiring as it is now, with the loads of ${moment(incident.peak_time)}.`);
    view.show(map);
  }

  return {
    element: h("div.columns.filled", where, evidence),
    draw: (shown) =>
      Promise.all([drawMap(shown), shown.incident.kind === "loss" ? drawLoss(shown) : drawCounts(shown)]),
  };
}
