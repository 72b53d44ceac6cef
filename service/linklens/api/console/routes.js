// Which page a path shows. A page is {title, element}, with refresh({query, signal}) if it shows data.

import { h } from "./dom.js";
import { familiesPage } from "./pages/families.js";
import { familyPage } from "./pages/family.js";
import { incidentPage } from "./pages/incident.js";
import { maintenancePage } from "./pages/maintenance.js";
import { modelsPage } from "./pages/models.js";
import { networksPage } from "./pages/networks.js";
import { overviewPage } from "./pages/overview.js";
import { reviewPage } from "./pages/review.js";
import { settingsPage } from "./pages/settings.js";
import { incidentList } from "./parts/incident-list.js";
import { networkFrame } from "./parts/network-frame.js";
import { link } from "./widgets.js";

const TABS = [
  { path: "", title: "Overview", page: overviewPage },
  { path: "incidents", title: "Incidents", page: () => incidentList(null), itemPage: incidentPage },
  { path: "review", title: "Review", page: reviewPage },
  { path: "families", title: "Families", page: familiesPage, itemPage: familyPage },
  { path: "maintenance", title: "Maintenance", page: maintenancePage },
  { path: "models", title: "Models", page: modelsPage },
  { path: "settings", title: "Feed and settings", page: settingsPage },
];

// The name goes into the paths of requests, so nothing but a plain name may pass.
const NETWORK_PATH = /^networks\/([A-Za-z0-9][\w.-]*)(?:\/([a-z]+)(?:\/(\d+))?)?$/;

export function pageAt(path) {
  if (path === "" || path === "networks") return networksPage();
  const [, name, tabPath = "", id] = path.match(NETWORK_PATH) ?? [];
  const tab = name && TABS.find((each) => each.path === tabPath);
  const page = id ? tab?.itemPage : tab?.page;
  if (page) return networkFrame(name, TABS, tab, page(name, id));
  return { title: "Not found", element: refusal("There is no such page.") };
}

export function refusal(message) {
  return h("div.card.stack.narrow", h("h1", "Nothing to show"), h("p", message), link("#/", "All networks"));
}
