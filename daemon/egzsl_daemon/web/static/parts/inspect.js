// Why a frame got its answer, and a way to correct it.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { link, percent, place, when } from "../lib/format.js";
import { teachFrames } from "../lib/teaching.js";
import { anomalyFigure, heat } from "./anomaly.js";
import { answer, bars } from "./bits.js";
import { dialog } from "./dialogs.js";
import { namer } from "./namer.js";
import { picture, shotPicture } from "./pictures.js";

/** The best first, except for a spot check, whose order must not give its answer away. */
export const guessesOf = (frames) =>
  frames.flatMap(({ top, answered }) => {
    const labels = top.map(({ label }) => label);
    return answered === null ? labels : labels.sort();
  });

/** Resolves to whether the frame was taught. */
export async function inspect(frame, undone) {
  const target = await dialog(place(frame), (close) => content(frame, close), ".wide");
  return Boolean(target) && (await teachFrames(target, [frame], undone)).length > 0;
}

function content(frame, close) {
  const query = { frame: frame.id, side: 720 };
  const open = frame.answered === null; // a spot check keeps its answer back
  const figure = (shown, caption) => h("figure", shown, h("figcaption.hint", caption));
  const seen = () => h(".layered", picture("seen", query), h(".layer", open && heat(frame)));
  const naming = namer(guessesOf([frame]), close, { autofocus: !frame.top.length });
  return h(
    ".stack",
    { tabIndex: -1, autofocus: frame.top.length > 0 },
    frame.pictured &&
      h(
        ".compare",
        figure(picture("frame", query), when(frame.timestamp)),
        figure(seen(), "Model's view"),
      ),
    frame.pictured && h(".stack.tight", h("h3", "Teach this picture as"), naming),
    open && [
      h(".row", h("h3", "Answer"), answer(frame), anomalyFigure(frame)),
      frame.top.length > 0 &&
        bars(frame.top.map((top) => [top.label, top.score, percent(top.score)])),
      nearest(frame, close),
    ],
  );
}

function nearest(frame, close) {
  const element = h(".stack.tight");
  const draw = (shot) =>
    h(
      "a.shot",
      { href: link("class", shot.label), onclick: () => close() },
      shotPicture(shot, 200),
      h("bdi.clip", shot.label),
      h("span.hint", `${percent(shot.cosine)} alike`),
    );
  get("nearest", { frame: frame.id }).then(
    (shots) =>
      shots.length && fill(element, h("h3", "Nearest shots"), h(".nearest", shots.map(draw))),
    (error) => fill(element, h("p.hint", `No nearest shots: ${error.message}.`)),
  );
  return element;
}
