"""What each released format stored must open for ever. The folders in formats/ are never edited."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("source", ["state folder", "state topic"])
@pytest.mark.parametrize("version", sorted(path.name for path in FORMATS.iterdir()))
def test_stored_state_opens_whole(rig, version, source):
    stored = FORMATS / version
    expected = json.loads((stored / "expected.json").read_text())
    # A later torch may seed the test model differently, so the lineage takes today's name.
    old, new = expected.pop("fingerprint")[:16], rig.manifest.fingerprint[:16]
    if source == "state folder":
        shutil.copytree(stored / "folder", rig.folder / "box")
        for lineage in list((rig.folder / "box/checkpoints").iterdir()):
            lineage.rename(lineage.with_name(lineage.name.replace(old, new)))
        (rig.folder / "box/labels-topic").write_text(f"{rig.topic}.labels")
    else:
        rig.create(".state", **{"cleanup.policy": "compact"})
        labels_topic = (stored / "folder/labels-topic").read_bytes().strip()
        for key, value in msgspec.msgpack.decode((stored / "topic.msgpack").read_bytes()):
            ours = key.replace(labels_topic, f"{rig.topic}.labels".encode())
            rig.send(".state", [value], key=ours.replace(old.encode(), new.encode()))

    status = rig.start("--group", "stored").status()

    assert {key: status[key] for key in expected} == expected
    assert status["evolution_frames"] > 0
