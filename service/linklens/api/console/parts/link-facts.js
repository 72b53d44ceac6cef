// How a link's state and its newest reading look.

import { h } from "../dom.js";
import { capitalised, fixed } from "../format.js";
import { USUAL_ERRORS } from "../charts/plot.js";
import { badge } from "../widgets.js";

const TONES = { down: "bad", missing: "warn", shut: "planned", waiting: "info" };

/** The service's "up" only says that the newest window has a value, which may be old, or zero. */
export const linkBadge = ({ state }) =>
  state === "up" ? badge("quiet.wide-only", "Reporting") : badge(TONES[state] ?? "quiet", capitalised(state));

export function deviationText({ deviation }) {
  if (deviation == null) return "–";
  const size = Math.abs(deviation);
  const text = `${deviation < 0 ? "−" : "+"}${size < 1000 ? fixed(size) : "999+"}`;
  return size > USUAL_ERRORS ? h(`strong.toned.${deviation < 0 ? "info" : "bad"}`, text) : text;
}

export const shareText = ({ share }) => (share == null ? "–" : `${fixed(100 * share, share < 0.1 ? 1 : 0)}%`);
