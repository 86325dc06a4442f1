"""Each run's covariates and site, and warnings when they go together with the groups."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bids_hopf.basics.tables import column_key, same_label
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.errors import InputError, some
from bids_hopf.settings import Group
from bids_hopf.statistics.effects import cohens_d

_MEASURED = ("mean_fd", "kept_time", "tr")
_SMALL_EFFECT = 0.3
# In SDs of the controls: where norms get vague, and where the unit is probably another.
_FAR, _IMPLAUSIBLE = 5, 10


@dataclass(frozen=True)
class Covariates:
    """One entry per run of the cohort."""

    names: list[str]
    site_column: str | None
    values: list[dict[str, Any]]
    sites: list[str | None]


def measured(cohort: Cohort, name: str) -> list[float | None]:
    """One of our own measures, per session: time is summed, and the others averaged."""
    by_session = defaultdict(list)
    for record in cohort.records:
        by_session[record.participant_id, record.session_id].append(record.quality.get(name))
    combine: Any = np.sum if name == "kept_time" else np.mean
    sessions = {
        key: None if None in runs else float(combine(runs)) for key, runs in by_session.items()
    }
    return [sessions[record.participant_id, record.session_id] for record in cohort.records]


def column_values(cohort: Cohort, name: str, option: str | None = None) -> list[Any]:
    """Our own measure if we have it, else the tables'. Without ``option`` it may be absent."""
    if column_key(name) in _MEASURED and any(
        v is not None for v in measured(cohort, column_key(name))
    ):
        return measured(cohort, column_key(name))
    table = cohort.phenotypes
    text = (
        table.required(name, cohort.entities, option)
        if option
        else table.column(name, cohort.entities)
    )
    return table.typed(name, text) if text else [None] * len(cohort.records)


def default_names(cohort: Cohort, settings: Group) -> list[str]:
    """Those asked for, measured motion, and the TR if sites do not already account for it."""
    chosen = [column_key(name) for name in settings.covariates if name != settings.site_column]
    moved = [value is not None for value in measured(cohort, "mean_fd")]
    if all(moved) and not settings.no_motion_covariate:
        chosen.append("mean_fd")
    elif any(moved) and not settings.no_motion_covariate and "mean_fd" not in chosen:
        cohort.warn("Motion was measured for only some runs, so it is not adjusted for.")
    sites = _sites(cohort, settings.site_column)
    rates = {
        (site, round(record.quality["tr"], 2))
        for site, record in zip(sites, cohort.records, strict=True)
    }
    return list(dict.fromkeys(chosen + ["tr"] * (len(rates) > len(set(sites)))))


def _sites(cohort: Cohort, column: str | None) -> list[str | None]:
    if column is None:
        return [None] * len(cohort.records)
    return [
        site and same_label(site)
        for site in cohort.phenotypes.required(column, cohort.entities, "--site-column")
    ]


def collect(cohort: Cohort, names: Sequence[str], site_column: str | None) -> Covariates:
    """Runs with a missing value are left out of the cohort: nothing is filled in."""

    def read() -> tuple[dict[str, list[Any]], list[str | None]]:
        return {name: column_values(cohort, name, "--covariates") for name in names}, _sites(
            cohort, site_column
        )

    columns, sites = read()
    needed = columns | ({site_column: sites} if site_column else {})
    gaps = [
        [name for name, values in needed.items() if values[i] is None] for i in range(len(sites))
    ]
    cohort.drop(
        [f"The tables give no {' or '.join(gap)} for them." if gap else None for gap in gaps]
    )
    columns, sites = read()
    values = [{name: column[i] for name, column in columns.items()} for i in range(len(sites))]
    return Covariates(list(names), site_column, values, sites)


def check_range(
    cohort: Cohort,
    covariates: Covariates,
    trained: Mapping[str, Sequence[float]],
    saved: Path | None = None,
) -> None:
    """Far from the controls the norms widen until nobody is unusual. ``trained``: mean and SD."""
    for name, (mean, spread, *_) in trained.items():
        values = np.array([row[name] for row in covariates.values])
        if not spread or values.dtype != float:
            continue
        distance = np.abs(values - mean) / spread
        usual = f"the controls' {name} is {mean:.3g} with an SD of {spread:.3g}"
        if saved and name not in _MEASURED and np.median(distance) > _IMPLAUSIBLE:
            raise InputError(
                f"{cohort.phenotypes.path}: {name} is about {np.median(values):.3g}, but in the "
                f"model {saved} {usual}. Give it in the same unit, or use a model that covers "
                "these people."
            )
        if far := dict.fromkeys(
            r.participant_id for r in compress(cohort.records, distance > _FAR)
        ):
            cohort.warn(
                f"The norms do not cover {some(far)}: {usual}, and theirs is over {_FAR} SD away. "
                "Their scores are unreliable."
            )


def warn_of_confounds(
    cohort: Cohort, groups: Sequence[str | None], reference: str, site_column: str | None
) -> None:
    """Compare each group with ``reference``, with one row per participant and group."""
    site = site_column or "site"
    people = pd.DataFrame(
        {
            "participant": [record.participant_id for record in cohort.records],
            "group": groups,
            "Site": cohort.phenotypes.column(site, cohort.entities),
            "Input format": [
                "CIFTI" if r.entities.get("space") == "fsLR" else "volume" for r in cohort.records
            ],
            "Head motion": pd.to_numeric(
                pd.Series(column_values(cohort, "mean_fd")), errors="coerce"
            ),
            "Scan length": pd.Series(measured(cohort, "kept_time"), dtype=float),
            "The number of usable regions": pd.Series(measured(cohort, "n_regions"), dtype=float),
            "Repetition time": pd.Series(measured(cohort, "tr"), dtype=float),
        }
    ).drop_duplicates(["participant", "group"])
    if site_column is None and people["Site"].nunique() > 1:
        cohort.warn(
            "The participants table has several sites, and they are not adjusted for. Give "
            "--site-column site."
        )
    for name in people.columns[2:]:
        found = []
        for group in people.group.dropna().unique() if reference in set(groups) else ():
            pair = people[people.group.isin([group, reference])].dropna(subset=name)
            if pair.group.nunique() == 2 and pair[name].nunique() > 1:
                evidence = _imbalance(pair[name], (pair.group == group).to_numpy())
                found += [f"{group} against {reference}: {evidence}"] if evidence else []
        if found:
            cohort.warn(
                f"{name} is confounded with group ({'; '.join(found)}). A group difference may be "
                "due to it, and adjustment cannot fully rule that out."
            )


def _imbalance(values: pd.Series, in_group: Any) -> str | None:
    if not pd.api.types.is_numeric_dtype(values):
        table = pd.crosstab(in_group, values.map(same_label).to_numpy())
        p_value = stats.chi2_contingency(table).pvalue
        unshared = (table.iloc[0] == 0).any()
        return f"chi-square p = {p_value:.2g}" if p_value < 0.05 or unshared else None
    a, b = values[in_group].to_numpy(), values[~in_group].to_numpy()
    matters = (
        abs(a.mean() - b.mean()) > 0.03 * abs(b.mean()) and not abs(cohens_d(a, b)) < _SMALL_EFFECT
    )
    return (
        f"mean {a.mean():.3g} and {b.mean():.3g}"
        if matters and stats.mannwhitneyu(a, b).pvalue < 0.05
        else None
    )
