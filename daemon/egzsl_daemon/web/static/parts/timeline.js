// A row of History: a bar with a colour for each answer, and a hole where there were no frames.

import { button, h } from "../lib/dom.js";
import { count, duration, link, place, when } from "../lib/format.js";
import { nameOf } from "./bits.js";
import { kindOf, swatch } from "./counts.js";
import { DAY, HOUR, MINUTE } from "./period.js";

const STEPS = [MINUTE, 10 * MINUTE, 4 * HOUR, DAY, 5 * DAY];
const [TOTALS, LEVELS] = [6, 8];
const REACH_PIXELS = 8;
const LAST_TICK = 0.9; // a later one has no room for its text

const share = (time, { since, until }) => (time - since) / (until - since);
const at = (time, shown) => `${100 * Math.min(1, Math.max(0, share(time, shown)))}%`;
const cursor = (shown) => h("span.cursor", { style: { left: at(shown.at, shown) } });

/** Marks on the local clock's round times, whose days are not all 24 hours long. */
export function axis(shown) {
  const step = STEPS.find((each) => shown.until - shown.since <= 7 * each);
  const [date, ticks] = [new Date(shown.since), []];
  for (date.setHours(0, 0, 0, 0); date < shown.until;) {
    const midnight = !date.getHours() && !date.getMinutes();
    const style = midnight ? { day: "numeric", month: "short" } : { timeStyle: "short" };
    const left = at(date, shown);
    if (date >= shown.since && share(date, shown) < LAST_TICK)
      ticks.push(h("span", { style: { left } }, date.toLocaleString([], style)));
    // Whole days, and then whole hours, keep their place when the clocks change.
    if (step >= DAY) date.setDate(date.getDate() + step / DAY);
    else if (step >= HOUR) date.setHours(date.getHours() + step / HOUR);
    else date.setTime(+date + step);
  }
  return h(".lane.hint", h("span.moment", `At ${when(shown.at)}`), h(".axis", ticks));
}

/** `open(row, time, track)` is told of a click. */
export function timelineRow(row, shown, { ofAll, toneOf, open }) {
  const { camera, region, objects, intervals, resolution } = row;
  const name = ofAll ? place({ camera }) : region || (objects ? "" : "Whole picture");
  const title = objects ? (name ? `Objects in ${name}` : "Objects") : name;
  const levels = objects ? levelsOf(intervals) : [];
  const depth = Math.max(0, ...levels) + 1;
  const segment = (each, index) => {
    // A sampled interval stands for its whole step, so that sampling leaves no false holes.
    const end = resolution ? Math.ceil(each.end / resolution) * resolution : each.end;
    const [left, right] = [at(each.start, shown), `calc(100% - ${at(end, shown)})`];
    const [top, height] = [levels[index] ?? 0, 1].map((level) => `${(100 * level) / depth}%`);
    const style = { left, right, top, height };
    return h("span", { "data-tone": toneOf(each), title: nameOf(each), style });
  };
  const onclick = ({ clientX, target }) => {
    const { left, width } = bar.getBoundingClientRect();
    const pixel = (shown.until - shown.since) / width;
    const hit = objects && intervals[[...bar.children].indexOf(target)];
    const time = shown.since + (clientX - left) * pixel;
    open(row, ...nearest(hit ? [hit] : intervals, time, REACH_PIXELS * pixel));
  };
  const bar = h(
    `.bar-of-time${objects ? ".tracks" : ""}`,
    { onclick, style: depth > 4 ? { height: `${7 * depth}px` } : {} },
    intervals.map(segment),
    cursor(shown),
  );
  const heading = ofAll ? h("a", { href: link("timeline", camera) }, title) : title;
  return h(
    "section.lane",
    { "aria-label": title },
    h(
      ".who",
      h("strong", heading),
      state(row, toneOf, () => open(row, shown.at)),
    ),
    h(".stack.tight", bar, totals(row, shown, toneOf)),
  );
}

/** Objects that were there together lie one under another. A crowd has to share the levels. */
function levelsOf(intervals) {
  const ends = [];
  return intervals.map(({ start, end }) => {
    let level = ends.findIndex((each) => each <= start);
    if (level < 0) level = ends.length < LEVELS ? ends.length : ends.indexOf(Math.min(...ends));
    ends[level] = Math.max(end, ends[level] ?? 0);
    return level;
  });
}

/** A short interval is thinner than a finger. Gives a time, and the track that it lies in. */
function nearest(intervals, clicked, reach) {
  const inside = ({ start, end }) => Math.max(start, Math.min(Math.round(clicked), end - 1));
  const distance = (each) => Math.abs(inside(each) - clicked);
  const [best] = intervals.toReversed().sort((one, other) => distance(one) - distance(other));
  return best && distance(best) <= reach ? [inside(best), best.track] : [Math.round(clicked)];
}

function state({ at: present, objects }, toneOf, open) {
  const [first] = present;
  if (!first) return button(".chip.count.muted", objects ? "None" : "No data", open);
  const text = present.length > 1 ? count(present.length, "object") : nameOf(first);
  const alike = new Set(present.map(kindOf)).size === 1;
  return button(".chip.count", [alike && swatch(toneOf(first)), h("bdi.clip", text)], open);
}

function totals({ totals: all, objects, resolution }, { since, until }, toneOf) {
  const item = (tone, name, amount) =>
    h("span.count", swatch(tone), h("bdi.clip", name), h("span.muted", amount));
  const amount = (total) => (objects ? count(total.count, "time") : duration(total.seconds));
  const rest = (until - since) / 1000 - all.reduce((sum, total) => sum + total.seconds, 0);
  return h(
    ".counts",
    all.slice(0, TOTALS).map((total) => item(toneOf(total), nameOf(total), amount(total))),
    all.length > TOTALS && h("span.muted", `and ${all.length - TOTALS} more`),
    !objects && rest >= 1 && item("none", "No data", duration(rest)),
    resolution > 0 && h("span.muted", "Zoom in to see the short ones."),
  );
}
