"""Attention over several relations.

    h'_t = b + sum_r softmax(mix)_r sum_{s -> t in r} alpha_st max(|e_st|, 0.01) W_r h_s
    alpha_st = softmax_s LeakyReLU_0.2(v_r . [W_r h_s, W_r h_t, e_st])

The logit splits into one scalar per source and one per target, and the projection commutes with
the sum, so no feature vector is ever gathered per edge.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.inits import glorot

from bids_hopf.normative.graphs import Batch


def _bag_sum(x: Tensor, index: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    return functional.embedding_bag(
        index, x, offsets, mode="sum", per_sample_weights=weight, include_last_offset=True
    )


class _WeightedSum(torch.autograd.Function):
    """A CSR product whose gradient reuses the batch's sort by source. torch's sorts anew."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, batch: Batch) -> Tensor:
        ctx.batch = batch
        ctx.save_for_backward(x, weight)
        adjacency = batch.adjacency
        return _bag_sum(
            x.detach(), adjacency.col_indices(), adjacency.crow_indices(), weight.detach()
        )

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (x, weight), batch, upstream = ctx.saved_tensors, ctx.batch, upstream.contiguous()
        for_weight = torch.sparse.sampled_addmm(batch.adjacency, upstream, x.T, beta=0).values()
        if not ctx.needs_input_grad[0]:
            return None, for_weight, None
        order, offsets = batch.by_source
        rows, weights = batch.row.index_select(0, order), weight.index_select(0, order)
        return _bag_sum(upstream, rows, offsets, weights), for_weight, None


class RelationalAttention(MessagePassing):
    def __init__(self, n_in: int, n_out: int, n_relations: int, dropout: float = 0.1) -> None:
        super().__init__(aggr="sum")
        self.dropout = dropout
        self.weight = nn.Parameter(torch.empty(n_relations, n_in, n_out))
        self.attention = nn.Parameter(torch.empty(n_relations, 2 * n_out + 1, 1))
        self.mix = nn.Parameter(torch.zeros(n_relations))
        self.bias = nn.Parameter(torch.zeros(n_out))
        glorot(self.weight)
        glorot(self.attention)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        """``(graphs, regions, n_in)`` to ``(graphs, regions, n_out)``."""
        n_graphs, n_regions, n_in = x.shape
        n_relations, _, n_out = self.weight.shape
        if not len(batch.row):
            return self.bias.expand(n_graphs, n_regions, n_out)
        weight, total = self._edge_weights(x, batch)
        # propagate_type: (x: Tensor, weight: Tensor, batch: Batch)
        summed = self.propagate(batch.adjacency, x=x.reshape(-1, n_in), weight=weight, batch=batch)
        summed = (summed * total.reciprocal()[:, None]).view(n_graphs, n_relations, n_regions, n_in)
        mixed = self.mix.softmax(0)[:, None, None] * self.weight
        return summed.transpose(1, 2).flatten(2) @ mixed.flatten(0, 1) + self.bias

    def message_and_aggregate(
        self, adjacency: Tensor, x: Tensor, weight: Tensor, batch: Batch
    ) -> Tensor:
        return _WeightedSum.apply(x, weight, batch)

    def _edge_weights(self, x: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each edge's weight before the softmax's division, and each row's divisor."""
        n_relations, _, n_out = self.weight.shape
        n_regions, adjacency = x.shape[1], batch.adjacency
        offsets, strength = adjacency.crow_indices(), adjacency.values()
        ends = self.weight @ self.attention[:, :-1].view(n_relations, 2, n_out).mT
        scores = x.unsqueeze(1) @ ends  # (graphs, relations, regions, 2), in the order of rows
        slope = self.attention[:, -1].expand(len(x), n_relations, n_regions)
        logit = scores[..., 0].flatten().index_select(0, batch.source_row)
        logit += scores[..., 1].flatten().index_select(0, batch.row)
        logit.addcmul_(slope.flatten().index_select(0, batch.row), strength)
        logit = functional.leaky_relu(logit, 0.2)
        peak = torch.segment_reduce(logit.detach(), "max", offsets=offsets, unsafe=True)
        attention = (logit - peak.index_select(0, batch.row)).exp_()
        # The peak contributes 1, so the floor matters only in rows without edges.
        total = torch.segment_reduce(attention, "sum", offsets=offsets, unsafe=True).clamp_min(0.5)
        size = batch.edge_sizes
        return attention * (dropout(size, self.dropout) if self.training else size), total


def dropout(x: Tensor, rate: float) -> Tensor:
    """As torch's, from 16 random bits per element: four times faster on a CPU."""
    bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64, device=x.device).random_(
        -(2**63), None
    )
    draws = bits.view(torch.int16)[: x.numel()].view(x.shape).to(x.dtype)
    return x * draws.sub_(round(65536 * (rate - 0.5)) - 1).clamp_(0, 1).div_(1 - rate)
