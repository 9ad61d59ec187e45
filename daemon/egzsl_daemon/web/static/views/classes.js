import { get } from "../lib/api.js";
import { button, fill, h, redraw } from "../lib/dom.js";
import { count, link, percent, quoted } from "../lib/format.js";
import { store, watchLessons } from "../lib/store.js";
import { empty, heading, meter, pager, panel, searchField } from "../parts/bits.js";
import { shotPicture } from "../parts/pictures.js";
import { uploadButton } from "../parts/upload.js";
import { accuracyOf, moveShot, removeShot } from "./class.js";

const CLASSES_A_PAGE = 48;
const SEARCH_FROM = 13;

let [text, page] = ["", 0]; // they outlast a visit to a class

export function classesPage(signal) {
  const [summary, grid, doubts] = [h("span"), h(".stack"), h(".pair")];
  const search = searchField("Find a class", text, (typed) => {
    text = typed.toLowerCase();
    drawGrid(0);
  });
  let covers = new Map();

  function drawGrid(wanted = page) {
    const found = store.status.classes.filter(({ name }) => name.toLowerCase().includes(text));
    const pages = Math.ceil(found.length / CLASSES_A_PAGE);
    page = Math.max(0, Math.min(wanted, pages - 1));
    const listed = found.slice(page * CLASSES_A_PAGE, (page + 1) * CLASSES_A_PAGE);
    const tiles = listed.map((each) => tile(each, covers.get(each.name) ?? []));
    fill(grid, found.length ? h(".classes", tiles) : none(text), pager({ page, pages }, drawGrid));
  }

  watchLessons(signal, async () => {
    const overview = await get("classes");
    const { classes, accuracy } = store.status;
    covers = new Map(overview.covers);
    search.hidden &&= classes.length < SEARCH_FROM;
    const shots = classes.reduce((sum, each) => sum + each.shots, 0);
    const facts = [count(classes.length, "class", "classes"), count(shots, "shot")];
    if (accuracy !== null) facts.push(`${percent(accuracy)} right on held-out shots`);
    fill(summary, facts.join(" · "));
    drawGrid();
    redraw(doubts, { ...overview, covers: null }, drawDoubts);
  });
  const add = uploadButton(".primary", "New class");
  return [heading("Classes", summary, search, add), h(".stack", grid, doubts)];
}

function none(search) {
  if (search) return empty("classes", "No such class", "No class's name holds that text.");
  const text =
    "A class is something to recognise. Drop a few photos here, or name what a camera saw.";
  return empty(
    "classes",
    "No classes yet",
    text,
    h("a.button", { href: "#/review" }, "Review frames"),
  );
}

function tile({ name, shots, background }, cover) {
  const accuracy = accuracyOf(name);
  const pictures = cover.map((shot) => shotPicture({ shot }, cover.length > 1 ? 240 : 400));
  const initial = h("span.initial", { "aria-hidden": true }, [...name][0].toUpperCase());
  const kind = shots ? count(shots, "shot") : "By name only";
  return h(
    "a.card.tile",
    { href: link("class", name) },
    h(".mosaic", cover.length ? pictures : initial),
    h(
      ".caption",
      h(".row.tight", h("strong.clip.grow", name), background && h("span.pill", "Background")),
      h(
        ".row.tight.hint",
        h("span.grow", kind),
        accuracy !== null && [meter(accuracy), percent(accuracy)],
      ),
    ),
  );
}

function drawDoubts({ advice, suspects, poor, confusions }) {
  const mixUp = ({ label, answered, count: times }) =>
    h(
      "li",
      h(
        "span.grow",
        h("a", { href: link("class", label) }, label),
        " taken for ",
        h("bdi", answered),
      ),
      h("span.hint", count(times, "shot")),
    );
  const [odd, mixed] = [[...suspects, ...poor].map(suspect), confusions.map(mixUp)];
  const tips = advice.map((text) => h("li", text));
  return [
    tips.length > 0 && panel("What would help", null, h("ol.list", tips)),
    odd.length > 0 &&
      panel("Suspect shots", "One wrong shot can spoil a class.", h("ol.list", odd)),
    mixed.length > 0 &&
      panel("Confusions", "More shots of both usually help.", h("ol.list", mixed)),
  ];
}

function suspect(shot) {
  const to = shot.looks_like;
  const move = () => moveShot(shot, { label: to, existing: true });
  const why = to ? `looks like ${quoted(to)}` : "set aside as too blurred or small";
  return h(
    "li.suspect",
    shotPicture(shot, 200),
    h("span.grow", `Taught as ${quoted(shot.label)}, ${why}`),
    h(
      ".row.tight",
      to && button("", "Move", move),
      button("", "Remove", () => removeShot(shot)),
    ),
  );
}
