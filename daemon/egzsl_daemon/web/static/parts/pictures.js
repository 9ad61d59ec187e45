// Pictures need the token, which an <img> cannot send, so they are fetched.

import { getPicture } from "../lib/api.js";
import { h, icon } from "../lib/dom.js";

/** Keeps the old picture if the new one is gone. */
export async function load(image, kind, query) {
  const blob = await getPicture(kind, query).catch(() => null);
  if (!blob) return;
  const address = URL.createObjectURL(blob);
  image.src = address;
  await image.decode().catch(() => {}); // a newer picture may have replaced it
  URL.revokeObjectURL(address);
}

export function picture(kind, query, alt = "") {
  const image = h("img", { alt, draggable: false });
  const observer = new IntersectionObserver(([entry]) => {
    if (!entry.isIntersecting) return;
    observer.disconnect();
    load(image, kind, query);
  });
  observer.observe(image);
  return image;
}

export function shotPicture({ shot, pictured = true }, side = 320) {
  const title = "Taught as an embedding, without a picture";
  return pictured ? picture("shot", { shot, side }) : h("span.blank", { title }, icon("numbers"));
}
