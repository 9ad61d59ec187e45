"""The sets that a command names, and the class of each that is its usual state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from egzsl_daemon.errors import UserError
from egzsl_daemon.evaluation.cameras.footage import Frame
from egzsl_daemon.evaluation.cameras.labels import LabelledFile, read_labels
from egzsl_daemon.text import class_key

LABELS = "labels.csv"
_USUAL = ("empty", "good")


def read_sets(paths: Sequence[Path]) -> dict[str, list[LabelledFile]]:
    """By short names, if those differ. A class is spelled as it first was, in whichever set."""
    tables = [path / LABELS if path.is_dir() else path for path in dict.fromkeys(paths)]
    names = [path.resolve().parent.name if path.name == LABELS else path.stem for path in tables]
    if len(set(names)) < len(names):
        names = list(map(str, tables))
    spellings: dict[str, str] = {}
    return {
        name: [
            replace(file, label=spellings.setdefault(class_key(file.label), file.label))
            for file in read_labels(table)
        ]
        for name, table in zip(names, tables, strict=True)
    }


def usual_classes(
    sets: Mapping[str, Sequence[LabelledFile | Frame]], wanted: Sequence[str], needed: bool
) -> dict[str, str]:
    """For each set that has one, and some other class. If `needed`, all must."""
    keys, usual = set(map(class_key, wanted)), {}
    labels = {name: list(dict.fromkeys(row.label for row in rows)) for name, rows in sets.items()}
    present = {class_key(label) for own in labels.values() for label in own}
    if missing := [label for label in wanted if class_key(label) not in present]:
        raise UserError(f"--usual is {missing[0]!r}, but no frame has that label")
    for name, own in labels.items():
        found = [
            label
            for label in own
            if (class_key(label) in keys if keys else class_key(label).startswith(_USUAL))
        ]
        if found and len(own) > 1:
            usual[name] = found[0]
        elif needed and found:
            raise UserError(f"novelty needs frames of some other class than {found[0]!r} in {name}")
        elif needed:
            choices = ", ".join(map(repr, own[:10]))
            raise UserError(f"name the usual class of {name} with --usual: one of {choices}")
    return usual
