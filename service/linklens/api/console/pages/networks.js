// Every network and its state.

import { networkAddress } from "../address.js";
import { nextParameter, request } from "../api.js";
import { h, update } from "../dom.js";
import { ago, moment, whole } from "../format.js";
import { conditionBadges, droppedSamples, silence } from "../parts/conditions.js";
import { firstData } from "../parts/first-data.js";
import { pager } from "../choices.js";
import { link, table } from "../widgets.js";

function networkTable(networks) {
  const counter = (page, count) => (network) =>
    count(network.state) ? link(networkAddress(network.name, page), whole(count(network.state))) : "0";
  return table(
    "Networks",
    networks,
    ["Network", ({ name }) => link(networkAddress(name), h("strong", name))],
    ["State", conditionBadges],
    ["Links", ({ state }) => whole(state.link_count), ".number.wide-only"],
    ["Incidents", counter("incidents", (state) => state.incidents), ".number"],
    ["Dropped samples", counter("settings", droppedSamples), ".number.wide-only"],
    ["Newest window", ({ state }) => moment(state.last_window), ".number.wide-only"],
    ["Data last came", ({ state }) => (state.received_at ? ago(silence(state)) : "–"), ".number.wide-only"],
  );
}

export function networksPage() {
  const element = h("div.stack");
  return {
    title: "Networks",
    element,
    async refresh({ query, signal }) {
      const page = await request("GET", "", { query: { start: query.start }, signal });
      if (!page.networks.length && !query.start) {
        const introduction = h(
          "p",
          "The first data creates a network. This page shows it as soon as it comes.",
        );
        update(element, h("h1", "No networks yet"), introduction, firstData("example"));
        return;
      }
      const next = nextParameter(page, "start");
      update(
        element,
        h("h1", "Networks"),
        h("div.card", networkTable(page.networks)),
        pager("start", next, "First", "Next"),
      );
    },
  };
}
