"""The parts of the normative report that show its tests."""

import numpy as np
import pandas as pd

from bids_hopf.reports.brain import Brain
from bids_hopf.reports.drawing import Gallery
from bids_hopf.reports.page import Listing, Section, interval
from bids_hopf.reports.wording import Wording
from bids_hopf.statistics.results import ALPHA
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.summaries.normative import NormativeSummary

_MOST_MAPS, _MOST_REGIONS = 6, 30


def _wording(results: FinishedResults) -> Wording:
    return Wording(results.summary.details(NormativeSummary).permutations)


def all_tests(results: FinishedResults) -> Listing:
    wording, tests = _wording(results), results.table("statistics")
    tests = tests[(tests.analysis != "false_positive_rate") & tests.effect_size.notna()]
    return Listing(
        ["Analysis", "Contrast", "Scale", "Effect [95%]", "p", "p (FDR)", "Measure"],
        [
            (
                row.analysis,
                row.contrast,
                row.scale,
                interval(row.effect_size, row.ci_low, row.ci_high),
                wording.cell(row.p_value),
                wording.cell(row.p_fdr, row.p_value),
                f"{row.measure} ({row.effect_type})",
            )
            for row in tests.itertuples()
        ],
    )


def calibration_checks(results: FinishedResults) -> list[str | Listing]:
    """A verdict and the checks behind it."""
    tests = results.table("statistics")
    checks = tests[tests.analysis == "false_positive_rate"]
    if checks.empty or "expected" not in checks:
        return []
    failed = checks[checks.p_fdr < ALPHA]
    verdict = (
        f"The held-out controls raise more false alarms than they should in {len(failed)} of "
        f"{len(checks)} checks: {'; '.join(failed.measure)}. Read such values with caution."
        if len(failed)
        else f"In none of {len(checks)} checks do the held-out controls clearly raise more false "
        "alarms than they should."
    )
    rows = [
        (
            row.measure,
            interval(100 * row.effect_size, 100 * row.ci_low, 100 * row.ci_high),
            100 * row.expected,
            row.p_fdr,
        )
        for row in checks.itertuples()
    ]
    return [verdict, Listing(["Alarm", "Rate, % [95%]", "Expected, %", "p (FDR)"], rows)]


def regional_section(results: FinishedResults, brain: Brain, gallery: Gallery) -> Section:
    """Empty if no group was tested."""
    title = "Which regions differ?"
    if not results.has("region_tests"):
        return Section(title)
    wording, tests = _wording(results), results.table("region_tests")
    counts = [
        (*keys, part.p_value.count(), (part.p_fwe < ALPHA).sum(), (part.p_fdr < ALPHA).sum())
        for keys, part in tests.groupby(["group", "measure"], sort=False)
    ]
    found = tests[(tests.p_fwe < ALPHA) | (tests.p_fdr < ALPHA)]
    found = found.sort_values(["p_fwe", "p_fdr"]).head(_MOST_REGIONS)
    listed = [
        (
            row.group,
            row.measure,
            row.name,
            interval(row.effect_size, row.ci_low, row.ci_high),
            wording.cell(row.p_fwe),
            wording.cell(row.p_fdr, row.p_value),
            100 * row.share_extreme,
        )
        for row in found.itertuples()
    ]
    shares = _largest_shares(tests)
    return Section(
        title,
        "Each group against the controls in every region, corrected over the regions of one "
        "measure. All rows are in region_tests.tsv.",
        Listing(["Group", "Measure", "Regions tested", "FWE < 0.05", "FDR < 0.05"], counts),
        Listing(
            ["Group", "Measure", "Region", "d [95%]", "p (FWE)", "p (FDR)", "Extreme, %"], listed
        ),
        gallery.add(
            "extremes",
            brain.svg(shares) if shares else None,
            "The share of each group whose z-score lies beyond 1.96; about 5% of controls' do. "
            f"People may each be extreme in other places, which a mean hides. {brain.how}",
        ),
    )


def _largest_shares(tests: pd.DataFrame) -> dict[str, np.ndarray]:
    """Maps of the measures in which a group is most often extreme."""
    parts = tests.groupby(["group", "measure"], sort=False).share_extreme
    ranked = parts.mean().dropna().sort_values(ascending=False).groupby(level="group").head(2)
    return {
        f"{group}: % extreme in {measure}": 100 * parts.get_group((group, measure)).to_numpy()
        for group, measure in ranked.index[:_MOST_MAPS]
    }
