"""Looking into a daemon's checkpoints."""

from egzsl_daemon.checkpoint.format import Checkpoint
from support.rig import until


def checkpoint_files(daemon):
    return sorted(daemon.state_dir.glob("checkpoints/*/*.safetensors"))


def newest_checkpoint(daemon):
    files = checkpoint_files(daemon)
    return files and Checkpoint.from_bytes(files[-1].read_bytes(), files[-1])


def frames_passed(checkpoint):
    return sum(state.learned.frames for state in checkpoint.header.partitions.values())


def checkpoint_with(daemon, frames):
    """The newest checkpoint, once it covers this many frames."""
    return until(
        lambda: (found := newest_checkpoint(daemon)) and frames_passed(found) >= frames and found
    )
