// What is amiss with a camera, in the same words on Live and on its own page.

import { h } from "../lib/dom.js";
import { count, sentence, when } from "../lib/format.js";
import { mayAnswer } from "../lib/store.js";
import { answer } from "./bits.js";

export function warnings({ elsewhere, silent_since, off_time, refused, views: [frame] }) {
  const texts = [
    elsewhere && "Another replica answers this camera now.",
    silent_since && `No frame since ${when(silent_since * 1000)}.`,
    off_time && `Its last frame is stamped ${when(frame.timestamp)}: a backlog, or a wrong clock.`,
    refused && refusal(refused),
  ];
  return texts.filter(Boolean).map((text) => h("p.warning", text));
}

/** With no frames, it is the sender's report of why it has none. */
const refusal = ({ frames, reason }) =>
  frames ? `${count(frames, "frame")} refused. The last: ${reason}.` : sentence(reason);

/** An answer that a new limit rules out is not shown. */
export const stands = (view) => view && (view.label === null || mayAnswer(view, view.label));

export const liveAnswer = (view) =>
  stands(view) ? answer(view) : h("span.hint", "Waiting for a frame");

/** Its picture and answers may no longer be true. */
export const isStale = (camera) =>
  Boolean(camera.elsewhere || camera.silent_since || camera.off_time);
