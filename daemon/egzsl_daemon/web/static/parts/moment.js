// One row of History at one time: what it was, for how long, its picture, and a way to teach that.

import { get } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { duration, place, sentence, when } from "../lib/format.js";
import { teachPast } from "../lib/teaching.js";
import { nameOf } from "./bits.js";
import { dialog } from "./dialogs.js";
import { namer } from "./namer.js";
import { crop, load, position } from "./pictures.js";

const GONE =
  "There is no picture. The frames topic no longer holds it, or it came as an embedding.";
const SETTLED = ", when this answer settled";

/** `left(time)` is told where the user has stepped to, once the dialog closes. */
export async function lookBack(row, time, track, left) {
  const { camera, region, objects, intervals } = row;
  const lesson = await dialog(place({ camera, region, object: objects }), content, ".wide.high");
  left(time);
  if (lesson) await teachPast(...lesson);

  function content(close) {
    const [facts, body] = [h(".grow"), h(".stack")];
    const step = (title, by) => button("", title, () => go(neighbour(by)));
    const [earlier, later] = [step("Previous", -1), step("Next", 1)];
    let [current, asked] = [null, 0];

    function neighbour(by) {
      const from = current ?? { start: time, track: 0 };
      const beyond = (each) => by * (each.start - from.start || each.track - from.track) > 0;
      const ordered = intervals.toSorted((a, b) => by * (a.start - b.start || a.track - b.track));
      return ordered.find(beyond);
    }

    function go(interval) {
      [time, track, current] = [interval.start, interval.track, interval];
      show();
    }

    async function show() {
      const number = ++asked;
      const query = { camera, region, objects, at: time, track: track ?? 0 };
      body.inert = true; // so that a key cannot teach the picture that is on its way out
      const found = await get("history/moment", query).catch((error) => ({ error }));
      const image = h("img", { alt: "" });
      const pictured = found.frame && (await load(image, "past", { ...found.frame, side: 1280 }));
      if (number !== asked) return;
      current = found.interval;
      [earlier.disabled, later.disabled] = [!neighbour(-1), !neighbour(1)];
      fill(facts, found.error ? h("p.refusal", sentence(found.error.message)) : summary(current));
      fill(body, current && (pictured ? pictures(image, found, close) : h("p.muted", GONE)));
      body.inert = false;
      if (!element.contains(document.activeElement) || document.activeElement.disabled)
        element.focus();
    }

    const element = h(".stack", { tabIndex: -1, autofocus: true });
    fill(element, h(".row.summary", facts, h(".row.tight", earlier, later)), body);
    earlier.disabled = later.disabled = true;
    show();
    return element;
  }

  function summary(interval) {
    if (!interval) return h("p", `${objects ? "No object" : "No data"} at ${when(time)}.`);
    const { start, end, ongoing } = interval;
    const length = duration((end - start) / 1000);
    return [
      h("p", h("strong", h("bdi", nameOf(interval))), ` for ${length}`, ongoing && " so far"),
      h("p.hint", ongoing ? `Since ${when(start)}` : `From ${when(start)} to ${when(end)}`),
    ];
  }

  function pictures(image, { frame, box, interval }, close) {
    const figure = (shown, caption) => h("figure", shown, h("figcaption.hint", caption));
    const whole = figure(
      h(".layered", image, box && position(h(".box"), box)),
      when(frame.timestamp) + (frame.offset === interval.frame?.offset ? SETTLED : ""),
    );
    const part =
      box && figure(crop(image, box), objects ? "The object" : "The region, as it is drawn now");
    const source = objects ? { object: true } : { region };
    const teach = (target) => close([target, frame, { ...source, box }]);
    return [
      h(`.past${box ? ".compare" : ""}`, whole, part),
      region && !box
        ? h("p.muted", "This region has been deleted or renamed, so it cannot be taught.")
        : h(".stack.tight", h("h3", "Teach this picture as"), namer([interval.label], teach)),
    ];
  }
}
