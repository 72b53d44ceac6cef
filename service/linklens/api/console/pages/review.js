// The review queue: one incident at a time, of those whose marks would teach the most.

import { attempt, refreshNow } from "../actions.js";
import { request } from "../api.js";
import { h, update } from "../dom.js";
import { incidentCharts } from "../parts/incident-charts.js";
import { incidentFacts, incidentHeadline } from "../parts/incident-facts.js";
import { incidentTable } from "../parts/incident-table.js";
import { button, card, empty } from "../widgets.js";

const QUEUE_LENGTH = 20;
const LISTED = 5;

export function reviewPage(name) {
  const head = h("section.card.stack");
  const charts = incidentCharts();
  const waiting = h("div");
  const skipped = new Set();
  let currentId;

  function controls({ id }) {
    const markAs = (mark) => async () => {
      await request("PATCH", `/${name}/incidents/${id}`, { body: { mark } });
      return `Incident ${id} is marked ${mark}.`;
    };
    const skip = () => {
      skipped.add(id);
      refreshNow();
    };
    // The second half of a double click would answer for the next incident, unseen.
    const answer = (label, act) => button(label, ({ detail: clicks }) => clicks < 2 && act());
    return h(
      "div.row",
      h("strong", "Would you want a page for this?"),
      answer("Yes, it is real", () => attempt(markAs("real"))),
      answer("No, it is benign", () => attempt(markAs("benign"))),
      answer("Skip", skip),
    );
  }

  /** The queue reorders after each mark, but the incident that is being judged must stay on the screen. */
  async function current(get, queue) {
    const shown = currentId && !skipped.has(currentId) && (await get(`/incidents/${currentId}`));
    return shown && !shown.mark ? shown : queue.find((each) => each.id !== currentId);
  }

  const introduction = h(
    "p.faint",
    "Priorities are learned from your marks. A mark on these incidents would teach the most.",
  );
  return {
    element: h("div.stack", introduction, head, charts.element, waiting),
    async refresh(context) {
      const { network, get } = context;
      const { incidents } = await get("/review-queue", { limit: QUEUE_LENGTH });
      const queue = incidents.filter((each) => !skipped.has(each.id));
      const incident = await current(get, queue);
      currentId = incident?.id;
      const next = queue.filter((each) => each.id !== currentId).slice(0, LISTED);
      update(waiting, next.length > 0 && card("Next", null, incidentTable("Review queue", network, next)));
      charts.element.hidden = !incident;
      if (!incident) return update(head, empty("Nothing is waiting for a mark."));
      // The buttons come first, so that they stay under the pointer from one incident to the next.
      update(head, controls(incident), incidentHeadline(network, incident), incidentFacts(network, incident));
      await charts.refresh(context, incident);
    },
  };
}
