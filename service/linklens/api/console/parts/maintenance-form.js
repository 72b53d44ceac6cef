// The dialog that adds a maintenance period.

import { ask } from "../actions.js";
import { request, serviceTime } from "../api.js";
import { h } from "../dom.js";
import { HOUR, MINUTE } from "../format.js";
import { checkbox, field, linesField, linesOf } from "../widgets.js";
import { fromWallClock, wallClock, zoneName } from "../zone.js";

function timeField(label, name, time) {
  const step = time % MINUTE ? 1 : MINUTE;
  const input = h("input", { type: "datetime-local", name, step, required: true, value: wallClock(time) });
  // A clock shows one hour of the year twice, so a time that was left alone is not read back from it.
  const read = () =>
    Date.parse(input.value) === Date.parse(wallClock(time)) ? time : fromWallClock(input.value);
  return { element: field(`${label} (${zoneName()})`, input), read };
}

export function comingWork() {
  const start = Math.floor(serviceTime() / MINUTE) * MINUTE;
  return { start, end: start + 2 * HOUR };
}

/** `start` and `end`, in Unix seconds, `links` and `note` fill the form to begin with. */
export function askForMaintenance(name, { start, end, links = [], note }) {
  const [from, to] = [timeField("Start", "start", start), timeField("End", "end", end)];
  ask({
    title: "Add a maintenance period",
    confirm: "Add period",
    content: [
      h("div.row", from.element, to.element),
      linesField("Links: a name or pattern a line, or none for the whole network", "links", links),
      field("Note", h("input", { name: "note", maxlength: 200, value: note, autocomplete: "off" })),
      checkbox("mute", "Mute: incidents page nobody, unless they outlast the period", true),
      checkbox("exclude", "Exclude from training: the model does not learn from it", true),
    ],
    async work(values) {
      const body = {
        start: from.read(),
        end: to.read(),
        links: linesOf(values.links),
        note: values.note,
        mute: "mute" in values,
        exclude: "exclude" in values,
      };
      await request("POST", `/${name}/maintenance`, { body });
      return "The maintenance period is added.";
    },
  });
}
