// The dialogs that set up a camera: its regions, their class limits, and its numbers.
// Each sends only what was edited, with what the user saw there, as `patch(set, expect, done)`.

import { button, h } from "../lib/dom.js";
import { quoted } from "../lib/format.js";
import { classNames, sameName } from "../lib/store.js";
import { field, tick } from "./bits.js";
import { ask, closeDialogs, complain } from "./dialogs.js";
import { nameInput } from "./namer.js";

const EDGES = ["Left", "Top", "Right", "Bottom"];
const SMALLEST = 0.01;

export const inRegion = (name, parts) => ({ regions: { [name]: parts } });

/** `read()` gives `chosen` itself while no box has changed. */
function classChoice(chosen, about) {
  const isChosen = (value) => chosen?.some((name) => sameName(name, value));
  // A limit may name a class that has yet to be taught.
  const missing = chosen?.filter((name) => !classNames().some((each) => sameName(each, name)));
  const boxes = [...classNames(), ...(missing ?? [])].map((value) =>
    h("input", { type: "checkbox", value, defaultChecked: isChosen(value) }),
  );
  const ticks = boxes.map((box) => tick(box, box.value));
  const element = h(
    "fieldset.field",
    { hidden: !boxes.length },
    h("legend", "Answer only"),
    h(".ticks", ticks),
    h("span.hint", about),
  );
  function read() {
    if (boxes.every((box) => box.checked === box.defaultChecked)) return chosen;
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    return ticked.length ? ticked : null;
  }
  return { element, read };
}

/** `read()` gives `box` itself while no edge has changed. */
function boxChoice(box) {
  const inputs = box.map((edge) => {
    const defaultValue = Math.round(1e4 * edge) / 100;
    return h("input", {
      type: "number",
      min: 0,
      max: 100,
      step: "any",
      required: true,
      defaultValue,
    });
  });
  function read() {
    if (inputs.every((input) => input.value === input.defaultValue)) return box;
    const [left, top, right, bottom] = inputs.map((input) => input.value / 100);
    if (right - left < SMALLEST) throw new Error("Right must be more than 1% past Left");
    if (bottom - top < SMALLEST) throw new Error("Bottom must be more than 1% past Top");
    return [left, top, right, bottom];
  }
  const fields = inputs.map((input, index) => field(`${EDGES[index]} %`, input));
  return { element: h(".edges", fields), read };
}

export function editLimit({ classes = null }, patch) {
  const choice = classChoice(classes, "With none ticked, it may answer any class.");
  const untaught = choice.element.hidden && h("p.muted", "There are no classes yet.");
  const submit = () =>
    choice.read() !== classes &&
    patch({ classes: choice.read() }, { classes }, "Saved the camera's classes.");
  return ask("Limit this camera", "Save", submit, choice.element, untaught);
}

export const NUMBERS = {
  sensitivity: {
    title: "Sensitivity",
    range: { min: 0.25, max: 4 },
    unit: "",
    brief: "How readily an unusual picture is called unknown.",
    about:
      "It multiplies the anomaly of this camera and its regions, and 1 is the default. Try 1.2 " +
      "if new things are missed, or 0.8 if usual frames are unknown. It needs shots from the camera.",
  },
  settle: {
    title: "Settling time",
    range: { min: 0, max: 3600 },
    unit: " s",
    brief: "How long a new answer must hold before it is an event.",
    about:
      "The default is 1 second. Raise it if passers-by raise events. At 0, one frame that the " +
      "model is sure of is enough.",
  },
};

export function editNumber(part, setup, patch) {
  const [{ title, range, unit, about }, value] = [NUMBERS[part], setup[part]];
  const attributes = { type: "number", step: "any", required: true, autofocus: true };
  const input = h("input", { ...attributes, ...range, value });
  const submit = () =>
    input.valueAsNumber !== value &&
    patch({ [part]: input.valueAsNumber }, { [part]: value }, `Saved the ${title.toLowerCase()}.`);
  const label = `From ${range.min} to ${range.max}${unit}`;
  return ask(title, "Save", submit, field(label, input, about));
}

/** With `newBox` in place of `name` it makes a region. */
export function editRegion(setup, name, newBox, patch) {
  const { box, classes = null } = name ? setup.regions[name] : { box: newBox };
  const before = { box, classes };
  const input = nameInput({ value: name ?? "", autofocus: true, placeholder: "door" });
  const inherited = setup.classes
    ? `the camera's limit holds: ${setup.classes.join(", ")}`
    : "it may answer any class";
  const [edges, limit] = [boxChoice(box), classChoice(classes, `With none ticked, ${inherited}.`)];
  const remove = button(".danger", "Delete the region", () => {
    closeDialogs();
    patch(inRegion(name, null), inRegion(name, before), `Deleted ${quoted(name)}.`).catch(complain);
  });

  function submit() {
    const [to, after] = [input.value.trim(), { box: edges.read(), classes: limit.read() }];
    const done = `Saved ${quoted(to)}.`;
    if (to === name) {
      const edited = Object.keys(after).filter((part) => after[part] !== before[part]);
      const only = (region) =>
        inRegion(name, Object.fromEntries(edited.map((p) => [p, region[p]])));
      return edited.length > 0 && patch(only(after), only(before), done);
    }
    if (Object.hasOwn(setup.regions, to)) throw new Error("another region has this name");
    const both = (old, fresh) => ({ regions: { ...(name && { [name]: old }), [to]: fresh } });
    return patch(both(null, after), both(before, null), done);
  }

  const fields = [field("Name", input), edges.element, limit.element, name && h(".row", remove)];
  return ask(name ? "Edit the region" : "New region", "Save", submit, fields);
}
