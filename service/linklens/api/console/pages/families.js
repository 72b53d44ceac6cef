// The families of recurring incidents, largest first.

import { action } from "../actions.js";
import { networkAddress } from "../address.js";
import { nextParameter, send } from "../api.js";
import { h, update } from "../dom.js";
import { counted, moment, sentence, whole } from "../format.js";
import { familyBadges, familyControls, familyTitle } from "../parts/family-controls.js";
import { pager } from "../choices.js";
import { card, empty, link, note, notice, table } from "../widgets.js";

const PAGE_SIZE = 50;

function familyTable(network, families) {
  const description = (family) => [
    link(networkAddress(network.name, `families/${family.id}`), h("strong", familyTitle(family))),
    h("div.faint", family.summary),
  ];
  return table(
    "Families",
    families,
    ["Family", description, ".prose"],
    ["Incidents", (family) => whole(family.size), ".number"],
    ["Last seen", (family) => moment(family.last_seen), ".when.wide-only"],
    ["Marks", familyBadges],
    ["Actions", (family) => familyControls(network, family), ".actions"],
  );
}

function fitRemark({ fit, refit_error }) {
  if (refit_error) return notice("bad", "The last regrouping failed.", sentence(refit_error));
  if (!fit) return null;
  const doubt = fit.converged ? "" : " Its chains did not agree, so small families may still change.";
  return note(`The last regrouping sorted ${counted(fit.incidents, "incident")} into families.${doubt}`);
}

export function familiesPage(name) {
  const content = h("div.stack.tight");
  const controls = h("div");
  const regroup = () => send("POST", `/${name}/families/refit`, "The incidents are regrouped.");
  return {
    element: card(
      "Families",
      controls,
      h(
        "p.faint",
        "Incidents with the same pattern over the links form a family. Name those you know, and mute the harmless.",
      ),
      content,
    ),
    async refresh({ network, query, get }) {
      const page = await get("/families", { limit: PAGE_SIZE, offset: query.offset });
      const next = nextParameter(page, "offset");
      update(controls, action("Regroup now", "write", regroup));
      update(
        content,
        page.families.length
          ? familyTable(network, page.families)
          : empty("Families appear with the first incidents."),
        pager({ offset: next }, "Largest", "Smaller"),
        fitRemark(page),
      );
    },
  };
}
