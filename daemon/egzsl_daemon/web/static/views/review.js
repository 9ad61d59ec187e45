// Groups stay where they are while a person works. New frames come in when asked for.

import { get } from "../lib/api.js";
import { button, fill, h, redraw, shortcuts } from "../lib/dom.js";
import { store, watch } from "../lib/store.js";
import { empty, heading } from "../parts/bits.js";
import { groupCard } from "../parts/group.js";
import { isCharacter, typeInto } from "../parts/namer.js";
import { uploadButton } from "../parts/upload.js";

const KEYS = { "J K": "move", "1–9": "pick a class", N: "type a name", X: "skip" };

export function reviewPage(signal) {
  const [list, later, nothing] = [h(".pair"), h(".stack"), h("")];
  const more = button("", "Refresh", reload);
  const cards = () => [...list.children, ...later.querySelectorAll(".group")];
  const focused = () => document.activeElement.closest(".group");
  const card = (frames) => groupCard(frames, settle, bringBack);
  let [listed, loading, working] = [0, false, 0];

  async function reload() {
    loading = true;
    const review = await get("review").catch(() => null);
    loading = false;
    if (!review) return;
    listed = review.groups.flat().length;
    fill(list, mixed(review.groups, review.spot_checks).map(card));
    fill(later, answered(review.answered, card));
    offerMore();
    redraw(nothing, cards().length, (any) => !any && allClear());
    cards()[0]?.focus({ preventScroll: true });
  }

  function offerMore() {
    const news = more.classList.toggle("primary", store.to_review > listed);
    Object.assign(more, {
      textContent: news ? "Show new frames" : "Refresh",
      hidden: !cards().length,
    });
  }

  async function settle(group, work) {
    if (group === focused() || !focused()) focusOn(beside(group, 1) ?? beside(group, -1));
    [group.inert, working] = [true, working + 1];
    const left = await work();
    [group.inert, working] = [false, working - 1];
    if (!left) group.remove();
    else if (!focused()) group.focus({ preventScroll: true });
    if (!later.querySelector(".group")) fill(later);
    listed = list.querySelectorAll(".group:not(.check) .pick").length;
    if (!cards().length) await reload();
  }

  /** After an Undo. The other groups keep their ticks and what was typed. */
  function bringBack(frames) {
    const shown = [...list.querySelectorAll(".pick")].map(({ dataset }) => dataset.frame);
    const missing = frames.filter(({ id }) => !shown.includes(id));
    if (!missing.length) return;
    list.prepend(card(missing));
    listed += missing.filter((frame) => frame.answered === null).length;
    redraw(nothing, cards().length, () => null);
    offerMore();
    focusOn(list.firstChild);
  }

  function beside(from, by) {
    const usable = cards().filter((each) => each === from || !each.inert);
    return usable[usable.indexOf(from) + by];
  }

  /** A key acts only on a group that is marked and in view. Otherwise it marks one that is. */
  const onGroup = (act) => (event) => {
    if (focused() && inView(focused())) return act(focused(), event);
    const usable = cards().filter((each) => !each.inert);
    return focusOn(usable.find(inView) ?? focused() ?? usable[0]);
  };

  reload();
  watch(signal, () => {
    cards().forEach((card) => card.offerClasses());
    if (loading || working) return;
    if (!cards().length && (store.to_review || store.to_check)) reload();
    else offerMore();
  });
  shortcuts(signal, {
    j: onGroup((group) => focusOn(beside(group, 1))),
    k: onGroup((group) => focusOn(beside(group, -1))),
    n: onGroup((group) => group.querySelector(".namer input").focus()),
    x: onGroup((group, { repeat }) => repeat || group.querySelector(".skip").click()),
    other: (event) => isCharacter(event) && onGroup(typeInto)(event),
  });
  const about =
    "What the model is in doubt about, the most useful first, and spot checks at random.";
  const keys = Object.entries(KEYS).map(([key, does]) => h("span", h("kbd", key), ` ${does}`));
  return [
    heading("Review", about, more, uploadButton("", "Teach from photos")),
    nothing,
    h(".stack", h("p.keys.hint", keys), list, later),
  ];
}

/** Every third card is a spot check, while there are some. */
function mixed(groups, checks) {
  const cards = [...groups];
  checks.forEach((check, index) => cards.splice(3 * index + 2, 0, [check]));
  return cards;
}

function focusOn(group) {
  group?.focus({ preventScroll: true });
  group?.scrollIntoView({ block: "nearest" });
}

/** Whether the middle of its pictures shows, and lies under no bar. */
function inView(group) {
  const { x, y, width, height } = group.querySelector(".thumbs").getBoundingClientRect();
  return document.elementFromPoint(x + width / 2, y + height / 2)?.closest("main, .toasts");
}

function answered(frames, card) {
  if (!frames.length) return null;
  const groups = [...Map.groupBy(frames, (frame) => frame.label).values()];
  const about = "The model was in doubt about these, and no longer is. Correct any that are wrong.";
  return [h("header", h("h2", "Answered since"), h("p.hint", about)), h(".pair", groups.map(card))];
}

function allClear() {
  const text = "When a camera sees something new or unclear, it appears here for you to name.";
  return empty("check", "Nothing to review", text);
}
