// Builds elements. Strings only ever become text nodes and attribute values, so they cannot become markup.

const [SVG, HTML] = ["http://www.w3.org/2000/svg", "http://www.w3.org/1999/xhtml"];

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.faint", {title: "…", onclick}, "text", element)`. The attributes can be left out. SVG is `svg:line`. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(tag.startsWith("svg:") ? SVG : HTML, tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Replace the children if they differ, so that a refresh keeps the selection and the keyboard's place. */
export function update(container, ...children) {
  const fresh = container.cloneNode();
  fresh.append(...present(children));
  if (fresh.isEqualNode(container)) {
    // A button can look the same and act on newer data, such as a part that is not shown.
    const buttons = fresh.querySelectorAll("button");
    container.querySelectorAll("button").forEach((each, index) => (each.onclick = buttons[index].onclick));
    return;
  }
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  container.replaceChildren(...fresh.childNodes);
  if (!focused || focused === container) return;
  const twin = [...container.querySelectorAll("a, button")].find((each) => keyOf(each) === keyOf(focused));
  if (!twin) container.tabIndex = -1;
  (twin ?? container).focus({ preventScroll: true });
}

const keyOf = (element) =>
  element.dataset.key ?? element.getAttribute("href") ?? element.ariaLabel ?? element.textContent;
