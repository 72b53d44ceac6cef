// What surrounds every page of one network: its name, its state and the tabs.

import { networkAddress } from "../address.js";
import { request } from "../api.js";
import { h, update } from "../dom.js";
import { stateBadge } from "./conditions.js";

/** The page's refresh also gets the `network` with its `standing`, and `get` for paths beneath it. */
export function networkFrame(name, tabs, currentTab, page) {
  const state = h("div");
  const tabLink = (tab) =>
    h(
      "a",
      { href: networkAddress(name, tab.path), "aria-current": tab === currentTab ? "page" : null },
      tab.title,
    );
  const heading = h(
    "div.stack.tight",
    h("div.row", h("h1", name), state),
    h("nav.tabs", { "aria-label": "Network" }, tabs.map(tabLink)),
  );
  return {
    title: `${page.title ?? currentTab.title} · ${name}`,
    element: h("div.stack", heading, page.element),
    async refresh({ query, signal }) {
      const get = (path, parameters) => request("GET", `/${name}${path}`, { query: parameters, signal });
      // The service reads the address's times, which may be relative.
      const period = (query.from || query.to) && get("/period", { start: query.from, end: query.to });
      const [network, standing, read] = await Promise.all([get(""), get("/standing"), period]);
      if (read) query = { ...query, from: read.start, to: read.end };
      update(state, stateBadge(standing.word));
      await page.refresh({ network: { ...network, standing }, query, get });
    },
  };
}
