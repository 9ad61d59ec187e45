import { get, poll } from "../lib/api.js";
import { fill, h, icon, redraw } from "../lib/dom.js";
import { count, link, percent, place, when } from "../lib/format.js";
import { store, watch } from "../lib/store.js";
import { anomalyFigure } from "../parts/anomaly.js";
import { empty, heading, nameOf, pager, panel, searchField } from "../parts/bits.js";
import { isStale, liveAnswer, warnings } from "../parts/camera.js";
import { counts, objectCounts, palette } from "../parts/counts.js";
import { isNear, load, widthOf } from "../parts/pictures.js";

const SEARCH_FROM = 9;
const EVENTS = 14;

let wanted = { search: "", page: 0 }; // it outlasts a visit to a camera

export function livePage(signal) {
  const [grid, pages, nothing, advice] = [h(".cameras"), h(""), h(""), h("")];
  const [total, events] = [h("span"), h("ol.list")];
  const search = searchField(
    "Find a camera",
    wanted.search,
    (text) => (wanted = { search: text, page: 0 }),
  );
  const turn = (page) => (wanted = { ...wanted, page });
  const toneOf = palette();
  let tiles = new Map();

  async function update() {
    const asked = wanted;
    const listing = await get("cameras", asked);
    if (asked !== wanted) return;
    const names = listing.cameras.map((camera) => camera.name);
    tiles = new Map(names.map((name) => [name, tiles.get(name) ?? tile(name, toneOf)]));
    redraw(grid, names, () => names.map((name) => tiles.get(name).element));
    redraw(pages, [listing.page, listing.pages], () => pager(listing, turn));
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

function tile(name, toneOf) {
  const [image, cover] = [h("img", { alt: "" }), h("span.cover")];
  const [whole, rest] = [h("span.row.tight"), h(".regions")];
  const title = h(".row.title", h("strong.grow", place({ camera: name })), whole);
  const element = h("a.card.tile", { href: link("camera", name) }, h(".screen", image, cover));
  element.append(h(".caption", title, rest));
  let shownId;

  async function show(camera) {
    const [frame, ...regions] = camera.views;
    const waiting = camera.refused ? "No usable frame" : "Waiting for a frame";
    const note = frame ? !frame.pictured && "Sends embeddings, not pictures" : waiting;
    // Each picture costs the daemon a decoding, so those that are out of sight wait.
    const due = frame?.pictured && frame.id !== shownId && isNear(element);
    if (due && (await load(image, "camera", { camera: name, side: widthOf(element) })))
      shownId = frame.id;
    redraw(cover, note, () => note && [icon(frame ? "numbers" : "live"), note]);
    // The counts say more than the whole picture's answer, which may never have been taught.
    const regionCounts = !regions.length && counts(camera.region_counts, toneOf);
    const counted = (regionCounts || camera.object_counts) && frame.status !== "blank";
    fill(whole, frame && !counted && figures(frame));
    fill(
      rest,
      objectCounts(camera.object_counts, toneOf),
      regions.map((view) =>
        h(
          ".row.tight",
          h("span.clip.grow.muted", view.region),
          objectCounts(view.object_counts, toneOf),
          !view.zone_only && figures(view),
        ),
      ),
      regionCounts,
      measured(camera.accuracy),
      warnings(camera),
    );
    element.classList.toggle("stale", isStale(camera));
  }
  return { element, show };
}

const figures = (view) => [view.anomaly > 1 && anomalyFigure(view), liveAnswer(view)];

const measured = ({ estimate, low, high }) =>
  estimate !== null &&
  h("p.hint", `${percent(estimate)} right, likely ${percent(low)} to ${percent(high)}`);

function drawEvents(events) {
  if (!events.length) return h("li.hint", "When a camera's answer changes, it is listed here.");
  return events.map((event) =>
    h(
      "li",
      h(
        ".grow",
        h("strong.clip", nameOf(event)),
        h("p.hint", [place(event), before(event)].filter(Boolean).join(", ")),
      ),
      h("time.hint", when(event.timestamp)),
    ),
  );
}

function before({ type, previous, label, phase, zones }) {
  const inZones = zones?.length > 0 && `in ${zones.join(", ")}`;
  if (phase === "ended") return "left";
  if (phase === "began") return inZones ? `appeared ${inZones}` : "appeared";
  if (phase && previous === label) return inZones || "in no region";
  if (previous !== null) return `was ${previous}`;
  return type !== "status" && "had no label";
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
