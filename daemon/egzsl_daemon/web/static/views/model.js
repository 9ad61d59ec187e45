import { get, poll } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { button, fill, h, redraw } from "../lib/dom.js";
import { count, link, percent, place, quoted, when } from "../lib/format.js";
import { store, watch, watchLessons } from "../lib/store.js";
import { accuracy, COVERS } from "../parts/accuracy.js";
import { bars, heading, pager, panel } from "../parts/bits.js";
import { confirm } from "../parts/dialogs.js";

const [CLASSES_SHOWN, CLASSES_NAMED] = [10, 5];
const ABOUT =
  "The model learns from shots, which are the pictures that you name, and by evolution, " +
  "which is what it picks up by itself from frames that no one named.";

export function modelPage(signal) {
  const [figures, actions] = [h(".figures"), h(".row")];
  const [sessions, checkpoints, evolution] = [h(".stack"), h("ol.list"), h(".stack")];
  const cameras = h("ol.list");
  let page = 0;

  async function loadSessions(wanted = page) {
    const listing = await get("sessions", { page: wanted });
    page = listing.page;
    fill(sessions, h("ol.list", drawSessions(listing.sessions)), pager(listing, loadSessions));
  }

  watchLessons(signal, loadSessions);
  watch(signal, () => {
    const { status } = store;
    redraw(figures, figuresOf(status), (all) => all.map(figure));
    redraw(actions, [status.evolve, status.evolution_paused], pauseButton);
    redraw(cameras, Object.entries(status.camera_accuracy), drawCameras);
    redraw(checkpoints, status.checkpoints, drawCheckpoints);
  });
  poll(signal, 2000, async () => redraw(evolution, await get("evolution"), drawEvolution));

  const { model, head, evolve, provider, precision } = store.status;
  const device = provider.replace("ExecutionProvider", "");
  const options = `--model ${model} --head ${head} --evolve ${evolve}`;
  return [
    heading("Model", ABOUT, actions),
    h(
      ".stack",
      figures,
      h(
        ".pair",
        panel("Learning sessions", "Each lesson, with its result on held-out shots.", sessions),
        h(
          ".stack",
          panel("Accuracy by camera", COVERS, cameras),
          panel("Evolution", "How many frames it has learned from, for each class.", evolution),
          panel(
            "Checkpoints",
            "Saved states of evolution. Going back to one never changes what you taught.",
            checkpoints,
          ),
        ),
      ),
      h("p.hint", `It runs on ${device} in ${precision} precision, with the options ${options}.`),
    ),
  ];
}

function figuresOf({ accuracy: held, frames, evolution_frames, evolve, evolution_paused, lag }) {
  const state = evolve === "off" ? "is off" : evolution_paused ? "is paused" : "is running";
  return [
    held === null
      ? ["Held-out shots", "–", "needs several shots of two classes"]
      : ["Held-out shots", percent(held), "right; live frames are often harder"],
    ["Frames answered", frames.toLocaleString(), "since the daemon started"],
    ["Frames learned from", evolution_frames.toLocaleString(), `evolution ${state}`],
    ["Frames waiting", lag.toLocaleString(), "in Kafka, yet to be answered"],
  ];
}

const figure = ([title, value, note]) =>
  h(".card.figure", h("span.muted", title), h("strong", value), h("span.hint", note));

function drawCameras(cameras) {
  if (!cameras.length) return h("li.muted", "Not measured yet.");
  return cameras.map(([camera, checks]) =>
    h("li", h("a.grow", { href: link("camera", camera) }, place({ camera })), accuracy(checks)),
  );
}

function pauseButton([mode, paused]) {
  if (mode === "off") return null;
  const [op, text] = paused ? ["resume", "Resume"] : ["pause", "Pause"];
  return button("", `${text} evolution`, () => change({ op }, `Evolution is ${op}d.`));
}

function drawSessions(sessions) {
  if (!sessions.length) return h("li.hint", "Each time you teach, a session is listed here.");
  return sessions.map((session) => {
    const { accuracy_before: before, accuracy_after: after } = session;
    const trend = before === null || after === null || percent(before) === percent(after);
    const mood = trend ? "" : after > before ? ".good" : ".warn";
    const figures = [...(trend ? [] : [before]), after].filter((each) => each !== null);
    return h(
      "li",
      h(
        ".grow",
        h("strong", classesOf(session)),
        h("p", changesOf(session)),
        h("p.hint", `Session ${session.session} · ${when(session.timestamp)}`),
      ),
      figures.length > 0 && h(`span.pill${mood}`, figures.map(percent).join(" → ")),
      session.undone && h("span.pill", "Undone"),
      session.undoable && button(".plain", "Undo", () => undo(session)),
    );
  });
}

function classesOf({ classes }) {
  const more = classes.length - CLASSES_NAMED;
  return classes.slice(0, CLASSES_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

function changesOf({ shots_added, shots_relabelled, classes_added, taken_from }) {
  const from = Object.keys(taken_from).map(quoted).join(", ") || "another class";
  const parts = [
    classes_added && count(classes_added, "new class", "new classes"),
    shots_added && count(shots_added, "new shot"),
    shots_relabelled && `${count(shots_relabelled, "shot")} taken from ${from}`,
  ];
  return parts.filter(Boolean).join(" · ") || "No shots";
}

async function undo(report) {
  const { session } = report;
  const taught = `${classesOf(report)}: ${changesOf(report)}.`;
  const text = `${taught} What it added is erased for good, and what it changed is put back.`;
  if (await confirm(`Undo session ${session}?`, text, "Undo the session")) {
    await change({ op: "undo", session }, "Undone.");
  }
}

function drawEvolution({ classes, events, held_out_frozen: frozen, held_out_evolved: evolved }) {
  const learned = classes.filter((each) => each.frames > 0).sort((a, b) => b.frames - a.frames);
  const row = ({ name, frames }) => [name, frames / learned[0].frames, count(frames, "frame")];
  const rollback = ({ reason, detail, timestamp }) =>
    h(
      "li",
      h("span.grow", reason === "guard" ? `It went back by itself: ${detail}` : detail),
      h("time.hint", when(timestamp)),
    );
  const rollbacks = events.filter((event) => event.detail).slice(0, 5);
  return [
    learned.length
      ? bars(learned.slice(0, CLASSES_SHOWN).map(row))
      : h("p.hint", "Nothing so far."),
    evolved !== null &&
      h("p", `Held-out shots: ${percent(evolved)} right with it, and ${percent(frozen)} without.`),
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
