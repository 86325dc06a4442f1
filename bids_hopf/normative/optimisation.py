"""The loop that both training stages use: AdamW, cosine decay, batches of 8, clipping at 1."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from bids_hopf.progress import tracked

BATCH_SIZE = 8


def optimise(
    module: nn.Module,
    loss_of: Callable[[list[int]], Tensor],
    n_graphs: int,
    epochs: int,
    rate: float,
    seed: int,
    description: str,
) -> Tensor:
    """Returns the loss per epoch. With a loss per copy, parameters have a leading copy axis."""
    parameters = list(module.parameters())
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    rng, history = np.random.default_rng(seed), []
    module.train()
    for _ in tracked(range(epochs), description):
        order, losses = rng.permutation(n_graphs).tolist(), []
        for start in range(0, n_graphs, BATCH_SIZE):
            optimiser.zero_grad()
            loss = loss_of(order[start : start + BATCH_SIZE])
            loss.sum().backward()
            gradients = [p.grad.view(loss.numel(), -1) for p in parameters if p.grad is not None]
            norms = torch.cat(gradients, dim=1).norm(dim=1, keepdim=True)
            factor = 1 / norms.clamp_min(1)
            for gradient in gradients:
                gradient *= factor
            optimiser.step()
            losses.append(loss.detach())
        schedule.step()
        history.append(torch.stack(losses).mean(0))
    module.eval()
    return torch.stack(history)
