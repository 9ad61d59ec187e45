// Choosing a class: one click for a likely one, or typing for any other or a new one.

import { button, h, isFree } from "../lib/dom.js";
import { classNames, sameName, tidy } from "../lib/store.js";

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

/** The class that a user means. One that they saw is not made anew if it is renamed meanwhile. */
export function targetOf(typed, known) {
  const label = known.find((name) => sameName(name, tidy(typed)));
  return { label: label ?? tidy(typed), existing: label !== undefined };
}

/** A few classes keep their order, and so their keys. Of many, the guesses are offered. */
export function namer(guesses, choose, attributes = {}) {
  const all = classNames();
  const likely = new Set([...guesses.filter((name) => all.includes(name)), ...all.toReversed()]);
  const choices = all.length <= CHOICES ? all : [...likely].slice(0, CHOICES);
  const chip = (name, index) =>
    button(".chip", [h("kbd", { "aria-hidden": true }, index + 1), h("bdi.clip", name)], () =>
      choose(targetOf(name, all)),
    );
  const placeholder = all.length ? "Another name" : "What is this?";
  const input = classInput({ placeholder, "aria-label": "Class name", ...attributes });
  const onsubmit = (event) => {
    event.preventDefault();
    choose(targetOf(input.value, all));
  };
  return h(
    "form.namer",
    { onsubmit },
    choices.length > 0 && h(".chips", choices.map(chip)),
    h(".row.tight", input, h("button.primary", "Teach")),
  );
}

export const isCharacter = ({ key }) => /^\S$/u.test(key);

/** A digit presses its chip. Any other character begins a name, so later digits belong to that. */
export function typeInto(inside, event) {
  const form = inside.querySelector(".namer");
  if (!form || form.closest("[inert]") || !isFree(event) || !isCharacter(event) || event.repeat)
    return;
  const chip = form.querySelectorAll(".chip")[event.key - 1];
  if (!chip) return form.querySelector("input").focus();
  event.preventDefault();
  chip.click();
}
