// One act of teaching is one learning session, under a name of its own that Undo goes by.

import { complain, toast } from "../parts/dialogs.js";
import { post } from "./api.js";
import { change, outcomeOf } from "./changes.js";
import { count, place, quoted, sentence } from "./format.js";
import { mayAnswer, refresh, sameName } from "./store.js";

const MOST_BYTES = 32 * 2 ** 20;
const FAULTS_OF_ONE_ITEM = [400, 404, 413];

const newLesson = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

/** Each item has a `name`, a `label`, and `send(lesson)`. Resolves to the items that were taken. */
async function teach(items, lesson = newLesson(), undone) {
  const note = toast("");
  const [sent, positions, leftOut] = [[], [], []];
  const undo = async () => (await change({ op: "undo", lesson }, "Undone.")) && undone?.();
  // Without this the daemon ends the session by itself, only later.
  const close = () => post("command", { op: "close", lesson }).catch(() => positions.at(-1));
  try {
    for (const [index, item] of items.entries()) {
      note.say(`Sending ${index + 1} of ${items.length}…`);
      try {
        positions.push(await item.send(lesson));
        sent.push(item);
      } catch (error) {
        if (FAULTS_OF_ONE_ITEM.includes(error.status)) leftOut.push([item.name, error.message]);
        else if (!sent.length) throw error;
        else {
          close();
          const cut = `Only ${sent.length} of ${items.length} pictures are sure to have arrived`;
          throw new Error(`${cut}: ${error.message}. Teach them again to add the rest`);
        }
      }
    }
    if (!sent.length) note.remove();
    else {
      note.say("Learning…");
      const { refused, session } = await outcomeOf([...positions, await close()], lesson);
      leftOut.push(...refused.map((reason) => ["", reason]));
      if (refused.length >= sent.length) sent.length = 0;
      if (!sent.length) note.remove();
      else note.succeed(summary(sent, sent.length - refused.length, session), session && undo);
    }
  } catch (error) {
    note.fail(sentence(error.message), sent.length > 0 && undo);
  }
  if (leftOut.length) complain(reasons(leftOut));
  return sent;
}

function summary(items, taken, session) {
  const [{ frame, label }] = items;
  if (frame?.answered && session) {
    const verdict = sameName(frame.answered, label) ? "right" : "wrong";
    return `The model was ${verdict}: it had answered ${quoted(frame.answered)}.`;
  }
  const labels = [...new Set(items.map((item) => item.label))];
  const what = labels.length > 1 ? count(labels.length, "class", "classes") : quoted(labels[0]);
  if (!session) return `Nothing changed: ${what} had been taught with this already.`;
  const { shots_added, shots_relabelled: moved, taken_from } = session;
  const shots = shots_added + moved;
  if (!shots) return `Added ${what} by name.`;
  const were = (number) => `${number} ${number === 1 ? "was" : "were"}`;
  return [
    `Taught ${what} with ${count(shots, "shot")}.`,
    moved ? ` ${were(moved)} taken from ${Object.keys(taken_from).map(quoted).join(", ")}.` : "",
    taken > shots ? ` Another ${were(taken - shots)} known already.` : "",
  ].join("");
}

function reasons(leftOut) {
  const lines = [...Map.groupBy(leftOut, ([, reason]) => reason)].map(([reason, alike]) => {
    const names = alike.map(([name]) => name).filter(Boolean);
    return names.length ? `${names.join(", ")}: ${reason}.` : sentence(reason);
  });
  return [`${leftOut.length} left out.`, ...lines].join("\n");
}

export function teachName({ label }) {
  return teach([
    { name: label, label, send: (lesson) => post("teach/name", null, { label, lesson }) },
  ]);
}

/** Each photo has a `file`, its `path`, and the `target` class, if there is one. */
export function teachPhotos(photos) {
  const item = ({ file, path, target }) => ({
    name: path.join("/"),
    label: target?.label,
    async send(lesson) {
      const fault = target ? await faultOf(file) : "it is in no class's folder";
      if (fault) throw Object.assign(new Error(fault), { status: 400 });
      return post("teach/photo", file, { ...target, lesson });
    },
  });
  return teach(photos.map(item));
}

/** Either fault would break the connection, and look like a daemon that is away. */
async function faultOf(file) {
  if (file?.size > MOST_BYTES) return "it is larger than 32 MiB";
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    return "it cannot be read";
  }
}

/** Resolves to the frames that were taught. `undone` is told of them again after an Undo. */
export async function teachFrames(target, frames, undone) {
  const [lesson, { label }] = [newLesson(), target];
  const send = (frame) => () => post("teach/frame", null, { ...target, lesson, frame: frame.id });
  const items = frames.map((frame) => ({ frame, name: place(frame), label, send: send(frame) }));
  let taught = [];
  taught = (await teach(items, lesson, () => undone?.(taught))).map((item) => item.frame);
  if (taught.some((frame) => !mayAnswer(frame, label))) {
    complain(`This camera is limited to other classes, so it cannot answer ${quoted(label)}.`);
  }
  // A failure leaves the frames waiting for review, where they do no harm.
  await dismiss(taught, { lesson }).catch(() => {});
  return taught;
}

/** `part` has the `box` that was shown, and the `region` or `object` that it is. */
export function teachPast(target, frame, part) {
  const send = (lesson) => post("teach/past", part, { ...target, ...frame, lesson });
  return teach([{ name: place({ ...frame, ...part }), label: target.label, send }]);
}

export async function dismiss(frames, query) {
  const ids = frames.map((frame) => frame.id);
  await post("dismiss", ids, query);
  await refresh();
}
