"""Scoring only the close rivals through the text tower, in training and in serving alike.

A class's anchor is its classifier under the base session's mean bias. Anchors are the same for
every frame, so their logits cost one product, and they say which classes are worth exact scores.
"""

import torch
from torch import Tensor


def close_rivals(logits: Tensor, margin: float, most: int) -> Tensor:
    """A mask of each frame's best classes, down to `margin` below the leader."""
    best, classes = logits.topk(min(most, logits.shape[1]), dim=1)
    close = best > best[:, :1] - margin
    return torch.zeros_like(logits, dtype=torch.bool).scatter(1, classes, close)


def corrected(logits: Tensor, listed: Tensor, scaled_x: Tensor, classifiers: Tensor) -> Tensor:
    """Anchor logits, with exact ones where `listed`. Each such place has a row of `classifiers`.

    A frame's bias also moves all of its logits together. The unlisted classes follow that shift.
    """
    exact = (classifiers * scaled_x[listed.nonzero()[:, 0]]).sum(dim=1)
    change = torch.zeros_like(logits).masked_scatter(listed, exact - logits[listed])
    shift = change.sum(dim=1, keepdim=True) / listed.sum(dim=1, keepdim=True).clamp(min=1)
    return logits + torch.where(listed, change, shift)
