"""Training one decoder on one set of windows."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.devices import seeded
from bids_hopf.decoding.baseline import Linear, balancing_weights
from bids_hopf.decoding.classifier import Classifier
from bids_hopf.decoding.graphs import Graphs
from bids_hopf.decoding.pooling import consistency_loss, top_k_loss, unit_loss
from bids_hopf.decoding.recipes import Recipe
from bids_hopf.settings import Decoding

_STEP_RANGE = (150, 1500)  # of the default recipe, whatever the number of windows


def train_classifier(
    graphs: Graphs,
    rows: Array,
    labels: Array,
    linear: Linear,
    settings: Decoding,
    device: torch.device,
    seed: int,
) -> Classifier:
    """Train on ``rows`` and their voxel draws. ``linear`` must be fitted to the same rows."""
    n_regions, n_responses = graphs.response.shape[2:]
    with seeded(seed, device):
        shape = (n_regions, n_responses, len(linear.intercept))
        model = Classifier(settings.decoder, settings.recipe, *shape).to(device)
        model.adopt(linear)
        values, edges = model.tensors(graphs, rows, slice(None))
        if model.recipe.guided:
            sample = values[:: max(1, len(values) // 256)]
            model.input_scale = 1 / model.node_features(sample).std().clamp_min(1e-12)
        for member in model.members:
            fit_network(model, member, values, edges, labels[rows], settings.decoder_epochs)
    model.eval()
    if model.recipe.guided:
        fitted = model.predict(graphs, rows)
        model.network_scale.fill_(fitted["linear"].std() / max(fitted["network"].std(), 1e-6))
    return model


def fit_network(
    model: Classifier,
    network: nn.Module,
    values: Tensor,
    edges: Tensor,
    labels: Array,
    epochs: int | None,
) -> None:
    """The published recipe sees every view each epoch; the default, one per window."""
    device, recipe, n_windows = values.device, model.recipe, len(labels)
    n_views = len(values) // n_windows
    truth = torch.tensor(labels, device=device).repeat_interleave(n_views)
    balance = torch.tensor(balancing_weights(labels), dtype=torch.float32, device=device)
    one_hot = torch.eye(len(balance), device=device)[truth]
    per_epoch = n_windows if recipe.guided else len(values)
    n_batches = max(1, round(per_epoch / recipe.batch_size))
    optimiser, schedule, epochs = _optimiser(network, recipe, epochs, n_batches)
    unit, top_k, consistency = recipe.loss_weights
    network.train()
    for _ in range(epochs):
        order = torch.randperm(per_epoch, device=device)
        if recipe.guided:
            order = order * n_views + torch.randint(n_views, order.shape, device=device)
        for batch in order.tensor_split(n_batches):
            x = model.node_features(values.index_select(0, batch))
            logits, pooled = network(x, edges.index_select(0, batch))
            loss = functional.cross_entropy(logits, truth[batch], weight=balance)
            loss = loss + sum(unit * unit_loss(p) + top_k * top_k_loss(p) for p in pooled)
            loss = loss + consistency * consistency_loss(pooled[0], one_hot[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()


def _optimiser(
    network: nn.Module, recipe: Recipe, epochs: int | None, n_batches: int
) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler, int]:
    kind = torch.optim.AdamW if recipe.guided else torch.optim.Adam
    optimiser = kind(
        network.parameters(), recipe.rate, weight_decay=recipe.weight_decay, fused=True
    )
    if not recipe.guided:
        return (
            optimiser,
            torch.optim.lr_scheduler.StepLR(optimiser, 10, 0.5),
            epochs or recipe.epochs,
        )
    epochs = epochs or int(np.ceil(np.clip(recipe.epochs * n_batches, *_STEP_RANGE) / n_batches))
    return optimiser, torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs), epochs
