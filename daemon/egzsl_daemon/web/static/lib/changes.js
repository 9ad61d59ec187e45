// Every change is a record on the labels topic. It is done once the serving model shows it.

import { complain, toast } from "../parts/dialogs.js";
import { post, sleep } from "./api.js";
import { refresh } from "./store.js";

const PATIENCE = 120_000;

/** Waits until the records at `positions` are served, and reports on the lesson, if named. */
export async function outcomeOf(positions, lesson) {
  for (const end = Date.now() + PATIENCE; Date.now() < end; await sleep(150)) {
    const outcome = await post("outcome", { positions, lesson }).catch(() => ({}));
    if (outcome.applied) return refresh().then(() => outcome);
  }
  throw new Error("the change is stored, and takes effect when the daemon has caught up");
}

/** Sends one record and notes its success. A failure is thrown, for a form to show. */
export async function save(record, done, { undo, query } = {}) {
  const note = toast("Saving…");
  try {
    const position = await post(record.op ? "command" : "describe", record, query);
    const { refused } = await outcomeOf([position]);
    if (refused.length) throw new Error(refused[0]);
    note.succeed(done, undo);
    return true;
  } catch (error) {
    note.remove();
    if (error.status === 0) error.message += ", so the change may not have been saved";
    throw error;
  }
}

/** Notes a failure too, and resolves to whether the record took effect. */
export const change = (...what) => save(...what).catch(complain);
