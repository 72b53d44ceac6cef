// The map, with its devices, trunks and marks leading to their pages.

import { linkAddress, networkAddress } from "../address.js";
import { mapView } from "../charts/map.js";
import { incidentAddress } from "./incident-table.js";

export const trunkAddress = (name, trunk) => linkAddress(name, trunk.link);

export function linkedMap(name) {
  return mapView({
    device: (around) => networkAddress(name, "map", { around }),
    trunk: (trunk) => trunkAddress(name, trunk),
    incident: (mark) => incidentAddress(name, { id: mark.incident }),
  });
}
