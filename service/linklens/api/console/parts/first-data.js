// How to send the first data, with commands that work as they stand.

import { h } from "../dom.js";
import { token } from "../session.js";
import { card, note } from "../widgets.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function way(title, explanation, ...lines) {
  const code = h(
    "pre",
    { tabindex: 0, role: "region", "aria-label": title },
    lines.filter(Boolean).join("\n"),
  );
  return card(title, null, h("p.faint", explanation), code);
}

export function firstData(name) {
  const service = new URL(".", location.href).href.slice(0, -1);
  const network = `${service}/v1/networks/${name}`;
  const needsToken = Boolean(token());
  return [
    way(
      "Post a window",
      "Give each of your links a name and a value, once in each window. The reply is the window's verdict.",
      `curl ${quoted(`${network}/windows`)} \\`,
      needsToken && `  -H "Authorization: Bearer $LINKLENS_TOKEN" \\`,
      "  -H 'Content-Type: application/json' \\",
      `  -d '{"time": '$(date +%s)', "values": {"r1:r2": 1.8e8, "r2:r1": 4.3e8}}'`,
    ),
    way(
      "Replay a file",
      "A CSV file with a time column and a column for each link. With a week or more, scoring starts at once.",
      `linklens replay traffic.csv --url ${quoted(service)} --network ${name}`,
    ),
    way(
      "Connect Prometheus",
      "Add this to prometheus.yml. The interface counters of snmp_exporter and node_exporter become links.",
      "remote_write:",
      `  - url: ${network}/remote-write`,
      needsToken && "    authorization:\n      credentials_file: linklens.token",
    ),
    way(
      "Or try synthetic traffic",
      "Four weeks of a backbone, with planted anomalies, in a network of its own.",
      `linklens demo --url ${quoted(service)}`,
    ),
    needsToken &&
      note("The commands read a token from LINKLENS_TOKEN, and Prometheus reads one from the file."),
  ];
}
