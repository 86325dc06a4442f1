"""Any stored measure by region and by set of regions, and as tables for other software."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bids_hopf.basics.arrays import Array, Mask
from bids_hopf.basics.regions import WHOLE_BRAIN, Regions
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.covariates import Covariates
from bids_hopf.cohort.features import Units, pairs_of
from bids_hopf.measures.measure import Measure
from bids_hopf.measures.registry import MEASURES
from bids_hopf.statistics.adjustment import without_nuisance
from bids_hopf.statistics.means import mean_of_known, row_means
from bids_hopf.store.group_results import ResultTable


def stored_measures(cohort: Cohort) -> list[Measure]:
    return [m for m in MEASURES.values() if any(record.has(m.name) for record in cohort.records)]


def network_scales(regions: Regions) -> dict[str, Mask]:
    """The whole brain, and each network if there are several."""
    networks = dict(zip(regions.network_names, regions.membership.T, strict=True))
    parts = {name: inside for name, inside in networks.items() if name != WHOLE_BRAIN}
    return {WHOLE_BRAIN: np.ones(len(regions), dtype=bool)} | (parts if len(networks) > 1 else {})


def by_scale(measure: Measure, values: Array, scales: Mapping[str, Mask]) -> pd.DataFrame:
    """A column per scale: the mean of its regions, or of the edges within it."""
    if measure.axis == "global":
        return pd.DataFrame(values, columns=[WHOLE_BRAIN])
    inside = np.array(list(scales.values()))
    if measure.axis == "edge":
        target, source = pairs_of(measure, inside.shape[1])
        inside = inside[:, target] & inside[:, source]
    means = pd.DataFrame(_level_means(values, sparse.csr_array(inside)), columns=list(scales))
    return means.loc[:, inside.any(axis=1)]


def by_region(measure: Measure, values: Array, n_regions: int) -> Array:
    """``(units, regions)``. A region's value of an edge measure is the mean of all its edges."""
    if measure.axis != "edge":
        return values
    ends = np.concatenate(pairs_of(measure, n_regions))
    edges = np.tile(np.arange(values.shape[1]), 2)
    return _level_means(values, sparse.csr_array((np.ones(ends.size), (ends, edges))))


def _level_means(values: Array, sets: sparse.csr_array) -> Array:
    """Means over sets of columns that do not move when a unit lacks a high or a low column."""
    weights = sets.astype(float)
    usual = row_means(values.T)[:, None]
    return (mean_of_known(values.T - usual, weights) + mean_of_known(usual, weights)).T


def identities(units: Units, covariates: Covariates, columns: Mapping[str, Any]) -> pd.DataFrame:
    """A row per unit: who it is, ``columns``, the site and the covariates."""
    table = units.table[["participant_id", "session_id"]].copy()
    for name, values in columns.items():
        table[name] = values
    if covariates.site_column:
        table["site"] = covariates.sites
    for name in covariates.names:
        table[name] = [row[name] for row in covariates.values]
    return table


def measure_tables(
    measure: Measure,
    values: Array,
    regions: Regions,
    about: pd.DataFrame,
    studied: Array,
    nuisance: Array,
) -> Iterator[ResultTable]:
    """``measure-<name>_raw`` and, unless ``nuisance`` implies ``studied``, ``_adjusted``.

    Parameters
    ----------
    values
        ``(units, regions)``, or one column for a global measure.
    about
        The columns that come first.
    studied, nuisance
        ``(units, terms)``: what the adjustment keeps, and what it removes.
    """
    names = [measure.name] if measure.axis == "global" else list(regions.names)
    about = about.rename(columns={name: f"{name}_of_scan" for name in names})
    meaning = measure.meaning, measure.unit
    if measure.axis == "edge":
        meaning = f"{measure.label}: the mean over the region's edges, as they are tested.", None
    glossary = dict.fromkeys(names, meaning)
    glossary |= dict.fromkeys(about, ("As in the study's tables.", None))
    versions = {"raw": (values, "A row per participant and session, runs combined.")}
    if (adjusted := without_nuisance(values, studied, nuisance)) is not None:
        versions["adjusted"] = adjusted, "The raw values, less the fitted covariates and site."
    for version, (numbers, description) in versions.items():
        rows = pd.concat([about, pd.DataFrame(numbers, columns=names)], axis=1)
        yield ResultTable(f"measure-{measure.name}_{version}", rows, description, glossary)
