// Small pieces that several pages use.

import { button, h, icon } from "../lib/dom.js";
import { percent } from "../lib/format.js";

export function heading(title, about, ...actions) {
  return h("header.heading", h(".grow", h("h1", title), h("p.muted", about)), h(".row", actions));
}

export const back = (page, title) => h("a.back", { href: `#/${page}` }, icon("back"), title);

export function empty(symbol, title, text, ...more) {
  return h(".empty", h("span.symbol", icon(symbol)), h("h2", title), h("p.muted", text), more);
}

export function panel(title, about, ...content) {
  return h("section.card.panel", h("header", h("h2", title), about && h("p.hint", about)), content);
}

const STATUSES = {
  unknown: "Unknown",
  background: "Background",
  blank: "Blank",
  silent: "Silent",
};

export const nameOf = ({ label, status }) => label ?? STATUSES[status];

export function answer({ label, status, top, doubt }) {
  if (label === null) return h("span.pill", STATUSES[status]);
  const score = h("small", percent(top[0].score));
  return h(`span.pill.${doubt ? "warn" : "good"}`, h("bdi.clip", label), score);
}

export const meter = (share) => h("span.meter", h("span", { style: { width: percent(share) } }));

/** Rows of a name, a share from 0 to 1, and the text beside it. */
export function bars(rows) {
  const draw = ([name, share, text]) => [h("bdi.clip", name), meter(share), h("span.hint", text)];
  return h(".bars", rows.map(draw));
}

export function pager({ page, pages }, go) {
  if (pages < 2) return null;
  return h(
    ".row.centre",
    button("", "Previous", () => go(page - 1), { disabled: page === 0 }),
    h("span.hint", `Page ${page + 1} of ${pages}`),
    button("", "Next", () => go(page + 1), { disabled: page === pages - 1 }),
  );
}

/** Hidden until there is much to search, unless it holds text. */
export function searchField(placeholder, value, find) {
  const oninput = (event) => find(event.target.value);
  const attributes = { type: "search", placeholder, "aria-label": placeholder };
  return h("input", { ...attributes, value, hidden: !value, oninput });
}

export const field = (name, input, about) =>
  h("label.field", h("span", name), input, about && h("span.hint", about));

export const tick = (input, ...text) => h("label.tick", input, h("span", text));
