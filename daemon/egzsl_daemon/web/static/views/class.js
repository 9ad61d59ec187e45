// One class and its shots.

import { get } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { button, fill, h } from "../lib/dom.js";
import { count, link, percent, quoted } from "../lib/format.js";
import { store, watchLessons } from "../lib/store.js";
import { back, empty, field, heading, pager, tick } from "../parts/bits.js";
import { confirm, dialog, form } from "../parts/dialogs.js";
import { nameInput, namer } from "../parts/namer.js";
import { shotPicture } from "../parts/pictures.js";
import { uploadButton } from "../parts/upload.js";

const DESCRIPTION_LENGTH = 1000;

export function accuracyOf(name) {
  const all = store.status.class_accuracy;
  return Object.hasOwn(all, name) ? all[name] : null;
}

export async function removeShot({ shot }) {
  const text = "The model stops using it, and the daemon erases its copy. This cannot be undone.";
  if (await confirm("Remove this shot?", text, "Remove")) {
    await change({ op: "remove", shot }, "Removed the shot.");
  }
}

export function classPage(signal, name) {
  const element = h("");
  let page = 0;

  async function load(wanted = page) {
    const taught = store.status.classes.find((each) => each.name === name);
    if (!taught) {
      return fill(
        element,
        empty("classes", "No such class", "It may have been renamed or forgotten."),
      );
    }
    const [listing, { suspects }] = await Promise.all([
      get("shots", { class: name, page: wanted }),
      get("classes"),
    ]);
    page = listing.page;
    const doubts = new Map(suspects.map((each) => [each.shot, each.looks_like]));
    const shots = listing.shots.map((shot) => shotButton(shot, doubts.get(shot.shot)));
    const unshot = "It is known by its name alone. Drop a few photos here to sharpen it.";
    return fill(
      element,
      heading(
        name,
        facts(taught),
        uploadButton(".primary", "Add photos", name),
        button("", "Rename", () => rename(name)),
        button("", "Describe", () => describe(taught)),
        button(".danger", "Forget", () => forget(taught)),
      ),
      h(
        ".stack",
        shots.length ? h(".shots", shots) : empty("photos", "No shots", unshot),
        pager(listing, load),
      ),
    );
  }

  watchLessons(signal, load);
  return [back("classes", "All classes"), element];
}

function facts({ name, shots, description, background }) {
  const accuracy = accuracyOf(name);
  const parts = [
    count(shots, "shot"),
    accuracy !== null && `${percent(accuracy)} right on held-out shots`,
    background && "answered as unknown",
    description,
  ];
  return parts.filter(Boolean).join(" · ");
}

function shotButton(shot, looksLike) {
  const doubt = looksLike && h("span.pill.warn", h("span.clip", `Looks like ${looksLike}`));
  const content = [shotPicture(shot), doubt];
  return button(".shot", content, () => openShot(shot, looksLike), {
    "aria-label": "Open the shot",
  });
}

async function openShot(shot, looksLike) {
  const choice = await dialog(`A shot of ${quoted(shot.label)}`, (close) => [
    h(".large", shotPicture(shot, 720)),
    h("h3", "It belongs to"),
    namer([looksLike], (to) => close({ to })),
    h(
      ".row",
      button(".danger", "Remove the shot", () => close({})),
    ),
  ]);
  if (!choice?.to) return choice && removeShot(shot);
  return change(
    { op: "relabel", shot: shot.shot, to: choice.to },
    `Moved to ${quoted(choice.to)}.`,
  );
}

async function rename(name) {
  const input = nameInput({ value: name, autofocus: true, onfocus: () => input.select() });
  const tidy = () => input.value.normalize().trim().replace(/\s+/g, " ");
  const to = await dialog("Rename the class", (close) =>
    form(close, "Rename", () => close(tidy()), field("New name", input)),
  );
  if (to && (await change({ op: "rename", class: name, to }, `Renamed to ${quoted(to)}.`))) {
    location.replace(link("class", to));
  }
}

async function describe({ name, description = "", background = false }) {
  const words = h("input", { value: description, maxLength: DESCRIPTION_LENGTH, autofocus: true });
  const ignored = h("input", { type: "checkbox", checked: background });
  const record = () => ({ label: name, description: words.value, background: ignored.checked });
  const edited = await dialog("Describe the class", (close) =>
    form(
      close,
      "Save",
      () => close(record()),
      field("What it looks like", words, "A few words, such as “a yellow truck with two forks”."),
      tick(ignored, "It is background: answer its frames as unknown"),
    ),
  );
  if (edited) await change(edited, "Saved.");
}

async function forget({ name, shots }) {
  const text = `This erases the class and its ${count(shots, "shot")} for good, on every replica.`;
  if (!(await confirm(`Forget ${quoted(name)}?`, text, "Forget for good"))) return;
  if (await change({ op: "forget", class: name }, `Forgot ${quoted(name)}.`)) {
    location.replace("#/classes");
  }
}
