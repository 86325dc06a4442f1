"""What controls look like: a Bayesian linear model of many measures, giving predictive z-scores.

A z-score allows for the uncertainty of the coefficients and of the variance, so that a small
site or an unusual age widens the expected range instead of producing an extreme score.
"""

from dataclasses import dataclass, replace

import numpy as np

from bids_hopf.basics.arrays import Array

MIN_CONTROLS_PER_MEASURE = 6
_RIDGES = np.geomspace(0.01, 300, 10)
_INTERCEPT_SD, _SITE_SD = 1e3, 6.0  # relative to a standardised covariate's coefficient
_POOLED_VARIANCE_WEIGHT = 4  # in participants
_PREVIOUS_VARIANCE_WEIGHT = 20
_SITE_VARIANCE_WEIGHT = 20


@dataclass(frozen=True)
class Rows:
    """What a norm needs to know about each session."""

    design: Array
    site: Array  # a number; `n_sites` itself stands for a site without controls
    n_sites: int
    weight: Array  # sums to 1 over a participant's sessions
    variance: Array  # expected for this much kept time, relative to a typical control

    def given(self, columns: Array) -> "Rows":
        return replace(self, design=np.hstack([self.design, columns]))

    @property
    def full_design(self) -> Array:
        sites = _SITE_SD * np.eye(self.n_sites + 1)[self.site] * (self.n_sites > 0)
        return np.column_stack([np.full(len(self.design), _INTERCEPT_SD), self.design, sites])


@dataclass(frozen=True)
class Norm:
    coefficients: Array  # (columns, measures)
    uncertainty: Array  # (patterns, columns, columns), one per pattern of missing controls
    pattern: Array  # (measures,)
    variance: Array  # (measures,), NaN where too few controls have the measure
    freedom: Array  # (measures,)
    site_variance: Array  # (sites + 1,)

    @classmethod
    def fit(cls, rows: Rows, values: Array, previous: "Norm | None" = None) -> "Norm":
        """``values`` is ``(sessions, measures)``, with NaN where missing.

        A ``previous`` norm, from other sites, is the prior for the slopes and the variances.
        """
        design, present = rows.full_design, np.isfinite(values)
        start = np.zeros((design.shape[1], values.shape[1]))
        if previous:
            slopes = slice(1, 1 + rows.design.shape[1])
            start[slopes] = previous.coefficients[slopes]
        precision = rows.weight / rows.variance
        centred = np.where(present, values - design @ start, 0)
        start[0] = precision @ centred / np.maximum(precision @ present, 1e-12) / _INTERCEPT_SD
        centred = np.where(present, values - design @ start, 0)
        _, first, pattern = np.unique(
            [column.tobytes() for column in np.packbits(present.T, axis=1)], True, True
        )
        grams = np.array([(design.T * (precision * present[:, m])) @ design for m in first])
        strengths, axes = np.linalg.eigh(grams)
        strengths = np.maximum(strengths, 0)
        projected = np.einsum("mpq,pm->mq", axes[pattern], (design.T * precision) @ centred)
        count = rows.weight @ present

        # One ridge for all the measures, by marginal likelihood.
        shrunk = strengths[pattern] + _RIDGES[:, None, None]
        squares = np.maximum(precision @ centred**2 - np.sum(projected**2 / shrunk, axis=2), 1e-30)
        evidence = (1 - count) * np.log(squares) - np.log(shrunk)[..., :-1].sum(axis=2)
        evidence += (design.shape[1] - 1) * np.log(_RIDGES)[:, None]
        usable = (count > MIN_CONTROLS_PER_MEASURE - 1e-6) & (squares[-1] > 1e-20)
        best = np.argmax(evidence[:, usable].sum(axis=1)) if usable.any() else -1
        coefficients = start + np.einsum("mpq,mq->pm", axes[pattern], projected / shrunk[best])
        uncertainty = axes / (strengths + _RIDGES[best])[:, None] @ axes.mT

        freedom = np.maximum(count - 1, 1)
        variance = np.where(usable, squares[best] / freedom, np.nan)
        if usable.sum() > 1:
            variance, freedom = _steadied(variance, freedom, previous)
        norm = cls(coefficients, uncertainty, pattern, variance, freedom, np.ones(rows.n_sites + 1))
        return replace(norm, site_variance=norm._site_variance(rows, values))

    def z(self, rows: Rows, values: Array) -> Array:
        own = (rows.variance * self.site_variance[rows.site])[:, None]
        residuals, leverage = self._residuals(rows, values)
        return normal_deviate(residuals / np.sqrt(self.variance * (own + leverage)), self.freedom)

    def _residuals(self, rows: Rows, values: Array) -> tuple[Array, Array]:
        design = rows.full_design
        leverage = np.array([np.sum(design @ u * design, axis=1) for u in self.uncertainty])
        return values - design @ self.coefficients, leverage[self.pattern].T

    def _site_variance(self, rows: Rows, values: Array) -> Array:
        """Each site's spread relative to the whole, shrunk to 1 for small sites."""
        if self.site_variance.size < 3 or np.isnan(self.variance).all():
            return self.site_variance
        residuals, leverage = self._residuals(rows, values)
        own = rows.variance[:, None]
        left = np.clip(1 - leverage * rows.weight[:, None] / own, 0, 1)
        squares = residuals**2 / (self.variance * own)
        present = np.isfinite(squares)
        per_row = np.maximum(present.sum(axis=1), 1)
        size = self.site_variance.size
        seen, expected = (
            np.bincount(rows.site, rows.weight * np.where(present, v, 0).sum(1) / per_row, size)
            for v in (squares, left)
        )
        prior = max(_SITE_VARIANCE_WEIGHT / np.sqrt(values.shape[1]), 3)
        return (seen / (seen.sum() / expected.sum()) + prior) / (expected + prior)


def normal_deviate(t: Array, freedom: Array) -> Array:
    """Student's t as the z-score of equal tail probability, by Wallace's approximation."""
    return np.sign(t) * np.sqrt((freedom - 0.5) * np.log1p(t**2 / freedom))


def _steadied(variance: Array, freedom: Array, previous: Norm | None) -> tuple[Array, Array]:
    """With few controls some variances are tiny by chance. The other measures steady them."""
    shape, weight = np.ones_like(variance), _POOLED_VARIANCE_WEIGHT
    if previous and np.isfinite(previous.variance * variance).any():
        shape = np.nan_to_num(previous.variance / np.nanmean(previous.variance), nan=1)
        weight = _PREVIOUS_VARIANCE_WEIGHT
    pooled = shape * np.nanmean(variance / shape)
    return (freedom * variance + weight * pooled) / (freedom + weight), freedom + weight
