// A camera's picture with its regions, which can be drawn, moved and resized.

import { button, fill, h, redraw } from "../lib/dom.js";
import { heat } from "./anomaly.js";
import { load } from "./pictures.js";

const SMALLEST = 0.02;
const [CLICK_PIXELS, TAP_PIXELS] = [4, 16]; // a browser takes a shorter stroke for a tap

const clamp = (value, low = 0, high = 1) => Math.min(high, Math.max(low, value));
const rounded = (box) => box.map((edge) => Math.round(edge * 1000) / 1000);
const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);

function spanning([x1, y1], [x2, y2]) {
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

function shifted([left, top, right, bottom], from, to) {
  const dx = clamp(to[0] - from[0], -left, 1 - right);
  const dy = clamp(to[1] - from[1], -top, 1 - bottom);
  return [left + dx, top + dy, right + dx, bottom + dy];
}

function position(element, [left, top, right, bottom]) {
  element.style.inset = [top, 1 - right, 1 - bottom, left].map((gap) => `${100 * gap}%`).join(" ");
}

function outlines(regions) {
  const outline = ([name, { box }]) => {
    const element = h(".box", { "data-name": name }, h("bdi.clip", name), h("span.handle"));
    position(element, box);
    return element;
  };
  // The smallest come last, and so lie on top, where they can be reached.
  const all = Object.entries(regions);
  return all.sort(([, one], [, other]) => area(other.box) - area(one.box)).map(outline);
}

/**
 * `edit(null, box)` is told of a new box, `edit(name)` of a click, and `move(name, from, to)` of a
 * drag. A finger scrolls the page, unless `toggle` is on.
 */
export function stage({ editable, edit, move }) {
  const [image, boxes] = [h("img", { alt: "The latest frame", draggable: false }), h("")];
  const heats = h("");
  const element = h(`.stage${editable ? ".editable" : ""}`, { hidden: true }, image, heats, boxes);
  const flip = () => (toggle.ariaPressed = element.classList.toggle("drawing"));
  const toggle = button(".touch", "Draw and move", flip, { "aria-pressed": false });
  let [regions, shownId, pressed, held, drags] = [{}, null, null, false, 0];

  function point({ clientX, clientY }) {
    const { left, top, width, height } = image.getBoundingClientRect();
    return [clamp((clientX - left) / width), clamp((clientY - top) / height)];
  }

  function draw(all = regions) {
    regions = all;
    if (!held) redraw(boxes, [regions, drags], () => outlines(regions));
  }

  function press(down) {
    if (held || down.button !== 0) return;
    let outline = down.target.closest(".box");
    const name = (pressed = outline?.dataset.name);
    const mouse = down.pointerType === "mouse";
    if (!mouse && !element.matches(".drawing")) return;
    const [start, from] = [name && regions[name].box, point(down)];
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
      if (name && !down.target.matches(".handle")) box = shifted(start, from, point(event));
      else box = spanning(name ? start : from, point(event));
      position((outline ??= boxes.appendChild(h(".box"))), box);
      pressed = null;
    });
    const release = async ({ type }) => {
      end.abort();
      held = false;
      if (!box) return;
      const usable = type === "pointerup" && Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST;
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
    if (!box) return null;
    const layer = h(".layer", heat(view));
    position(layer, box);
    return layer;
  }

  async function show(views) {
    const frame = views[0]?.pictured && views[0].id;
    if (frame && frame !== shownId) await load(image, "frame", { frame, side: 1280 });
    fill(heats, views.map(heatOf));
    [shownId, element.hidden] = [frame, !frame || !image.naturalWidth];
    if (!element.hidden)
      element.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
  }

  if (editable) element.onpointerdown = press;
  // Not sooner: a tap ends in a click, which would land on the dialog.
  element.onclick = () => pressed && Object.hasOwn(regions, pressed) && edit(pressed);
  return { element, toggle, draw, show };
}
