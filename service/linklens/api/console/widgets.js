// The small pieces that every page is made of.

import { h } from "./dom.js";
import { whole } from "./format.js";

export const link = (href, ...content) => h("a", { href }, ...content);
export const badge = (tone, text, title) => h(`span.badge.${tone}`, { title }, text);
export const note = (...content) => h("p.faint.small", ...content);
export const empty = (...content) => h("p.empty", ...content);
export const field = (label, control) => h("label.field", h("span", label), control);

export function button(label, onclick, { kind, ...attributes } = {}) {
  return h(kind ? `button.${kind}` : "button", { type: "button", onclick, ...attributes }, label);
}

export function checkbox(name, label, checked) {
  return h("label.switch", h("input", { type: "checkbox", name, checked }), h("span", label));
}

export function textField(label, name, value, attributes) {
  return field(label, h("input", { name, value, maxlength: 200, autocomplete: "off", ...attributes }));
}

/** `options` maps values to labels. */
export function selectField(label, name, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return field(label, h("select", { name }, Object.entries(options).map(option)));
}

/** The limits are in the field's own unit, of which the service knows nothing. `form` tells of a breach. */
export function numberField(label, name, value, { min, above, below, max, ...attributes } = {}) {
  const input = h("input", { type: "number", step: "any", name, value, ...attributes });
  const limits = [
    [min, "at least", (number) => number >= min],
    [above, "above", (number) => number > above],
    [below, "below", (number) => number < below],
    [max, "at most", (number) => number <= max],
  ].filter(([limit]) => limit != null);
  input.breach = () =>
    input.value !== "" &&
    !limits.every(([, , holds]) => holds(input.valueAsNumber)) &&
    `must be ${limits.map(([limit, words]) => `${words} ${whole(limit)}`).join(" and ")}`;
  return field(label, input);
}

export const numberOf = (text) => (text === "" ? null : Number(text));

export function linesField(label, name, lines) {
  const rows = Math.min(Math.max(2, lines.length), 6);
  return field(label, h("textarea", { name, rows, spellcheck: "false" }, lines.join("\n")));
}

export const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function notice(tone, title, ...content) {
  return h(`p.notice.${tone}`, h("strong", title), " ", ...content);
}

/** `aside` stands opposite the title. */
export function card(title, aside, ...content) {
  return h("section.card.stack.tight", h("div.row.apart", h("h2", title), aside), ...content);
}

export const hiddenCard = (...content) => Object.assign(card(...content), { hidden: true });

/** Each entry is [term, value, remark], or falsy to be left out. */
export function facts(...entries) {
  const fact = ([term, value, remark]) =>
    h("div", h("dt", term), h("dd", value), remark && h("dd.faint.small", remark));
  return h("dl.facts", entries.filter(Boolean).map(fact));
}

/** Each column is [heading, row => content, classes], or falsy to be left out. */
export function table(label, rows, ...given) {
  const columns = given.filter(Boolean);
  const heading = ([text, , classes = ""]) => h(`th${classes}`, { scope: "col" }, text);
  const cells = (row) =>
    columns.map(([text, content, classes = ""]) => h(`td${classes}`, { "data-heading": text }, content(row)));
  const body = h(
    "tbody",
    rows.map((row) => h("tr", cells(row))),
  );
  return h(
    "div.scroll",
    h("table", { "aria-label": label }, h("thead", h("tr", columns.map(heading))), body),
  );
}

/** Each key is [classes, label]. */
export function legend(...keys) {
  return h(
    "div.legend",
    keys.map(([classes, label]) => h(`span.key${classes}`, label)),
  );
}

/** Buttons of which one is pressed. */
export function choice(label, options, chosen, choose) {
  const option = (each) => button(each, () => choose(each), { "aria-pressed": each === chosen });
  return h("div.joined", { role: "group", "aria-label": label }, options.map(option));
}
