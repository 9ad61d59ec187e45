"""Whether uneven answers come from a biased model, or from a stream that really is uneven.

Balancing moves frames from the commonest answers to the rarest. If those were overlooked, the moved
frames lie among others with their new label. If they are just rare, the moved frames are the fringe
of a common class, and lie among frames that kept the old one.
"""

import numpy as np

from egzsl_daemon.adaptation.residual import count_votes, share_seen
from egzsl_daemon.adaptation.scenes import SAME_SCENE
from egzsl_daemon.arrays import Floats

LOOKALIKES = 5
SAMPLE = 512
# The share of lookalikes with the new label, from where the stream is to blame to the model.
LOPSIDED, BIASED = 0.37, 0.47
# The share of classes seen, from where balancing could do harm to where it has little to move.
UNEVEN, EVEN = 0.66, 0.80


def model_bias(looks: Floats, logits: Floats, balancing: Floats) -> float:
    """From 0, if the stream is to blame for what these offsets would correct, to 1."""
    before, after = logits.argmax(axis=1), (logits + balancing).argmax(axis=1)
    even = float(np.interp(share_seen(count_votes(logits)), (UNEVEN, EVEN), (0, 1)))
    if even == 1 or len(looks) <= LOOKALIKES:
        return even
    moved = np.flatnonzero(before != after)[-SAMPLE:]
    cosines = looks[moved] @ looks.T
    cosines[cosines > SAME_SCENE] = -1  # Views of one scene are no evidence for each other.
    around = after[np.argpartition(-cosines, LOOKALIKES, axis=1)[:, :LOOKALIKES]]
    new, old = ((around == labels[moved, None]).sum() for labels in (after, before))
    return max(even, float(np.interp((new + 1) / (new + old + 2), (LOPSIDED, BIASED), (0, 1))))
