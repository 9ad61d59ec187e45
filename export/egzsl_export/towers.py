"""Reading the two towers out of open_clip's and timm's modules.

This takes the layers that it knows. A model with more than those fails the parity check.
"""

from typing import Any

import numpy as np
from open_clip.transformer import VisionTransformer

from egzsl_daemon.arrays import Floats
from egzsl_daemon.encoder.folder import Activation
from egzsl_export.layers import Block, ImageTower, Linear, Norm, TextTower
from egzsl_export.source import Source, UnsupportedError


def read_towers(source: Source) -> tuple[ImageTower, TextTower]:
    try:
        return _image_tower(source), _text_tower(source.model)
    except (AttributeError, KeyError, ValueError) as error:
        raise UnsupportedError(f"its layers are laid out in an unknown way ({error})") from error


def _image_tower(source: Source) -> ImageTower:
    visual = source.model.visual
    if isinstance(visual, VisionTransformer):
        weight, bias = _fold_preprocessing(visual.conv1, source)
        positions = _array(visual.positional_embedding) + bias
        positions[0] += _array(visual.class_embedding) - bias
        return ImageTower(
            size=visual.image_size[0],
            patch=visual.conv1.stride[0],
            patch_weight=weight,
            positions=positions,
            first_norm=_norm(visual.ln_pre) if hasattr(visual.ln_pre, "weight") else None,
            blocks=tuple(map(_clip_block, visual.transformer.resblocks)),
            probe=None,
            last_norm=_norm(visual.ln_post),
            projection=Linear(_array(visual.proj).T, np.zeros(visual.proj.shape[1], np.float32)),
        )
    trunk = visual.trunk
    weight, bias = _fold_preprocessing(trunk.patch_embed.proj, source)
    return ImageTower(
        size=trunk.patch_embed.img_size[0],
        patch=trunk.patch_embed.proj.stride[0],
        patch_weight=weight,
        positions=_array(trunk.pos_embed)[0] + bias,
        first_norm=None,
        blocks=(*map(_timm_block, trunk.blocks), _timm_pool(trunk.norm, trunk.attn_pool)),
        probe=_array(trunk.attn_pool.latent)[0],
        last_norm=None,
        projection=None,
    )


def _text_tower(model: Any) -> TextTower:
    text = getattr(model, "text", model)
    weights = {
        name: _array(tensor)
        for name, tensor in text.state_dict().items()
        if not name.startswith(("visual.", "logit_"))
    }
    if text.text_projection is None:
        raise ValueError("the text tower has no projection")
    blocks = tuple(map(_clip_block, text.transformer.resblocks))
    return TextTower(weights, blocks, text.attn_mask is not None, _norm(text.ln_final))


def _fold_preprocessing(convolution: Any, source: Source) -> tuple[Floats, Floats]:
    """The patch layer, for pixels as (level - 128) / 64, which is exact even in fp16."""
    mean, std = (np.array(source.preprocessing[key], np.float32) for key in ("mean", "std"))
    weight = _array(convolution.weight).transpose(0, 2, 3, 1)
    bias = (weight * (128 / 255 - mean) / std).sum(axis=(1, 2, 3))
    if convolution.bias is not None:
        bias += _array(convolution.bias)
    return (weight * (64 / 255) / std).reshape(len(weight), -1), bias


def _clip_block(block: Any) -> Block:
    attention, mlp = block.attn, block.mlp
    query, key, value = _split(attention.in_proj_weight, attention.in_proj_bias, 3)
    return Block(
        *(_norm(block.ln_1), query, key, value, _linear(attention.out_proj)),
        *(_norm(block.ln_2), _linear(mlp.c_fc), _linear(mlp.c_proj)),
        heads=attention.num_heads,
        activation=_activation(mlp.gelu),
    )


def _timm_block(block: Any) -> Block:
    attention, mlp = block.attn, block.mlp
    query, key, value = _split(attention.qkv.weight, attention.qkv.bias, 3)
    return Block(
        *(_norm(block.norm1), query, key, value, _linear(attention.proj)),
        *(_norm(block.norm2), _linear(mlp.fc1), _linear(mlp.fc2)),
        heads=attention.num_heads,
        activation=_activation(mlp.act),
    )


def _timm_pool(norm: Any, pool: Any) -> Block:
    key, value = _split(pool.kv.weight, pool.kv.bias, 2)
    return Block(
        *(_norm(norm), _linear(pool.q), key, value, _linear(pool.proj)),
        *(_norm(pool.norm), _linear(pool.mlp.fc1), _linear(pool.mlp.fc2)),
        heads=pool.num_heads,
        activation=_activation(pool.mlp.act),
    )


def _activation(module: Any) -> Activation:
    known: dict[str, Activation] = {
        "QuickGELU": "quick_gelu",
        "GELUTanh": "gelu_tanh",
        "GELU": "gelu_tanh" if getattr(module, "approximate", None) == "tanh" else "gelu",
    }
    return known[type(module).__name__]


def _split(weight: Any, bias: Any, parts: int) -> list[Linear]:
    return list(
        map(Linear, np.split(_array(weight), parts), np.split(_array(bias), parts), strict=True)
    )


def _linear(module: Any) -> Linear:
    return Linear(_array(module.weight), _array(module.bias))


def _norm(module: Any) -> Norm:
    return Norm(_array(module.weight), _array(module.bias), module.eps)


def _array(tensor: Any) -> Floats:
    return np.asarray(tensor.detach())
