"""What the steward does between batches, with the broker and the disk left out."""

import time
from types import SimpleNamespace
from unittest.mock import MagicMock

from egzsl_daemon.lessons.lesson import Lesson
from egzsl_daemon.lessons.syllabus import Syllabus
from egzsl_daemon.service.steward import Steward
from egzsl_daemon.serving.batch import Notes
from egzsl_daemon.serving.cameras import Cameras
from egzsl_daemon.serving.model import Model
from support.world import World


def started(taught, evolve="guarded"):
    lesson = Lesson(Syllabus([]), taught, "digest", None, [], {}, 0)
    archivist = MagicMock()
    archivist.shelf.newest.return_value, archivist.pool.take.return_value = None, []
    archivist.pool.newest_epoch.return_value = 0
    settings = SimpleNamespace(checkpoint_seconds=3600, site=MagicMock())
    model = Model(lesson, evolve, MagicMock(), Cameras())
    steward = Steward(settings, "replica", model, MagicMock(), archivist, MagicMock())
    steward.start()
    return steward


def test_the_guard_is_announced_without_waiting_for_another_frame():
    world = World(classes=20, sense=0.8)
    steward = started(world.teach([10] * 10 + [0] * 10))
    world.betray_the_shots()
    x, rows = world.stream(1000)[0], range(1000)
    views = [(row, 0, row, "camera") for row in rows]
    steward.learn(
        Notes("topic", [(0, row) for row in rows], views, x, steward.model.learner.answer(x))
    )

    steward.tend(steward.model.lesson, {0})
    steward.release({0}, {0})

    assert [event.reason for event in steward.recent_events] == ["start", "guard"]


def test_a_slow_merge_puts_off_the_next():
    steward, merges = started(World().teach(3), "paper"), []
    steward.archivist.pool.take.return_value = [SimpleNamespace(shards={})]
    steward.model.merge = lambda newer: merges.append(time.sleep(0.2))
    for _ in range(3):
        steward.tend(steward.model.lesson, {0})
    assert len(merges) == 1
