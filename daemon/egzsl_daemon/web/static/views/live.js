import { get, poll } from "../lib/api.js";
import { fill, h, icon, redraw } from "../lib/dom.js";
import { count, link, place, when } from "../lib/format.js";
import { store, watch } from "../lib/store.js";
import { answer, empty, heading, pager, panel } from "../parts/bits.js";
import { load } from "../parts/pictures.js";

const SEARCH_FROM = 9;
const EVENTS = 14;

export function livePage(signal) {
  const [grid, pages, nothing, advice] = [h(".cameras"), h(""), h(""), h("")];
  const [total, events] = [h("span"), h("ol.list")];
  const search = h("input", { type: "search", placeholder: "Find a camera", hidden: true });
  let [tiles, page] = [new Map(), 0];

  async function update() {
    const asked = { search: search.value, page };
    const listing = await get("cameras", asked);
    if (asked.search !== search.value || asked.page !== page) return;
    const names = listing.cameras.map((camera) => camera.name);
    tiles = new Map(names.map((name) => [name, tiles.get(name) ?? tile(name)]));
    redraw(grid, names, () => names.map((name) => tiles.get(name).element));
    redraw(pages, [listing.page, listing.pages], () => pager(listing, (to) => (page = to)));
    redraw(nothing, [listing.total, asked.search], () => !listing.total && noCameras(asked.search));
    fill(total, listing.total ? count(listing.total, "camera") : "What your cameras see now");
    if (listing.total >= SEARCH_FROM) search.hidden = false;
    await Promise.all(listing.cameras.map((camera) => tiles.get(camera.name).show(camera)));
    redraw(events, (await get("events")).slice(0, EVENTS), drawEvents);
  }

  poll(signal, 700, update);
  watch(signal, () =>
    redraw(advice, !store.status.classes.length && store.to_review > 0, firstStep),
  );
  return [
    heading("Live", total, search),
    advice,
    h(".split", h(".stack", nothing, grid, pages), panel("Recent events", null, events)),
  ];
}

function tile(name) {
  const [image, cover] = [h("img", { alt: "" }), h("span.cover")];
  const [whole, rest] = [h("span.row.tight"), h(".regions")];
  const title = h(".row.tight", h("strong.clip.grow", place({ camera: name })), whole);
  const element = h("a.card.tile", { href: link("camera", name) }, h(".screen", image, cover));
  element.append(h(".caption", title, rest));
  let shownId;

  async function show({ views: [frame, ...regions], silent_since }) {
    const note = !frame
      ? "Waiting for a frame"
      : !frame.pictured && "Sends embeddings, not pictures";
    if (frame?.pictured && frame.id !== shownId)
      await load(image, "camera", { camera: name, side: 640 });
    shownId = frame?.id;
    redraw(cover, note, () => note && [icon(frame ? "numbers" : "live"), note]);
    fill(whole, frame && answer(frame));
    fill(
      rest,
      regions.map((view) => h(".row.tight", h("span.clip.grow.muted", view.region), answer(view))),
      silent_since && h("span.hint", `No frame since ${when(silent_since * 1000)}`),
    );
  }
  return { element, show };
}

function drawEvents(events) {
  if (!events.length) return h("li.hint", "When a camera's label changes, it is listed here.");
  return events.map((event) =>
    h(
      "li",
      h(
        ".grow",
        h("strong.clip", event.label ?? "Unknown"),
        h("span.hint.clip", `${place(event)}, was ${event.previous ?? "unknown"}`),
      ),
      h("time.hint", when(event.timestamp)),
    ),
  );
}

function noCameras(search) {
  if (search) return empty("live", "No such camera", "No camera's name holds that text.");
  return empty(
    "live",
    "Waiting for the first frame",
    "Send a folder of pictures, a video, an RTSP address or a webcam:",
    h("code", `egzsl-daemon publish SOURCE --topic ${store.status.topic}`),
  );
}

function firstStep(due) {
  if (!due) return null;
  const text = "Nothing has been taught yet, so every frame is unknown. Name a few to begin.";
  return h(
    ".advice",
    h("span.grow", text),
    h("a.button.primary", { href: "#/review" }, "Review frames"),
  );
}
