// The zone in which times are shown and typed: UTC, as in the API and the pages, or the viewer's own.

const KEY = "linklens-zone";
const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

let isOwn = localStorage.getItem(KEY) === "own";

export const zoneName = () => (isOwn ? OWN_ZONE : "UTC");

export function followZone(select, onChange) {
  select.append(new Option(OWN_ZONE === "UTC" ? "Local" : OWN_ZONE, "own", false, isOwn));
  select.addEventListener("change", () => {
    localStorage.setItem(KEY, select.value);
    isOwn = select.value === "own";
    onChange();
  });
}

/** What a clock in the zone shows at a Unix time, as in 2004-07-03T10:20:00. */
export function wallClock(time) {
  const lag = isOwn ? new Date(time * 1000).getTimezoneOffset() * 60 : 0;
  return new Date((time - lag) * 1000).toISOString().slice(0, 19);
}

export const fromWallClock = (text) => Date.parse(isOwn ? text : `${text}Z`) / 1000;
