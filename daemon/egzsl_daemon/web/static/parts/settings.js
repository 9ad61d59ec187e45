// A camera's settings, each with what it does.

import { button, fill, h } from "../lib/dom.js";
import { panel } from "./bits.js";
import { complain } from "./dialogs.js";
import { editNumber, NUMBERS } from "./setup.js";

const OBJECTS = "Follow what differs from the background, and give each thing an answer.";

export function settingsPanel(patch) {
  let setup;
  const row = (title, brief, control) =>
    h("li", h(".grow", h("strong", title), h("p.hint", brief)), control);

  /** The switch shows what is served, so it moves once the change has taken effect. */
  async function flip() {
    if (toggle.ariaBusy === "true") return;
    const [was, done] = [setup.objects, `Objects are ${setup.objects ? "off" : "on"}.`];
    toggle.ariaBusy = true;
    await patch({ objects: !was }, { objects: was }, done).catch(complain);
    toggle.ariaBusy = false;
  }

  const toggle = button(".switch", "", flip, { role: "switch", "aria-label": "Find objects" });
  const objects = row("Find objects", OBJECTS, toggle);
  const numbers = Object.entries(NUMBERS).map(([part, { title, brief, unit }]) => {
    const control = button(".value", "", () => editNumber(part, setup, patch));
    const show = () => {
      fill(control, `${setup[part]}${unit}`);
      control.ariaLabel = `${title} ${control.textContent}`;
    };
    return { element: row(title, brief, control), show };
  });
  const rows = [objects, ...numbers.map((number) => number.element)];
  const element = panel("Settings", null, h("ol.list", rows));
  element.hidden = true;

  function show({ name, views: [frame] }, served) {
    setup = served;
    toggle.ariaChecked = setup.objects;
    numbers.forEach((number) => number.show());
    objects.hidden = frame?.pictured === false && !setup.objects;
    element.hidden = !name;
  }
  return { element, show };
}
