// What happened when: a row for each camera or, for one camera, a row for each region.

import { get, poll, tolerate } from "../lib/api.js";
import { fill, h, redraw } from "../lib/dom.js";
import { link, place, sentence, when } from "../lib/format.js";
import { back, empty, heading, pager, searchField } from "../parts/bits.js";
import { palette } from "../parts/counts.js";
import { lookBack } from "../parts/moment.js";
import { period, periodControls, setClock } from "../parts/period.js";
import { axis, timelineRow } from "../parts/timeline.js";

const SEARCH_FROM = 9;
const TRAILING_MILLISECONDS = 30_000;

const remembered = new Map(); // the search and page of each list, which outlast a visit to another

export const historyPage = (signal) => page(signal, null);
export const cameraHistoryPage = (signal, name) => page(signal, name);

function page(signal, camera) {
  const [rows, pages, notes] = [h(".card.timeline"), h(""), h(".stack.tight")];
  const [ofAll, toneOf] = [camera === null, palette()];
  const wanted = remembered.get(camera) ?? { search: "", page: 0 };
  const want = (change) => (Object.assign(wanted, change), update().catch(tolerate));
  const find = (search) => want({ search, page: 0 });
  const search = searchField(`Find a ${ofAll ? "camera" : "region"}`, wanted.search, find);
  const controls = periodControls(want);
  let asked = 0;
  remembered.set(camera, wanted);
  rows.hidden = true;

  const open = (row, time, track) => lookBack(row, time, track, controls.mark);

  async function update() {
    const [number, shown] = [++asked, period()];
    controls.refresh();
    const query = { ...wanted, ...shown, ...(!ofAll && { camera }) };
    const listing = await get("history", query).catch((error) => ({ error, rows: [] }));
    if (number !== asked) return;
    if (listing.now) setClock(listing.now);
    rows.hidden = !listing.rows.length;
    const draw = (row) => timelineRow(row, shown, { ofAll, toneOf, open });
    redraw(rows, [listing.rows, shown], () => [axis(shown), listing.rows.map(draw)]);
    const turn = (page) => want({ page });
    redraw(pages, [listing.page, listing.pages], () => listing.pages && pager(listing, turn));
    fill(notes, remarks(listing, wanted.search));
    if (listing.total >= SEARCH_FROM) search.hidden = false;
  }

  poll(signal, 5000, async () => document.querySelector("dialog") || update());
  const about = "What was seen, and for how long. Click a bar for its picture.";
  const live = !ofAll && h("a.button", { href: link("camera", camera) }, "Watch live");
  return [
    !ofAll && back("history", "All cameras"),
    heading(ofAll ? "History" : place({ camera }), about, search, live),
    h(".stack", controls.element, notes, rows, pages),
  ];
}

function remarks({ error, problem, caught_up_at, now, rows }, search) {
  if (error) return h("p.warning", sentence(error.message));
  const trailing = caught_up_at < now - TRAILING_MILLISECONDS;
  const reach = caught_up_at ? `was last complete at ${when(caught_up_at)}` : "is still being read";
  const nothing = search
    ? empty("history", "Nothing found", "No name holds that text.")
    : empty("history", "No history yet", "It begins when a camera's first answer has settled.");
  return [
    problem && h("p.warning", sentence(problem)),
    trailing && h("p.warning", `The history ${reach}, so some of it may be missing.`),
    !rows.length && nothing,
  ];
}
