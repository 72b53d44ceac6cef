// How to send the first data, with commands that work as they stand.

import { serviceAddress } from "../address.js";
import { h } from "../dom.js";
import { grant, may, token } from "../session.js";
import { card, note, notice } from "../widgets.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const networkUrl = (name) => `${serviceAddress()}/v1/networks/${name}`;

function way(title, explanation, ...lines) {
  const code = h(
    "pre",
    { tabindex: 0, role: "region", "aria-label": title },
    lines.filter(Boolean).join("\n"),
  );
  return card(title, null, h("p.faint", explanation), code);
}

// The links are made up, so they go to a network of their own, which pages nobody when it falls silent.
const TRIAL = "example-demo";

const postWindow = () =>
  way(
    "Post a window",
    `Give each link a name and a value, once in each window. This trial goes to the network ${TRIAL}, ` +
      "and the reply is its verdict.",
    `curl ${quoted(`${networkUrl(TRIAL)}/windows`)} \\`,
    token() && `  -H "Authorization: Bearer $LINKLENS_TOKEN" \\`,
    "  -H 'Content-Type: application/json' \\",
    `  -d '{"time": '$(date +%s)', "values": {"r1:r2": 1.8e8, "r2:r1": 4.3e8}}'`,
  );

const sendFile = (title, command, name) =>
  way(
    title,
    "A CSV file with a time column and a column for each link. With a week or more, scoring starts at once.",
    `linklens ${command} traffic.csv --url ${quoted(serviceAddress())} --network ${name}`,
  );

const connectPrometheus = (name) =>
  way(
    "Connect Prometheus",
    "Add this to prometheus.yml. The interface counters of snmp_exporter and node_exporter become links.",
    "remote_write:",
    `  - url: ${networkUrl(name)}/remote-write`,
    token() && "    authorization:\n      credentials_file: linklens.token",
  );

/** For a feed that yields no link. */
export const unreadFeed = ({ name, state: { unread } }) =>
  unread && [
    notice("warn", "Samples are coming in, but no link.", "No rule of the network's selection reads them."),
    way("What comes in", "These series look most like traffic.", ...unread.examples),
    way(
      "Read them",
      "This adds to the network's selection. Check that the link names hold the device and the port.",
      `linklens networks set ${name} --url ${quoted(serviceAddress())} \\`,
      `  ${quoted(`selection=${JSON.stringify(unread.settings.selection)}`)}`,
    ),
  ];

function tokenRemarks() {
  return [
    !may("admin") &&
      notice(
        "warn",
        `Your token has the scope ${grant().scope}.`,
        "Sending data needs write. Files and the demo change settings too, which needs admin: ",
        h("code", "linklens token create NAME --scope admin"),
      ),
    token() && note("The commands read a token from LINKLENS_TOKEN, and Prometheus reads one from the file."),
  ];
}

/** For a network that has no windows. An import, unlike a replay, may come after newer ones. */
export function firstData(name) {
  return [
    tokenRemarks(),
    sendFile("Import a file", "import", name),
    connectPrometheus(name),
    !grant().network && postWindow(),
  ];
}

/** Each way has a network of its own, so that they can be tried in any order. */
export function firstNetwork() {
  if (grant().network) return firstData(grant().network);
  return [
    tokenRemarks(),
    postWindow(),
    sendFile("Replay a file", "replay", "replayed"),
    connectPrometheus("default"),
    way(
      "Or try synthetic traffic",
      "Four weeks of a backbone and of a small ISP, with planted faults.",
      `linklens demo --url ${quoted(serviceAddress())}`,
    ),
  ];
}
