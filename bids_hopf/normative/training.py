"""Training the autoencoders on controls, and their reconstruction errors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from bids_hopf.arrays import Array, Mask
from bids_hopf.devices import seeded
from bids_hopf.normative.autoencoder import TARGET_WEIGHTS, Autoencoders
from bids_hopf.normative.encoder import Encoder
from bids_hopf.normative.graphs import Batch, Graphs
from bids_hopf.normative.optimisation import BATCH_SIZE, optimise
from bids_hopf.settings import Autoencoder

# Per graph, relation and step. A sample gives the same expected loss as all the edges.
_EDGE_SAMPLES = 24


def train_autoencoders(
    encoder: Encoder, graphs: Graphs, trains_on: Mask, settings: Autoencoder, seed: int
) -> tuple[Autoencoders, Tensor]:
    """One copy per row of ``trains_on``, which marks its graphs. Also gives the loss per epoch."""
    device = graphs.targets.device
    allowed = torch.tensor(trains_on, dtype=torch.float32, device=device)
    weights = torch.tensor(TARGET_WEIGHTS, device=device)

    def loss_of(chosen: list[int]) -> Tensor:
        batch = graphs.batch(chosen)
        hidden = encoder(batch.x + 0.1 * torch.randn_like(batch.x), batch).flatten(0, 1)
        losses = _node_loss(model, hidden, batch, weights)
        if len(batch.row) and settings.edge_weight:
            losses = losses + settings.edge_weight * _edge_loss(model, hidden, batch)
        used = torch.stack([allowed[:, i] for i in chosen], dim=1)
        return (losses * used).sum(1) / used.sum(1).clamp_min(1)

    with seeded(seed, device):
        model = Autoencoders(len(trains_on), graphs.n_rows // graphs.n_regions, settings).to(device)
        model.scaling = _target_scaling(graphs.targets, allowed)
        encoder.train()  # its dropout is part of the noise
        epochs = settings.training_epochs
        history = optimise(model, loss_of, len(graphs), epochs, 1e-3, seed, "Training on controls")
        encoder.eval()
    return model.requires_grad_(False), history


def _target_scaling(targets: Tensor, allowed: Tensor) -> Tensor:
    values = targets.double()
    count, first, second = (
        allowed.double() @ moment.nansum(1) for moment in (values * 0 + 1, values, values**2)
    )
    mean = first / count.clamp_min(1)
    spread = (second / count.clamp_min(1) - mean**2).clamp_min(0).sqrt()
    return torch.stack([mean, torch.where(spread > 1e-6, spread, 1)]).float()[..., None]


def _node_loss(model: Autoencoders, hidden: Tensor, batch: Batch, weights: Tensor) -> Tensor:
    """``(copies, graphs)``: weighted MSE, plus the error in each graph's mean and SD of ``a``."""
    shape = (-1, len(weights), *batch.targets.shape[:2])
    known = batch.targets.isfinite().permute(2, 0, 1).contiguous().float()
    share = known / known.sum(2, keepdim=True).clamp_min(1)
    truth = model.standardise(batch.targets.nan_to_num().flatten(0, 1)).view(shape)
    rebuilt = model(hidden)[1].view(shape)
    loss = weights @ ((rebuilt - truth).square() * share).sum(3) / len(weights)
    both = torch.stack([rebuilt[:, 0], truth[:, 0]])
    mean = (both * share[0]).sum(3, keepdim=True)
    spread = (((both - mean).square() * share[0]).sum(3) + 1e-8).sqrt()
    return loss + 0.1 * ((mean[0] - mean[1])[..., 0].square() + (spread[0] - spread[1]).square())


def sample_pairs(batch: Batch) -> tuple[Tensor, Tensor]:
    """Edges, then non-edges, drawn within each graph and relation.

    Gives the nodes ``(graphs, relations, 2, samples, 2)``, source first, and which draws are valid.
    """
    n_graphs, size = batch.present.shape
    offsets, source = batch.adjacency.crow_indices(), batch.adjacency.col_indices()
    start, end = (bound.view(n_graphs, -1, 1) for bound in (offsets[:-1:size], offsets[size::size]))
    draws = torch.rand(3, *start.shape[:2], _EDGE_SAMPLES, device=source.device)
    picked = (start + (draws[0] * (end - start)).long()).clamp_max(len(source) - 1)
    first_node = size * torch.arange(n_graphs, device=source.device).view(-1, 1, 1)
    edges = (
        torch.stack([source[picked] % size, batch.row[picked] % size], -1) + first_node[..., None]
    )

    sources, targets = (draws[1:] * size).long().clamp_max(size - 1)
    first_row = size * torch.arange(start.numel(), device=source.device).view_as(start)
    keys = batch.row.long() * (n_graphs * size) + source
    wanted = (first_row + targets) * (n_graphs * size) + first_node + sources
    linked = keys[torch.searchsorted(keys, wanted).clamp_max(len(keys) - 1)] == wanted
    others = torch.stack([sources, targets], -1) + first_node[..., None]
    absent = ~linked & (sources != targets) & batch.present.flatten()[others].all(-1)
    valid = torch.stack([torch.ones_like(absent), absent], 2) & (end > start)[..., None]
    return torch.stack([edges, others], 2), valid


def _edge_loss(model: Autoencoders, hidden: Tensor, batch: Batch) -> Tensor:
    """``(copies, graphs)``: cross-entropy, with edges and non-edges weighing equally."""
    ends, valid = (part.transpose(0, 1) for part in sample_pairs(batch))
    logits = model.edge_logits(hidden, ends.flatten(1, 3)).view(-1, *valid.shape)
    sign = torch.arange(-1, 2, 2, device=hidden.device)[:, None]
    share = valid / valid.sum(-1, keepdim=True).clamp_min(1)
    return (functional.softplus(sign * logits) * share).sum(-1).mean((1, 3))


@torch.no_grad()
def reconstruction_errors(
    encoder: Encoder, model: Autoencoders, graphs: Graphs, own_copy: Array
) -> tuple[Array, Array]:
    """Errors without noise or dropout.

    Gives the weighted mean over regions and all seven targets ``(copies, graphs)``, and the
    published ``2 da^2 + dw^2 + dchi2^2`` of each graph's own copy ``(graphs, regions)``.
    """
    weights = torch.tensor(TARGET_WEIGHTS, device=graphs.targets.device)[:, None, None]
    overall, regional = [], []
    for start in range(0, len(graphs), BATCH_SIZE):
        chosen = range(start, min(start + BATCH_SIZE, len(graphs)))
        batch = graphs.batch(chosen)
        rebuilt = model(encoder(batch.x, batch).flatten(0, 1))[1]
        errors = (rebuilt - model.standardise(batch.targets.flatten(0, 1))).square()
        errors = errors.view(*errors.shape[:2], len(chosen), -1) * weights
        overall.append(errors.nanmean(3).nanmean(1))
        regional += [errors[int(own_copy[i]), :3, i - start].sum(0) for i in chosen]
    return (
        torch.cat(overall, 1).cpu().numpy().astype(np.float64),
        torch.stack(regional).cpu().numpy().astype(np.float64),
    )
