// Pictures need the token, which an <img> cannot send, so they are fetched.

import { getPicture } from "../lib/api.js";
import { h, icon } from "../lib/dom.js";

const KEPT = 300;
const NEAR_PIXELS = 200;
const CROP_SIDE = 224;
const kept = new Map(); // the addresses of pictures that never change, oldest first

/** The device's pixels across an element. */
export const widthOf = (element) => Math.round(element.clientWidth * devicePixelRatio);

/** Whether an element is in view, or soon could be. */
export function isNear(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > -NEAR_PIXELS && top < innerHeight + NEAR_PIXELS;
}

/** Resolves to whether the picture came. If not, the old one stays. */
export async function load(image, kind, query) {
  const blob = await getPicture(kind, query).catch(() => null);
  if (!blob) return false;
  const address = URL.createObjectURL(blob);
  image.src = address;
  await image.decode().catch(() => {}); // a newer picture may have replaced it
  URL.revokeObjectURL(address);
  return true;
}

/** Fetched once it comes into view. A page that is drawn again shows it at once. */
export function picture(kind, query) {
  const key = JSON.stringify([kind, query]);
  const image = h("img", { alt: "", draggable: false, decoding: "sync", src: kept.get(key) });
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.at(-1).isIntersecting) return;
    observer.disconnect();
    const blob = await getPicture(kind, query).catch(() => null);
    if (blob) image.src = keep(key, blob);
  });
  if (!kept.has(key)) observer.observe(image);
  return image;
}

function keep(key, blob) {
  if (!kept.has(key)) kept.set(key, URL.createObjectURL(blob));
  if (kept.size > KEPT) {
    const [[oldest, address]] = kept;
    URL.revokeObjectURL(address);
    kept.delete(oldest);
  }
  return kept.get(key);
}

export function shotPicture({ shot, pictured = true }, side = 320) {
  const title = "Taught as an embedding, without a picture";
  return pictured ? picture("shot", { shot, side }) : h("span.blank", { title }, icon("numbers"));
}

/** A part of a loaded picture between bars, as the encoder is given it. */
export function crop(image, [left, top, right, bottom]) {
  const canvas = h("canvas.crop", { width: CROP_SIDE, height: CROP_SIDE, "aria-hidden": true });
  const [x, y] = [left * image.naturalWidth, top * image.naturalHeight];
  const size = [right * image.naturalWidth - x, bottom * image.naturalHeight - y];
  const fitted = size.map((side) => (side * CROP_SIDE) / Math.max(...size));
  const corner = fitted.map((side) => (CROP_SIDE - side) / 2);
  canvas.getContext("2d").drawImage(image, x, y, ...size, ...corner, ...fitted);
  return canvas;
}

/** Lays an element over a part of a picture. */
export function position(element, [left, top, right, bottom]) {
  element.style.inset = [top, 1 - right, 1 - bottom, left].map((gap) => `${100 * gap}%`).join(" ");
  return element;
}
