// One class and its shots.

import { get } from "../lib/api.js";
import { change, save } from "../lib/changes.js";
import { button, fill, h } from "../lib/dom.js";
import { count, link, percent, quoted } from "../lib/format.js";
import { store, tidy, watchLessons } from "../lib/store.js";
import { back, empty, field, heading, pager, tick } from "../parts/bits.js";
import { ask, confirm, dialog } from "../parts/dialogs.js";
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

/** A move to a new class has no Undo, which would leave that class behind. */
export function moveShot({ shot, label: from }, { label, existing }) {
  const move = (to, done, options) => change({ op: "relabel", shot, to }, done, options);
  const undo = existing && (() => move(from, "Undone.", { query: { existing } }));
  return move(label, `Moved to ${quoted(label)}.`, { undo, query: { existing } });
}

export function classPage(signal, name) {
  const element = h("");
  const leaveFor = (address) => address && !signal.aborted && location.replace(address);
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
        button("", "Rename", () => rename(name).then(leaveFor)),
        button("", "Describe", () => describe(taught)),
        button(".danger", "Forget", () => forget(taught).then(leaveFor)),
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
    background && "background, so its frames get no label",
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
    namer([looksLike], close),
    h(
      ".row",
      button(".danger", "Remove the shot", () => close({})),
    ),
  ]);
  if (choice) await (choice.label ? moveShot(shot, choice) : removeShot(shot));
}

/** Resolves to the class's new address. */
function rename(name) {
  const input = nameInput({ value: name, autofocus: true, onfocus: () => input.select() });
  const submit = async () => {
    const to = tidy(input.value);
    if (to !== name) await save({ op: "rename", class: name, to }, `Renamed to ${quoted(to)}.`);
    return link("class", to);
  };
  return ask("Rename the class", "Rename", submit, field("New name", input));
}

function describe({ name, description = "", background = false }) {
  const words = h("input", { value: description, maxLength: DESCRIPTION_LENGTH, autofocus: true });
  const ignored = h("input", { type: "checkbox", checked: background });
  const submit = () => {
    // Someone else may be changing the other part.
    const edits = {
      ...(words.value !== description && { description: words.value }),
      ...(ignored.checked !== background && { background: ignored.checked }),
    };
    return Object.keys(edits).length > 0 && save({ label: name, ...edits }, "Saved.");
  };
  return ask(
    "Describe the class",
    "Save",
    submit,
    field("What it looks like", words, "A few words, such as “a yellow truck with two forks”."),
    tick(ignored, "It is background: give its frames no label"),
  );
}

async function forget({ name, shots }) {
  const text = `This erases the class and its ${count(shots, "shot")} for good, on every replica.`;
  const sure = await confirm(`Forget ${quoted(name)}?`, text, "Forget for good");
  const done = sure && (await change({ op: "forget", class: name }, `Forgot ${quoted(name)}.`));
  return done && "#/classes";
}
