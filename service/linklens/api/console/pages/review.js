// The review queue: one incident at a time, of those whose marks would teach the most.

import { action, refreshNow } from "../actions.js";
import { nextParameter } from "../api.js";
import { h, update } from "../dom.js";
import { counted } from "../format.js";
import { incidentCharts } from "../parts/incident-charts.js";
import { setMark } from "../parts/incident-controls.js";
import { incidentFacts, incidentHeadline } from "../parts/incident-facts.js";
import { incidentTable } from "../parts/incident-table.js";
import { button, card, empty, notice } from "../widgets.js";

const QUEUE_LENGTH = 20;
const PAGE_SIZE = 100;
const LISTED = 5;

/** The queue is short, so the other unmarked incidents follow it, newest first. */
async function candidates(get, skipped) {
  const found = new Map();
  const take = ({ incidents }) =>
    incidents.forEach((each) => skipped.has(each.id) || found.set(each.id, each));
  take(await get("/review-queue", { limit: QUEUE_LENGTH }));
  for (let rest = {}; rest && found.size <= LISTED;) {
    const page = await get("/incidents", { only: "unmarked", order: "desc", limit: PAGE_SIZE, ...rest });
    take(page);
    rest = page.next && { end: nextParameter(page, "end"), first_id: nextParameter(page, "first_id") };
  }
  return [...found.values()];
}

export function reviewPage(name) {
  const head = h("section.card.stack");
  const charts = incidentCharts();
  const waiting = h("div");
  const skipped = new Set();
  // Only this reviewer's answer takes an incident off the screen, whatever the queue or a colleague does.
  let currentId;

  function controls(incident) {
    const answer = (label, mark) => {
      const work = async () => {
        const message = await setMark(name, incident, mark);
        currentId = null;
        return message;
      };
      return action(label, "write", work, { disabled: Boolean(incident.mark) });
    };
    const skip = () => {
      if (!incident.mark) skipped.add(incident.id);
      currentId = null;
      refreshNow();
    };
    return [
      h(
        "div.row",
        h("strong", "Would you want a page for this?"),
        answer("Yes, it is real", "real"),
        answer("No, it is benign", "benign"),
        button(incident.mark ? "Next" : "Skip", skip, { "data-key": "skip" }),
      ),
      incident.mark && notice("warn", `Someone else has marked this incident ${incident.mark}.`),
    ];
  }

  function nothingLeft() {
    if (!skipped.size) return empty("Nothing is waiting for a mark.");
    const again = () => {
      skipped.clear();
      refreshNow();
    };
    return empty(
      `You have skipped the ${counted(skipped.size, "incident")} left. `,
      button("Start again", again),
    );
  }

  const introduction = h(
    "p.faint",
    "Priorities are learned from your marks. A mark on these incidents would teach the most.",
  );
  return {
    element: h("div.stack", introduction, head, charts.element, waiting),
    async refresh(context) {
      const { network, get } = context;
      const queue = await candidates(get, skipped);
      const incident = currentId ? await get(`/incidents/${currentId}`) : queue[0];
      currentId = incident?.id;
      const next = queue.filter((each) => each.id !== currentId).slice(0, LISTED);
      update(waiting, next.length > 0 && card("Next", null, incidentTable("Review queue", network, next)));
      charts.element.hidden = !incident;
      if (!incident) return update(head, nothingLeft());
      // The buttons come first, so that they stay under the pointer from one incident to the next.
      update(head, controls(incident), incidentHeadline(network, incident), incidentFacts(network, incident));
      await charts.refresh(context, incident);
    },
  };
}
