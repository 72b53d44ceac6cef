// Draws a network's map. The report holds this file too, with the one that it imports.

import { h, update } from "../dom.js";

const PADDING = 34;
const CHARACTER_PIXELS = 7.8;
const LINE_PIXELS = 15;
const LONGEST_NAME = 28;
const MOST_ZOOM = 32;
// The picture may be stretched this much to fill its frame.
const MOST_STRETCH = 2.2;
const DRAG_PIXELS = 4;
const MOST_RADIUS = 9;
// Below this, a device on one trunk gets no name until the map is zoomed in.
const CROWDED_RADIUS = 6.5;
const MOST_LABELLED_TRUNKS = 12;
const LEAST_LABELLED_PIXELS = 90;
// The least share of capacity for each colour.
const LEVELS = [
  [0.9, "full", "Over 90%"],
  [0.7, "high", "Over 70%"],
  [0.4, "middle", "Over 40%"],
  [0, "low", "Under 40%"],
];

function levelOf({ load, share }, busiest) {
  if (!load) return "idle";
  if (share == null) return load > busiest / 3 ? "busy" : "unknown";
  return LEVELS.find(([least]) => share >= least)[1];
}

function keys({ trunks, marks }) {
  const key = (kind, text) => h(`span.key.${kind}`, text);
  const has = (test) => trunks.some(test);
  return [
    has((each) => each.share != null) &&
      LEVELS.toReversed().map(([, level, text]) => key(`solid.${level}`, text)),
    has((each) => each.load && each.share == null) && [
      key("solid.unknown", "No capacity known"),
      key("solid.busy", "The same, busy"),
    ],
    has((each) => !each.load) && key("dashed.idle", "Nothing, or no reading"),
    marks.some((each) => each.is_page) && key("dot.page", "Page"),
    marks.some((each) => !each.is_page) && key("dot.listed", "Other incident"),
  ];
}

/** From the map's coordinates to pixels, such that all devices are in the frame. */
function fitted(devices, size) {
  const ranges = ["x", "y"].map((axis) => {
    const values = devices.map((each) => each[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, length: Math.max(high - low, 1) };
  });
  const scales = ranges.map(({ length }, axis) => (size[axis] - 2 * PADDING) / length);
  const most = MOST_STRETCH * Math.min(...scales);
  return ({ x, y }) =>
    [x, y].map((value, axis) => (value - ranges[axis].middle) * Math.min(scales[axis], most));
}

/** Names in the order given, each where it covers no other and no device. The rest appear on zooming in. */
function labels(spots, [width, height]) {
  const taken = spots.map(({ x, y, r }) => [x - r, y - r, x + r, y + r]);
  const isFree = ([left, top, right, bottom], boxes) =>
    left >= 0 &&
    top >= 0 &&
    right <= width &&
    bottom <= height &&
    !boxes.some((box) => left < box[2] && right > box[0] && top < box[3] && bottom > box[1]);
  return spots.map(({ name, x, y, r, isTroubled, isMinor }) => {
    if (isMinor) return null;
    const text = name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name;
    const [long, gap, half] = [text.length * CHARACTER_PIXELS, r + 3, LINE_PIXELS / 2];
    const centred = Math.max(0, Math.min(x - long / 2, width - long));
    const corners = [
      [centred, y + gap],
      [centred, y - gap - LINE_PIXELS],
      [x + gap, y - half],
      [x - gap - long, y - half],
    ];
    const boxes = corners.map(([left, top]) => [left, top, left + long, top + LINE_PIXELS]);
    // The name of a device in an incident may cover other devices.
    const box =
      boxes.find((each) => isFree(each, taken)) ??
      (isTroubled && boxes.find((each) => isFree(each, taken.slice(spots.length))));
    if (box) taken.push(box);
    return box && h("svg:text", { x: box[0] + long / 2, y: box[1] + half }, text);
  });
}

/** A function that gives the first mark on a device's name or a trunk's ends. */
function marksByPlace(marks) {
  const marked = new Map();
  for (const mark of marks.toReversed())
    for (const where of [...mark.devices, ...mark.trunks]) marked.set(JSON.stringify(where), mark);
  return (where) => marked.get(JSON.stringify(where));
}

const halo = (shape, mark, attributes) =>
  mark && h(`svg:${shape}.${mark.is_page ? "page" : "listed"}`, attributes);

function trunkShapes(trunk, [[x1, y1], [x2, y2]], mark, { radius, busiest, isSparse }) {
  const width = (radius / MOST_RADIUS) * (1.5 + 1.5 * Math.min(trunk.cables.length, 5));
  const line = (more) => ({ x1, y1, x2, y2, "stroke-width": width + more });
  const hasRoom = isSparse && Math.hypot(x2 - x1, y2 - y1) > LEAST_LABELLED_PIXELS;
  const middle = { x: (x1 + x2) / 2, y: (y1 + y2) / 2 };
  return [
    halo("line", mark, line(6 + radius)),
    h("svg:line.reach", line(radius)),
    h(`svg:line.${levelOf(trunk, busiest)}`, line(0)),
    hasRoom && trunk.share != null && h("svg:text.share", middle, `${Math.round(100 * trunk.share)}%`),
  ];
}

function deviceShapes({ name, x: cx, y: cy, r, mark }) {
  return [
    // The ring is smaller for one of its ports.
    halo("circle", mark, { cx, cy, r: r + (mark?.place.includes(name) ? 12 : 5) }),
    h("svg:circle.reach", { cx, cy, r: 2 * r }),
    h("svg:circle.device", { cx, cy, r }),
  ];
}

function picture({ devices, trunks, marks }, size, pixelsOf, addresses) {
  const at = new Map(devices.map((each) => [each.name, pixelsOf(each)]));
  const seen = [...at].filter(([, pixels]) =>
    pixels.every((value, axis) => value >= 0 && value <= size[axis]),
  );
  const room = Math.sqrt((size[0] * size[1]) / (seen.length + 1));
  const look = {
    radius: Math.max(3, Math.min(MOST_RADIUS, room / 9)),
    isSparse: trunks.length <= MOST_LABELLED_TRUNKS,
    busiest: Math.max(...trunks.map((each) => each.load)),
  };
  const markOf = marksByPlace(marks);
  const target = (href, mark, text, shapes) => {
    const title = h("svg:title", text, mark && `\n${mark.summary}`);
    return h("svg:a", { href: (mark && addresses.incident?.(mark)) || href, tabindex: -1 }, title, shapes);
  };
  const lines = trunks
    .toSorted((one, other) => one.share - other.share)
    .map((trunk) => {
      const [ends, mark] = [trunk.ends.map((name) => at.get(name)), markOf(trunk.ends)];
      return target(addresses.trunk?.(trunk), mark, trunk.text, trunkShapes(trunk, ends, mark, look));
    });
  const trunksAt = Map.groupBy(
    trunks.flatMap((trunk) => trunk.ends.map((name) => ({ name, trunk }))),
    (each) => each.name,
  );
  const spots = seen.map(([name, [x, y]]) => {
    const [own, mark] = [trunksAt.get(name) ?? [], markOf(name)];
    const isTroubled = Boolean(mark) || own.some(({ trunk }) => markOf(trunk.ends));
    const isMinor = own.length < 2 && !isTroubled && look.radius < CROWDED_RADIUS;
    const r = look.radius * (isMinor ? 0.6 : 1);
    return { name, x, y, r, mark, isTroubled, isMinor, degree: own.length };
  });
  spots.sort((one, other) => other.isTroubled - one.isTroubled || other.degree - one.degree);
  const names = labels(spots, size);
  const dots = spots.map((spot, index) =>
    target(addresses.device?.(spot.name), spot.mark, spot.name, [...deviceShapes(spot), names[index]]),
  );
  return [...lines, ...dots.reverse()];
}

/** `addresses` may have functions that give the address of a `device`, a `trunk` and an `incident`. */
export function mapView(addresses = {}) {
  const frame = h("svg:svg", { role: "img" });
  const legend = h("div.legend");
  let map, drawn, grip;
  let [zoom, shift] = [1, [0, 0]];

  function draw() {
    const { width, height } = frame.getBoundingClientRect();
    const key = JSON.stringify([map, width, height, zoom, shift]);
    if (!map || !width || key === drawn) return;
    drawn = key;
    const size = [width, height];
    const fit = fitted(map.devices, size);
    shift = shift.map(
      (value, axis) => Math.sign(value) * Math.min(Math.abs(value), ((zoom - 1) * size[axis]) / 2),
    );
    const pixelsOf = (device) =>
      fit(device).map((value, axis) => size[axis] / 2 + zoom * value + shift[axis]);
    frame.classList.toggle("zoomed", zoom > 1);
    frame.replaceChildren(...picture(map, size, pixelsOf, addresses));
  }

  function zoomBy(factor) {
    const next = Math.max(1, Math.min(zoom * factor, MOST_ZOOM));
    // It closes in on the device nearest to the middle, which may itself be empty.
    const { width, height } = frame.getBoundingClientRect();
    const away = (point) => Math.hypot(...point.map((value, axis) => zoom * value + shift[axis]));
    const [nearest] = map.devices
      .map(fitted(map.devices, [width, height]))
      .sort((one, other) => away(one) - away(other));
    [zoom, shift] = [next, nearest.map((value) => -value * next)];
    draw();
  }

  frame.onpointerdown = ({ x, y }) => (grip = [x - shift[0], y - shift[1]]);
  frame.ondragstart = () => false;
  frame.onpointermove = ({ x, y, buttons, pointerId }) => {
    if (!buttons || !grip || zoom === 1) return;
    const moved = [x - grip[0], y - grip[1]];
    if (
      !frame.hasPointerCapture(pointerId) &&
      Math.hypot(moved[0] - shift[0], moved[1] - shift[1]) < DRAG_PIXELS
    )
      return;
    // Once captured, the drag ends in no click on what it began on.
    frame.setPointerCapture(pointerId);
    shift = moved;
    draw();
  };
  new ResizeObserver(draw).observe(frame);
  const step = (symbol, title, factor) =>
    h("button", { type: "button", "aria-label": title, title, onclick: () => zoomBy(factor) }, symbol);
  const controls = [step("−", "Zoom the map out", 0.5), step("+", "Zoom the map in", 2)];
  const element = h("div.map", frame, h("div.beneath", legend, controls));

  return {
    element,
    show(next) {
      if (next.devices.length !== map?.devices.length) zoom = 1;
      map = next;
      element.classList.toggle("large", map.devices.length > 8);
      frame.ariaLabel = `Map of ${map.devices.length} devices`;
      update(legend, keys(map));
      draw();
    },
  };
}
