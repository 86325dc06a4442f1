"""The sentences that open the normative report."""

from collections.abc import Iterator

import pandas as pd

from bids_hopf.basics.regions import MAIN_SCALES, WHOLE_BRAIN
from bids_hopf.errors import some
from bids_hopf.reports.wording import Wording, verdict
from bids_hopf.statistics.results import ALPHA
from bids_hopf.store.summaries.normative import NormativeSummary, Trial


def findings_of(
    tests: pd.DataFrame, sessions: pd.DataFrame, summary: NormativeSummary
) -> list[str]:
    wording, done = Wording(summary.permutations), tests[tests.p_value.notna()]
    groups = list(_groups(done, wording))
    if groups and sessions.participant_id.duplicated().any():
        compared = sessions.session_id[summary.baseline].dropna().value_counts()
        listed = some(f"{name} ({count})" for name, count in compared.items())
        groups.append(f"Groups are compared in one session per person: {listed}.")
    return [
        *(_trial(done, summary.trial, wording) if summary.trial else ()),
        *groups,
        *(() if summary.trial else _changes(done, wording)),
        *_associations(done, wording),
        *_untested(tests),
        *(_individuals(sessions, tests, summary) if summary.model else ()),
    ]


def _clearest(tests: pd.DataFrame) -> pd.DataFrame:
    return tests.sort_values(["p_fdr", "p_value"]).head(1)


def _trial(tests: pd.DataFrame, trial: Trial, wording: Wording) -> Iterator[str]:
    for analysis, what in (("intervention", "deviation"), ("parameter_change", "mean a")):
        for best in _clearest(tests[tests.analysis == analysis]).itertuples():
            moved = verdict(best.effect_size, best.p_fdr, "rose", "fell", "did not clearly change")
            yield (
                f"With {trial.active}, {what} {moved} relative to {trial.comparator}. The "
                f"clearest scale is {best.scale}: {wording.effect(best, corrected=True)}."
            )
    for row in tests[tests.analysis == "parameter_change"].head(1).itertuples():
        yield from wording.floor(int(row.n_a), int(row.n_b), tests=len(MAIN_SCALES))


def _groups(tests: pd.DataFrame, wording: Wording) -> Iterator[str]:
    whole = tests[tests.scale == WHOLE_BRAIN]
    baselines = whole[whole.analysis == "separation_baseline"]
    words = ("deviates more than", "deviates less than", "does not clearly differ from")
    for row in whole[whole.analysis == "separation"].itertuples():
        yield (
            f"The group {row.contrast} (n = {row.n_a:.0f}) "
            f"{verdict(row.effect_size, row.p_value, *words)} the controls (n = {row.n_b:.0f}): "
            f"{wording.effect(row)}."
        )
        for plain in baselines[baselines.contrast == row.contrast].itertuples():
            yield (
                f"Its AUC is {row.auc:.2f}. A plain z-score baseline gives {plain.auc:.2f} "
                f"({wording.effect(plain)})."
            )


def _changes(tests: pd.DataFrame, wording: Wording) -> Iterator[str]:
    for row in tests[(tests.analysis == "change") & (tests.measure == "score")].itertuples():
        moved = verdict(row.effect_size, row.p_value, "rose", "fell", "did not clearly change")
        yield f"{row.contrast} (n = {row.n_a:.0f}): the score {moved} ({wording.effect(row)})."


def _associations(tests: pd.DataFrame, wording: Wording) -> Iterator[str]:
    words = ("rises with", "falls with", "is not clearly related to")
    for name, rows in tests[tests.analysis == "association"].groupby("contrast", sort=False):
        for best in _clearest(rows).itertuples():
            yield (
                f"Of those tested against {name}, the closest is {best.measure} at {best.scale}. "
                f"It {verdict(best.effect_size, best.p_fdr, *words)} {name}: "
                f"{wording.effect(best, corrected=True)}."
            )


def _untested(tests: pd.DataFrame) -> Iterator[str]:
    if "note" in tests:
        for row in tests.dropna(subset="note").drop_duplicates(["contrast", "note"]).itertuples():
            yield f"There is no test of {row.contrast}. {row.note}"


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
    elif len(others) and (attainable := int(ALPHA * (model.controls + 1))):
        expected = len(others) * attainable * model.smallest_p_value
        yield (
            f"{(others.p_value <= ALPHA).sum()} of {len(others)} scored sessions have p at most "
            f"0.05; chance would give {expected:.1f}."
        )
    yield (
        f"The norms come from {model.controls} controls, so the smallest possible individual "
        f"p-value is {model.smallest_p_value:.2g}."
    )
    if flagged := int(sessions.outlier.sum()):
        repeated = any(name.endswith("_without_outliers") for name in tests.analysis)
        ending = ", and the main tests are repeated without them below" if repeated else ""
        yield f"Sessions over 6 SD from the controls: {flagged}. They are kept{ending}."
