// A network's links, as they were in its newest window. The service searches and sorts them.

import { linkAddress } from "../address.js";
import { nextParameter } from "../api.js";
import { dropDown, pager, searchBox } from "../choices.js";
import { h, update } from "../dom.js";
import { amount, counted, moment, whole } from "../format.js";
import { deviationText, linkBadge, shareText } from "../parts/link-facts.js";
import { empty, field, link, note, table } from "../widgets.js";

const PAGE_SIZE = 50;
const ORDERS = new Map([
  ["deviation", "Deviation"],
  ["share", "Share of capacity"],
  ["state", "State"],
  ["name", "Name"],
]);

function linkTable({ name, unit, state }, links) {
  const title = (each) => [
    link(linkAddress(name, each.name), h("strong", each.name)),
    h("div.faint.small", [each.description, ...each.groups].filter(Boolean).join(" · ")),
  ];
  const load = ({ last_reading }) => (last_reading?.time === state.last_window ? last_reading.value : null);
  return table(
    "Links",
    links,
    ["Link", title, ".prose"],
    ["Load", (each) => amount(load(each), unit), ".number"],
    ["Expected", (each) => amount(each.expected, unit), ".number.wide-only"],
    ["Deviation", deviationText, ".number"],
    links.some((each) => each.capacity) && [
      "Capacity",
      (each) => amount(each.capacity, "bit/s"),
      ".number.wide-only",
    ],
    links.some((each) => each.capacity) && ["Used", shareText, ".number"],
    ["State", linkBadge],
  );
}

function extent({ state }, { links, matching }, offset) {
  const shown = links.length < matching ? `${whole(offset + 1)} to ${whole(offset + links.length)} of ` : "";
  const time = state.last_window ? `, in the window of ${moment(state.last_window)}` : "";
  return note(`${shown}${counted(matching, "link")}${time}. A deviation counts the link's usual errors.`);
}

export function linksPage() {
  const search = searchBox("text", "Name, description or group", { offset: null });
  const order = dropDown("sort", ORDERS, { offset: null });
  const results = h("div.stack.tight");
  const filters = h("div.row", field("Search", search.element), field("Sort by", order.element));
  return {
    element: h("section.card.stack", filters, results),
    async refresh({ network, query, get }) {
      search.show();
      order.show(query);
      const { text, offset = 0 } = query;
      const page = await get("/links", {
        containing: text,
        sort: order.element.value,
        offset,
        limit: PAGE_SIZE,
      });
      update(
        results,
        page.links.length
          ? [extent(network, page, Number(offset)), linkTable(network, page.links)]
          : empty(text || offset ? "No link matches." : "Links appear with the first data."),
        pager({ offset: nextParameter(page, "offset") }, "First", "Next"),
      );
    },
  };
}
