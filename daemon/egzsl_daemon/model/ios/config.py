"""The parts of the method, and the ablations that each change one."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class IosConfig:
    class_wise: bool = True
    """Else all classes share one learnable context, and their names stay frozen."""
    key_map: Literal["fc1", "fc2", "res2"] = "fc1"
    base_pairs: int = 20
    later_pairs: int = 3
    random_base_pairs: bool = False
    random_later_pairs: bool = False
    top_k: int = 3
    bias_strength: float = 0.25
    """The paper's is 1. A weaker bias keeps a class's classifiers close to its anchor."""
    rehearsal: bool = True
    """A session also sees the shots of earlier ones, so its classes do not take their frames."""
    prior: float = 200.0
    """The pull of each classifier toward its name's. It fades with more shots or worse names."""
    base_steps: int = 40
    later_steps: int = 20


# The paper's tables 3 to 5, and then our changes, each undone.
ABLATIONS = {
    "shared-embeddings": IosConfig(class_wise=False),
    "random-pairs": IosConfig(random_base_pairs=True, random_later_pairs=True),
    "random-base-pairs": IosConfig(random_base_pairs=True),
    "key-map-fc2": IosConfig(key_map="fc2"),
    "key-map-res2": IosConfig(key_map="res2"),
    **{
        f"pairs-{base}-{later}": IosConfig(base_pairs=base, later_pairs=later)
        for base, later in ((20, 1), (40, 3), (60, 5), (100, 10))
    },
    **{f"top-{k}": IosConfig(top_k=k) for k in (1, 2, 4, 5)},
    "full-bias": IosConfig(bias_strength=1),
    "no-rehearsal": IosConfig(rehearsal=False),
    "no-prior": IosConfig(prior=0),
}
