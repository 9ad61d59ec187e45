// A camera's accuracy, from people's replies to spot checks.

import { h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";

export const COVERS =
  "From spot checks in Review: answers drawn at random. Unknown and blank frames do not count.";

export function accuracy({ checked, right, since, estimate, low, high }) {
  if (!checked) return h("p.muted", "Not measured yet.");
  const day = new Date(since * 1000).toLocaleDateString([], { dateStyle: "medium" });
  const counts = h("p.hint", `${right} of ${count(checked, "check")} right since ${day}`);
  if (estimate === null) return h("", h("p.muted", "Too few checks to tell."), counts);
  const range = h("span.muted", ` likely ${percent(low)} to ${percent(high)}`);
  return h("", h("p", h("strong", `${percent(estimate)} right,`), range), counts);
}
