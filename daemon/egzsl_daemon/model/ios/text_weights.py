"""The text tower of a model folder, back in torch, for training prompts through it."""

from functools import partial
from typing import Any

import torch
from open_clip.transformer import LayerNorm, QuickGELU, TextTransformer
from safetensors.torch import load_file

from egzsl_daemon.encoder.folder import TEXT_WEIGHTS, ModelFolder

_ACTIVATIONS = {
    "quick_gelu": QuickGELU,
    "gelu": torch.nn.GELU,
    "gelu_tanh": partial(torch.nn.GELU, approximate="tanh"),
}


def load_text_tower(folder: ModelFolder) -> Any:
    """A frozen open_clip `TextTransformer`, from the file that the ONNX graph reads too."""
    weights = load_file(folder.path / TEXT_WEIGHTS)
    shape = folder.manifest.text
    vocabulary, width = weights["token_embedding.weight"].shape
    tower = TextTransformer(
        context_length=shape.context_length,
        vocab_size=vocabulary,
        width=width,
        heads=shape.heads,
        layers=sum(name.endswith("ln_1.weight") for name in weights),
        mlp_ratio=(len(weights["transformer.resblocks.0.mlp.c_fc.bias"]) + 0.5) / width,
        output_dim=folder.manifest.dimension,
        no_causal_mask=not shape.causal,
        pool_type="argmax" if shape.causal else "last",
        proj_bias="text_projection.bias" in weights,
        act_layer=_ACTIVATIONS[shape.activation],
        norm_layer=partial(LayerNorm, eps=shape.norm_epsilon),
    )
    tower.load_state_dict(weights, assign=True)
    return tower.eval().requires_grad_(False)
