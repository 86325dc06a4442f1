"""How the group tests were made."""

from collections.abc import Sequence

from bids_hopf.store.summaries.normative import NormativeSummary

REFERENCES = {
    "Freedman and Lane 1983": (
        "Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance "
        "levels. J Bus Econ Stat 1:292-298."
    ),
}


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def describe_engine(terms: Sequence[str], permutations: int, between: bool, sites: bool) -> str:
    """``between`` says whether any test compared different people."""
    adjusted = f", adjusted for {listed(terms)}" if terms else ""
    text = (
        f"Tests were two-sided, in linear models with one value per participant{adjusted}. "
        "Standard errors allowed for unequal variances (HC2). "
    )
    if not permutations:
        return text + (
            "P-values and 95% intervals came from Student's t with Satterthwaite's degrees of "
            "freedom. "
        )
    text += (
        f"P-values and 95% intervals came from {permutations} random sign flips of the residuals "
        "of the model without the effect (Freedman and Lane 1983)"
    )
    if not between:
        return text + ". "
    where = " within site" if sites else ""
    return text + (
        f" and, for tests between people, from as many permutations{where}; the larger p-value is "
        "reported. "
    )


def describe_corrections(permutations: int) -> str:
    """To follow "Over regions, "."""
    family_wise = "by the maximum statistic" if permutations else "by Holm's method"
    return (
        f"the family-wise error was controlled {family_wise}, and the false discovery rate after "
        "Benjamini and Hochberg 1995. "
    )


def describe_tests(summary: NormativeSummary) -> str:
    """The end of the normative analysis's methods."""
    tests, text = summary.tests, ""
    if trial := summary.trial:
        text += (
            f"The change from {trial.pre} to {trial.post} was compared between the arms "
            f"{trial.active} and {trial.comparator}. "
        )
    if tests is None:
        return text + _tests_of_first_releases(summary.permutations)
    if set(tests.analyses) - {"false_positive_rate", "overfitting"}:
        terms = list(summary.covariates)
        if tests.sites:
            terms.append("site")
        if tests.adjusted_for_time:
            terms.append("the logarithm of usable time, where it differed and could be fitted")
        text += describe_engine(terms, summary.permutations, between=True, sites=tests.sites)
        text += (
            "Differences are given as Cohen's d, over the residual SD. The false discovery rate "
            "was controlled across the scales of each analysis (Benjamini and Hochberg 1995). "
        )
    if tests.regional:
        text += f"Over the regions of each measure, {describe_corrections(summary.permutations)}"
    if "association" in tests.analyses:
        text += "Associations are partial rank correlations, also adjusted for group. "
    if "change" in tests.analyses or trial:
        text += (
            "Change was tested on each person's difference between two sessions. There, motion "
            "and usable time entered by their own change, and other traits of the person only "
            "between arms and if they were named as covariates. "
        )
    if tests.individual_change:
        text += (
            "Each person's change in score was judged by the prediction interval of the other "
            "controls' retest, allowing for regression to the mean of the person's group."
        )
    return text.strip()


def _tests_of_first_releases(permutations: int) -> str:
    test = f"{permutations} permutations of Welch's t" if permutations else "Welch's t-test"
    return (
        f"Differences were tested with {test}, two-sided, with the participant as the unit. "
        "Effects are Cohen's d with 95% bootstrap intervals. Both were widened where the groups "
        "differed in usable time. The false discovery rate was controlled across scales "
        "(Benjamini and Hochberg 1995)."
    )
