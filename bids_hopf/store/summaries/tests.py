"""What the tests of an analysis record for its report and methods text."""

from dataclasses import dataclass, field

from bids_hopf.store.summaries.stored import Stored


@dataclass(frozen=True)
class TestsSummary(Stored):
    """Of the normative analysis."""

    __test__ = False  # pytest would collect it by its name

    analyses: list[str]  # of statistics.tsv, those with a p-value
    sites: bool
    adjusted_for_time: bool  # in any test
    regional: bool
    individual_change: bool


@dataclass(frozen=True)
class FactorSummary(Stored):
    column: str
    levels: list[str]  # A and B, or none for a slope
    within: bool


@dataclass(frozen=True)
class CompareSummary(Stored):
    contrast: str  # as statistics.tsv names it
    factors: list[FactorSummary]  # two for an interaction
    effect_type: str
    n_a: int
    n_b: int | None
    measures: list[str]
    covariates: list[str]
    sites: int
    adjusted_for_time: bool
    adjusted_for_session: bool
    permutations: int
    edge_threshold: float
    sessions: list[str] = field(default_factory=list)  # those that entered
    tasks: list[str] = field(default_factory=list)
