"""Scans as three-relation graphs, kept on the device and batched without synchronising with it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions
from bids_hopf.normative.edges import distance_edges, distance_prior
from bids_hopf.normative.scans import Scan

warnings.filterwarnings("ignore", "Sparse (CSR tensor support is in beta|invariant checks)")


@dataclass(frozen=True)
class GraphPlan:
    """What every graph of a model has in common."""

    regions: Regions
    relations: tuple[str, ...]
    distance_scale_mm: float

    @property
    def n_inputs(self) -> int:
        return 3 + len(self.regions.network_names)

    def prior(self) -> Array | None:
        coordinates = self.regions.coordinates_mm
        return None if coordinates is None else distance_prior(coordinates, self.distance_scale_mm)


@dataclass(frozen=True)
class Batch:
    """Graphs of equal size. Edges are sorted by their row: (graph, relation, target)."""

    x: Tensor  # (graphs, regions, inputs)
    targets: Tensor  # (graphs, regions, 7), NaN where missing
    adjacency: Tensor  # CSR, (rows, nodes), holding the edge weights
    row: Tensor
    source_row: Tensor  # (graph, relation, source)
    by_source: tuple[Tensor, Tensor] | None  # edge order and offsets; only for gradients

    @cached_property
    def edge_sizes(self) -> Tensor:
        return self.adjacency.values().abs().clamp_min_(0.01)

    @cached_property
    def edge_keys(self) -> Tensor:
        """One sorted number per edge, to look pairs up in."""
        return self.row * self.adjacency.shape[1] + self.adjacency.col_indices()

    @cached_property
    def present(self) -> Tensor:
        return self.targets[..., 0].isfinite()

    def sum_by_row(self, values: Tensor) -> Tensor:
        matrix = self.adjacency
        return _csr(matrix.crow_indices(), matrix.col_indices(), values, matrix.shape).mv(
            values.new_ones(matrix.shape[1])
        )


class Graphs:
    def __init__(
        self,
        scans: Sequence[Scan],
        plan: GraphPlan,
        scaling: Array,
        device: torch.device,
        differentiable: bool = False,
    ) -> None:
        """``scaling`` holds the mean and SD of the three features, from the simulation."""
        self.n_regions, self.n_rows = len(plan.regions), len(plan.relations) * len(plan.regions)
        networks = plan.regions.membership.argmax(axis=1)
        features = (np.array([scan.features for scan in scans]) - scaling[0]) / scaling[1]
        strengths = np.array([region_strengths(scan, networks) for scan in scans])
        if "plv" not in plan.relations:
            strengths[..., [0, 3]] = np.nan
        if "mvar" not in plan.relations:
            strengths[..., [1, 2]] = np.nan
        self.targets = torch.tensor(np.dstack([features, strengths]), dtype=torch.float32).to(
            device
        )
        self._networks = torch.tensor(plan.regions.membership, dtype=torch.float32, device=device)
        prior = plan.prior()
        shared = None if prior is None else distance_edges(prior)
        self._edges = []
        for scan in scans:
            edges = scan.edges | ({"distance": shared.among(scan.present)} if shared else {})
            parts = [edges[name] for name in plan.relations]
            rows = [part.target + np.int32(r * self.n_regions) for r, part in enumerate(parts)]
            row = np.concatenate([np.empty(0, np.int32), *rows])
            source = np.concatenate([np.empty(0, np.int32), *(part.source for part in parts)])
            source_row = row - row % self.n_regions + source
            weight = np.concatenate([np.empty(0, np.float32), *(part.weight for part in parts)])
            degree = np.bincount(row, minlength=self.n_rows).astype(np.int32)
            arrays = [row, source_row, source, weight, degree]
            if differentiable:
                arrays.append(np.argsort(source, kind="stable").astype(np.int32))
                arrays.append(np.bincount(source, minlength=self.n_regions).astype(np.int32))
            self._edges.append([torch.from_numpy(array).to(device) for array in arrays])

    def __len__(self) -> int:
        return len(self._edges)

    def batch(self, chosen: Sequence[int]) -> Batch:
        parts = zip(*(self._edges[i] for i in chosen), strict=True)
        row, source_row, source, weight, degree, *transposed = parts
        targets = torch.stack([self.targets[i] for i in chosen])
        x = torch.cat(
            [targets[..., :3].nan_to_num(), self._networks.expand(len(chosen), -1, -1)], 2
        )
        columns = _joined(source, [self.n_regions] * len(chosen))
        shape = (len(chosen) * self.n_rows, len(chosen) * self.n_regions)
        adjacency = _csr(_offsets(degree), columns, torch.cat(weight), shape)
        by_source = None
        if transposed:
            order = _joined(transposed[0], [len(r) for r in row])
            by_source = order.long(), _offsets(transposed[1]).long()
        rows = [_joined(part, [self.n_rows] * len(chosen)).long() for part in (row, source_row)]
        return Batch(x, targets, adjacency, rows[0], rows[1], by_source)


def region_strengths(scan: Scan, networks: Array) -> Array:
    """``(regions, 4)``: PLV strength, MVAR in- and out-strength, mean within-network PLV."""
    size, n_present = len(scan.features), scan.present.sum()
    locking = inward = outward = within_network = np.full(size, np.nan)
    if plv := scan.edges.get("plv"):
        locking = np.bincount(plv.target, plv.weight, size) / n_present
        within = networks[plv.source] == networks[plv.target]
        total = np.bincount(plv.target, plv.weight * within, size)
        within_network = total / np.maximum(np.bincount(plv.target, within, size), 1)
    if mvar := scan.edges.get("mvar"):
        inward = np.bincount(mvar.target, np.abs(mvar.weight), size) / n_present
        outward = np.bincount(mvar.source, np.abs(mvar.weight), size) / n_present
    return np.where(scan.present, [locking, inward, outward, within_network], np.nan).T


def _csr(offsets: Tensor, columns: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    return torch.sparse_csr_tensor(offsets, columns, values, tuple(shape), check_invariants=False)


def _joined(parts: Sequence[Tensor], sizes: list[int]) -> Tensor:
    starts = np.cumsum([0, *sizes]).tolist()
    return torch.cat([part + start for part, start in zip(parts, starts, strict=False)])


def _offsets(counts: Sequence[Tensor]) -> Tensor:
    return torch.nn.functional.pad(torch.cat(list(counts)).cumsum(0, dtype=torch.int32), (1, 0))
