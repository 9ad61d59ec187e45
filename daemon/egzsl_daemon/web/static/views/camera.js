// One camera: its picture, its regions and objects, and the answer for each.

import { get, poll, tolerate } from "../lib/api.js";
import { save } from "../lib/changes.js";
import { button, fill, h, icon, redraw } from "../lib/dom.js";
import { link, place, quoted, when } from "../lib/format.js";
import { accuracy, COVERS } from "../parts/accuracy.js";
import { back, empty, heading, panel } from "../parts/bits.js";
import { isStale, warnings } from "../parts/camera.js";
import { palette } from "../parts/counts.js";
import { complain } from "../parts/dialogs.js";
import { objectPanel } from "../parts/objects.js";
import { regionList } from "../parts/regions.js";
import { settingsPanel } from "../parts/settings.js";
import { editLimit, editRegion, inRegion } from "../parts/setup.js";
import { stage } from "../parts/stage.js";

const NEW_BOX = [0.25, 0.25, 0.75, 0.75];
const AIMING_MILLISECONDS = 1500;

export function cameraPage(signal, name) {
  const [time, note, amiss, toneOf] = [h("span"), h("p.hint"), h(".stack.tight"), palette()];
  const pick = (region) => regions.pick(region);
  const picture = stage({ editable: name !== "", edit, move, pick, toneOf });
  const regions = regionList(picture, toneOf, actionFor);
  const [objects, settings] = [objectPanel(picture, toneOf, patch), settingsPanel(patch)];
  const add = button("", [icon("plus"), "Add a region"], () => edit(null, NEW_BOX));
  const tools = h(".row", { hidden: true }, picture.toggle, add);
  const past = h("a.button", { href: link("timeline", name) }, icon("history"), "History");
  const checks = h("");
  const measured = panel("Accuracy", COVERS, checks);
  const body = h(
    ".split.camera",
    h(".stack", amiss, picture.element, regions.legend, note),
    h(".stack", objects.element, regions.element),
    h(".stack", settings.element, measured),
  );
  const absent = empty(
    "live",
    "No such camera",
    "This replica has had no frame from a camera of this name.",
  );
  absent.hidden = true;
  let [setup, queue, unsaved, saves] = [{ regions: {} }, Promise.resolve(), 0, 0];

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

  function actionFor(region) {
    if (region) return button("", "Edit", () => edit(region));
    return name && button("", "Limit", () => editLimit(setup, patch));
  }

  async function update() {
    const savesBefore = saves;
    const camera = await get("camera", { camera: name });
    if (!unsaved && saves === savesBefore) setup = camera.setup;
    const [frame] = camera.views;
    body.hidden = !camera.seen && !camera.set_up;
    absent.hidden = !body.hidden;
    tools.hidden = body.hidden || !name || frame?.pictured === false;
    body.classList.toggle("stale", isStale(camera));
    fill(amiss, warnings(camera));
    redraw(checks, camera.accuracy, accuracy);
    settings.show(camera, setup);
    picture.draw(setup.regions);
    if (!(await picture.show(camera))) return;
    fill(time, frame && `Frame of ${when(frame.timestamp)}`);
    fill(note, advice(camera, frame, picture.element.matches(".crowded")));
    regions.show(camera, setup);
    objects.show(camera, setup);
  }

  // The picture holds still while it is worked on, and while a moving object is aimed at.
  let heldUntil = 0;
  const isHeld = () => document.querySelector("dialog") || performance.now() < heldUntil;
  body.onpointermove = ({ target }) => {
    heldUntil = target.closest(".thing, .object") ? performance.now() + AIMING_MILLISECONDS : 0;
  };
  poll(signal, 500, async () => isHeld() || update());
  return [
    back("live", "All cameras"),
    heading(place({ camera: name }), time, tools, past),
    absent,
    body,
  ];
}

function advice({ name, seen, objects }, frame, crowded) {
  if (!seen) return "This camera is set up, but this replica has had no frame from it.";
  if (!frame) return "Its picture shows with its next frame.";
  if (!frame.pictured) return "This camera sends embeddings, so it has no picture and no regions.";
  if (!name) return "Give this camera a name to draw regions on it or to limit its classes.";
  const how = h("span.touch", "With a finger, turn on “Draw and move” first.");
  const drag = objects
    ? "Click an object to teach it. Drag on the picture to mark a region to count objects in. "
    : "Drag on the picture to mark a region, such as a door, for an answer of its own. ";
  return [crowded && "Click a region to bring up its card. ", drag, how];
}
