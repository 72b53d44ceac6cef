// A list of incidents, newest first, with filters and paging.

import { choose } from "../address.js";
import { nextParameter } from "../api.js";
import { dropDown, pager, searchBox } from "../choices.js";
import { h, update } from "../dom.js";
import { iso, moment, seconds } from "../format.js";
import { empty, field } from "../widgets.js";
import { fromWallClock, wallClock } from "../zone.js";
import { incidentTable } from "./incident-table.js";

const PAGE_SIZE = 25;
const FIRST_PAGE = { before: null, first: null };

const KINDS = new Map([
  ["", "All"],
  ["open", "Open"],
  ["paged", "Paged"],
  ["waiting", "Needing attention"],
  ["real", "Marked real"],
  ["benign", "Marked benign"],
  ["unmarked", "Not marked"],
  ["urgent", "Priority over 50%"],
  ["novel", "Novel or outsized"],
  ["muted", "Muted"],
]);

function kindQuery(show) {
  if (show === "open" || show === "paged") return { [show]: true };
  return { only: KINDS.has(show) ? show : null };
}

/** The address holds a moment, so that a colleague in another zone sees the same list. */
function dayBox(parameter, isEnd) {
  const element = h("input", { type: "date", min: "1970-01-02", max: "2999-12-30" });
  element.addEventListener("change", () => {
    if (!element.validity.valid) return;
    const time = element.value && iso(fromWallClock(`${element.value}T${isEnd ? "24" : "00"}:00:00`));
    choose({ [parameter]: time, ...FIRST_PAGE });
  });
  return {
    element,
    show(query) {
      const time = seconds(query[parameter]) - isEnd;
      if (document.activeElement !== element) element.value = time >= 0 ? wallClock(time).slice(0, 10) : "";
    },
  };
}

function nothingFound(query, older) {
  if (older) return `None of the incidents back to ${moment(Number(older))} matches.`;
  const isFiltered = ["show", "text", "from", "to", "before"].some((name) => query[name]);
  return isFiltered ? "No incident matches." : "No incidents so far.";
}

/** `scope` is what all of them have in common, such as {family}. */
export function incidentList(scope = {}) {
  const filters = [
    ["Show", dropDown("show", KINDS, FIRST_PAGE)],
    ["Search", searchBox("text", "Link, flow, family, number", FIRST_PAGE)],
    ["From", dayBox("from", false)],
    ["Up to", dayBox("to", true)],
  ];
  const results = h("div.stack.tight");
  const fields = filters.map(([label, { element }]) => field(label, element));
  return {
    element: h("section.card.stack", h("div.row", fields), results),
    async refresh({ network, query, get }) {
      for (const [, filter] of filters) filter.show(query);
      const page = await get("/incidents", {
        ...scope,
        ...kindQuery(query.show),
        containing: query.text,
        since: query.from,
        end: query.before ?? query.to,
        first_id: query.first,
        order: "desc",
        limit: PAGE_SIZE,
      });
      const [before, first] = ["end", "first_id"].map((name) => nextParameter(page, name));
      update(
        results,
        page.incidents.length
          ? incidentTable("Incidents", network, page.incidents)
          : empty(nothingFound(query, before)),
        pager({ before, first }, "Newest", "Older"),
      );
    },
  };
}
