// The stretch of time that History shows, and the moment that is marked in it.

import { button, h, icon } from "../lib/dom.js";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const SPANS = { "5 min": 5 * MINUTE, Hour: HOUR, Day: DAY, Week: 7 * DAY, Month: 30 * DAY };
const SETTLING = 5000; // the history trails the cameras by a few seconds

let [span, end, marked] = [HOUR, null, null]; // null follows the clock
let ahead = 0;

/** The daemon's, since a browser's that runs fast would show every camera as stopped. */
const clock = () => Date.now() + ahead;
export const setClock = (now) => (ahead = now - Date.now());

export function period() {
  const until = end ?? clock();
  const at = marked ?? until - (end ? 1 : SETTLING);
  return { since: Math.max(0, until - span), until, at: Math.max(0, at) };
}

function centreOn(time) {
  const until = Math.max(span, time + span / 2);
  end = until < clock() ? until : null;
}

/** As a datetime-local field has it. */
function localText(time) {
  return new Date(time - new Date(time).getTimezoneOffset() * MINUTE).toISOString().slice(0, 16);
}

/** `changed()` is called after each change. `mark(time)` makes one, and `refresh()` shows it. */
export function periodControls(changed) {
  const act = (change) => (argument) => {
    change(argument);
    changed();
  };
  const zoom = (to) => {
    span = to;
    if (marked !== null) centreOn(marked);
  };
  const shift = (halves) => {
    centreOn(period().until + ((halves - 1) * span) / 2);
    const { since, until } = period();
    if (marked < since || marked > until) marked = null;
  };
  const mark = act((time) => {
    const { since, until } = period();
    marked = Math.max(0, Math.min(time, clock()));
    if (marked < since || marked > until) centreOn(marked);
  });
  const arrow = (symbol, title, halves) =>
    button(
      ".arrow",
      icon(symbol),
      act(() => shift(halves)),
      { "aria-label": title, title },
    );

  const spans = Object.entries(SPANS).map(([name, to]) =>
    button(
      "",
      name,
      act(() => zoom(to)),
    ),
  );
  const [earlier, later] = [arrow("back", "Earlier", -1), arrow("next", "Later", 1)];
  const now = button(
    "",
    "Now",
    act(() => ([end, marked] = [null, null])),
  );
  // A year that is half typed is a valid one, long ago.
  const onchange = () => input.value && input.validity.valid && mark(+new Date(input.value));
  const attributes = { type: "datetime-local", min: "2000-01-01T00:00", onchange };
  const input = h("input", { ...attributes, "aria-label": "Go to a time" });

  function refresh() {
    spans.forEach((each) => (each.ariaPressed = SPANS[each.textContent] === span));
    now.ariaPressed = end === null && marked === null;
    if (document.activeElement !== input) input.value = localText(period().at);
  }
  const element = h(
    ".row.period",
    h(".segments", { role: "group", "aria-label": "Time shown" }, spans),
    h(".row.tight", earlier, input, later, now),
  );
  return { element, mark, refresh };
}
