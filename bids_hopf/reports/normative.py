"""The sections of the normative report."""

from bids_hopf.reports import normative_change, normative_tests
from bids_hopf.reports import normative_figures as figures
from bids_hopf.reports.brain import Brain
from bids_hopf.reports.drawing import Gallery
from bids_hopf.reports.normative_findings import findings_of
from bids_hopf.reports.normative_scores import ScoreSections
from bids_hopf.reports.page import Listing, Section
from bids_hopf.reports.perturbation import perturbation_sections
from bids_hopf.store.group_results import FinishedResults
from bids_hopf.store.summaries.normative import ModelSummary, NormativeSummary

_TRIAL = ("intervention", "parameter_change", "heterogeneity")


def normative_report(
    results: FinishedResults, brain: Brain, gallery: Gallery
) -> tuple[list[str], list[Section]]:
    summary, tests = results.summary.details(NormativeSummary), results.table("statistics")
    scored = results.has("scores")
    sessions = results.table("scores" if scored else "sessions")
    sessions["group"] = sessions.group.fillna("no group")
    findings, sections = findings_of(tests, sessions, summary), []
    if scored:
        sections += ScoreSections(results, brain, gallery, sessions, summary).build()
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
    sections += normative_change.change_sections(results, gallery)
    sections += perturbation_sections(results, brain, gallery)
    counts = sessions.groupby("group").agg(
        p=("participant_id", "nunique"),
        s=("n_runs", "size"),
        r=("n_runs", "sum"),
        fd=("mean_fd", "mean"),
        t=("kept_time", "mean"),
    )
    header = ["Group", "People", "Sessions", "Runs", "Mean FD (mm)", "Mean kept time (s)"]
    sections.append(Section("Who was included", Listing(header, counts.itertuples())))
    sections.append(Section("All tests", normative_tests.all_tests(results), _robustness(results)))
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


def _robustness(results: FinishedResults) -> Listing | None:
    if not results.has("robustness"):
        return None
    return Listing(
        ["Seed", "Group", "d", "Correlation with the main scores"],
        results.table("robustness").itertuples(index=False),
    )
