// The opening page: what needs someone now, and then every network by urgency.

import { networkAddress } from "../address.js";
import { call, nextParameter } from "../api.js";
import { pager, searchBox } from "../choices.js";
import { h, update } from "../dom.js";
import { counted, moment, whole } from "../format.js";
import { since, stateBadge } from "../parts/conditions.js";
import { firstNetwork } from "../parts/first-data.js";
import { acknowledgeButton } from "../parts/incident-controls.js";
import { incidentAddress, ownership, severityBadge } from "../parts/incident-table.js";
import { silenceButton } from "../parts/maintenance-form.js";
import { card, empty, hiddenCard, link, note, table } from "../widgets.js";

const PAGE_SIZE = 100;

function statement({ total, needing, words }) {
  const verb = needing > 1 ? "need" : "needs";
  const title = needing
    ? `${whole(needing)} of ${counted(total, "network")} ${verb} attention`
    : "No network needs attention";
  const counts = Object.entries(words).map(([word, count]) => stateBadge(word, `${whole(count)} ${word}`));
  return [h("h1", title), h("div.badges", counts)];
}

function pageCard({ pages, open_pages }) {
  const summary = ({ network, incident }) => [
    link(incidentAddress(network, incident), incident.summary),
    ownership(incident),
  ];
  const actions = ({ network, incident }) =>
    h("div.row", acknowledgeButton(network, incident), silenceButton(network, { incident: incident.id }));
  return card(
    "Open pages",
    null,
    table(
      "Open pages",
      pages,
      ["Severity", ({ incident }) => severityBadge(incident)],
      ["Network", ({ network }) => link(networkAddress(network), h("strong", network)), ".when"],
      ["What happened", summary, ".prose"],
      ["Since", ({ incident }) => moment(incident.start), ".when"],
      ["Actions", actions, ".actions"],
    ),
    open_pages > pages.length && note(`These are the first ${pages.length} of ${whole(open_pages)}.`),
  );
}

function networkTable(networks) {
  const reasons = ({ word, conditions }) =>
    word !== "normal" && conditions.map(({ reason }, index) => h(index ? "div.faint.small" : "div", reason));
  return table(
    "Networks",
    networks,
    ["Network", ({ name }) => link(networkAddress(name), h("strong", name)), ".name"],
    ["State", ({ word }) => stateBadge(word)],
    ["Why", reasons, ".prose"],
    ["Links", (network) => whole(network.link_count), ".number.wide-only"],
    ["Newest window", (network) => moment(network.last_window), ".number.wide-only"],
    ["Last usable data", (network) => since(network.received_at), ".number.wide-only"],
  );
}

export function attentionPage() {
  const head = h("div.stack.tight");
  const pages = h("div");
  const results = h("div.stack.tight");
  const search = searchBox("text", "Find a network", { offset: null });
  const networks = hiddenCard("Networks", search.element, results);
  const ways = h("div.stack");
  // It stays open when the first command makes a network, as the next is about to be copied.
  const adding = h("details", { hidden: true }, h("summary", "Add a network"), ways);
  return {
    title: "Networks",
    element: h("div.stack", head, pages, networks, adding),
    async refresh({ query, signal }) {
      search.show();
      const parameters = { containing: query.text, offset: query.offset, limit: PAGE_SIZE };
      const found = await call("GET", "attention", { query: parameters, signal });
      networks.hidden = !found.total;
      adding.hidden = false;
      adding.open ||= !found.total;
      update(
        head,
        found.total
          ? statement(found)
          : [h("h1", "No networks yet"), h("p", "The first data creates one, and this page then shows it.")],
      );
      update(pages, found.pages.length > 0 && pageCard(found));
      update(
        results,
        found.networks.length ? networkTable(found.networks) : empty("No network matches."),
        pager({ offset: nextParameter(found, "offset") }, "Most urgent", "Next"),
      );
      update(ways, firstNetwork());
    },
  };
}
