// Who has been told of a page.

import { h } from "../dom.js";
import { capitalised, moment, sentence, whole } from "../format.js";
import { badge, card, empty, table } from "../widgets.js";

function outcome({ delivered_at, error }) {
  if (delivered_at) return badge("good", "Delivered");
  return error ? badge("bad", "Failing") : badge("warn", "Waiting");
}

export function deliveryCard(deliveries) {
  const rows = table(
    "Deliveries",
    deliveries,
    ["Written", (each) => moment(each.created_at), ".when"],
    ["Event", (each) => capitalised(each.event)],
    ["Receiver", (each) => h("strong", each.receiver), ".name"],
    ["State", outcome],
    ["Delivered", (each) => moment(each.delivered_at), ".when.wide-only"],
    ["Attempts", (each) => whole(each.attempts), ".number"],
    ["Last error", (each) => each.error && sentence(each.error), ".prose"],
  );
  const none = "linklens has no delivery on record. Receivers are set in its configuration file.";
  return card("Deliveries", null, deliveries.length ? rows : empty(none));
}
