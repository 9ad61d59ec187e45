import { get, poll } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { button, h, redraw } from "../lib/dom.js";
import { count, percent, when } from "../lib/format.js";
import { store, watch } from "../lib/store.js";
import { bars, heading, panel } from "../parts/bits.js";
import { confirm } from "../parts/dialogs.js";

const CLASSES_SHOWN = 10;

export function modelPage(signal) {
  const [figures, actions] = [h(".figures"), h(".row")];
  const [sessions, checkpoints, evolution] = [h("ol.list"), h("ol.list"), h(".stack")];
  watch(signal, () => {
    const { status } = store;
    redraw(figures, figuresOf(status), (all) => all.map(figure));
    redraw(actions, [status.evolve, status.evolution_paused], pauseButton);
    redraw(sessions, status.sessions, drawSessions);
    redraw(checkpoints, status.checkpoints, drawCheckpoints);
  });
  poll(signal, 2000, async () => redraw(evolution, await get("evolution"), drawEvolution));

  const { model, head, provider, precision } = store.status;
  const device = provider.replace("ExecutionProvider", "");
  return [
    heading("Model", `${model} · ${head} head · ${precision} on ${device}`, actions),
    h(
      ".stack",
      figures,
      h(
        ".pair",
        panel(
          "Learning sessions",
          "What you taught, and how it moved held-out accuracy.",
          sessions,
        ),
        h(
          ".stack",
          panel("Evolution", "What it has learned by itself, from unlabelled frames.", evolution),
          panel("Checkpoints", "Rolling back never changes what you taught.", checkpoints),
        ),
      ),
    ),
  ];
}

function figuresOf({ accuracy, frames, evolution_frames, evolve, evolution_paused, lag }) {
  const state = evolve === "off" ? "evolution is off" : evolution_paused ? "paused" : evolve;
  return [
    ["Held-out accuracy", accuracy === null ? "–" : percent(accuracy), "on shots it did not see"],
    ["Frames answered", frames.toLocaleString(), "since the daemon started"],
    ["Frames learned from", evolution_frames.toLocaleString(), state],
    ["Frames waiting", lag.toLocaleString(), "in Kafka"],
  ];
}

const figure = ([title, value, note]) =>
  h(".card.figure", h("span.muted", title), h("strong", value), h("span.hint", note));

function pauseButton([mode, paused]) {
  if (mode === "off") return null;
  const [op, text] = paused ? ["resume", "Resume"] : ["pause", "Pause"];
  return button("", `${text} evolution`, () => change({ op }, `Evolution is ${op}d.`));
}

function drawSessions(sessions) {
  if (!sessions.length) return h("li.hint", "Each time you teach, a session is listed here.");
  return sessions.toReversed().map((session) => {
    const { accuracy_before: before, accuracy_after: after, undone } = session;
    const trend = before === null || after === null || percent(before) === percent(after);
    const mood = trend ? "" : after > before ? ".good" : ".warn";
    const figures = [...(trend ? [] : [before]), after].filter((each) => each !== null);
    return h(
      "li",
      h(
        ".grow",
        h("strong.clip", taughtIn(session)),
        h("span.hint", `Session ${session.session} · ${when(session.timestamp)}`),
      ),
      figures.length > 0 && h(`span.pill${mood}`, figures.map(percent).join(" → ")),
      undone ? h("span.pill", "Undone") : button(".plain", "Undo", () => undo(session)),
    );
  });
}

function taughtIn({ shots_added, shots_relabelled, classes_added, first_classes_added }) {
  const names =
    classes_added > 3 ? count(classes_added, "class", "classes") : first_classes_added.join(", ");
  const parts = [
    classes_added && `New: ${names}`,
    shots_added && count(shots_added, "shot"),
    shots_relabelled && `${shots_relabelled} corrected`,
  ];
  return parts.filter(Boolean).join(" · ") || "A description changed";
}

async function undo({ session }) {
  const text = "The shots and classes that it added are erased for good.";
  if (await confirm(`Undo session ${session}?`, text, "Undo the session")) {
    await change({ op: "undo", session }, "Undone.");
  }
}

function drawEvolution({ classes, events, held_out_frozen: frozen, held_out_evolved: evolved }) {
  const learned = classes.filter((each) => each.frames > 0).sort((a, b) => b.frames - a.frames);
  const row = ({ name, frames, moved }) => {
    const text = `${count(frames, "frame")} · moved ${(100 * moved).toFixed(1)}%`;
    return [name, frames / learned[0].frames, text];
  };
  const rollback = ({ reason, detail, timestamp }) =>
    h(
      "li",
      h("span.grow", reason === "guard" ? `Rolled back by its guard: ${detail}` : detail),
      h("time.hint", when(timestamp)),
    );
  const rollbacks = events.filter((event) => event.detail).slice(0, 5);
  return [
    learned.length
      ? bars(learned.slice(0, CLASSES_SHOWN).map(row))
      : h("p.hint", "Nothing so far."),
    evolved !== null &&
      h("p", `Held-out shots: ${percent(frozen)} as taught, ${percent(evolved)} now.`),
    rollbacks.length > 0 && h("ol.list", rollbacks.map(rollback)),
  ];
}

function drawCheckpoints(ids) {
  const row = (text, checkpoint) =>
    h(
      "li",
      h("span.grow", text),
      button(".plain", "Roll back", () => rollBack(checkpoint)),
    );
  return [ids.toReversed().map((id) => row(when(id), id)), row("Before any evolution", null)];
}

async function rollBack(checkpoint) {
  const since = checkpoint ? ` since ${when(checkpoint)}` : "";
  const text = `Every replica drops what it has learned by itself${since}. Classes and shots stay.`;
  if (await confirm("Roll evolution back?", text, "Roll back")) {
    await change({ op: "rollback", checkpoint }, "Rolled back.");
  }
}
