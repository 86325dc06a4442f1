"""A trained decoder: its input scaling, its networks and the default recipe's linear path."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.model_files import load_model, save_model
from bids_hopf.decoding.baseline import Linear
from bids_hopf.decoding.braingnn import BrainGnn
from bids_hopf.decoding.gat import Gat
from bids_hopf.decoding.graphs import Graphs
from bids_hopf.decoding.recipes import RECIPES

_NETWORKS = {"gat": Gat, "braingnn": BrainGnn}
_GRAPHS_AT_ONCE = 32


def linear_features(graphs: Graphs, rows: Array) -> list[Array]:
    """The same numbers that the network sees, flat: each pair's correlation, and the responses."""
    upper = np.triu_indices(graphs.correlation.shape[2], 1)
    return [graphs.correlation[rows, 0][:, *upper], graphs.response[rows, 0].reshape(len(rows), -1)]


class Classifier(nn.Module):
    # A region's values are its row of correlations, then its responses.
    mean: Tensor  # (regions, values)
    weights: Tensor  # (classes, regions, values): the linear path, on centred values
    intercept: Tensor
    input_scale: Tensor
    network_scale: Tensor  # brings the networks' logits to the size of the linear path's

    def __init__(
        self, decoder: str, recipe: str, n_regions: int, n_responses: int, n_classes: int
    ) -> None:
        super().__init__()
        self.arguments = [decoder, recipe, n_regions, n_responses, n_classes]
        self.recipe = RECIPES[recipe, decoder]
        guided_width = (n_classes - 1) * (n_regions * (1 + n_responses) + 1)
        width = guided_width if self.recipe.guided else n_regions
        self.members = nn.ModuleList(
            _NETWORKS[decoder](n_regions, width, n_classes, self.recipe.dropout)
            for _ in range(self.recipe.members)
        )
        self.register_buffer("mean", torch.zeros(n_regions, n_regions + n_responses))
        self.register_buffer("weights", torch.zeros(n_classes, *self.mean.shape))
        self.register_buffer("intercept", torch.zeros(n_classes))
        self.register_buffer("input_scale", torch.ones(()))
        self.register_buffer("network_scale", torch.ones(()))

    def adopt(self, linear: Linear) -> None:
        size = len(self.mean)
        upper = np.triu_indices(size, 1)

        def by_region(flat: Array, pair_share: float) -> Tensor:
            pairs = np.zeros((size, size))
            pairs[upper] = flat[: upper[0].size] * pair_share
            return torch.tensor(
                np.hstack([pairs + pairs.T, flat[upper[0].size :].reshape(size, -1)])
            )

        self.mean.copy_(by_region(linear.mean, 1))
        self.weights.copy_(torch.stack([by_region(w / linear.spread, 0.5) for w in linear.weights]))
        self.intercept.copy_(torch.tensor(linear.intercept))

    def node_features(self, values: Tensor) -> Tensor:
        """Guided: a node's weighted correlations, their sum, and all weighted responses."""
        size = len(self.mean)
        if not self.recipe.guided:
            return values[..., :size]
        evidence = (values[:, None] - self.mean) * self.weights[1:]
        responses = evidence[..., size:].flatten(2)[:, :, None].expand(-1, -1, size, -1) / size**0.5
        parts = [evidence[..., :size], evidence[..., :size].sum(3, keepdim=True), responses]
        return torch.cat(parts, 3).transpose(1, 2).flatten(2) * self.input_scale

    def paths(self, values: Tensor, edges: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of the networks and of the linear path, and the first pooling's scores."""
        x = self.node_features(values)
        outputs = [member(x, edges) for member in self.members]
        network = torch.stack([logits for logits, _ in outputs]).mean(0)
        linear = (values - self.mean).flatten(1) @ self.weights.flatten(1).T + self.intercept
        scores = torch.stack([pooled[0].logit.sigmoid() for _, pooled in outputs]).mean(0)
        return network - network.mean(1, keepdim=True), linear, scores

    def combine(self, network: Tensor, linear: Tensor) -> Tensor:
        return (self.network_scale * network + linear) / 2 if self.recipe.guided else network

    def tensors(
        self, graphs: Graphs, rows: Array, views: slice = slice(1)
    ) -> tuple[Tensor, Tensor]:
        """Values and edges on the device, a window's views in a row."""
        values = np.concatenate([graphs.correlation[rows, views], graphs.response[rows, views]], 3)
        values_t, edges_t = torch.from_numpy(values), torch.from_numpy(graphs.edges[rows, views])
        return values_t.flatten(0, 1).to(self.mean.device), edges_t.flatten(0, 1).to(
            self.mean.device
        )

    @torch.no_grad()
    def predict(self, graphs: Graphs, rows: Array) -> dict[str, Array]:
        """Logits of the whole (``logits``) and of each path, and ``pooling`` scores."""
        batches = [self.paths(*self.tensors(graphs, part)) for part in _batches(rows)]
        network, linear, pooling = (torch.cat(column) for column in zip(*batches, strict=True))
        named = {"network": network, "linear": linear, "pooling": pooling}
        named["logits"] = self.combine(network, linear)
        return {name: value.cpu().numpy() for name, value in named.items()}

    def contributions(self, graphs: Graphs, rows: Array, labels: Array) -> Array:
        """``(windows, regions)``: gradient times input of the true class's logit.

        On held-out graphs this averages to zero for a region that carries no information.
        A correlation's share is split between its two regions.
        """
        size, shares = len(self.mean), []
        for part in _batches(rows):
            values, edges = self.tensors(graphs, part)
            logits = self.combine(*self.paths(values.requires_grad_(), edges)[:2])
            truth = torch.tensor(labels[part], device=values.device)[:, None]
            share = torch.autograd.grad(logits.gather(1, truth).sum(), values)[0]
            share = share * (values.detach() - self.mean)
            pairs = share[..., :size]
            shares.append((pairs.sum(1) + pairs.sum(2)) / 2 + share[..., size:].sum(2))
        return torch.cat(shares).cpu().numpy()

    def save(self, folder: Path, provenance: dict[str, Any]) -> None:
        content = {
            "arguments": self.arguments,
            "state": self.state_dict(),
            "provenance": provenance,
        }
        save_model(folder, "decode", content)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> tuple["Classifier", dict[str, Any]]:
        stored = load_model(folder, "decode")
        model = cls(*stored["arguments"])
        model.load_state_dict(
            {name: torch.tensor(value) for name, value in stored["state"].items()}
        )
        return model.to(device).eval(), stored["provenance"]


def _batches(rows: Array) -> list[Array]:
    return np.array_split(rows, -(-len(rows) // _GRAPHS_AT_ONCE))
