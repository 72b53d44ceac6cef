// What an operator should know about a network's state, in a word and in a sentence.

import { networkAddress } from "../address.js";
import { serviceTime } from "../api.js";
import { h } from "../dom.js";
import { MINUTE, ago, counted, seconds, sentence, some } from "../format.js";
import { badge, link, notice } from "../widgets.js";

const SILENT_WINDOWS = 3;
const LEAST_SILENCE = 5 * MINUTE;

export const silence = (state) => serviceTime() - seconds(state.received_at);
export const droppedSamples = (state) => state.losses.reduce((sum, { count }) => sum + count, 0);

function progress({ status, state }) {
  if (status === "failing") return { tone: "bad", label: "Cannot score", text: sentence(state.failure) };
  if (!state.windows) return { tone: "quiet", label: "No windows yet" };
  if (status === "warming") {
    const text = "Windows are stored, and scoring starts once there are enough to train on.";
    return { tone: "info", label: `Warming, ${counted(state.windows_needed ?? 0, "window")} to go`, text };
  }
  if (status === "provisional") {
    return { tone: "info", label: "Provisional", text: "Until a week of data is in, alarms page nobody." };
  }
  return state.last_verdict?.alarm ? null : { tone: "good", label: "Scoring" };
}

function conditions(network) {
  const { name, state } = network;
  const isSilent =
    state.received_at && silence(state) > Math.max(LEAST_SILENCE, SILENT_WINDOWS * state.window_seconds);
  return [
    state.last_verdict?.alarm && { tone: "bad", label: "Alarm" },
    progress(network),
    isSilent && { tone: "bad", label: "Silent feed", text: `Data last came ${ago(silence(state))}.` },
    state.missing_links.length && {
      tone: "warn",
      label: `${counted(state.missing_links.length, "link")} missing`,
      text: `The newest window has no value for ${some(state.missing_links)}.`,
    },
    state.retrain_error && {
      tone: "bad",
      label: "Retrain failed",
      text: `${sentence(state.retrain_error)} The last model stays in use.`,
      isOfModel: true,
    },
    state.pinned && {
      tone: "warn",
      label: "Model pinned",
      text: [
        `A rollback holds version ${state.model_version}. Nothing is retrained until it is `,
        link(networkAddress(name, "models"), "released"),
        ".",
      ],
      isOfModel: true,
    },
  ].filter(Boolean);
}

export function conditionBadges(network) {
  return h(
    "span.badges",
    conditions(network).map(({ tone, label }) => badge(tone, label)),
  );
}

export function conditionNotices(network, isWanted = () => true) {
  const explained = conditions(network).filter((condition) => condition.text && isWanted(condition));
  return explained.map(({ tone, label, text }) => notice(tone, `${label}.`, text));
}
