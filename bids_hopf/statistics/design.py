"""Covariates and site as a design matrix, with every constant taken from the controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bids_hopf.basics.arrays import Array
from bids_hopf.errors import InputError, some

# Prior SDs of the coefficients, relative to a standardised numeric covariate's.
_CURVATURE_SD = 0.5
_LEVEL_SD = 2.0
Values = Mapping[str, float | str]


def _level(value: object) -> str:
    return f"{value:g}" if isinstance(value, Real) else str(value).strip().casefold()


@dataclass(frozen=True)
class Design:
    numeric: dict[str, list[float]]  # mean, SD, then the knots of a curve
    levels: dict[str, list[str]]
    sites: list[str]

    @classmethod
    def fit(cls, covariates: Sequence[Values], sites: Sequence[str | None]) -> "Design":
        numeric, levels = {}, {}
        for name in sorted({name for row in covariates for name in row}):
            values = _column(covariates, name)
            # One number throughout says nothing about any other, just as one category would not.
            if any(isinstance(value, str) for value in values) or len({*map(_level, values)}) == 1:
                levels[name] = sorted({_level(value) for value in values})
                continue
            numbers = np.array(values, dtype=float)
            knots = np.quantile(numbers, (0.05, 0.35, 0.65, 0.95))
            curved = "age" in name.lower().split("_") and np.diff(knots).min() > 0
            numeric[name] = [numbers.mean(), numbers.std(), *(knots if curved else ())]
        return cls(numeric, levels, sorted({_level(site) for site in sites if site is not None}))

    def matrix(self, covariates: Sequence[Values]) -> Array:
        """Columns scaled by their prior SD, without an intercept or the sites.

        A level that the controls lack goes to a spare column. No control informs that
        coefficient, so its prior widens the person's expected range.
        """
        columns = [np.empty((len(covariates), 0))]
        for name, (mean, spread, *knots) in self.numeric.items():
            try:
                numbers = np.array(_column(covariates, name), dtype=float)
            except ValueError:
                raise InputError(f"The covariate {name} must be a number for everyone.") from None
            if spread:
                columns.append(((numbers - mean) / spread)[:, None])
            if knots:
                columns.append(_CURVATURE_SD * _natural_spline(numbers, np.array(knots)))
        for name, levels in self.levels.items():
            codes = _codes(_column(covariates, name), levels)
            columns.append(_LEVEL_SD * np.eye(len(levels) + 1)[codes])
        return np.hstack(columns)

    def site_codes(self, sites: Sequence[str | None]) -> Array:
        return _codes(sites, self.sites)

    def unknown(self, covariates: Sequence[Values], sites: Sequence[str | None]) -> list[str]:
        """A phrase for each column that has levels which the controls lack."""
        columns = [(name, _column(covariates, name), seen) for name, seen in self.levels.items()]
        if self.sites:
            columns.append(("site", list(sites), self.sites))
        return [
            f"{name} {some(sorted(new))} (the controls have {some(seen)})"
            for name, values, seen in columns
            if (new := {_level(value) for value in values} - set(seen))
        ]


def _column(covariates: Sequence[Values], name: str) -> list[Any]:
    values = [row.get(name) for row in covariates]
    if any(value is None or value != value for value in values):
        raise InputError(f"The covariate {name} is missing for some scans. Give it, or drop them.")
    return values


def _codes(values: Sequence[object], levels: list[str]) -> Array:
    positions = {level: position for position, level in enumerate(levels)}
    return np.array([positions.get(_level(value), len(levels)) for value in values], dtype=int)


def _natural_spline(values: Array, knots: Array) -> Array:
    """Two curved terms that are zero at the outer knots and straight beyond them."""

    def terms(x: Array) -> Array:
        cubes = np.maximum(x[:, None] - knots, 0) ** 3
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return slopes[:, :-1] - slopes[:, -1:]

    def bent(x: Array) -> Array:
        return terms(x) - (x[:, None] - knots[0]) / np.ptp(knots) * terms(knots[-1:])

    # Orthonormal over the range, so that an S shape is as plausible as an arch.
    samples = bent(np.linspace(knots[0], knots[-1], 50))
    return bent(values) @ np.linalg.inv(np.linalg.cholesky(samples.T @ samples / 50)).T
