"""Signed deviations of a session from the controls, at every scale."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bids_hopf.basics.arrays import Array, Mask, rows_with_data
from bids_hopf.basics.regions import FEATURES
from bids_hopf.normative.contrasts import regional_precision, shift_z
from bids_hopf.normative.gae.graphs import GraphPlan
from bids_hopf.normative.norm import MIN_CONTROLS_PER_MEASURE, Norm, Rows
from bids_hopf.normative.sessions import Sessions
from bids_hopf.statistics.design import Design, ages_among
from bids_hopf.statistics.means import mean_of_known

_NOISE_SHARE = 0.5  # of the variance between single runs; real scans' reliability is about 0.5
# SDs of unknown bias per unit of log run length outside the range of the site's controls.
_DRIFT = 1.0
_SCATTER_PRIOR_REGIONS = 40
_FOCAL_SHARE = 0.03
Deviations = dict[str, Array]


@dataclass(frozen=True)
class Norms:
    """All that is fitted to one set of controls, apart from the autoencoder."""

    design: Design
    typical_time_s: float | None
    noise_share: float
    run_time_range: Array  # (sites + 1, 2), as logs
    feature_scaling: Array  # (2, regions, 3)
    locking_scaling: Array  # mean and SD
    fits: dict[str, Norm]
    precision: Array  # (3, regions, regions)

    @classmethod
    def fit(
        cls,
        controls: Sessions,
        errors: Array,
        plan: GraphPlan,
        scales: dict[str, Mask],
        previous: "Norms | None" = None,
    ) -> "Norms":
        """``errors`` is the autoencoder's, per session. With ``previous``, recalibrate it."""
        ages = ages_among(controls.covariates[0])
        design = Design.fit(list(controls.covariates), list(controls.site), curved=ages)
        design = replace(previous.design, sites=design.sites) if previous else design
        timed = np.isfinite(controls.paired_time_s).all()
        norms = cls(
            design,
            float(np.median(controls.paired_time_s)) if timed else None,
            _noise_share(controls),
            _run_time_range(controls, design),
            _scaling(controls.features),
            previous.locking_scaling if previous else _scaling(controls.locking),
            {},
            np.empty(0),
        )
        measures = norms._measures(controls, errors, plan, scales)
        for name, (rows, values) in measures.items():
            norms.fits[name] = Norm.fit(rows, values, previous.fits[name] if previous else None)
        if previous:
            return replace(norms, precision=previous.precision)
        z = [norms.fits[name].z(*measures[name]) for name in FEATURES]
        scale_mm = plan.distance_scale_mm
        precision = [regional_precision(one, controls.weight, plan.regions, scale_mm) for one in z]
        return replace(norms, precision=np.array(precision))

    def deviations(
        self, sessions: Sessions, errors: Array, plan: GraphPlan, scales: dict[str, Mask]
    ) -> Deviations:
        """Arrays with a row per session; the last axis of the first four is the feature."""
        measures = self._measures(sessions, errors, plan, scales)
        z = {name: self.fits[name].z(rows, values) for name, (rows, values) in measures.items()}
        shifts = [
            _local_changes(z[name], precision, plan.regions.membership)
            for name, precision in zip(FEATURES, self.precision, strict=True)
        ]
        return {
            "regions": np.dstack([z[name] for name in FEATURES]),
            "scales": np.dstack([z[f"{name} by scale"] for name in FEATURES]),
            "networks": np.dstack([networks for networks, _ in shifts]),
            "focal": np.column_stack([focal for _, focal in shifts]),
            "a given connectivity": z["a given connectivity"][:, 0],
            "reconstruction": z["reconstruction"][:, 0],
            "length gap": self._run_length(sessions)[1],
        }

    def _run_length(self, sessions: Sessions) -> tuple[Array, Array]:
        """Log run length against the site's controls, and how far outside their range it lies."""
        low, high = self.run_time_range[self.design.site_codes(list(sessions.site))].T
        log_time = np.log(sessions.run_time_s)
        gap = np.abs(log_time - np.clip(log_time, low, high))
        return np.nan_to_num(log_time - (low + high) / 2), np.nan_to_num(gap)

    def _measures(
        self, sessions: Sessions, errors: Array, plan: GraphPlan, scales: dict[str, Mask]
    ) -> dict[str, tuple[Rows, Array]]:
        site = self.design.site_codes(list(sessions.site))
        relative = np.nan_to_num(sessions.paired_time_s / (self.typical_time_s or np.nan), nan=1)
        sampling = 1 - self.noise_share + self.noise_share / relative
        length, gap = self._run_length(sessions)
        covariates = self.design.matrix(list(sessions.covariates))
        variance = sampling + (_DRIFT * gap) ** 2
        rows = Rows(covariates, site, len(self.design.sites), sessions.weight, variance)
        # Chance PLV and the Lasso's sparsity both depend strongly on run length.
        graph_rows = rows.given(2 * length[:, None])

        scaled = (sessions.features - self.feature_scaling[0]) / self.feature_scaling[1]
        by_scale = mean_of_known(scaled, 1.0 * np.array(list(scales.values())))
        measures = {}
        for position, name in enumerate(FEATURES):
            measures[name] = rows, sessions.features[..., position]
            measures[f"{name} by scale"] = rows, by_scale[..., position]
        locking = (sessions.locking - self.locking_scaling[0]) / self.locking_scaling[1]
        given = graph_rows.given(np.nan_to_num(locking[:, None]) * ("plv" in plan.relations))
        measures["a given connectivity"] = given, by_scale[:, :1, 0]
        measures["reconstruction"] = graph_rows, np.log(errors)[:, None]
        return measures

    def to_stored(self) -> dict[str, Any]:
        return vars(self) | {"design": self.design.to_stored()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Norms":
        fits = {name: Norm(**fit) for name, fit in stored["fits"].items()}
        return replace(cls(**stored), design=Design.from_stored(stored["design"]), fits=fits)


def _scaling(values: Array) -> Array:
    """Mean and SD over sessions. The SD is steadied by the other regions', and NaN if constant."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        mean, variance = np.nanmean(values, axis=0), np.nanvar(values, axis=0)
        if values.ndim == 3:
            count = np.isfinite(values).sum(axis=0)
            variance = (count * variance + 10 * np.nanmean(variance, axis=0)) / (count + 10)
            mean = np.where(count >= MIN_CONTROLS_PER_MEASURE, mean, np.nan)
    return np.array([mean, np.sqrt(np.where(variance > 1e-20, variance, np.nan))])


def _noise_share(controls: Sessions) -> float:
    """The share of variance that more data would average away, from any repeated runs."""
    repeated = controls[rows_with_data(controls.run_variance)]
    if len(repeated) < MIN_CONTROLS_PER_MEASURE:
        return _NOISE_SHARE
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        between = np.nanmean(np.nanvar(repeated.features[..., 0], axis=0, ddof=1))
    # The root errs on the safe side: a single run also has heavier tails than an average.
    return float(np.sqrt(np.clip(np.nanmean(repeated.run_variance) / between, 0.1, 1)))


def _run_time_range(controls: Sessions, design: Design) -> Array:
    site, log_time = design.site_codes(list(controls.site)), np.log(controls.run_time_s)
    groups = [log_time[site == code] for code in range(len(design.sites))]
    return np.array([np.quantile(group, (0.02, 0.98)) for group in (*groups, log_time)])


def _local_changes(z: Array, precision: Array, networks: Mask) -> tuple[Array, Array]:
    """Each network's shift, and the mean of the few most deviant regions in either direction.

    Both are relative to the person's own scatter, so a noisier scan is not a local change.
    """
    by_network, by_region = shift_z(z, precision, 1.0 * networks)
    known = np.isfinite(by_region).sum(axis=1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        own = np.nanmedian(np.abs(by_region), axis=1) / 0.6745
    scatter = (known * own + _SCATTER_PRIOR_REGIONS) / (known + _SCATTER_PRIOR_REGIONS)
    count, ranked = max(1, round(_FOCAL_SHARE * z.shape[1])), np.sort(np.nan_to_num(by_region))
    peak = np.maximum(ranked[:, -count:].mean(axis=1), -ranked[:, :count].mean(axis=1))
    return by_network / scatter[:, None], peak / scatter
