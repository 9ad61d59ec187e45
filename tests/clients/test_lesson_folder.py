"""Exported folders, as people edit, copy and damage them."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from egzsl_daemon.clients.lesson_export import folder_names
from egzsl_daemon.clients.lesson_folder import FILE, ClassNote, LessonFile, ShotNote, id_of, sha256
from egzsl_daemon.clients.lesson_plan import plan_folders
from egzsl_daemon.errors import UserError
from egzsl_daemon.messages.labels import Label
from egzsl_daemon.text import class_key, class_name
from support.pictures import photo

FIRST, SECOND, THIRD = "f" * 16, "a" * 16, "b" * 16


@pytest.fixture
def folder(tmp_path):
    notes = []
    for seed, (name, shot) in enumerate([("in_out", FIRST), ("café", SECOND), ("in_out", THIRD)]):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / f"{shot}.jpg").write_bytes(photo("red", seed))
        notes.append(ShotNote(shot, sha256(photo("red", seed)), "gate", "door", 1000 + seed))
    classes = (
        ClassNote("in/out", "in_out"),
        ClassNote("Café", "café"),
        ClassNote("van", None, "tall"),
    )
    LessonFile(1, classes, (), tuple(notes)).write(tmp_path)
    return tmp_path


def taught(folder, **about):
    labels = plan_folders(Label("", None, **about), [folder]).labels(10**6)
    return [(each.name, each.shot, each.camera, each.taken) for each in labels if each.content]


def test_files_may_be_moved_renamed_and_edited(folder):
    moved = (folder / f"in_out/{FIRST}.jpg").rename(folder / "café/good one.jpg")
    (folder / f"café/{SECOND}.jpg").write_bytes(photo("black"))
    (folder / "café/added.jpg").write_bytes(photo("blue"))
    (folder / "in_out").rename(folder / "through")
    assert id_of(moved, moved.read_bytes()) == FIRST
    (folder / "café").rename(folder / unicodedata.normalize("NFD", "café"))

    assert taught(folder) == [
        ("Café", FIRST, "gate", 1000),
        ("Café", None, "gate", 1001),
        ("through", THIRD, "gate", 1002),
        ("Café", None, None, None),
    ]
    assert [each.name for each in plan_folders(Label("", None), [folder]).names] == ["Café", "van"]


def test_a_camera_option_is_only_for_added_pictures(folder, caplog):
    lesson, crop = LessonFile.read(folder), photo("white")
    (folder / f"café/{'c' * 16}.jpg").write_bytes(crop)
    replace(lesson, shots=(*lesson.shots, ShotNote("c" * 16, sha256(crop)))).write(folder)
    (folder / "café/added.jpg").write_bytes(photo("blue"))

    cameras = [camera for _, _, camera, _ in taught(folder, camera="yard")]

    assert cameras == ["gate", "gate", "gate", None, "yard"]
    assert "does not apply to the 4 shots" in caplog.text


def test_the_notes_may_be_saved_on_windows(folder):
    before, text = taught(folder), (folder / FILE).read_text()
    (folder / FILE).write_text(text, "utf-8-sig", newline="\r\n")
    assert taught(folder) == before


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"format": 1', '"format": 2', "format"),
        ('"description"', '"descripton"', "descripton"),
        (FIRST, "../../etc/passwd", r"shots\[0\].id"),
        ("{", "", "cannot use"),
    ],
)
def test_damaged_notes_are_refused_by_name(folder, old, new, reason):
    (folder / FILE).write_text((folder / FILE).read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=reason) as raised:
        taught(folder)
    assert FILE in str(raised.value)


def test_a_damaged_embedding_costs_only_itself(folder):
    bad = folder / f"café/{'c' * 16}.embedding.json"
    bad.write_text(json.dumps({"models": ["m"], "embedding": [0, 0]}))
    plan = plan_folders(Label("", None), [folder])

    assert sum(each.content is not None for each in plan.labels(10**6)) == 3
    assert "no usable direction" in plan.unreadable[str(bad)]


def test_awkward_names_get_folders_that_every_system_takes():
    wanted = {
        "a/b": "a_b (2)",
        "a_b": "a_b",
        "..": "__",
        "NUL.txt": "_NUL.txt",
        "Thumbs.db": "_Thumbs.db",
        "etc.": "etc_",
        FILE: f"{FILE} (2)",
        "門" * 200: "門" * 40,
    }
    assert folder_names(wanted) == wanted


@given(st.lists(st.text("aA/\\. _\0\u200b門:", min_size=1).filter(class_key), unique_by=class_key))
def test_no_two_classes_share_a_folder_and_none_leaves_the_export(names):
    folders = folder_names(map(class_name, names)).values()

    assert len(set(map(class_key, folders))) == len(names)
    assert not any(
        set(each) & set("/\\:\0") or each[0] == "." or each[-1] in ". " for each in folders
    )
