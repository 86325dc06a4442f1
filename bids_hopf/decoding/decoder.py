"""A trained decoder: its input scaling, its networks and the default recipe's linear path."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from bids_hopf.basics.arrays import Array
from bids_hopf.decoding.baseline import Linear
from bids_hopf.decoding.braingnn import BrainGnn
from bids_hopf.decoding.gat import Gat
from bids_hopf.decoding.graphs import Graphs
from bids_hopf.decoding.recipes import RECIPES
from bids_hopf.statistics.folds import is_continuous

_NETWORKS = {"gat": Gat, "braingnn": BrainGnn}
_GRAPHS_AT_ONCE = 32
_SAME_MEAN = 1e-3  # the mean correlations of other scans differ by ten times this or more


@dataclass(frozen=True, kw_only=True)
class Architecture:
    network: str
    recipe: str
    n_regions: int
    n_responses: int  # per region: 2 with events, else 0
    n_measured: int = 0  # values of stored measures, per region
    n_outputs: int  # one per class, or 1 for a continuous target

    @property
    def continuous(self) -> bool:
        return self.n_outputs == 1


@dataclass(frozen=True)
class Prediction:
    """``(windows, outputs)`` of logits, or of values in a continuous target's unit."""

    whole: Array
    network: Array
    linear: Array
    pooling: Array  # (windows, regions): the scores of the first pooling


class Decoder(nn.Module):
    """A region's values are its row of correlations, then its responses or stored measures."""

    mean: Tensor  # (regions, values)
    weights: Tensor  # (outputs, regions, values): the linear path, on centred values
    intercept: Tensor
    input_scale: Tensor
    network_scale: Tensor  # brings the networks' outputs to the size of the linear path's

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.recipe = RECIPES[architecture.recipe, architecture.network]
        n_regions, n_outputs = architecture.n_regions, architecture.n_outputs
        n_values = n_regions + architecture.n_responses + architecture.n_measured
        self.register_buffer("mean", torch.zeros(n_regions, n_values))
        self.register_buffer("weights", torch.zeros(n_outputs, n_regions, n_values))
        self.register_buffer("intercept", torch.zeros(n_outputs))
        self.register_buffer("input_scale", torch.ones(()))
        self.register_buffer("network_scale", torch.ones(()))
        n_features = self.node_features(self.mean[None]).shape[2]
        self.members = nn.ModuleList(
            _NETWORKS[architecture.network](n_regions, n_features, n_outputs, self.recipe.dropout)
            for _ in range(self.recipe.members)
        )

    def adopt(self, linear: Linear) -> None:
        """Take the linear path from a fit to `Graphs.flat`."""
        size = self.architecture.n_regions
        upper = np.triu_indices(size, 1)

        def by_region(flat: Array, pair_share: float) -> Tensor:
            of_pairs, of_regions = np.split(flat, [upper[0].size])
            pairs = np.zeros((size, size))
            pairs[upper] = of_pairs * pair_share
            return torch.tensor(np.hstack([pairs + pairs.T, of_regions.reshape(size, -1)]))

        self.mean.copy_(by_region(linear.mean, pair_share=1))
        # Each pair is in two rows, so each row gets half of its weight.
        weights = [by_region(row / linear.spread, pair_share=0.5) for row in linear.weights]
        self.weights.copy_(torch.stack(weights))
        self.intercept.copy_(torch.tensor(linear.intercept))

    def node_features(self, values: Tensor) -> Tensor:
        """``(graphs, regions, features)``. In the published recipe, just the correlations.

        In the guided one, each value is centred and weighted as in the linear path. A node gets
        its own correlations and measures, their sum, and the responses of all regions.
        """
        size = self.architecture.n_regions
        if not self.recipe.guided:
            return values[..., :size]
        # The classes' weights sum to zero, so the first adds nothing.
        weights = self.weights if self.architecture.continuous else self.weights[1:]
        evidence = (values[:, None] - self.mean) * weights  # (graphs, outputs, regions, values)
        n_own = size + self.architecture.n_measured
        own, responses = evidence[..., :n_own], evidence[..., n_own:]
        shared = responses.flatten(2)[:, :, None].expand(-1, -1, size, -1) / size**0.5
        features = torch.cat([own, own.sum(3, keepdim=True), shared], 3)
        return features.transpose(1, 2).flatten(2) * self.input_scale

    def forward(self, values: Tensor, edges: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The fields of a `Prediction`, in order."""
        features = self.node_features(values)
        members = [member(features, edges) for member in self.members]
        network = torch.stack([outputs for outputs, _ in members]).mean(0)
        pooling = torch.stack([pooled[0].logit.sigmoid() for _, pooled in members]).mean(0)
        linear = (values - self.mean).flatten(1) @ self.weights.flatten(1).T + self.intercept
        if self.architecture.continuous:
            network = scaled = self.intercept + self.network_scale * network
        else:
            network = network - network.mean(1, keepdim=True)
            scaled = self.network_scale * network
        whole = (scaled + linear) / 2 if self.recipe.guided else network
        return whole, network, linear, pooling

    def tensors(
        self, graphs: Graphs, rows: Array, views: slice = slice(1)
    ) -> tuple[Tensor, Tensor]:
        """Values and edges on the device, a window's views in a row."""
        values = torch.from_numpy(graphs.values(rows, views)).flatten(0, 1)
        edges = torch.from_numpy(graphs.edges[rows, views]).flatten(0, 1)
        return values.to(self.mean.device), edges.to(self.mean.device)

    @torch.no_grad()
    def predict(self, graphs: Graphs, rows: Array) -> Prediction:
        batches = [self(*self.tensors(graphs, part)) for part in _batches(rows)]
        whole, network, linear, pooling = (
            torch.cat(parts).cpu().numpy() for parts in zip(*batches, strict=True)
        )
        return Prediction(whole=whole, network=network, linear=linear, pooling=pooling)

    def was_centred_on(self, graphs: Graphs) -> bool:
        """Whether these very graphs were its training set."""
        upper = np.triu_indices(graphs.n_regions, 1)
        mean = graphs.correlation[:, 0].mean(axis=0, dtype=float)
        return np.allclose(mean[upper], self.mean.cpu().numpy()[upper], atol=_SAME_MEAN)

    def contributions(self, graphs: Graphs, rows: Array, direction: Array) -> Array:
        """``(windows, regions)``: gradient times input, towards the right answer.

        ``direction`` is ``(all windows, outputs)``, as `answers` gives it. On held-out graphs the
        result averages to zero for a region that carries no information. A correlation's share is
        split between its two regions.
        """
        size, shares = self.architecture.n_regions, []
        for part in _batches(rows):
            values, edges = self.tensors(graphs, part)
            outputs = self(values.requires_grad_(), edges)[0]
            rightness = (outputs * outputs.new_tensor(direction[part])).sum()
            share = torch.autograd.grad(rightness, values)[0] * (values.detach() - self.mean)
            pairs = share[..., :size]
            shares.append((pairs.sum(1) + pairs.sum(2)) / 2 + share[..., size:].sum(2))
        return torch.cat(shares).cpu().numpy()


def answers(target: Array) -> Array:
    """``(windows, outputs)``: classes as one-hot rows, or a continuous target as z-scores."""
    if is_continuous(target):
        return ((target - target.mean()) / target.std())[:, None]
    return np.eye(target.max() + 1)[target]


def _batches(rows: Array) -> list[Array]:
    return np.array_split(rows, math.ceil(len(rows) / _GRAPHS_AT_ONCE))
