// A camera's picture with its regions, which can be drawn, moved and resized.

import { fill, h } from "../lib/dom.js";
import { load } from "./pictures.js";

const SMALLEST = 0.02;
const CLICK_PIXELS = 4;

const clamp = (value, low = 0, high = 1) => Math.min(high, Math.max(low, value));
const rounded = (box) => box.map((edge) => Math.round(edge * 1000) / 1000);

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

/** `edit(null, box)` is told of a new box, `edit(name)` of a click, `move(name, box)` of a drag. */
export function stage({ editable, edit, move }) {
  const [image, boxes] = [h("img", { alt: "The latest frame", draggable: false }), h("")];
  const element = h(`.stage${editable ? ".editable" : ""}`, { hidden: true }, image, boxes);
  let [regions, shownId] = [{}, null];

  function point({ clientX, clientY }) {
    const { left, top, width, height } = image.getBoundingClientRect();
    return [clamp((clientX - left) / width), clamp((clientY - top) / height)];
  }

  function draw(all) {
    regions = all;
    const drawOne = ([name, { box }]) => {
      const outline = h(".box", { "data-name": name }, h("bdi.clip", name), h("span.handle"));
      position(outline, box);
      return outline;
    };
    fill(boxes, Object.entries(all).map(drawOne));
  }

  function drag(down) {
    if (down.button !== 0) return;
    const outline = down.target.closest(".box") ?? boxes.appendChild(h(".box"));
    const [name, from] = [outline.dataset.name, point(down)];
    const resizing = down.target.matches(".handle");
    const end = new AbortController();
    const on = (type, listener) => element.addEventListener(type, listener, { signal: end.signal });
    let box = null;
    element.setPointerCapture(down.pointerId);
    on("pointermove", (event) => {
      const moved = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY);
      if (!box && moved < CLICK_PIXELS) return;
      if (name && !resizing) box = shifted(regions[name].box, from, point(event));
      else box = spanning(name ? regions[name].box : from, point(event));
      position(outline, box);
    });
    on("pointercancel", () => {
      end.abort();
      draw(regions);
    });
    on("pointerup", () => {
      end.abort();
      const usable = box && Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST;
      if (usable && name) move(name, rounded(box));
      else if (usable) edit(null, rounded(box));
      else if (name && !box) edit(name);
      else draw(regions);
    });
  }

  async function show(frame) {
    if (frame !== shownId) await load(image, "frame", { frame, side: 1280 });
    if (!image.naturalWidth) return;
    [shownId, element.hidden] = [frame, false];
    element.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
  }

  if (editable) element.onpointerdown = drag;
  return { element, draw, show };
}
