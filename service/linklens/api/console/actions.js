// Runs what the operator asks for, at once or from a dialog, and says how it went.

import { ApiError } from "./api.js";
import { h, update } from "./dom.js";
import { sentence } from "./format.js";
import { may } from "./session.js";
import { button, notice } from "./widgets.js";

const TOAST_MILLISECONDS = 8000;
const SETTLING_MILLISECONDS = 1000;

let last = {};

export const refreshNow = () => dispatchEvent(new Event("stale"));

function tell(message) {
  const toast = h("p.notice.good", message);
  document.getElementById("toast").replaceChildren(toast);
  setTimeout(() => toast.remove(), TOAST_MILLISECONDS);
}

/** It stays until it is dismissed, as it may take a while to read. */
function complain(message) {
  const dismiss = button("Dismiss", () => toast.remove());
  const toast = h("div.notice.bad.row.apart", h("span", message), dismiss);
  document.getElementById("toast").replaceChildren(toast);
}

/** `work` may return a message. Resolves to whether it succeeded. */
export async function attempt(work, report = complain) {
  try {
    const message = await work();
    if (message) tell(message);
    return true;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    report(error.isTemporary ? `${error.message} Try again in a moment.` : error.message, error);
    return false;
  } finally {
    refreshNow();
  }
}

/** A button that only a token of this scope can press. */
export function asking(label, scope, onclick, attributes = {}) {
  const barred = { disabled: true, title: `This needs a token with the scope ${scope}.` };
  return button(label, onclick, { ...attributes, ...(!may(scope) && barred) });
}

/** Such a button that does its `work` at once. */
export function action(label, scope, work, attributes) {
  async function onclick({ currentTarget, detail: clicks, x, y }) {
    // A second click on the same spot would meet whatever has taken the button's place.
    const isAgain = clicks && Date.now() < last.until && Math.hypot(x - last.x, y - last.y) < 8;
    if (isAgain || currentTarget.ariaBusy) return;
    last = { x, y, until: Date.now() + SETTLING_MILLISECONDS };
    currentTarget.ariaBusy = "true";
    await attempt(work);
    currentTarget.ariaBusy = null;
  }
  return asking(label, scope, onclick, attributes);
}

/** Sends the operator to the field that a refusal is about, and calls that by its label. */
function inFormsWords(element, { status, detail }) {
  const [, path = "", rule] = (status === 422 && detail?.match(/^(?:body: )?([\w.[\]]+):? (.*)$/s)) || [];
  const input = [...element.elements].findLast((each) => each.name && path.split(/\W+/).includes(each.name));
  input?.focus();
  return input && sentence(`“${input.labels[0].firstChild.textContent}” ${rule}`);
}

function checkLimits(element) {
  const wrong = [...element.elements].find((each) => each.breach?.());
  if (wrong) throw new ApiError(422, `${wrong.name}: ${wrong.breach()}`);
}

/** A form that gives its fields to `work`, and shows a refusal without losing what was typed. */
export function form(content, controls, work) {
  const problem = h("div", { role: "alert" });
  const element = h("form.stack", content, problem, h("div.row", controls));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    const values = Object.fromEntries(new FormData(element));
    const report = (message, error) =>
      update(problem, notice("bad", inFormsWords(element, error) ?? message));
    const checkedWork = () => checkLimits(element) ?? work(values);
    if (await attempt(checkedWork, report)) element.closest("dialog")?.close();
    element.ariaBusy = null;
  });
  return element;
}

export function ask({ title, content, confirm, kind = "primary", work }) {
  const controls = [h(`button.${kind}`, confirm), button("Cancel", () => dialog.close())];
  const attributes = { "aria-label": title, onclose: () => dialog.remove() };
  const dialog = h("dialog", attributes, form([h("h2", title), content], controls, work));
  document.body.append(dialog);
  dialog.showModal();
}
