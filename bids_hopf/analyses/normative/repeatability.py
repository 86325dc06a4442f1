"""reliability.tsv: how well every score and measure repeats between two sessions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_hopf.analyses.normative.change import Visits
from bids_hopf.analyses.stored_measures import by_scale, stored_measures
from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import WHOLE_BRAIN
from bids_hopf.cohort.features import FeatureSet, Units
from bids_hopf.statistics.reliability import FEWEST_RETESTED, intraclass_correlation

_SCORES = ("score", "baseline_z", "reconstruction_error")
_COLUMNS = ["measure", "scale", "icc", "ci_low", "ci_high", "n", "people"]


def reliability(visits: Visits) -> pd.DataFrame:
    """In the controls. If they are too few, in everyone, whose real changes count as error."""
    study = visits.study
    retests, people = visits.first_retest & study.sessions.control.to_numpy(), "controls"
    if retests.sum() < FEWEST_RETESTED:
        retests, people = visits.first_retest, "everyone"
    if retests.sum() < FEWEST_RETESTED:
        return pd.DataFrame(columns=_COLUMNS)
    used = retests.copy()
    used[visits.reference[retests]] = True
    position = np.cumsum(used) - 1
    first, second = position[visits.reference[retests]], position[retests]

    def agreement(values: Array) -> pd.DataFrame:
        return pd.DataFrame(vars(intraclass_correlation(values[first], values[second])))

    parts = [
        agreement(study.sessions.loc[used, [name]].to_numpy(dtype=float)).assign(
            measure=name, scale=scale
        )
        for name, scale in _score_columns(visits)
    ]
    cohort = study.cohort.only(study.units.spread(used).tolist())
    for measure in stored_measures(cohort):
        values = FeatureSet.read(cohort, [measure], Units.of(cohort))[measure.name]
        means = by_scale(measure, values, study.distinct_scales)
        parts.append(agreement(means.to_numpy()).assign(measure=measure.name, scale=means.columns))
        if measure.axis != "global":
            typical = agreement(values).dropna(subset="icc")[["icc", "n"]].median().to_frame().T
            parts.append(typical.assign(measure=measure.name, scale=f"median {measure.axis}"))
    return pd.concat(parts).dropna(subset="icc").assign(people=people)[_COLUMNS]


def _score_columns(visits: Visits) -> Iterator[tuple[str, str]]:
    """Each column of scores, and its scale."""
    study = visits.study
    for name in study.sessions:
        scale = name.removeprefix("score_")
        if scale in study.distinct_scales and name.startswith("score_"):
            yield name, scale
        elif name in _SCORES or (name.startswith("score_") and scale not in study.scales):
            yield name, WHOLE_BRAIN
