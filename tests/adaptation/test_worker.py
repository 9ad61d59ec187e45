"""What the adaptation worker does, with the broker and the disk left out."""

import threading
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

from egzsl_daemon.adaptation.model_events import ModelEvents
from egzsl_daemon.adaptation.state import AdaptationState, LearningBatch
from egzsl_daemon.adaptation.worker import FRAMES_AHEAD, AdaptationWorker
from egzsl_daemon.kafka.cluster import Cluster
from egzsl_daemon.kafka.config import KafkaConfig
from egzsl_daemon.kafka.topics import Topics
from egzsl_daemon.monitoring.metrics import Metrics
from egzsl_daemon.training.label_state import LabelState
from egzsl_daemon.training.trained_model import TrainedModel
from support.rig import until
from support.world import World


def made(base, evolve="guarded"):
    trained = TrainedModel(LabelState([]), base, "digest", None, [], {}, 0)
    writer, metrics = MagicMock(), Metrics()
    writer.store.newest.return_value, writer.changelog.take.return_value = None, []
    writer.changelog.newest_epoch.return_value = 0
    state = AdaptationState(trained, evolve, SimpleNamespace(name="m/1"))
    events = ModelEvents(KafkaConfig(Cluster("embedded"), Topics.named("t"), "g"), "box", metrics)
    worker = AdaptationWorker(state, SimpleNamespace(trained=trained), writer, events, metrics)
    return worker, state, writer


def answered(worker, x):
    rows = range(len(x))
    frames, views = [(0, row) for row in rows], [(row, 0, row, "camera") for row in rows]
    return LearningBatch("topic", frames, views, x, worker.snapshot.classifier.answer(x))


def test_the_guard_is_announced_without_waiting_for_another_frame():
    world = World(classes=20, sense=0.8)
    worker, _, _ = made(world.teach([10] * 10 + [0] * 10))
    world.betray_the_shots()
    worker.learn(answered(worker, world.stream(1000)[0]))

    for _ in range(2):
        worker.step()

    assert [event.reason for event in worker.snapshot.recent_events] == ["start", "guard"]


def test_a_slow_merge_puts_off_the_next():
    (worker, state, writer), merges = made(World().teach(3), "paper"), []
    writer.changelog.take.return_value = [MagicMock(shards={})]
    state.merge = lambda newer: merges.append(time.sleep(0.2))
    for _ in range(3):
        worker.step()
    assert len(merges) == 1


def test_serving_gets_only_so_far_ahead_of_learning():
    world, released, handed = World(), threading.Event(), []
    worker, state, _ = made(world.teach(3))
    batch = answered(worker, world.stream(FRAMES_AHEAD)[0])
    state.learn = lambda _: released.wait(90) and []
    worker.start()

    threading.Thread(target=lambda: [handed.append(worker.learn(batch)) for _ in range(5)]).start()

    until(lambda: handed)
    time.sleep(0.3)
    assert len(handed) == 1
    released.set()
    until(lambda: len(handed) == 5)
    worker.stopping.set()
