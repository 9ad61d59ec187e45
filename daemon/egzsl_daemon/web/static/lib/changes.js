// Every change is a record on the labels topic. It is done once the serving model shows it.

import { complain, toast } from "../parts/dialogs.js";
import { post, sleep } from "./api.js";
import { count, quoted, sentence } from "./format.js";
import { refresh, sameName } from "./store.js";

const PATIENCE = 120_000;

async function outcomeOf(positions) {
  for (const end = Date.now() + PATIENCE; Date.now() < end; await sleep(150)) {
    const outcome = await post("outcome", positions).catch(() => ({}));
    if (outcome.applied) return refresh().then(() => outcome);
  }
  throw new Error("the change is stored, and takes effect when the daemon has caught up");
}

/** Sends one record, tells how it went, and resolves to whether it took effect. */
export async function change(record, done) {
  const note = toast("Saving…");
  try {
    const path = record.op ? "command" : "teach/class";
    const { refused } = await outcomeOf([await post(path, record)]);
    if (refused.length) throw new Error(`refused: ${refused[0]}`);
    note.succeed(done);
    return true;
  } catch (error) {
    note.fail(sentence(error.message));
    return false;
  }
}

/** Teaches `items` as one learning session, and resolves to those that were taken. */
async function teach(label, items, send, describe) {
  const note = toast("");
  const [sent, positions, problems] = [[], [], []];
  try {
    for (const [index, item] of items.entries()) {
      note.say(`Sending ${index + 1} of ${items.length}…`);
      try {
        positions.push(await send(item));
        sent.push(item);
      } catch (error) {
        if (!error.status || error.status >= 500) throw error; // the rest would fail too
        problems.push(`${describe(item)}: ${error.message}`);
      }
    }
    if (sent.length) {
      note.say(`Learning ${quoted(label)}…`);
      const close = await post("command", { op: "close", through: { 0: positions.at(-1)[2] } });
      const { refused, session } = await outcomeOf([...positions, close]);
      if (refused.length) throw new Error(`refused: ${refused[0]}`);
      const undo = () => change({ op: "undo", session }, "Undone.");
      if (!session) note.succeed(`${quoted(label)} had been taught with this already.`);
      else note.succeed(`Taught ${quoted(label)} with ${count(sent.length, "shot")}.`, undo);
    }
    if (problems.length) {
      const heading = `${count(problems.length, "picture")} left out.`;
      (sent.length ? complain : note.fail)([heading, ...problems.slice(0, 5)].join("\n"));
    }
    return sent;
  } catch (error) {
    note.fail(sentence(error.message));
    return [];
  }
}

export function teachPhotos(label, files) {
  return teach(
    label,
    files,
    (file) => post("teach/photo", file, { label }),
    (file) => file.name,
  );
}

export async function teachFrames(label, frames) {
  const send = (frame) => post("teach/frame", null, { label, frame: frame.id });
  const taught = await teach(label, frames, send, (frame) => frame.camera || "A frame");
  if (taught.some((frame) => frame.limited_to?.every((name) => !sameName(name, label)))) {
    complain(`This camera is limited to other classes, so it cannot answer ${quoted(label)}.`);
  }
  await dismiss(taught);
  return taught.length > 0;
}

export async function dismiss(frames) {
  // A failure leaves the frames waiting for review, where they do no harm.
  await post(
    "dismiss",
    frames.map((frame) => frame.id),
  ).catch(() => {});
  await refresh();
}
