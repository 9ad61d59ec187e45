"""What each change to the training set trains, and what it leaves alone."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from msgspec import structs

from egzsl_daemon.errors import UserError
from egzsl_daemon.model.ios import store
from egzsl_daemon.model.ios.config import IosConfig
from egzsl_daemon.model.ios.teaching import teach_ios

BASE = {"cat": 5, "dog": 5}
THREE = {1: BASE, 2: {"van": 3, "bus": 3}, 3: {"pallet": 2}}


def bits(sessions):
    return [
        [
            tensor.numpy().tobytes()
            for tensor in (*s.spans, *s.prompts, s.anchors, s.keys, s.key_map, s.mean_bias)
        ]
        for s in sessions
    ]


def with_class(training_set, index, **changes):
    classes = list(training_set.classes)
    classes[index] = replace(classes[index], **changes)
    return replace(training_set, classes=tuple(classes))


def test_a_new_session_leaves_earlier_ones_bit_identical(scenes, quickly, trained):
    before = quickly(scenes.training_set({1: BASE, 2: THREE[2]}))
    expected = bits(before.sessions)
    after = quickly(scenes.training_set(THREE), before)
    assert bits(after.sessions[:2]) == expected
    assert trained == [["cat", "dog"], ["van", "bus"], ["pallet"]]


def test_a_replay_gives_the_sessions_of_the_live_run(scenes, quickly, stored):
    live = None
    for count in (1, 2, 3):
        for closed in (count - 1, count):
            live = quickly(scenes.training_set(dict(list(THREE.items())[:count]), closed), live)
    training_set = scenes.training_set(THREE)
    max(stored.iterdir(), key=lambda path: path.stat().st_mtime_ns).unlink()
    assert bits(quickly(training_set).sessions) == bits(live.sessions)

    shutil.rmtree(stored)
    torch.manual_seed(123)
    with_gaps = replace(training_set, sessions=training_set.sessions * 7, closed_sessions=30)
    assert bits(quickly(with_gaps).sessions) == bits(live.sessions)


def test_the_first_sessions_add_up_to_a_base_session(scenes, quickly):
    assert quickly(scenes.training_set({})) is None
    assert quickly(scenes.training_set({0: {"cat": 0, "dog": 0}})) is None
    assert quickly(scenes.training_set({1: {"cat": 30}})) is None
    assert quickly(scenes.training_set({1: {"cat": 5, "dog": 4}})) is None
    assert quickly(scenes.training_set({1: BASE}, closed=0)) is None
    head = quickly(
        scenes.training_set({1: {"cat": 5}, 2: {"dog": 4}, 3: {"van": 1}, 4: {"bus": 1}})
    )
    assert [session.class_ids for session in head.sessions] == [["cat", "dog", "van"], ["bus"]]


def test_open_and_named_classes_are_served_without_training(text, scenes, quickly, trained):
    head = quickly(scenes.training_set({0: {"van": 0}, 1: BASE, 2: {"bus": 0}, 3: {"ship": 4}}, 2))
    assert trained == [["cat", "dog"]]
    names = text.encode([f"a photo of a {name}." for name in ("van", "bus", "ship")])
    assert head.logits(names).argmax(axis=1).tolist() == [0, 3, 4]


def test_more_shots_train_a_copy_of_the_class(scenes, quickly, trained):
    before = quickly(scenes.training_set(THREE))
    after = quickly(scenes.training_set(THREE | {4: {"dog": 2}}), before)
    assert trained[3:] == [["dog"]]
    assert bits(after.sessions[:3]) == bits(before.sessions)
    assert not after.sessions[3].prompts
    same = [torch.equal(a.span, b.span) for a, b in zip(before.classes, after.classes, strict=True)]
    assert same == [True, False, True, True, True]
    assert bits(quickly(scenes.training_set(THREE | {4: {"dog": 2}})).sessions) == bits(
        after.sessions
    )


@pytest.mark.parametrize(
    ("change", "again"),
    [
        pytest.param(lambda s, c: with_class(c, 4, name="crate"), [["pallet"]], id="rename"),
        pytest.param(
            lambda s, c: with_class(c, 4, description="blue"), [["pallet"]], id="describe"
        ),
        pytest.param(lambda s, c: with_class(c, 0, background=True), [], id="background"),
        pytest.param(lambda s, c: s.training_set({0: {"ship": 0}} | THREE), [], id="name"),
        pytest.param(lambda s, c: s.training_set({1: BASE, 2: THREE[2]}), [], id="undo"),
        pytest.param(
            lambda s, c: s.training_set(THREE | {2: {"van": 3}}), [["van"], ["pallet"]], id="forget"
        ),
        pytest.param(
            lambda s, c: s.training_set(THREE | {3: {"pallet": 1}}), [["pallet"]], id="remove"
        ),
        pytest.param(
            lambda s, c: replace(c, labels=np.r_[c.labels[:-1], 0]),
            [["pallet", "cat"]],
            id="relabel",
        ),
        pytest.param(
            lambda s, c: replace(c, embeddings=np.r_[c.embeddings[:-1], c.embeddings[:1]]),
            [["pallet"]],
            id="encode again",
        ),
    ],
)
def test_a_change_trains_from_its_session_on(change, again, scenes, quickly, trained):
    training_set = scenes.training_set(THREE)
    changed = change(scenes, training_set)
    head = quickly(changed, quickly(training_set))
    assert trained[3:] == again
    assert head.logits(changed.embeddings).shape == (len(changed.labels), len(changed.classes))


def test_200_one_shot_sessions(text, scenes, trained):
    training_set = scenes.training_set({n: {f"part {n}": 1} for n in range(1, 201)})
    head = teach_ios(training_set, text, None, IosConfig(later_steps=1))
    assert [len(classes) for classes in trained] == [10] + [1] * 190
    assert len(head.pool.keys) == 200
    logits = head.logits(training_set.embeddings)
    assert logits.shape == (200, 200) and np.isfinite(logits).all()


def test_a_restart_trains_nothing(scenes, quickly, trained):
    training_set = scenes.training_set(THREE)
    assert bits(quickly(training_set).sessions) == bits(quickly(training_set).sessions)
    assert len(trained) == 3


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-4] + b"oops"])
def test_a_damaged_session_is_trained_again(damage, scenes, quickly, stored, trained):
    training_set = scenes.training_set({1: BASE})
    expected = bits(quickly(training_set).sessions)
    (path,) = stored.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert bits(quickly(training_set).sessions) == expected
    assert len(trained) == 2


def test_a_cache_that_cannot_be_written_only_warns(scenes, quickly, stored, caplog, trained):
    training_set = scenes.training_set(THREE)
    stored.write_text("a file where the folder should be")
    quickly(training_set, quickly(training_set))
    assert len(trained) == 3
    assert "a restart will train it again" in caplog.text


def test_the_cache_drops_what_was_used_longest_ago(scenes, quickly, stored, trained, monkeypatch):
    first, second, third = (
        scenes.training_set({1: {"cat": 5, n: 5}}) for n in ("dog", "van", "bus")
    )
    quickly(first)
    (path,) = stored.iterdir()
    monkeypatch.setattr(store, "MOST_BYTES", 2.5 * path.stat().st_size)
    for training_set in (second, first, third, first):
        quickly(training_set)
    assert len(trained) == 3 and len(list(stored.iterdir())) == 2


def test_a_text_tower_that_is_not_causal_is_refused(text, scenes, quickly):
    manifest = text.folder.manifest
    manifest = structs.replace(manifest, text=structs.replace(manifest.text, causal=False))
    text.folder = replace(text.folder, manifest=manifest)
    with pytest.raises(UserError, match="Use --head linear"):
        quickly(scenes.training_set({}))
