// The address bar holds the page and its choices, after the #, so that every view can be linked to.

/** Leaves out empty values, and repeats the name for each value of an array. */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, given]) =>
    [given].flat().map((value) => [name, value]),
  );
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
  return text && `?${text.replaceAll("%3A", ":")}`;
}

export const serviceAddress = () => new URL(".", location.href).href.slice(0, -1);

export function currentAddress() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*?)\/?(?:\?(.*))?$/s);
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function networkAddress(name, page = "", query = {}) {
  return `#/networks/${name}${page && `/${page}`}${queryString(query)}`;
}

export const linkAddress = (name, link, query) => networkAddress(name, "link", { name: link, ...query });

/** This page's address with some choices changed. */
export function addressWith(changed) {
  const { path, query } = currentAddress();
  return `#/${path}${queryString({ ...query, ...changed })}`;
}

export function choose(changed) {
  location.hash = addressWith(changed);
}
