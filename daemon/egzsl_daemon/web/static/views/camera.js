// One camera: its picture, its regions, and the answer for each.

import { get, poll, tolerate } from "../lib/api.js";
import { save } from "../lib/changes.js";
import { button, fill, h, icon, redraw } from "../lib/dom.js";
import { place, quoted, when } from "../lib/format.js";
import { accuracy, COVERS } from "../parts/accuracy.js";
import { anomalyFigure, heat } from "../parts/anomaly.js";
import { back, empty, heading, panel } from "../parts/bits.js";
import { isStale, liveAnswer, warnings } from "../parts/camera.js";
import { complain } from "../parts/dialogs.js";
import { inspect } from "../parts/inspect.js";
import { load } from "../parts/pictures.js";
import { editLimit, editRegion, editSensitivity, inRegion } from "../parts/setup.js";
import { stage } from "../parts/stage.js";

const NEW_BOX = [0.25, 0.25, 0.75, 0.75];
const WHOLE = "";

export function cameraPage(signal, name) {
  const [list, time, note, amiss] = [h(".stack"), h("span"), h("p.hint"), h(".stack.tight")];
  const picture = stage({ editable: name !== "", edit, move });
  const add = button("", [icon("plus"), "Add a region"], () => edit(null, NEW_BOX));
  const tune = button("", "", () => editSensitivity(setup, patch));
  const tools = h(".row", { hidden: true }, picture.toggle, tune, add);
  const checks = h("");
  const measured = panel("Accuracy", COVERS, checks);
  const body = h(".split.camera", h(".stack", amiss, picture.element, note), list, measured);
  const absent = empty(
    "live",
    "No such camera",
    "This replica has had no frame from a camera of this name.",
  );
  absent.hidden = true;
  let [setup, cards] = [{ regions: {} }, new Map()];
  let [queue, unsaved, saves] = [Promise.resolve(), 0, 0];

  /** One at a time, since each expects what the one before it has set. */
  function patch(set, expect, done, undoable = true) {
    const undo = undoable && (() => patch(expect, set, "Undone.", false).catch(complain));
    unsaved += 1;
    queue = queue
      .catch(() => {})
      .then(() => save({ op: "patch", camera: name, set, expect }, done, { undo }))
      .finally(() => {
        [unsaved, saves] = [unsaved - 1, saves + 1];
        return update().catch(tolerate);
      });
    return queue;
  }

  function move(region, from, box) {
    // The next drag starts from here, though the daemon has yet to say so.
    const regions = { ...setup.regions, [region]: { ...setup.regions[region], box } };
    setup = { ...setup, regions };
    picture.draw(regions);
    const done = `Moved ${quoted(region)}.`;
    patch(inRegion(region, { box }), inRegion(region, { box: from }), done).catch(complain);
  }

  function edit(region, newBox) {
    return editRegion(setup, region, newBox, patch);
  }

  function newCard(region) {
    const limit = name && button("", "Limit", () => editLimit(setup, patch));
    return viewCard(
      region || "Whole picture",
      region ? button("", "Edit", () => edit(region)) : limit,
    );
  }

  async function update() {
    const savesBefore = saves;
    const camera = await get("camera", { camera: name });
    if (!unsaved && saves === savesBefore) setup = { regions: {}, ...camera.setup };
    const [frame] = camera.views;
    const embeddings = frame && !frame.pictured;
    const regions = [WHOLE, ...Object.keys(setup.regions)];
    cards = new Map(regions.map((region) => [region, cards.get(region) ?? newCard(region)]));
    redraw(list, regions, () => regions.map((region) => cards.get(region).element));
    picture.draw(setup.regions);
    body.hidden = !camera.seen && !camera.setup;
    absent.hidden = !body.hidden;
    tools.hidden = body.hidden || !name || embeddings;
    body.classList.toggle("stale", isStale(camera));
    fill(time, frame && `Frame of ${when(frame.timestamp)}`);
    fill(amiss, warnings(camera));
    redraw(checks, camera.accuracy, accuracy);
    redraw(tune, setup.sensitivity ?? 1, (value) => `Sensitivity ${value}`);
    fill(note, advice(camera, frame));
    const unanswered = embeddings ? "No answer without a picture" : "Waiting for a frame";
    const show = ([region, card]) => {
      const view = camera.views.find((each) => each.region === region);
      return card.show(view, unanswered, limitOf(setup, region));
    };
    await Promise.all([picture.show(camera.views), ...[...cards].map(show)]);
  }

  // The picture holds still while it is worked on.
  poll(signal, 500, async () => document.querySelector("dialog") || update());
  return [back("live", "All cameras"), heading(place({ camera: name }), time, tools), absent, body];
}

function advice({ name, seen }, frame) {
  if (!seen) return "This camera is set up, but this replica has had no frame from it.";
  if (!frame) return "Its picture shows with its next frame.";
  if (!frame.pictured) return "This camera sends embeddings, so it has no picture and no regions.";
  if (!name) return "Give this camera a name to draw regions on it or to limit its classes.";
  const how = h("span.touch", "With a finger, turn on “Draw and move” first.");
  return ["Drag on the picture to mark a region, such as a door, for an answer of its own. ", how];
}

function limitOf({ classes, regions }, region) {
  const own = region ? regions[region].classes : classes;
  if (own) return `Only ${own.join(", ")}`;
  return classes && `Only ${classes.join(", ")} (the camera's limit)`;
}

function viewCard(title, action) {
  let latest;
  const image = h("img.seen", { alt: "", title: "As the model sees it" });
  const layer = h(".layer");
  const [verdict, limit] = [h(".row.verdict"), h("span.hint")];
  const teach = button(".primary", "Teach", () => inspect(latest), { disabled: true });
  const buttons = h(".row.tight", teach, action);
  const facts = h(".stack.tight.grow", h("strong", title), verdict, limit, buttons);
  async function show(view, unanswered, limitText) {
    fill(limit, limitText);
    if (!view?.pictured) image.removeAttribute("src");
    else if (view.id !== latest?.id) await load(image, "seen", { frame: view.id });
    latest = view;
    fill(verdict, view ? [liveAnswer(view), anomalyFigure(view)] : h("span.hint", unanswered));
    fill(layer, heat(view));
    teach.disabled = !view;
    teach.textContent = view?.pictured === false ? "Explain" : "Teach";
  }
  const seen = h("figure", h(".layered", image, layer), h("figcaption.hint", "Model's view"));
  return { element: h("section.card.view", { "aria-label": title }, seen, facts), show };
}
