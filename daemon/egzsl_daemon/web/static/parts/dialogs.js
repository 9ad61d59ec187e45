import { button, fill, h, icon } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { typeInto } from "./namer.js";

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
      { "aria-label": title, onclose: () => close(), onkeydown: (key) => typeInto(element, key) },
      h("header.row", h("h2.grow", title), cross),
      draw(close),
    );
    element.addEventListener("click", ignoreSecondTap, { capture: true, once: true });
    document.body.appendChild(element).showModal();
  });
}

/** If a double tap opened the dialog, its second half would press whatever lies under it. */
function ignoreSecondTap(click) {
  if (click.detail < 2) return;
  click.preventDefault();
  click.stopPropagation();
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((it) => it.close());

/**
 * A form that stays open until `submit()` succeeds, and shows why it did not.
 * Resolves to what `submit` gave, or to undefined if the form was left.
 */
export function ask(title, verb, submit, ...fields) {
  const refusal = h("p.refusal", { role: "alert" });
  let busy = false;
  return dialog(title, (close) => {
    const onsubmit = async (event) => {
      event.preventDefault();
      if (busy) return;
      fill(refusal);
      form.ariaBusy = busy = true;
      try {
        close(await submit());
      } catch (error) {
        if (form.isConnected) fill(refusal, sentence(error.message));
        else complain(error);
      }
      form.ariaBusy = busy = false;
    };
    const cancel = button("", "Cancel", () => close());
    const form = h("form.stack", { onsubmit }, fields, refusal);
    form.append(h(".row.end", cancel, h("button.primary", verb)));
    return form;
  });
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

export const complain = (why) => note("").fail(why.message ? sentence(why.message) : why);

export const workUnderWay = () => tray.querySelector(".spinner") !== null;

function note(text) {
  const words = h("span.grow", text);
  const element = tray.appendChild(h(".toast", h("span.spinner"), words));
  const remove = () => element.remove();
  const end = (kind, ending, undo) => {
    words.textContent = ending;
    element.classList.add(kind);
    fill(
      element,
      kind === "done" && icon("check"),
      words,
      undo && button(".plain", "Undo", () => [remove(), undo()]),
      button(".plain", icon("close"), remove, { "aria-label": "Dismiss" }),
    );
  };
  return {
    remove,
    say: (news) => (words.textContent = news),
    fail: (reason, undo) => end("failed", reason, undo),
    succeed(news, undo) {
      end("done", news, undo);
      setTimeout(remove, TOAST_MILLISECONDS);
    },
  };
}
