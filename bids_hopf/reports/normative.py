"""The sections of the normative report."""

import base64

import numpy as np
import pandas as pd

from bids_hopf.basics.arrays import Array
from bids_hopf.basics.regions import Regions
from bids_hopf.reports import normative_figures as figures
from bids_hopf.reports.drawing import Brain, Gallery, network_order
from bids_hopf.reports.normative_findings import findings_of
from bids_hopf.reports.page import Listing, Section, interval
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.summaries.normative import ModelSummary, NormativeSummary

_MOST_GROUPS_MAPPED = 6
_TOP_REGIONS = 15
_TRIAL = ("intervention", "parameter_change", "heterogeneity")


def normative_report(
    results: FinishedResults, brain: Brain, gallery: Gallery
) -> tuple[list[str], list[Section]]:
    summary, tests = results.summary.details(NormativeSummary), results.table("statistics")
    scored = results.has("scores")
    sessions = results.table("scores" if scored else "sessions")
    sessions["group"] = sessions.group.fillna("no group")
    people = sessions[np.array(summary.baseline)]
    findings, sections = findings_of(tests, sessions, summary), []
    if scored:
        sections += _score_sections(results, brain, gallery, sessions, people, tests)
    if trial := summary.trial:
        measure = "score_whole_brain" if scored else "mean_a"
        sections.insert(
            0,
            Section(
                "Intervention",
                gallery.add(
                    "intervention",
                    figures.forest(tests, _TRIAL),
                    "Change in the active arm minus change in the comparator, with 95% "
                    "intervals. A negative score change is towards the controls.",
                ),
                gallery.add(
                    "trajectories",
                    figures.trajectories(sessions, trial, measure),
                    "Each person before and after; the thick line is the arm's mean.",
                ),
            ),
        )
    counts = sessions.groupby("group").agg(
        p=("participant_id", "nunique"),
        s=("n_runs", "size"),
        r=("n_runs", "sum"),
        fd=("mean_fd", "mean"),
        t=("kept_time", "mean"),
    )
    header = ["Group", "People", "Sessions", "Runs", "Mean FD (mm)", "Mean kept time (s)"]
    sections.append(Section("Who was included", Listing(header, counts.itertuples())))
    sections.append(Section("All tests", _test_listing(tests), _robustness(results)))
    if summary.model and summary.model.history:
        sections.append(_model_section(summary.model, gallery))
    return findings, sections


def _model_section(model: ModelSummary, gallery: Gallery) -> Section:
    text = f"The autoencoder has {model.parameters[-1]:,} parameters."
    caption = "Loss per epoch."
    if model.pretraining_r2:
        per_region, per_scan = model.pretraining_r2
        text += (
            f" Its encoder has {model.parameters[0]:,}, and on held-out simulations predicts the "
            f"true a with R\N{SUPERSCRIPT TWO} {per_region:.2f} per region and {per_scan:.2f} per "
            "scan."
        )
        caption = "Loss per epoch of both stages, and how much each layer relies on each relation."
    return Section("The model", text, gallery.add("training", figures.training(model), caption))


def _score_sections(
    results: FinishedResults,
    brain: Brain,
    gallery: Gallery,
    sessions: pd.DataFrame,
    people: pd.DataFrame,
    tests: pd.DataFrame,
) -> list[Section]:
    regions, rankings = brain.atlas.regions, results.table("rankings")
    a_z = results.table("regions").a_z.to_numpy().reshape(len(sessions), -1)
    by_region = rankings[rankings.level == "region"]
    maps = {
        f"{group}: mean z-score of a": part.a_z.to_numpy(dtype=float)
        for group, part in by_region.groupby("group")
    }
    if not maps and not sessions.control.all():
        maps = {"Mean z-score of a": pd.DataFrame(a_z[~sessions.control]).mean().to_numpy()}
    maps = dict(list(maps.items())[:_MOST_GROUPS_MAPPED])
    top = by_region[by_region["rank"] <= _TOP_REGIONS].sort_values(["group", "rank"])
    top = top[["group", "rank", "name", "network", "excess", "a_z", "frequency_z"]]
    enriched = tests[tests.analysis == "enrichment"][
        ["contrast", "measure", "effect_size", "p_value", "p_hypergeometric"]
    ]
    held_out = not results.summary.details(NormativeSummary).in_sample
    regional = tests[tests.measure.str.startswith("regions with")].effect_size
    return [
        Section(
            "Scores",
            gallery.add(
                "scores",
                figures.distributions(people),
                "One point per person, with the median."
                + " Controls are scored by models that never saw them." * held_out,
            ),
            gallery.add(
                "separation",
                figures.forest(tests, ("separation",)),
                "Each group against the controls at every scale, with 95% intervals.",
            ),
        ),
        Section(
            "Where in the brain",
            gallery.add(
                "deviations",
                brain.figure(maps, signed=True) if maps else None,
                f"Red is less damped than the controls. {brain.how}",
            ),
            gallery.add(
                "networks",
                figures.networks(rankings),
                "Networks by how much more each group deviates than the controls.",
            ),
            Listing(
                [
                    "Group",
                    "Rank",
                    "Region",
                    "Network",
                    "Excess mean z\N{SUPERSCRIPT TWO}",
                    "a (z)",
                    "Frequency (z)",
                ],
                top.itertuples(index=False),
            ),
            "Is the circuit over-represented among the most deviant regions? Trust the "
            "permutation p-value: regions are not independent."
            if len(enriched)
            else None,
            Listing(
                ["Group", "Among", "Fold enrichment", "p (permutation)", "p (hypergeometric)"],
                enriched.itertuples(index=False),
            ),
        ),
        Section(
            "Can the scores be believed?",
            *(
                f"In the controls, {share:.1%} of regional z-scores of a lie beyond 1.96; 5% is "
                "expected."
                for share in regional
            ),
            gallery.add(
                "calibration",
                figures.calibration(sessions, a_z),
                "Left: the controls' regional z-scores should follow the curve. Right: a group "
                "above the diagonal has more small p-values than chance.",
            ),
            gallery.add(
                "confounds",
                figures.confounds(people),
                "Scores should show no trend with motion, age or site.",
            ),
        ),
        Section(
            "People",
            "Click a heading to sort, or a row to see that person's profile.",
            _people(sessions, a_z, regions),
        ),
    ]


def _people(sessions: pd.DataFrame, a_z: Array, regions: Regions) -> Listing:
    ranked = sessions.sort_values("score", ascending=False)
    order, blocks = network_order(regions)
    tenths = np.nan_to_num(
        np.clip(10 * a_z[ranked.index][:, order], -127, 127).round(), nan=-128
    ).astype(np.int8)
    profiles = {"names": [regions.names[i] for i in order], "networks": blocks}
    columns = {
        "participant_id": "Participant",
        "session_id": "Session",
        "group": "Group",
        "score": "Score",
        "centile": "Centile",
    }
    columns |= {
        "p_value": "p",
        "baseline_z": "Baseline",
        "reconstruction_z": "Published score (z)",
        "mean_fd": "Mean FD (mm)",
    }
    rows = ranked[list(columns)].itertuples(index=False)
    return Listing(
        columns.values(),
        rows,
        profiles | {"z": [base64.b64encode(row.tobytes()).decode() for row in tenths]},
    )


def _test_listing(tests: pd.DataFrame) -> Listing:
    header = ["Analysis", "Contrast", "Scale", "Effect [95%]", "p", "p (FDR)", "Measure"]
    return Listing(
        header,
        [
            (
                t.analysis,
                t.contrast,
                t.scale,
                interval(t.effect_size, t.ci_low, t.ci_high),
                t.p_value,
                t.p_fdr,
                f"{t.measure} ({t.effect_type})",
            )
            for t in tests.itertuples()
        ],
    )


def _robustness(results: FinishedResults) -> Listing | None:
    if not results.has("robustness"):
        return None
    return Listing(
        ["Seed", "Group", "d", "Correlation with the main scores"],
        results.table("robustness").itertuples(index=False),
    )
