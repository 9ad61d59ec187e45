// Teaching from photos: chosen, or dropped anywhere on the page.

import { button, fill, h, icon } from "../lib/dom.js";
import { dropped, layout, loose } from "../lib/folders.js";
import { count, quoted } from "../lib/format.js";
import { classNames } from "../lib/store.js";
import { teachName, teachPhotos } from "../lib/teaching.js";
import { field } from "./bits.js";
import { ask, complain } from "./dialogs.js";
import { classInput, targetOf } from "./namer.js";

let addToOpenDialog = null;

export const uploadButton = (selector, text, name) =>
  button(selector, [icon("plus"), text], () => upload([], name));

async function upload(first, name = "") {
  const [photos, known, chosen] = [[], classNames(), h("span")];
  const value = layout(first).classes.length ? "" : name;
  const input = classInput({ value, autofocus: true, oninput: () => add([]) });
  const picker = h("input.unseen", { type: "file", multiple: true, accept: "image/*,.heic,.heif" });
  picker.onchange = () => {
    add([...picker.files].map(loose));
    picker.value = "";
  };

  function add(more) {
    photos.push(...more);
    const { folder, classes } = layout(photos);
    if (more.length && !input.value && !classes.length) {
      input.value = folder;
      input.select();
    }
    input.required = !classes.length;
    input.placeholder = classes.length ? "Leave empty to use the folders' names" : "forklift";
    const split = !input.value && classes.length > 0;
    fill(
      chosen,
      photos.length ? `${count(photos.length, "file")} chosen` : "Drop or choose photos",
      split && `, for ${classes.length} classes: ${classes.join(", ")}`,
    );
  }

  function submit() {
    const target = targetOf(input.value, known);
    if (photos.length || !target.existing) return target;
    throw new Error(`${quoted(target.label)} is a class already, so choose photos to add to it`);
  }

  const about = "About five varied photos are enough. An everyday thing may need only its name.";
  const drop = h("label.drop", icon("photos"), chosen, h("span.hint", about), picker);
  const asked = ask("Teach a class", "Teach", submit, field("Class name", input), drop);
  add(first);
  addToOpenDialog = add;
  const target = await asked;
  addToOpenDialog = null;
  if (!target) return;
  if (!photos.length) return teachName(target);
  const { classOf } = layout(photos);
  const aim = (photo) => (target.label ? target : classOf(photo) && { label: classOf(photo) });
  return teachPhotos(photos.map((photo) => ({ ...photo, target: aim(photo) })));
}

/** `className()` names the class that dropped photos are probably meant for, or is null to refuse. */
export function acceptDrops(className) {
  const show = (on) => document.body.classList.toggle("dropping", on);
  const welcome = (event) => event.dataTransfer.types.includes("Files") && className() !== null;
  // Without the first, a drop is lost if the page changes under it at that moment.
  document.ondragenter = document.ondragover = (event) => {
    event.preventDefault();
    show(welcome(event));
  };
  document.ondragleave = () => show(false);
  document.ondrop = async (event) => {
    show(false);
    if (event.dataTransfer.files.length) event.preventDefault();
    if (!welcome(event)) return;
    const photos = await dropped(event.dataTransfer);
    if (!photos.length) complain("That folder has no photos.");
    else if (addToOpenDialog) addToOpenDialog(photos);
    else upload(photos, className());
  };
}
