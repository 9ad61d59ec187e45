"""What users choose among. It imports nothing heavy, so that `--help` stays quick."""

from typing import Literal

DEFAULT_MODEL = "ViT-B-16/openai"

Device = Literal["auto", "cuda", "cpu"]
HeadName = Literal["linear", "ios"]
EvolveMode = Literal["guarded", "paper", "off"]
StartFrom = Literal["earliest", "latest"]
Start = Literal["names", "half", "shots"]
Order = Literal["shuffled", "runs", "rare", "few", "open", "skewed"]
