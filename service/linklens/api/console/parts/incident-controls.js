// What an operator can do about an incident. No button undoes itself, so a second press changes nothing.

import { action, ask, asking } from "../actions.js";
import { request, serviceTime } from "../api.js";
import { h } from "../dom.js";
import { DAY, HOUR, seconds } from "../format.js";
import served from "../facts.js";
import { grant, keepUserName, userName } from "../session.js";
import { textField } from "../widgets.js";
import { incidentPeriod, ownership } from "./incident-table.js";
import { askForMaintenance, endSilence, silenceButtons } from "./maintenance-form.js";

// Work that is under way is taken to last a shift.
const WORK_SECONDS = 8 * HOUR;
const LEAST_WORK_WINDOWS = 8;

const path = (name, incident) => `/${name}/incidents/${incident.id}`;

/** The service refuses it if someone else has changed the mark since this incident was read. */
export async function setMark(name, incident, mark) {
  await request("PATCH", path(name, incident), { body: { mark, if_mark: incident.mark } });
  return mark ? `Incident ${incident.id} is marked ${mark}.` : "The mark is removed.";
}

async function setAcknowledged(name, incident, acknowledged, note) {
  const now = await request("PATCH", path(name, incident), { body: { acknowledged, note, by: userName() } });
  return [`Incident ${incident.id}`, ownership(now) || " is no longer acknowledged."];
}

export function acknowledgeButton(name, incident) {
  return action("Acknowledge", "write", () => setAcknowledged(name, incident, true), {
    kind: "toggle",
    "aria-pressed": incident.acknowledged,
    "data-key": `acknowledge ${path(name, incident)}`,
  });
}

function askForNote(name, incident) {
  ask({
    title: `Take incident ${incident.id}${incident.acknowledged ? " over" : ""}, with a note`,
    confirm: "Acknowledge",
    content: [
      ownership(incident),
      textField("Note, for colleagues and receivers", "note", incident.note, { required: true }),
      textField("Your name, which this browser remembers", "by", userName(), { placeholder: grant()?.name }),
    ],
    work(values) {
      keepUserName(values.by.trim());
      return setAcknowledged(name, incident, true, values.note);
    },
  });
}

function markButton(name, incident, mark) {
  const attributes = { kind: "toggle", "aria-pressed": incident.mark === mark };
  const work = () => setMark(name, incident, mark);
  if (!incident.mark || incident.mark === mark) return action(`Mark ${mark}`, "write", work, attributes);
  const content = h("p", `Incident ${incident.id} has been marked ${incident.mark}.`);
  const question = { title: `Change its mark to ${mark}?`, confirm: "Change the mark", content, work };
  return asking(`Mark ${mark}`, "write", () => ask(question), attributes);
}

function askToAccept(name, incident) {
  ask({
    title: "Accept this change as the new normal?",
    confirm: "Accept",
    content: h("p", "The incident closes, and its links' present load is expected of them from now on."),
    async work() {
      const { closed_as } = await request("POST", `${path(name, incident)}/accept`);
      if (closed_as === "accepted") return "The present load is the new normal.";
      return `Nothing was accepted: ${closed_as === "recovered" ? "it has recovered" : "it was over"} meanwhile.`;
    },
  });
}

/** An open incident's period reaches into the future, or it would page again with the next window. */
function endOfWork({ state, window_seconds }) {
  const [newest, now] = [seconds(state.last_window) + window_seconds, serviceTime()];
  const present = now - newest < DAY ? Math.max(newest, now) : newest;
  return Math.ceil((present + Math.max(WORK_SECONDS, LEAST_WORK_WINDOWS * window_seconds)) / HOUR) * HOUR;
}

async function makeMaintenance(network, incident) {
  const { links } = await request("GET", `${path(network.name, incident)}/links`);
  askForMaintenance(network.name, {
    ...incidentPeriod(network, incident),
    ...(incident.open && { end: endOfWork(network) }),
    links: links.length <= served.mostPatterns ? links : [],
    note: `Incident ${incident.id}`,
  });
}

export function incidentControls(network, incident) {
  const { name } = network;
  const undo = (label, work) => action(label, "write", work, { kind: "plain" });
  const addNote = () => askForNote(name, incident);
  return h(
    "div.row",
    h("div.joined", acknowledgeButton(name, incident), asking("Add a note…", "write", addNote)),
    incident.open && silenceButtons(name, { incident: incident.id }, incident.place),
    h("div.joined", markButton(name, incident, "real"), markButton(name, incident, "benign")),
    incident.open && asking("Accept as normal…", "write", () => askToAccept(name, incident)),
    action("Make it maintenance…", "write", () => makeMaintenance(network, incident)),
    incident.open &&
      incident.silenced &&
      undo("End the silence", () => endSilence(name, incident.silenced.period)),
    incident.acknowledged && undo("Withdraw acknowledgement", () => setAcknowledged(name, incident, false)),
    incident.mark && undo("Remove the mark", () => setMark(name, incident, null)),
  );
}
