// The learned wiring, whole or around one device.

import { addressWith, choose, networkAddress } from "../address.js";
import { h, update } from "../dom.js";
import { amount, counted, moment, some } from "../format.js";
import { conditionNotices } from "../parts/conditions.js";
import { incidentAddress } from "../parts/incident-table.js";
import { shareText } from "../parts/link-facts.js";
import { linkedMap, trunkAddress } from "../parts/linked-map.js";
import { badge, card, empty, link, note, table } from "../widgets.js";

const LISTED_TRUNKS = 20;
const NO_CABLE = "No cable is known yet. It takes some hours of traffic, with both ends of a cable polled.";

function trunkTable({ name, scale }, trunks) {
  const fullest = trunks.toSorted((one, other) => other.share - one.share || other.load - one.load);
  const cables = ({ cables, bundles }) => [
    some(
      cables.map((ports) => ports.join(" – ")),
      3,
    ),
    bundles.length > 0 && h("div.faint.small", `Bundled as ${some(bundles)}`),
  ];
  return [
    table(
      "Trunks",
      fullest.slice(0, LISTED_TRUNKS),
      ["Between", (each) => link(trunkAddress(name, each), h("strong", each.ends.join(" – "))), ".name"],
      ["Load", (each) => amount(each.load, scale), ".number"],
      ["Fullest cable", shareText, ".number"],
      ["Cables", cables, ".prose"],
    ),
    trunks.length > LISTED_TRUNKS &&
      note(`These are the fullest ${LISTED_TRUNKS}. Pick a device for its own.`),
  ];
}

function markList(name, marks) {
  const entry = ({ incident, summary, is_page }) =>
    h(
      "li",
      h(
        "div",
        is_page && [badge("bad", "Paged"), " "],
        link(incidentAddress(name, { id: incident }), summary),
      ),
    );
  return marks.length > 0 && card("Open incidents", null, h("ul.feed", marks.map(entry)));
}

export function mapPage(name) {
  const view = linkedMap(name);
  const select = h("select", { "aria-label": "Device", onchange: () => choose({ around: select.value }) });
  const [marks, notices, trunks, remark] = [h("div"), h("div.stack.tight"), h("div.stack.tight"), note()];
  const body = h(
    "div.stack",
    { hidden: true },
    card("Wiring", select, view.element, remark),
    marks,
    card("Trunks", null, trunks),
  );
  return {
    element: h("div.stack", notices, body),
    async refresh({ network, query: { around }, get }) {
      const [whole, part] = await Promise.all([get("/map"), around && get("/map", { around })]);
      const shown = part || whole;
      body.hidden = !whole.trunks.length;
      if (body.hidden) return update(notices, empty(NO_CABLE));
      const isOld = (word) => ["silent", "lagging", "stale"].includes(word);
      update(notices, conditionNotices(network, isOld));
      update(marks, markList(name, shown.marks));
      const options = whole.devices.map(({ name: value }) => h("option", { value }, value));
      update(select, h("option", { value: "" }, "All devices"), options);
      select.value = around ?? "";
      view.show(shown);
      update(
        remark,
        `Learned from the traffic, with the loads of ${moment(network.state.last_window)}. A wider line has more cables. `,
        shown.left_out > 0 && `Not shown, for want of a known cable: ${counted(shown.left_out, "device")}. `,
        around && [
          link(networkAddress(name, "links", { text: `${around}:` }), `Links of ${around}`),
          " · ",
          link(addressWith({ around: null }), "Whole map"),
        ],
      );
      update(trunks, trunkTable(network, shown.trunks));
    },
  };
}
