"""Top-k pooling on dense batches, and the losses that shape it.

Dropped nodes are masked, not removed, so that scores stay in region order.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

BARRED = 1e9  # taken from a logit, so that it never wins a maximum or a softmax
_TINY_VARIANCE = 1e-8


@dataclass(frozen=True)
class Pooled:
    x: Tensor  # (graphs, regions, width), gated, zero where dropped
    logit: Tensor  # (graphs, regions); its sigmoid is the score
    kept: Tensor
    offered: Tensor  # the nodes that entered this pooling
    projection: Tensor

    def readout(self) -> Tensor:
        """Max and mean over the kept nodes."""
        highest = (self.x - BARRED * (1 - self.kept)[..., None]).amax(1)
        return torch.cat([highest, self.x.sum(1) / self.kept.sum(1, keepdim=True)], 1)


class TopKPooling(nn.Module):
    """Keeps ``n_kept`` nodes by their projection on a learned vector, gated by its sigmoid."""

    def __init__(self, width: int, n_kept: int, standardise: bool) -> None:
        super().__init__()
        self.n_kept, self.standardise = n_kept, standardise
        self.projection = nn.Parameter((2 * torch.rand(width) - 1) / width**0.5)

    def forward(self, x: Tensor, offered: Tensor) -> Pooled:
        logit = x @ (self.projection / self.projection.norm())
        if self.standardise:
            share = offered / offered.sum(1, keepdim=True)
            logit = logit - (logit * share).sum(1, keepdim=True)
            logit = logit / ((logit.square() * share).sum(1, keepdim=True) + _TINY_VARIANCE).sqrt()
        best = (logit.detach() - BARRED * (1 - offered)).topk(self.n_kept, sorted=False).indices
        kept = torch.zeros_like(logit).scatter_(1, best, 1.0)
        gated = x * (logit.sigmoid() * kept)[..., None]
        return Pooled(x=gated, logit=logit, kept=kept, offered=offered, projection=self.projection)


def unit_loss(pooled: Pooled) -> Tensor:
    """Keeps the projection at length 1, since the scores do not depend on its length."""
    return (pooled.projection.norm() - 1).square()


def top_k_loss(pooled: Pooled) -> Tensor:
    """Pushes kept nodes' scores to 1 and dropped nodes' to 0."""
    each = functional.binary_cross_entropy_with_logits(pooled.logit, pooled.kept, reduction="none")
    return (each * pooled.offered).sum() / pooled.offered.sum()


def consistency_loss(pooled: Pooled, classes: Tensor) -> Tensor:
    """The variance of each region's score across a class's graphs. ``classes`` is one-hot."""
    score, share = pooled.logit.sigmoid(), classes.T / classes.sum(0).clamp_min(1)[:, None]
    return (share @ score.square() - (share @ score).square()).mean(1).sum()
