// The dialogs that set up a camera: its regions, and the classes that each may answer.

import { button, h } from "../lib/dom.js";
import { classNames, sameName } from "../lib/store.js";
import { field, tick } from "./bits.js";
import { dialog, form } from "./dialogs.js";
import { nameInput } from "./namer.js";

const EDGES = ["Left", "Top", "Right", "Bottom"];

function classChoice(chosen, about) {
  // A limit may name a class that has yet to be taught.
  const missing = chosen?.filter((name) => !classNames().some((each) => sameName(each, name)));
  const boxes = [...classNames(), ...(missing ?? [])].map((value) =>
    h("input", { type: "checkbox", value, checked: chosen?.some((name) => sameName(name, value)) }),
  );
  const element = h(
    "fieldset.field",
    { hidden: !boxes.length },
    h("legend", "Answer only"),
    h(
      ".ticks",
      boxes.map((box) => tick(box, box.value)),
    ),
    h("span.hint", about),
  );
  const read = () => boxes.filter((box) => box.checked).map((box) => box.value);
  return { element, read: () => (read().length ? read() : null) };
}

export function editLimit(classes) {
  const choice = classChoice(classes, "With none ticked, it may answer any class.");
  const untaught = choice.element.hidden && h("p.muted", "There are no classes yet.");
  return dialog("Limit this camera", (close) =>
    form(close, "Save", () => close({ classes: choice.read() }), choice.element, untaught),
  );
}

/** Resolves to {name, region}, or to {} if the region is to be deleted. */
export function editRegion(name, { box, classes }, taken) {
  const input = nameInput({ value: name ?? "", autofocus: true, placeholder: "door" });
  input.oninput = () => {
    input.setCustomValidity(taken.includes(input.value.trim()) ? "A region has this name." : "");
  };
  const edges = box.map((edge) => {
    const value = Math.round(1000 * edge) / 10;
    return h("input", { type: "number", min: 0, max: 100, step: "any", required: true, value });
  });
  const choice = classChoice(classes, "With none ticked, it answers what the camera may.");
  const region = () => ({ box: edges.map((edge) => edge.value / 100), classes: choice.read() });
  return dialog(name ? "Edit the region" : "New region", (close) =>
    form(
      close,
      "Save",
      () => close({ name: input.value.trim(), region: region() }),
      field("Name", input),
      h(
        ".edges",
        edges.map((edge, index) => field(`${EDGES[index]} %`, edge)),
      ),
      choice.element,
      name &&
        h(
          ".row",
          button(".danger", "Delete the region", () => close({})),
        ),
    ),
  );
}
