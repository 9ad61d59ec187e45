// Choosing a class: one click for a likely one, or typing for any other or a new one.

import { button, h } from "../lib/dom.js";
import { classNames } from "../lib/store.js";

const CHOICES = 9;
const NAME_LENGTH = 200;

export function nameInput(attributes = {}) {
  const input = h("input", { required: true, maxLength: NAME_LENGTH, ...attributes });
  Object.assign(input, { pattern: ".*\\S.*", autocomplete: "off", autocapitalize: "off" });
  return input;
}

/** An input that suggests the classes there are. */
export function classInput(attributes) {
  const input = nameInput(attributes);
  input.setAttribute("list", "class-names");
  return input;
}

/** A few classes keep their order, and so their keys. Of many, the guesses are offered. */
export function namer(guesses, choose, attributes = {}) {
  const all = classNames();
  const likely = new Set([...guesses.filter((name) => all.includes(name)), ...all.toReversed()]);
  const choices = all.length <= CHOICES ? all : [...likely].slice(0, CHOICES);
  const chip = (name, index) =>
    button(".chip", [h("kbd", { "aria-hidden": true }, index + 1), h("bdi.clip", name)], () =>
      choose(name),
    );
  const placeholder = all.length ? "Another name" : "What is this?";
  const input = classInput({ placeholder, "aria-label": "Class name", ...attributes });
  const onsubmit = (event) => {
    event.preventDefault();
    choose(input.value.trim());
  };
  return h(
    "form.namer",
    { onsubmit },
    choices.length > 0 && h(".chips", choices.map(chip)),
    h(".row.tight", input, h("button.primary", "Teach")),
  );
}

/** Presses the chip that a digit stands for. */
export function pressChip(inside, { key, target, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey || target.matches("input")) return;
  inside?.querySelectorAll(".chip")[key - 1]?.click();
}
