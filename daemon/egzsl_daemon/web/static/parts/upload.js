// Teaching from photos: chosen, or dropped anywhere on the page.

import { change, teachPhotos } from "../lib/changes.js";
import { button, fill, h, icon } from "../lib/dom.js";
import { count, quoted } from "../lib/format.js";
import { field } from "./bits.js";
import { dialog, form } from "./dialogs.js";
import { classInput } from "./namer.js";

let addToOpenDialog = null;

export const uploadButton = (selector, text, name) =>
  button(selector, [icon("plus"), text], () => upload([], name));

async function upload(files, name = "") {
  const chosen = h("span");
  const add = (more) => {
    files = [...files, ...more];
    fill(chosen, files.length ? `${count(files.length, "photo")} chosen` : "Drop or choose photos");
  };
  const accept = "image/*,.heic,.heif";
  const picker = h("input.unseen", { type: "file", multiple: true, accept });
  picker.onchange = () => add(picker.files);
  const input = classInput({ value: name, autofocus: true, placeholder: "forklift" });
  const about = "About five varied photos are enough. An everyday thing may need only its name.";
  add([]);
  addToOpenDialog = add;
  const label = await dialog("Teach a class", (close) =>
    form(
      close,
      "Teach",
      () => close(input.value.trim()),
      field("Class name", input),
      h("label.drop", icon("photos"), chosen, h("span.hint", about), picker),
    ),
  );
  addToOpenDialog = null;
  if (label && files.length) await teachPhotos(label, files);
  else if (label) await change({ label }, `Added ${quoted(label)} by name.`);
}

/** `className()` names the class that dropped photos are probably meant for. */
export function acceptDrops(className) {
  const show = (on) => document.body.classList.toggle("dropping", on);
  document.ondragover = (event) => {
    event.preventDefault();
    show(event.dataTransfer.types.includes("Files"));
  };
  document.ondragleave = () => show(false);
  document.ondrop = (event) => {
    const files = [...event.dataTransfer.files];
    show(false);
    if (!files.length) return;
    event.preventDefault();
    if (addToOpenDialog) addToOpenDialog(files);
    else upload(files, className());
  };
}
