// The cards beside a camera's picture: one for the whole of it, and one for each region.

import { button, fill, h, redraw } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { anomalyFigure, heat } from "./anomaly.js";
import { pager, searchField } from "./bits.js";
import { liveAnswer, stands } from "./camera.js";
import { counts, kindOf, objectCounts } from "./counts.js";
import { inspect } from "./inspect.js";

export const WHOLE = "";
const CARDS_A_PAGE = 6;

/** `actionFor(region)` gives a card's second button. Only the cards on the page exist. */
export function regionList(picture, toneOf, actionFor) {
  const [list, pages, legend, found] = [h(".stack.cards"), h(""), h(""), h("p.hint")];
  const search = searchField("Find a region", "", (text) => want({ text, page: 0, picked: null }));
  let wanted = { text: "", kind: null, page: 0, picked: null };
  let [cards, camera, setup] = [new Map()];

  function want(change) {
    wanted = { ...wanted, ...change };
    draw();
  }

  function draw() {
    const views = new Map(camera.views.map((view) => [view.region, view]));
    const names = Object.keys(setup.regions);
    const many = isMany(names);
    const matches = matching(names, views, wanted);
    const narrowed = wanted.text !== "" || wanted.kind !== null;
    const listed = narrowed ? matches : [WHOLE, ...names];
    const total = Math.ceil(listed.length / CARDS_A_PAGE);
    const page = Math.max(0, Math.min(wanted.page, total - 1));
    const picked = names.filter((name) => name === wanted.picked);
    const shown = [...new Set([...picked, ...listed.slice(page * CARDS_A_PAGE)])];
    shown.splice(CARDS_A_PAGE + picked.length);

    const cardFor = (name) => cards.get(name) ?? viewCard(name, actionFor(name), picture, toneOf);
    cards = new Map(shown.map((name) => [name, cardFor(name)]));
    redraw(list, shown, () => shown.map((name) => cards.get(name).element));
    const turn = (page) => want({ page, picked: null });
    redraw(pages, [page, total], () => pager({ page, pages: total }, turn));
    search.hidden = !many && !wanted.text;
    fill(found, narrowed && `${matches.length} of ${count(names.length, "region")}`);
    const choose = (kind) => want({ kind, page: 0, picked: null });
    const all = many || wanted.kind !== null ? withChosen(camera.region_counts) : [];
    redraw(legend, [all, wanted.kind], () => counts(all, toneOf, choose, wanted.kind));

    const pictured = camera.views[0]?.pictured ?? true;
    const unanswered = pictured ? "Waiting for a frame" : "No answer without a picture";
    for (const [name, card] of cards) {
      card.show(views.get(name), unanswered, setup);
      card.element.classList.toggle("picked", name === wanted.picked);
    }
    const lit = new Set(matches);
    picture.mark((name) => ({
      tone: many && counted(views.get(name)) ? toneOf(views.get(name)) : "",
      state: name === wanted.picked ? "picked" : !narrowed ? "" : lit.has(name) ? "lit" : "dim",
    }));
  }

  /** The pressed button stays when its count falls to 0, or it could never be let go. */
  let chosen;
  function withChosen(all) {
    const present = all.find((each) => kindOf(each) === wanted.kind);
    chosen = present ?? chosen;
    return present || wanted.kind === null ? all : [...all, { ...chosen, count: 0 }];
  }

  return {
    element: h(".stack.cards", search, found, list, pages),
    legend,
    show(...news) {
      [camera, setup] = news;
      draw();
    },
    pick(name) {
      want({ picked: name });
      const { element } = cards.get(name);
      element.querySelector("button:enabled").focus({ preventScroll: true });
      element.scrollIntoView({ block: "nearest" });
    },
  };
}

const isMany = (names) => names.length >= CARDS_A_PAGE;
const counted = (view) => stands(view) && !view.zone_only;

/** One with the very name comes first, so that "1" finds bay 1 before bay 10. */
function matching(names, views, { text, kind }) {
  const sought = text.trim().toLowerCase();
  const isKind = (view) => kind === null || (counted(view) && kindOf(view) === kind);
  const found = names.filter(
    (name) => name.toLowerCase().includes(sought) && isKind(views.get(name)),
  );
  const isExact = (name) => name.toLowerCase() === sought;
  return found.sort((one, other) => isExact(other) - isExact(one));
}

function limitOf({ classes, regions }, region) {
  const own = region ? regions[region].classes : classes;
  if (own) return `Only ${own.join(", ")}`;
  if (isMany(Object.keys(regions))) return null; // the same words on every card would be noise
  return classes && `Only ${classes.join(", ")} (the camera's limit)`;
}

function viewCard(region, action, picture, toneOf) {
  let latest;
  const [title, seen] = [region || "Whole picture", h(".layered.seen")];
  const [verdict, inside, limit] = [h(".row.verdict"), h(""), h("span.hint")];
  const teach = button(".primary", "Teach", () => inspect(latest), { disabled: true });
  const buttons = h(".row.tight", teach, action);
  const facts = h(".stack.tight.grow", h("strong", title), verdict, inside, limit, buttons);
  function show(view, unanswered, setup) {
    latest = view;
    fill(limit, limitOf(setup, region));
    const box = region ? setup.regions[region].box : [0, 0, 1, 1];
    fill(seen, view?.pictured && [picture.crop(box), h(".layer", heat(view))]);
    fill(verdict, view ? [liveAnswer(view), anomalyFigure(view)] : h("span.hint", unanswered));
    verdict.hidden = Boolean(view?.zone_only);
    fill(inside, objectCounts(view?.object_counts, toneOf));
    teach.disabled = !view;
    teach.textContent = view?.pictured === false ? "Explain" : "Teach";
  }
  return { element: h("section.card.view", { "aria-label": title }, seen, facts), show };
}
