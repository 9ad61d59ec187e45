"""Does reusing the embeddings of unchanged scenes lose a change of settled label?

    python benchmarks/reuse.py FOLDER

FOLDER holds the clips of accuracy_footage.py. A real daemon is taught five frames of each state,
and then sent every frame at the clip's own times: once as it is, and once with `--no-reuse`.
"""

import sys
import time
from pathlib import Path

import numpy as np
from accuracy_footage import CLIPS, lessons
from harness import arena

from egzsl_daemon.media.video import Recording
from support.rig import until


def settled_changes(field, clip, stills, *options):
    """Each change as (seconds into the clip, label), and the share of frames reused."""
    rig, start = field.rig(), time.time() - 3600
    daemon = rig.start(*options)
    frames = np.arange(0, len(stills), clip.step)
    _, shots = next(lessons(np.array([clip.state(frame) for frame in frames])))
    for frame in frames[shots]:
        label = clip.states[clip.state(frame)]
        rig.send(".labels", [stills[frame].jpeg], headers={"label": label})
    until(lambda: sum(daemon.classes().values()) == len(set(shots)))
    for still in stills:
        stamp = int(1000 * (start + still.seconds))
        rig.producer.produce(rig.topic, still.jpeg, key="camera", timestamp=stamp)
    rig.producer.flush()
    until(lambda: rig.committed() == len(stills), 600)
    reused = daemon.metric("egzsl_frames_reused_total") / len(stills)
    daemon.stop()
    return [(e["timestamp"] / 1000 - start, e["label"]) for e in rig.events("label")], reused


def main(folder):
    with arena() as field:
        for clip in CLIPS:
            stills = list(Recording(str(folder / f"{clip.name}.mp4")).stills(None))
            for options in (["--no-reuse"], []):
                changes, reused = settled_changes(field, clip, stills, *options)
                said = ", ".join(f"{label} at {seconds:.1f}" for seconds, label in changes)
                print(f"{clip.name}, {reused:.0%} reused, {len(changes)} changes: {said}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
