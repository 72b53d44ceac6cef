// The dialogs that add a maintenance period or a silence.

import { action, ask, asking } from "../actions.js";
import { request, send, serviceTime } from "../api.js";
import { h } from "../dom.js";
import { HOUR, MINUTE, counted, moment } from "../format.js";
import { userName } from "../session.js";
import { checkbox, linesField, linesOf, note, selectField, textField } from "../widgets.js";
import { fromWallClock, zoneName } from "../zone.js";
import { patternFields } from "./fit.js";

export const REPEATS = { "": "Once", daily: "Every day", weekly: "Every week" };

/** A date is read here. All else, such as 2h, is left to the service, which is told the viewer's zone. */
function timeOf(text, before) {
  // A clock shows one hour of the year twice, so a time that was left alone is not read back from it.
  if (before != null && text === moment(before)) return before;
  return (/^\d{4}-\d\d-\d\d[ T][\d:]+$/.test(text) && fromWallClock(text.replace(" ", "T"))) || text;
}

export function comingWork() {
  const start = Math.floor(serviceTime() / MINUTE) * MINUTE;
  return { start, end: start + 2 * HOUR };
}

/** `start` and `end`, in Unix seconds, `links` and `note` fill the form to begin with. */
export function askForMaintenance(name, { start, end, links = [], note: remark }) {
  ask({
    title: "Add a maintenance period",
    confirm: "Add period",
    content: [
      h(
        "div.row",
        textField(`Start (${zoneName()})`, "start", moment(start), { required: true }),
        textField(`End (${zoneName()})`, "end", moment(end), { required: true }),
        selectField("Repeat", "repeat", REPEATS),
      ),
      note(`Also “now”, “in 3h”, “sun 02:00”, or an end of “2h” or “04:00”. It repeats by ${zoneName()}.`),
      patternFields(
        name,
        "The whole network.",
        linesField("Links: a name or pattern a line", "links", links),
      ),
      textField("Note", "note", remark),
      checkbox("mute", "Mute: incidents page nobody, unless they outlast the period", true),
      checkbox("exclude", "Exclude from training: the model does not learn from it", true),
    ],
    async work(values) {
      const body = {
        start: timeOf(values.start.trim(), start),
        end: timeOf(values.end.trim(), end),
        timezone: zoneName(),
        repeat: values.repeat || null,
        links: linesOf(values.links),
        note: values.note,
        mute: "mute" in values,
        exclude: "exclude" in values,
      };
      const added = await request("POST", `/${name}/maintenance`, { body });
      return `Added for ${counted(added.fit.count, "link")}, from ${moment(added.start)} to ${moment(added.end)}.`;
    },
  });
}

export const endSilence = (name, id) => send("DELETE", `/${name}/maintenance/${id}`, "The silence is ended.");

async function silence(name, given) {
  const body = { end: "2h", ...given, by: userName(), timezone: zoneName() };
  const { id, end, links, fit } = await request("POST", `/${name}/silences`, { body });
  const what = links.length ? counted(fit.count, "link") : `incident ${given.incident}`;
  return [`Silenced ${what} until ${moment(end)}. `, action("Undo", "write", () => endSilence(name, id))];
}

export const silenceButton = (name, what) =>
  action("Silence 2 h", "write", () => silence(name, what), { "data-key": JSON.stringify([name, what]) });

/** The dialog proposes `links`. */
export function silenceButtons(name, what, links = what.links) {
  const more = asking("Silence…", "write", () => askForSilence(name, { ...what, links }));
  return h("div.joined", silenceButton(name, what), more);
}

/** `incident` is the number of one that is silenced whatever the links. */
export function askForSilence(name, { links = [], incident } = {}) {
  const patterns = linesField("Ports or devices: a name or pattern a line", "links", links);
  ask({
    title: incident ? `Silence incident ${incident}` : "Silence ports or devices",
    confirm: "Silence",
    content: [
      patternFields(name, incident ? "This incident alone." : "Such as r7:ge3, r7, or * for all.", patterns),
      textField(`For how long, or until when (${zoneName()})`, "end", "2h", { required: true }),
      textField("Note", "note"),
      note("Pages that are firing stop too, and page again if they outlast the silence."),
    ],
    work: (values) =>
      silence(name, {
        incident,
        links: linesOf(values.links),
        end: timeOf(values.end.trim()),
        note: values.note,
      }),
  });
}
