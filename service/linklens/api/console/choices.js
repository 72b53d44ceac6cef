// Controls whose value lives in the address.

import { addressWith, choose, currentAddress } from "./address.js";
import { h } from "./dom.js";

/** Links to the first page, and to the `next` value of a parameter if there is one. */
export function pager(parameter, next, firstLabel, nextLabel) {
  const pageLink = (label, value) =>
    h("a.button", { href: addressWith({ [parameter]: value }), "data-key": label }, label);
  const isOnFirst = !currentAddress().query[parameter];
  return h("div.row", !isOnFirst && pageLink(firstLabel, null), next && pageLink(nextLabel, next));
}

/** Applies on Enter, on leaving the box and on emptying it. `alsoChosen` goes into the address with it. */
export function searchBox(parameter, attributes, alsoChosen = {}) {
  const apply = () => choose({ [parameter]: element.value, ...alsoChosen });
  const oninput = () => element.value || apply();
  const element = h("input", { type: "search", maxlength: 200, onchange: apply, oninput, ...attributes });
  return {
    element,
    show(query) {
      if (document.activeElement !== element) element.value = query[parameter] ?? "";
    },
  };
}
