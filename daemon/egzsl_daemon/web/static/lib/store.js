// What every page needs to know of the daemon, kept fresh.

import { get, tolerate } from "./api.js";

export const store = { status: null, starting: null, to_review: 0, to_check: 0, error: null };
const changes = new EventTarget();
let asked = 0;
let answered = 0;

export async function refresh() {
  const number = ++asked;
  const news = await get("overview").catch((error) => ({ error }));
  if (number < answered) return;
  answered = number;
  Object.assign(store, { error: null }, news);
  changes.dispatchEvent(new Event("change"));
}

export function watch(signal, listener) {
  changes.addEventListener("change", listener, { signal });
  listener();
}

/** Calls `load` now and whenever classes or shots change, until it succeeds. */
export function watchLessons(signal, load) {
  let loaded;
  watch(signal, () => {
    const lesson = JSON.stringify([store.status.replica, store.status.labels_through]);
    if (lesson === loaded || store.error) return;
    loaded = lesson;
    load().catch((error) => {
      loaded = null;
      tolerate(error);
    });
  });
}

export const classNames = () => store.status.classes.map((each) => each.name);

/** A class's name as the daemon keeps it. */
export const tidy = (name) => name.normalize().trim().replace(/\s+/g, " ");

export const sameName = (one, other) => one.toLowerCase() === other.toLowerCase();

export const mayAnswer = ({ limited_to }, label) =>
  limited_to?.some((name) => sameName(name, label)) ?? true;
