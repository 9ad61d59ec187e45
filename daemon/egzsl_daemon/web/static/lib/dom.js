// Elements are built, never parsed from text, so a name such as <script> stays a name.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("a.card.wide", {href, onclick, "aria-label"}, ...children). The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else if (value !== undefined) element[name] = value;
  }
  element.append(...present(children));
  return element;
}

const controlsIn = (element) => [...element.querySelectorAll("a, button:enabled, input")];

/** If the focus is inside, it stays on its control, or passes to the one that takes its place. */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const place = element.contains(focused) ? controlsIn(element).indexOf(focused) : -1;
  element.replaceChildren(...present(children));
  if (place < 0) return;
  const controls = controlsIn(element);
  const heir = focused.isConnected ? focused : (controls[place] ?? controls.at(-1));
  (heir ?? element.closest("[tabindex]"))?.focus({ preventScroll: true });
}

const drawn = new WeakMap();

/** Draws only when the data has changed, which keeps the focus and the selection. */
export function redraw(element, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  fill(element, draw(data));
}

export function button(selector, text, onclick, attributes = {}) {
  return h(`button${selector}`, { type: "button", onclick, ...attributes }, text);
}

/** Whether a key is neither typed into a field, nor meant for the browser, nor dealt with. */
export function isFree({ target, ctrlKey, metaKey, altKey, defaultPrevented }) {
  const typing = target.matches("input:not([type=checkbox]), textarea");
  return !(typing || ctrlKey || metaKey || altKey || defaultPrevented);
}

/** Calls `actions[key]`, or else `actions.other`, for free keys outside dialogs. */
export function shortcuts(signal, actions) {
  const listener = (event) => {
    if (!isFree(event) || document.querySelector("dialog")) return;
    if (actions[event.key]) event.preventDefault();
    (actions[event.key] ?? actions.other)?.(event);
  };
  document.addEventListener("keydown", listener, { signal });
}

const ICONS = {
  live: "M3 8a2 2 0 0 1 2-2h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2zM16 11l5-3v8l-5-3",
  review: "M3 13l3-8h12l3 8v5a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1zM3 13h5l1.5 3h5l1.5-3h5",
  history: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 7v5l3.5 2",
  classes: "M4 4h7l9 9-7 7-9-9zM8.5 8.5h.01",
  model: "M4 4v16h16M8 15l4-5 3 3 5-7",
  photos: "M4 5h16v14H4zM4 16l5-5 5 5 2-2 4 4M15.5 9h.01",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  zoom: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  back: "M14 6l-6 6 6 6",
  next: "M10 6l6 6-6 6",
  numbers: "M5 10v4M9.5 6v12M14.5 9v6M19 11v2",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(make("path")).setAttribute("d", ICONS[name]);
  return svg;
}
