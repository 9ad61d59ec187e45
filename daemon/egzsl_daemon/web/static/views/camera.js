// One camera: its picture, its regions, and the answer for each.

import { get, poll } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { button, fill, h, icon, redraw } from "../lib/dom.js";
import { place, quoted, when } from "../lib/format.js";
import { answer, back, heading } from "../parts/bits.js";
import { inspect } from "../parts/inspect.js";
import { load } from "../parts/pictures.js";
import { editLimit, editRegion } from "../parts/setup.js";
import { stage } from "../parts/stage.js";

const NEW_BOX = [0.25, 0.25, 0.75, 0.75];

export function cameraPage(signal, name) {
  const [cards, time, note] = [h(".stack"), h("span"), h("p.hint")];
  const picture = stage({ editable: name !== "", edit, move });
  const add = button("", [icon("plus"), "Add a region"], () => edit(null, NEW_BOX));
  add.hidden = true; // until the setup is known, since saving replaces all of it
  let setup = { regions: {} };
  let views = new Map();
  let [saving, saves] = [false, 0];

  // The command replaces the whole setup, so only one is under way at a time.
  async function save(changes, done) {
    if (!saving) {
      saving = true;
      const wanted = { ...setup, ...changes };
      if (await change({ ...wanted, op: "camera", camera: name }, done)) setup = wanted;
      [saving, saves] = [false, saves + 1];
    }
    picture.draw(setup.regions);
  }

  const others = (region) => Object.entries(setup.regions).filter(([key]) => key !== region);

  function move(region, box) {
    const regions = { ...setup.regions, [region]: { ...setup.regions[region], box } };
    return save({ regions }, `Moved ${quoted(region)}.`);
  }

  /** Without `region` it makes a new one. */
  async function edit(region, box) {
    const taken = others(region).map(([key]) => key);
    const edited = await editRegion(region, box ? { box } : setup.regions[region], taken);
    if (!edited) return picture.draw(setup.regions);
    const kept = edited.name ? [[edited.name, edited.region]] : [];
    const done = edited.name ? `Saved ${quoted(edited.name)}.` : `Deleted ${quoted(region)}.`;
    return save({ regions: Object.fromEntries([...others(region), ...kept]) }, done);
  }

  async function limit() {
    const edited = await editLimit(setup.classes);
    if (edited) await save(edited, "Saved the camera's classes.");
  }

  function drawCards() {
    const regions = Object.entries(setup.regions);
    views = new Map([
      ["", viewCard("Whole picture", setup.classes, name && button("", "Limit", limit))],
      ...regions.map(([region, { classes }]) => [
        region,
        viewCard(
          region,
          classes,
          button("", "Edit", () => edit(region)),
        ),
      ]),
    ]);
    picture.draw(setup.regions);
    return [...views.values()].map((view) => view.element);
  }

  poll(signal, 500, async () => {
    if (document.querySelector("dialog")) return; // the picture holds still while it is worked on
    const savesBefore = saves;
    const camera = await get("camera", { camera: name });
    if (!saving && saves === savesBefore) setup = { regions: {}, ...camera.setup };
    redraw(cards, setup, drawCards);
    add.hidden = !name;
    const [frame] = camera.views;
    fill(time, frame ? `Frame of ${when(frame.timestamp)}` : "Waiting for a frame");
    fill(note, advice(name, frame));
    await Promise.all([
      frame?.pictured && picture.show(frame.id),
      ...camera.views.map((view) => views.get(view.region)?.show(view)),
    ]);
  });

  return [
    back("live", "All cameras"),
    heading(place({ camera: name }), time, add),
    h(".split", h(".stack", picture.element, note), cards),
  ];
}

function advice(name, frame) {
  if (frame && !frame.pictured) return "This camera sends embeddings, so it has no picture.";
  if (!name) return "Give this camera a name to draw regions on it or to limit its classes.";
  return "Drag on the picture to mark a region, such as a door. Each gets an answer of its own.";
}

function viewCard(title, classes, action) {
  let latest;
  const image = h("img.seen", { alt: "", title: "As the model sees it" });
  const verdict = h(".row.tight", h("span.hint", "Waiting for a frame"));
  const teach = button(".primary", "Teach", () => inspect(latest), { disabled: true });
  const facts = h(
    ".stack.tight.grow",
    h("strong.clip", title),
    verdict,
    classes && h("span.hint.clip", `Only ${classes.join(", ")}`),
    h(".row.tight", teach, action),
  );
  async function show(view) {
    if (view.pictured && view.id !== latest?.id) await load(image, "seen", { frame: view.id });
    latest = view;
    fill(verdict, answer(view));
    Object.assign(teach, { disabled: false, textContent: view.pictured ? "Teach" : "Explain" });
  }
  const seen = h("figure", image, h("figcaption.hint", "Model's view"));
  return { element: h("section.card.view", { "aria-label": title }, seen, facts), show };
}
