// Shows the page that the address names, and keeps it fresh.

import { currentAddress } from "./address.js";
import { ApiError } from "./api.js";
import { releaseCharts } from "./charts/plot.js";
import { update } from "./dom.js";
import { signInPage } from "./pages/sign-in.js";
import { pageAt, refusal } from "./routes.js";
import { forgetToken, token } from "./session.js";
import { followTheme } from "./theme.js";

const REFRESH_MILLISECONDS = 5000;

const main = document.querySelector("main");
const outage = document.getElementById("outage");
const signOut = document.getElementById("sign-out");

let page, pagePath, timer;
let refreshing = new AbortController();

function open(next) {
  releaseCharts(main);
  document.querySelector("dialog")?.close();
  page = next;
  pagePath = currentAddress().path;
  document.title = `${page.title} · linklens`;
  signOut.hidden = !token();
  main.replaceChildren(page.element);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
}

const openAddress = () => open(pageAt(currentAddress().path));

async function refresh() {
  clearTimeout(timer);
  refreshing.abort();
  const { signal } = (refreshing = new AbortController());
  if (!page.refresh) return;
  try {
    await page.refresh({ query: currentAddress().query, signal });
    if (!signal.aborted) update(outage);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  } finally {
    // Counted from the end, so that a slow service is never asked twice at once.
    if (!signal.aborted) timer = setTimeout(() => document.hidden || refresh(), REFRESH_MILLISECONDS);
  }
}

function showFailure(error) {
  if (!(error instanceof ApiError)) throw error;
  update(outage, error.isTemporary && `${error.message} What you see may be out of date. Trying again…`);
  if (error.status === 401) {
    const wasSignedIn = Boolean(token());
    forgetToken();
    open(signInPage(wasSignedIn, openAddress));
  } else if (!error.isTemporary) {
    open({ title: "Nothing to show", element: refusal(error.message), isRefusal: true });
  }
}

signOut.addEventListener("click", () => {
  forgetToken();
  openAddress();
});
addEventListener("hashchange", () =>
  currentAddress().path === pagePath && !page.isRefusal ? refresh() : openAddress(),
);
addEventListener("stale", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
followTheme(document.getElementById("theme"), refresh);
openAddress();
