// Groups stay where they are while a person works. New frames come in when asked for.

import { get } from "../lib/api.js";
import { dismiss, teachFrames } from "../lib/changes.js";
import { button, fill, h, icon, redraw, shortcuts } from "../lib/dom.js";
import { count, place } from "../lib/format.js";
import { classNames, store, watch } from "../lib/store.js";
import { answer, empty, heading } from "../parts/bits.js";
import { guessesOf, inspect } from "../parts/inspect.js";
import { namer, pressChip } from "../parts/namer.js";
import { picture } from "../parts/pictures.js";
import { uploadButton } from "../parts/upload.js";

const KEYS = { "J K": "move", "1–9": "pick a class", N: "type a name", X: "skip" };

export function reviewPage(signal) {
  const [list, later, nothing] = [h(".pair"), h(".stack"), h("")];
  const more = button("", "Refresh", reload);
  const cards = () => [...list.children, ...later.querySelectorAll(".group")];
  const current = () => document.activeElement.closest(".group") ?? cards()[0];
  let [listed, loading, working] = [0, false, 0];

  async function reload() {
    loading = true;
    const review = await get("review").catch(() => null);
    loading = false;
    if (!review) return;
    listed = review.groups.flat().length;
    fill(
      list,
      review.groups.map((frames) => group(frames, settle)),
    );
    fill(later, answered(review.answered, settle));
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

  async function settle(card, work) {
    step(1, card);
    [card.inert, working] = [true, working + 1];
    const left = await work();
    [card.inert, working] = [false, working - 1];
    if (!left) card.remove();
    if (!later.querySelector(".group")) fill(later);
    listed = list.querySelectorAll(".pick").length;
    if (!cards().length) await reload();
  }

  function step(by, from = current()) {
    const usable = cards().filter((card) => card === from || !card.inert);
    const next = usable[usable.indexOf(from) + by];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }

  reload();
  watch(signal, () => {
    cards().forEach((card) => card.offerClasses());
    if (loading || working) return;
    if (!cards().length && store.to_review) reload();
    else offerMore();
  });
  const digits = [..."123456789"].map((key) => [key, (event) => pressChip(current(), event)]);
  shortcuts(signal, {
    ...Object.fromEntries(digits),
    j: () => step(1),
    k: () => step(-1),
    n: () => current()?.querySelector(".namer input").focus(),
    x: () => current()?.querySelector(".skip").click(),
  });
  const about = "Frames that the model did not know or was unsure of, grouped by look.";
  const keys = Object.entries(KEYS).map(([key, does]) => h("span", h("kbd", key), ` ${does}`));
  return [
    heading("Review", about, more, uploadButton("", "Teach from photos")),
    nothing,
    h(".stack", h("p.keys.hint", keys), list, later),
  ];
}

function answered(frames, settle) {
  if (!frames.length) return null;
  const groups = [...Map.groupBy(frames, (frame) => frame.label).values()];
  const about = "The model was in doubt about these, and no longer is. Correct any that are wrong.";
  return [
    h("header", h("h2", "Answered since"), h("p.hint", about)),
    h(
      ".pair",
      groups.map((each) => group(each, settle)),
    ),
  ];
}

function group(frames, settle) {
  const picks = new Map(frames.map((frame) => [frame, pick(frame, () => single(frame))]));
  const [title, verdict, naming] = [h("strong"), answer(frames[0]), h(".grow")];
  const chosen = () => [...picks.keys()].filter((frame) => picks.get(frame).box.checked);

  function drop(done) {
    for (const frame of done) {
      picks.get(frame)?.element.remove();
      picks.delete(frame);
    }
    fill(title, count(picks.size, "frame"));
    return picks.size;
  }

  /** `work` resolves to whether the ticked frames are dealt with. The others remain. */
  function finish(work) {
    const ticked = chosen();
    if (!ticked.length) return;
    settle(card, async () => {
      if (!(await work(ticked))) return picks.size;
      picks.forEach(({ box }) => (box.checked = true));
      naming.firstChild.reset();
      return drop(ticked);
    });
  }

  async function single(frame) {
    if (await inspect(frame)) settle(card, () => drop([frame]));
  }

  const teach = (label) => finish((ticked) => teachFrames(label, ticked));
  const skip = () => finish((ticked) => dismiss(ticked).then(() => true));
  const places = [...new Set(frames.map(place))].join(", ");
  const card = h(
    "section.card.group",
    { tabIndex: 0, onkeydown: (event) => event.key === "Escape" && card.focus() },
    h(
      ".row.tight",
      title,
      verdict,
      h("span.hint.clip.grow", places),
      button(".plain.skip", "Skip", skip),
    ),
    h(
      ".thumbs",
      [...picks.values()].map(({ element }) => element),
    ),
    naming,
  );
  card.offerClasses = () => {
    if (naming.querySelector("input")?.value || naming.contains(document.activeElement)) return;
    redraw(naming, classNames(), () => namer(guessesOf(frames), teach));
  };
  card.offerClasses();
  drop([]);
  return card;
}

function pick(frame, open) {
  const box = h("input", { type: "checkbox", checked: true, "aria-label": "Include this frame" });
  const element = h(
    ".pick",
    h("label", picture("frame", { frame: frame.id, side: 320 }), box),
    button(".zoom", icon("zoom"), open, { "aria-label": "Look closer", title: "Look closer" }),
  );
  return { element, box };
}

function allClear() {
  const text = "When a camera sees something new or unclear, it appears here for you to name.";
  return empty("check", "Nothing to review", text);
}
