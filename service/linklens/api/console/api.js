// Calls the HTTP API. Paths are relative to the page, so that the console works behind a path prefix.

import { queryString } from "./address.js";
import { sentence } from "./format.js";
import { token } from "./session.js";

// A connection that was lost without a word must not hold up the next try for good.
const READ_MILLISECONDS = 60_000;

let clockOffset = 0;

/** A `status` of 0 means that no answer came. */
export class ApiError extends Error {
  constructor(status, detail) {
    super(explain(status, detail));
    this.status = status;
    this.detail = detail;
  }

  get isTemporary() {
    return this.status === 0 || this.status >= 500;
  }
}

function explain(status, detail) {
  if (status === 0) return "The service cannot be reached.";
  if (status === 401) return "The service did not accept the token.";
  if (!detail) return `The service answered with status ${status}.`;
  if (status === 503) return "The service cannot use its database just now.";
  return status === 403 ? `Not allowed: ${detail}.` : sentence(detail.replace(/^body: /, ""));
}

/** `path` lies beneath v1/. */
export async function call(method, path, { query = {}, body, signal, secret = token() } = {}) {
  const headers = {};
  if (secret) headers.Authorization = `Bearer ${secret}`;
  if (body) headers["Content-Type"] = "application/json";
  let response, text;
  try {
    const limits = [signal, method === "GET" && AbortSignal.timeout(READ_MILLISECONDS)].filter(Boolean);
    const options = {
      method,
      headers,
      signal: AbortSignal.any(limits),
      body: JSON.stringify(body),
      cache: "no-store",
    };
    response = await fetch(`v1/${path}${queryString(query)}`, options);
    text = await response.text();
  } catch {
    throw new ApiError(0);
  }
  if (response.headers.has("Date")) clockOffset = Date.parse(response.headers.get("Date")) - Date.now();
  // A proxy in between answers with pages of its own.
  const content = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (!response.ok) throw new ApiError(response.status, content?.detail);
  return content;
}

export const request = (method, path, options) => call(method, `networks${path}`, options);

/** Such a request, as an action's work: it resolves to the message `done`. */
export const send = (method, path, done, body) => request(method, path, { body }).then(() => done);

/** Unix seconds by the service's clock, so that a wrong clock here cannot make a feed look silent. */
export const serviceTime = () => (Date.now() + clockOffset) / 1000;

/** A parameter of a page's `next`, whose path knows nothing of a prefix. */
export function nextParameter(page, name) {
  return page.next && new URL(page.next, location.href).searchParams.get(name);
}
