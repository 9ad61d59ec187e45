// A group of frames in Review, which are named or skipped together.

import { button, fill, h, icon, redraw } from "../lib/dom.js";
import { count, place } from "../lib/format.js";
import { classNames } from "../lib/store.js";
import { dismiss, teachFrames } from "../lib/teaching.js";
import { anomalyFigure } from "./anomaly.js";
import { answer } from "./bits.js";
import { complain } from "./dialogs.js";
import { guessesOf, inspect } from "./inspect.js";
import { namer } from "./namer.js";
import { picture } from "./pictures.js";

/** `settle(card, work)` runs work that resolves to how many frames are left in the card. */
export function groupCard(frames, settle, undone) {
  const picks = new Map(frames.map((frame) => [frame, pick(frame, () => single(frame))]));
  const [title, naming] = [h("strong"), h(".grow")];
  // A spot check keeps its answer back, or people would tend to agree with it.
  const check = frames[0].answered !== null;
  const verdict = check
    ? h("span.hint", "What does this show?")
    : [answer(frames[0]), anomalyFigure(frames[0])];
  const noun = frames.every((frame) => frame.object) ? "object" : "frame";
  const chosen = () => [...picks.keys()].filter((frame) => picks.get(frame).box.checked);

  function drop(done) {
    for (const frame of done) {
      picks.get(frame)?.element.remove();
      picks.delete(frame);
    }
    fill(title, check ? "Spot check" : count(picks.size, noun));
    return picks.size;
  }

  /** `work` resolves to the frames that it has dealt with. The others remain. */
  function finish(work) {
    const ticked = chosen();
    if (!ticked.length) return;
    settle(card, async () => {
      const done = await work(ticked);
      if (!done?.length) return picks.size;
      picks.forEach(({ box }) => (box.checked = true));
      naming.firstChild.reset();
      return drop(done);
    });
  }

  async function single(frame) {
    if (await inspect(frame, undone)) settle(card, () => drop([frame]));
  }

  const teach = (target) => finish((ticked) => teachFrames(target, ticked, undone));
  const skip = () => finish((ticked) => dismiss(ticked).then(() => ticked, complain));
  const card = h(
    `section.card.group${check ? ".check" : ""}`,
    { tabIndex: 0, onkeydown: (event) => event.key === "Escape" && card.focus() },
    h(
      "header",
      h(".row.tight", title, h(".row.verdict.grow", verdict), button(".plain.skip", "Skip", skip)),
      h("p.hint", placesOf(frames)),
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

/** Each camera once, with its regions. */
function placesOf(frames) {
  const ofCamera = ([camera, own]) => {
    const regions = new Set(own.map((frame) => frame.region).filter(Boolean));
    return place({ camera, region: [...regions].join(", ") });
  };
  return [...Map.groupBy(frames, (frame) => frame.camera)].map(ofCamera).join("; ");
}

function pick(frame, open) {
  const box = h("input", { type: "checkbox", checked: true, "aria-label": "Include this frame" });
  const element = h(
    `.pick${frame.object ? ".square" : ""}`,
    { "data-frame": frame.id, title: place(frame) },
    h("label", picture("frame", { frame: frame.id, side: frame.answered ? 640 : 320 }), box),
    button(".zoom", icon("zoom"), open, { "aria-label": "Look closer", title: "Look closer" }),
  );
  return { element, box };
}
