// Naming and muting a family of incidents.

import { action, ask, asking } from "../actions.js";
import { send } from "../api.js";
import { h } from "../dom.js";
import { amount, whole } from "../format.js";
import { badge, textField } from "../widgets.js";

export const familyTitle = (family) => family.name ?? `Family ${family.id}`;

export function familyBadges({ marks, muted }) {
  return h(
    "span.badges",
    marks.real > 0 && badge("bad", `${whole(marks.real)} real`),
    marks.benign > 0 && badge("good", `${whole(marks.benign)} benign`),
    muted && badge("planned", "Muted"),
  );
}

export function familyControls(network, family) {
  const title = familyTitle(family);
  const change = (body, done) => send("PATCH", `/${network.name}/families/${family.id}`, done, body);
  const rename = () =>
    ask({
      title: `Name ${title}`,
      confirm: "Save",
      content: textField("Name", "name", family.name),
      work: ({ name }) => change({ name: name.trim() || null }, "The name is saved."),
    });
  const mute = () =>
    ask({
      title: `Mute ${title}?`,
      confirm: "Mute",
      content: h(
        "p",
        "Its incidents stay in the list, but page nobody. ",
        `An outage, a novel incident or one larger than ${amount(family.mute_limit, network.scale)} still pages.`,
      ),
      work: () => change({ muted: true }, `${title} is muted.`),
    });
  const unmute = () => change({ muted: false }, `${title} pages again.`);
  const control = (make, label, act, key) =>
    make(label, "write", act, { "aria-label": `${label} ${title}`, "data-key": `${key} ${family.id}` });
  return h(
    "div.row",
    control(asking, "Name", rename, "name"),
    family.muted ? control(action, "Unmute", unmute, "mute") : control(asking, "Mute", mute, "mute"),
  );
}
