"""The network-based statistic: connected sets of strong edges, judged by their size."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bids_hopf.basics.arrays import Array, Mask

_GRAPHS_AT_ONCE = 500  # bounds the memory, and still spreads the cost of a call


@dataclass(frozen=True)
class Edges:
    """The two regions of each column. An edge is strong if its ``|t|`` is over ``threshold``."""

    source: Array
    target: Array
    threshold: float

    def components(self, strong: Mask) -> Array:
        """Each edge's component, numbered from 1 by falling size; 0 for a weak edge."""
        chosen = np.flatnonzero(strong)
        labels = self._label(np.zeros_like(chosen), chosen, graphs=1)
        _, component, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        rank = np.argsort(np.argsort(-sizes, kind="stable"))
        numbers = np.zeros(strong.size, dtype=int)
        numbers[chosen] = rank[component] + 1
        return numbers

    def largest_components(self, strong: sparse.csr_array) -> Array:
        """The most edges in one component, for each row of ``(graphs, edges)``."""
        largest = np.zeros(strong.shape[0], dtype=int)
        for start in range(0, largest.size, _GRAPHS_AT_ONCE):
            batch = strong[start : start + _GRAPHS_AT_ONCE]
            graph, edge = batch.nonzero()
            labels = self._label(graph, edge, graphs=batch.shape[0])
            np.maximum.at(largest, start + graph, np.bincount(labels)[labels])
        return largest

    def _label(self, graph: Array, edge: Array, graphs: int) -> Array:
        """Many graphs are searched as one, each with its own copy of the regions."""
        regions = int(max(self.source.max(), self.target.max())) + 1
        source, target = graph * regions + self.source[edge], graph * regions + self.target[edge]
        size = graphs * regions
        links = sparse.csr_array((np.ones(edge.size), (source, target)), shape=(size, size))
        return np.asarray(connected_components(links, directed=False)[1][source])


@dataclass(frozen=True)
class Components:
    number: Array  # (edges,) as `Edges.components` gives them
    size: Array  # (components,) in edges
    p_fwe: Array  # (components,)
