"""How stored measures were compared."""

from bids_hopf.measures.measure import unchanged
from bids_hopf.measures.registry import MEASURES
from bids_hopf.reports.methods.tests import describe_corrections, describe_engine, listed
from bids_hopf.store.summaries.common import Summary
from bids_hopf.store.summaries.tests import CompareSummary, FactorSummary

REFERENCES = {
    "Zalesky et al. 2010": (
        "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying "
        "differences in brain networks. NeuroImage. doi:10.1016/j.neuroimage.2010.06.041."
    ),
}
_EFFECTS = {
    "cohens_d": "Cohen's d, over the residual SD",
    "paired_d": "the mean of the people's own effects over their residual SD",
    "partial_r": "partial correlations",
    "interaction_d": "the difference of differences over the residual SD",
}


def describe_question(summary: CompareSummary) -> str:
    """One sentence."""
    first, *others = map(_factor, summary.factors)
    people = f"{summary.n_a} and {summary.n_b}" if summary.n_b else summary.n_a
    if others:
        return f"The interaction of {first} and {others[0]} was tested in {people} participants."
    return f"The effect of {first} was tested in {people} participants."


def _factor(factor: FactorSummary) -> str:
    what = " minus ".join(factor.levels) or "its slope"
    return f"{factor.column} ({what}, {'within' if factor.within else 'between'} participants)"


def adjusted_for(summary: CompareSummary) -> list[str]:
    optional = {
        "site": summary.sites > 1 and summary.effect_type != "paired_d",
        "session": summary.adjusted_for_session,
        "the logarithm of usable time": summary.adjusted_for_time,
    }
    return [*summary.covariates, *(name for name, used in optional.items() if used)]


def describe(stored: Summary) -> str:
    summary = stored.details(CompareSummary)
    measures = [MEASURES[name] for name in summary.measures]
    text = f"{describe_question(summary)} This was done for {listed(summary.measures)}. "
    if transformed := [measure.name for measure in measures if measure.transform is not unchanged]:
        text += f"Values of {listed(transformed)} were first transformed to an even spread. "
    text += "A session's runs were averaged by usable time. " + _repeats(summary)

    terms = adjusted_for(summary)
    between = summary.effect_type != "paired_d"
    text += describe_engine(terms, summary.permutations, between, sites=summary.sites > 1)
    if terms and any(factor.within for factor in summary.factors):
        text += "A covariate that varied within participants entered by its own difference. "
    text += f"Effect sizes are {_EFFECTS[summary.effect_type]}. "
    text += "Within each measure, and for networks, regions and edges apart, "
    text += describe_corrections(summary.permutations)
    if summary.permutations and any(measure.axis == "edge" for measure in measures):
        text += (
            f"Edges with |t| over {summary.edge_threshold:g} were joined into components, which "
            "were tested by their number of edges (Zalesky et al. 2010)."
        )
    return text.strip()


def _repeats(summary: CompareSummary) -> str:
    if any(factor.within for factor in summary.factors):
        return (
            "Each participant's scans were compared within one task, and within one session where "
            "the design allowed, and the differences were pooled. "
        )
    if len(summary.sessions) > 1 or len(summary.tasks) > 1:
        return "A participant's sessions and tasks were averaged. "
    return ""
