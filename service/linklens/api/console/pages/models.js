// The versions of a network's model, and what changed in each.

import { action, ask, asking } from "../actions.js";
import { nextParameter, request, send } from "../api.js";
import { h, update } from "../dom.js";
import { moment, percent, some, whole } from "../format.js";
import { conditionNotices } from "../parts/conditions.js";
import { pager } from "../choices.js";
import { badge, card, empty, table } from "../widgets.js";

const PAGE_SIZE = 25;

function whatChanged({ changes }) {
  if (!changes) return h("span.faint", "The first model");
  return [
    changes.summary,
    changes.links_added.length > 0 && h("div.faint.small", `Added: ${some(changes.links_added)}`),
    changes.links_removed.length > 0 && h("div.faint.small", `Removed: ${some(changes.links_removed)}`),
  ];
}

function rollBackButton(name, { version }) {
  const confirm = () =>
    ask({
      title: `Roll back to version ${version}?`,
      confirm: "Roll back",
      content: h(
        "p",
        "New windows are scored with it, and nothing is retrained until you release it. Past verdicts stay.",
      ),
      work: () => send("POST", `/${name}/models/${version}/rollback`, `Version ${version} is pinned.`),
    });
  return asking("Roll back", "admin", confirm, { "aria-label": `Roll back to version ${version}` });
}

function modelTable(name, models) {
  const use = (model) => (model.pinned ? badge("warn", "Pinned") : badge("good", "In use"));
  const components = (model) => h("span", { title: model.components_reason }, model.components);
  return table(
    "Models",
    models,
    ["Version", (model) => model.version, ".number"],
    ["Trained at", (model) => moment(model.trained_at), ".when"],
    ["Windows", (model) => whole(model.windows), ".number.wide-only"],
    ["Links", (model) => whole(model.links), ".number.wide-only"],
    ["Components", components, ".number.wide-only"],
    ["Explained", (model) => percent(model.variance_explained), ".number.wide-only"],
    ["What changed", whatChanged, ".prose"],
    ["Use", (model) => (model.active ? use(model) : rollBackButton(name, model)), ".actions"],
  );
}

function control({ name, state }) {
  const release = () => send("POST", `/${name}/models/release`, "The model is released.");
  const retrain = async () =>
    `Version ${(await request("POST", `/${name}/models/retrain`)).version} is in use.`;
  const [label, work] = state.pinned ? ["Release", release] : ["Retrain now", retrain];
  return [
    !state.pinned && state.next_retrain && h("span.faint", `Next retrain at ${moment(state.next_retrain)}`),
    action(label, "admin", work, { kind: "primary", disabled: !state.model_version, "data-key": "control" }),
  ];
}

export function modelsPage(name) {
  const notices = h("div.stack.tight");
  const controls = h("div.row.apart");
  const content = h("div.stack.tight");
  return {
    element: h("div.stack", notices, card("Models", controls, content)),
    async refresh({ network, query, get }) {
      const page = await get("/models", { order: "desc", limit: PAGE_SIZE, end: query.before });
      const older = nextParameter(page, "end");
      update(
        notices,
        conditionNotices(network, (word) => word === "degraded"),
      );
      update(controls, control(network));
      update(
        content,
        page.models.length
          ? modelTable(name, page.models)
          : empty("The first model comes when warming ends."),
        pager({ before: older }, "Newest", "Older"),
      );
    },
  };
}
