// The switch that makes a camera find objects, and the objects in its latest frame.

import { button, fill, h, redraw } from "../lib/dom.js";
import { liveAnswer } from "./camera.js";
import { counts } from "./counts.js";
import { complain } from "./dialogs.js";
import { inspect } from "./inspect.js";

const ABOUT = "Follow what differs from the background, and give each thing an answer.";
const CUT = "So much is going on that some objects may be missing.";

export function objectPanel(picture, toneOf, patch) {
  const [list, summary] = [h("ol.list"), h("")];
  const toggle = button(".switch", "", flip, { role: "switch", "aria-label": "Find objects" });
  const head = h(".row", h("h2.grow", "Find objects"), toggle);
  const element = h("section.card.panel.objects", { hidden: true }, head, summary, list);
  let rows = new Map(); // by track, so that a row keeps the focus from frame to frame

  /** The switch shows what is served, so it moves once the change has taken effect. */
  async function flip() {
    if (toggle.ariaBusy === "true") return;
    const was = toggle.ariaChecked === "true";
    const done = `Objects are ${was ? "off" : "on"}.`;
    toggle.ariaBusy = true;
    await patch({ objects: !was }, { objects: was }, done).catch(complain);
    toggle.ariaBusy = false;
  }

  function show(camera, setup) {
    const present = new Map((camera.objects ?? []).map((view) => [view.object.track, view]));
    const tracks = [...present.keys()].sort((one, other) => one - other);
    rows = new Map(tracks.map((track) => [track, rows.get(track) ?? row(picture)]));
    redraw(list, tracks, () => tracks.map((track) => rows.get(track).element));
    present.forEach((view, track) => rows.get(track).show(view));
    const note = setup.objects ? noteOn(camera) : ABOUT;
    fill(summary, counts(camera.object_counts, toneOf), note && h("p.hint", note));
    toggle.ariaChecked = setup.objects;
    element.classList.toggle("on", Boolean(camera.objects));
    element.hidden = !camera.name || (camera.views[0]?.pictured === false && !setup.objects);
  }
  return { element, show };
}

function noteOn({ objects, objects_cut }) {
  if (objects_cut) return CUT;
  return objects ? !objects.length && "Nothing is in view." : "Waiting for a frame";
}

function row(picture) {
  let latest;
  const [seen, facts] = [h(".seen"), h(".grow")];
  const teach = button("", "Teach", () => inspect(latest));
  function show(view) {
    latest = view;
    const { box, zones } = view.object;
    fill(seen, picture.crop(box));
    fill(facts, liveAnswer(view), zones && h("p.hint.clip", `In ${zones.join(", ")}`));
  }
  return { element: h("li.object", seen, facts, teach), show };
}
