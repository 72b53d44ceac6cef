// A list of incidents, newest first, with filters and paging.

import { choose } from "../address.js";
import { nextParameter } from "../api.js";
import { h, update } from "../dom.js";
import { moment } from "../format.js";
import { pager, searchBox } from "../choices.js";
import { empty, field } from "../widgets.js";
import { incidentTable } from "./incident-table.js";

const PAGE_SIZE = 25;
// A rare match must not make every refresh read all of history. "Older" goes on from where the search stopped.
const MOST_SEARCHED = 1000;

const KINDS = new Map([
  ["", ["All", () => true]],
  ["open", ["Open", (each) => each.open]],
  ["waiting", ["Needing attention", (each) => !each.acknowledged && !each.mark && !each.muted]],
  ["real", ["Marked real", (each) => each.mark === "real"]],
  ["benign", ["Marked benign", (each) => each.mark === "benign"]],
  ["unmarked", ["Not marked", (each) => !each.mark]],
  ["urgent", ["Priority over 50%", (each) => each.priority > 0.5]],
  ["novel", ["Novel or outsized", (each) => each.novel || each.outsized]],
  ["muted", ["Muted", (each) => each.muted]],
]);

function mentions(incident, text) {
  const words = [incident.summary, incident.family_name ?? "", ...incident.links.map((each) => each.link)];
  return words.some((each) => each.toLowerCase().includes(text.toLowerCase()));
}

/** A page of the incidents that pass the filters, and the `end` of the next page if there is one. */
async function find(get, { show = "", text = "", before }, family) {
  const [, isOfKind] = KINDS.get(show) ?? KINDS.get("");
  const limit = show || text ? MOST_SEARCHED : PAGE_SIZE;
  const page = await get("/incidents", {
    order: "desc",
    end: before,
    limit,
    family,
    open: show === "open" || null,
  });
  const matches = page.incidents.filter((each) => isOfKind(each) && mentions(each, text));
  const older = matches.length > PAGE_SIZE ? matches[PAGE_SIZE - 1].start : nextParameter(page, "end");
  return { incidents: matches.slice(0, PAGE_SIZE), older };
}

function nothingFound({ show, text, before }, older) {
  if (older) return `None of the incidents back to ${moment(Number(older))} matches.`;
  return show || text || before ? "No incident matches." : "No incidents so far.";
}

export function incidentList(family) {
  const options = [...KINDS].map(([value, [label]]) => h("option", { value }, label));
  const kind = h("select", { onchange: () => choose({ show: kind.value, before: null }) }, options);
  const search = searchBox("text", {}, { before: null });
  const day = h("input", { type: "date", min: "1970-01-01", max: "2999-12-31" });
  day.addEventListener("change", () => {
    if (day.validity.valid) choose({ before: day.value && `${day.value}T23:59:59Z` });
  });
  const results = h("div.stack.tight");
  const filters = h(
    "div.row",
    field("Show", kind),
    field("Link, flow or family", search.element),
    field("Up to", day),
  );
  return {
    element: h("section.card.stack", filters, results),
    async refresh({ network, query, get }) {
      kind.value = KINDS.has(query.show) ? query.show : "";
      search.show(query);
      if (document.activeElement !== day && !query.before?.startsWith(day.value)) day.value = "";
      const { incidents, older } = await find(get, query, family);
      update(
        results,
        incidents.length ? incidentTable("Incidents", network, incidents) : empty(nothingFound(query, older)),
        pager("before", older, "Newest", "Older"),
      );
    },
  };
}
