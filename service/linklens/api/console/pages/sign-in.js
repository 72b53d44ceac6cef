// Asks for a token. The address stays, so a link from an alert leads to its incident afterwards.

import { form } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { keepGrant, keepToken } from "../session.js";
import { checkbox, field, note, notice } from "../widgets.js";

export function signInPage(wasSignedIn, onSignedIn) {
  const input = h("input", {
    type: "password",
    name: "token",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    // Nothing else fits in a header.
    pattern: "\\s*[!-~]+\\s*",
    title: "A token such as llk_…",
  });
  const content = [
    h("h1", "Sign in"),
    wasSignedIn && notice("warn", "Your token is no longer accepted."),
    field("Token", input),
    checkbox("stay", "Stay signed in on this device", false),
    note(
      "On the service's machine, ",
      h("code", "linklens token create NAME --scope admin"),
      " makes a token that may do everything. One with write may only deal with incidents, and one with read only look.",
    ),
  ];

  async function signIn(values) {
    const secret = values.token.trim();
    keepGrant(await call("GET", "access", { secret }));
    keepToken(secret, "stay" in values);
    onSignedIn();
  }

  return {
    title: "Sign in",
    element: h("div.card.narrow", form(content, h("button.primary", "Sign in"), signIn)),
  };
}
