// Light or dark: as the system says, unless the operator chooses.

const KEY = "linklens-theme";

export function followTheme(select, onChange) {
  const apply = () => (document.documentElement.dataset.theme = select.value);
  select.value = localStorage.getItem(KEY) ?? "";
  apply();
  select.addEventListener("change", () => {
    localStorage.setItem(KEY, select.value);
    apply();
    onChange();
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", onChange);
}

/** A colour of the style sheet as it is now, in the rgb() form that Plotly can read. */
export function colour(name, opacity = 1) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const channels = getComputedStyle(probe).color.match(/\d+/g).slice(0, 3);
  probe.remove();
  return `rgba(${channels}, ${opacity})`;
}
