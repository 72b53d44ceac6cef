// The dialog that adds a maintenance period.

import { ask } from "../actions.js";
import { request } from "../api.js";
import { h } from "../dom.js";
import { MINUTE, iso } from "../format.js";
import { checkbox, field } from "../widgets.js";

function timeInput(name, time) {
  const step = time % MINUTE ? 1 : MINUTE;
  return h("input", { type: "datetime-local", name, step, required: true, value: iso(time).slice(0, -1) });
}

/** `start` and `end`, in Unix seconds, and `note` fill the form to begin with. */
export function askForMaintenance(name, { start, end, note }) {
  ask({
    title: "Add a maintenance period",
    confirm: "Add period",
    content: [
      h(
        "div.row",
        field("Start (UTC)", timeInput("start", start)),
        field("End (UTC)", timeInput("end", end)),
      ),
      field("Note", h("input", { name: "note", maxlength: 200, value: note, autocomplete: "off" })),
      checkbox("mute", "Mute: incidents in the period page nobody", true),
      checkbox("exclude", "Exclude from training: the model does not learn from it", true),
    ],
    async work(values) {
      const body = {
        start: `${values.start}Z`,
        end: `${values.end}Z`,
        note: values.note,
        mute: "mute" in values,
        exclude: "exclude" in values,
      };
      await request("POST", `/${name}/maintenance`, { body });
      return "The maintenance period is added.";
    },
  });
}
