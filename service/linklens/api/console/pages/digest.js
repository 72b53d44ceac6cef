// What the next shift should know.

import { choose, linkAddress, networkAddress } from "../address.js";
import { h, update } from "../dom.js";
import { moment, whole } from "../format.js";
import { card, choice, link, note } from "../widgets.js";

const PERIODS = ["8h", "12h", "1d", "3d", "7d"];
const USUAL_PERIOD = "1d";

function sectionCard(name, { title, entries, more }, { start, end }) {
  const period = { from: start, to: end };
  const address = (each) =>
    each.incident ? networkAddress(name, `incidents/${each.incident}`) : linkAddress(name, each.link, period);
  const entry = (each) =>
    h(
      "div.wrapping",
      each.time && h("span.faint", `${moment(each.time)} `),
      each.incident || each.link ? link(address(each), each.text) : each.text,
      each.remark && h("span.faint", ` · ${each.remark}`),
    );
  const rest = `${whole(more)} more`;
  const all = entries[0].incident ? link(networkAddress(name, "incidents", period), rest) : note(rest);
  return card(title, more > 0 && all, entries.map(entry));
}

export function digestPage(name) {
  const element = h("div.stack");
  return {
    element,
    async refresh({ query: { since = USUAL_PERIOD, end }, get }) {
      const digest = await get("/digest", { since, end });
      const periods = choice("Period", PERIODS, since, (each) => choose({ since: each, end: null }));
      update(
        element,
        h("div.row", periods, note(`${moment(digest.start)} to ${moment(digest.end)}`)),
        h("h2", digest.gist),
        digest.sections.map((section) => sectionCard(name, section, digest)),
      );
    },
  };
}
