"""What is taught depends on the labels log alone: not on options, clocks, timing or disks."""

import json
import random
import shutil
import sqlite3
import subprocess
import time

import msgspec
import pytest
from confluent_kafka import Producer

from egzsl_daemon.cli.options import kafka_options
from egzsl_daemon.clients.labels import LabelsClient
from egzsl_daemon.messages.labels import shot_id
from egzsl_daemon.training import label_state
from egzsl_daemon.training.entries import Entry, Teaching
from support.broker import Broker
from support.console import halves
from support.logs import random_log
from support.models import export_tiny
from support.pictures import lesson_folder, photo
from support.rig import Rig, until


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    return export_tiny(tmp_path_factory.mktemp("other-model"), seed=1, dimension=48)


def compacted(rig):
    latest = {message.key(): message.value() for message in rig.read(".state")}
    return {key: value for key, value in latest.items() if value is not None}


def caught_up(rig, daemon):
    last = rig.read(".labels")[-1].offset()
    until(lambda: daemon.status()["labels_through"].get("0", -1) >= last)
    return daemon.classes()


def refusal(daemon):
    assert daemon.process.wait(120) == 1
    return daemon.log.splitlines()[-1]


def test_a_log_keeps_its_shots_under_any_options_model_clocks_restarts_and_compaction(
    rig, other_model
):
    chance = random.Random(3)
    photos = {shot_id(data): data for data in (photo("red", seed) for seed in range(12))}
    rig.create(".labels")
    for life in range(4):
        options = ["--classes", ",".join(chance.sample("abcd", 2)), "--group", f"g{life % 2}"]
        daemon = rig.start(*options, *["--model", other_model] * (life == 1), box=f"box-{life % 3}")
        for record in random_log(chance, 40, lambda *said: said, list(photos)):
            clock = {"timestamp": int(1000 * time.time()) + chance.randrange(-99_000, 99_000)}
            if isinstance(record, tuple):
                name, shot, lesson = record
                headers = {"label": name, "lesson": lesson}
                rig.send(".labels", [photos.get(shot, "{}")], headers=headers, **clock)
            else:
                rig.send(".labels", [msgspec.json.encode(record)], **clock)
        caught_up(rig, daemon)
        daemon.kill() if life % 2 else daemon.stop()
    log = rig.read(".labels")
    state = compacted(rig)
    rig.create(".compacted", **{"cleanup.policy": "compact"})
    for key, value in state.items():
        rig.send(".compacted", [value], key=key)

    def entry(message):
        at, said = message.offset(), dict(message.headers() or ())
        if "label" in said:
            shot = None if message.value() == b"{}" else shot_id(message.value())
            lesson = said["lesson"] and said["lesson"].decode()
            record = Teaching(said["label"].decode(), shot, lesson=lesson)
        else:
            record = msgspec.json.decode(message.value(), type=label_state.commands.Command)
        return Entry(("t", 0, at), at, record, at)

    folded = label_state.LabelState(map(entry, log))
    names = [folded.classes[placed.class_id].name for placed in folded.shots.values()]
    expected = {name: names.count(name) for name in names}
    assert sum(expected.values()) > 3
    for box, state_topic in (("box-0", ".state"), ("new", ".compacted"), ("bare", ".unused")):
        daemon = rig.start("--state-topic", rig.topic + state_topic, box=box)
        assert {name: shots for name, shots in daemon.classes().items() if shots} == expected
        assert daemon.status()["labels_lost"] == 0
        daemon.kill()


def test_the_classes_option_changes_the_meaning_of_no_old_record(rig, tmp_path):
    daemon = rig.start()
    rig.cli("teach", lesson_folder(tmp_path / "lesson", ["red"]))
    rig.cli("teach", "--label", "pallet")
    rig.cli("classes", "undo")
    assert rig.cli("classes", "forget", "crate", check=False).returncode == 1
    daemon.stop()

    assert rig.start("--classes", "pallet,crate").classes() == {"pallet": 0, "crate": 0, "red": 5}


def test_a_trials_state_folder_is_refused_by_production_and_refills_its_own_cluster(
    rig, tmp_path, tiny_model
):
    private = photo("green")
    (tmp_path / "trial").mkdir()
    with (
        Broker(tmp_path / "kafka") as broker,
        Rig(broker, tmp_path / "trial", tiny_model, partitions=0) as trial,
    ):
        trial.topic = rig.topic
        daemon = trial.start()
        trial.teach(daemon, ["crack"])
        trial.send(".labels", [{"op": "forget", "class": "crack"}])
        trial.send(".labels", [private], headers={"label": "private"})
        until(lambda: daemon.classes() == {"private": 1})
        daemon.stop()
    for box in ("used", "moved"):
        shutil.copytree(daemon.state_dir, rig.folder / box)

    assert f"another Kafka cluster, at {broker.address}" in refusal(
        rig.start(box="used", wait=False)
    )
    production = rig.start()
    rig.teach(production, ["crack"])
    (rig.folder / "moved/cluster").unlink()  # as in a folder of format 1
    for box in ("used", "moved"):
        assert "has lessons of its own" in refusal(rig.start(box=box, wait=False))
    assert production.classes() == {"crack": 5}
    assert not any(private in (message.value() or b"") for message in rig.read(".state"))

    with Broker(tmp_path / "wiped", broker.port):
        trial.start().stop()
        assert trial.start(box="empty").classes() == {"private": 1}
        trial.daemons[-1].kill()


def test_embedding_shots_outlast_a_start_with_another_model(rig, other_model):
    rig.create(".labels")
    rig.send(".labels", rig.shots(["a", "b", "c"], 10))

    mistaken = rig.start("--model", other_model)

    assert "30 shots (of 'a', 'b', 'c')" in mistaken.problem("taught as embeddings")
    assert "keeps the shot" in rig.dead_letters(30)[0]["error"]
    right = rig.start(box="right")
    rig.teach(right, ["d"], first_look=3)
    caught_up(rig, mistaken)
    mistaken.stop()
    assert rig.start().classes() == right.classes() == {"a": 10, "b": 10, "c": 10, "d": 5}


def test_a_mistyped_model_stops_no_daemon_and_is_mended_by_sending_again(rig):
    daemon, shot = rig.start(), rig.embedding(0, label="a")
    rig.send(".labels", [shot | {"model": "typo"}])
    daemon.problem("embeddings of typo")
    daemon.stop()
    daemon = rig.start()

    rig.send(".labels", [shot])

    until(lambda: daemon.classes() == {"a": 1} and not daemon.status()["problems"])


def test_several_partitions_have_one_order_that_no_clock_decides(rig):
    rig.create(".labels", partitions=3)
    daemon, slow = rig.start(), int(time.time() * 1000) - 60_000
    rig.send(".labels", rig.shots(["a", "b"]), partition=2)
    until(lambda: daemon.status()["sessions"])
    rig.send(".labels", [{"op": "forget", "class": "a"}], partition=1)
    until(lambda: daemon.classes() == {"b": 5})

    rig.send(".labels", rig.shots(["a"], 3), partition=2, timestamp=slow)
    rig.send(".labels", rig.shots(["a"], 1), partition=0, timestamp=-1)

    until(lambda: daemon.classes() == {"b": 5, "a": 4})
    other = rig.start("--group", "other", "--state-topic", f"{rig.topic}.other", box="other")
    versions = [each.status()["model_version"].split("-")[0] for each in (daemon, other)]
    assert (other.classes(), versions[0]) == ({"b": 5, "a": 4}, versions[1])


def test_a_forget_whose_order_is_unknown_erases_nothing(rig):
    rig.create(".labels", partitions=2)
    rig.send(".labels", [{"op": "forget", "class": "a"}], partition=1)
    rig.send(".labels", rig.shots(["a"]), partition=0)

    assert rig.start().classes() == {"a": 5}
    (letter,) = rig.dead_letters(1)
    assert (letter["partition"], letter["offset"]) == ("1", "0")
    assert "another partition" in letter["error"]


def test_a_slow_lesson_and_one_within_it_are_reported_and_undone_apart(rig):
    daemon, kafka = rig.start(), kafka_options(rig.topic, rig.broker.address)
    slow, quick = LabelsClient(kafka), LabelsClient(kafka)
    slow.send(photo("red", 0), label="car")
    until(lambda: daemon.status()["sessions"])  # the quiet time has passed
    for seed in (1, 2):
        quick.send(photo("blue", seed), label="van")
        slow.send(photo("red", seed), label="car")
    quick.end_session()
    slow.end_session()

    reports = [client.wait(90).report for client in (slow, quick)]

    assert [(r["session"], r["classes"], r["shots_added"]) for r in reports] == [
        (1, ["car"], 3),
        (2, ["van"], 2),
    ]
    rig.cli("classes", "undo", 1)
    assert daemon.classes() == {"van": 2}


def test_sessions_that_end_together_are_all_reported(rig):
    daemon = rig.start()
    rig.send(".labels", [rig.embedding(0, label=name, lesson=name) for name in "abc"])

    def announced():
        return {event["session"]["lesson"] for event in rig.events("model") if event["session"]}

    until(lambda: announced() == set("abc"))
    assert [report["classes"] for report in daemon.status()["sessions"]] == [["a"], ["b"], ["c"]]
    assert daemon.metric("egzsl_learning_sessions_total") == 3


def test_erasing_reaches_the_copies_of_every_group_and_format(rig):
    secret = photo("red")
    trial = rig.start("--group", "trial", box="trial")
    rig.send(".labels", [secret], headers={"label": "red"})
    (copy,) = until(lambda: [value for value in compacted(rig).values() if secret in value])
    trial.stop()
    rig.send(".state", [copy], key="group-of-format-1/entry/topic/0/0")

    rig.start()
    rig.cli("classes", "forget", "red")

    until(lambda: not any(secret in value for value in compacted(rig).values()))


def test_teaching_a_folder_again_stores_nothing_more(rig, tmp_path):
    daemon, folder = rig.start(), lesson_folder(tmp_path / "lesson", ["red", "blue"])

    def stored():
        with sqlite3.connect(daemon.state_dir / "lessons.sqlite") as database:
            (on_disk,) = database.execute("SELECT count(*) FROM items WHERE kind = 'entry'")
        return on_disk[0], sum(b"/entry/" in key for key in compacted(rig))

    rig.cli("teach", folder)
    until(lambda: stored() == (11, 11))
    rig.cli("teach", folder)
    for seed in range(5):  # a plain client's session keeps its number, and so two records
        rig.send(".labels", [photo("red", seed)], headers={"label": "red"})

    until(lambda: stored() == (13, 13) and b'"close"' in rig.read(".labels")[-1].value())
    daemon.stop()
    rig.expire(".labels")
    replacement = rig.start(box="empty")
    assert (replacement.classes(), replacement.status()["labels_lost"]) == (
        {"red": 5, "blue": 5},
        0,
    )


def test_set_ups_between_region_shots_do_not_fold_the_log_again(rig, monkeypatch):
    from egzsl_daemon.clients.dry_run import dry_run_report

    rig.create(".labels")
    rig.create(".state")
    frame, applied, apply = halves("red", "blue"), [], label_state.LabelState.apply
    for step in range(30):
        regions = {"door": {"box": [0, 0, 0.3 + step / 100, 1]}}
        rig.send(".labels", [{"op": "camera", "camera": "yard", "regions": regions}])
        rig.send(".labels", [frame], headers={"label": "a", "camera": "yard", "region": "door"})
    monkeypatch.setattr(label_state.LabelState, "apply", lambda *a: applied.append(apply(*a)))

    dry_run_report(kafka_options(rig.topic, rig.broker.address), [], str(rig.model), "linear", [])

    assert len(applied) < 4 * 60
    assert rig.start().classes() == {"a": 30}


def test_a_header_whose_name_is_not_utf8_is_a_dead_letter_on_any_partition(rig):
    if shutil.which("kcat") is None:  # Python's client cannot write one
        pytest.skip("kcat is not installed")
    rig.create(".labels", partitions=2)
    daemon = rig.start()
    kcat = ["kcat", "-P", "-b", rig.broker.address, "-t", f"{rig.topic}.labels", "-H", b"\xff=x"]
    for partition in "01":
        subprocess.run([*kcat, "-p", partition], input=b'{"label": "a"}', check=True, timeout=60)

    assert sorted(letter["partition"] for letter in rig.dead_letters(2)) == ["0", "1"]
    assert daemon.classes() == {}


def test_transaction_markers_that_expire_are_no_lost_labels(rig):
    daemon = rig.start()
    producer = Producer({"bootstrap.servers": rig.broker.address, "transactional.id": rig.topic})
    producer.init_transactions()
    for finish in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(f"{rig.topic}.labels", json.dumps({"op": "pause"}))
        producer.flush()
        finish()
    until(lambda: daemon.status()["labels_through"] == {"0": 3})
    daemon.stop()
    rig.expire(".labels")

    assert rig.start().status()["labels_lost"] == 0


def test_a_labels_topic_that_was_deleted_unwatched_is_reported(rig):
    daemon = rig.start()
    rig.teach(daemon, ["a"])
    daemon.stop()
    rig.send(".labels", rig.shots(["unread"]))
    rig.delete(".labels")

    daemon = rig.start()

    daemon.problem("was deleted while this daemon was stopped")
    rig.teach(daemon, ["unread"], first_look=1)
    until(lambda: not daemon.status()["problems"])
    assert daemon.classes() == {"a": 5, "unread": 5}
