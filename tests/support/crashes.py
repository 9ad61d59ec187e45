"""Kills a daemon at random moments under load, then audits what came of every message."""

import random
import threading
import time
from typing import NamedTuple

from support.checkpoints import frames_passed, newest_checkpoint
from support.pictures import photo
from support.rig import until


class Audit(NamedTuple):
    frames: int
    labels: int
    frames_without_answer: int
    answered_twice: int
    frames_learned_twice: int
    same_taught_model: bool


def _load(rig, seed, stop, sent):
    chance, lesson = random.Random(seed), 0
    while not stop.wait(0.1):
        frames = [*rig.frames(20), photo("red", chance.randrange(1000)), b"junk"]
        rig.send("", frames)
        sent["frames"] += len(frames)
        if chance.random() < 0.15:
            lesson += 1
            name = f"class {lesson % 30}"
            labels = rig.shots([name], 3, first_look=lesson % 30)
            # Applying either of these twice, or not at all, would change the model.
            labels += [{"op": "undo"}] * (lesson % 5 == 0)
            labels += [{"op": "rename", "class": name, "to": f"old {lesson}"}] * (lesson % 7 == 0)
            rig.send(".labels", labels)
            rig.send(".labels", [photo("blue", lesson)], headers={"label": "blue"})
            sent["labels"] += len(labels) + 1


def crash_repeatedly(rig, kills, seed):
    # Checkpoints follow one another without a gap, so that kills land inside them too.
    options = ["--checkpoint-interval", 0.01]
    chance, stop, sent = random.Random(seed), threading.Event(), {"frames": 0, "labels": 0}
    daemon = rig.start(*options)
    load = threading.Thread(target=_load, args=(rig, seed, stop, sent), daemon=True)
    load.start()
    for _ in range(kills):
        if chance.random() < 0.8:  # the rest die while starting
            until(lambda running=daemon: running.status()["frames"])
        time.sleep(chance.uniform(0, 2))
        daemon.kill()
        daemon = rig.start(*options, wait=False)
    stop.set()
    load.join()

    def answered():
        predicted = [(each["partition"], each["offset"]) for each in rig.read_json(".predictions")]
        dead = [each for each in rig.dead_letters(1) if each["topic"] == rig.topic]
        return predicted, {(each["partition"], each["offset"]) for each in dead}

    until(lambda: daemon.status()["partitions"] and rig.committed() == sent["frames"], 600)
    time.sleep(3)  # the last session closes after a quiet time
    until(lambda: daemon.status()["labels_through"] == {"0": len(rig.read(".labels")) - 1})
    survivor = daemon.status()
    daemon.stop()
    predicted, dead = answered()
    # With a state topic of its own, it applies the whole log in one go.
    apart = ["--group", "reference", "--state-topic", f"{rig.topic}.reference"]
    uninterrupted = rig.start(*apart, "--from", "latest", box="reference").status()
    taught = [(s["classes"], s["model_version"].split("-")[0]) for s in (survivor, uninterrupted)]
    return Audit(
        **sent,
        frames_without_answer=sent["frames"] - len(set(predicted)) - len(dead),
        answered_twice=len(predicted) - len(set(predicted)),
        frames_learned_twice=max(0, frames_passed(newest_checkpoint(daemon)) - len(set(predicted))),
        same_taught_model=taught[0] == taught[1] and bool(survivor["classes"]),
    )
