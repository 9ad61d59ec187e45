// A camera's picture with its regions, which can be drawn, moved and resized, and its objects.

import { button, fill, h, redraw } from "../lib/dom.js";
import { heat } from "./anomaly.js";
import { nameOf } from "./bits.js";
import { stands } from "./camera.js";
import { inspect } from "./inspect.js";
import { crop, load, position, widthOf } from "./pictures.js";

const SMALLEST = 0.011; // a little over the daemon's limit, for rounding
const CROWD = 17; // so many regions have no room for their names
const [CLICK_PIXELS, TAP_PIXELS] = [4, 16]; // a browser takes a shorter stroke for a tap

const clamp = (value, low = 0, high = 1) => Math.min(high, Math.max(low, value));
const rounded = (box) => box.map((edge) => Math.round(edge * 1e4) / 1e4);
const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);

function spanning([x1, y1], [x2, y2]) {
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

function shifted([left, top, right, bottom], from, to) {
  const dx = clamp(to[0] - from[0], -left, 1 - right);
  const dy = clamp(to[1] - from[1], -top, 1 - bottom);
  return [left + dx, top + dy, right + dx, bottom + dy];
}

/** It stands on its box's top left corner, unless it would stick out of the picture there. */
const nameTag = (text, [left, top]) =>
  h(`bdi.clip${left > 0.7 ? ".leftward" : ""}${top < 0.08 ? ".under" : ""}`, text);

function outlines(regions) {
  const outline = ([name, { box }]) =>
    position(h(".box", { "data-name": name }, nameTag(name, box), h("span.handle")), box);
  // The smallest come last, and so lie on top, where they can be reached.
  const all = Object.entries(regions);
  return all.sort(([, one], [, other]) => area(other.box) - area(one.box)).map(outline);
}

/**
 * `edit(null, box)` is told of a new box, and `move(name, from, to)` of a drag. A click goes to
 * `edit(name)` or, in a crowd, to `pick(name)`. A finger scrolls the page, unless `toggle` is on.
 */
export function stage({ editable, edit, move, pick, toneOf }) {
  const image = h("img", { alt: "The latest frame", draggable: false });
  const [heats, boxes, things] = [h(""), h(""), h("")];
  const layers = [image, heats, boxes, things];
  const element = h(`.stage${editable ? ".editable" : ""}`, { hidden: true }, layers);
  const flip = () => (toggle.ariaPressed = element.classList.toggle("drawing"));
  const toggle = button(".touch", "Draw and move", flip, { "aria-pressed": false });
  const isCrowded = () => Object.keys(regions).length >= CROWD;
  let [regions, objects, marksOf] = [{}, [], () => ({})];
  let [shownId, clicked, held, drags] = [null, null, false, 0];

  function point({ clientX, clientY }) {
    const { left, top, width, height } = image.getBoundingClientRect();
    return [clamp((clientX - left) / width), clamp((clientY - top) / height)];
  }

  function draw(all = regions) {
    regions = all;
    if (!held) redraw(boxes, [regions, drags], () => outlines(regions));
    element.classList.toggle("crowded", isCrowded());
    for (const { dataset } of boxes.children) Object.assign(dataset, marksOf(dataset.name));
  }

  /** `marks(name)` gives a region's `tone` and `state`, which the style goes by. */
  function mark(marks) {
    marksOf = marks;
    draw();
  }

  function press(down) {
    if (held || down.button !== 0) return;
    // An object takes a click, and leaves a drag to the region under it.
    const under = document.elementsFromPoint(down.clientX, down.clientY);
    let outline = under.map((each) => each.closest(".box")).find(Boolean);
    const name = outline?.dataset.name;
    const object = objects[[...things.children].indexOf(down.target.closest(".thing"))];
    const open = () => Object.hasOwn(regions, name) && (isCrowded() ? pick : edit)(name);
    clicked = object ? () => inspect(object) : name && open;
    const mouse = down.pointerType === "mouse";
    if (!mouse && !element.matches(".drawing")) return;
    const [start, from] = [name && regions[name].box, point(down)];
    const resizing = !name || down.target.matches(".handle");
    const end = new AbortController();
    const on = (type, listener) => {
      const ours = (event) => event.pointerId === down.pointerId && listener(event);
      element.addEventListener(type, ours, { signal: end.signal });
    };
    let box = null;
    held = true;
    element.setPointerCapture(down.pointerId);
    on("pointermove", (event) => {
      const moved = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY);
      if (!box && moved < (mouse ? CLICK_PIXELS : TAP_PIXELS)) return;
      if (!resizing) box = shifted(start, from, point(event));
      else box = spanning(name ? start : from, point(event));
      position((outline ??= boxes.appendChild(h(".box"))), box);
      clicked = null;
    });
    const release = async ({ type }) => {
      end.abort();
      held = false;
      if (!box) return;
      const large = Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST;
      const usable = type === "pointerup" && (large || !resizing);
      if (usable) await (name ? move(name, start, rounded(box)) : edit(null, rounded(box)));
      drags += 1;
      draw();
    };
    on("pointerup", release);
    on("pointercancel", release);
  }

  /** With regions it is their heat that shows, and not the whole frame's. */
  function heatOf({ region, ...view }) {
    const box = Object.keys(regions).length ? regions[region]?.box : [0, 0, 1, 1];
    return box && view.anomaly_map && position(h(".layer", heat(view)), box);
  }

  function thing(view) {
    const answer = stands(view) ? view : { label: null, status: "unknown" };
    const { box } = view.object;
    const tag = stands(view) && nameTag(nameOf(view), box);
    return position(h(".thing", { "data-tone": toneOf(answer) }, tag), box);
  }

  /** Resolves to whether they show. Answers are never drawn on another frame's picture. */
  async function show({ views, objects: found }) {
    const frame = views[0]?.pictured && views[0].id;
    const side = Math.max(isCrowded() ? 1600 : 960, widthOf(element.parentNode)); // for crops too
    if (frame && frame !== shownId && !(await load(image, "frame", { frame, side }))) return false;
    objects = found ?? [];
    element.classList.toggle("zoned", Boolean(found));
    fill(heats, !isCrowded() && views.map(heatOf));
    redraw(things, [objects, objects.map(stands)], () => objects.map(thing));
    [shownId, element.hidden] = [frame, !frame || !image.naturalWidth];
    if (!element.hidden)
      element.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    return true;
  }

  if (editable) element.onpointerdown = press;
  // Not sooner: a tap ends in a click, which would land on the dialog.
  element.onclick = () => clicked && clicked();
  return { element, toggle, draw, mark, crop: (box) => crop(image, box), show };
}
