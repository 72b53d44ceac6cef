// The groups of links, and the dialogs that change them.

import { action, ask, asking } from "../actions.js";
import { networkAddress } from "../address.js";
import { ApiError, request } from "../api.js";
import { h } from "../dom.js";
import { DAY, MINUTE, amount, counted, duration, some } from "../format.js";
import {
  card,
  empty,
  linesField,
  linesOf,
  link,
  note,
  numberField,
  numberOf,
  selectField,
  table,
  textField,
} from "../widgets.js";
import { patternFields } from "./fit.js";

const ACTIONS = { page: "Page", list: "List, but never page", ignore: "Ignore" };
const EXPLAINED = { null: "Inherited", true: "Can page", false: "Only listed" };
const LENGTHS = { min: 0, max: (7 * DAY) / MINUTE };
const MOST_PAGES = 10_000;
const NEW_GROUP = { links: [], descriptions: [], action: "page", minimum_seconds: 0, labels: {} };

/** The service takes all groups at once, so they are read afresh to keep what a colleague has just changed. */
async function changeGroups(name, changed, edited) {
  const { groups } = await request("GET", `/${name}`);
  const { fits } = await request("PUT", `/${name}`, { body: { groups: changed(groups) } });
  return `The groups are saved.${edited ? ` ${edited} fits ${counted(fits[edited].count, "link")}.` : ""}`;
}

function placeOf(group, groups) {
  const place = groups.findIndex((each) => JSON.stringify(each) === JSON.stringify(group));
  if (place < 0) throw new ApiError(409, `someone else has changed the group ${group.name} meanwhile`);
  return place;
}

function groupFields(group, { name, unit }) {
  const labels = Object.entries(group.labels).map((pair) => pair.join("="));
  const inherited = { min: 0, placeholder: "The network's" };
  const budget = { ...inherited, max: MOST_PAGES };
  return [
    h(
      "div.pairs",
      textField("Name", "name", group.name, { required: true }),
      selectField("Its faults", "action", ACTIONS, group.action),
      selectField("Explained changes", "page_explained", EXPLAINED, String(group.page_explained ?? null)),
    ),
    patternFields(
      name,
      "A group needs at least one pattern.",
      linesField("Link names: a pattern a line, such as r1:*", "links", group.links),
      linesField("Or descriptions, such as *Transit* (case matters)", "descriptions", group.descriptions),
    ),
    h(
      "div.pairs",
      numberField("Its own pages a week", "pages_per_week", group.pages_per_week, budget),
      numberField(`Least size${unit ? ` (${unit})` : ""}`, "minimum_size", group.minimum_size, inherited),
      numberField("Least length (minutes)", "minutes", group.minimum_seconds / MINUTE, LENGTHS),
    ),
    linesField("Labels for its alerts, such as team=core", "labels", labels),
  ];
}

function labelOf(text) {
  const [, name, value] = text.match(/^(.*?)\s*=\s*(.*)$/) ?? [];
  if (!name) throw new ApiError(422, `a label must be written as name=value, but one is "${text}"`);
  return [name, value];
}

function groupOf(values) {
  return {
    name: values.name.trim(),
    action: values.action,
    page_explained: JSON.parse(values.page_explained),
    links: linesOf(values.links),
    descriptions: linesOf(values.descriptions),
    pages_per_week: numberOf(values.pages_per_week),
    minimum_size: numberOf(values.minimum_size),
    minimum_seconds: Math.round(values.minutes * MINUTE),
    labels: Object.fromEntries(linesOf(values.labels).map(labelOf)),
  };
}

function askForGroup(network, group) {
  ask({
    title: group ? `Change ${group.name}` : "Add a group",
    confirm: "Save",
    content: groupFields(group ?? NEW_GROUP, network),
    work: (values) =>
      changeGroups(
        network.name,
        (groups) =>
          group ? groups.with(placeOf(group, groups), groupOf(values)) : [...groups, groupOf(values)],
        values.name.trim(),
      ),
  });
}

function groupControls(network, group) {
  const without = (groups) => groups.toSpliced(placeOf(group, groups), 1);
  const raised = (groups) => without(groups).toSpliced(Math.max(0, placeOf(group, groups) - 1), 0, group);
  const askToDelete = () =>
    ask({
      title: `Delete the group ${group.name}?`,
      confirm: "Delete group",
      kind: "danger",
      content: h("p", "Its links then follow the next group that holds them, or else the network's rules."),
      work: () => changeGroups(network.name, without),
    });
  const named = (label) => ({ "aria-label": `${label} ${group.name}` });
  return h(
    "div.row",
    group !== network.groups[0] &&
      action("↑", "admin", () => changeGroups(network.name, raised), named("Move up")),
    asking("Change", "admin", () => askForGroup(network, group), named("Change")),
    asking("Delete", "admin", askToDelete, named("Delete")),
  );
}

function rules(group, scale) {
  return [
    ACTIONS[group.action],
    group.page_explained != null && `explained changes ${EXPLAINED[group.page_explained].toLowerCase()}`,
    group.pages_per_week != null && `${group.pages_per_week} pages a week`,
    group.minimum_size != null && `from ${amount(group.minimum_size, scale)}`,
    group.minimum_seconds && `after ${duration(group.minimum_seconds)}`,
    ...Object.entries(group.labels).map((pair) => pair.join("=")),
  ]
    .filter(Boolean)
    .join(" · ");
}

export function groupsCard(network) {
  const title = ({ name }) => link(networkAddress(network.name, "links", { text: name }), h("strong", name));
  const patterns = ({ links, descriptions }) => [
    links.length > 0 && h("div", `Named ${some(links)}`),
    descriptions.length > 0 && h("div", `Described as ${some(descriptions)}`),
  ];
  const groups = table(
    "Groups",
    network.groups,
    ["Group", title, ".name"],
    ["Links", patterns, ".prose"],
    ["Rules", (group) => rules(group, network.scale), ".prose"],
    ["Actions", (group) => groupControls(network, group), ".actions"],
  );
  return card(
    "Groups",
    asking("Add a group…", "admin", () => askForGroup(network)),
    network.groups.length
      ? [groups, note("The first group that holds a link sets its rules.")]
      : empty("No groups. All links share the network's rules and budget."),
  );
}
