// The objects in a camera's latest frame.

import { button, fill, h, redraw } from "../lib/dom.js";
import { panel } from "./bits.js";
import { liveAnswer } from "./camera.js";
import { counts } from "./counts.js";
import { inspect } from "./inspect.js";

export function objectList(picture, toneOf) {
  const [list, totals, note] = [h("ol.list.objects"), h(""), h("p.hint")];
  const element = panel("Objects", null, totals, list, note);
  let rows = new Map(); // by track, so that a row keeps the focus from frame to frame
  element.hidden = true;

  function show({ objects, object_counts, objects_cut }, setup) {
    const present = new Map((objects ?? []).map((view) => [view.object.track, view]));
    const tracks = [...present.keys()].sort((one, other) => one - other);
    rows = new Map(tracks.map((track) => [track, rows.get(track) ?? row(picture)]));
    redraw(list, tracks, () => tracks.map((track) => rows.get(track).element));
    present.forEach((view, track) => rows.get(track).show(view));
    fill(totals, counts(object_counts, toneOf));
    if (objects_cut) fill(note, "So much is going on that some objects may be missing.");
    else fill(note, objects ? !objects.length && "Nothing is in view." : "Waiting for a frame");
    element.hidden = !setup.objects;
  }
  return { element, show };
}

function row(picture) {
  let latest;
  const [seen, facts] = [h(".seen"), h(".grow")];
  function show(view) {
    latest = view;
    const { box, zones } = view.object;
    fill(seen, picture.crop(box));
    fill(facts, liveAnswer(view), zones.length > 0 && h("p.hint.clip", `In ${zones.join(", ")}`));
  }
  return {
    element: h(
      "li",
      seen,
      facts,
      button("", "Teach", () => inspect(latest)),
    ),
    show,
  };
}
