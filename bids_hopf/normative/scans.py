"""One run as the normative model sees it: regional features and the edges kept for its graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bids_hopf.basics.arrays import Array, Mask, rows_with_data
from bids_hopf.signal.confounds import paired_time_s

_PLV_DENSITY = 0.10
_DISTANCE_DENSITY = 0.15


@dataclass(frozen=True)
class Edges:
    """Sorted by target, then by source."""

    target: Array
    source: Array
    weight: Array

    @classmethod
    def from_matrix(cls, matrix: Array, present: Mask) -> "Edges":
        """Every non-zero entry off the diagonal. A row is a target."""
        usable = np.outer(present, present) & ~np.eye(len(matrix), dtype=bool)
        target, source = np.nonzero(usable & (np.abs(matrix) > 0))
        weight = matrix[target, source].astype(np.float32)
        return cls(target.astype(np.int16), source.astype(np.int16), weight)

    def among(self, present: Mask) -> "Edges":
        both = present[self.target] & present[self.source]
        return Edges(self.target[both], self.source[both], self.weight[both])


def _strongest(matrix: Array, density: float, present: Mask) -> Edges:
    """The top share of pairs, as edges in both directions."""
    pairs = np.triu(np.outer(present, present), 1) & np.isfinite(matrix)
    values = matrix[pairs]
    rank = values.size - max(1, round(density * values.size))
    threshold = np.partition(values, rank)[rank] if values.size else np.inf
    upper = np.where(pairs & (matrix >= threshold), matrix, 0)
    return Edges.from_matrix(upper + upper.T, present)


def distance_prior(coordinates_mm: Array, scale_mm: float) -> Array:
    """``exp(-distance / scale)`` with rows normalised and the upper triangle mirrored."""
    distance = np.linalg.norm(coordinates_mm[:, None] - coordinates_mm, axis=2)
    closeness = np.nan_to_num(np.exp(-distance / scale_mm)) * (1 - np.eye(len(distance)))
    upper = np.triu(closeness / np.maximum(closeness.sum(axis=1, keepdims=True), 1e-30))
    return upper + upper.T


def distance_edges(prior: Array) -> Edges:
    return _strongest(prior, _DISTANCE_DENSITY, np.ones(len(prior), dtype=bool))


@dataclass(frozen=True)
class Scan:
    """Build one with `from_series` or `from_estimates`."""

    features: Array  # (regions, 3), NaN for a missing region
    edges: dict[str, Edges]  # "plv" and "mvar", where measured
    participant_id: str
    session_id: str | None = None
    paired_time_s: float = np.nan  # in consecutive kept frames, which is what informs dynamics
    site: str | None = None
    covariates: Mapping[str, float | str] = field(default_factory=dict)

    @property
    def present(self) -> Mask:
        return np.isfinite(self.features[:, 0])

    @classmethod
    def from_estimates(
        cls,
        features: Array,
        plv: Array | None,
        mvar: Array | None,
        participant_id: str,
        **about: Any,
    ) -> "Scan":
        """From columns ``a``, frequency in Hz and ``chi2``, and the two square matrices."""
        present = np.isfinite(features.sum(axis=1))
        edges = {}
        if plv is not None and np.isfinite(plv).any():
            edges["plv"] = _strongest(plv, _PLV_DENSITY, present)
        if mvar is not None and np.isfinite(mvar).any():
            edges["mvar"] = Edges.from_matrix(mvar, present)
        return cls(np.where(present[:, None], features, np.nan), edges, participant_id, **about)

    @classmethod
    def from_series(
        cls,
        series: Array,
        tr_s: float,
        participant_id: str,
        *,
        hopf: Mapping[str, Any] | None = None,
        **about: Any,
    ) -> "Scan":
        """Estimate everything from clean ``(frames, regions)`` series, censored frames as NaN.

        ``hopf`` holds keywords for `fit_hopf`; ``about`` any of this class's other fields.
        """
        from bids_hopf.connectivity.mvar import fit_mvar
        from bids_hopf.connectivity.phase import phase_locking
        from bids_hopf.dynamics.fit import fit_hopf

        fit = fit_hopf(series, tr_s, **(hopf or {}))
        return cls.from_estimates(
            np.column_stack([fit.a, fit.frequency_hz, fit.chi2]),
            phase_locking(series, tr_s),
            fit_mvar(series, tr_s, input_band=fit.input_band).matrix,
            participant_id,
            paired_time_s=paired_time_s(rows_with_data(series), tr_s),
            **about,
        )

    def strengths(self, networks: Array) -> Array:
        """``(regions, 4)``: PLV strength, MVAR in- and out-strength, mean within-network PLV."""
        size = len(self.features)
        columns = np.full((4, size), np.nan)
        if plv := self.edges.get("plv"):
            within = networks[plv.source] == networks[plv.target]
            columns[0] = np.bincount(plv.target, plv.weight, size) / self.present.sum()
            total, count = (np.bincount(plv.target, w, size) for w in (plv.weight * within, within))
            columns[3] = total / np.maximum(count, 1)
        if mvar := self.edges.get("mvar"):
            for row, end in ((1, mvar.target), (2, mvar.source)):
                columns[row] = np.bincount(end, np.abs(mvar.weight), size) / self.present.sum()
        return np.where(self.present, columns, np.nan).T
