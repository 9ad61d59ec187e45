import { button, fill, h, icon } from "../lib/dom.js";

const TOAST_MILLISECONDS = 7000;
const tray = document.getElementById("toasts");

/** `draw(close)` gives the content. Resolves to what `close` is given, or to undefined. */
export function dialog(title, draw, selector = "") {
  return new Promise((resolve) => {
    const close = (result) => {
      element.close();
      element.remove();
      resolve(result);
    };
    const cross = button(".plain", icon("close"), () => close(), { "aria-label": "Close" });
    const element = h(
      `dialog${selector}`,
      { "aria-label": title, onclose: () => close() },
      h("header.row", h("h2.grow", title), cross),
      draw(close),
    );
    document.body.appendChild(element).showModal();
  });
}

/** A form that ends in Cancel and a button named `verb`. */
export function form(close, verb, submit, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  const cancel = button("", "Cancel", () => close());
  return h("form.stack", { onsubmit }, fields, h(".row.end", cancel, h("button.primary", verb)));
}

export function confirm(title, text, verb) {
  return dialog(title, (close) => [
    h("p.muted", text),
    h(
      ".row.end",
      button("", "Cancel", () => close(), { autofocus: true }),
      button(".danger", verb, () => close(true)),
    ),
  ]);
}

/** A note that shows work under way, until `succeed` or `fail`. Failures stay until closed. */
export function toast(text) {
  tray.querySelectorAll(".done").forEach((earlier) => earlier.remove());
  return note(text);
}

export const complain = (text) => note(text).fail(text);

function note(text) {
  const words = h("span.grow", text);
  const element = tray.appendChild(h(".toast", h("span.spinner"), words));
  const remove = () => element.remove();
  const end = (kind, ending, ...parts) => {
    words.textContent = ending;
    element.classList.add(kind);
    fill(element, parts, button(".plain", icon("close"), remove, { "aria-label": "Dismiss" }));
  };
  return {
    say: (news) => (words.textContent = news),
    fail: (reason) => end("failed", reason, words),
    succeed(news, undo) {
      end("done", news, icon("check"), words, undo && button(".plain", "Undo", undo));
      setTimeout(remove, TOAST_MILLISECONDS);
    },
  };
}
