// Answers told apart by colour, and how many there are of each.

import { button, h } from "../lib/dom.js";
import { classNames } from "../lib/store.js";
import { nameOf } from "./bits.js";

const TONES = 8;

/** Tells a class named "Unknown" from that status. */
export const kindOf = ({ label, status }) => (label === null ? status : `:${label}`);

/**
 * Gives a function from an answer to its `data-tone`. A class has the same colour on every page,
 * unless another class on this page has taken it.
 */
export function palette() {
  const tones = new Map();
  return ({ label, status }) => {
    if (label === null) return status;
    if (!tones.has(label)) {
      const [usual, taken] = [Math.max(0, classNames().indexOf(label)), [...tones.values()]];
      const ring = Array.from({ length: TONES }, (_, step) => (usual + step) % TONES);
      // With more classes than colours, those that are met together still differ.
      const recent = taken.slice(1 - TONES);
      tones.set(
        label,
        ring.find((tone) => !recent.includes(tone)),
      );
    }
    return tones.get(label);
  };
}

export const swatch = (tone) => h("span.swatch", { "data-tone": tone });

/** Nothing unless objects are looked for. */
export const objectCounts = (all, toneOf) =>
  all && (counts(all, toneOf) || h("p.hint", "No objects"));

/** With `choose` they are buttons, of which `chosen` is pressed. */
export function counts(all, toneOf, choose, chosen) {
  const draw = (each) => {
    const content = [swatch(toneOf(each)), h("strong", each.count), h("bdi.clip", nameOf(each))];
    if (!choose) return h("span.count", content);
    const pressed = kindOf(each) === chosen;
    const flip = () => choose(pressed ? null : kindOf(each));
    return button(".chip.count", content, flip, { "aria-pressed": pressed });
  };
  return all?.length > 0 && h(".counts", all.map(draw));
}
