// How the state of a network looks. The service chooses the word and gives the reason.

import { networkAddress } from "../address.js";
import { serviceTime } from "../api.js";
import { ago, capitalised, seconds, sentence } from "../format.js";
import { badge, link, notice } from "../widgets.js";

const TONES = {
  paging: "bad",
  failing: "bad",
  silent: "bad",
  lagging: "bad",
  unscored: "bad",
  incident: "warn",
  degraded: "warn",
  unusual: "warn",
  partial: "warn",
  warming: "info",
  provisional: "info",
  normal: "good",
};

export const since = (time) => (time ? ago(serviceTime() - seconds(time)) : "Never");
export const droppedSamples = (state) => state.losses.reduce((sum, { count }) => sum + count, 0);

const toneOf = (word) => TONES[word] ?? "quiet";

export const stateBadge = (word, text = capitalised(word)) => badge(toneOf(word), text);

export function conditionNotices({ name, state, standing }, isWanted) {
  const release = link(networkAddress(name, "models"), "released");
  return [
    standing.conditions
      .filter(({ word }) => isWanted(word))
      .map(({ word, reason }) => notice(toneOf(word), `${capitalised(word)}.`, sentence(reason))),
    state.pinned &&
      notice(
        "warn",
        "Model pinned.",
        `A rollback holds version ${state.model_version}. Nothing is retrained until it is `,
        release,
        ".",
      ),
  ];
}
