// A camera's settings, each with what it does.

import { button, fill, h } from "../lib/dom.js";
import { panel } from "./bits.js";
import { editNumber, NUMBERS } from "./setup.js";

export function settingsPanel(patch) {
  let setup;
  const numbers = Object.entries(NUMBERS).map(([part, { title, brief, unit }]) => {
    const control = button(".value", "", () => editNumber(part, setup, patch));
    const show = () => {
      fill(control, `${setup[part]}${unit}`);
      control.ariaLabel = `${title} ${control.textContent}`;
    };
    return { row: h("li", h(".grow", h("strong", title), h("p.hint", brief)), control), show };
  });
  const rows = numbers.map((number) => number.row);
  const element = panel("Settings", null, h("ol.list", rows));
  element.hidden = true;

  function show({ name }, served) {
    setup = served;
    numbers.forEach((number) => number.show());
    element.hidden = !name;
  }
  return { element, show };
}
