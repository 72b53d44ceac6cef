// Shows the page that the address names, and keeps it fresh.

import { currentAddress } from "./address.js";
import { ApiError, call } from "./api.js";
import { releaseCharts } from "./charts/plot.js";
import { update } from "./dom.js";
import { signInPage } from "./pages/sign-in.js";
import { pageAt, refusal } from "./routes.js";
import { forgetToken, grant, keepGrant, token } from "./session.js";
import { followTheme } from "./theme.js";
import { followZone } from "./zone.js";

const REFRESH_MILLISECONDS = 5000;
// A service that hangs refuses nothing, so only the wait gives it away.
const PATIENCE_MILLISECONDS = 8000;
const OUTDATED = "What you see may be out of date. Trying again…";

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
  timer = setTimeout(
    () => update(outage, `The service is not answering. ${OUTDATED}`),
    PATIENCE_MILLISECONDS,
  );
  try {
    if (!grant()) keepGrant(await call("GET", "access", { signal }));
    await page.refresh({ query: currentAddress().query, signal });
    if (!signal.aborted) update(outage);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  } finally {
    // Counted from the end, so that a slow service is never asked twice at once.
    if (!signal.aborted) refreshLater();
  }
}

function refreshLater() {
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || refresh(), REFRESH_MILLISECONDS);
}

function showFailure(error) {
  if (!(error instanceof ApiError)) throw error;
  update(outage, error.isTemporary && `${error.message} ${OUTDATED}`);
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
followZone(document.getElementById("zone"), refresh);
openAddress();
