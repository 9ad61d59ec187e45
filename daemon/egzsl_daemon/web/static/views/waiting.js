// What is shown until there is something to show.

import { keepToken } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { refresh, store, watch } from "../lib/store.js";
import { empty } from "../parts/bits.js";

export function lockedPage() {
  const input = h("input", { type: "password", required: true, "aria-label": "Address or token" });
  const verdict = h("p.hint", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    keepToken(input.value);
    await refresh();
    verdict.textContent = "That is not this daemon's token.";
  };
  return empty(
    "lock",
    "This console is locked",
    "Run this command where the daemon runs, then open the address that it prints, or paste it " +
      "here. The token is also in the file “token” in the daemon's state folder.",
    h("code", "egzsl-daemon console"),
    h("form.row.tight", { onsubmit }, input, h("button.primary", "Unlock")),
    verdict,
  );
}

export function startingPage(signal) {
  const element = h("");
  const advice = () =>
    store.status.problems.length
      ? "It goes on as soon as the problem above is solved."
      : `${sentence(store.starting)} The first start can take a few minutes.`;
  const draw = (text) => text && empty("model", "Starting", text);
  watch(signal, () => redraw(element, store.starting && advice(), draw));
  return element;
}
