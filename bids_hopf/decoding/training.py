"""Training one decoder on one set of windows."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import lr_scheduler

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.devices import seeded
from bids_hopf.decoding.baseline import Linear, balancing_weights
from bids_hopf.decoding.decoder import Architecture, Decoder, answers
from bids_hopf.decoding.graphs import Graphs
from bids_hopf.decoding.pooling import Pooled, consistency_loss, top_k_loss, unit_loss
from bids_hopf.decoding.recipes import Recipe
from bids_hopf.settings import Decoding
from bids_hopf.statistics.folds import is_continuous

_STEP_RANGE = (150, 1500)  # of the default recipe, whatever the number of windows
_HALVING_EPOCHS = 10  # of the published recipes' learning rate
_GRAPHS_FOR_SCALE = 256  # enough to estimate one SD
_TINY = 1e-12  # in place of a zero SD


def train_decoder(
    graphs: Graphs,
    rows: Array,
    target: Array,
    linear: Linear,
    settings: Decoding,
    device: torch.device,
    seed: int,
) -> Decoder:
    """Train on ``rows`` and their voxel draws. ``linear`` must be fitted to the same rows."""
    architecture = Architecture(
        network=settings.decoder,
        recipe=settings.recipe,
        n_regions=graphs.n_regions,
        n_responses=graphs.response.shape[3],
        n_measured=graphs.measured.shape[2],
        n_outputs=len(linear.intercept),
    )
    with seeded(seed, device):
        model = Decoder(architecture).to(device)
        model.adopt(linear)
        values, edges = model.tensors(graphs, rows, slice(None))
        if model.recipe.guided:
            sample = values[:: max(1, len(values) // _GRAPHS_FOR_SCALE)]
            model.input_scale = 1 / model.node_features(sample).std().clamp_min(_TINY)
        for member in model.members:
            fit_network(model, member, values, edges, target[rows], settings.decoder_epochs)
    model.eval()
    if model.recipe.guided:
        fitted = model.predict(graphs, rows)
        model.network_scale.fill_(fitted.linear.std() / max(fitted.network.std(), _TINY**0.5))
    elif architecture.continuous:
        model.network_scale.fill_(target[rows].std())
    return model


def fit_network(
    model: Decoder,
    network: nn.Module,
    values: Tensor,
    edges: Tensor,
    target: Array,
    epochs: int | None,
) -> None:
    """The published recipe sees every view each epoch; the default, one per window."""
    device, recipe, n_windows = values.device, model.recipe, len(target)
    n_views = len(values) // n_windows
    loss_of = _loss(target, n_views, recipe, device)
    per_epoch = n_windows if recipe.guided else len(values)
    n_batches = max(1, round(per_epoch / recipe.batch_size))
    epochs = epochs or _default_epochs(recipe, n_batches)
    optimiser, schedule = _optimiser(network, recipe, epochs)
    network.train()
    for _ in range(epochs):
        order = torch.randperm(per_epoch, device=device)
        if recipe.guided:
            order = order * n_views + torch.randint(n_views, order.shape, device=device)
        for batch in order.tensor_split(n_batches):
            features = model.node_features(values.index_select(0, batch))
            loss = loss_of(batch, *network(features, edges.index_select(0, batch)))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()


def _loss(
    target: Array, n_views: int, recipe: Recipe, device: torch.device
) -> Callable[[Tensor, Tensor, list[Pooled]], Tensor]:
    """A function of a batch's positions among all views, and of what the network made of them."""

    def per_view(values: Array) -> Tensor:
        return torch.tensor(values, device=device).repeat_interleave(n_views, dim=0)

    continuous, wanted = is_continuous(target), per_view(answers(target).astype(np.float32))
    # The consistency loss acts within classes. A continuous target has just one.
    labels = np.zeros(len(target), dtype=int) if continuous else target
    label, one_hot = per_view(labels), per_view(answers(labels).astype(np.float32))
    balance = torch.tensor(balancing_weights(labels), dtype=torch.float32, device=device)

    def loss(batch: Tensor, outputs: Tensor, pooled: list[Pooled]) -> Tensor:
        if continuous:
            error = functional.mse_loss(outputs, wanted[batch])
        else:
            error = functional.cross_entropy(outputs, label[batch], weight=balance)
        shaping = sum(
            recipe.unit_weight * unit_loss(one) + recipe.top_k_weight * top_k_loss(one)
            for one in pooled
        )
        consistency = recipe.consistency_weight * consistency_loss(pooled[0], one_hot[batch])
        return error + shaping + consistency

    return loss


def _default_epochs(recipe: Recipe, n_batches: int) -> int:
    if not recipe.guided:
        return recipe.epochs
    return math.ceil(np.clip(recipe.epochs * n_batches, *_STEP_RANGE) / n_batches)


def _optimiser(
    network: nn.Module, recipe: Recipe, epochs: int
) -> tuple[torch.optim.Optimizer, lr_scheduler.LRScheduler]:
    kind = torch.optim.AdamW if recipe.guided else torch.optim.Adam
    optimiser = kind(
        network.parameters(), recipe.rate, weight_decay=recipe.weight_decay, fused=True
    )
    if recipe.guided:
        return optimiser, lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    return optimiser, lr_scheduler.StepLR(optimiser, _HALVING_EPOCHS, gamma=0.5)
