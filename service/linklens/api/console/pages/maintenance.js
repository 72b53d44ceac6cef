// The maintenance periods, latest first.

import { ask, asking } from "../actions.js";
import { send, serviceTime } from "../api.js";
import { h, update } from "../dom.js";
import { duration, moment, seconds, some } from "../format.js";
import { REPEATS, askForMaintenance, askForSilence, comingWork } from "../parts/maintenance-form.js";
import { badge, card, empty, table } from "../widgets.js";

function effects(period) {
  const now = serviceTime();
  return h(
    "span.badges",
    seconds(period.start) <= now && now < seconds(period.end) && badge("warn", "Under way"),
    period.repeat && badge("quiet", `${REPEATS[period.repeat]}, by ${period.timezone}`),
    period.stopped && badge("quiet", `Stopped ${moment(period.stopped)}`),
    period.mute && badge("planned", period.silence ? "Silence" : "Muted"),
    period.exclude && badge("info", "Excluded from training"),
  );
}

function deleteButton(name, period) {
  const confirm = () =>
    ask({
      title: "Delete this maintenance period?",
      confirm: "Delete period",
      kind: "danger",
      content: h(
        "p",
        period.repeat && !period.stopped
          ? "It stops repeating. Its past stays muted and excluded, unless you delete it again."
          : `It then no longer mutes or excludes anything, from ${moment(period.occurrences[0][0])} to ${moment(period.end)}.`,
      ),
      work: () => send("DELETE", `/${name}/maintenance/${period.id}`, "Deleted."),
    });
  return asking("Delete", "write", confirm, {
    "aria-label": `Delete the period from ${moment(period.start)}`,
    "data-key": period.id,
  });
}

const coverage = ({ links, silence }) =>
  some(links) || (silence ? `Incident ${silence.incidents[0]}` : "All links");

/** One that repeats is shown at its present or next time. */
function periodTable(name, stored) {
  const periods = stored.map((each) => {
    const [start, end] = each.occurrences.at(-1);
    return { ...each, start, end };
  });
  return table(
    "Maintenance periods",
    periods.toSorted((one, other) => seconds(other.start) - seconds(one.start)),
    ["Start", (period) => moment(period.start), ".when"],
    ["End", (period) => moment(period.end), ".when.wide-only"],
    ["Length", (period) => duration(seconds(period.end) - seconds(period.start)), ".when"],
    ["Links", coverage, ".prose"],
    ["Note", ({ note, silence }) => [silence?.by, note].filter(Boolean).join(": "), ".prose"],
    ["Effect", effects],
    ["Actions", (period) => deleteButton(name, period), ".actions"],
  );
}

export function maintenancePage(name) {
  const content = h("div");
  const controls = h("div.row");
  const add = () => askForMaintenance(name, comingWork());
  return {
    element: card(
      "Maintenance",
      controls,
      h(
        "p.faint",
        "A period can mute its incidents, be left out of training, or both. It can lie in the past.",
      ),
      content,
    ),
    async refresh({ get }) {
      const { maintenance } = await get("/maintenance");
      update(
        controls,
        asking("Silence…", "write", () => askForSilence(name)),
        asking("Add a period…", "write", add, { kind: "primary" }),
      );
      update(content, maintenance.length ? periodTable(name, maintenance) : empty("No maintenance periods."));
    },
  };
}
