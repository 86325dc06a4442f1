"""The sentences that open the normative report."""

from collections.abc import Iterator
from math import comb
from typing import Any

import pandas as pd

from bids_hopf.basics.regions import MAIN_SCALES, WHOLE_BRAIN
from bids_hopf.errors import some
from bids_hopf.store.summaries.normative import NormativeSummary, Trial


def findings_of(
    tests: pd.DataFrame, sessions: pd.DataFrame, summary: NormativeSummary
) -> list[str]:
    groups = list(_groups(tests))
    if groups and sessions.participant_id.duplicated().any():
        compared = sessions.session_id[summary.baseline].dropna().value_counts()
        listed = some(f"{name} ({count})" for name, count in compared.items())
        groups.append(f"Groups are compared in one session per person: {listed}.")
    individuals = _individuals(sessions, tests, summary) if summary.model else ()
    return [*_trial(tests, summary.trial, summary.permutations), *groups, *individuals]


def _effect(row: Any, p_value: float) -> str:
    return (
        f"d = {row.effect_size:.2f}, 95% interval {row.ci_low:.2f} to {row.ci_high:.2f}, "
        f"p = {p_value:.2g}"
    )


def _verdict(effect: float, p_value: float, higher: str, lower: str, unclear: str) -> str:
    return (higher if effect > 0 else lower) if p_value < 0.05 else unclear


def _trial(tests: pd.DataFrame, trial: Trial | None, permutations: int) -> Iterator[str]:
    if trial is None:
        return
    for analysis, what in (("intervention", "deviation"), ("parameter_change", "mean a")):
        rows = tests[(tests.analysis == analysis) & tests.p_fdr.notna()]
        for best in rows.sort_values(["p_fdr", "p_value"]).head(1).itertuples():
            words = ("rose", "fell", "did not clearly change")
            yield (
                f"With {trial.active}, {what} {_verdict(best.effect_size, best.p_fdr, *words)} "
                f"relative to {trial.comparator}. The clearest scale is {best.scale}: "
                f"{_effect(best, best.p_fdr)} after FDR correction."
            )
    for row in tests[(tests.analysis == "parameter_change") & tests.p_value.notna()][
        :1
    ].itertuples():
        # With equal arms, swapping them gives the same two-sided statistic.
        floor = (1 + (row.n_a == row.n_b)) / comb(int(row.n_a + row.n_b), int(row.n_a))
        if permutations and floor > 0.05 / len(MAIN_SCALES):
            yield (
                f"With {row.n_a:.0f} and {row.n_b:.0f} people, no p-value can be under "
                f"{floor:.2g} before correction, however large the effect."
            )


def _groups(tests: pd.DataFrame) -> Iterator[str]:
    whole = tests[(tests.scale == WHOLE_BRAIN) & tests.p_value.notna()]
    baselines = whole[whole.analysis == "separation_baseline"]
    words = ("deviates more than", "deviates less than", "does not clearly differ from")
    for row in whole[whole.analysis == "separation"].itertuples():
        verdict = _verdict(row.effect_size, row.p_value, *words)
        yield (
            f"The group {row.contrast} (n = {row.n_a:.0f}) {verdict} the controls "
            f"(n = {row.n_b:.0f}): {_effect(row, row.p_value)}."
        )
        for plain in baselines[baselines.contrast == row.contrast].itertuples():
            yield (
                f"Its AUC is {row.auc:.2f}. A plain z-score baseline gives {plain.auc:.2f} "
                f"({_effect(plain, plain.p_value)})."
            )


def _individuals(
    sessions: pd.DataFrame, tests: pd.DataFrame, summary: NormativeSummary
) -> Iterator[str]:
    model, others = summary.model, sessions[~sessions.control]
    assert model
    if len(others) == 1:
        one = others.iloc[0]
        yield (
            f"{one.participant_id} has a score of {one.score:.2f}: centile {one.centile:.0f} "
            f"of the controls, p = {one.p_value:.2g}."
        )
    elif len(others) and (attainable := (model.controls + 1) // 20):
        expected = len(others) * attainable * model.smallest_p_value
        yield (
            f"{(others.p_value <= 0.05).sum()} of {len(others)} scored sessions have p at most "
            f"0.05; chance would give {expected:.1f}."
        )
    yield (
        f"The norms come from {model.controls} controls, so the smallest possible individual "
        f"p-value is {model.smallest_p_value:.2g}."
    )
    if flagged := int(sessions.outlier.sum()):
        repeated = any(name.endswith("_without_outliers") for name in tests.analysis)
        ending = ", and the main tests are repeated without them below" * repeated
        yield f"Sessions over 6 SD from the controls: {flagged}. They are kept{ending}."
