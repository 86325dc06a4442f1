"""Each run's covariates and site, and warnings when they go together with the groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bids_hopf.basics.tables import column_key, same_label
from bids_hopf.cohort.cohort import Cohort
from bids_hopf.cohort.features import Units
from bids_hopf.errors import InputError, some
from bids_hopf.settings import Group
from bids_hopf.statistics.design import Design, Numeric, ages_among
from bids_hopf.statistics.effects import cohens_d

_MEASURED = ("mean_fd", "kept_time", "tr")
_SMALL_EFFECT = 0.3
# In SDs of the controls: where norms get vague, and where the unit is probably another.
_FAR, _IMPLAUSIBLE = 5, 10


@dataclass(frozen=True)
class Covariates:
    """One entry per run of a cohort, or after `by_unit` per unit."""

    names: list[str]
    site_column: str | None
    values: list[dict[str, Any]]
    sites: list[str | None]

    def by_unit(self, units: Units) -> "Covariates":
        """A number is the mean of the unit's runs, or our own measure of that very unit."""
        values = [dict(row) for row in units.first(self.values)]
        for name in self.names:
            if name in _MEASURED and units.table[name].notna().all():
                numbers = units.table[name].tolist()
            elif isinstance(values[0][name], float):
                per_run = np.array([row[name] for row in self.values])
                numbers = [float(per_run[own].mean()) for own in units.runs]
            else:
                continue
            for row, number in zip(values, numbers, strict=True):
                row[name] = number
        return replace(self, values=values, sites=units.first(self.sites))

    def design(self) -> Design:
        """Fitted to all these entries, with ages curved as in the norms."""
        return Design.fit(self.values, self.sites, curved=ages_among(self.names))


def measured(cohort: Cohort, name: str) -> list[float | None]:
    """For each run, one of our own measures of its whole session."""
    sessions = Units.of(cohort)
    values = sessions.spread(sessions.table[name].to_numpy())
    return [None if np.isnan(value) else float(value) for value in values]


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


def collect(
    cohort: Cohort, names: Sequence[str], site_column: str | None
) -> tuple[Cohort, Covariates]:
    """The runs that have every value, and those values. Nothing is filled in."""
    needed = {name: column_values(cohort, name, "--covariates") for name in names}
    if site_column:
        needed[site_column] = _sites(cohort, site_column)
    gaps = [[name for name in needed if needed[name][i] is None] for i in range(len(cohort))]
    if any(gaps):
        reasons = [
            f"The tables give no {' or '.join(gap)} for them." if gap else None for gap in gaps
        ]
        return collect(cohort.without(reasons), names, site_column)
    values = [{name: needed[name][i] for name in names} for i in range(len(cohort))]
    sites = _sites(cohort, site_column)
    return cohort, Covariates(
        names=list(names), site_column=site_column, values=values, sites=sites
    )


def check_range(
    cohort: Cohort,
    covariates: Covariates,
    trained: Mapping[str, Numeric],
    saved: Path | None = None,
) -> None:
    """Far from the controls the norms widen until nobody is unusual."""
    for name, term in trained.items():
        mean, spread = term.mean, term.sd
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
