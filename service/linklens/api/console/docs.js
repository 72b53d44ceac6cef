// The API page. Its requests go to where the page came from, so that it works behind a path prefix.

import { serviceAddress } from "./address.js";

const spec = await (await fetch("openapi.json")).json();
window.SwaggerUIBundle({
  spec: { ...spec, servers: [{ url: serviceAddress() }] },
  domNode: document.querySelector("main"),
  deepLinking: true,
  tryItOutEnabled: true,
});
